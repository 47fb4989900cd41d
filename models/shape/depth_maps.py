"""Pictures of surfaces, in which NaN marks the cells that have no value."""

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image, Mask
from canthus.models.shape.meshes import Mesh
from canthus.models.shape.raster import Raster


def smoothed(picture: Floats, sigma: float) -> Floats:
    """A Gaussian blur of the cells that have a value. The others stay NaN."""
    known = np.isfinite(picture)
    values = cv2.GaussianBlur(np.where(known, picture, 0).astype(np.float32), (0, 0), sigma)
    shares = cv2.GaussianBlur(known.astype(np.float32), (0, 0), sigma)
    return np.asarray(values / np.where(known, shares, np.float32(np.nan)))


def small_holes(missing: Mask, most_cells: int) -> Mask:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(missing.astype(np.uint8), connectivity=4)
    return np.asarray(missing & (stats[:, cv2.CC_STAT_AREA] <= most_cells)[np.asarray(labels, int)])


def fill_holes(picture: Floats, holes: Mask) -> Floats:
    """Give the NaN cells under `holes` the values around them, reaching further as needed."""
    filled = picture.astype(np.float32)
    known = np.isfinite(filled)
    values, weights = np.where(known, filled, np.float32(0)), known.astype(np.float32)
    for reach in (3, 5, 9, 17, 33, 65, 129, 2 * max(picture.shape) + 1):
        if not holes.any():
            break
        share = cv2.blur(weights, (reach, reach))
        reached = holes & (share > min(0.2, 2 / reach))
        filled[reached] = cv2.blur(values, (reach, reach))[reached] / share[reached]
        holes = holes & ~reached
    return filled


def bridged(depth_mm: Floats, usual_mm: Floats) -> Floats:
    """A depth map whose holes are closed with the usual shape, raised to meet their rims."""
    usual = np.nan_to_num(usual_mm, nan=-130)
    return np.asarray(usual + fill_holes(depth_mm - usual, np.isnan(depth_mm)))


def painted(mesh: Mesh, raster: Raster) -> Image | None:
    """The mesh's colour in each pixel of a raster of it, black on the background."""
    if mesh.paint is None:
        return None
    paint = raster.interpolate(mesh.paint, mesh.triangles)
    if mesh.picture is None:
        return np.asarray(np.nan_to_num(paint).round().clip(0, 255).astype(np.uint8))
    steps = np.linalg.norm(np.diff(paint, axis=1), axis=2)
    step = np.median(steps[np.isfinite(steps)]) if np.isfinite(steps).any() else 1.0
    colours = looked_up(mesh.picture, paint, float(step))
    colours[raster.triangle < 0] = 0
    return colours


def looked_up(picture: Image, places_px: Floats, step_px: float) -> Image:
    """A texture's colours at (rows, columns, 2) places that lie about `step_px` apart on it."""
    # A picture much finer than the samples is shrunk first, or its detail would turn into noise.
    while step_px > 1.5 and min(picture.shape[:2]) > 1:
        picture, places_px, step_px = cv2.pyrDown(picture), places_px / 2, step_px / 2
    where = np.nan_to_num(places_px).astype(np.float32)
    return cv2.remap(picture, where[..., 0], where[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
