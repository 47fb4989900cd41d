"""How faces differ in shape between people and within one, learned on ICT-FaceKit heads."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from canthus.app.fitting.morphable import model_vertices, principal_modes
from canthus.app.synthetic.facekit import EXPRESSIONS, FILE, FaceKit
from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.shape.depth_maps import smoothed
from canthus.models.shape.meshes import Mesh, Similarity, best_similarity
from canthus.models.shape.scan_alignment import frontal_surface
from canthus.models.shape.shape_evidence import CELLS_MM, ShapeModel, at_mean_size, cell_depths_mm
from canthus.models.shape.surface import GRID

FIRST_SEED = 1_000_000
"""The experiments' heads have lower numbers, so none of them is fitted on."""
HEADS, RESCANS, TAIL_HEADS = 900, 1100, 900
IDENTITY_MODES, WITHIN_MODES = 70, 80
NOISE_FLOOR_MM = 0.25
TAIL_MARGIN = 0.9


def fit_scan_evidence(data: Path) -> Arrays:
    """What `canthus.models.shape.shape_evidence.ShapeModel` is made from."""
    kit, rng = FaceKit.load(data / FILE), np.random.default_rng(0)
    stable = model_vertices(kit)
    seeds = range(FIRST_SEED, FIRST_SEED + HEADS + TAIL_HEADS)
    faces = np.array([_cells(kit, stable, seed) for seed in seeds])
    kinds = [*EXPRESSIONS, "random", "rest", "rest"]
    rescans = [
        _cells(kit, stable, seeds[number], (kinds[number % len(kinds)], rng))
        for number in range(RESCANS)
    ]
    mean = np.nanmedian(faces[:HEADS], axis=0)
    # What lies this far off is the inside of a mouth, which alignment leaves out.
    changes, offsets = (
        np.where(np.abs(rows) < 25, rows, 0) for rows in (rescans - faces[:RESCANS], faces - mean)
    )
    noise = np.ones(len(CELLS_MM))
    for _ in range(3):
        within = principal_modes(changes / noise / np.sqrt(RESCANS), WITHIN_MODES) * noise
        left = np.mean(changes**2, axis=0) - np.sum(within**2, axis=0)
        noise = np.sqrt(np.maximum(left, 0) + NOISE_FLOOR_MM**2)
    identity = principal_modes(offsets[:HEADS] / noise / np.sqrt(HEADS), IDENTITY_MODES) * noise
    model = ShapeModel(mean, identity, within, noise, np.ones(()))
    model = replace(model, tail=np.array(TAIL_MARGIN * _tail(model, offsets[HEADS:])))
    return {name: getattr(model, name).astype(np.float16) for name in model.__dataclass_fields__}


def _tail(model: ShapeModel, faces: Floats) -> float:
    """The least ratio of counted to predicted log chance, for whole faces and for halves."""
    x, y = CELLS_MM.T
    ratios = []
    for seen in (x < np.inf, x < 5, y > -10, y < 10):
        metric = model.metric(seen)
        points = faces @ metric.projection.T
        lengths = np.sum(points**2, axis=1)
        pairs = (lengths[:, None] + lengths - 2 * points @ points.T)[np.triu_indices(len(faces), 1)]
        pairs = np.sort(pairs) / metric.variances.sum()
        ratios += [np.log(n / len(pairs)) / metric.log_chance(pairs[n - 1]) for n in (10, 40, 160)]
    return float(min(ratios))


def _cells(
    kit: FaceKit, stable: Ints, seed: int, rescan: tuple[str, np.random.Generator] | None = None
) -> Floats:
    """A head as alignment would leave it: exactly, or on another day with another scanner."""
    head = kit.head(seed)
    to_mean = best_similarity(head.vertices[stable], kit.neutral[stable])
    if rescan:
        head = kit.pulling(head, *rescan)
    vertices = to_mean(head.vertices)
    vertices -= vertices[kit.fiducials[0]]
    eyes = vertices[kit.fiducials[1:]]
    if rescan is None:
        return cell_depths_mm(at_mean_size(frontal_surface(Mesh(vertices, kit.triangles), eyes)))
    rng = rescan[1]
    turn = Rotation.from_rotvec(np.radians(rng.normal(0, 1.5, 3))).as_matrix()
    slipped = Similarity(turn, rng.normal(0, 0.7, 3))(vertices)
    surface = frontal_surface(Mesh(slipped, kit.triangles), eyes + rng.normal(0, 1.0, (2, 3)))
    depth = smoothed(surface.depth_mm, rng.uniform(0.3, 2.0))
    for knots, height_mm in ((3, 0.8), (24, 0.15), (GRID, 0.5)):  # a warp, ripples and grain
        field = rng.standard_normal((knots, knots), "f4")
        depth += height_mm * cv2.resize(field, (GRID, GRID), interpolation=cv2.INTER_CUBIC)
    return cell_depths_mm(at_mean_size(replace(surface, depth_mm=depth)))
