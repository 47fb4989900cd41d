"""What each kind of evidence is worth, and what a scan adds to a photo.

The evidence is measured on London's people, enrolled from one frontal photo, with W and the
calibration fitted on the other half. A probe is a simulated visit of 1 to 12 looks. "At 1%" is
the share rightly named at the threshold, chosen afterwards, that names 1% of the same visits when
their own person is left out.
"""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import held_out
import numpy as np
from gallery_rig import report
from PIL import Image

from canthus.app.evaluation.statistics import threshold_at
from canthus.app.fitting.faces import WHITENINGS
from canthus.app.fitting.trials import ray_scores, run_trials
from canthus.app.papers.sitters import read_sitter
from canthus.app.synthetic.camera import Light, Pose, photograph
from canthus.app.synthetic.heads import head
from canthus.gallery import Gallery
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.records import Scan, new_id
from canthus.gallery.store.store import Store
from canthus.models.face.appearance import GABOR_SIZE
from canthus.models.options import EvidenceName, MatcherName, Options
from canthus.models.scoring.calibration import fit_calibration
from canthus.models.scoring.decision import Calibration
from canthus.models.scoring.evidence import APPEARANCE, NETWORK, RAYS
from canthus.models.scoring.whitening import fit_whitening, view_terms

VISITS, HEADS, YAWS_DEG = 20, 16, (-45, -30, 30, 45)
PARTS = {"Gabor": slice(GABOR_SIZE), "gradients": slice(GABOR_SIZE, None)}


def reader_of(part, describer, taught):
    """Turns an observation into a look whose appearance is one part alone, with its own W."""
    raw = np.array([seen.raw[APPEARANCE][part] for _, seen in taught])
    terms = np.array([view_terms(seen.face, seen.detail_px) for _, seen in taught])
    people = np.array([sample.photo.person for sample, _ in taught])
    whiten = fit_whitening(raw, terms, people, *WHITENINGS[APPEARANCE])

    def look(seen):
        vector = whiten(seen.raw[APPEARANCE][part], view_terms(seen.face, seen.detail_px))
        return replace(describer.look(seen), channels={APPEARANCE: vector})

    return look


def rows_of_fold(fold):
    """For each row of the table, each visit's own score and its best against anyone else."""
    describer = held_out.describer_of(arguments.fits, fold, "fused")
    taught, tested = (
        held_out.observed(describer, held_out.half(arguments.shared, fold, fitted_on))
        for fitted_on in (True, False)
    )
    halves = [list(held_out.collection(seen, "london").values()) for seen in (taught, tested)]
    rays = ray_scores(TemplateMaker(describer), halves[0])
    rays |= ray_scores(TemplateMaker(describer), halves[1])

    def trials(half, look=describer.look):
        rng = np.random.default_rng(0)
        return run_trials(halves[half], look, lambda seen: rays[id(seen.frontal)], VISITS, rng)[0]

    def fitted(name):
        return Calibration.from_arrays(describer.fitted(f"calibration_{name}"))

    whole = trials(1)
    rows = {"the paper's vector alone": (fitted("rays"), whole)}
    for name, part in PARTS.items():
        look = reader_of(part, describer, taught)
        rows[f"with {name}"] = fit_calibration(trials(0, look), (APPEARANCE, RAYS)), trials(1, look)
    both = fitted("rgd")
    rows["with both: rgd"] = both, whole
    rows["both, without the paper's vector"] = replace(both, weights=both.weights * (1, 0)), whole
    rows["the network alone"] = fit_calibration(trials(0), (NETWORK,)), whole
    rows["everything: fused"] = fitted("fused"), whole
    for name, (calibration, made) in rows.items():
        terms = calibration.terms(made.view_traits, made.template_traits)
        scores = calibration.parts(made.similarities, terms).sum(axis=0)
        scores, own, looks = (a.reshape(-1, len(halves[1])) for a in (scores, made.own, made.looks))
        last = np.append(looks[1:, 0] == 1, True)
        yield name, np.array([scores[own], np.where(own, -np.inf, scores).max(axis=1)])[:, last]


def evidence():
    rows = defaultdict(list)
    for fold in held_out.FITTED_ON:
        for name, scores in rows_of_fold(fold):
            rows[name].append(scores)
    for name, halves in rows.items():
        own, other = np.hstack(halves)
        named = (own > other) & (own > threshold_at(other, 0.01))
        report(name, visits=len(own), rank_1=percent(own > other), at_1_percent=percent(named))


def percent(hits):
    return round(100 * float(np.mean(hits)), 1)


def real_shapes():
    """Extended Yale B, whose shapes come from photometric stereo. Nothing is fitted on it."""
    describer = Describer(None)
    folders = sorted(p for p in (arguments.shared / "data/yaleb").iterdir() if p.is_dir())
    sitters = {p.name: read_sitter(p, sorted(p.iterdir()), describer) for p in folders}
    for shape in ("their own shape", "the mean shape"):
        with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
            for name, one in sitters.items():
                scans = [Scan(new_id(), name, one.surface)] * (shape == "their own shape")
                templates = TemplateMaker(describer).templates(one.references[:1], scans)
                store.add(name, [one.view], scans, templates)
            for kind in EvidenceName:
                recognizer = Recognizer(store, describer, Options(MatcherName.RGD, evidence=kind))
                first = [
                    recognizer.sight(seen).candidates[0].person.name == name
                    for name, one in sitters.items()
                    for seen in one.probes
                ]
                report(f"yaleb, {shape}, evidence {kind}", probes=len(first), rank_1=percent(first))


def textured_scans(folder):
    """Synthetic heads, enrolled from a scan or from a frontal photo, and seen turned."""

    def photo(number, yaw_deg, pupils_px):
        path = folder / f"{number} {yaw_deg}.jpg"
        picture = photograph(head(number), Pose(yaw_deg), Light(yaw_deg / 2), pupils_px)
        Image.fromarray(picture).save(path)
        return path

    probes = [(str(n), photo(n, yaw_deg, 30)) for n in range(HEADS) for yaw_deg in YAWS_DEG]
    sources = {
        "a textured scan": [head(n).write(folder / f"{n}.obj") for n in range(HEADS)],
        "a photo": [photo(n, 0, 70) for n in range(HEADS)],
    }
    for matcher in (MatcherName.FUSED, MatcherName.RGD):
        for kind, files in sources.items():
            with Gallery(folder / f"{matcher} {kind}", Options(matcher)) as gallery:
                for number, file in enumerate(files):
                    gallery.enroll(str(number), file)
                named = [
                    any(s.person and s.person.name == name for s in gallery.identify(probe))
                    for name, probe in probes
                ]
            report(f"synthetic, {matcher}, from {kind}", probes=len(named), named=percent(named))


arguments = held_out.arguments(__doc__)
evidence()
real_shapes()
with tempfile.TemporaryDirectory() as scratch:
    textured_scans(Path(scratch))
