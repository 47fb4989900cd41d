"""Crops a face for a network of the ArcFace family."""

import cmath
import math

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Frame, warp
from canthus.models.face.pose import Face, fit_similarity, similarity

SIDE = 112
POINTS_PX = np.array(
    [[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]]
)
"""Where such networks expect the five points."""
USUAL = np.zeros(4)
_PIVOT = complex(56, 72)


def crop(frame: Frame, face: Face, framing: Floats = USUAL) -> Image:
    """The usual least-squares crop, adjusted the more as the head turns.

    On a side view the points bunch up, and that crop is no longer what the network reads best.
    `framing` is the adjustment for a full profile that looks right: the logarithm of the zoom,
    the shift in pixels, the roll in radians, and the logarithm of the stretch across.
    """
    yaw = math.radians(face.yaw_deg)
    side = math.copysign(1, yaw)
    zoom, shift, roll, stretch = (framing * math.sin(yaw) ** 2).tolist()
    turn = cmath.rect(math.exp(zoom), side * roll)
    adjust = similarity(turn, side * shift - turn * _PIVOT)
    adjust[0] *= math.exp(stretch)
    adjust[:, 2] += _PIVOT.real, _PIVOT.imag
    matrix = adjust @ np.vstack([fit_similarity(face.points_px, POINTS_PX), (0, 0, 1)])
    return warp(frame, matrix, SIDE, SIDE, colour=True)
