"""Decides when a tracked face is worth another look, which costs far more than following it."""

import math
from dataclasses import dataclass, field

from canthus.models.face.pose import Face
from canthus.models.scoring.evidence import Doubt
from canthus.models.scoring.look import quality
from canthus.stream.messages import Advice

QUICK_S, STEADY_S, RESTING_S = 0.12, 0.19, 0.39
"""Pauses between frames in which a face is followed."""
PAUSES_S = {"close": 0.45, "open": 1.1, "unknown": 4.0, "named": 4.0}
"""Between looks at a face that shows nothing new, by how it stands."""
BACK_OFF, LONGEST_PAUSE_S, CROSSING_PAUSE_S = 1.4, 10.0, 0.75
BETTER = {"close": 1.3, "open": 1.8}
"""How many times the worth of the best look so far makes a view new."""
NEW_ANGLE_DEG = 30.0
SIDE_ON_DEG, SIDE_ON_LOOKS = 45.0, 20
"""A face that is turned further and nearly named gets this many looks without a pause. Its points
fall differently in each, and it may never turn to the camera."""
ENOUGH_IDLE_LOOKS = 3
"""After this many in a row, more looks at an unchanged picture would only repeat them."""


@dataclass
class Attention:
    """For one track."""

    advice: Advice = field(default_factory=Advice)
    looks: int = 0
    looked_s: float = -math.inf
    _idle_looks: int = 0
    """Looks in a row that showed nothing new. Each makes the next pause longer."""
    _is_look_owed: bool = False
    _best: float = 0.0
    _yaws_deg: list[float] = field(default_factory=list)

    @property
    def settled(self) -> bool:
        return self.advice.standing in ("named", "unknown")

    @property
    def has_seen_enough(self) -> bool:
        """Of a face that does not change."""
        return not self._is_look_owed and (self.settled or self._idle_looks >= ENOUGH_IDLE_LOOKS)

    @property
    def hurried(self) -> bool:
        is_nearly_named = self.advice.standing == "close" and self.looks < 2
        return not self.looks or is_nearly_named or self._is_look_owed

    def hurry(self) -> None:
        """Something has changed that the classifier is waiting to hear of."""
        self._is_look_owed = True

    def afresh(self, visit: str | None) -> Attention:
        """As for a face that is due a look at once, with this id in events."""
        return Attention(Advice(visit=visit), self.looks)

    def wants(
        self, face: Face, time_s: float, doubt: Doubt = Doubt.NONE, pause_scale: float = 1.0
    ) -> bool:
        """With less `pause_scale`, for a matcher whose looks are cheap, the pauses are shorter."""
        waited_s, standing = time_s - self.looked_s, self.advice.standing
        if self.hurried or doubt == Doubt.LOST:
            return waited_s >= QUICK_S
        if doubt and waited_s >= CROSSING_PAUSE_S:
            return True
        if waited_s >= STEADY_S and self._is_new(face):
            return True
        if standing == "close" and face.turn_deg > SIDE_ON_DEG and self.looks < SIDE_ON_LOOKS:
            return waited_s >= STEADY_S
        pause_s = PAUSES_S[standing] * (1 if self.settled else pause_scale)
        return waited_s >= min(pause_s * BACK_OFF**self._idle_looks, LONGEST_PAUSE_S)

    def looked(self, face: Face, time_s: float, advice: Advice) -> None:
        fresh = self._is_new(face) or self.hurried or advice.standing != self.advice.standing
        self._idle_looks = 0 if fresh else min(self._idle_looks + 1, 20)
        self.advice, self.looks, self.looked_s = advice, self.looks + 1, time_s
        self._is_look_owed = advice.awaits_look
        self._best = max(self._best, quality(face.pupils_px, face.turn_deg))
        self._yaws_deg = [*self._yaws_deg[-7:], face.yaw_deg]

    def _is_new(self, face: Face) -> bool:
        """Clearly better than any look so far, or a fair one from a new angle."""
        if self.settled:
            return False
        new_angle = all(abs(face.yaw_deg - yaw_deg) > NEW_ANGLE_DEG for yaw_deg in self._yaws_deg)
        gain = 0.7 if new_angle else BETTER[self.advice.standing]
        return quality(face.pupils_px, face.turn_deg) > gain * self._best
