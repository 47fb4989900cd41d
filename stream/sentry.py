"""Tells whether anything has happened in a picture that a watcher should see.

It is given a few frames a second of a small stream, or key frames that are seconds apart. Parts
that never hold still, such as a tree or a clock, are learned, and count only when a face is there.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from canthus.gallery.describe.describer import Describer
from canthus.models.arrays import Mask
from canthus.models.face.frames import Frame
from canthus.models.face.regions import Region
from canthus.stream.attention import STEADY_S
from canthus.stream.capture.cameras import Scope
from canthus.stream.changes import NEARBY, ChangeDetector
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.sensors.sensor import zone_mask
from canthus.stream.tracks import Tracker

FEWEST_CELLS = 3
"""Side by side. It is less than a watcher asks for, whose cells may be finer."""
MOVED_SHARE = 0.1
"""Of the box of a face that is known to be there. A blink changes less."""
LINGERS_S = 1.1
"""A change counts as going on for this long, so that a clock's last digit never stops."""
RESTLESS_S, MOST_RESTLESS_S = 8.0, 16.0
"""How long a cell has to go on changing to be restless: longer than anyone takes to walk by."""
CALMING = 0.15
"""What a still second takes back of that. A tree is remembered for a minute between gusts."""
LONGEST_STEP_S = 2.5
"""The most that one frame vouches for, so that a few far apart cannot make a cell restless."""
HIDING_SHARE = 0.01
"""Of the picture. Someone can be wholly inside a restless part that is larger."""


class Sentry:
    """For one stream, whose frames come in order of time. It reads no clock."""

    def __init__(self, describer: Describer, scope: Scope) -> None:
        self._sensor = ColourSensor(describer, scope)
        self._size: tuple[int, ...] = ()
        self._seen_s = -math.inf
        self._remembers = False
        """Whether any cell has changed lately. If none has, a still frame teaches nothing."""
        self.may_hide_someone = False
        """Whether so much is restless that a face too small to find could pass in front of it."""

    def is_due(self, time_s: float) -> bool:
        return time_s - self._seen_s >= STEADY_S

    def is_stirred(self, frame: Frame, faces: Sequence[Region]) -> bool:
        """`faces` are those known to be there, in shares of the picture's width and height."""
        step_s, self._seen_s = min(frame.time_s - self._seen_s, LONGEST_STEP_S), frame.time_s
        if frame.grey.shape != self._size:
            self._start(*frame.grey.shape)
        changed = self._detector.changes(frame.grey)
        if not np.count_nonzero(changed):
            if self._remembers:
                self._learn(changed, step_s)
            return False
        height, width = self._size
        boxes = [Region(*np.multiply(face, (width, height, width, height))) for face in faces]
        for cells in map(self._detector.cells, boxes):
            if np.count_nonzero(changed[cells]) > MOVED_SHARE * changed[cells].size:
                return True
            changed[cells] = False
        is_novel = _has_cluster(changed & (self._restless_s < RESTLESS_S))
        self._learn(changed, step_s)
        return is_novel or (_has_cluster(changed) and self._shows_new_face(frame, boxes))

    def _start(self, height: int, width: int) -> None:
        self._size, self._detector = (height, width), ChangeDetector(height, width)
        self._detector.watched = zone_mask(self._sensor.scope, self._detector.shape)
        self._lingers_s = np.zeros(self._detector.shape, np.float32)
        self._restless_s = np.zeros(self._detector.shape, np.float32)
        self._sensor.start(height, width)

    def _learn(self, changed: Mask, step_s: float) -> None:
        self._lingers_s -= step_s
        self._lingers_s[cv2.dilate(changed.view(np.uint8), NEARBY).view(bool)] = LINGERS_S
        self._restless_s -= CALMING * step_s
        self._restless_s[self._lingers_s > 0] += (1 + CALMING) * step_s
        np.clip(self._restless_s, 0, MOST_RESTLESS_S, out=self._restless_s)
        restless = int(np.count_nonzero(self._restless_s >= RESTLESS_S))
        self.may_hide_someone = restless > HIDING_SHARE * changed.size
        self._remembers = bool(self._restless_s.max() > 0)

    def _shows_new_face(self, frame: Frame, boxes: Sequence[Region]) -> bool:
        found = [track.face for track in self._sensor.find(frame, Tracker(), (), search=True)]
        return any(
            face.score >= self._sensor.describer.finder.PHOTO_SCORE
            and not any(_holds(box, *face.centre_px) for box in boxes)
            for face in found
        )


def _has_cluster(cells: Mask) -> bool:
    counts = cv2.boxFilter(cells.view(np.uint8), -1, NEARBY.shape, normalize=False)
    return bool(counts.max() >= FEWEST_CELLS)


def _holds(box: Region, x: float, y: float) -> bool:
    return box.left <= x <= box.right and box.top <= y <= box.bottom
