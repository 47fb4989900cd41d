"""Eq. 1 of the first paper in plain NumPy: the oracle for the compiled error vector."""

import numpy as np

from canthus.models import rgd

GRID_MM = rgd.ray_points_mm()


def plain_error_vector(face, model):
    """Each step along a ray is sqrt(step^2 + |grey difference|^w); a 2D-RGD is their sum."""
    seen = face.endocanthions_px @ (1, 1j)
    known = model.endocanthions_mm @ (1, -1j)
    turn = (seen[1] - seen[0]) / (known[1] - known[0])
    nose = seen[0] - turn * known[0]
    at = nose + turn * (GRID_MM @ (1, -1j)) + complex(*face.parallax_px) * model.relief_mm
    at = np.column_stack([np.full(rgd.RAYS, nose), at])
    height, width = face.grey.shape
    rows = np.clip(np.floor(at.imag + 0.5), 0, height - 1).astype(int)
    columns = np.clip(np.floor(at.real + 0.5), 0, width - 1).astype(int)
    rises = np.minimum(np.abs(np.diff(face.grey[rows, columns].astype(float))), rgd.LEVELS - 1)
    place = np.interp(np.log(np.maximum(rises, 1)), np.log(rgd.KNOTS), range(len(rgd.KNOTS)))
    below = np.minimum(place.astype(int), len(rgd.KNOTS) - 2)
    low, high = (np.take_along_axis(model.exponents, below + n, axis=1) for n in (0, 1))
    w = low + (place - below) * (high - low)
    steps = np.sqrt(rgd.STEP_MM**2 + np.maximum(rises, 1) ** w * (rises > 0))
    return np.cumsum(steps, axis=1) - model.geodesics_mm


def random_case(seed):
    """A smooth random picture, and a random model to read it against."""
    import cv2

    rng = np.random.default_rng(seed)
    noise = cv2.GaussianBlur(rng.normal(size=(312, 264)), (0, 0), rng.uniform(1.5, 4))
    grey = np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)
    corners = np.array([[100, 105], [164, 105]]) + rng.normal(0, 6, (2, 2))
    shape = (rgd.RAYS, rgd.POINTS)
    model = rgd.RayModel(
        geodesics_mm=np.cumsum(rng.uniform(1, 2, shape), axis=1, dtype="f4"),
        relief_mm=rng.normal(0, 3, shape).astype("f4"),
        exponents=rng.uniform(-1, 2, (rgd.RAYS, len(rgd.KNOTS))).astype("f4"),
        endocanthions_mm=(np.array([[-16, 30], [16, 30]]) + rng.normal(0, 2, (2, 2))).astype("f4"),
    )
    return rgd.RayFace(grey, corners, tuple(rng.normal(0, 0.5, 2))), model
