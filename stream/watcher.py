"""What a capture worker does with frames: search, follow, look, and tell the classifier.

It goes by media time and waits for each reply, so a recording gives the same events on every run.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

import cv2
import numpy as np

from canthus.gallery.describe.describer import SMALLEST_PUPILS_PX, Describer, Observation
from canthus.models.arrays import Floats, Mask
from canthus.models.errors import CanthusError, Reason
from canthus.models.face.frames import Frame
from canthus.models.face.frontal import to_frontal
from canthus.models.face.pose import Face
from canthus.models.face.regions import merge_faces, same_place
from canthus.models.rgd import RayModel, error_vector, ray_points_mm
from canthus.models.scoring.evidence import Doubt
from canthus.stream.attention import QUICK_S, RESTING_S, STEADY_S, Attention
from canthus.stream.messages import (
    Advice,
    AskModels,
    AskShortlist,
    Models,
    Moment,
    Refusal,
    Reply,
    Request,
    Shortlist,
    TellDeparture,
    TellLook,
)
from canthus.stream.motion import MotionGate
from canthus.stream.tracks import WALKING_S, Track, Tracker

Polygon = Sequence[Sequence[float]]
Expected = TypeVar("Expected", Shortlist, Models, Advice)

MODELS_HELD = 256
BODY_SEARCH_S = 1.0
"""How often the moving body under a tracked face is searched, for someone in front of it."""
SMALL_FRAME_PX = 640
"""Frames up to this wide are searched whole-size, to tell users that their faces are too small."""
SIDE_VIEW_DEG = 35.0
_HEAD, _BODY = (2.1, 2.4), (3.6, 12.0)
_DRAWN_RAYS_MM = ray_points_mm(24, 10, 5.0)


@dataclass(frozen=True)
class Scope:
    """Which faces of a camera count."""

    min_face_px: float = 0
    """Between the pupils. Smaller faces are never looked at; a larger value saves searching."""
    watch_zones: Sequence[Polygon] = ()
    """Corners as shares of the width and height. With none, the whole picture is watched."""
    ignore_zones: Sequence[Polygon] = ()

    def mask(self, shape: tuple[int, ...]) -> Mask:
        mask = np.full(shape, not self.watch_zones, np.uint8)
        for zones, value in ((self.watch_zones, 1), (self.ignore_zones, 0)):
            for zone in zones:
                cv2.fillPoly(mask, [(np.array(zone) * shape[::-1]).astype(np.int32)], (value,))
        return mask.astype(bool)


@dataclass(frozen=True)
class Overlay:
    """A track, for drawing."""

    track: str
    box: tuple[int, int, int, int]
    endocanthions_px: Floats | None
    rays_px: Floats | None
    """(rays, points, 2), a few of them."""
    label: str | None
    standing: str
    """As in `Advice`."""


@dataclass
class _Visit:
    moment: Moment
    attention: Attention = field(default_factory=Attention)
    tried_s: float = -math.inf
    passed_over: Reason | None = None
    last_look: Observation | None = None

    def recheck(self, event_id: str | None) -> None:
        self.attention = Attention(Advice(visit=event_id), self.attention.looks)


class Watcher:
    """For one source, whose frames come in order of time."""

    def __init__(
        self, describer: Describer, ask: Callable[[Request], Reply], scope: Scope | None = None
    ) -> None:
        self.skipped: Counter[Reason] = Counter()
        """How many faces left without a single look, and why."""
        self._describer, self._ask, self._scope = describer, ask, scope or Scope()
        self._smallest_px = max(self._scope.min_face_px, SMALLEST_PUPILS_PX)
        self._pause_scale = 1.0 if describer.name == "fused" else 0.5
        self._tracker = Tracker()
        self._visits: dict[Track, _Visit] = {}
        self._displaced: dict[Track, _Visit] = {}
        """Visits whose track passed to someone else. Their own face may yet be found again."""
        self._gate: MotionGate | None = None
        self._shape: tuple[int, ...] = ()
        self._now_s = self._searched_s = self._bodies_searched_s = -math.inf
        self._models: dict[str, RayModel] = {}
        self._revision = -1

    def see(self, frame: Frame, time: datetime | None = None) -> None:
        self._now_s = now_s = frame.time_s
        searching = now_s - self._searched_s >= STEADY_S
        due = [track for track in self._tracker.tracks if self._is_due(track, searching)]
        if not (searching or due):
            return
        if frame.grey.shape != self._shape:
            self._start(frame)
        faces = []
        for track in due:
            self._visits[track].tried_s = now_s
            if track.missed < 3 and (
                face := self._describer.finder.glance(frame, track.expected(now_s))
            ):
                faces.append(face)
        seen = self._tracker.update(self._in_scope(faces), due, now_s)
        if searching:
            found = self._in_scope(self._search(frame))
            seen += self._tracker.update(found, (), now_s)
        for track in seen:
            self._attend(
                track, frame, Moment(media_time=round(now_s, 3), time=time, box=track.face.box)
            )
        for track in [track for track in self._tracker.tracks if track.is_over(now_s)]:
            self._end(track)
        for track in [track for track in self._displaced if now_s - track.seen_s > WALKING_S]:
            self._depart(track, self._displaced.pop(track))

    def close(self) -> None:
        """The source has ended, and with it every visit."""
        while self._displaced:
            self._depart(*self._displaced.popitem())
        for track in list(self._tracker.tracks):
            self._end(track)

    def reconsider(self) -> None:
        """The gallery has changed, so every face in view is due another look."""
        self._models = {}
        for visit in self._visits.values():
            visit.recheck(visit.attention.advice.visit)

    def overlays(self) -> list[Overlay]:
        overlays = []
        for track, visit in self._visits.items():
            if not track.missed and (self._is_real(track) or visit.attention.advice.name):
                face, corners, rays = track.expected(self._now_s), None, None
                if look := visit.last_look:
                    marks = np.vstack(
                        [look.endocanthions_px, to_frontal(_DRAWN_RAYS_MM).reshape(-1, 2)]
                    )
                    offsets = look.frontal.to_frame(marks) - look.face.centre_px
                    marks = face.centre_px + offsets * face.pupils_px / look.face.pupils_px
                    corners, rays = marks[:2], marks[2:].reshape(_DRAWN_RAYS_MM.shape)
                advice = visit.attention.advice
                label = "unknown" if advice.standing == "unknown" else advice.name
                id = advice.visit or track.id
                overlays.append(Overlay(id, face.box, corners, rays, label, advice.standing))
        return overlays

    def _start(self, frame: Frame) -> None:
        self.close()
        self._shape = height, width = frame.grey.shape
        finder = self._describer.finder
        scale = min(
            1.0, finder.SEARCH_PUPILS_PX / max(self._smallest_px, finder.SMALLEST_SOUGHT_PX)
        )
        if not self._scope.min_face_px:
            scale = max(scale, min(1.0, SMALL_FRAME_PX / width))
        self._gate = MotionGate(height, width, scale, finder.SEARCH_PIXELS_PER_S)
        self._gate.watched = self._scope.mask(self._gate.watched.shape)

    def _is_due(self, track: Track, searching: bool) -> bool:
        visit = self._visits[track]
        waited_s = self._now_s - visit.tried_s
        if track.sightings == 1 and not track.missed:  # its speed is not known yet
            return waited_s >= QUICK_S / 2
        if visit.attention.hurried and not track.missed and not visit.passed_over:
            return waited_s >= QUICK_S
        resting = visit.attention.settled and track.speed < 3 and not track.missed
        return searching and waited_s >= (RESTING_S if resting else QUICK_S)

    def _search(self, frame: Frame) -> list[Face]:
        assert self._gate
        now_s, since_s, finder = self._now_s, self._searched_s, self._describer.finder
        held = [track for track in self._tracker.tracks if not track.missed]
        margins = _BODY
        if now_s - self._bodies_searched_s >= BODY_SEARCH_S:
            margins, self._bodies_searched_s = _HEAD, now_s
        known = [track.sweep(now_s, max(since_s, now_s - RESTING_S), *margins) for track in held]
        lost = [
            track.sweep(now_s, now_s, 2.5, 2.5)
            for track in self._tracker.tracks
            if track.missed in (1, 2)
        ]
        self._searched_s = now_s
        faces = []
        for region, scale in self._gate.plan(frame.grey, now_s, known, lost):
            faces += finder.search(frame, region, scale)
            if (
                coarse := 2.5 * finder.LARGEST_PUPILS_PX / min(region.width, region.height)
            ) < scale / 2:
                faces += finder.search(frame, region, coarse)
        for track in held if self._gate.upheaval else ():
            track.doubt = max(track.doubt, Doubt.CROSSED)
        expected = [track.expected(now_s) for track in held]

        def is_new(face: Face) -> bool:
            return not any(same_place(face, other) for other in expected)

        # A rough find may turn out to be a face that is held already.
        confirmed = [finder.confirm(frame, found) for found in merge_faces(faces) if is_new(found)]
        return [face for face in confirmed if face and is_new(face)]

    def _in_scope(self, faces: list[Face]) -> list[Face]:
        assert self._gate
        watched, kept = self._gate.watched, []
        for face in merge_faces(faces):
            x, y = face.centre_px / self._shape[::-1]
            if (
                0 <= x < 1
                and 0 <= y < 1
                and watched[int(y * watched.shape[0]), int(x * watched.shape[1])]
            ):
                kept.append(face)
        return kept

    def _attend(self, track: Track, frame: Frame, moment: Moment) -> None:
        visit = self._visits.setdefault(track, _Visit(moment, tried_s=self._now_s))
        face, before, visit.moment = track.face, visit.moment, moment
        visit.passed_over = None
        if face.pupils_px < self._smallest_px:
            visit.passed_over = Reason.TOO_SMALL
        elif face.turn_deg > self._describer.finder.MOST_TURN_DEG:
            visit.passed_over = Reason.TURNED_AWAY
        elif track.best_score < self._describer.finder.PHOTO_SCORE:
            visit.passed_over = Reason.NO_FACE
        if visit.passed_over or not visit.attention.wants(
            face, self._now_s, track.doubt, self._pause_scale
        ):
            return
        if face.turn_deg > SIDE_VIEW_DEG:  # a glance places its points poorly
            face = self._describer.finder.confirm(frame, face) or face
        visit_id = visit.attention.advice.visit
        # The mirror image errs a little differently, so every other look takes it.
        seen = self._describer.observe(frame, face, [(-1) ** visit.attention.looks])
        advice = self._tell(track, seen, moment)
        if advice.standing == "someone_else":
            visit.moment, velocity_px = before, track.velocity_px
            self._tracker.tracks.remove(track)
            self._displaced[track] = self._visits.pop(track)
            track = self._tracker.start(face, self._now_s)
            track.velocity_px, track.doubt = velocity_px, Doubt.CROSSED
            visit = self._visits[track] = _Visit(moment, tried_s=self._now_s)
            visit_id, advice = None, self._tell(track, seen, moment)
        track.doubt, visit.last_look = Doubt.NONE, seen
        visit.attention.looked(track.face, self._now_s, advice)
        for other, its in (self._visits | self._displaced).items():
            if other.id == advice.recheck:
                its.recheck(visit_id or track.id)

    def _tell(self, track: Track, seen: Observation, moment: Moment) -> Advice:
        look = self._describer.look(seen)
        ask = AskShortlist(matcher=self._describer.key, track=track.id, channels=look.channels)
        shortlist = self._expect(Shortlist, ask)
        if shortlist.revision != self._revision or len(self._models) > MODELS_HELD:
            self._models, self._revision = {}, shortlist.revision
        if missing := [id for id in shortlist.people if id not in self._models]:
            for id, arrays in self._expect(Models, AskModels(people=missing)).models.items():
                self._models[id] = RayModel.from_arrays(arrays)
        errors = {
            id: error_vector(seen.rays, self._models[id])
            for id in shortlist.people
            if id in self._models
        }
        request = TellLook(
            track=track.id,
            started_s=track.started_s,
            moment=moment,
            detail_px=look.detail_px,
            yaw_deg=look.yaw_deg,
            turn_deg=look.turn_deg,
            is_real=self._is_real(track),
            doubt=track.doubt,
            channels=look.channels,
            errors=errors,
        )
        return self._expect(Advice, request)

    def _is_real(self, track: Track) -> bool:
        """A pattern in a wall or a hand can pass for a face, but not clearly and again."""
        return track.sightings >= 3 and track.best_score >= self._describer.finder.SURE_SCORE

    def _end(self, track: Track) -> None:
        self._tracker.tracks.remove(track)
        self._depart(track, self._visits.pop(track))

    def _depart(self, track: Track, visit: _Visit) -> None:
        real = self._is_real(track)
        if real and not visit.attention.looks:
            self.skipped[visit.passed_over or Reason.TOO_SMALL] += 1
        if real or visit.attention.looks:
            reason = visit.passed_over if real else Reason.NO_FACE
            self._expect(
                Advice,
                TellDeparture(
                    track=track.id, started_s=track.started_s, moment=visit.moment, reason=reason
                ),
            )

    def _expect(self, kind: type[Expected], request: Request) -> Expected:
        reply = self._ask(request)
        if not isinstance(reply, kind):
            cause = reply.cause if isinstance(reply, Refusal) else "it sent the wrong kind of reply"
            raise CanthusError(f"the classifier cannot serve this worker: {cause}")
        return reply
