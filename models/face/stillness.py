"""Whether a face is where it was, and whether it is the camera that has moved."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Still, warp
from canthus.models.face.pose import Face, similarity, transform

PUPILS_PX = 24.0
"""A larger face is shrunk to this."""
HALF_PUPILS, REACH_PUPILS = (1.0, 1.25), 1.75
"""Half the width and height of what is compared, and how far from its place it is sought."""
BACKDROP_PX = 480
PERSON_PUPILS = 4.0
"""This far to the sides of a face and above it, and all below, may move with its owner."""
MOST_CORNERS, FEWEST_CORNERS, AGREEING_SHARE = 60, 8, 0.5
CORNERS_APART_PX = 32
"""In the backdrop. So spread, neither a passer-by nor a burnt-in clock outvotes the room."""
NOISE_LEVELS = 2.0
"""Contrast of about this many grey levels is not amplified."""


@dataclass(frozen=True)
class Found:
    """Where a face's pixels are in another picture."""

    shift_px: Floats
    growth: float
    """By what share they are larger there. It is only good up to about a tenth."""
    likeness: float
    """Their correlation there."""
    likeness_in_place: float


@dataclass(frozen=True)
class Imprint:
    """A face's pixels at its place, without their light."""

    face: Face
    detail: Floats

    @classmethod
    def of(cls, grey: Image, face: Face) -> Imprint:
        detail, margin = _surroundings(grey, face)
        return cls(face, detail[margin:-margin, margin:-margin].copy())

    @property
    def pixel_px(self) -> float:
        """One of its own pixels, in the picture's."""
        return _pixel_px(self.face)

    def find(self, grey: Image) -> Found:
        detail, margin = _surroundings(grey, self.face)
        scores = cv2.matchTemplate(detail, self.detail, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(scores[1:-1, 1:-1])
        peak = x + _peak(*scores[y + 1, x : x + 3]), y + _peak(*scores[y : y + 3, x + 1])
        shift_px = (np.array(peak) + 1 - margin) * self.pixel_px
        height, width = self.detail.shape
        centre = peak[0] + 1 + (width - 1) / 2, peak[1] + 1 + (height - 1) / 2
        there = np.asarray(cv2.getRectSubPix(detail, (width, height), centre), np.float32)
        return Found(shift_px, _growth(self.detail, there), best, float(scores[margin, margin]))


def backdrop(grey: Image) -> Image:
    """Enough of a picture for `camera_move`."""
    scale = min(1.0, BACKDROP_PX / max(grey.shape))
    return np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def camera_move(
    before: Image, grey: Image, face: Face, others: Sequence[Face]
) -> tuple[Floats, float]:
    """The shift in pixels and the growth that the camera has given a face since `before`.

    Zero if the room is too plain to tell.
    """
    scale = before.shape[1] / grey.shape[1]
    old, new = (
        cv2.convertScaleAbs(_detail(picture, 3.0) + 4, alpha=32)
        for picture in (before, backdrop(grey))
    )
    room = np.ones(old.shape, np.uint8)
    for one in (face, *others):
        (x, y), reach = one.centre_px * scale, PERSON_PUPILS * one.pupils_px * scale
        room[max(0, int(y - reach)) :, max(0, int(x - reach)) : max(0, int(x + reach))] = 0
    corners = cv2.goodFeaturesToTrack(
        old, MOST_CORNERS, 0.02, CORNERS_APART_PX, mask=room, blockSize=7
    )
    if corners is None or len(corners) < FEWEST_CORNERS:
        return np.zeros(2), 0.0
    moved = cv2.calcOpticalFlowPyrLK(old, new, corners, corners.copy(), winSize=(15, 15))[0]
    matrix, agree = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=0.7)
    if matrix is None or agree.sum() < max(FEWEST_CORNERS, AGREEING_SHARE * len(corners)):
        return np.zeros(2), 0.0
    moved_px = transform(face.centre_px * scale, np.asarray(matrix, float)) / scale
    return moved_px - face.centre_px, float(np.hypot(*matrix[0, :2])) - 1


def _pixel_px(face: Face) -> float:
    return max(1.0, face.pupils_px / PUPILS_PX)


def _surroundings(grey: Image, face: Face) -> tuple[Floats, int]:
    """The detail of a face with a margin all round, and the margin's width."""
    scale = 1 / _pixel_px(face)
    unit = face.pupils_px * scale
    margin = max(2, round(REACH_PUPILS * unit))
    half_width, half_height = (max(2, round(half * unit)) + margin for half in HALF_PUPILS)
    matrix = similarity(scale, complex(half_width, half_height) - scale * face.centre)
    picture = warp(Still(grey, grey), matrix, 2 * half_width, 2 * half_height)
    return _detail(picture, max(1.5, unit / 8)), margin


def _detail(picture: Image, blur_px: float) -> Floats:
    """What is finer than the blur, with its contrast evened out."""
    levels = picture.astype(np.float32)
    detail = cv2.GaussianBlur(levels, (5, 5), 0.8) - cv2.GaussianBlur(levels, (0, 0), blur_px)
    side = 2 * round(2.5 * blur_px) + 1
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, (side, side)) + NOISE_LEVELS**2))


def _growth(before: Floats, after: Floats) -> float:
    """By least squares, from the gradient away from the middle."""
    height, width = before.shape
    down, across = np.gradient((before + after) / 2)
    outward = across * (np.arange(width) - (width - 1) / 2)
    outward += down * (np.arange(height) - (height - 1) / 2)[:, None]
    return float(np.vdot(outward, before - after) / (np.vdot(outward, outward) + 1e-9))


def _peak(before: float, at: float, after: float) -> float:
    """Where the parabola through three values is highest, from the middle one."""
    return float(np.clip((after - before) / max(2 * (2 * at - before - after), 1e-9), -0.5, 0.5))
