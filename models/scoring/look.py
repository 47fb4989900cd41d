"""One face in one picture, as vectors, and what it is worth."""

from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from canthus.models.arrays import Arrays, Floats
from canthus.models.face.condition import Condition

HALF_DETAIL_PX, HALF_TURN_DEG = 22.0, 55.0
"""A look counts half with this much detail, and half again when turned this far."""
COVERED_WORTH = 0.2
"""Of a look at a covered face, so that one clear look soon outweighs several."""
TILTED_WORTH = (0.0, 0.5), (1.0, 0.01)
"""Chances that a look's points are not on an upright face, and its worth at each. Its vectors then
say nothing, nor do its size and pose: a small profile can be misread as a large frontal face."""
CAMERA_SMALLNESS = (0.45, 0.7)
"""From a portrait's smallness, with 49 px of detail, to that of a face across a room, with 31."""
SURELY_CUT = (0.3, 0.8)
"""From a chance of a cut that whole faces seldom pass, to one that tight crops nearly all do."""


class Origin(IntEnum):
    PHOTO = 0
    FRAME = 1
    """Of a video or a camera."""
    SCAN = 2


class Traits(NamedTuple):
    """What scores depend on besides who it is: of a look, of many, or an array of those."""

    smallness: Any
    turn: Any
    yaw_deg: Any
    """To either side, since a face and its mirror image give the same vectors."""
    above_deg: Any
    covered: Any
    tilted: Any
    from_scan: Any
    from_camera: Any
    """From 0 to 1: how likely it is to share a camera with whoever comes next."""
    cut: Any = 0.0
    """From 0 to 1: how surely the picture ends within the face's outline."""


def quality(detail_px: float, turn_deg: float) -> float:
    """From 0 to 1: how much a look is worth."""
    return 1 / (1 + (HALF_DETAIL_PX / detail_px) ** 3) / (1 + (turn_deg / HALF_TURN_DEG) ** 3)


@dataclass(frozen=True)
class Look:
    channels: dict[str, Floats]
    """Whitened vectors. A longer one was seen better."""
    detail_px: float
    """The pupil distance of a sharp face with as much detail as this one."""
    yaw_deg: float
    turn_deg: float
    condition: Condition = Condition()  # noqa: RUF009 (it is frozen)
    origin: Origin = Origin.PHOTO

    @property
    def weight(self) -> float:
        uncovered = 1 - (1 - COVERED_WORTH) * self.condition.covered
        upright = float(np.interp(self.condition.tilted, *TILTED_WORTH))
        return quality(self.detail_px, self.turn_deg) * uncovered * upright

    @property
    def traits(self) -> Traits:
        smallness, (low, high) = min(HALF_DETAIL_PX / self.detail_px, 2.0), CAMERA_SMALLNESS
        seen, from_scan = self.condition, self.origin == Origin.SCAN
        signs = self.origin == Origin.FRAME, (smallness - low) / (high - low)
        from_camera = 0.0 if from_scan else min(max(signs), 1.0)
        turn, yaw_deg = (self.turn_deg / 90) ** 2, abs(self.yaw_deg)
        return Traits(
            smallness,
            turn,
            yaw_deg,
            seen.above_deg,
            seen.covered,
            seen.tilted,
            from_scan,
            from_camera,
            float(np.interp(seen.cut, SURELY_CUT, (0, 1))),
        )

    def arrays(self) -> Arrays:
        """As flat vectors, for the bus."""
        view = [self.detail_px, self.yaw_deg, self.turn_deg, *astuple(self.condition)]
        return self.channels | {"view": np.array(view)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Look:
        """Raises ValueError for what no face gives."""
        channels = dict(arrays)
        view = channels.pop("view", np.empty(0)).tolist()
        detail_px, yaw_deg, turn_deg, above_deg, covered, tilted, cut, grain = view
        if not (
            1e-3 < detail_px < 1e5
            and max(abs(yaw_deg), abs(above_deg) / 4, abs(turn_deg - 90)) <= 90
            and 0 <= grain < 1e4
            and all(0 <= chance <= 1.001 for chance in (covered, tilted, cut))
            and all(0.01 < vector @ vector < 100 for vector in channels.values())
        ):
            raise ValueError("these are not a look's vectors")
        condition = Condition(above_deg, covered, tilted, cut, grain)
        return cls(channels, detail_px, yaw_deg, turn_deg, condition)
