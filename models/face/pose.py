"""A found face: five points, and the head pose that they imply."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canthus.models.arrays import Floats

POINTS_MM = np.array(
    [[-31.5, 30.5, -34], [31.5, 30.5, -34], [0, -5, -2], [-26.5, -34, -29], [26.5, -34, -29]]
)
"""The eyes, nose tip and mouth corners of an average adult, in the face frame."""
PUPILS_MM = 63.0
MIRRORED = [1, 0, 2, 4, 3]
"""The order of the points after a picture is flipped left to right."""
_CENTRE_MM = POINTS_MM.mean(axis=0)
_UNPROJECT = np.vstack([np.linalg.pinv(POINTS_MM - _CENTRE_MM), np.full(5, 1 / 5)])
_BOX_CENTRE_MM = np.array([0, 8, -48.0])
BOX_PUPILS = (2.3, 2.9)
"""The width and height of a face's box, in pupil distances."""


@dataclass(frozen=True)
class Face:
    """Pixel centres are at whole numbers. Left and right are the viewer's."""

    points_px: Floats
    """(5, 2) left eye, right eye, nose tip, left and right mouth corners."""
    score: float = 1.0
    """The finder's belief, from 0 to 1, that this is a face."""

    @cached_property
    def _pose(self) -> tuple[float, ...]:
        """The camera's six numbers, then the centre.

        The affine camera's polar decomposition has a closed form. In plain floats it takes a
        tenth of the time of an SVD, and every find of a detector needs it.
        """
        (a, d), (b, e), (c, f), (x, y) = (_UNPROJECT @ self.points_px).tolist()
        p, q, r = a * a + b * b + c * c, a * d + b * e + c * f, d * d + e * e + f * f
        root = math.sqrt(max(p * r - q * q, 0.0))
        if root < 1e-12:  # the points are on one line
            return 1e-6, 0, 0, 0, -1e-6, 0, x, y
        p, q, r = (p + root) / (2 * root), q / (2 * root), (r + root) / (2 * root)
        across = r * a - q * d, r * b - q * e, r * c - q * f
        return *across, p * d - q * a, p * e - q * b, p * f - q * c, x, y

    @cached_property
    def camera(self) -> Floats:
        """(2, 3) scaled rotation that takes the face frame nearest the points."""
        return np.array([self._pose[:3], self._pose[3:6]])

    @property
    def centre(self) -> complex:
        return complex(*self._pose[6:])

    @cached_property
    def centre_px(self) -> Floats:
        return np.array(self._pose[6:])

    @property
    def pupils_px(self) -> float:
        """The distance between the pupils if the head were turned to the camera."""
        return PUPILS_MM * math.hypot(*self._pose[:3])

    @cached_property
    def view(self) -> tuple[float, float, float]:
        """The unit vector toward the camera, in the face frame."""
        a, b, c, d, e, f = self._pose[:6]
        square = a * a + b * b + c * c
        return (c * e - b * f) / square, (a * f - c * d) / square, (b * d - a * e) / square

    @property
    def yaw_deg(self) -> float:
        """Positive when the nose points to the viewer's right."""
        return -math.degrees(math.atan2(self.view[0], math.hypot(self.view[1], self.view[2])))

    @property
    def turn_deg(self) -> float:
        """The angle from frontal, in whatever direction."""
        return math.degrees(math.acos(max(-1.0, min(1.0, self.view[2]))))

    @property
    def roll_deg(self) -> float:
        """How far the head leans from upright in the picture, either way."""
        return abs(math.degrees(math.atan2(self._pose[1], -self._pose[4])))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x, y, width and height, from forehead to chin."""
        x, y = self.project(_BOX_CENTRE_MM)
        width, height = (self.pupils_px * share for share in BOX_PUPILS)
        return round(x - width / 2), round(y - height / 2), round(width), round(height)

    def project(self, points_mm: Floats) -> Floats:
        """(..., 3) points of the face frame, as (..., 2) pixels."""
        return np.asarray((points_mm - _CENTRE_MM) @ self.camera.T + self.centre_px)

    def upright(self, side: int, pupils_px: float) -> Floats:
        """(2, 3) similarity to a square picture with the face in its middle, level and rescaled."""
        up = complex(self._pose[1], self._pose[4]) or -1j
        turn = -1j * abs(up) / up * pupils_px / self.pupils_px
        return similarity(turn, complex(side - 1, side - 1) / 2 - turn * self.centre)

    def moved(self, matrix: Floats) -> Face:
        return Face(transform(self.points_px, matrix), self.score)


def average_face(centre_px: Floats, pupils_px: float, yaw_deg: float = 0.0) -> Face:
    """The average face at a given place and size, level and turned by `yaw_deg`."""
    yaw = math.radians(yaw_deg)
    camera = np.array([[math.cos(yaw), 0, math.sin(yaw)], [0, -1, 0]]) * pupils_px / PUPILS_MM
    return Face((POINTS_MM - _CENTRE_MM) @ camera.T + centre_px)


def similarity(turn: complex, shift: complex) -> Floats:
    """(2, 3) matrix of z -> turn * z + shift, where z is x + iy."""
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def fit_similarity(source: Floats, target: Floats) -> Floats:
    """(2, 3) similarity that takes (n, 2) points nearest their targets, by least squares."""
    a, b = source @ (1, 1j), target @ (1, 1j)
    centred = a - a.mean()
    turn = np.vdot(centred, b) / max(np.vdot(centred, centred).real, 1e-9)
    return similarity(turn, b.mean() - turn * a.mean())


def transform(points: Floats, matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])


def invert(matrix: Floats) -> Floats:
    (a, b, x), (c, d, y) = matrix.tolist()
    inverse: Floats = np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / (a * d - b * c)
    return inverse
