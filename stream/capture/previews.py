"""A live camera's picture as JPEG, made only while someone is looking."""

import time

import cv2

from canthus.models.face.frames import Frame
from canthus.stream.capture.annotation import draw
from canthus.stream.watcher import Watcher

PREVIEW_S, LASTS_S = 0.2, 3.0
"""Between previews, and how long they go on after someone has asked for one."""
WIDTH_PX, CLEAN_WIDTH_PX = 960, 1920
QUALITY, CLEAN_QUALITY = 75, 92


class Previews:
    """A clean one is fit to enrol from: larger, and with nothing drawn on it."""

    def __init__(self) -> None:
        self._until_s = dict.fromkeys([False, True], time.monotonic())

    @property
    def are_wanted(self) -> bool:
        return time.monotonic() < max(self._until_s.values())

    def ask(self, is_clean: bool) -> None:
        self._until_s[is_clean] = time.monotonic() + LASTS_S

    def jpeg(self, frame: Frame | None, watcher: Watcher, *, is_clean: bool) -> bytes | None:
        if frame is None or time.monotonic() >= self._until_s[is_clean]:
            return None
        height, width = frame.grey.shape
        shrink = -(-width // (CLEAN_WIDTH_PX if is_clean else WIDTH_PX))
        picture = frame.rgb(0, 0, width, height, shrink)
        if not is_clean:
            picture = draw(picture, [*watcher.scenery_overlays(), *watcher.overlays()], 1 / shrink)
        quality = CLEAN_QUALITY if is_clean else QUALITY
        bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
