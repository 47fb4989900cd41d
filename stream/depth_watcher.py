"""What a capture worker does with depth frames: find faces, follow them, tell the classifier."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.scan_probes import FoundSurface, surfaces_in
from canthus.models.arrays import Floats
from canthus.models.errors import CanthusError
from canthus.models.rgd import ray_points_mm
from canthus.models.scoring.evidence import Doubt
from canthus.models.shape.depth_camera import DepthFrame
from canthus.stream.attention import STEADY_S
from canthus.stream.messages import (
    Advice,
    Moment,
    Picture,
    Reply,
    Request,
    TellDeparture,
    TellScan,
)
from canthus.stream.tracks import Track, Tracker
from canthus.stream.watcher import Overlay

RECHECK_S = 1.0
"""How often a settled face is described again, in case it has become someone else's."""
MOVED_MM, MOVED_SHARE = 40.0, 0.002
"""An empty scene is searched again once this share of its pixels has moved this far."""


@dataclass
class _Visit:
    moment: Moment
    advice: Advice
    looked_s: float = -math.inf


class DepthWatcher:
    """For one source, whose frames come in order of time."""

    def __init__(self, describer: Describer, ask: Callable[[Request], Reply]) -> None:
        self._describer, self._ask = describer, ask
        self._tracker = Tracker()
        self._visits: dict[Track, _Visit] = {}
        self._searched_s = -math.inf
        self._empty_mm: Floats | None = None

    def wants(self, time_s: float) -> bool:
        """Whether a frame at this time is worth reading."""
        return time_s - self._searched_s >= STEADY_S

    def see(self, frame: DepthFrame, time_s: float) -> None:
        self._searched_s = time_s
        found = {id(one.face): one for one in self._search(frame)}
        faces = [one.face for one in found.values() if one.face]
        for track in self._tracker.update(faces, list(self._tracker.tracks), time_s):
            moment = Moment(media_time=round(time_s, 3), time=None, box=track.face.box)
            self._attend(track, found[id(track.face)], moment)
        for track in [track for track in self._tracker.tracks if track.is_over(time_s)]:
            self._end(track)

    def close(self) -> None:
        """The source has ended, and with it every visit."""
        for track in list(self._tracker.tracks):
            self._end(track)

    def overlays(self) -> list[Overlay]:
        overlays = []
        for track, visit in self._visits.items():
            if not track.missed:
                face, advice = track.face, visit.advice
                rays = face.project(np.pad(ray_points_mm(24, 10, 5.0), ((0, 0), (0, 0), (0, 1))))
                label = "unknown" if advice.standing == "unknown" else advice.name
                overlays.append(Overlay(track.id, face.box, None, rays, label, advice.standing))
        return overlays

    def _search(self, frame: DepthFrame) -> list[FoundSurface]:
        now, before = frame.depth_mm[::4, ::4], self._empty_mm
        if before is not None and before.shape == now.shape:
            moved = (np.abs(now - before) > MOVED_MM) & (now > 0)
            if moved.mean() < MOVED_SHARE:
                return []
        found = surfaces_in(frame)
        self._empty_mm = None if found or self._tracker.tracks else now
        return found

    def _attend(self, track: Track, found: FoundSurface, moment: Moment) -> None:
        visit = self._visits.setdefault(track, _Visit(moment, Advice()))
        settled = visit.advice.standing in ("named", "unknown") and not track.doubt
        if settled and moment.media_time - visit.looked_s < RECHECK_S:
            visit.moment = moment
            return
        probe = found.probe(self._describer)
        request = TellScan(
            track=track.id,
            started_s=track.started_s,
            moment=moment,
            template=probe.template.arrays(),
            is_coarse=probe.is_coarse,
            picture=Picture(**vars(probe.look)) if probe.look else None,
        )
        advice = self._advice(request)
        if advice.standing == "someone_else":
            self._end(track)
            track = self._tracker.start(track.face, track.seen_s)
            restarted = {"track": track.id, "started_s": track.started_s}
            advice = self._advice(request.model_copy(update=restarted))
        track.doubt = Doubt.NONE
        self._visits[track] = _Visit(moment, advice, moment.media_time)

    def _end(self, track: Track) -> None:
        self._tracker.tracks.remove(track)
        moment = self._visits.pop(track).moment
        self._advice(
            TellDeparture(track=track.id, started_s=track.started_s, moment=moment, reason=None)
        )

    def _advice(self, request: Request) -> Advice:
        if not isinstance(reply := self._ask(request), Advice):
            raise CanthusError("the classifier cannot serve depth frames; give both one release")
        return reply
