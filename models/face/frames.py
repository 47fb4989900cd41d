"""A picture to look for faces in, whether it came from a photo or a decoder."""

import math
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.pose import invert


class Frame(Protocol):
    """An upright picture that converts only the parts that are asked for."""

    @property
    def time_s(self) -> float:
        """Seconds from the source's start."""

    @property
    def grey(self) -> Image:
        """The whole picture's luma, in the source's own range. Never write to it."""

    def rgb(self, left: int, top: int, right: int, bottom: int, shrink: int = 1) -> Image:
        """A part of the picture, `shrink` times smaller. `left` and `top` are even."""


@dataclass(frozen=True)
class Still:
    """A frame that is already in memory as RGB."""

    image: Image
    grey: Image
    time_s: float = 0.0

    @classmethod
    def from_rgb(cls, image: Image, time_s: float = 0.0) -> Still:
        return cls(image, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), time_s)

    def rgb(self, left: int, top: int, right: int, bottom: int, shrink: int = 1) -> Image:
        return shrunk(self.image[top:bottom, left:right], shrink)


def shrunk(image: Image, factor: int) -> Image:
    """Average blocks of `factor` pixels a side, dropping what is left at the edges."""
    height, width = image.shape[0] // factor, image.shape[1] // factor
    image = image[: height * factor, : width * factor]
    while factor % 2 == 0:  # halving has a far quicker path than any other factor
        factor //= 2
        image = cv2.resize(image, (width * factor, height * factor), interpolation=cv2.INTER_AREA)
    return (
        image if factor == 1 else cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    )


def warp(frame: Frame, matrix: Floats, width: int, height: int, *, colour: bool = False) -> Image:
    """Resample a frame through a (2, 3) similarity, without aliasing and touching only that part.

    Beyond the frame's edge its last pixels repeat.
    """
    (a, b, x), (c, d, y) = invert(matrix).tolist()
    shrink = 2 ** max(0, math.floor(math.log2(math.hypot(a, c)) + 0.3))
    rows, columns = frame.grey.shape
    shrink = min(shrink, 2 ** int(math.log2(min(rows, columns))))
    left, right = _span(x, a * width, b * height, shrink, columns)
    top, bottom = _span(y, c * width, d * height, shrink, rows)
    if colour:
        part = frame.rgb(left, top, right, bottom, shrink)
    else:
        part = shrunk(frame.grey[top:bottom, left:right], shrink)
    half = (shrink - 1) / 2
    back = np.array([[a, b, x - left - half], [c, d, y - top - half]]) / shrink
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(part, back, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _span(origin: float, along: float, across: float, shrink: int, size: int) -> tuple[int, int]:
    """The stretch of one axis that a parallelogram covers, kept inside the frame and not empty."""
    low = origin + min(along, 0) + min(across, 0) - shrink
    high = origin + max(along, 0) + max(across, 0) + 2 * shrink
    start = max(0, min(int(low), size - 2 * shrink)) // 2 * 2
    return start, min(size, max(int(high), start + 2 * shrink))
