"""Draws coloured points as a closed surface."""

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.compiled import compiled

_REACH = 0.9
"""A point's radius, in spacings. On a square grid 0.71 would just close the gaps."""
_BLUR = 0.4
"""The spread of its colour, in spacings: less shows the grid, and more loses the eyelashes."""
_THICKNESS = 3.0
"""A point this many spacings behind the nearest one is on a hidden surface."""


def splat(points_px: Floats, colours: Image, side: int) -> tuple[Floats, Floats]:
    """A square picture of (points, 4) column, row, nearness and spacing, and its nearness.

    Both are NaN where no point reaches.
    """
    sums = _splat(np.array(points_px, "f4", order="C"), np.array(colours, "f4", order="C"), side)
    means = sums[..., :4] / np.where(sums[..., 4:] > 0, sums[..., 4:], np.float32(np.nan))
    return means[..., :3], means[..., 3]


@compiled
def _splat(points: Floats, colours: Floats, side: int) -> Floats:
    """Each pixel's weighted sums of red, green, blue, nearness and 1, over the nearest surface."""
    front = np.full((side, side), -np.inf, np.float32)
    sums = np.zeros((side, side, 5), np.float32)
    for adding in (False, True):
        for index in range(len(points)):
            x, y, z = points[index, 0], points[index, 1], points[index, 2]
            spacing = max(points[index, 3], 1.0)
            reach = _REACH * spacing
            for row in range(max(int(y - reach) + 1, 0), min(int(y + reach) + 1, side)):
                for column in range(max(int(x - reach) + 1, 0), min(int(x + reach) + 1, side)):
                    square = (column - x) ** 2 + (row - y) ** 2
                    if square > reach**2:
                        continue
                    if not adding:
                        front[row, column] = max(front[row, column], z - _THICKNESS * spacing)
                    elif z > front[row, column]:
                        weight = np.exp(-square / (2 * (_BLUR * spacing) ** 2))
                        for channel in range(3):
                            sums[row, column, channel] += weight * colours[index, channel]
                        sums[row, column, 3] += weight * z
                        sums[row, column, 4] += weight
    return sums
