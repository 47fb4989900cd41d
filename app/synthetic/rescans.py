"""A head as a real scanner finds it on another day, for fitting and for the first paper's trial.

ICT-FaceKit's heads all smile alike, have no hair, lashes or brows, and hold perfectly still.
What real heads have besides is added here, at a strength that is drawn anew for every scan.
"""

from dataclasses import replace

import cv2
import numpy as np

from canthus.app.synthetic.facekit import FaceKit
from canthus.app.synthetic.sensors import DISTANCE_MM, before_camera
from canthus.models.arrays import Floats
from canthus.models.shape.depth_camera import Intrinsics, photograph
from canthus.models.shape.depth_maps import smoothed
from canthus.models.shape.meshes import Mesh

# How a face differs from the blend shapes.
OWN_WAY = 0.3
"""The share by which each part of a face moves further or less far than the blend shape says."""
FOLDS_MM, FOLDING_MM = 0.7, 5.0
"""The depth of the folds in skin that an expression moves at least this far."""
SAG_MM = 0.35
"""Soft tissue shifts with posture and from day to day."""
EYES_MM, BROWS_MM = 1.3, 0.7
"""A scanner's error on wet eyes and their lashes, and on the hair of the brows."""
HAIRLINE_MM, HAIR_MM = (60.0, 130.0), (2.0, 10.0)
"""How far above the nose tip hair or a fringe begins, and how thick it lies."""

# The scanners: from a studio rig to a laser that takes seconds to sweep a face.
SPACING_MM = (1.0, 2.0)
BLUR_MM = (0.3, 2.0)
GRAIN_MM = (0.1, 0.4)
GRAZING_DEG = (74.0, 85.0)
SWAY_MM = 0.6
"""How far the head drifts during the sweep."""
WARP_MM, RIPPLE_MM = 0.6, 0.15
"""The scanner's own error, across the whole picture and in blobs a centimetre wide."""
MOST_HOLES = 3
MOST_TURN_DEG = 35.0

_FIELD_MM = 230.0  # the side of the scanner's picture
_WAVES = 12
_EYES, _BROWS = (slice(36, 42), slice(42, 48)), (slice(17, 22), slice(22, 27))  # of the 68 points


def rescan(
    kit: FaceKit, head: Mesh, expression: str, turn_deg: Floats, rng: np.random.Generator
) -> Mesh:
    """A scan of the head on another day, in the scanner's frame, at a yaw, pitch and roll."""
    later = on_another_day(kit, head, expression, rng)
    place = before_camera(later.vertices[kit.fiducials[0]], *turn_deg)
    return scanned(later.with_vertices(place(later.vertices)), rng)


def on_another_day(kit: FaceKit, head: Mesh, expression: str, rng: np.random.Generator) -> Mesh:
    """The head at "rest" or with one of the kit's expressions, as only this person makes it."""
    rest = head.vertices.astype(np.float32)
    movement = kit.movement(expression, rng) * (1 + OWN_WAY * _field(rest, 25, rng))
    folds_mm = FOLDS_MM * np.tanh(np.linalg.norm(movement, axis=1, keepdims=True) / FOLDING_MM)
    vertices = rest + movement + SAG_MM * _field(rest, 20, rng)
    vertices += folds_mm * _field(rest, 7, rng)
    marks, rough = rest[kit.landmarks], _field(rest, 4, rng)
    for parts, reach_mm, error_mm in ((_EYES, (14, 7), EYES_MM), (_BROWS, (22, 6), BROWS_MM)):
        shared = rng.standard_normal()
        for part in parts:
            near = np.sum(((rest[:, :2] - marks[part, :2].mean(axis=0)) / reach_mm) ** 2, axis=1)
            vertices[:, 2] += error_mm * np.exp(-np.minimum(near, 30)) * (shared + rough[:, 2])
    across, up, _ = (rest - rest[kit.fiducials[0]]).T
    hairline_mm = rng.uniform(*HAIRLINE_MM) - across**2 / 150 + rng.normal(0, 0.2) * across
    vertices[:, 2] += np.clip((up - hairline_mm) / 4, 0, 1) * (rng.uniform(*HAIR_MM) + rough[:, 0])
    return head.with_vertices(vertices.astype("f8"))


def scanned(placed: Mesh, rng: np.random.Generator) -> Mesh:
    """What a scanner that is drawn at random makes of a head that `before_camera` placed."""
    spacing_mm = rng.uniform(*SPACING_MM)
    side = round(_FIELD_MM / spacing_mm)
    lens = Intrinsics(*[DISTANCE_MM / spacing_mm] * 2, *[(side - 1) / 2] * 2)
    along = placed.vertices[:, rng.integers(2), None] * (1.0, 0, 0)
    swayed = placed.with_vertices(placed.vertices + SWAY_MM * _field(along, 25, rng))
    frame = photograph(swayed, lens, side, side)
    depth = np.where(frame.depth_mm > 0, frame.depth_mm, np.nan)
    slope = np.hypot(*np.gradient(depth)) / spacing_mm
    returned = (slope < np.tan(np.radians(rng.uniform(*GRAZING_DEG)))).astype(np.uint8)
    for _ in range(rng.integers(MOST_HOLES + 1)):
        centre = (rng.uniform(-55, 55, 2) / spacing_mm + side / 2).astype(int)
        cv2.circle(returned, centre.tolist(), round(rng.uniform(3, 8) / spacing_mm), (0,), -1)
    depth = smoothed(np.where(returned, depth, np.nan), rng.uniform(*BLUR_MM) / spacing_mm)
    for knots, height_mm in ((3, WARP_MM), (24, RIPPLE_MM), (side, rng.uniform(*GRAIN_MM))):
        field = rng.standard_normal((knots, knots), "f4")
        depth += height_mm * cv2.resize(field, (side, side), interpolation=cv2.INTER_CUBIC)
    return replace(frame, depth_mm=np.nan_to_num(depth)).mesh()


def any_turn(rng: np.random.Generator) -> Floats:
    """Yaw and pitch in degrees: near frontal half the time, and else up to MOST_TURN_DEG."""
    turn = rng.uniform(-MOST_TURN_DEG, MOST_TURN_DEG, 2) * (rng.random(2) < 0.3)
    return turn + rng.normal(0, 5, 2)


def _field(points_mm: Floats, reach_mm: float, rng: np.random.Generator) -> Floats:
    """(points, 3) random values of unit spread, which are alike within about `reach_mm`."""
    waves, heights = rng.standard_normal((2, 3, _WAVES), "f4")
    phases = rng.uniform(0, 2 * np.pi, _WAVES).astype("f4")
    ripples = np.sin(points_mm.astype("f4") @ (waves / reach_mm) + phases)
    return np.asarray(ripples @ heights.T * (2 / _WAVES) ** 0.5)
