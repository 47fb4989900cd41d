"""How near strangers come by the papers' 3D distances, on heads that wear London photographs.

No figure of the fused 3D matcher is published for those photographs, or for these heads.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from canthus.app.fitting.scan_evidence import FIRST_SEED
from canthus.app.synthetic.facekit import EXPRESSIONS, FILE, FaceKit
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
    paper_distances,
)
from canthus.models.shape.scan_alignment import faces_in_mm

SEED = 3 * FIRST_SEED
TAIL_SHARES = (0.001, 0.03)
"""The power law passes through these two quantiles. Further out it overstates the chance."""
NEAREST_PAIRS = 40


def fit_scan_support(data: Path) -> Arrays:
    """A `canthus.models.scan_matching.DistanceTail` for each kind, and what one's own scan gets."""
    return fit_tails(list(scanned_people(data)))


def scanned_people(data: Path) -> Iterator[list[ScanTemplate]]:
    """For each person, a scan to enrol, then probes: frontal, turned, and pulling a face."""
    kit, rng = FaceKit.load(data / FILE), np.random.default_rng(0)
    for number, sitter in enumerate(sitters(data / "london")):
        head = sitter.worn(kit, kit.head(SEED + number))
        smiling, expression = sitter.smiling(head), rng.choice(list(EXPRESSIONS))
        views = [
            (head, 0),
            (kit.pulling(head, "rest", rng), 10),
            (kit.pulling(smiling, "rest", rng), 40),
            (kit.pulling(smiling, expression, rng), 25),
        ]
        templates = []
        for mesh, turn_deg in views:
            nose = mesh.vertices[kit.fiducials[0]]
            place = before_camera(nose, *rng.uniform(-turn_deg, turn_deg, 2))
            seen = sense(mesh.with_vertices(place(mesh.vertices)), rng).mesh()
            templates += [describe_surface(f.surface) for f in faces_in_mm(face_model(), seen)[:1]]
        yield templates


def fit_tails(people: Sequence[Sequence[ScanTemplate]]) -> Arrays:
    enrolled = [scans[0] for scans in people]
    owners, probes = zip(*((n, p) for n, s in enumerate(people) for p in s[1:]), strict=True)
    strangers = np.not_equal.outer(owners, np.arange(len(people)))
    table, shape = ScanTable(enrolled, shape_model(), {}), np.full(strangers.shape, -np.inf)
    for index, probe in enumerate(probes):
        rows, scores = table.shape_scores(probe, 4)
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
    own = shape[~strangers].clip(0)
    return tails | {"own": np.array([own.mean(), own.std()])}
