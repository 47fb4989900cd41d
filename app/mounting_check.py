"""Tells from the faces in a camera's pictures that it is on its side, upside down or squeezed.

A finder also finds faces that lie on their side or are half as wide as they should be. The
landmarker's belief in their five points is what tells: it is highest at a face's true shape.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np

from canthus.gallery.describe.describer import MOST_ROLL_DEG, Describer
from canthus.gallery.media.mounting import Mounting
from canthus.models.arrays import Image
from canthus.models.face.frames import Frame, Still
from canthus.models.face.pose import Face

COMMON_SHAPES = (Fraction(16, 9), Fraction(4, 3), Fraction(9, 16), Fraction(3, 4))
HALF_WIDTH_SIZES = {
    *((640, 720), (944, 1080), (960, 1080), (1280, 1440), (1344, 1520), (1920, 2160)),
}
"""What recorders call 720N, 1080N, 4M-N and 4K-N, or "Lite": 16:9 at half its width."""
SURE_ODDS = 2.0
"""In log odds. Upright faces of their true shape reach 4 to 11, and others seldom pass 0."""
CERTAIN_ODDS = 6.0
"""With upright faces as sure as this, the other turns are not searched."""
CLEAR_GAIN = 1.5
"""In log odds. Mending a squeeze by 2 gains about 8 and one by 4/3 about 2.5, where stretching a
true picture gained at most 0.8."""
NO_FACE_ODDS = -5.0
MOST_PICTURES = 4
_CLOSE_UP_PUPILS, _CLOSE_UP_PX = 6, 256
_SAME_SHAPE = 1.1
_MOST_STRETCH = 3.0


@dataclass(frozen=True)
class Remedy:
    clockwise_deg: int
    """How much further to turn the picture."""
    shape: Fraction | None
    """The true width over height of the picture as it is now, if it is not that of its pixels."""


def remedy(frames: Sequence[Frame], describer: Describer) -> Remedy | None:
    """What sets the faces in these frames upright. None if no turn shows a face surely."""
    height, width = frames[-1].grey.shape
    pictures = [frame.rgb(0, 0, width, height) for frame in _liveliest(frames)]
    found = _remedy(pictures, describer)
    if found or any(_gap(Fraction(width, height), shape) < _SAME_SHAPE for shape in COMMON_SHAPES):
        return found
    # The Haar finder misses a face that is squeezed by 2, so the likeliest shape is searched too.
    likeliest = COMMON_SHAPES[0]
    found = _remedy([Mounting(0, float(likeliest)).apply(one) for one in pictures], describer)
    shape = (found and found.shape) or likeliest
    is_squeezed = _gap(shape, Fraction(width, height)) > _SAME_SHAPE
    return found and Remedy(found.clockwise_deg, shape if is_squeezed else None)


def _gap(one: Fraction, other: Fraction) -> Fraction:
    return max(one / other, other / one)


def _remedy(pictures: Sequence[Image], describer: Describer) -> Remedy | None:
    height, width = pictures[0].shape[:2]
    best, best_odds = None, SURE_ODDS
    for turn_deg in (0, 90, 180, 270):
        turned = (Still.from_rgb(Mounting(turn_deg).apply(picture)) for picture in pictures)
        close_ups = [
            _close_up(still, face)
            for still in turned
            for face in describer.faces(still, main_only=True)[:1]
        ]
        odds, shape = _best_shape(close_ups, Fraction(width, height), turn_deg, describer)
        if odds > best_odds:  # a picture is left as it is unless another turn is clearly better
            best, best_odds = Remedy(turn_deg, shape), odds + (0 if turn_deg else CLEAR_GAIN)
        if best == Remedy(0, None) and odds > CERTAIN_ODDS:
            break
    return best


def _liveliest(frames: Sequence[Frame]) -> list[Frame]:
    """Those least like the rest, as are the few in which someone walks past."""
    frames = [frame for frame in frames if frame.grey.shape == frames[-1].grey.shape]
    small = np.array([frame.grey[::8, ::8] for frame in frames])
    unusual = np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2))
    return [frames[index] for index in np.argsort(-unusual)[:MOST_PICTURES]]


def _close_up(still: Still, face: Face) -> Image:
    side = round(_CLOSE_UP_PUPILS * face.pupils_px)
    x, y = face.centre_px.tolist()
    patch = cv2.getRectSubPix(still.image, (side, side), (x, y))
    return np.asarray(cv2.resize(patch, (_CLOSE_UP_PX,) * 2, interpolation=cv2.INTER_AREA))


def _best_shape(
    close_ups: Sequence[Image], now: Fraction, turn_deg: int, describer: Describer
) -> tuple[float, Fraction | None]:
    """The odds of the faces at the shape that suits them, and that shape unless it is `now`."""
    shapes = [now]
    for shape in (*COMMON_SHAPES, 2 * now, now / 2):
        ratios = [_gap(shape, other) for other in shapes]
        if min(ratios) > _SAME_SHAPE and ratios[0] <= _MOST_STRETCH:
            shapes.append(shape)
    stretches = [float(now / shape if turn_deg % 180 else shape / now) for shape in shapes]
    rows = [[_odds(Mounting(0, s).apply(one), describer) for s in stretches] for one in close_ups]
    if not (faces := [row for row in rows if max(row) > SURE_ODDS]):
        return NO_FACE_ODDS, None
    odds = [statistics.fmean(column) for column in zip(*faces, strict=True)]
    if max(odds) < odds[0] + CLEAR_GAIN:
        return odds[0], None
    return max(odds), shapes[odds.index(max(odds))]


def _odds(picture: Image, describer: Describer) -> float:
    still, unread = Still.from_rgb(picture), [channel.name for channel in describer.channels]
    for face in describer.faces(still, main_only=True)[:1]:
        seen = describer.observe(still, face, skip=unread)
        if seen.face.roll_deg < MOST_ROLL_DEG:
            fit = min(max(seen.fit, 1e-9), 1 - 1e-9)
            return max(math.log(fit / (1 - fit)), NO_FACE_ODDS)
    return NO_FACE_ODDS
