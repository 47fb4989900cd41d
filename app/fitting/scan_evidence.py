"""How faces differ in shape between people and within one, learned on ICT-FaceKit heads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from scipy.special import ndtri

from canthus.app.fitting.morphable import model_vertices
from canthus.app.synthetic.facekit import FILE, FaceKit
from canthus.app.synthetic.rescans import any_turn, on_another_day, scanned
from canthus.app.synthetic.sensors import before_camera
from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.shape.depth_maps import smoothed
from canthus.models.shape.meshes import Mesh, Similarity, best_similarity
from canthus.models.shape.scan_alignment import frontal_surface
from canthus.models.shape.shape_evidence import CELLS_MM, ShapeModel, at_mean_size, cell_depths_mm

FIRST_SEED = 1_000_000
"""The experiments' heads have lower numbers, so none of them is fitted on."""
HEADS = 2400
POPULATIONS, PEOPLE_EACH = 24, 90
KINDS = ("rest", "rest", "smile", "laugh", "random", "random")
IDENTITY_MODES, WITHIN_MODES = 140, 160
BLURS_MM, BLURRED_HEADS, BLUR_GAIN = (1.5, 3.0, 5.0), 60, 3.0
"""A scanner smooths every face alike. That is discounted as if it were this many times as large,
so that it never counts as a likeness."""
DETAIL_MM, DETAIL_REACH_MM = 0.5, 6.0
"""The height and width of a real face's own small bumps, which the kit's smooth heads lack."""
NOISE_FLOOR_MM = 0.5
"""Real skin has finer detail still, and no two scans sample it alike."""
SLIP_DEG, SLIP_MM, FIDUCIAL_MM = (2.0, 1.0, 1.0), (0.5, 0.9, 0.4), 1.0
"""Alignment's error about and along X, Y and Z, and at the endocanthions."""
FAR_OFF_MM = 15.0
"""A scan that is further from its head shows the inside of a mouth, which alignment leaves out."""


