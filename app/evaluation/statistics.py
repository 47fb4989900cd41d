"""Rates with honest intervals, and the CMC and DET curves."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Floats

Z_95 = 1.96
RESAMPLES = 1000


@dataclass(frozen=True)
class Share:
    """`count` of `trials`, with a 95% interval."""

    count: int
    trials: int
    low: float
    high: float

    @property
    def value(self) -> float | None:
        return self.count / self.trials if self.trials else None

    def __str__(self) -> str:
        if self.value is None:
            return "no trials"
        return f"{self.value:.1%} ({self.count}/{self.trials}; {self.low:.1%} to {self.high:.1%})"


def share(hits: Sequence[bool], people: Sequence[Hashable]) -> Share:
    """The share of trials that hit, given whose each trial was.

    One person's trials succeed and fail together, which a bootstrap over people allows for. But
    it has no width when nothing or everything hit, so the interval also takes in Wilson's.
    """
    count, trials = int(sum(hits)), len(hits)
    if not trials:
        return Share(0, 0, 0.0, 1.0)
    numbers = {person: number for number, person in enumerate(dict.fromkeys(people))}
    owners = [numbers[person] for person in people]
    totals = np.array([np.bincount(owners, np.array(hits, float)), np.bincount(owners)])
    rng = np.random.default_rng(0)
    drawn = np.array(
        [totals[:, rng.integers(len(numbers), size=len(numbers))].sum(1) for _ in range(RESAMPLES)]
    )
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [0.025, 0.975]).tolist()
    wilson_low, wilson_high = wilson(count, trials)
    return Share(count, trials, min(low, wilson_low), max(high, wilson_high))


def wilson(count: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for independent trials."""
    middle = count + Z_95**2 / 2
    half = Z_95 * math.sqrt(count * (trials - count) / trials + Z_95**2 / 4)
    scale = trials + Z_95**2
    return max(0.0, (middle - half) / scale), min(1.0, (middle + half) / scale)


def cmc(ranks: Sequence[int | None], longest: int) -> Floats:
    """The share of probes whose person is within rank 1, 2, ... `longest`. None is never within."""
    found = [rank for rank in ranks if rank is not None and rank <= longest]
    return np.cumsum(np.bincount(found, minlength=longest + 1)[1:]) / max(len(ranks), 1)


def det(genuine: Sequence[float], strangers: Sequence[float]) -> tuple[Floats, Floats]:
    """False-alarm and miss rates, as the threshold comes down through the strangers' scores.

    A trial is accepted if it scores above the threshold. -inf stands for one that never is.
    """
    thresholds = np.unique(strangers)[::-1]
    alarms = len(strangers) - np.searchsorted(np.sort(strangers), thresholds, "right")
    misses = np.searchsorted(np.sort(genuine), thresholds, "right")
    return alarms / max(len(strangers), 1), misses / max(len(genuine), 1)


def threshold_at(strangers: Sequence[float], false_alarm: float) -> float | None:
    """The lowest that at most this share of strangers exceed, or None if they are too few."""
    allowed = math.floor(false_alarm * len(strangers) + 1e-9)
    return sorted(strangers, reverse=True)[allowed] if allowed else None
