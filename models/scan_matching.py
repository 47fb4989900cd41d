"""Matches a face's surface with enrolled ones, by every kind of evidence that both have.

A score is in standard deviations: a stranger reaches it against one scan as often as a normal
variable does. Shape gives the score. The papers' distances then add to it or take a little off,
so that they can settle a close case but cannot name anyone whose shape is wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from canthus.models.arrays import Arrays, Floats, Ints, Mask
from canthus.models.polar import SIDE, bridged_maps
from canthus.models.rgd import POINTS, RAYS, geodesics_3d
from canthus.models.shape.depth_maps import bridged, smoothed
from canthus.models.shape.shape_evidence import (
    CELLS_MM,
    LEAST_CELLS,
    ShapeModel,
    at_mean_size,
    cell_depths_mm,
)
from canthus.models.shape.surface import Surface
from canthus.models.zernike import ORDER, PATCH, patch_squares, robust_distances

SHAPE, GEODESICS, POLAR_DEPTH, POLAR_COLOUR = "shape", "rays", "polar_depth", "polar_colour"
SUPPORT_WEIGHTS = {GEODESICS: 0.05, POLAR_DEPTH: 0.2, POLAR_COLOUR: 0.25}
MOST_SUPPORT = 6.0
LOWEST_SCORE = -3.0
SHORTLIST = 10

_PATCHES, _MOMENTS = (SIDE // PATCH) ** 2, (ORDER + 1) * (ORDER + 2) // 2
_SHAPES = {
    "cells_mm": (len(CELLS_MM),),
    "seen": (len(CELLS_MM),),
    "grain_mm": (),
    "geodesics_mm": (RAYS, POINTS),
    "patch_weights": (_PATCHES,),
    "depth_moments": (_PATCHES, _MOMENTS),
    "colour_moments": (_PATCHES, 3 * _MOMENTS),
}
_SAME_VIEW = 0.97  # an enrolled scan that has this share of the probe's cells has them all


@dataclass(frozen=True)
class ScanTemplate:
    """One surface as it is compared. Probes and enrolled scans are described alike."""

    cells_mm: Floats
    seen: Mask
    """Which of the cells were measured. The others are guesses."""
    grain_mm: Floats
    geodesics_mm: Floats
    patch_weights: Floats
    depth_moments: Floats
    colour_moments: Floats | None = None

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """They may be flat, as they are on the bus. ValueError unless they are a template's."""
        if arrays.keys() | {"colour_moments"} != _SHAPES.keys():
            raise ValueError("the vectors are not of a scan")
        shaped = {name: array.reshape(_SHAPES[name]) for name, array in arrays.items()}
        shaped["seen"] = shaped["seen"] > 0
        return cls(**shaped)

    def arrays(self) -> Arrays:
        return {name: np.asarray(a, np.float32) for name, a in vars(self).items() if a is not None}

    @property
    def shows_enough(self) -> bool:
        return bool(self.seen.sum() >= LEAST_CELLS)


def describe(surface: Surface, shape: ShapeModel, mean: Surface) -> ScanTemplate:
    surface = at_mean_size(surface)
    maps = bridged_maps(surface, mean).levelled()
    return ScanTemplate(
        *shape.complete(cell_depths_mm(surface)),
        geodesics_3d(whole(surface, mean)),
        maps.patch_weights,
        maps.depth_moments,
        maps.colour_moments,
    )


def whole(surface: Surface, mean: Surface) -> Surface:
    """Without holes or grain, either of which would lengthen every ray that crosses it."""
    return replace(surface, depth_mm=bridged(smoothed(surface.depth_mm, 1.0), mean.depth_mm))


def ray_distances(models_mm: Floats, probe_mm: Floats) -> Floats:
    """Eq. 5 of the first paper, from (rays, points) 3D-RGDs to each of (models, rays, points)."""
    return np.asarray(np.linalg.norm(models_mm - probe_mm, axis=(1, 2)))


