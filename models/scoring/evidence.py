"""Adds up the looks at one face.

Looks from one direction share their errors, so the tenth adds little; a look from a new direction
adds more. Looks are therefore averaged within a range of yaw, and the ranges are then combined.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from canthus.models.arrays import Floats
from canthus.models.errors import Reason

APPEARANCE, NETWORK, RAYS = "appearance", "network", "rays"
YAW_RANGE_DEG = 30.0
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


@dataclass(frozen=True)
class Look:
    channels: dict[str, Floats]
    """Whitened vectors. A longer one was seen better."""
    detail_px: float
    """The pupil distance of a sharp face with as much detail as this one."""
    yaw_deg: float
    turn_deg: float

    @property
    def weight(self) -> float:
        return quality(self.detail_px, self.turn_deg)


@dataclass(frozen=True)
class Summary:
    """Any number of looks as one."""

    channels: dict[str, Floats]
    """Unit vectors."""
    looks: int
    smallness: float
    turn: float
    strength: float
    """The mean length of the looks' vectors."""
    variety: float
    """From 0, for one look, toward 1 as they differ."""


@dataclass
class _Range:
    looks: int = 0
    weight: float = 0.0
    best: float = 0.0
    traits: Floats = field(default_factory=lambda: np.zeros(3))
    channels: dict[str, Floats] = field(default_factory=dict)


class Evidence:
    """The looks at one face so far, in bounded memory."""

    def __init__(self, looks: Iterable[Look] = ()) -> None:
        self._ranges: dict[int, _Range] = {}
        for look in looks:
            self.add(look)

    def __len__(self) -> int:
        return sum(part.looks for part in self._ranges.values())

    def add(self, look: Look) -> None:
        part = self._ranges.setdefault(round(look.yaw_deg / YAW_RANGE_DEG), _Range())
        weight = look.weight
        strength = np.mean([np.sqrt(vector @ vector) for vector in look.channels.values()])
        traits = min(HALF_DETAIL_PX / look.detail_px, 2.0), (look.turn_deg / 90) ** 2, strength
        part.looks, part.weight, part.best = (
            part.looks + 1,
            part.weight + weight,
            max(part.best, weight),
        )
        part.traits = part.traits + weight * np.array(traits)
        for name, vector in look.channels.items():
            part.channels[name] = part.channels.get(name, 0) + np.float32(weight) * vector

    def summary(self) -> Summary:
        parts = list(self._ranges.values())
        worth = [part.best * (part.weight / part.best) ** REPEAT_WORTH for part in parts]
        shares = [w / sum(worth) / part.weight for w, part in zip(worth, parts, strict=True)]
        smallness, turn, strength = np.dot(shares, [part.traits for part in parts]).tolist()
        channels: dict[str, Floats] = {}
        lengths = []
        for name in parts[0].channels:
            mean = np.array(shares, np.float32) @ [part.channels[name] for part in parts]
            lengths.append(float(np.sqrt(mean @ mean)) + 1e-9)
            channels[name] = mean / np.float32(lengths[-1])
        variety = 1 - sum(lengths) / len(lengths) / max(strength, 1e-9)
        return Summary(channels, len(self), smallness, turn, strength, variety)
