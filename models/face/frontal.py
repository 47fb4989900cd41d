"""Turns a face to the front, by reading its picture where the mean shape says each point is."""

from dataclasses import dataclass

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Frame, warp
from canthus.models.face.pose import POINTS_MM, PUPILS_MM, Face, invert, transform
from canthus.models.shape.surface import Surface, to_grid

WIDTH, HEIGHT = 132, 156
NOSE_PX = np.array([(WIDTH - 1) / 2, 82.0])
"""Where the face frame's origin is in a frontal picture, whose pixels are millimetres."""
DEEPEST_MM = -90.0
PULL_MM = 25.0
"""How far around it each of the five points pulls the shape toward where it was found."""
_SOURCE_SIDE = 208


@dataclass(frozen=True)
class Frontal:
    grey: Image
    """(HEIGHT, WIDTH) uint8. When the head is turned, the far half is not to be trusted."""
    parallax: tuple[float, float]
    """How many pixels a point is misplaced for each mm that it stands out of the mean shape."""
    _source_px: Floats
    _to_frame: Floats

    def to_frame(self, points_px: Floats) -> Floats:
        """Where (n, 2) points of the frontal picture are in the frame."""
        at = np.clip(points_px, 0, (WIDTH - 1, HEIGHT - 1)).astype(np.float32)[None]
        source = cv2.remap(self._source_px, at[..., 0], at[..., 1], cv2.INTER_LINEAR)
        return transform(np.asarray(source[0], np.float64), self._to_frame)

    def from_frame(self, points_px: Floats) -> Floats:
        """The inverse of `to_frame`, for a face that is not turned far."""
        points = np.tile(NOSE_PX, (len(points_px), 1))
        back = invert(self._to_frame)[:, :2].T
        for _ in range(12):
            points = points + (points_px - self.to_frame(points)) @ back
        return points


def to_frontal(points_mm: Floats) -> Floats:
    return np.asarray(NOSE_PX + points_mm[..., :2] * (1, -1))


def from_frontal(points_px: Floats) -> Floats:
    return np.asarray((points_px - NOSE_PX) * (1, -1))


class Frontaliser:
    def __init__(self, mean: Surface) -> None:
        depth = cv2.GaussianBlur(np.fmax(mean.depth_mm, np.float32(DEEPEST_MM)), (0, 0), 3)
        flat = from_frontal(np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))))
        columns, rows = np.moveaxis(to_grid(flat).astype(np.float32), 2, 0)
        depth = cv2.remap(depth, columns, rows, cv2.INTER_LINEAR)
        pull = np.exp(-((flat[..., None, :] - POINTS_MM[:, :2]) ** 2).sum(-1) / (2 * PULL_MM**2))
        pull /= pull.sum(axis=-1, keepdims=True) + 0.15
        terms = np.dstack([flat, depth, np.ones_like(depth), pull])
        self._terms = terms.reshape(HEIGHT * WIDTH, -1).astype(np.float32)

    def __call__(self, frame: Frame, face: Face) -> Frontal:
        matrix = face.upright(_SOURCE_SIDE, PUPILS_MM)
        source, level = warp(frame, matrix, _SOURCE_SIDE, _SOURCE_SIDE), face.moved(matrix)
        misfit = level.points_px - level.project(POINTS_MM)
        factors = np.vstack([level.camera.T, level.project(np.zeros(3)), misfit])
        at = (self._terms @ factors.astype(np.float32)).reshape(HEIGHT, WIDTH, 2)
        grey = cv2.remap(source, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        x, y, z = face.view
        return Frontal(grey, (-x / max(z, 0.5), y / max(z, 0.5)), at, invert(matrix))
