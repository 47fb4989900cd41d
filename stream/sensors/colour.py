"""Faces in ordinary video: searched for where something moved, and followed by glances."""

import math
from collections.abc import Sequence

from canthus.gallery.describe.describer import SMALLEST_PUPILS_PX
from canthus.models.errors import Reason
from canthus.models.face.frames import Frame
from canthus.models.face.pose import Face
from canthus.models.face.regions import merge_faces, same_place
from canthus.models.options import MatcherName
from canthus.models.scoring.evidence import Doubt
from canthus.stream.attention import RESTING_S, Attention
from canthus.stream.motion import MotionGate
from canthus.stream.scenery import Scenery
from canthus.stream.sensors.sensor import Measurement, Sensor, is_watched, zone_mask
from canthus.stream.tracks import MOST_MISSES, Track, Tracker

BODY_SEARCH_S = 1.0
"""How often the moving body under a tracked face is searched, for someone in front of it."""
SMALL_FRAME_PX = 640
"""Frames up to this wide are searched whole-size, to tell users that their faces are too small."""
SIDE_VIEW_DEG = 35.0
"""Past this turn, a glance places a face's points too poorly for a look."""
_HEAD, _BODY, _AROUND = (2.1, 2.4), (3.6, 12.0), (2.5, 2.5)
"""Margins to the sides of a face and below it, in pupil distances."""


class ColourSensor(Sensor):
    name, can_glance, sees_depth = "colour", True, False
    _searched_s = _bodies_searched_s = -math.inf

    def start(self, height: int, width: int) -> None:
        finder = self.describer.finder
        sought_px = max(self.scope.min_face_px, SMALLEST_PUPILS_PX, finder.SMALLEST_SOUGHT_PX)
        scale = finder.SEARCH_PUPILS_PX / sought_px
        if not self.scope.min_face_px:
            scale = max(scale, SMALL_FRAME_PX / width)
        self._gate = MotionGate(height, width, min(scale, 1.0), finder.SEARCH_PIXELS_PER_S)
        self._gate.watched = zone_mask(self.scope, self._gate.watched.shape)

    @property
    def owes_search(self) -> bool:
        return self._gate.owes_search

    def find(
        self,
        frame: Frame,
        tracker: Tracker,
        due: Sequence[Track],
        search: bool,
        scenery: Scenery | None = None,
    ) -> list[Track]:
        def update(faces: list[Face], sought: Sequence[Track]) -> list[Track]:
            faces = [
                one for one in merge_faces(faces) if is_watched(one, frame, self._gate.watched)
            ]
            if scenery is None:
                return tracker.update(faces, sought, now_s)
            faces = [one for one in faces if not scenery.covers(frame, one)]
            return tracker.update(
                faces, sought, now_s, lambda one: scenery.admits(frame, one, tracker)
            )

        now_s, glance = frame.time_s, self.describer.finder.glance
        glanced = [glance(frame, t.expected(now_s)) for t in due if t.missed < MOST_MISSES]
        seen = update([face for face in glanced if face], due)
        return seen + update(self._search(frame, tracker.tracks), ()) if search else seen

    def _search(self, frame: Frame, tracks: Sequence[Track]) -> list[Face]:
        now_s, finder = frame.time_s, self.describer.finder
        since_s, self._searched_s = max(self._searched_s, now_s - RESTING_S), now_s
        margins = _BODY
        if now_s - self._bodies_searched_s >= BODY_SEARCH_S:
            margins, self._bodies_searched_s = _HEAD, now_s
        held = [track for track in tracks if not track.missed]
        known = [track.sweep(now_s, since_s, *margins) for track in held]
        lost = [t.sweep(now_s, now_s, *_AROUND) for t in tracks if 0 < t.missed < MOST_MISSES]
        faces = []
        for region, scale in self._gate.plan(frame.grey, now_s, known, lost):
            faces += finder.search(frame, region, scale)
            coarse = 2.5 * finder.LARGEST_PUPILS_PX / min(region.width, region.height)
            if coarse < scale / 2:  # a face that fills the region is too large for the first search
                faces += finder.search(frame, region, coarse)
        for track in held if self._gate.upheaval else ():
            track.doubt = max(track.doubt, Doubt.CROSSED)
        expected = [track.expected(now_s) for track in held]

        def is_new(face: Face) -> bool:
            return not any(same_place(face, other) for other in expected)

        # A rough find may turn out to be a face that is held already.
        confirmed = [finder.confirm(frame, found) for found in merge_faces(faces) if is_new(found)]
        return [face for face in confirmed if face and is_new(face)]

    def passes_over(self, track: Track) -> Reason | None:
        if track.face.pupils_px < max(self.scope.min_face_px, SMALLEST_PUPILS_PX):
            return Reason.TOO_SMALL
        if track.face.turn_deg > self.describer.finder.MOST_TURN_DEG:
            return Reason.TURNED_AWAY
        return Reason.NO_FACE if track.best_score < self.describer.finder.PHOTO_SCORE else None

    def is_real(self, track: Track) -> bool:
        """A pattern in a wall or a hand can pass for a face, but not clearly and again."""
        return track.sightings >= 3 and track.best_score >= self.describer.finder.SURE_SCORE

    def wants(self, attention: Attention, track: Track) -> bool:
        pause_scale = 1.0 if self.describer.name is MatcherName.FUSED else 0.5
        return attention.wants(track.face, track.seen_s, track.doubt, pause_scale)

    def measure(self, frame: Frame, track: Track, looks: int) -> Measurement:
        face = track.face
        if face.turn_deg > SIDE_VIEW_DEG:
            face = self.describer.finder.confirm(frame, face) or face
        # The mirror image errs a little differently, so every other look takes it.
        seen = self.describer.observe(frame, face, [(-1) ** looks])
        look = self.describer.look(seen)
        return Measurement(look.arrays(), seen, look.weight)
