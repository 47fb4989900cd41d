"""Moves five rough points onto a face, by a cascade of linear regressions on local gradients.

Each stage sees the face level and rescaled, and mirrored if need be so that it turns to the
right. It has one regression for each range of yaw.
"""

from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Floats
from canthus.models.face.frames import Frame, warp
from canthus.models.face.gradients import direction_planes, pooled_patches
from canthus.models.face.pose import MIRRORED, Face, invert, transform

SIDE = 60
STAGE_PUPILS_PX = (11.0, 14.0, 18.0, 23.0, 26.0, 26.0)
JUDGING_PUPILS_PX = 18.0
YAW_EDGES_DEG = (18.0, 52.0)
_MIDDLE = np.full((1, 2), (SIDE - 1) / 2)
_FLIP = np.array([[-1, 0, SIDE - 1], [0, 1, 0.0], [0, 0, 1]])


@dataclass(frozen=True)
class Reading:
    """What a stage sees of a face."""

    features: Floats
    yaw_deg: float
    matrix: Floats
    order: list[int]

    @property
    def yaw_range(self) -> int:
        return sum(self.yaw_deg > edge for edge in YAW_EDGES_DEG)

    def points(self, face: Face) -> Floats:
        """A face's points as the stage sees them."""
        return transform(face.points_px[self.order], self.matrix)

    def face(self, points: Floats) -> Face:
        return Face(transform(points, invert(self.matrix))[self.order])


def read(frame: Frame, face: Face, pupils_px: float) -> Reading:
    matrix, order = face.upright(SIDE, pupils_px), list(range(5))
    if face.yaw_deg < 0:
        matrix, order = _FLIP[:2] @ np.vstack([matrix, _FLIP[2]]), MIRRORED
    planes = direction_planes(warp(frame, matrix, SIDE, SIDE))
    points = transform(face.points_px[order], matrix)
    parts = [
        pooled_patches(planes, points, 4, 4.0).ravel(),
        2 * pooled_patches(planes, _MIDDLE, 7, 7.0).ravel(),
        (points - _MIDDLE).ravel() / pupils_px,
        [1],
    ]
    return Reading(np.concatenate(parts, dtype=np.float32), abs(face.yaw_deg), matrix, order)


@dataclass(frozen=True)
class Landmarker:
    steps: Floats
    """(stages, yaw ranges, features, 10): from features to the move of each point."""
    judges: Floats
    """(yaw ranges, features): from features to the log odds that the points are on a face."""

    def step(self, stage: int, reading: Reading, face: Face) -> Face:
        move = reading.features @ self.steps[stage, reading.yaw_range]
        return reading.face(reading.points(face) + move.reshape(5, 2))

    def refine(self, frame: Frame, face: Face) -> Face:
        for stage in range(len(self.steps)):
            face = self.step(stage, read(frame, face, STAGE_PUPILS_PX[stage]), face)
        return face

    def judge(self, frame: Frame, face: Face) -> Face:
        """The same points, with the belief that they lie on a face as their score."""
        reading = read(frame, face, JUDGING_PUPILS_PX)
        odds = float(reading.features @ self.judges[reading.yaw_range])
        return Face(face.points_px, float(0.5 + 0.5 * np.tanh(odds / 2)))
