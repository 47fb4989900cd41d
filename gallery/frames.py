"""A picture to look for faces in, whether it came from a photo or a decoder."""

from dataclasses import dataclass
from typing import Protocol

import cv2

from canthus.models.arrays import Image


class Frame(Protocol):
    """An upright picture that converts only the parts that are asked for."""

    @property
    def time_s(self) -> float:
        """Seconds from the source's start."""

    @property
    def grey(self) -> Image:
        """The whole picture's luma, in the source's own range. Never write to it."""

    def rgb(self, left: int, top: int, right: int, bottom: int) -> Image:
        """A part of the picture. The bounds are inside it, and `left` and `top` are even."""


@dataclass(frozen=True)
class Still:
    """A frame that is already in memory as RGB."""

    image: Image
    grey: Image
    time_s: float = 0.0

    @classmethod
    def from_rgb(cls, image: Image, time_s: float = 0.0) -> "Still":
        return cls(image, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), time_s)

    def rgb(self, left: int, top: int, right: int, bottom: int) -> Image:
        return self.image[top:bottom, left:right]
