"""Faces in a depth camera's frames, found by their shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Frame, Still
from canthus.stream.attention import Attention
from canthus.stream.sensors.sensor import Measurement, Sensor, is_watched, zone_mask
from canthus.stream.tracks import Track, Tracker

if TYPE_CHECKING:
    from canthus.models.shape.depth_camera import DepthFrame

RECHECK_S = 1.0
"""How often a settled face is measured again, in case it has become someone else's."""
MOVED_MM, MOVED_SHARE = 40.0, 0.002
"""An empty scene is searched again once this share of its pixels has moved this far."""


@dataclass(frozen=True)
class DepthPicture:
    """A depth frame as a `Frame`. Without colour, what is nearer is brighter."""

    depth: "DepthFrame"
    time_s: float

    @cached_property
    def _still(self) -> Still:
        if self.depth.colour is not None:
            return Still.from_rgb(self.depth.colour)
        grey = np.interp(self.depth.depth_mm, [0, 1, 400, 2000], [0, 255, 255, 40])
        return Still.from_rgb(np.dstack([grey.astype(np.uint8)] * 3))

    @property
    def grey(self) -> Image:
        return self._still.grey

    def rgb(self, left: int, top: int, right: int, bottom: int, shrink: int = 1) -> Image:
        return self._still.rgb(left, top, right, bottom, shrink)


class DepthSensor(Sensor):
    """Takes a `DepthPicture` for each frame."""

    name, can_glance = "depth", False

    def start(self, height: int, width: int) -> None:
        self._watched = zone_mask(self.scope, (height, width))
        self._empty_mm: Floats | None = None

    def find(
        self, frame: Frame, tracker: Tracker, due: Sequence[Track], search: bool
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
