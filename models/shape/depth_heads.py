"""Cuts out of a depth picture the few places that could be heads.

A room has far more bumps than the search for a nose can try, and a far wall's noise makes more.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from canthus.models.arrays import Floats, Mask
from canthus.models.shape.depth_camera import COARSEST_MM, DepthFrame

MOST_HEADS = 8
HEAD_MM = 150.0
"""A head reaches this far to any side of its nose."""
_SMALL_SCENE_MM2 = 100_000.0  # a head and little else, perhaps cropped tight
_CHEEKS_MM, _BEYOND_MM = 42.0, 135.0
_COARSE_PX = 160
_ANGLES = np.arange(8) * np.pi / 4


def head_cutouts(frame: DepthFrame) -> Iterator[tuple[Floats, DepthFrame]]:
    """Each bulge of about a head's size, nearest first: where it is in the camera's frame, and a
    frame that holds little else. One head may give several."""
    lens, depth = frame.intrinsics, frame.depth_mm
    depth = np.where(depth < COARSEST_MM * min(lens.fx, lens.fy), depth, 0).astype(np.float32)
    if np.sum(depth.astype("f8") ** 2) / (lens.fx * lens.fy) < _SMALL_SCENE_MM2:
        yield np.zeros(3), frame
        return
    step = max(1, depth.shape[1] // _COARSE_PX)
    coarse = np.asarray(cv2.medianBlur(np.ascontiguousarray(depth[::step, ::step]), 3), "f4")
    rows, columns = np.nonzero(_bulges(coarse, lens.fx / step, lens.fy / step))
    rows, columns, distances = rows * step, columns * step, coarse[rows, columns]
    for _ in range(MOST_HEADS):
        if not len(distances):
            return
        nearest = distances.argmin()
        row, column, z = int(rows[nearest]), int(columns[nearest]), float(distances[nearest])
        down, across = int(HEAD_MM * lens.fy / z), int(HEAD_MM * lens.fx / z)
        top, left = max(row - down, 0), max(column - across, 0)
        window = np.s_[top : row + down, left : column + across]
        peak_mm = z * np.array([(column - lens.cx) / lens.fx, (lens.cy - row) / lens.fy, -1])
        yield (
            peak_mm,
            DepthFrame(
                np.where(np.abs(depth[window] - z) < 1.4 * HEAD_MM, depth[window], 0),
                replace(lens, cx=lens.cx - left, cy=lens.cy - top),
                None if frame.colour is None else frame.colour[window],
            ),
        )
        apart = np.hypot((rows - row) / down, (columns - column) / across) > 0.6
        apart |= distances > z + HEAD_MM
        rows, columns, distances = rows[apart], columns[apart], distances[apart]


def _bulges(depth_mm: Floats, fx: float, fy: float) -> Mask:
    """Where the surface falls away gently nearby, as cheeks do, and steeply a head's width off."""
    present = depth_mm > 0
    rows, columns = np.nonzero(present)
    z, far = depth_mm[present], np.where(present, depth_mm, np.inf)

    def falls_mm(radius_mm: float) -> Floats:
        y = np.rint(rows + np.sin(_ANGLES)[:, None] * (radius_mm * fy / z)).astype(int)
        x = np.rint(columns + np.cos(_ANGLES)[:, None] * (radius_mm * fx / z)).astype(int)
        return np.asarray(far[y.clip(0, len(far) - 1), x.clip(0, far.shape[1] - 1)] - z)

    near, beyond = falls_mm(_CHEEKS_MM), falls_mm(_BEYOND_MM)
    gentle = np.sum((near > 10) & (near < 80), axis=0) >= 4
    present[rows, columns] = gentle & (np.sum(beyond > 55, axis=0) >= 5)
    return present
