"""All that a watcher needs to know of a kind of camera."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.gallery.describe.describer import Describer, Observation
from canthus.models.arrays import Arrays, Mask
from canthus.models.errors import Reason
from canthus.models.face.frames import Frame
from canthus.models.face.pose import Face
from canthus.stream.attention import Attention
from canthus.stream.capture.cameras import Scope
from canthus.stream.messages import SensorName
from canthus.stream.scenery import Scenery
from canthus.stream.tracks import Track, Tracker


@dataclass(frozen=True)
class Measurement:
    look: Arrays
    """What crosses the bus."""
    seen: Observation | None = None
    """Of a face in colour, which gives error vectors too."""
    worth: float = 0.0
    """How much it counts, by its detail and pose."""


class Sensor(ABC):
    """For one source, whose frames come in order of time."""

    name: SensorName
    can_glance: bool
    """Whether it can find a tracked face again, between searches, for less than a search costs."""
    sees_depth: bool
    """Whether it finds faces by their shape, so that none of them is a picture."""

    def __init__(self, describer: Describer, scope: Scope | None = None) -> None:
        self.describer, self.scope = describer, scope or Scope()

    @abstractmethod
    def start(self, height: int, width: int) -> None:
        """The frames are of this size from now on."""

    @abstractmethod
    def find(
        self,
        frame: Frame,
        tracker: Tracker,
        due: Sequence[Track],
        search: bool,
        scenery: Scenery | None = None,
    ) -> list[Track]:
        """Follow the `due` tracks, and look for new faces if `search`. Returns the tracks seen.

        Faces that `scenery` holds back get no track.
        """

    @abstractmethod
    def wants(self, attention: Attention, track: Track) -> bool:
        """Whether a track that has just been seen is worth measuring."""

    @abstractmethod
    def measure(self, frame: Frame, track: Track, looks: int) -> Measurement:
        """Of a track that has just been seen, and has had `looks` before."""

    @property
    def owes_search(self) -> bool:
        """Whether more frames of an unchanged picture might show a face that it has not found."""
        return False

    def passes_over(self, track: Track) -> Reason | None:
        """Why the track's face is of no use at present, if it is not."""
        return Reason.TOO_SMALL if track.face.pupils_px < self.scope.min_face_px else None

    def is_real(self, track: Track) -> bool:
        """Whether the track has been seen well enough to be a face at all."""
        return True


def zone_mask(scope: Scope, shape: tuple[int, ...]) -> Mask:
    """The cells that are watched, of a grid laid over the picture."""
    mask = np.full(shape, not scope.watch_zones, np.uint8)
    for zones, value in ((scope.watch_zones, 1), (scope.ignore_zones, 0)):
        for zone in zones:
            cv2.fillPoly(mask, [(np.array(zone) * shape[::-1]).astype(np.int32)], (value,))
    return mask.astype(bool)


def is_watched(face: Face, frame: Frame, mask: Mask) -> bool:
    x, y = face.centre_px / frame.grey.shape[::-1]
    return 0 <= x < 1 and 0 <= y < 1 and bool(mask[int(y * len(mask)), int(x * mask.shape[1])])
