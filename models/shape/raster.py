"""A z-buffer for triangle meshes."""

from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Floats, Ints
from canthus.models.compiled import compiled


@dataclass(frozen=True)
class Raster:
    """Which triangle each pixel shows, and where on it."""

    triangle: Ints
    """(height, width), -1 where there is none."""
    weights: Floats
    """(height, width, 3) barycentric coordinates."""

    def interpolate(self, values: Floats, triangles: Ints) -> Floats:
        """Spread (vertices, channels) values over the picture, with NaN on the background."""
        covered = self.triangle >= 0
        corners = values[triangles[self.triangle[covered]]]
        picture = np.full((*covered.shape, values.shape[1]), np.nan, np.float32)
        picture[covered] = np.einsum("pc,pcv->pv", self.weights[covered], corners)
        return picture


def rasterise(points: Floats, triangles: Ints, height: int, width: int) -> Raster:
    """Draw a mesh whose (vertices, 3) points are column, row and nearness; the nearest wins.

    Pixel centres are at whole numbers. Both sides of a triangle are drawn.
    """
    raster = Raster(np.full((height, width), -1, np.int32), np.zeros((height, width, 3), "f4"))
    _draw(
        np.array(points, "f8", order="C"),
        np.array(triangles, "i8", order="C"),
        raster.triangle,
        raster.weights,
    )
    return raster


@compiled
def _draw(points: Floats, triangles: Ints, shown: Ints, weights: Floats) -> None:
    height, width = shown.shape
    nearest = np.full((height, width), -np.inf)
    for index in range(len(triangles)):
        ax, ay, az = points[triangles[index, 0]]
        bx, by, bz = points[triangles[index, 1]]
        cx, cy, cz = points[triangles[index, 2]]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if not abs(area) > 1e-12:
            continue
        left, right = max(0.0, np.ceil(min(ax, bx, cx))), min(width - 1.0, max(ax, bx, cx))
        top, bottom = max(0.0, np.ceil(min(ay, by, cy))), min(height - 1.0, max(ay, by, cy))
        if left > right or top > bottom:
            continue
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                b = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                c = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                a = 1 - b - c
                z = a * az + b * bz + c * cz
                if min(a, b, c) >= -1e-9 and z > nearest[y, x]:
                    nearest[y, x], shown[y, x] = z, index
                    weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = a, b, c
