"""Faces in a depth camera's frames, found by their shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from canthus.models.arrays import Floats
from canthus.models.face.frames import Frame, Still
from canthus.stream.attention import Attention
from canthus.stream.scenery import Scenery
from canthus.stream.sensors.sensor import Measurement, Sensor, is_watched, zone_mask
from canthus.stream.tracks import Track, Tracker

if TYPE_CHECKING:
    from canthus.models.shape.depth_camera import DepthFrame

RECHECK_S = 1.0
"""How often a settled face is measured again, in case it has become someone else's."""
MOVED_MM, MOVED_SHARE = 40.0, 0.002
"""An empty scene is searched again once this share of its pixels has moved this far."""


@dataclass(frozen=True, kw_only=True)
class DepthPicture(Still):
    """A depth frame, and a picture of it. Without colour, what is nearer is brighter."""

    depth: DepthFrame

    @classmethod
    def of(cls, depth: DepthFrame, time_s: float) -> DepthPicture:
        if (image := depth.colour) is None:
            grey = np.interp(depth.depth_mm, [0, 1, 400, 2000], [0, 255, 255, 40])
            image = np.dstack([grey.astype(np.uint8)] * 3)
        return cls(**vars(Still.from_rgb(image, time_s)), depth=depth)


class DepthSensor(Sensor):
    """Takes a `DepthPicture` for each frame."""

    name, can_glance, sees_depth = "depth", False, True

    def start(self, height: int, width: int) -> None:
        self._watched = zone_mask(self.scope, (height, width))
        self._empty_mm: Floats | None = None

    def find(
        self,
        frame: Frame,
        tracker: Tracker,
        due: Sequence[Track],
        search: bool,
        scenery: Scenery | None = None,
    ) -> list[Track]:
        from canthus.gallery.describe.scan_probes import surfaces_in  # only depth pays to load it

        assert isinstance(frame, DepthPicture)
        now, before = frame.depth.depth_mm[::4, ::4], self._empty_mm
        if before is not None and np.mean((abs(now - before) > MOVED_MM) & (now > 0)) < MOVED_SHARE:
            return []
        self._found = {id(one.face): one for one in surfaces_in(frame.depth)}
        faces = [one.face for one in self._found.values() if one.face]
        faces = [face for face in faces if is_watched(face, frame, self._watched)]
        self._empty_mm = None if faces or tracker.tracks else now
        return tracker.update(faces, list(tracker.tracks), frame.time_s)

    def wants(self, attention: Attention, track: Track) -> bool:
        """Finding a face is most of the cost, and every look cancels more of the sensor's noise."""
        is_due = track.seen_s - attention.looked_s >= RECHECK_S
        return is_due or bool(track.doubt) or not attention.settled

    def measure(self, frame: Frame, track: Track, looks: int) -> Measurement:
        return Measurement(self._found[id(track.face)].probe(self.describer).arrays())
