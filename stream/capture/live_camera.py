"""A live camera in a worker: looks at the newest frame, and says how the camera is doing."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

import cv2

from canthus.gallery.describe.describer import Describer
from canthus.models.errors import CanthusError, Reason
from canthus.stream.capture.annotation import draw
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.sources import LiveSource, Shot, SourceDown
from canthus.stream.messages import Exchange, Request, Status
from canthus.stream.processes.control import REMOVED, CameraHealth, Figures, Output, text
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

log = logging.getLogger(__name__)

STATUS_S = 0.5
PREVIEW_S, PREVIEW_LASTS_S = 0.2, 3.0
"""Between previews, and how long they go on after someone has asked for one."""
PREVIEW_WIDTH_PX, CLEAN_WIDTH_PX = 960, 1920
PREVIEW_QUALITY, CLEAN_QUALITY = 75, 92


class LiveCamera:
    time_s = None
    """It has no progress to show."""

    def __init__(
        self, camera: Camera, wake: Callable[[], None], report: Callable[[Output], None] | None
    ) -> None:
        """Its figures go to `report`. With none, on another host, they take the bus."""
        self.name, self._camera, self._report = camera.name, camera, report
        self.is_removed = False
        self._source = LiveSource(camera, wake)
        self._view: tuple[Watcher, Shot] | None = None
        """While the camera is up: its watcher, and its newest picture."""
        self._trouble: str | None = None
        self._skipped: Counter[Reason] = Counter()
        self._revision: int | None = None
        self._frames = self._frames_at_status = 0
        self._status_s = time.monotonic()
        self._preview_until_s = dict.fromkeys([False, True], self._status_s)
        """By whether the preview is a clean one."""
        self._fps = self._delay_s = 0.0

    @property
    def has_work(self) -> bool:
        return self._source.has_news or self.is_removed or self._is_status_due()

    def watch(self, describer: Describer) -> Generator[Request | None, Any, None]:
        """Yields requests, and None whenever another camera may have a turn."""
        if not self._report:
            log.info("camera %s is connected to the classifier", self.name)
        while not self.is_removed:
            try:
                if shot := self._source.newest(timeout_s=0):
                    yield from self._see(shot, describer)
            except SourceDown as error:
                yield from self._close_visits()
                self._trouble = text(f"{error.cause}; {error.fix}")
                yield from self._tell_status()
            if self._is_status_due():
                yield from self._tell_status()
            yield None
        yield Status(detail=REMOVED, is_last=True)

    def start_afresh(self, error: CanthusError) -> bool:
        """The classifier no longer holds its visits. Returns whether to try again."""
        self._view = None
        if not self._report:  # a service reports on its own classifier
            log.warning("%s. Trying again.", error)
        return not self.is_removed

    def show_preview(self, is_clean: bool = False) -> None:
        self._preview_until_s[is_clean] = time.monotonic() + PREVIEW_LASTS_S

    def close(self) -> None:
        self._source.close()

    def _see(self, shot: Shot, describer: Describer) -> Exchange:
        if self._view is None or self._view[1].connection != shot.connection:
            yield from self._close_visits()
            sensor = ColourSensor(describer, self._camera)
            self._view = Watcher(sensor, self._skipped, is_live=True), shot
            self._trouble = None
            yield from self._tell_status()  # so that `camera_up` comes before any visit
        self._view = watcher, _ = self._view[0], shot
        yield from watcher.see(shot.frame, shot.time)
        self._frames += 1
        self._delay_s = max(self._delay_s, shot.age_s)

    def _close_visits(self) -> Exchange:
        if self._view:
            yield from self._view[0].close()
        self._view = None

    def _is_status_due(self) -> bool:
        now_s = time.monotonic()
        is_shown = now_s < max(self._preview_until_s.values())
        return now_s >= self._status_s + (PREVIEW_S if is_shown else STATUS_S)

    def _tell_status(self) -> Exchange:
        figures = Figures(
            health=self._health(), jpeg=self._preview(False), clean_jpeg=self._preview(True)
        )
        if self._report:
            self._report(Output(camera=self.name, items=[figures]))
        note = None if self._report else figures
        ack = yield Status(up=bool(self._view), detail=self._trouble, note=note)
        if ack.wants_preview:
            self.show_preview()
        if ack.wants_clean_preview:
            self.show_preview(is_clean=True)
        if self._view:
            self._view[0].takes_snapshots = ack.wants_snapshots
        if self._view and ack.revision != self._revision:
            self._view[0].reconsider()
        self._revision = ack.revision

    def _health(self) -> CameraHealth:
        now_s = time.monotonic()
        elapsed_s, fresh = now_s - self._status_s, self._frames - self._frames_at_status
        self._fps += (fresh - self._fps * elapsed_s) / max(elapsed_s, 2.0)  # a mean over 2 s
        self._status_s, self._frames_at_status = now_s, self._frames
        delay_s, self._delay_s = self._delay_s, 0.0 if fresh else self._delay_s
        height, width = self._view[1].frame.grey.shape if self._view else (0, 0)
        return CameraHealth(
            name=self.name,
            width=width,
            height=height,
            fps=round(self._fps, 1),
            delay_s=round(delay_s, 3),
            frames=self._frames,
            dropped=self._source.dropped,
            tracks=len(self._view[0].overlays()) if self._view else 0,
            skipped=self._skipped,
        )

    def _preview(self, is_clean: bool) -> bytes | None:
        if not self._view or time.monotonic() >= self._preview_until_s[is_clean]:
            return None
        watcher, shot = self._view
        height, width = shot.frame.grey.shape
        shrink = -(-width // (CLEAN_WIDTH_PX if is_clean else PREVIEW_WIDTH_PX))
        picture = shot.frame.rgb(0, 0, width, height, shrink)
        if not is_clean:
            picture = draw(picture, watcher.overlays(), 1 / shrink)
        quality = CLEAN_QUALITY if is_clean else PREVIEW_QUALITY
        bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
