"""A depth camera's picture as a mesh, and a mesh as a depth camera's picture.

The camera's frame is in millimetres, with +X right, +Y up, and the camera looking along -Z.
"""

from dataclasses import dataclass, replace

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.shape.depth_maps import painted
from canthus.models.shape.meshes import Mesh, grid_triangles, longest_edges
from canthus.models.shape.raster import rasterise

COARSEST_MM = 4.0
"""Where one pixel covers more than this, a face has too little shape left to measure."""
_STEEPEST = 6.0  # neighbours further apart than this many pixels' width lie on different things


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def project(self, points_mm: Floats) -> Floats:
        """(points, 2) column and row."""
        x, y, z = points_mm.T
        return np.column_stack([self.cx - self.fx * x / z, self.cy + self.fy * y / z])


@dataclass(frozen=True)
class DepthFrame:
    """One picture from a depth camera."""

    depth_mm: Floats
    """(height, width) distance along the camera's axis, 0 where there is no reading."""
    intrinsics: Intrinsics
    colour: Image | None = None
    """RGB from the same viewpoint, at the same size."""

    def mesh(self) -> Mesh:
        """The surfaces that are near enough to be measured."""
        lens = self.intrinsics
        present = (self.depth_mm > 0) & (self.depth_mm < COARSEST_MM * min(lens.fx, lens.fy))
        row, column = np.nonzero(present)
        z = self.depth_mm[present].astype("f8")
        vertices = np.column_stack(
            [(column - lens.cx) * z / lens.fx, (lens.cy - row) * z / lens.fy, -z]
        )
        paint = None if self.colour is None else self.colour[present].astype(np.float32)
        mesh = Mesh(vertices, grid_triangles(present), paint)
        joined = longest_edges(mesh) < 2 + _STEEPEST * z[mesh.triangles[:, 0]] / lens.fx
        return replace(mesh, triangles=mesh.triangles[joined])


def photograph(mesh: Mesh, lens: Intrinsics, height: int, width: int) -> DepthFrame:
    """What a perfect depth camera sees of a mesh that lies wholly in front of it."""
    nearness = -1 / mesh.vertices[:, 2:]  # unlike depth, this is linear across the picture
    points = np.hstack([lens.project(mesh.vertices), nearness])
    raster = rasterise(points, mesh.triangles, height, width)
    depth = 1 / raster.interpolate(nearness, mesh.triangles)[..., 0]
    return DepthFrame(np.nan_to_num(depth), lens, painted(mesh, raster))
