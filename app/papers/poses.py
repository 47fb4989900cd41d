"""The second paper's Tables 1 to 3: one frontal view of each person, and probes in twelve poses."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from canthus.app.papers.scores import Advance, FileVerdict, FusedMatcher, percent, rank
from canthus.app.synthetic.facekit import FaceKit
from canthus.app.synthetic.sensors import before_camera, sense
from canthus.app.synthetic.worn_photos import Sitter
from canthus.gallery import parameters
from canthus.gallery.describe.scans import face_model, scanned_faces, shape_model
from canthus.gallery.media.mesh_files import read_mesh
from canthus.models.arrays import Floats
from canthus.models.baselines import Eigenfaces
from canthus.models.polar import PolarMaps, bridged_maps, published_maps
from canthus.models.scan_matching import ScanTemplate, describe
from canthus.models.shape.meshes import Mesh, Similarity, best_similarity
from canthus.models.shape.scan_alignment import faces_in_mm, frontal_surface, head_mesh
from canthus.models.shape.shape_evidence import at_mean_size
from canthus.models.shape.surface import Surface
from canthus.models.zernike import patch_squares, robust_distances, weighted_distances

POSES = {
    f"{name} {angle}": (yaw * angle, pitch * angle)
    for name, yaw, pitch in (("side", 1, 0), ("up", 0, 1), ("down", 0, -1))
    for angle in (15, 25, 35, 45)
}
PUBLISHED, POLAR, PCA, FUSED = "polar, as published", "polar", "PCA", "fused"
TRUE, DETECTED = "true", "detected"


@dataclass(frozen=True)
class Head:
    """In millimetres, looking along +Z."""

    mesh: Mesh
    fiducials_mm: Floats


type Subject = Callable[[], tuple[Head, Head]]
"""Makes a person's head for the gallery and for the probes. Real ones are too large to hold."""


class Method(NamedTuple):
    """A row of the table."""

    method: str
    evidence: str
    fiducials: str
    occlusion_map: bool | None = None


type Outcomes = dict[str, tuple[dict[Method, bool], FileVerdict | None]]
"""For each pose of one person: who was first by each method, and the fused matcher's verdict."""


def synthetic_subject(kit: FaceKit, number: int, sitter: Sitter | None = None) -> Subject:
    def heads() -> tuple[Head, Head]:
        head = sitter.worn(kit, kit.head(number)) if sitter else kit.head(number)
        later = sitter.smiling(head) if sitter else head
        later = kit.pulling(later, "rest", np.random.default_rng([number, 1]))
        return Head(head, head.vertices[kit.fiducials]), Head(later, later.vertices[kit.fiducials])

    return heads


def scanned_subject(path: Path) -> Subject:
    """As in the paper, one whole scan gives every view. Its fiducials stand for the true ones."""
    face = scanned_faces(path)[0]
    to_face, fiducials_mm = face.to_face, face.to_face(face.fiducials)

    def heads() -> tuple[Head, Head]:
        head = Head(head_mesh(read_mesh(path)[0], to_face), fiducials_mm)
        return head, head

    return heads


@dataclass(frozen=True)
class _Moments:
    by_evidence: dict[str, Floats]
    weights: Floats

    @classmethod
    def of(cls, maps: PolarMaps | ScanTemplate) -> _Moments:
        found = {"depth": maps.depth_moments, "colour": maps.colour_moments}
        return cls({kind: m for kind, m in found.items() if m is not None}, maps.patch_weights)


@dataclass(frozen=True)
class _View:
    """What a depth camera's picture of a head gives to each method."""

    turned_back: Surface
    """By the true fiducials."""
    template: ScanTemplate | None
    moments: dict[tuple[str, str], _Moments]