def fit_scan_evidence(data: Path) -> Arrays:
    """What `canthus.models.shape.shape_evidence.ShapeModel` is made from."""
    kit, rng = FaceKit.load(data / FILE), np.random.default_rng(0)
    stable, faces, rescans = model_vertices(kit), [], []
    for number in range(HEADS):
        head = _aligned(kit, stable, kit.head(FIRST_SEED + number))
        faces.append(_cells(head, head.vertices[kit.fiducials[1:]]))
        rescans.append(_rescanned_cells(kit, head, KINDS[number % len(KINDS)], rng))
    model = _model(np.array(faces), np.array(rescans), _blurs(kit, stable))
    strangers = []
    for number in range(POPULATIONS * PEOPLE_EACH):
        head = kit.head(FIRST_SEED + HEADS + number, FIRST_SEED + number // PEOPLE_EACH)
        head = _aligned(kit, stable, head)
        strangers.append(model.complete(_cells(head, head.vertices[kit.fiducials[1:]]))[0])
    model = _calibrated(model, np.reshape(strangers, (POPULATIONS, PEOPLE_EACH, -1)))
    return {name: getattr(model, name).astype(np.float16) for name in model.__dataclass_fields__}


def _blurs(kit: FaceKit, stable: Ints) -> Floats:
    """The mean change in the cells when a face is smoothed by each of BLURS_MM."""
    changes = []
    for number in range(BLURRED_HEADS):
        head = _aligned(kit, stable, kit.head(FIRST_SEED + number))
        sharp = at_mean_size(frontal_surface(head, head.vertices[kit.fiducials[1:]]))
        blurred = (replace(sharp, depth_mm=smoothed(sharp.depth_mm, blur)) for blur in BLURS_MM)
        changes.append([cell_depths_mm(one) - cell_depths_mm(sharp) for one in blurred])
    return np.asarray(np.nanmean(changes, axis=0))


def _model(faces_mm: Floats, rescans_mm: Floats, blurs_mm: Floats) -> ShapeModel:
    """From each head's cells, as they are and as a scan has them."""
    mirrored = np.lexsort((-CELLS_MM[:, 0], -CELLS_MM[:, 1]))
    faces_mm, rescans_mm = (np.vstack([rows, rows[:, mirrored]]) for rows in (faces_mm, rescans_mm))
    seen = np.abs(rescans_mm - faces_mm) < FAR_OFF_MM
    bias = np.mean(rescans_mm - faces_mm, axis=0, where=seen)
    changes, noise = np.where(seen, rescans_mm - faces_mm - bias, 0), np.ones(len(CELLS_MM), "f4")
    # Each round guesses the unseen cells from the modes so far, and weighs the cells anew.
    for count in (WITHIN_MODES // 4, WITHIN_MODES // 2, WITHIN_MODES, WITHIN_MODES):
        modes = _modes(changes.T @ changes / len(changes), noise, count) / noise
        basis = modes / np.linalg.norm(modes, axis=1, keepdims=True)
        within, explained = modes * noise, changes / noise @ basis.T @ basis * noise
        noise = np.sqrt(np.mean((changes - explained) ** 2, axis=0, where=seen) + NOISE_FLOOR_MM**2)
        changes = np.where(seen, changes, explained)
    within = np.vstack([within, BLUR_GAIN * blurs_mm])
    mean = np.nanmean(faces_mm, axis=0)
    offsets = np.nan_to_num(faces_mm - mean).clip(-FAR_OFF_MM, FAR_OFF_MM)
    detail = DETAIL_MM**2 * np.exp(
        -cdist(CELLS_MM, CELLS_MM, "sqeuclidean") / (2 * DETAIL_REACH_MM**2)
    )
    identity = _modes(offsets.T @ offsets / len(offsets) + detail, noise, IDENTITY_MODES)
    return ShapeModel(mean + bias, identity, within, noise, np.zeros(()), np.ones(()))


def _modes(covariance: Floats, noise_mm: Floats, count: int) -> Floats:
    """The `count` modes that stand out most from the noise, each for one standard deviation."""
    last = len(covariance) - 1
    whitened = covariance / np.outer(noise_mm, noise_mm)
    variances, directions = eigh(whitened, subset_by_index=(last - count + 1, last))
    return np.asarray((directions * np.sqrt(variances)).T[::-1] * noise_mm)


def _calibrated(model: ShapeModel, populations_mm: Floats) -> ShapeModel:
    """So that strangers of one population pass each far score as seldom as it says, in whole
    faces and in halves. Flawless scans are the hardest case: noise only hides a likeness."""
    x, y = CELLS_MM.T
    metrics = [model.metric(seen) for seen in (x < np.inf, x < 5, y > 10, y < 30)]
    first, second = np.triu_indices(PEOPLE_EACH, 1)
    views = [metric.directions(populations_mm - model.mean_mm) for metric in metrics]
    kinship = np.mean([(faces @ faces.T)[first, second] for faces in views[0]])
    model, places, spreads = replace(model, kinship=np.array(kinship)), np.array([10, 40, 160]), []
    for metric, populations in zip(metrics, views, strict=True):
        scores = [model.scores(metric, faces, faces)[first, second] for faces in populations]
        highest = np.sort(scores, axis=None)[-places]
        spreads.append(highest / -ndtri(places / np.size(scores)))
    return replace(model, spread=np.array(np.max(spreads)))


def _aligned(kit: FaceKit, stable: Ints, head: Mesh) -> Mesh:
    """In the face frame, exactly."""
    vertices = best_similarity(head.vertices[stable], kit.neutral[stable])(head.vertices)
    return head.with_vertices(vertices - vertices[kit.fiducials[0]])


def _cells(mesh: Mesh, endocanthions_mm: Floats) -> Floats:
    return cell_depths_mm(at_mean_size(frontal_surface(mesh, endocanthions_mm)))


def _rescanned_cells(kit: FaceKit, head: Mesh, kind: str, rng: np.random.Generator) -> Floats:
    """An aligned head on another day, as a scanner and then alignment would leave it."""
    later = on_another_day(kit, head, kind, rng)
    nose = later.vertices[kit.fiducials[0]]
    place = before_camera(nose, *any_turn(rng))
    scan = scanned(later.with_vertices(place(later.vertices)), rng)
    turn = Rotation.from_rotvec(rng.normal(0, SLIP_DEG), degrees=True).as_matrix()
    back = place.inverse().then(Similarity(turn, rng.normal(0, SLIP_MM) - nose))
    endocanthions = head.vertices[kit.fiducials[1:]] + rng.normal(0, FIDUCIAL_MM, (2, 3))
    return _cells(scan.with_vertices(back(scan.vertices)), endocanthions)
