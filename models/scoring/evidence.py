"""Adds up the looks at one face.

Looks from one direction share their errors, so the tenth adds little; a look from a new direction
adds more. Looks are therefore averaged within a range of yaw, and the ranges are then combined.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from canthus.models.arrays import Arrays, Floats
from canthus.models.errors import Reason

APPEARANCE, NETWORK, RAYS = "appearance", "network", "rays"
YAW_RANGE_DEG, POSES = 30.0, 7
HALF_DETAIL_PX, HALF_TURN_DEG = 22.0, 55.0
"""A look counts half with this much detail, and half again when turned this far."""
REPEAT_WORTH = 0.25
"""n like looks weigh n to this power."""


class Doubt(IntEnum):
    """What has happened to a track since its last look, that might have passed it to another."""

    NONE = 0
    CROSSED = 1
    """It was near another face or hidden for a moment, or the whole picture changed."""
    LOST = 2


def quality(detail_px: float, turn_deg: float) -> float:
    """From 0 to 1: how much a look is worth."""
    return 1 / (1 + (HALF_DETAIL_PX / detail_px) ** 3) / (1 + (turn_deg / HALF_TURN_DEG) ** 3)


def weakness(pupils_px: float, detail_px: float, turn_deg: float) -> Reason | None:
    """What is most wrong with a view, if it is a poor one."""
    if turn_deg > HALF_TURN_DEG:
        return Reason.TURNED_AWAY
    if pupils_px < HALF_DETAIL_PX:
        return Reason.TOO_SMALL
    return Reason.BLURRED if detail_px < HALF_DETAIL_PX else None


class Traits(NamedTuple):
    """What scores depend on besides who it is: of a look, of many, or an array of those."""

    smallness: Any
    turn: Any
    from_scan: Any


@dataclass(frozen=True)
class Look:
    """One face in one picture, as vectors."""

    channels: dict[str, Floats]
    """Whitened vectors. A longer one was seen better."""
    detail_px: float
    """The pupil distance of a sharp face with as much detail as this one."""
    yaw_deg: float
    turn_deg: float
    from_scan: bool = False

    @property
    def weight(self) -> float:
        return quality(self.detail_px, self.turn_deg)

    @property
    def traits(self) -> Traits:
        smallness = min(HALF_DETAIL_PX / self.detail_px, 2.0)
        return Traits(smallness, (self.turn_deg / 90) ** 2, self.from_scan)

    def arrays(self) -> Arrays:
        """As flat vectors, for the bus."""
        return self.channels | {"view": np.array([self.detail_px, self.yaw_deg, self.turn_deg])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Look":
        """Raises ValueError for what no face gives."""
        channels = dict(arrays)
        detail_px, yaw_deg, turn_deg = channels.pop("view", np.empty(0)).tolist()
        in_range = 1e-3 < detail_px < 1e5 and abs(yaw_deg) <= 90 and 0 <= turn_deg <= 180
        if not (in_range and all(0.01 < vector @ vector < 100 for vector in channels.values())):
            raise ValueError("these are not a look's vectors")
        return cls(channels, detail_px, yaw_deg, turn_deg)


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
        self._sums: dict[int, _Sums] = {}
        self._looks = 0
        self._best: Look | None = None
        for look in looks:
            self.add(look)

    def __len__(self) -> int:
        return self._looks

    def add(self, look: Look) -> None:
        sums = self._sums.setdefault(round(look.yaw_deg / YAW_RANGE_DEG), _Sums())
        weight, self._looks = look.weight, self._looks + 1
        if self._best is None or weight > self._best.weight:
            self._best = look
        sums.weight, sums.best = sums.weight + weight, max(sums.best, weight)
        sums.traits = sums.traits + weight * np.array(look.traits)
        for name, vector in look.channels.items():
            sums.channels[name] = sums.channels.get(name, 0) + np.float32(weight) * vector
            sums.strengths[name] = sums.strengths.get(name, 0) + weight * math.sqrt(vector @ vector)

    def weakness(self, pupils_px: float) -> Reason | None:
        """What is most wrong with the best look, at a face that is now this large."""
        best = self._best
        return weakness(pupils_px, best.detail_px, best.turn_deg) if best else None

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
        poses = self.poses()
        shares = poses.worth / poses.worth.sum()
        means = {name: shares.astype("f4") @ rows for name, rows in poses.channels.items()}
        lengths = {name: math.sqrt(mean @ mean) + 1e-9 for name, mean in means.items()}
        strength = sum(float(shares @ rows) for rows in poses.strengths.values())
        channels = {name: mean / np.float32(lengths[name]) for name, mean in means.items()}
        variety = 1 - sum(lengths.values()) / max(strength, 1e-9)
        traits = Traits(*(shares @ poses.traits).tolist())
        return Summary(channels, len(self), traits, strength / len(means), variety)
