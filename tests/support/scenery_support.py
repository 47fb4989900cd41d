"""What happens around a portrait on a wall, as a camera sees it."""

import math

import cv2
import numpy as np
from print_support import through_h264
from stage_support import FPS, HEIGHT, WIDTH, wall

_GRAIN = (
    np.random.default_rng(0).normal(0, 3, (HEIGHT + 40, WIDTH + 40, 1)).astype("i1").repeat(3, 2)
)
_BOOKS = np.random.default_rng(1).integers(60, 220, (12, 7, 3), np.uint8)


def framed(picture):
    return cv2.copyMakeBorder(picture, 8, 8, 8, 8, cv2.BORDER_CONSTANT, value=(70, 45, 25))


def furnished(*pasted):
    shelves = cv2.resize(_BOOKS, (170, HEIGHT), interpolation=cv2.INTER_NEAREST)
    return wall((shelves, 85, 180), (shelves[::-1], WIDTH - 85, 180), *pasted)


def coat(x, width=150):
    """Someone who passes with their back to the camera."""
    return np.full((HEIGHT, width, 3), (40, 50, 90), np.uint8), x, 180


def lit(picture, gain):
    return np.clip(picture * gain, 0, 255).astype(np.uint8)


def lamp(time_s):
    """Comes on at one second, beside the portrait."""
    pool = np.exp(-(((np.arange(WIDTH) - 260) / 110) ** 2))[:, None]
    return 0.04 + (time_s >= 1) * pool


def filmed(stage, picture_at, seconds):
    """With a sensor's noise, and through a camera's encoder."""
    pictures = (
        cv2.add(picture_at(n / FPS), _GRAIN[n * 7 % 40 :, n * 13 % 40 :][:HEIGHT, :WIDTH], dtype=0)
        for n in range(round(seconds * FPS))
    )
    stage.show(through_h264(pictures, FPS))
    return stage


SITUATIONS = {
    "nothing happens": lambda hung, t: wall(hung),
    "the light comes on": lambda hung, t: lit(wall(hung), 0.01 if t < 1 else 1),
    "it goes off and on": lambda hung, t: lit(wall(hung), 0.01 if 1 <= t < 2 else 1),
    "dawn": lambda hung, t: lit(wall(hung), t / 3),
    "a lamp comes on": lambda hung, t: lit(wall(hung), lamp(t)),
    "someone walks past": lambda hung, t: wall(hung, coat(400 * t - 200)),
    "someone ambles past": lambda hung, t: wall(hung, coat(120 * t + 120, 60)),
    "someone steps aside": lambda hung, t: wall(hung, coat(320 + 300 * max(0, t - 1))),
    "the camera sways": lambda hung, t: np.roll(furnished(hung), round(5 * math.sin(3 * t)), 1),
}
"""Each gives the picture at a time, of a portrait that is hung as (picture, x, y)."""
