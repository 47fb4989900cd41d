"""Radial geodesic distances (Berretti, Del Bimbo, Pala and Silva Mata, 2008).

A ray leaves the nose tip every 5 degrees. Along it, a surface has a length (3D-RGD), and so has
a picture whose grey levels are read as heights (2D-RGD). Their difference is the error vector.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.compiled import compiled
from canthus.models.shape.surface import Surface, to_grid

RAYS, POINTS, STEP_MM = 72, 50, 1.0
KNOTS = np.array([2.0, 4.0, 10.0, 32.0])
"""Grey-level differences at which the exponent w is fitted; it is linear in their logarithm."""
LEVELS = 64
"""Larger differences between neighbouring points count as LEVELS - 1."""
EXPONENT_RANGE = (0.4, 0.7)
"""A freer w fits the reference picture better, and runs wild on every other picture."""
KNOT_STIFFNESS = 4.0
"""Square millimetres of misfit that a unit step in w between neighbouring knots has to save."""


def ray_points_mm(rays: int = RAYS, points: int = POINTS, step_mm: float = STEP_MM) -> Floats:
    """(rays, points, 2) X and Y of the sampling grid, anticlockwise from +X, nose tip left out."""
    angles = np.linspace(0, 2 * np.pi, rays, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = step_mm * np.arange(1, points + 1)
    return np.asarray(directions[:, None] * radii[:, None], np.float32)


_GRID_MM = ray_points_mm()
_GRID_X, _GRID_Y = _GRID_MM[..., 0].copy(), _GRID_MM[..., 1].copy()
_LOG_LEVELS = np.log(np.maximum(np.arange(LEVELS), 1))
_KNOT_SHARES = np.column_stack(
    [np.interp(_LOG_LEVELS, np.log(KNOTS), k) for k in np.eye(len(KNOTS))]
)


def ray_depths_mm(surface: Surface, grid_mm: Floats = _GRID_MM) -> Floats:
    """The surface's depth under each grid point. Across a hole a ray keeps its last depth."""
    at = to_grid(grid_mm).astype(np.float32)
    depth = cv2.remap(surface.depth_mm.astype(np.float32), at[..., 0], at[..., 1], cv2.INTER_LINEAR)
    last_known = np.maximum.accumulate(np.isfinite(depth) * np.arange(depth.shape[1]), axis=1)
    return np.nan_to_num(np.take_along_axis(np.asarray(depth, np.float32), last_known, axis=1))


def geodesics_3d(
    surface: Surface, rays: int = RAYS, points: int = POINTS, step_mm: float = STEP_MM
) -> Floats:
    """(rays, points) lengths in mm along the surface from the nose tip (section 2)."""
    depth = ray_depths_mm(surface, ray_points_mm(rays, points, step_mm))
    return np.cumsum(np.hypot(step_mm, np.diff(depth, axis=1, prepend=0)), axis=1, dtype="f4")


@dataclass(frozen=True)
class RayFace:
    """A face as the rays read it."""

    grey: Image
    """uint8, upright and frontal, at two pixels or so to the millimetre."""
    endocanthions_px: Floats
    """(2, 2), the viewer's left one first."""
    parallax_px: tuple[float, float] = (0.0, 0.0)
    """How far a point is misplaced in `grey` for each mm that it stands out of the mean shape."""


@dataclass(frozen=True)
class RayModel:
    """One enrolled person, as the rays need them."""

    geodesics_mm: Floats
    """(RAYS, POINTS) 3D-RGDs."""
    relief_mm: Floats
    """(RAYS, POINTS) depth above the mean shape."""
    exponents: Floats
    """(RAYS, KNOTS) values of w."""
    endocanthions_mm: Floats
    """(2, 2) X and Y, from the nose tip."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> RayModel:
        """They may be flat, as they are on the bus."""
        rows = dict.fromkeys(cls.__dataclass_fields__, RAYS) | {"endocanthions_mm": 2}
        return cls(*(np.array(arrays[name], "f4").reshape(rows[name], -1) for name in rows))

    def arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def step_lengths_mm(self) -> Floats:
        """(RAYS, LEVELS) terms of Eq. 1, for every difference that can occur."""
        rises = np.exp((self.exponents @ _KNOT_SHARES.T) * _LOG_LEVELS)
        rises[:, 0] = 0
        return np.asarray(np.sqrt(STEP_MM**2 + rises), np.float32)


def placement(face: RayFace, endocanthions_mm: Floats) -> tuple[float, float, float, float]:
    """Rescale a face against a model, and place its nose tip from that model (section 3.1).

    Returns a, b, x, y: the model's point (X, Y) is at pixel (x + aX + bY, y + bX - aY).
    """
    (left_x, left_y), (right_x, right_y) = face.endocanthions_px.tolist()
    (from_x, from_y), (to_x, to_y) = endocanthions_mm.tolist()
    turn = complex(right_x - left_x, right_y - left_y) / complex(to_x - from_x, from_y - to_y)
    nose = complex(left_x, left_y) - turn * complex(from_x, -from_y)
    return turn.real, turn.imag, nose.real, nose.imag


def ray_pixels(face: RayFace, endocanthions_mm: Floats) -> Floats:
    """(RAYS, POINTS, 2) pixels of `face.grey` under a model's rays, for drawing."""
    a, b, x, y = placement(face, endocanthions_mm)
    return np.asarray(_GRID_MM @ np.array([[a, b], [b, -a]]) + (x, y))


