"""An enrolled face in the form that the console draws."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.gallery.parameters import mean_surface
from canthus.gallery.records import Scan, View
from canthus.models.arrays import Floats, Image
from canthus.models.face.pose import Face
from canthus.models.shape.surface import GRID

_CLAY = (196, 190, 182)
_OVAL_CENTRE_Y_MM, _OVAL_RADII_MM = 8, (68, 92)
_FADE_MM = (1, 6)


@dataclass(frozen=True)
class FaceModel:
    """In millimetres, with the nose tip at the origin, +Y up and +Z toward the viewer."""

    scanned: bool
    """False if the shape is the mean face's, because photos have no depth."""
    side: int
    """The grid's rows and columns. They are 1 mm apart, with the nose tip in the middle."""
    depth: str
    """Base64 of little-endian float32 Z for each cell, NaN where there is no surface."""
    colour: str
    """Base64 of R, G, B and alpha bytes for each cell. It fades out toward the edge."""
    endocanthions: list[list[float]]
    rays: list[list[list[float]]]


def face_model(views: list[View], scans: list[Scan]) -> FaceModel:
    from canthus.models.rgd import ray_depths_mm, ray_points_mm  # numba would slow the start

    surface = scans[-1].surface if scans else mean_surface()
    rows, columns = np.indices((GRID, GRID), np.float32) - GRID // 2
    points_mm = np.dstack([columns, -rows, np.nan_to_num(surface.depth_mm)])
    colour = surface.texture if surface.texture is not None else _laid_on(points_mm, views)
    (half_width, half_height), above = _OVAL_RADII_MM, -rows - _OVAL_CENTRE_Y_MM
    depth = np.where(
        np.hypot(columns / half_width, above / half_height) < 1, surface.depth_mm, np.nan
    )
    inside_mm = cv2.distanceTransform(np.isfinite(depth).astype(np.uint8), cv2.DIST_L2, 5)
    alpha = np.interp(inside_mm, _FADE_MM, (0, 255)).astype(np.uint8)
    rays = np.dstack([ray_points_mm(), ray_depths_mm(surface)])
    return FaceModel(
        scanned=bool(scans),
        side=GRID,
        depth=base64.b64encode(depth.astype("<f4").tobytes()).decode(),
        colour=base64.b64encode(np.dstack([colour, alpha]).tobytes()).decode(),
        endocanthions=surface.endocanthions_mm.astype(float).round(1).tolist(),
        rays=rays.astype(float).round(1).tolist(),
    )


def _laid_on(points_mm: Floats, views: list[View]) -> Image:
    """The colour that the most frontal view has at each point."""
    if not views:
        return np.full((GRID, GRID, 3), _CLAY, np.uint8)
    view = min(views, key=lambda view: Face(view.points_px).turn_deg)
    at = Face(view.points_px).project(points_mm).astype(np.float32)
    return cv2.remap(
        view.image, at[..., 0], at[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
