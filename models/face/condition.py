"""What five points cannot tell of a face: if it is seen from above, covered, upside down or cut.

A finder puts five upright points on all of those, so they are read from the frontal picture.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image

STATES = ("clear", "mouth covered", "eyes covered", "brow covered", "not upright")
_THUMBNAIL = (11, 13)  # 12 mm to the pixel: enough to show dark lenses or a pale mask
_THUMBNAIL_WEIGHT, _FIT_WEIGHT = 0.01, 0.3  # each part then varies about as much as the appearance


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


def condition_features(frontal: Image, appearance: Floats, fit: float) -> Floats:
    """`fit` is the landmarker's belief that the five points are on a face."""
    light = np.log(cv2.resize(frontal, _THUMBNAIL, interpolation=cv2.INTER_AREA) + np.float32(10))
    light = (light - light.mean()) / (light.std() + 0.1)
    texture = appearance / (np.linalg.norm(appearance) + 1e-9)
    rest = [_FIT_WEIGHT * fit, 1]
    return np.concatenate([texture, _THUMBNAIL_WEIGHT * light.ravel(), rest], dtype=np.float32)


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
