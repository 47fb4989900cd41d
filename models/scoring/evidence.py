"""Adds up the looks at one face.

Looks from one direction share their errors, so the tenth adds little; a look from a new direction
adds more. Looks are therefore averaged within each pose, and the poses are then combined.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from canthus.models.arrays import Floats
from canthus.models.errors import Reason
from canthus.models.face.sides import ABOVE_DEG
from canthus.models.scoring.look import HALF_DETAIL_PX, HALF_TURN_DEG, Look, Traits

APPEARANCE, NETWORK, SECOND_NETWORK, RAYS = "appearance", "network", "second_network", "rays"
YAW_RANGE_DEG, POSES = 30.0, 14
"""Seven ranges of yaw, each from level and from above."""
LIKELY_TILTED, LIKELY_COVERED = 0.2, 0.4
"""A face that is on average this likely to be so is taken to be. A low fringe reaches 0.2."""
GRAINY = 0.5
"""Of `condition.grain`. From here on, noise costs a face a fifth of its score or more."""
REPEAT_WORTH = 0.25
"""n like looks weigh n to this power."""


class Doubt(IntEnum):
    """What has happened to a track since its last look, that might have passed it to another."""

    NONE = 0
    CROSSED = 1
    """It was near another face or hidden for a moment, or the whole picture changed."""
    LOST = 2


@dataclass(frozen=True)
class Poses:
    """The looks at one face, averaged within each pose. Every array has a row for each pose."""

    channels: dict[str, Floats]
    strengths: dict[str, Floats]
    """The mean length of the looks' vectors."""
    worth: Floats
    traits: Floats


@dataclass(frozen=True)
class Summary:
    """Any number of looks as one."""

    channels: dict[str, Floats]
    """Unit vectors."""
    looks: int
    traits: Traits
    strength: float
    """The mean length of the looks' vectors."""
    variety: float
    """From 0, for one look, toward 1 as they differ."""
    grain: float


@dataclass
class _Sums:
    """Over the looks in one pose, each times its weight."""

    weight: float = 0.0
    best: float = 0.0
    traits: Floats = field(default_factory=lambda: np.zeros(len(Traits._fields)))
    channels: dict[str, Floats] = field(default_factory=dict)
    strengths: dict[str, float] = field(default_factory=dict)


class Evidence:
    """The looks at one face so far, in bounded memory."""

    def __init__(self, looks: Iterable[Look] = ()) -> None:
        self._sums: dict[tuple[int, bool], _Sums] = {}
        self._looks = 0
        self._best: Look | None = None
        self._summary: Summary | None = None
        self._weight = self._grain = 0.0
        """The sum of the looks' weights, and of each one's grain times its weight."""
        self._tilted = self._covered = 0.0
        """Sums over the looks, unweighted, lest the one that was misread as clear speak for all."""
        for look in looks:
            self.add(look)

    def __len__(self) -> int:
        return self._looks

    def add(self, look: Look) -> None:
        pose = round(look.yaw_deg / YAW_RANGE_DEG), look.condition.above_deg >= ABOVE_DEG
        sums = self._sums.setdefault(pose, _Sums())
        weight, self._looks = look.weight, self._looks + 1
        self._summary = None
        if self._best is None or weight > self._best.weight:
            self._best = look
        self._weight += weight
        self._grain += weight * look.condition.grain
        self._tilted += look.condition.tilted
        self._covered += look.condition.covered
        sums.weight, sums.best = sums.weight + weight, max(sums.best, weight)
        sums.traits = sums.traits + weight * np.array(look.traits)
        for name, vector in look.channels.items():
            sums.channels[name] = sums.channels.get(name, 0) + np.float32(weight) * vector
            sums.strengths[name] = sums.strengths.get(name, 0) + weight * math.sqrt(vector @ vector)

    def weakness(self, pupils_px: float) -> Reason | None:
        """What is most wrong with the looks, at a face that is now this large."""
        if (best := self._best) is None:
            return None
        faults = {
            Reason.TILTED: self._tilted > LIKELY_TILTED * self._looks,
            Reason.COVERED: self._covered > LIKELY_COVERED * self._looks,
            Reason.TURNED_AWAY: best.turn_deg > HALF_TURN_DEG,
            Reason.TOO_SMALL: pupils_px < HALF_DETAIL_PX,
            Reason.BLURRED: best.detail_px < HALF_DETAIL_PX or self.summary().grain > GRAINY,
        }
        return next((reason for reason, holds in faults.items() if holds), None)

    def poses(self) -> Poses:
        parts = list(self._sums.values())
        names = parts[0].channels
        return Poses(
            {n: np.array([p.channels[n] / np.float32(p.weight) for p in parts]) for n in names},
            {n: np.array([p.strengths[n] / p.weight for p in parts]) for n in names},
            np.array([p.best * (p.weight / p.best) ** REPEAT_WORTH for p in parts]),
            np.array([p.traits / p.weight for p in parts]),
        )

    def summary(self) -> Summary:
        """Kept until the next look, since the shortlist, the swap check and the score all ask."""
        self._summary = self._summary or self._summarised()
        return self._summary

    def _summarised(self) -> Summary:
        poses = self.poses()
        shares = poses.worth / poses.worth.sum()
        means = {name: shares.astype("f4") @ rows for name, rows in poses.channels.items()}
        lengths = {name: math.sqrt(mean @ mean) + 1e-9 for name, mean in means.items()}
        strength = sum(float(shares @ rows) for rows in poses.strengths.values())
        channels = {name: mean / np.float32(lengths[name]) for name, mean in means.items()}
        variety = 1 - sum(lengths.values()) / max(strength, 1e-9)
        traits = Traits(*(shares @ poses.traits).tolist())
        grain = self._grain / self._weight
        return Summary(channels, len(self), traits, strength / len(means), variety, grain)
