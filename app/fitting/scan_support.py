"""How near strangers come by the papers' 3D distances, on heads that wear London photographs.

No figure of the fused 3D matcher is published for those photographs, or for these heads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from canthus.app.fitting.scan_evidence import FIRST_SEED
from canthus.app.synthetic.facekit import EXPRESSIONS, FILE, FaceKit
from canthus.app.synthetic.rescans import any_turn, rescan
from canthus.app.synthetic.sensors import before_camera, sense
from canthus.app.synthetic.worn_photos import sitters
from canthus.gallery.describe.scans import describe_surface, face_model, shape_model
from canthus.models.arrays import Arrays
from canthus.models.scan_matching import (
    MOST_SUPPORT,
    SUPPORT_WEIGHTS,
    DistanceTail,
    ScanTable,
    ScanTemplate,
    pair_traits,
    paper_distances,
)
from canthus.models.shape.scan_alignment import faces_in_mm
from canthus.models.shape.surface import Surface

SEED = 3 * FIRST_SEED
TAIL_SHARES = (0.001, 0.03)
"""The power law passes through these two quantiles. Further out it overstates the chance."""
NEAREST_PAIRS = 40
OWN_MARGIN = 1.2
"""Real faces stray further from their expected score than these heads do."""


def fit_scan_support(data: Path) -> Arrays:
    """A `canthus.models.scan_matching.DistanceTail` for each kind, and what one's own scan gets."""
    people = [[describe_surface(scan) for scan in scans] for scans in scanned_people(data)]
    tails = fit_tails(people)
    return tails | fit_own(people, {kind: DistanceTail(*tail) for kind, tail in tails.items()})


def scanned_people(data: Path) -> Iterator[list[Surface]]:
    """Each person in a flawless scan, a scanner's at rest, a depth camera's picture from the
    side, and two more of a scanner's with an expression. Some show no face and are left out."""
    kit, rng = FaceKit.load(data / FILE), np.random.default_rng(0)
    for number, sitter in enumerate(sitters(data / "london")):
        head = sitter.worn(kit, kit.head(SEED + number, SEED))
        smiling, nose = sitter.smiling(head), head.vertices[kit.fiducials[0]]
        resting = kit.pulling(smiling, "rest", rng)
        aside = before_camera(nose, *rng.uniform(-40, 40, 2))(resting.vertices)
        scans = [head, rescan(kit, head, "rest", rng.normal(0, 5, 2), rng)]
        scans += [sense(resting.with_vertices(aside), rng, rng.uniform(0.5, 1.5)).mesh()]
        for expression in rng.choice(list(EXPRESSIONS), 2):
            scans += [rescan(kit, smiling, expression, any_turn(rng), rng)]
        yield [face.surface for scan in scans for face in faces_in_mm(face_model(), scan)[:1]]


def fit_tails(people: Sequence[Sequence[ScanTemplate]]) -> Arrays:
    """Half the people are enrolled from their first scan, and half from their second."""
    people = [scans[number % 2 :] for number, scans in enumerate(people)]
    enrolled = [scans[0] for scans in people]
    owners, probes = zip(*((n, p) for n, s in enumerate(people) for p in s[1:]), strict=True)
    strangers = np.not_equal.outer(owners, np.arange(len(people)))
    table, shape = ScanTable(enrolled, shape_model(), {}), np.full(strangers.shape, -np.inf)
    for index, probe in enumerate(probes):
        rows, scores, _ = table.shape_scores(probe, 4)
        shape[index, rows] = scores
    nearest = np.argsort(-shape[strangers])[:NEAREST_PAIRS]
    measured, tails = [paper_distances(enrolled, probe) for probe in probes], {}
    for kind in SUPPORT_WEIGHTS:
        distances = np.array([row[kind] for row in measured])[strangers]
        near, far = np.quantile(distances, TAIL_SHARES)
        power = np.log(TAIL_SHARES[1] / TAIL_SHARES[0]) / np.log(far / near)
        reach = far / TAIL_SHARES[1] ** (1 / power)
        usual = DistanceTail(reach, power, 0).scores(distances[nearest]).clip(0, MOST_SUPPORT)
        tails[kind] = np.array([reach, power, usual.mean()])
    return tails


def fit_own(people: Sequence[Sequence[ScanTemplate]], tails: dict[str, DistanceTail]) -> Arrays:
    """The score between two scans of one person, from their traits, and its spread.

    Colour is left out, since many scans have none.
    """
    model, scores, traits = shape_model(), [], []
    for enrolled, probe in (pair for scans in people for pair in combinations(scans, 2)):
        table = ScanTable([replace(enrolled, colour_moments=None)], model, tails)
        if table.overlaps(probe).all():
            scores.append(sum(table.evidence(probe)[0].values()))
            traits.append(pair_traits(model, enrolled, probe))
    weights = np.linalg.lstsq(np.array(traits), np.array(scores))[0]
    spread = np.std(scores - np.array(traits) @ weights)
    return {"own_mean": weights, "own_spread": np.array(OWN_MARGIN * spread)}
