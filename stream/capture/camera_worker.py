"""A live camera's worker process: looks at the newest frame, and says how the camera is doing."""

import logging
import time
from collections import Counter
from typing import TYPE_CHECKING

import cv2

from canthus.gallery.describe.describer import Describer
from canthus.gallery.store.store import Store
from canthus.models.errors import Reason
from canthus.stream.bus import Link
from canthus.stream.capture.annotation import draw
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.sources import LiveSource, Shot, SourceDown
from canthus.stream.keys import Keys
from canthus.stream.processes.control import CameraHealth, Status, WorkerTask, text
from canthus.stream.sockets import Disconnected
from canthus.stream.watcher import Scope, Watcher

if TYPE_CHECKING:
    from canthus.stream.processes.child_main import Parent

log = logging.getLogger(__name__)

ANSWER_TIMEOUT_S = 10.0
HELLO_TIMEOUT_S = 3.0
STATUS_S = 0.5
PREVIEW_S = 0.2
PREVIEW_WIDTH_PX = 960


def main(parent: "Parent") -> None:
    task = WorkerTask.model_validate_json(parent.task)
    assert task.camera
    store = Store(task.gallery) if task.gallery else None
    link = Link(task.bus, Keys.at(task.keys), ANSWER_TIMEOUT_S)
    describer = Describer.load(
        task.options, store
    )  # a good guess, made while the classifier starts
    describer.warm_up()
    parent.ready(describer.name)
    with LiveSource(task.camera) as source:
        loop = _CameraLoop(task.camera, source, link)
        while not parent.gone.is_set():
            parent.beat()
            try:
                options = link.open(task.camera.name, HELLO_TIMEOUT_S)
                if describer.name != options.matcher:
                    describer = Describer.load(options, store)
                    describer.warm_up()
                    continue
                if store is None:
                    log.info("camera %s is connected to %s", task.camera.name, task.bus)
                loop.start_afresh()
                while not parent.gone.is_set():
                    loop.look(describer)
                    parent.beat()
            except Disconnected as error:
                if store is None:  # a service reports on its own classifier
                    log.warning("%s. Trying again.", error)
                parent.gone.wait(STATUS_S)


class _CameraLoop:
    def __init__(self, camera: Camera, source: LiveSource, link: Link) -> None:
        self._name, self._source, self._link = camera.name, source, link
        self._scope = Scope(camera.min_face_px, camera.watch_zones, camera.ignore_zones)
        self._watcher: Watcher | None = None
        self._view: tuple[int, ...] = ()
        """The connection and picture size that the watcher belongs to."""
        self._revision = link.revision
        self._shot: Shot | None = None
        self._trouble: str | None = None
        self._skipped: Counter[Reason] = Counter()
        self._frames = self._frames_at_status = 0
        self._status_s = time.monotonic()
        self._fps = self._delay_s = 0.0

    def start_afresh(self) -> None:
        """The classifier knows nothing of our tracks, so there is nothing to close."""
        if self._watcher:
            self._skipped += self._watcher.skipped
        self._watcher, self._shot, self._view = None, None, ()

    def look(self, describer: Describer) -> None:
        try:
            shot = self._source.newest(timeout_s=PREVIEW_S)
        except SourceDown as error:
            self._close_visits()
            self._trouble, shot = text(f"{error.cause}; {error.fix}"), None
            self._tell_status()
        if shot:
            self._see(shot, describer)
        interval_s = PREVIEW_S if self._link.preview_wanted else STATUS_S
        if time.monotonic() >= self._status_s + interval_s:
            self._tell_status()

    def _see(self, shot: Shot, describer: Describer) -> None:
        view = (shot.connection, *shot.frame.grey.shape)
        if self._watcher is None or view != self._view:
            self._close_visits()
            self._watcher = Watcher(describer, self._link.ask, self._scope)
            self._view, self._shot, self._trouble = view, shot, None
            self._tell_status()  # so that `camera_up` comes before any visit
        if self._revision != self._link.revision:
            self._revision = self._link.revision
            self._watcher.reconsider()
        self._watcher.see(shot.frame, shot.time)
        self._shot = shot
        self._frames += 1
        self._delay_s = max(self._delay_s, shot.age_s)

    def _close_visits(self) -> None:
        if self._watcher:
            self._watcher.close()
        self.start_afresh()

    def _tell_status(self) -> None:
        now_s = time.monotonic()
        elapsed_s, fresh = now_s - self._status_s, self._frames - self._frames_at_status
        self._fps += (fresh - self._fps * elapsed_s) / max(elapsed_s, 2.0)  # a mean over 2 s
        height, width = self._view[1:] or (0, 0)
        health = CameraHealth(
            name=self._name,
            up=self._watcher is not None,
            detail=self._trouble,
            width=width,
            height=height,
            fps=round(self._fps, 1),
            delay_s=round(self._delay_s, 3),
            frames=self._frames,
            dropped=self._source.dropped,
            tracks=len(self._watcher.overlays()) if self._watcher else 0,
            skipped=self._skipped + (self._watcher.skipped if self._watcher else Counter()),
        )
        self._status_s, self._frames_at_status = now_s, self._frames
        self._delay_s = 0.0 if fresh else self._delay_s
        self._link.tell(Status(health=health, jpeg=self._preview()))

    def _preview(self) -> bytes | None:
        if not (self._link.preview_wanted and self._watcher and self._shot):
            return None
        height, width = self._view[1:]
        shrink = -(-width // PREVIEW_WIDTH_PX)
        picture = self._shot.frame.rgb(0, 0, width, height, shrink)
        picture = draw(picture, self._watcher.overlays(), scale=1 / shrink)
        bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
