"""How rarely two strangers' faces are as alike in shape as two given surfaces are.

A face is its depth at a grid of cells. Two scans differ by identity, by what changes between one
person's scans (expression, alignment, blur) and by noise; all three are taken to be Gaussian. The
comparison uses only the cells that both show, and the strangers' distribution is worked out for
just those cells, so a partial view is held to the same false-alarm rate as a whole one.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr

from canthus.models.arrays import Floats, Mask
from canthus.models.shape.surface import Surface, to_grid

LEAST_CELLS = 250
DRIFT = 0.02
"""The share of identity's variance by which one person's scans are allowed to differ anyway."""
_OUTLIER_DEVIATIONS = 5.0
_MEDIAN_DEVIATION, _USUAL_SPREAD_MM = 0.6745, 0.3
_GRAIN_GAIN = 3.0  # a depth camera's noise comes in blobs, and much of it passes for shape

_X, _Y = np.meshgrid(np.arange(-54.0, 55, 3), np.arange(60.0, -58, -3))
CELLS_MM = np.dstack([_X, _Y])[np.abs(_X / 55) ** 2.6 + np.abs((_Y - 2) / 60) ** 2.6 < 1]


def at_mean_size(surface: Surface) -> Surface:
    """Size is left out of 3D matching: a file's unit cannot be trusted, and its shape can."""
    zoom = 1 / surface.size
    matrix = cv2.getRotationMatrix2D(to_grid(np.zeros(2)).tolist(), 0, zoom)
    size = surface.depth_mm.shape
    depth = cv2.warpAffine(surface.depth_mm.astype(np.float32), matrix, size, borderValue=(np.nan,))
    texture = None if surface.texture is None else cv2.warpAffine(surface.texture, matrix, size)
    return Surface(depth * np.float32(zoom), surface.endocanthions_mm * zoom, texture)


def cell_depths_mm(surface: Surface) -> Floats:
    """The depth at each of CELLS_MM. NaN in a hole and on its rim, where scanners err."""
    column, row = to_grid(CELLS_MM).astype(int).T
    around = [surface.depth_mm[row + i, column + j] for i in (-1, 0, 1) for j in (-1, 0, 1)]
    return np.asarray(np.mean(around, axis=0))


@dataclass(frozen=True)
class Metric:
    """The distance between faces on one set of cells, and strangers' distribution of it."""

    projection: Floats
    """(directions, cells). A distance is the squared length of a projected difference."""
    variances: Floats
    """Of two strangers' difference along each direction."""

    def distances(self, differences_mm: Floats) -> Floats:
        """As a share of two strangers' mean distance."""
        projected = differences_mm @ self.projection.T
        return np.asarray(np.sum(projected**2, axis=-1) / self.variances.sum())

    def log_chance(self, distance: float) -> float:
        """The log of the share of strangers within `distance`, by the saddlepoint formula."""
        shares = self.variances.astype("f8") / self.variances.sum()
        distance = max(distance, 1e-4)
        if distance > 0.95:  # the formula is singular at the mean, and nothing there matters
            return float(np.log(min(distance / 2, 1)))
        tilt = brentq(lambda s: np.sum(shares / (1 + 2 * s * shares)) - distance, 0, 1e8)
        tilted = shares / (1 + 2 * tilt * shares)
        w = -np.sqrt(np.sum(np.log1p(2 * tilt * shares)) - 2 * tilt * distance)
        u = -tilt * np.sqrt(2 * np.sum(tilted**2))
        return float(log_ndtr(w + np.log(u / w) / w))


@dataclass(frozen=True)
class ShapeModel:
    """Fitted by `canthus.app.fitting.scan_evidence`. Modes are for one standard deviation."""

    mean_mm: Floats
    identity_mm: Floats
    """(modes, cells): how people differ from the mean."""
    within_mm: Floats
    """(modes, cells): how two scans of one person differ."""
    noise_mm: Floats
    tail: Floats
    """Faces are not quite Gaussian. A log chance times this holds on simulated strangers."""

    @cached_property
    def _modes(self) -> Floats:
        return np.asarray(np.vstack([self.identity_mm, self.within_mm]) / self.noise_mm, "f8")

    def complete(self, depths_mm: Floats) -> tuple[Floats, Mask, Floats]:
        """The depths with the unseen ones guessed, which were seen, and their grain in mm.

        Spikes count as unseen. Grain is the noise that the scan has beyond a good scanner's.
        """
        offsets = (depths_mm - self.mean_mm) / self.noise_mm
        measured = seen = np.isfinite(offsets)
        likely, grain_mm = np.zeros_like(offsets), 0.0
        for _ in range(2 if measured.any() else 0):
            modes = self._modes[:, seen]
            system = modes @ modes.T + np.eye(len(modes))
            likely = np.linalg.solve(system, modes @ offsets[seen]) @ self._modes
            left_mm = np.abs(offsets - likely) * self.noise_mm
            spread_mm = np.median(left_mm[measured]) / _MEDIAN_DEVIATION
            grain_mm = _GRAIN_GAIN * np.sqrt(max(float(spread_mm) ** 2 - _USUAL_SPREAD_MM**2, 0))
            seen = left_mm < _OUTLIER_DEVIATIONS * np.hypot(self.noise_mm, grain_mm)
        cells_mm = np.where(seen, depths_mm, self.mean_mm + likely * self.noise_mm)
        return cells_mm.astype("f4"), seen, np.array(grain_mm, "f4")

    def metric(self, seen: Mask, grain_mm: float = 0.0) -> Metric:
        """Whiten what varies within a person, then weigh each direction by what it tells."""
        noise_mm = np.hypot(self.noise_mm, grain_mm)
        modes = self._modes * (seen * self.noise_mm / noise_mm)
        identity, within = np.split(modes, [len(self.identity_mm)])
        system = within @ within.T + np.eye(len(within))
        readers = identity - np.linalg.solve(system, within @ identity.T).T @ within
        gains, directions = np.linalg.eigh(readers @ identity.T)
        gains = np.maximum(gains, 1e-9)
        whitened = (directions / np.sqrt(gains)).T @ readers / noise_mm
        signal = 2 * gains
        weights = signal / (1 + signal) / (1 + DRIFT * signal)
        projection = whitened * np.sqrt(weights)[:, None]
        # Strangers are granted only the grain that was measured. More could only part them further.
        grains = np.sum(projection**2, axis=1) * (grain_mm / _GRAIN_GAIN) ** 2
        return Metric(projection.astype("f4"), weights * signal + grains)
