"""Matches a face's surface with enrolled ones, by every kind of evidence that both have.

A score is in standard deviations: a stranger of the same population reaches it against one scan as
often as a normal variable does. Shape gives the score. The papers' distances then add to it or take
a little off, so that they can settle a close case but cannot name anyone whose shape is wrong.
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
COMMON = "common"
SUPPORT_WEIGHTS = {GEODESICS: 0.05, POLAR_DEPTH: 0.2, POLAR_COLOUR: 0.25}
MOST_SUPPORT = 6.0
LOWEST_SCORE = -3.0
SHORTLIST = 10
FEWEST_TRIES = 8
"""A smaller gallery gets the threshold for this many scans. It has too few other people to show
that a probe scores high against everyone."""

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
_FAR_SCORE = 0.5  # below this on guessed cells, a scan is not worth a metric of its own
_LEAST_COHORT = 3  # other people; the median of fewer would follow a twin
_COHORT_DOUBT = 1.0  # standard errors by which they must run high before it is believed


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


def pair_traits(shape: ShapeModel, first: ScanTemplate, second: ScanTemplate) -> Floats:
    """What the score between two scans of one person is linear in."""
    disturbance = shape.disturbance(first.cells_mm) + shape.disturbance(second.cells_mm)
    return np.array([1, np.log(disturbance), np.mean(first.seen & second.seen)])


def shape_score(shape: ShapeModel, first: ScanTemplate, second: ScanTemplate) -> float | None:
    """On the cells that both scans show. None if those are too few."""
    both = first.seen & second.seen
    if both.sum() < LEAST_CELLS:
        return None
    metric = shape.metric(both, float(max(first.grain_mm, second.grain_mm)))
    one, other = metric.directions(np.array([first.cells_mm, second.cells_mm]) - shape.mean_mm)
    return float(shape.scores(metric, one, other))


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
        self,
        templates: Sequence[ScanTemplate],
        shape: ShapeModel,
        tails: dict[str, DistanceTail],
        owners: Sequence[str] | None = None,
    ) -> None:
        """`owners` says whose each scan is. Without it, each is of another person."""
        self._templates, self._shape, self._tails = templates, shape, tails
        self._offsets_mm = np.array([one.cells_mm - shape.mean_mm for one in templates])
        self._seen = np.array([one.seen for one in templates], bool).reshape(-1, len(CELLS_MM))
        self._owners = np.unique(owners or range(len(templates)), return_inverse=True)[1]

    def __len__(self) -> int:
        return len(self._templates)

    def __getitem__(self, row: int) -> ScanTemplate:
        return self._templates[row]

    def evidence(self, probe: ScanTemplate, most: int = SHORTLIST) -> dict[int, dict[str, float]]:
        """For the rows that are nearest in shape, what each kind of evidence adds to the score."""
        rows, scores, common = self.shape_scores(probe, most)
        taken_off = {COMMON: -common} if common else {}
        parts = {
            row: {SHAPE: score} | taken_off
            for row, score in zip(rows.tolist(), scores, strict=True)
        }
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

    def overlaps(self, probe: ScanTemplate) -> Mask:
        """For each row, whether it and the probe show enough of the same cells to be compared."""
        return np.asarray(np.count_nonzero(self._seen & probe.seen, axis=1) >= LEAST_CELLS)

    def shape_scores(self, probe: ScanTemplate, most: int) -> tuple[Ints, list[float], float]:
        """The nearest rows, their scores on the cells that they share with the probe, and what
        the probe scores against everyone."""
        shape = self._shape
        metric = shape.metric(probe.seen, float(probe.grain_mm))
        direction = metric.directions(probe.cells_mm - shape.mean_mm)
        rough = shape.scores(metric, metric.directions(self._offsets_mm), direction)
        common = self._common_score(rough)
        rough[~self.overlaps(probe)] = LOWEST_SCORE
        rows, scores = np.argsort(-rough, kind="stable")[:most], []
        for row in rows:
            enrolled, score = self._templates[row], float(rough[row])
            differs = np.sum(probe.seen & enrolled.seen) <= _SAME_VIEW * probe.seen.sum()
            if score > _FAR_SCORE and (differs or enrolled.grain_mm > probe.grain_mm + 0.1):
                score = shape_score(shape, probe, enrolled) or 0.0
            scores.append(max(score, LOWEST_SCORE))
        return rows, scores, common

    def _common_score(self, scores: Floats) -> float:
        """What the probe clearly scores against everyone, through a scanner's own faults or a
        closer kinship than the model's. It is taken off every score, and is never negative."""
        others = self._owners != self._owners[scores.argmax()]
        if (people := len(np.unique(self._owners[others]))) < _LEAST_COHORT:
            return 0.0
        return max(0.0, float(np.median(scores[others])) - _COHORT_DOUBT / people**0.5)
