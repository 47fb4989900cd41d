"""An aligned face surface: what is kept of a scan, and what a photo is laid on.

The face frame is in millimetres, with the nose tip at the origin, +X to the viewer's right, +Y up
and +Z toward the viewer. The head looks along +Z, as the mean face does.
"""

from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Floats, Image

GRID = 256
"""Side of the depth map. A cell is 1 mm, and the nose tip is at row and column GRID // 2."""
MEAN_SIZE_MM = 46.4
"""The mean side of the mean face's triangle of nose tip and endocanthions."""


@dataclass(frozen=True)
class Surface:
    """A face seen from straight ahead, without perspective, and perhaps the head around it."""

    depth_mm: Floats
    """(GRID, GRID) float32 Z, NaN where there is no surface."""
    endocanthions_mm: Floats
    """(2, 3), the viewer's left one first."""
    texture: Image | None = None
    """(GRID, GRID, 3) uint8 RGB on the same grid, if the scan had colour."""
    head_mm: Floats | None = None
    """(points, 4) float16 X, Y, Z and spacing, all over the head, if it was kept with colour."""
    head_colours: Image | None = None
    """(points, 3) uint8 RGB of those points."""

    @property
    def endocanthion_distance_mm(self) -> float:
        return float(np.linalg.norm(self.endocanthions_mm[1] - self.endocanthions_mm[0]))

    @property
    def size(self) -> float:
        """As a multiple of the mean face's, by the triangle of nose tip and endocanthions."""
        left, right = self.endocanthions_mm
        return float(np.linalg.norm([left, right, right - left], axis=1).mean()) / MEAN_SIZE_MM


def to_grid(points_mm: Floats) -> Floats:
    """(..., 2 or 3) points of the face frame, as (..., 2) column and row of the depth map."""
    return np.stack([GRID // 2 + points_mm[..., 0], GRID // 2 - points_mm[..., 1]], axis=-1)
