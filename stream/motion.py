"""Decides where in a frame a search for new faces is worth its cost.

Only parts that changed are searched, and a camera has an allowance of searching for each second
of video. A region too large for it is searched coarsely at once, and finely when time allows.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from canthus.models.arrays import Image, Mask
from canthus.models.face.regions import Region
from canthus.stream.changes import NEARBY, ChangeDetector

FEWEST_CELLS = 5
UPHEAVAL_SHARE = 0.03
SAVED_SECONDS = 2.0
"""How much of the allowance may be saved up."""
TILE_PX, TILE_OVERLAP_PX = 160, 24
"""In scaled pixels."""
LONGEST_DEBT_S = 10.0
"""Time for a fine search of a whole picture. One that is owed for longer keeps changing."""


class MotionGate(ChangeDetector):
    """For frames of one size. `scale` is the one at which the smallest wanted face is found."""

    def __init__(self, height: int, width: int, scale: float, pixels_per_s: float) -> None:
        super().__init__(height, width)
        self._scale, self._pixels_per_s = scale, pixels_per_s
        self._saved, self._time_s = SAVED_SECONDS * pixels_per_s, math.inf
        self._owed: Mask = np.zeros(self.shape, bool)
        self._paid_s = math.inf
        self.upheaval = False
        """Whether much of the picture changed at once, as at a cut, in the last plan."""
        self._change_share = 0.0

    @property
    def owes_search(self) -> bool:
        """Whether some part has only been searched coarsely, and waits for more frames."""
        return bool(self._owed.any()) and self._time_s < self._paid_s + LONGEST_DEBT_S

    def plan(
        self, grey: Image, time_s: float, known: Sequence[Region], lost: Sequence[Region]
    ) -> list[tuple[Region, float]]:
        """Regions to search, each with its scale. Change in `known` ones is already explained;
        `lost` ones are searched even if nothing changed."""
        earned = max(0.0, time_s - self._time_s) * self._pixels_per_s
        self._saved = min(self._saved + earned, SAVED_SECONDS * self._pixels_per_s)
        self._time_s = time_s
        if not self._owed.any():
            self._paid_s = time_s
        changed = self.changes(grey)
        before, self._change_share = (
            self._change_share,
            int(np.count_nonzero(changed)) / changed.size,
        )
        self.upheaval = self._change_share > UPHEAVAL_SHARE + 3 * before
        for region in lost:
            changed[self.cells(region)] = True
        for region in known:
            changed[self.cells(region)] = self._owed[self.cells(region)] = False
        regions = sorted(self._regions(changed), key=lambda region: region.area)
        searches = []
        for index, region in enumerate(regions):
            # Half is kept back, so that one large thing cannot starve the next arrival.
            allowed = max(self._saved / 2, earned / 2) / math.sqrt(len(regions) - index)
            scale = min(self._scale, math.sqrt(allowed / region.area))
            coarse = scale < 0.75 * self._scale
            self._owed[self.cells(region)] = coarse
            if min(region.width, region.height) * scale >= 20:
                searches.append((region, scale))
                self._saved = max(0.0, self._saved - region.area * scale**2)
        if self._saved > 0.9 * SAVED_SECONDS * self._pixels_per_s and self._owed.any():
            searches.append((tile := self._next_tile(), self._scale))
            self._saved -= tile.area * self._scale**2
        return searches

    def _regions(self, changed: Mask) -> Iterator[Region]:
        if np.count_nonzero(changed) < FEWEST_CELLS:
            return
        joined = cv2.dilate(changed.view(np.uint8), NEARBY)
        for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            if np.count_nonzero(changed[y : y + height, x : x + width]) >= FEWEST_CELLS:
                # What changed may be only part of a head, so there is a margin.
                margin = 1 + min(width, height) / 8
                edges = x - margin, y - margin, x + width + margin, y + height + margin
                yield Region(*(edge * self.cell_px for edge in edges))

    def _next_tile(self) -> Region:
        """The first part of what has only been searched coarsely."""
        top = int(self._owed.any(axis=1).argmax())
        side = math.ceil(TILE_PX / self._scale / self.cell_px)
        left = int(self._owed[top : top + side].any(axis=0).argmax())
        x, y, width, height = cv2.boundingRect(
            self._owed[top : top + side, left : left + side].astype(np.uint8)
        )
        self._owed[top : top + side, left : left + side] = False
        cell, overlap = self.cell_px, TILE_OVERLAP_PX / self._scale
        left, top = (left + x) * cell, (top + y) * cell
        return Region(
            left - overlap,
            top - overlap,
            left + width * cell + overlap,
            top + height * cell + overlap,
        )
