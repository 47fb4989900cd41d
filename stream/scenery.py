"""Keeps portraits, posters and paused screens from being tracked. Time is the frames' own.

A new face gets a track at once if the last picture shows that it has come. Any other is a fixture
until it moves: a person who was sitting there soon does, and a picture never.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Frame
from canthus.models.face.pose import Face
from canthus.models.face.regions import Finder, same_place
from canthus.models.face.stillness import Found, Imprint, backdrop, camera_move
from canthus.stream.attention import QUICK_S, STEADY_S
from canthus.stream.liveness import Liveness
from canthus.stream.tracks import MOST_TRACKS, Track, Tracker

PROBATION_S, RECHECK_S = 8.0, 2.0
"""A new fixture is watched closely for this long, and after that checked this seldom."""
NEW_VIEW_S = 10.0
"""For this long after the start or a change of light, a portrait may never have been in sight."""
SAME_LIKENESS, FAINT_LIKENESS = 0.7, 0.45
"""The correlation of the same pixels, and of the same when dim or partly hidden."""
LEAST_SHIFT, LEAST_GROWTH = 0.5, 0.04
"""In an imprint's pixels, and as a share. Noise, light and key frames do less to a picture."""
CAMERA_SLACK = 0.3
"""A face may be off the camera's movement by this share of it, being nearer than the room."""
DISPLACED_PUPILS, DISPLACED_GROWTH = 0.5, 1.4
"""A finder's points wander by less."""
BESIDE_PUPILS = 1.3
"""On a portrait that is half hidden, by less than this."""
DARK_LEVEL, DAZZLING_LEVEL = 30, 230
"""A face could have been there unseen, in a place that was darker or brighter than these."""
CHANGE_LEVELS, UPHEAVAL_SHARE, BUSY_SHARE = 20, 0.5, 0.15
"""Of the whole picture when the light or the view has changed, and of a place that is passed."""
FACE_PUPILS, PASSING_PUPILS = 1.0, 3.0
"""Half the side of each of those places."""


@dataclass(eq=False)
class _Fixture:
    imprint: Imprint
    room: Image
    """The backdrop of the imprint's picture."""
    found_at: Face
    since_s: float
    checked_s: float
    probation_ends_s: float
    has_held_still: bool = False
    is_hidden: bool = False
    liveness: Liveness = field(default_factory=Liveness)

    @property
    def face(self) -> Face:
        return self.imprint.face

    def is_on_probation(self, time_s: float) -> bool:
        return time_s < self.probation_ends_s

    def is_due(self, time_s: float) -> bool:
        pause_s = STEADY_S if self.is_hidden else QUICK_S
        is_young = time_s - self.since_s < STEADY_S
        return time_s - self.checked_s >= (QUICK_S / 2 if is_young else pause_s)