def _differences(face: RayFace, endocanthions_mm: Floats, relief_mm: Floats) -> Image:
    where = np.array([*placement(face, endocanthions_mm), *face.parallax_px], np.float32)
    return _read_rays(face.grey, where, _GRID_X, _GRID_Y, relief_mm)


def error_vector(face: RayFace, model: RayModel) -> Floats:
    """(RAYS, POINTS) 2D-RGDs of the face (Eq. 1) less the model's 3D-RGDs (section 4)."""
    differences = _differences(face, model.endocanthions_mm, model.relief_mm)
    return _sum_steps(differences, model.step_lengths_mm, model.geodesics_mm)


def fit_model(surface: Surface, mean: Surface, reference: RayFace) -> RayModel:
    geodesics = geodesics_3d(surface)
    relief = ray_depths_mm(surface) - ray_depths_mm(mean)
    endocanthions = np.asarray(surface.endocanthions_mm[:, :2], np.float32)
    exponents = fit_exponents(_differences(reference, endocanthions, relief), geodesics)
    return RayModel(geodesics, relief, exponents, endocanthions)


def fit_exponents(
    differences: Image, geodesics_mm: Floats, limits: tuple[float, float] = EXPONENT_RANGE
) -> Floats:
    """Eq. 2: for each ray, the w that brings the picture's distances nearest the surface's.

    Gauss-Newton on all rays at once. A ray has too few differences of any one size to fix its
    knots one by one, so they are tied to their neighbours.
    """
    shares, logs = _KNOT_SHARES[differences], _LOG_LEVELS[differences]
    bends = np.diff(np.eye(len(KNOTS)), axis=0)
    stiffness = KNOT_STIFFNESS * bends.T @ bends
    exponents = np.full((len(differences), len(KNOTS), 1), 0.5)
    for _ in range(25):
        rises = np.exp((shares @ exponents)[..., 0] * logs) * (differences > 0)
        steps = np.sqrt(STEP_MM**2 + rises)
        misfit = geodesics_mm - np.cumsum(steps, axis=1)
        slopes = np.cumsum((rises * logs / (2 * steps))[..., None] * shares, axis=1)
        curvature = slopes.mT @ slopes + stiffness + np.eye(len(KNOTS))
        move = np.linalg.solve(curvature, slopes.mT @ misfit[..., None] - stiffness @ exponents)
        move /= np.maximum(1, 3 * np.abs(move).max(axis=1, keepdims=True))
        exponents = np.clip(exponents + move, *limits)
    return np.asarray(exponents[..., 0], np.float32)


@compiled
def _read_rays(grey: Image, where: Floats, xs: Floats, ys: Floats, relief: Floats) -> Image:
    a, b, nose_x, nose_y, shift_x, shift_y = where
    height, width = grey.shape
    zero, last_x, last_y = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    nose_x, nose_y = nose_x + np.float32(0.5), nose_y + np.float32(0.5)
    pixels, at = grey.ravel(), np.empty(xs.size, np.uint32)
    flat_x, flat_y, flat_relief = xs.ravel(), ys.ravel(), relief.ravel()
    for i in range(xs.size):  # apart from the look-ups, so that it vectorises
        x = nose_x + a * flat_x[i] + b * flat_y[i] + shift_x * flat_relief[i]
        y = nose_y + b * flat_x[i] - a * flat_y[i] + shift_y * flat_relief[i]
        x, y = (x if x > zero else zero), (y if y > zero else zero)
        x, y = (x if x < last_x else last_x), (y if y < last_y else last_y)
        at[i] = np.int32(y) * np.int32(width) + np.int32(x)
    tip = grey[min(max(int(nose_y), 0), height - 1), min(max(int(nose_x), 0), width - 1)]
    differences, rays = np.empty(xs.shape, np.uint8), at.reshape(xs.shape)
    for k in range(xs.shape[0]):
        before = np.int32(tip)
        for j in range(xs.shape[1]):
            level = np.int32(pixels[rays[k, j]])
            differences[k, j] = np.minimum(abs(level - before), LEVELS - 1)
            before = level
    return differences


@compiled
def _sum_steps(differences: Image, step_lengths: Floats, geodesics: Floats) -> Floats:
    errors = np.empty(geodesics.shape, np.float32)
    for k in range(len(errors)):
        length = np.float32(0)
        for j in range(geodesics.shape[1]):
            length += step_lengths[k, differences[k, j]]
            errors[k, j] = length - geodesics[k, j]
    return errors
