"""Decides when a tracked face is worth another look, which costs far more than following it."""

import math
from dataclasses import dataclass, field

from canthus.models.evidence import YAW_RANGE_DEG, quality
from canthus.models.pose import Face
from canthus.stream.messages import Advice

QUICK_S, STEADY_S, RESTING_S = 0.12, 0.19, 0.39
"""Pauses between frames in which a face is followed."""
LONGEST_PAUSE_S = 10.0


@dataclass
class Attention:
    """For one track."""

    advice: Advice = field(default_factory=Advice)
    looks: int = 0
    looked_s: float = -math.inf
    _idle_looks: int = 0
    """Looks in a row that showed nothing new. Each makes the next pause longer."""
    _best: dict[int, float] = field(default_factory=dict)

    @property
    def settled(self) -> bool:
        return self.advice.standing in ("named", "unknown")

    @property
    def hurried(self) -> bool:
        return not self.settled and self.looks < (4 if self.advice.standing == "close" else 2)

    def wants(self, face: Face, time_s: float, *, in_doubt: bool) -> bool:
        waited_s, standing = time_s - self.looked_s, self.advice.standing
        if self.hurried:
            return waited_s >= QUICK_S
        if in_doubt:
            return waited_s >= (0.75 if self.settled else STEADY_S)
        if standing != "named" and waited_s >= STEADY_S and self._is_new(face):
            return True
        first_pause_s = {"close": 0.25, "open": 0.55, "unknown": 4.0, "named": 4.0}[standing]
        return waited_s >= min(first_pause_s * 1.4**self._idle_looks, LONGEST_PAUSE_S)

    def looked(self, face: Face, time_s: float, advice: Advice) -> None:
        fresh = self._is_new(face) or self.hurried or advice.standing != self.advice.standing
        self._idle_looks = 0 if fresh else min(self._idle_looks + 1, 20)
        self.advice, self.looks, self.looked_s = advice, self.looks + 1, time_s
        angle = round(face.yaw_deg / YAW_RANGE_DEG)
        self._best[angle] = max(self._best.get(angle, 0), quality(face.pupils_px, face.turn_deg))

    def _is_new(self, face: Face) -> bool:
        """Clearly better than any look so far, or a fair one from a new angle."""
        worth, best = quality(face.pupils_px, face.turn_deg), max(self._best.values(), default=0)
        if self.settled:
            return worth > 2 * best
        new_angle = round(face.yaw_deg / YAW_RANGE_DEG) not in self._best
        return worth > (0.7 if new_angle else 1.4) * best