def _view(head: Head, yaw_deg: float, pitch_deg: float, rng: np.random.Generator) -> _View:
    place, mean = before_camera(head.fiducials_mm[0], yaw_deg, pitch_deg), parameters.mean_surface()
    mesh = sense(head.mesh.with_vertices(place(head.mesh.vertices)), rng).mesh()
    fiducials = place(head.fiducials_mm)
    usual = np.vstack([np.zeros(3), mean.endocanthions_mm])
    turn = best_similarity(fiducials, usual, rescale=False).rotation
    back = Similarity(turn, -turn @ fiducials[0])
    true = frontal_surface(mesh.with_vertices(back(mesh.vertices)), back(fiducials)[1:])
    moments = {
        (PUBLISHED, TRUE): _Moments.of(published_maps(true)),
        (POLAR, TRUE): _Moments.of(bridged_maps(at_mean_size(true), mean).levelled()),
    }
    if not (faces := faces_in_mm(face_model(), mesh)):
        return _View(true, None, moments)
    template = describe(faces[0].surface, shape_model(), mean)
    return _View(true, template, moments | {(POLAR, DETECTED): _Moments.of(template)})


class PoseTrial:
    """Enrols everyone. A face that is not found, in the gallery or in a probe, is a miss."""

    def __init__(self, subjects: Sequence[Subject], fused: bool, advance: Advance) -> None:
        self._subjects, views = subjects, []
        for number, subject in enumerate(subjects):
            views.append(_view(subject()[0], 0, 0, np.random.default_rng([number, 2])))
            advance(1)
        self._eigenfaces = Eigenfaces([view.turned_back for view in views])
        self._coloured = all(view.turned_back.texture is not None for view in views)
        self._models: dict[tuple[str, str], tuple[list[int], _Moments]] = {}
        for key in ((PUBLISHED, TRUE), (POLAR, TRUE), (POLAR, DETECTED)):
            found = {n: view.moments[key] for n, view in enumerate(views) if key in view.moments}
            stacked = {
                kind: np.array([one.by_evidence[kind] for one in found.values()])
                for kind in ("depth", "colour")[: 1 + self._coloured]
            }
            weights = np.array([one.weights for one in found.values()])
            self._models[key] = list(found), _Moments(stacked, weights)
        templates = [view.template for view in views if view.template]
        self._fused = FusedMatcher(templates) if fused and templates else None

    def outcomes(self, number: int) -> Outcomes:
        head, rng = self._subjects[number]()[1], np.random.default_rng([number, 3])
        views = ((pose, _view(head, *angles, rng)) for pose, angles in POSES.items())
        return {
            pose: (dict(self._firsts(view, number)), self._verdict(view, number))
            for pose, view in views
        }

    def _firsts(self, view: _View, number: int) -> Iterator[tuple[Method, bool]]:
        for (method, fiducials), (people, models) in self._models.items():
            probe = view.moments.get((method, fiducials))
            for kind, moments in models.by_evidence.items():
                rows = [Method(method, kind, fiducials, masked) for masked in (True, False)]
                if probe is None or number not in people or kind not in probe.by_evidence:
                    yield from ((row, False) for row in rows)
                    continue
                squares = patch_squares(moments, probe.by_evidence[kind])
                measure, weights = weighted_distances, probe.weights
                if method != PUBLISHED:
                    measure, weights = robust_distances, probe.weights * models.weights
                for row, used in zip(rows, (weights, np.ones_like(weights)), strict=True):
                    yield row, rank(measure(squares, used), people.index(number)) == 1
        row = Method(PCA, "depth and colour" if self._coloured else "depth", TRUE)
        yield row, rank(self._eigenfaces.distances(view.turned_back), number) == 1

    def _verdict(self, view: _View, number: int) -> FileVerdict | None:
        people = self._models[POLAR, DETECTED][0]
        if self._fused is None:
            return None
        if view.template is None or number not in people:
            return FileVerdict()
        return self._fused.verdict(view.template, people.index(number))


def table(outcomes: Sequence[Outcomes]) -> dict[Method, dict[str, float | None]]:
    """Percentages by method and pose."""
    hits: dict[Method, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for person in outcomes:
        for pose, (firsts, verdict) in person.items():
            if verdict:
                firsts = firsts | {
                    Method(FUSED, "all", DETECTED): verdict.rank == 1,
                    Method(f"{FUSED}, named", "all", DETECTED): verdict.named,
                    Method(f"{FUSED}, strangers named", "all", DETECTED): verdict.named_if_stranger,
                }
            for method, hit in firsts.items():
                hits[method][pose].append(hit)
    return {method: {pose: percent(row[pose]) for pose in POSES} for method, row in hits.items()}
