"""The mean face shape, from the neutral head of ICT-FaceKit."""

from pathlib import Path

import numpy as np

from canthus.models.arrays import Arrays
from canthus.models.shape.raster import rasterise
from canthus.models.shape.surface import GRID, to_grid

# Indices into the model's 68 landmarks.
NOSE_TIP, ENDOCANTHIONS, MOUTH_CORNERS = 30, [39, 42], [48, 54]
EYES = [slice(36, 42), slice(42, 48)]


def fit_mean_shape(data: Path) -> Arrays:
    with np.load(data / "scans/ict-facekit/ict_facekit.npz") as model:
        landmarks, triangles, vertices = model["landmarks68"], model["triangles"], model["neutral"]
    vertices = vertices - vertices[landmarks[NOSE_TIP]]
    points = vertices[landmarks]
    raster = rasterise(np.column_stack([to_grid(vertices), vertices[:, 2]]), triangles, GRID, GRID)
    eyes = [points[eye].mean(axis=0) for eye in EYES]
    return {
        "depth_mm": raster.interpolate(vertices[:, 2:], triangles)[..., 0].astype(np.float16),
        "endocanthions_mm": points[ENDOCANTHIONS].astype(np.float32),
        "points_mm": np.array([*eyes, points[NOSE_TIP], *points[MOUTH_CORNERS]], np.float32),
    }
