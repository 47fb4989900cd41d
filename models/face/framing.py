"""Crops a face for a network."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Frame, warp
from canthus.models.face.pose import Face, fit_similarity, similarity

USUAL = np.zeros(4)


@dataclass(frozen=True)
class Crop:
    """The square picture that a network takes."""

    side: int
    points_px: Floats
    """Where it expects the five points."""


ARCFACE = Crop(
    112, np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]])
)
INTEL_0095 = Crop(
    128, np.array([[40.4, 59.08], [87.37, 59.08], [64.04, 81.98], [44.74, 105.56], [83.64, 105.56]])
)


def crop(frame: Frame, face: Face, wanted: Crop, framing: Floats = USUAL) -> Image:
    """The usual least-squares crop, adjusted the more as the head turns.

    On a side view the points bunch up, and that crop is no longer what the network reads best.
    `framing` is the adjustment for a full profile that looks right: the logarithm of the zoom,
    the shift in pixels, the roll in radians, and the logarithm of the stretch across.
    """
    yaw = math.radians(face.yaw_deg)
    side, pivot = math.copysign(1, yaw), complex(*wanted.points_px.mean(axis=0))
    zoom, shift, roll, stretch = (framing * math.sin(yaw) ** 2).tolist()
    turn = cmath.rect(math.exp(zoom), side * roll)
    adjust = similarity(turn, side * shift - turn * pivot)
    adjust[0] *= math.exp(stretch)
    adjust[:, 2] += pivot.real, pivot.imag
    matrix = adjust @ np.vstack([fit_similarity(face.points_px, wanted.points_px), (0, 0, 1)])
    return warp(frame, matrix, wanted.side, wanted.side, colour=True)
