"""Histograms of gradient direction, pooled softly around chosen points."""

import math

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.compiled import compiled

DIRECTIONS = 8


@compiled
def direction_planes(grey: Image) -> Floats:
    """(height, width, DIRECTIONS): each gradient, shared between the two nearest directions.

    Its size goes in as a square root, so that one hard edge does not drown the rest.
    """
    height, width = grey.shape
    planes = np.zeros((height, width, DIRECTIONS), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            dx = np.float32(grey[y, x + 1]) - np.float32(grey[y, x - 1])
            dy = np.float32(grey[y + 1, x]) - np.float32(grey[y - 1, x])
            across, down = abs(dx), abs(dy)
            # Any vector is a sum of its nearest axis and its nearest diagonal.
            diagonal, axis = np.float32(math.sqrt(2)) * min(across, down), abs(across - down)
            shrink = np.float32(1) / np.sqrt(diagonal + axis + np.float32(2))
            nearest = (0 if dx > 0 else 4) if across > down else (2 if dy > 0 else 6)
            planes[y, x, nearest] = axis * shrink
            corner = (1 if dx > 0 else 3) if dy > 0 else (7 if dx > 0 else 5)
            planes[y, x, corner] = diagonal * shrink
    return planes


@compiled
def pooled_patches(planes: Floats, centres: Floats, cells: int, cell_px: float) -> Floats:
    """(centres, cells * cells * planes): a square of overlapping cells around each (x, y).

    Each square is scaled to about unit length, which takes out local contrast.
    """
    height, width, depth = planes.shape
    flat = planes.reshape(height, width * depth)
    patches = np.zeros((len(centres), cells, cells, depth), np.float32)
    row = np.empty(width * depth, np.float32)
    reach = (cells + 1) / 2 * cell_px
    for index in range(len(centres)):
        x, y = centres[index]
        left = int(min(max(x - reach, 0.0), width))
        right = int(min(max(x + reach + 1, 0.0), width))
        part = row[left * depth : right * depth]
        for down in range(cells):
            part[:] = 0
            middle = y + (down - (cells - 1) / 2) * cell_px
            for v in range(
                int(max(middle - cell_px + 1, 0.0)), int(min(middle + cell_px + 1, height))
            ):
                weight = np.float32(max(0.0, 1 - abs(v - middle) / cell_px))
                source = flat[v, left * depth : right * depth]
                for i in range(len(part)):
                    part[i] += weight * source[i]
            for across in range(cells):
                middle = x + (across - (cells - 1) / 2) * cell_px
                for u in range(
                    int(max(middle - cell_px + 1, left)), int(min(middle + cell_px + 1, right))
                ):
                    weight = np.float32(max(0.0, 1 - abs(u - middle) / cell_px))
                    for d in range(depth):
                        patches[index, down, across, d] += weight * row[u * depth + d]
    rows = patches.reshape(len(centres), cells * cells * depth)
    floor = (0.05 * cells * cell_px**2) ** 2
    for index in range(len(rows)):
        rows[index] *= np.float32(1 / math.sqrt((rows[index] ** 2).sum() + floor))
    return rows
