"""Watches a camera's small stream, so that its main one can rest."""

import math

import cv2
import numpy as np

from canthus.gallery.describe.describer import Describer
from canthus.models.arrays import Image
from canthus.stream.capture.skimmer import CHECK_S, Skimmer
from canthus.stream.capture.sources import Arrival, LiveSource
from canthus.stream.sentry import Sentry

MOST_LAG_S = 1.2
"""How far either stream may run behind the other with nothing lost."""
SPOT_CHECK_S = 20.0
"""Between looks at the main stream's key frames, which are in case the small one has frozen."""
KEPT_S = 4.0
"""The small stream's packets are held for this long, to go back over if the main one fails."""
MOST_MISMATCH, FLAT_LEVELS = 0.4, 4.0
"""Two pictures show one view if they differ by less than this share of their contrast, or than
this many grey levels."""
_VIEW_CELLS = (16, 9)


class Scout:
    def __init__(self, sub: LiveSource, main: LiveSource, describer: Describer) -> None:
        self._sub, self._main = sub, main
        self._sentry = Sentry(describer, sub.camera.model_copy(update={"min_face_px": 0}))
        self._quiet_s = self._stirred_s = self._compared_s = -math.inf
        self.is_same_view: bool | None = None
        """None until both streams have shown a quiet moment."""

    def step(self, skimmer: Skimmer[Arrival]) -> None:
        """Decode one packet of the small stream, and tell the main one's skimmer what it shows."""
        held = self._sub.held
        held.forget_before(held.newest_s - KEPT_S)
        for frame in held.decode_next():
            if not self._sentry.is_due(frame.time_s):
                continue
            if self._sentry.is_stirred(frame, skimmer.faces):
                # The main stream may not have come this far, and is given time to.
                skimmer.wake(frame.time_s + MOST_LAG_S * skimmer.is_resting, self._quiet_s)
                self._stirred_s = frame.time_s
            else:
                self._quiet_s = frame.time_s
                skimmer.vouch(frame.time_s - MOST_LAG_S)
                self._compare(frame.grey)

    @property
    def check_s(self) -> float:
        """How often the main stream's key frames are worth a look."""
        return CHECK_S if self._sentry.may_hide_someone else SPOT_CHECK_S

    def _compare(self, small: Image) -> None:
        """A wrong channel, or a crop, would hide arrivals without a word."""
        large = self._main.picture
        is_calm = self._quiet_s > self._stirred_s + MOST_LAG_S
        if large and is_calm and large.time_s > max(self._stirred_s, self._compared_s + CHECK_S):
            self.is_same_view, self._compared_s = show_one_view(large.grey, small), large.time_s


def show_one_view(large: Image, small: Image) -> bool:
    """Whatever their shapes, brightness and contrast."""
    first, second = (
        cv2.resize(
            cv2.resize(grey, np.multiply(_VIEW_CELLS, 8).tolist()),
            _VIEW_CELLS,
            interpolation=cv2.INTER_AREA,
        )
        .ravel()
        .astype(float)
        for grey in (large, small)
    )
    first, second = first - first.mean(), second - second.mean()
    gain = np.clip(first @ second / (second @ second + 1), 0.5, 2)
    return bool(np.std(first - gain * second) < max(MOST_MISMATCH * first.std(), FLAT_LEVELS))
