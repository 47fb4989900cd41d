"""How rarely two strangers' faces are as alike in shape as two given surfaces are.

A face is its depth at a grid of cells. It departs from the mean face by identity, by what changes
between one person's scans (expression, alignment, blur) and by noise. The last two are whitened
away, and two faces are compared by the angle between what is left. An angle needs no knowledge of
how far faces or scanners really stray from the model: a distance does, and real ones stray further.

The comparison uses only the cells that both show, and the strangers' distribution is worked out
for just those cells, so a partial view is held to the same false-alarm rate as a whole one.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from canthus.models.arrays import Floats, Mask
from canthus.models.shape.surface import Surface, to_grid

LEAST_CELLS = 250
DRIFT = 0.3
"""The share of identity's variance by which one person's scans are allowed to differ anyway. It
keeps the few largest directions, which whole families share, from outweighing all the others."""
_OUTLIER_DEVIATIONS = 5.0
_BROAD_CHANGES = 64  # the finer modes of change also take up a real face's lasting detail
_BAND = 10  # directions of neighbouring weight, over which a face's share is measured
_CLOSEST_COSINE = 0.99  # nearer than this is one scan twice, whose score would be infinite
_MEDIAN_DEVIATION, _USUAL_SPREAD_MM = 0.6745, 0.3
_GRAIN_GAIN = 3.0  # a depth camera's noise comes in blobs, and much of it passes for shape

_X, _Y = np.meshgrid(np.arange(-60.0, 61, 3), np.arange(81.0, -46, -3))
CELLS_MM = np.dstack([_X, _Y])[np.abs(_X / 62) ** 2.6 + np.abs((_Y - 19) / 63) ** 2.6 < 1]
"""From the lips to the top of the forehead: what an expression moves least."""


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
    """How faces are compared on one set of cells."""

    projection: Floats
    """(directions, cells), for a face's offset from the mean face."""
    freedom: float
    """In how many directions of equal weight strangers would differ as they do in these."""

    def directions(self, offsets_mm: Floats) -> Floats:
        """Unit vectors, whose product is the cosine between two faces."""
        projected = offsets_mm @ self.projection.T
        return np.asarray(projected / (np.linalg.norm(projected, axis=-1, keepdims=True) + 1e-9))

    def freedoms(self, first: Floats, second: Floats) -> Floats:
        """For each pair of directions. Two smooth faces use fewer than the model supposes, and so
        agree more often by chance."""
        one, other = (np.sum(d.reshape(*d.shape[:-1], -1, _BAND) ** 2, -1) for d in (first, second))
        return np.asarray(np.minimum(self.freedom, _BAND / (one @ other.T + 1e-9)))


@dataclass(frozen=True)
class ShapeModel:
    """Fitted by `canthus.app.fitting.scan_evidence`. Modes are for one standard deviation."""

    mean_mm: Floats
    identity_mm: Floats
    """(modes, cells): how people differ from the mean."""
    within_mm: Floats
    """(modes, cells): how a scan differs from its person's face at rest."""
    noise_mm: Floats
    kinship: Floats
    """The mean cosine between strangers of one population. A score counts from there."""
    spread: Floats
    """Faces are not quite Gaussian. Divided by this, their deviations have a normal tail."""

    @cached_property
    def _modes(self) -> Floats:
        return np.asarray(np.vstack([self.identity_mm, self.within_mm]) / self.noise_mm, "f8")

    @cached_property
    def _whole_gram(self) -> Floats:
        return self._modes @ self._modes.T

    def _gram(self, seen: Mask) -> Floats:
        """The modes' products over the seen cells. Few are unseen, so those are taken off."""
        unseen = self._modes[:, ~seen]
        return np.asarray(self._whole_gram - unseen @ unseen.T)

    def complete(self, depths_mm: Floats) -> tuple[Floats, Mask, Floats]:
        """The depths with the unseen ones guessed, which were seen, and their grain in mm.

        Spikes count as unseen. Grain is the noise that the scan has beyond a good scanner's.
        """
        offsets = (depths_mm - self.mean_mm) / self.noise_mm
        measured = seen = np.isfinite(offsets)
        likely, grain_mm = np.zeros_like(offsets), 0.0
        for _ in range(2 if measured.any() else 0):
            system = self._gram(seen) + np.eye(len(self._modes))
            likely = np.linalg.solve(system, self._modes @ np.where(seen, offsets, 0)) @ self._modes
            left_mm = np.abs(offsets - likely) * self.noise_mm
            spread_mm = np.median(left_mm[measured]) / _MEDIAN_DEVIATION
            grain_mm = _GRAIN_GAIN * np.sqrt(max(float(spread_mm) ** 2 - _USUAL_SPREAD_MM**2, 0))
            seen = left_mm < _OUTLIER_DEVIATIONS * np.hypot(self.noise_mm, grain_mm)
        cells_mm = np.where(seen, depths_mm, self.mean_mm + likely * self.noise_mm)
        return cells_mm.astype("f4"), seen, np.array(grain_mm, "f4")

    @cached_property
    def _readers(self) -> tuple[Floats, Floats]:
        """What takes a face's offsets to its largest changes, and to what it is compared by."""
        weights = np.linalg.solve(self._whole_gram + np.eye(len(self._modes)), self._modes)
        changes = weights[len(self.identity_mm) :][:_BROAD_CHANGES] / self.noise_mm
        return changes, self.metric(np.ones(len(self.mean_mm), bool)).projection

    def disturbance(self, cells_mm: Floats) -> float:
        """How much expression, hair and misalignment a face shows, over its distinctiveness."""
        changes, features = (reader @ (cells_mm - self.mean_mm) for reader in self._readers)
        return float((np.mean(changes**2) + 1e-9) / (np.mean(features**2) + 1e-9))

    def metric(self, seen: Mask, grain_mm: float = 0.0) -> Metric:
        """Whiten what varies within a person, then weigh each direction by what it tells."""
        count, coarseness = len(self.identity_mm), 1 + (grain_mm / np.median(self.noise_mm)) ** 2
        gram = self._gram(seen) / coarseness
        system = gram[count:, count:] + np.eye(len(self.within_mm))
        # Each identity mode, less what of it could as well be a change within one person.
        mixes = np.hstack([np.eye(count), -np.linalg.solve(system, gram[count:, :count]).T])
        gains, directions = np.linalg.eigh(mixes @ gram[:, :count])
        gains = np.maximum(gains, 1e-9)
        # Each direction's weight in the likelihood ratio of one person against two, less DRIFT.
        weights = gains / (1 + 2 * gains) / (1 + DRIFT * gains)
        mixes = (directions * np.sqrt(weights / gains)).T @ mixes
        projection = mixes @ self._modes * (seen / self.noise_mm / coarseness)
        # Strangers are granted none of the noise that is supposed. It would only add to freedom.
        variances = weights * gains
        return Metric(projection.astype("f4"), float(variances.sum() ** 2 / np.sum(variances**2)))

    def scores(self, metric: Metric, first: Floats, second: Floats) -> Floats:
        """For each pair of directions, in standard deviations above two of one population."""
        cosines = np.clip(first @ second.T, -_CLOSEST_COSINE, _CLOSEST_COSINE)
        # Between random directions, this times the root of the freedom is a standard normal.
        closeness = np.sign(cosines) * np.sqrt(-np.log1p(-(cosines**2)))
        roots = np.sqrt(metric.freedoms(first, second))
        return np.asarray((closeness - self.kinship) * roots / self.spread)
