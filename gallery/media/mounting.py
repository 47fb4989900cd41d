"""How a stream's pictures are turned, mirrored and stretched to stand upright on square pixels."""

from dataclasses import dataclass
from typing import cast

import cv2

from canthus.models.arrays import Image

MOST_STRETCH = 4.0
"""Recorders squeeze by 2 at most, and halve the lines of a field. A flag past this is nonsense."""
LEAST_STRETCH = 1.01
"""Less is rounding, as when 1080 lines are coded as 1088, and is not worth a copy of each frame."""


@dataclass(frozen=True)
class Mounting:
    """What a camera's owner says of its pictures, as a video player shows them."""

    rotate: int = 0
    """Degrees to turn them clockwise: 0, 90, 180 or 270."""
    aspect: float | None = None
    """Their true width over their height, before that turn."""

    def apply(self, image: Image) -> Image:
        """For a picture that is in memory already. `Framer` does the same for a decoder's."""
        height, width = image.shape[:2]
        size = squared_size(width, height, self.aspect * height / width if self.aspect else 1)
        if size != (width, height):
            image = cast(Image, cv2.resize(image, size))
        return Orientation().turned(self.rotate).apply(image)


@dataclass(frozen=True)
class Orientation:
    """One of a picture's eight orientations: rows and columns are swapped first, then flipped."""

    is_transposed: bool = False
    flips_x: bool = False
    flips_y: bool = False

    @classmethod
    def of_display_matrix(cls, a: int, b: int, c: int, d: int) -> Orientation:
        """The nearest to a matrix that shows the pixel (x, y) at (ax + cy, bx + dy)."""
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def turned(self, clockwise_deg: int) -> Orientation:
        result = self
        for _ in range(clockwise_deg // 90 % 4):
            result = Orientation(not result.is_transposed, not result.flips_y, result.flips_x)
        return result

    def apply(self, image: Image) -> Image:
        if self.is_transposed:
            image = cast(Image, cv2.transpose(image))
        if self.flips_x or self.flips_y:
            axis = -1 if self.flips_x and self.flips_y else int(self.flips_x)
            image = cast(Image, cv2.flip(image, axis))
        return image


def squared_size(width: int, height: int, pixel_aspect: float) -> tuple[int, int]:
    """The size at which pixels of this width over height are square. No side is ever shrunk."""
    pixel_aspect = min(max(pixel_aspect, 1 / MOST_STRETCH), MOST_STRETCH)
    if pixel_aspect >= LEAST_STRETCH:
        return 2 * round(width * pixel_aspect / 2), height
    if pixel_aspect <= 1 / LEAST_STRETCH:
        return width, 2 * round(height / pixel_aspect / 2)
    return width, height
