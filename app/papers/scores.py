"""What the 3D protocols share: ranks, and the product's verdict on a probe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from canthus.gallery.describe.scans import distance_tails, shape_model
from canthus.models.arrays import Floats
from canthus.models.options import Options
from canthus.models.scan_matching import (
    FEWEST_TRIES,
    LOWEST_SCORE,
    ScanTable,
    ScanTemplate,
    threshold,
)
from canthus.models.scoring.decision import MARGIN_SHARE

type Advance = Callable[[float], None]
"""Told of each further share of the work that is done."""
type Rank = int | None
"""From 1. None if no face was found, or its person is not among the candidates."""


def rank(distances: Floats, own: int) -> int:
    """A tie counts against the probe."""
    return len(distances) - int(np.sum(distances > distances[own]))


def percent(hits: Sequence[bool]) -> float | None:
    return round(100 * sum(hits) / len(hits), 1) if hits else None


@dataclass(frozen=True)
class FileVerdict:
    """Of the product's fused matcher, at the default false-alarm rate."""

    rank: Rank = None
    named: bool = False
    """Rightly."""
    named_if_stranger: bool = False
    """Whether someone else would reach the threshold, were the probe's person not enrolled."""


class FusedMatcher:
    def __init__(self, enrolled: Sequence[ScanTemplate]) -> None:
        self._table = ScanTable(enrolled, shape_model(), distance_tails())
        self._threshold = threshold(Options.false_alarm, max(len(enrolled), FEWEST_TRIES))

    def verdict(self, probe: ScanTemplate, own: int) -> FileVerdict:
        scores = {row: sum(parts.values()) for row, parts in self._table.evidence(probe).items()}
        score = scores.pop(own, None)
        other = max(scores.values(), default=LOWEST_SCORE)
        if score is None:
            return FileVerdict(None, False, other >= self._threshold)
        named = score >= self._threshold and score - other >= MARGIN_SHARE * score
        place = 1 + sum(one >= score for one in scores.values())
        return FileVerdict(place, named, other >= self._threshold)
