"""Which parts of a picture have changed, on a thumbnail."""

import math

import cv2
import numpy as np

from canthus.models.arrays import Image, Mask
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
            self._reference = now
            return self.watched.copy()
        ratios = (self._reference[::8, ::8].ravel() + np.float32(1)) / (
            now[::8, ::8].ravel() + np.float32(1)
        )
        gain = float(np.partition(ratios, len(ratios) // 2)[len(ratios) // 2])
        if not 1 / MOST_GAIN < gain < MOST_GAIN:
            self._reference = now
            return self.watched.copy()
        levelled = cv2.convertScaleAbs(now, alpha=gain)
        above = cv2.subtract(levelled, cv2.dilate(self._reference, _NEIGHBOURS))
        below = cv2.subtract(cv2.erode(self._reference, _NEIGHBOURS), levelled)
        changed: Mask = (cv2.max(above, below) > CHANGE_LEVELS) & self.watched
        if changed.any():
            cv2.copyTo(levelled, cv2.dilate(changed.view(np.uint8), NEARBY), self._reference)
        return changed

    def cells(self, region: Region) -> tuple[slice, slice]:
        left, top, right, bottom = (max(0, round(edge / self.cell_px)) for edge in region)
        return slice(top, bottom), slice(left, right)
