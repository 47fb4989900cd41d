"""What each kind of evidence is worth, and what a real shape adds to a photo.

The evidence is measured on London's people, enrolled from one frontal photo, with W and the
calibration fitted on the other half. A probe is a simulated visit of 1 to 12 looks. "At 1%" is
the share rightly named at the threshold, chosen afterwards, that names 1% of the same visits when
their own person is left out.
"""

import tempfile
from collections import defaultdict

import held_out
import numpy as np
from gallery_rig import report

from canthus.app.evaluation.statistics import threshold_at
from canthus.app.fitting.trials import ray_scores, run_trials
from canthus.app.papers.sitters import read_sitter
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.records import Scan, new_id
from canthus.gallery.store.store import Store
from canthus.models.options import EvidenceName, MatcherName, Options
from canthus.models.scoring.calibration import fit_calibration
from canthus.models.scoring.evidence import APPEARANCE, NETWORK, RAYS, SECOND_NETWORK

VISITS = 20
ROWS = {
    "the paper's vector alone": (RAYS,),
    "appearance alone": (APPEARANCE,),
    "both: rgd": (APPEARANCE, RAYS),
    "SFace alone": (NETWORK,),
    "0095 alone": (SECOND_NETWORK,),
    "fused without 0095": (NETWORK, APPEARANCE, RAYS),
    "everything: fused": (NETWORK, SECOND_NETWORK, APPEARANCE, RAYS),
}


def rows_of_fold(fold):
    """For each row of the table, each visit's own score and its best against anyone else."""
    describer, trials = held_out.describer_of(arguments.fits, fold, "fused"), []
    for fitted_on in (True, False):
        seen = held_out.observed(arguments.shared, arguments.fits, fold, "fused", fitted_on)
        people = list(held_out.collection(seen, "london").values())
        rays, rng = ray_scores(TemplateMaker(describer), people), np.random.default_rng(0)
        scores_of = lambda one, rays=rays: rays[id(one.frontal)]  # noqa: E731
        trials.append(run_trials(people, describer.look, scores_of, VISITS, rng))
    taught, made = trials
    for name, kinds in ROWS.items():
        scores = fit_calibration(taught, kinds).score(made.measures).totals
        scores, own, looks = (a.reshape(-1, len(people)) for a in (scores, made.own, made.looks))
        both = np.array([scores[own], np.where(own, -np.inf, scores).max(axis=1)])
        yield name, both[:, np.append(looks[1:, 0] == 1, True)]
        if NETWORK in kinds or SECOND_NETWORK in kinds:
            yield f"{name}, first look", both[:, looks[:, 0] == 1]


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


arguments = held_out.arguments(__doc__)
evidence()
real_shapes()