class Scenery:
    """For frames of one size."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._fixtures: list[_Fixture] = []
        self._pictures: list[Image] = []
        """Of the last two searches, the newer last."""
        self._new_view_s = -math.inf
        self._room: tuple[float, Image] = -math.inf, np.zeros((1, 1), np.uint8)

    @property
    def faces(self) -> list[Face]:
        """Those in sight that have held still."""
        return [one.face for one in self._fixtures if one.has_held_still and not one.is_hidden]

    def is_settled(self, time_s: float) -> bool:
        return not any(one.is_on_probation(time_s) for one in self._fixtures)

    def is_due(self, time_s: float) -> bool:
        """Whether `review` cannot wait for the next search."""
        return any(one.is_on_probation(time_s) and one.is_due(time_s) for one in self._fixtures)

    def remember(self, frame: Frame) -> None:
        """Call it after each search."""
        if not self._pictures or _is_upheaval(self._pictures[-1], frame.grey):
            self._new_view_s = frame.time_s
        self._pictures = [*self._pictures[-1:], frame.grey]

    def let_go(self) -> None:
        """Hold on to no decoder's frames, as none will come for a while."""
        self._pictures = [picture.copy() for picture in self._pictures[-1:]]

    def covers(self, frame: Frame, face: Face) -> bool:
        """Whether this find is a fixture, which no track may take."""
        return any(
            one.has_held_still and one.imprint.find(frame.grey).likeness_in_place >= SAME_LIKENESS
            for one in self._alert(face, frame.time_s)
        )

    def admits(self, frame: Frame, face: Face, tracker: Tracker) -> bool:
        """Whether a face that no track has taken may start one. If not, it is a fixture."""
        now_s = frame.time_s
        if self._alert(face, now_s):
            return False
        imprint = Imprint.of(frame.grey, face)
        if self._has_come(frame, imprint, tracker):
            return True
        fixture = _Fixture(imprint, self._backdrop(frame), face, now_s, now_s, now_s + PROBATION_S)
        fixture.liveness.examine(frame, face)
        self._fixtures = [*self._fixtures[1 - MOST_TRACKS :], fixture]
        return False

    def review(self, frame: Frame, tracker: Tracker) -> list[Track]:
        """Start a track for each fixture that turns out to move, and return those."""
        now_s, started = frame.time_s, []
        due = [one for one in self._fixtures if one.is_on_probation(now_s) and one.is_due(now_s)]
        shown = (one for one in self._fixtures if not one.is_hidden)
        oldest = min(shown, key=lambda one: one.checked_s, default=None)
        if oldest and oldest not in due and now_s - oldest.checked_s >= RECHECK_S:
            due.append(oldest)
        for fixture in due:
            fixture.checked_s = now_s
            face = self._check(frame, fixture, tracker)
            if face or (fixture.is_hidden and not fixture.has_held_still):
                self._fixtures.remove(fixture)
            if face and len(tracker.tracks) < MOST_TRACKS:
                started.append(track := tracker.start(face, now_s))
                if now_s - fixture.since_s < PROBATION_S:
                    track.started_s, track.liveness = fixture.since_s, fixture.liveness
        return started

    def _alert(self, face: Face, time_s: float) -> list[_Fixture]:
        """The fixtures where a face has just been found, which are then due a check."""
        here = [one for one in self._fixtures if not _is_displaced(face, one.face)]
        for one in here:
            one.checked_s, one.is_hidden = min(one.checked_s, time_s - RECHECK_S), False
        return here

    def _may_be_part(self, face: Face) -> bool:
        """A portrait that is half hidden is found beside its place, and at another size."""
        return any(
            abs(face.centre - one.face.centre) < BESIDE_PUPILS * one.face.pupils_px
            for one in self._fixtures
            if one.has_held_still
        )

    def _has_come(self, frame: Frame, imprint: Imprint, tracker: Tracker) -> bool:
        """It was elsewhere a moment ago, or its place was in plain view without it."""
        if not self._pictures:
            return False
        before, face = self._pictures[-1], imprint.face
        found = imprint.find(before)
        if found.likeness >= SAME_LIKENESS:
            return self._is_own_move(found, imprint, self._backdrop(frame), before, tracker)
        near, is_new_view = (
            _around(face, PASSING_PUPILS),
            frame.time_s - self._new_view_s < NEW_VIEW_S,
        )
        if is_new_view and _changed_share(before[near], self._pictures[0][near]) >= BUSY_SHARE:
            return False  # whoever has just moved may have uncovered it
        place = before[_around(face, FACE_PUPILS)]
        return (
            found.likeness_in_place < FAINT_LIKENESS
            and not self._may_be_part(face)
            and (not place.size or DARK_LEVEL < float(place.mean()) < DAZZLING_LEVEL)
            and not _is_upheaval(before, frame.grey)
        )

    def _check(self, frame: Frame, fixture: _Fixture, tracker: Tracker) -> Face | None:
        """Its face as it is now, if it has moved."""
        found = fixture.imprint.find(frame.grey)
        if found.likeness < SAME_LIKENESS:
            return self._check_changed(frame, fixture, tracker)
        fixture.is_hidden, face = False, Face(fixture.face.points_px + found.shift_px)
        if fixture.is_on_probation(frame.time_s):
            fixture.liveness.examine(frame, face)
        if fixture.liveness.verdict or self._is_own_move(
            found, fixture.imprint, fixture.room, frame.grey, tracker
        ):
            return self._untracked(frame, face, tracker)
        fixture.has_held_still = True
        if _is_displaced(face, fixture.face):  # the camera has been turned
            self._renew(frame, fixture, face)
        return None

    def _check_changed(self, frame: Frame, fixture: _Fixture, tracker: Tracker) -> Face | None:
        """It has turned or gone, or something is in front of it, or its light is another."""
        face = self._untracked(frame, fixture.face, tracker)
        home = fixture.face if fixture.has_held_still else fixture.found_at
        is_displaced = face is not None and _is_displaced(face, home)
        if face and is_displaced and not (fixture.has_held_still or self._may_be_part(face)):
            return face
        fixture.is_hidden = face is None or is_displaced
        if face and not is_displaced:
            fixture.liveness.examine(frame, face)
            if fixture.liveness.verdict:
                return face
            if face.score >= self._finder.SURE_SCORE or not fixture.has_held_still:
                self._renew(frame, fixture, face)
                if not fixture.is_on_probation(frame.time_s):
                    fixture.probation_ends_s = frame.time_s + RECHECK_S
        return None

    def _renew(self, frame: Frame, fixture: _Fixture, face: Face) -> None:
        fixture.imprint, fixture.room = Imprint.of(frame.grey, face), self._backdrop(frame)

    def _untracked(self, frame: Frame, near: Face, tracker: Tracker) -> Face | None:
        face = self._finder.follow(frame, near)
        held = (track.expected(frame.time_s) for track in tracker.tracks if not track.missed)
        return None if face is None or any(same_place(face, other) for other in held) else face

    def _is_own_move(
        self, found: Found, imprint: Imprint, room: Image, grey: Image, tracker: Tracker
    ) -> bool:
        """From the picture of the imprint and its room to another, and not by the camera's."""
        least_px = LEAST_SHIFT * imprint.pixel_px

        def is_beyond(shift_px: Floats, growth: float) -> bool:
            off_px = math.hypot(*(found.shift_px - shift_px)) - CAMERA_SLACK * math.hypot(*shift_px)
            off = abs(found.growth - growth) - CAMERA_SLACK * abs(growth)
            return off_px >= least_px or off >= LEAST_GROWTH

        others = [*(track.face for track in tracker.tracks), *(one.face for one in self._fixtures)]
        return is_beyond(np.zeros(2), 0) and is_beyond(
            *camera_move(room, grey, imprint.face, others)
        )

    def _backdrop(self, frame: Frame) -> Image:
        if self._room[0] != frame.time_s:
            self._room = frame.time_s, backdrop(frame.grey)
        return self._room[1]


def _is_displaced(face: Face, home: Face) -> bool:
    has_grown = abs(math.log(face.pupils_px / home.pupils_px)) >= math.log(DISPLACED_GROWTH)
    return has_grown or abs(face.centre - home.centre) >= DISPLACED_PUPILS * home.pupils_px


def _around(face: Face, pupils: float) -> tuple[slice, slice]:
    (x, y), reach = face.centre_px, pupils * face.pupils_px
    left, top, right, bottom = (
        max(0, int(e)) for e in (x - reach, y - reach, x + reach, y + reach)
    )
    return slice(top, bottom), slice(left, right)


def _is_upheaval(before: Image, after: Image) -> bool:
    return _changed_share(before[::32, ::32], after[::32, ::32]) >= UPHEAVAL_SHARE


def _changed_share(first: Image, second: Image) -> float:
    return float(np.mean(cv2.absdiff(first, second) > CHANGE_LEVELS)) if first.size else 0.0
