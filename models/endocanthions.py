"""Finds the inner eye corners in a frontal picture (section 3.1 of the first paper).

Harris proposes a corner, the iris that Hough finds checks it, and a regression refines it. The
right eye is handled as a mirrored left one.
"""

from collections.abc import Callable

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frontal import WIDTH, to_frontal
from canthus.models.face.gradients import direction_planes, pooled_patches
from canthus.models.face.pose import POINTS_MM

type EyeDetector = Callable[[Image], Floats | None]
"""Gives the centre of the eye in a picture of its surroundings, if it finds one."""

_ROWS, _COLUMNS = slice(28, 76), slice(10, 70)
_ORIGIN = np.array([_COLUMNS.start, _ROWS.start])
_MIRROR, _FAR_EDGE = np.array([(1, 1), (-1, 1)]), np.array([(0, 0), (WIDTH - 1, 0)])
USUAL_IRIS = to_frontal(POINTS_MM[0]) - _ORIGIN
IRIS_TO_CORNER = np.array([14.5, 3.0])
SEARCH_MM, AGREEMENT_MM = 6, 5.0
STAGE_CELLS_MM = (4.0, 3.0)


def eye_pictures(frontal: Image) -> list[Image]:
    """Both eyes, each with the nose to its right."""
    return [np.ascontiguousarray(half[_ROWS, _COLUMNS]) for half in (frontal, frontal[:, ::-1])]


def to_eye_pictures(points: Floats) -> Floats:
    return np.asarray((points - _FAR_EDGE) * _MIRROR - _ORIGIN)


def from_eye_pictures(points: Floats) -> Floats:
    """(2, 2) points, one in each eye's picture, as points of the frontal picture."""
    return np.asarray((points + _ORIGIN) * _MIRROR + _FAR_EDGE)


def hough_iris(eye: Image, near: Floats) -> Floats:
    """The centre of the iris, or `near` if no circle of its size is there."""
    circles = cv2.HoughCircles(
        eye, cv2.HOUGH_GRADIENT, 1, 8, param1=60, param2=7, minRadius=4, maxRadius=7
    )
    if circles is None:
        return near
    centres = np.asarray(circles[0, :, :2], np.float64)
    gaps = np.hypot(*(centres - near).T)
    return np.asarray(centres[gaps.argmin()]) if gaps.min() < AGREEMENT_MM else near


def harris_corner(eye: Image, near: Floats) -> Floats:
    """The strongest corner within SEARCH_MM of a point."""
    left, top = np.maximum(np.rint(near).astype(int) - SEARCH_MM, 0)
    window = cv2.cornerHarris(eye, 3, 3, 0.04)[top:, left:][
        : 2 * SEARCH_MM + 1, : 2 * SEARCH_MM + 1
    ]
    return np.asarray(np.add(cv2.minMaxLoc(window)[3], (left, top)), np.float64)


def checked_corner(eye: Image, detect_eye: EyeDetector) -> Floats:
    """Harris's corner if it lies where the iris says that it should, else that place."""
    eye = cv2.normalize(eye, eye.copy(), 0, 255, cv2.NORM_MINMAX)
    centre = detect_eye(eye)
    if centre is None or np.hypot(*(centre - USUAL_IRIS)) > AGREEMENT_MM:
        centre = USUAL_IRIS
    corner = harris_corner(eye, centre + IRIS_TO_CORNER)
    expected = hough_iris(eye, centre) + IRIS_TO_CORNER
    return corner if np.hypot(*(corner - expected)) < AGREEMENT_MM else expected


def corner_features(planes: Floats, corner: Floats, stage: int) -> Floats:
    patch = pooled_patches(planes, corner[None], 5, STAGE_CELLS_MM[stage])[0]
    return np.concatenate([patch, (corner - USUAL_IRIS - IRIS_TO_CORNER) / 8, [1]], dtype="f4")


def find_endocanthions(frontal: Image, detect_eye: EyeDetector, steps: Floats) -> Floats:
    """(2, 2) pixels of the frontal picture. `steps` is (stages, features, 2), the regression."""
    corners = []
    for eye in eye_pictures(frontal):
        corner, planes = checked_corner(eye, detect_eye), direction_planes(eye)
        for stage, step in enumerate(steps):
            corner = corner + corner_features(planes, corner, stage) @ step
        corners.append(corner)
    return from_eye_pictures(np.array(corners))
