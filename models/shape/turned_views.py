"""Pictures of a textured surface from the side."""

import math

import cv2
import numpy as np

from canthus.models.face.frames import Still
from canthus.models.face.pose import POINTS_MM, Face
from canthus.models.shape.raster import rasterise
from canthus.models.shape.surface import GRID, Surface, to_grid

MESH_STEP = 2
BACKDROP = 128
_AXIS_MM = np.array([0, 0, -40.0])


def turned_view(surface: Surface, yaw_deg: float) -> tuple[Still, Face]:
    """The surface turned toward the viewer's right, and roughly where its five points are."""
    assert surface.texture is not None
    rows, columns = np.mgrid[:GRID:MESH_STEP, :GRID:MESH_STEP]
    vertices = np.dstack([columns - GRID // 2, GRID // 2 - rows, surface.depth_mm[rows, columns]])
    side = len(rows)
    corners = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    triangles = (corners + np.array([[0, 1, side], [1, side + 1, side]])).reshape(-1, 3)
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    rotation = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    turned = (vertices.reshape(-1, 3) - _AXIS_MM) @ rotation
    raster = rasterise(np.column_stack([to_grid(turned), turned[:, 2]]), triangles, GRID, GRID)
    source = raster.interpolate(
        np.column_stack([columns.ravel(), rows.ravel()]).astype("f4"), triangles
    )
    across, down = np.moveaxis(np.nan_to_num(source, nan=-2), 2, 0)
    image = cv2.remap(surface.texture, across, down, cv2.INTER_LINEAR, borderValue=(BACKDROP,) * 3)
    return Still.from_rgb(image), Face(to_grid((POINTS_MM - _AXIS_MM) @ rotation))
