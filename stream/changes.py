"""Which parts of a picture have changed, on a thumbnail."""

import math

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image, Mask
from canthus.models.face.regions import Region

THUMBNAIL_WIDTH = 256
CHANGE_LEVELS = 12
MOST_GAIN = 1.6
"""How many times brighter or darker a room may get before it counts as showing other things."""
NEARBY = np.ones((5, 5), np.uint8)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class ChangeDetector:
    """For frames of one size."""

    def __init__(self, height: int, width: int) -> None:
        self.cell_px = max(2, 2 ** math.ceil(math.log2(max(height, width) / THUMBNAIL_WIDTH)))
        self.shape = (max(1, height // self.cell_px), max(1, width // self.cell_px))
        self.watched: Mask = np.ones(self.shape, bool)
        self._reference: Image | None = None

    def changes(self, grey: Image) -> Mask:
        """The cells that differ from how they last looked. Everything, at first.

        A cell is compared with its neighbours too, so a swaying camera or branch is no change,
        and the light of the whole room is taken out.
        """
        rows, columns = self.shape
        sampled = cv2.resize(
            grey[: rows * self.cell_px, : columns * self.cell_px], (2 * columns, 2 * rows)
        )
        now = cv2.resize(sampled, (columns, rows), interpolation=cv2.INTER_AREA)
        if self._reference is None:
            self._refer_to(now)
            return self.watched.copy()
        ratios = self._light / _light(now)
        ratios.partition(middle := len(ratios) // 2)
        if not 1 / MOST_GAIN < (gain := float(ratios[middle])) < MOST_GAIN:
            self._refer_to(now)
            return self.watched.copy()
        levelled = cv2.convertScaleAbs(now, alpha=gain)
        changed: Mask = (cv2.inRange(levelled, *self._bounds) == 0) & self.watched
        if np.count_nonzero(changed):
            near = cv2.dilate(changed.view(np.uint8), NEARBY)
            self._refer_to(cv2.copyTo(levelled, near, self._reference))
        return changed

    def _refer_to(self, thumbnail: Image) -> None:
        """Most frames change nothing, so what they are compared with is worked out here."""
        self._reference, self._light = thumbnail, _light(thumbnail)
        slack = np.full_like(thumbnail, CHANGE_LEVELS)
        self._bounds = (
            cv2.subtract(cv2.erode(thumbnail, _NEIGHBOURS), slack),
            cv2.add(cv2.dilate(thumbnail, _NEIGHBOURS), slack),
        )

    def cells(self, region: Region) -> tuple[slice, slice]:
        left, top, right, bottom = (max(0, round(edge / self.cell_px)) for edge in region)
        return slice(top, bottom), slice(left, right)


def _light(thumbnail: Image) -> Floats:
    """Levels from all over it, none of them zero."""
    return (thumbnail[::8, ::8] + np.float32(1)).ravel()
