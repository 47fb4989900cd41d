"""What a worker does with one camera's frames: search, follow, look, and tell the classifier.

A watcher does no I/O and reads no clock. It takes a frame, yields that frame's requests one by one,
and is sent each reply. So a recording gives the same events however late the replies come.
"""

import math
from collections import Counter
from collections.abc import Generator
from datetime import datetime
from typing import Any

import numpy as np

from canthus.models.errors import Reason
from canthus.models.face.frames import Frame
from canthus.models.rgd import error_vector
from canthus.models.scoring.evidence import Doubt
from canthus.stream import messages
from canthus.stream.attention import QUICK_S, STEADY_S
from canthus.stream.followed import Followed
from canthus.stream.held_models import HeldModels
from canthus.stream.liveness import warm_up
from canthus.stream.messages import Advice, Exchange, Moment, Request
from canthus.stream.overlay import Overlay
from canthus.stream.pictures import snapshots
from canthus.stream.scenery import Scenery
from canthus.stream.sensors.sensor import Measurement, Sensor
from canthus.stream.tracks import LOST_S, Track, Tracker

UNDECIDED_AFTER_S = 2.0
"""A face that is large enough for this long without a verdict is reported while it is there."""
GAP_PERIODS, LONGEST_GAP_S = 3.0, 15.0
"""A pause of this many frame periods is a gap. Visits last through one of up to this length."""


