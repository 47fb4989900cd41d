"""What five points cannot tell of a face: if it is seen from above, covered, upside down or cut.

A finder puts five upright points on all of those, so they are read from the frontal picture.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import shrunk
from canthus.models.face.pose import Face

STATES = ("clear", "mouth covered", "eyes covered", "brow covered", "not upright")
_THUMBNAIL = (11, 13)  # 12 mm to the pixel: enough to show dark lenses or a pale mask
_THUMBNAIL_WEIGHT, _FIT_WEIGHT = 0.01, 0.3  # each part then varies about as much as the appearance
_GRAIN_REACH_PUPILS, _GRAIN_REACH_PX = 0.7, 32
_LOST_LEVELS = 3.0  # compression smooths away about this many grey levels, of noise and face alike
_NORMAL_MEDIAN = 0.6745  # of the absolute values, in standard deviations


@dataclass(frozen=True)
class Condition:
    above_deg: float = 0.0
    """How far the camera is above the face's line of sight. A bowed head counts too."""
    covered: float = 0.0
    """The chance that the mouth and nose, the eyes, or the whole brow are hidden."""
    tilted: float = 0.0
    """The chance that the face is on its side or upside down, or that the points have missed it."""
    cut: float = 0.0
    """The chance that the picture ends within the face's outline, as a tight crop does."""
    grain: float = 0.0
    """As `grain` measures it."""


def condition_features(frontal: Image, appearance: Floats, fit: float) -> Floats:
    """`fit` is the landmarker's belief that the five points are on a face."""
    light = np.log(cv2.resize(frontal, _THUMBNAIL, interpolation=cv2.INTER_AREA) + np.float32(10))
    light = (light - light.mean()) / (light.std() + 0.1)
    texture = appearance / (np.linalg.norm(appearance) + 1e-9)
    rest = [_FIT_WEIGHT * fit, 1]
    return np.concatenate([texture, _THUMBNAIL_WEIGHT * light.ravel(), rest], dtype=np.float32)


def grain(grey: Image, face: Face, frontal: Image) -> float:
    """The picture's noise over the face's contrast: about 0.3 by day, and 0.6 or more at night.

    Noise passes for detail, so nothing else shows how little such a look holds. It is read at half
    size, since compression removes the finest and leaves blotches. The features of a sharp face
    under 30 px between the pupils add to it, which errs toward leaving a stranger undecided.
    """
    reach = round(min(_GRAIN_REACH_PUPILS * face.pupils_px, _GRAIN_REACH_PX))
    (left, top), (right, bottom) = (
        np.maximum(face.centre_px + r, 0).astype(int) for r in (-reach, reach)
    )
    patch, noise = grey[top:bottom, left:right].astype(np.float32), 0.0
    if min(patch.shape) >= 4:
        diagonal = np.diff(np.diff(shrunk(patch, 2), axis=0), axis=1)
        noise = float(np.median(np.abs(diagonal))) / _NORMAL_MEDIAN
    contrast = float(cv2.blur(frontal[30:130, 20:-20], (9, 9)).std())
    return math.hypot(noise, _LOST_LEVELS) / max(contrast, 1.0)


@dataclass(frozen=True)
class ConditionReader:
    """Linear in `condition_features`. Fitted by `canthus.app.fitting.condition`."""

    above_deg: Floats
    states: Floats
    """(STATES, features): the log odds of each."""
    cut: Floats
    """The log odds of a cut, in any of those states."""

    def __call__(self, features: Floats) -> Condition:
        odds = self.states @ features
        chances = np.exp(odds - odds.max())
        _, *covered, tilted = (chances / chances.sum()).tolist()
        cut = 0.5 + 0.5 * math.tanh(float(self.cut @ features) / 2)
        return Condition(float(self.above_deg @ features), sum(covered), tilted, cut)