def paper_distances(models: Sequence[ScanTemplate], probe: ScanTemplate) -> dict[str, Floats]:
    """To each model, by kind of evidence. NaN where either has no colour."""
    weights = np.array([model.patch_weights for model in models]) * probe.patch_weights
    depth = patch_squares(np.array([model.depth_moments for model in models]), probe.depth_moments)
    colour = np.full_like(depth, np.nan)
    coloured = [row for row, model in enumerate(models) if model.colour_moments is not None]
    if coloured and probe.colour_moments is not None:
        moments = np.array([models[row].colour_moments for row in coloured])
        colour[coloured] = patch_squares(moments, probe.colour_moments)
    rays = np.array([model.geodesics_mm for model in models])
    return {
        GEODESICS: ray_distances(rays, probe.geodesics_mm),
        POLAR_DEPTH: robust_distances(depth, weights),
        POLAR_COLOUR: robust_distances(colour, weights),
    }


def deviations(log_chance: Floats | float) -> Floats:
    """The score that a stranger reaches with this chance."""
    return np.asarray(np.maximum(-ndtri_exp(np.minimum(log_chance, 0)), LOWEST_SCORE))


def threshold(share: float, tries: float) -> float:
    """The score that this share of strangers reach in any of so many comparisons."""
    return float(deviations(np.log(-np.expm1(np.log1p(-share) / max(tries, 1)))))


def false_alarm(score: float, tries: float) -> float:
    """The inverse of `threshold`."""
    return float(-np.expm1(max(tries, 1) * log_ndtr(score)))


def support(weight: float, score: float, usual: float) -> float:
    """What other evidence adds to a shape's score. `usual` is what it gives the strangers who are
    nearest in shape. Another scanner or light can spoil it, so it never counts much against."""
    return weight * (min(max(score, 0.0), MOST_SUPPORT) - usual)


@dataclass(frozen=True)
class DistanceTail:
    """The share of strangers within a small distance is (distance / reach) ** power."""

    reach: float
    power: float
    usual: float
    """The mean score of the strangers who are nearest in shape."""

    def scores(self, distances: Floats) -> Floats:
        return deviations(self.power * np.log(np.maximum(distances / self.reach, 0.01)))


class ScanTable:
    """Enrolled scans, a row for each."""

    def __init__(
        self, templates: Sequence[ScanTemplate], shape: ShapeModel, tails: dict[str, DistanceTail]
    ) -> None:
        self._templates, self._shape, self._tails = templates, shape, tails
        self._cells_mm = np.array([template.cells_mm for template in templates])

    def __len__(self) -> int:
        return len(self._templates)

    def evidence(self, probe: ScanTemplate, most: int = SHORTLIST) -> dict[int, dict[str, float]]:
        """For the rows that are nearest in shape, what each kind of evidence adds to the score."""
        rows, scores = self.shape_scores(probe, most)
        parts = {row: {SHAPE: score} for row, score in zip(rows.tolist(), scores, strict=True)}
        distances = paper_distances([self._templates[row] for row in rows], probe)
        for kind, weight in SUPPORT_WEIGHTS.items():
            tail = self._tails[kind]
            for row, score in zip(parts, tail.scores(distances[kind]).tolist(), strict=True):
                if not np.isnan(score):
                    parts[row][kind] = support(weight, score, tail.usual)
        return parts

    def ray_evidence(self, probe: ScanTemplate) -> dict[int, dict[str, float]]:
        """The same by the first paper's distance alone."""
        rays = np.array([template.geodesics_mm for template in self._templates])
        scores = self._tails[GEODESICS].scores(ray_distances(rays, probe.geodesics_mm))
        rows = np.argsort(-scores, kind="stable")[:SHORTLIST].tolist()
        return {row: {GEODESICS: float(scores[row])} for row in rows}

    def shape_scores(self, probe: ScanTemplate, most: int) -> tuple[Ints, list[float]]:
        """The nearest rows, each scored on the cells that both it and the probe show."""
        metric = self._shape.metric(probe.seen, float(probe.grain_mm))
        differences = self._cells_mm - probe.cells_mm
        rows, scores = np.argsort(metric.distances(differences), kind="stable")[:most], []
        for row in rows:
            both = probe.seen & self._templates[row].seen
            if both.sum() < LEAST_CELLS:
                scores.append(LOWEST_SCORE)
                continue
            own, grain_mm = metric, float(np.hypot(probe.grain_mm, self._templates[row].grain_mm))
            if both.sum() <= _SAME_VIEW * probe.seen.sum() or grain_mm > probe.grain_mm + 0.1:
                own = self._shape.metric(both, grain_mm)
            log_chance = own.log_chance(float(own.distances(differences[row])))
            scores.append(float(deviations(self._shape.tail * log_chance)))
        return rows, scores