class Watcher:
    """For one source, whose frames come in order of time. Finish each exchange before the next."""

    def __init__(
        self,
        sensor: Sensor,
        skipped: Counter[Reason] | None = None,
        *,
        is_live: bool = False,
        models: HeldModels | None = None,
    ) -> None:
        """Only a live one tells of faces that stay undecided."""
        self.takes_snapshots, self._is_live = False, is_live
        self.skipped = Counter() if skipped is None else skipped
        """How many faces left without a single look, and why."""
        self._sensor, self._tracker = sensor, Tracker()
        self._followed: dict[Track, Followed] = {}
        self._shape: tuple[int, ...] = ()
        self._now_s = self._searched_s = -math.inf
        self._period_s, self._has_waited = 0.0, False
        self._scenery, self._models = Scenery(sensor.describer.finder), models or HeldModels()
        warm_up()

    def is_search_due(self, time_s: float) -> bool:
        return time_s - self._searched_s >= STEADY_S

    @property
    def is_at_rest(self) -> bool:
        """Whether it needs no more frames until the picture changes. See `wait`."""
        is_searched = bool(self._shape) and not self._sensor.owes_search
        is_searched = is_searched and self._scenery.is_settled(self._now_s)
        return is_searched and all(one.is_at_rest for one in self._faces())

    @property
    def boxes(self) -> list[tuple[int, int, int, int]]:
        """Of every face that is in sight, but for scenery."""
        return [track.face.box for track in self._tracker.tracks if not track.missed]

    @property
    def has_visits(self) -> bool:
        return bool(self._followed)

    def wait(self, time_s: float) -> Exchange:
        """In place of frames: the picture has not changed up to this time."""
        if not self._has_waited:
            self._scenery.let_go()
        self._now_s, self._has_waited = time_s, True
        for track in self._tracker.tracks:
            if not track.missed:
                self._followed[track].hold_until(time_s)
                if self._sensor.is_real(track):
                    yield from self._tell_if_overdue(track)
        for track in self._tracker.take_ended(time_s):
            yield from self._depart(track)

    def see(self, frame: Frame, time: datetime | None = None) -> Exchange:
        yield from self._resume(frame.time_s)
        self._now_s = now_s = frame.time_s
        search, faces = self.is_search_due(now_s), self._faces()
        due = [one.track for one in faces if self._sensor.can_glance and one.is_due(now_s, search)]
        is_sampled = self._scenery.is_due(now_s) or any(one.wants_sample(now_s) for one in faces)
        if not (search or due or is_sampled):
            return
        if frame.grey.shape != self._shape:
            self._resize(frame.grey.shape)
            due, search = list(self._tracker.tracks), True
        for track in due:
            self._followed[track].tried_s = now_s
        seen = self._sensor.find(frame, self._tracker, due, search, self._scenery)
        seen += self._scenery.review(frame, self._tracker)
        if search:
            self._searched_s = now_s
            self._scenery.remember(frame)
        for track in seen:
            moment = Moment(media_time=round(now_s, 3), time=time, box=track.face.box)
            yield from self._attend(track, frame, moment)
        for one in self._faces():
            one.examine(frame)
        for track in self._tracker.take_ended(now_s):
            yield from self._depart(track)

    def close(self) -> Exchange:
        """The source has ended, and with it every visit. Any further frame starts afresh."""
        self._tracker, self._shape, self._searched_s = Tracker(), (), -math.inf
        self._scenery = Scenery(self._sensor.describer.finder)
        for track in list(self._followed):
            yield from self._depart(track)

    def reconsider(self) -> None:
        """The gallery has changed, so every face in view is due another look."""
        for followed in self._followed.values():
            followed.reconsider(followed.attention.advice.visit)

    def overlays(self) -> list[Overlay]:
        """Of the visits in sight."""
        overlays = []
        for one in self._faces():
            track, advice = one.track, one.attention.advice
            if not track.missed and (self._sensor.is_real(track) or advice.name):
                face = track.expected(self._now_s)
                overlays.append(Overlay.of(track, face, advice, one.last_look, one.live))
        return overlays

    def scenery_overlays(self) -> list[Overlay]:
        return [Overlay.of_scenery(face) for face in self._scenery.faces]

    def _faces(self) -> list[Followed]:
        """Of the tracks that still take faces."""
        return [self._followed[track] for track in self._tracker.tracks]

    def _resume(self, time_s: float) -> Exchange:
        """Carry the tracks over a wait, or a gap in the frames."""
        pause_s = time_s - self._now_s
        is_gap = pause_s > max(LOST_S, GAP_PERIODS * self._period_s)
        if self._has_waited:
            for track in self._tracker.tracks:
                if not track.missed:
                    track.halt(time_s - QUICK_S)
        elif self._shape:
            self._period_s = pause_s
        self._has_waited = False
        if is_gap and pause_s > LONGEST_GAP_S:
            yield from self.close()
        elif is_gap:
            self._tracker.interrupt(time_s - QUICK_S, Doubt.LOST, np.ones(2))

    def _resize(self, shape: tuple[int, ...]) -> None:
        if self._shape:
            stretch = np.divide(shape, self._shape)[::-1]
            self._tracker.interrupt(self._now_s - QUICK_S, Doubt.CROSSED, stretch)
        self._shape, self._scenery = shape, Scenery(self._sensor.describer.finder)
        self._sensor.start(*shape)

    def _attend(self, track: Track, frame: Frame, moment: Moment) -> Exchange:
        followed = self._followed.setdefault(
            track, Followed(track, self._sensor, moment, self._now_s)
        )
        followed.passed_over = self._sensor.passes_over(track)
        if not followed.passed_over and self._sensor.wants(followed.attention, track):
            look = self._sensor.measure(frame, track, followed.attention.looks)
            snapshot = self._snapshot(frame, look)
            advice = yield from self._tell(track, look, moment, snapshot)
            if advice.standing == "someone_else":
                track, advice = yield from self._pass_on(track, look, moment, snapshot)
                followed = self._followed[track]
            track.doubt, followed.last_look, followed.best_sight = Doubt.NONE, look, None
            followed.attention.looked(track.face, self._now_s, advice)
            for other, its in self._followed.items() if advice.recheck else ():
                if other.id in advice.recheck:
                    its.reconsider(advice.recheck[other.id])
        followed.moment = moment
        if self._sensor.is_real(track):
            if self.takes_snapshots:
                followed.keep_sight(frame)
            yield from self._tell_if_overdue(track)

    def _pass_on(
        self, track: Track, look: Measurement, moment: Moment, snapshot: snapshots.Snapshot | None
    ) -> Generator[Request, Any, tuple[Track, Advice]]:
        """Give a face to the track that it was taken from, if it proves that, or to a new one."""
        for rival in self._tracker.rivals(track):
            if not self._followed[rival].attention.looks:
                continue
            doubt, rival.doubt = rival.doubt, Doubt.LOST
            advice = yield from self._tell(rival, look, moment, snapshot)
            if advice.standing != "someone_else":
                return self._tracker.split(track, rival), advice
            rival.doubt = doubt
        track = self._tracker.split(track)
        self._followed[track] = Followed(track, self._sensor, moment, self._now_s)
        return track, (yield from self._tell(track, look, moment, snapshot))

    def _snapshot(self, frame: Frame, look: Measurement) -> snapshots.Snapshot | None:
        if not (self.takes_snapshots and look.seen):
            return None
        return snapshots.take(frame, look.seen.face, look.worth)

    def _tell_if_overdue(self, track: Track) -> Exchange:
        followed = self._followed[track]
        if not self._is_live or followed.passed_over is Reason.TOO_SMALL:
            return
        if followed.overdue_s is None:
            followed.overdue_s = self._now_s + UNDECIDED_AFTER_S
        if self._now_s >= followed.overdue_s and not followed.attention.settled:
            followed.overdue_s = math.inf
            yield messages.TellWaiting(**self._about(track, followed.moment, followed.best_sight))

    def _tell(
        self,
        track: Track,
        measured: Measurement,
        moment: Moment,
        snapshot: snapshots.Snapshot | None,
    ) -> Generator[Request, Any, Advice]:
        errors = {}
        if measured.seen:
            models = yield from self._models.shortlisted(track.id, measured.look)
            errors = {id: error_vector(measured.seen.rays, model) for id, model in models.items()}
        advice: Advice = yield messages.TellLook(
            **self._about(track, moment, snapshot),
            is_real=self._sensor.is_real(track),
            doubt=track.doubt,
            lacks_proof=self._followed[track].lacks_proof(self._now_s),
            gone_before=[
                t.id for t in self._tracker.tracks if t.missed and t.seen_s < track.started_s
            ],
            look=measured.look,
            errors=errors,
        )
        return advice

    def _depart(self, track: Track) -> Exchange:
        followed, is_real = self._followed[track], self._sensor.is_real(track)
        about = self._about(track, followed.moment, followed.best_sight)
        del self._followed[track]
        if is_real and not followed.attention.looks:
            self.skipped[followed.passed_over or Reason.TOO_SMALL] += 1
        if is_real or followed.attention.looks:
            reason = followed.passed_over if is_real else Reason.NO_FACE
            yield messages.TellDeparture(**about, reason=reason)

    def _about(
        self, track: Track, moment: Moment, snapshot: snapshots.Snapshot | None
    ) -> dict[str, Any]:
        about = {"sensor": self._sensor.name, "track": track.id, "started_s": track.started_s}
        return about | {"moment": moment, "snapshot": snapshot, "live": self._followed[track].live}
