"""What a watcher keeps beside each track, and when that face needs more of a frame."""

import math
from dataclasses import dataclass, field
from datetime import timedelta

from canthus.models.errors import Reason
from canthus.models.face.frames import Frame
from canthus.models.scoring.look import quality
from canthus.stream.attention import QUICK_S, RESTING_S, Attention
from canthus.stream.liveness import Liveness
from canthus.stream.messages import Moment
from canthus.stream.pictures import snapshots
from canthus.stream.sensors.sensor import Measurement, Sensor
from canthus.stream.tracks import LOST_S, MOST_MISSES, Track

RESTING_SPEED = 3.0
"""In pupil distances a second. A settled face that is slower is followed less often."""
BETTER_SIGHT = 1.3
"""How many times as good a sight must be, of a face that gets no look, to be taken instead."""
FAIR_CHANCE_S = 1.0
"""How long a face that is of no use is followed, before an unchanged picture is left alone."""
EXAMINED_S, REQUIRED_S = 2.0, 10.0
"""How long an unchanged face is examined for life, and how long if its name waits for that."""
PROOF_LASTS_S = 1.0
"""Where life is required, a name must follow its proof this soon, lest a photo took its place."""


@dataclass
class Followed:
    """Whose visit it is, only the classifier knows."""

    track: Track
    sensor: Sensor
    moment: Moment
    tried_s: float
    attention: Attention = field(default_factory=Attention)
    passed_over: Reason | None = None
    last_look: Measurement | None = None
    best_sight: snapshots.Snapshot | None = None
    """Held only until its first look."""
    overdue_s: float | None = None
    """When it is to be reported, if it has no verdict by then. Infinite once it has been."""
    _has_lived: bool = False
    """By a proof that has since run out."""

    @property
    def live(self) -> bool | None:
        return self.sensor.sees_depth or self._has_lived or self.track.liveness.verdict

    @property
    def is_at_rest(self) -> bool:
        """Whether more frames of an unchanged picture would tell nothing of it."""
        track, patience_s = self.track, REQUIRED_S if self._awaits_life else EXAMINED_S
        if track.missed:
            return track.missed >= MOST_MISSES
        if self.wants_sample(math.inf) and track.liveness.watched_s < patience_s:
            return False
        if self.passed_over:
            return track.seen_s - track.started_s >= FAIR_CHANCE_S
        return self.attention.has_seen_enough and not track.doubt

    def is_due(self, time_s: float, is_search: bool) -> bool:
        """Whether to find the face again in this frame."""
        track, waited_s = self.track, time_s - self.tried_s
        if track.sightings == 1 and not track.missed:  # its speed is not known yet
            return waited_s >= QUICK_S / 2
        if self.attention.hurried and not track.missed and not self.passed_over:
            return waited_s >= QUICK_S
        resting = self.attention.settled and track.speed < RESTING_SPEED and not track.missed
        return is_search and waited_s >= (RESTING_S if resting else QUICK_S)

    def lacks_proof(self, time_s: float) -> bool:
        """Whether it may not be named now, for want of a recent sign of life."""
        liveness = self.track.liveness
        is_proven = liveness.verdict and time_s - liveness.examined_s <= PROOF_LASTS_S
        return self.sensor.scope.require_live and not (self.sensor.sees_depth or is_proven)

    def wants_sample(self, time_s: float) -> bool:
        if self.sensor.sees_depth or self.track.missed or self.passed_over:
            return False
        return self.track.liveness.is_due(self.track.face, time_s, self._awaits_life)

    def examine(self, frame: Frame) -> None:
        """For life. That is done more often than the face is found, and leaves its track alone."""
        track, liveness, now_s = self.track, self.track.liveness, frame.time_s
        if liveness.verdict and self._awaits_life and self.lacks_proof(now_s):
            track.liveness, self._has_lived = Liveness(liveness.watched_s), True
        elif self.wants_sample(now_s):
            face = track.expected(now_s)
            if track.seen_s < now_s and liveness.is_adrift:
                face = self.sensor.describer.finder.glance(frame, face) or face
            elif track.seen_s < now_s and now_s - liveness.examined_s < LOST_S:
                face = liveness.expected(now_s)
            liveness.examine(frame, face, self._awaits_life)
            if liveness.verdict and self.attention.advice.is_held:
                self.attention.hurry()

    def reconsider(self, visit: str | None) -> None:
        """It is due a look at once, and has this id in events from now on."""
        if visit != self.attention.advice.visit:  # it may be on someone else by now
            self.track.liveness, self._has_lived = Liveness(), False
        self.attention = self.attention.afresh(visit)

    def keep_sight(self, frame: Frame) -> None:
        """Until its first look, the best picture of the face stands for it."""
        face, best = self.track.face, self.best_sight
        worth = quality(face.pupils_px, face.turn_deg)
        if not self.attention.looks and (best is None or worth > BETTER_SIGHT * best.worth):
            self.best_sight = snapshots.take(frame, face, worth)

    def hold_until(self, time_s: float) -> None:
        """The face has stayed where it was up to this time."""
        self.track.halt(self.track.seen_s)
        moment, later_s = self.moment, max(0.0, time_s - self.moment.media_time)
        time = moment.time and moment.time + timedelta(seconds=later_s)
        media_time = round(moment.media_time + later_s, 3)
        self.moment = Moment(media_time=media_time, time=time, box=moment.box)

    @property
    def _awaits_life(self) -> bool:
        return self.sensor.scope.require_live and self.attention.advice.standing != "named"
