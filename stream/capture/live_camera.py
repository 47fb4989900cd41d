"""A live camera in a worker: shows its frames to a watcher, and says how the camera is doing."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

from canthus.gallery.describe.describer import Describer
from canthus.models.errors import CanthusError, Reason
from canthus.models.face.frames import Frame
from canthus.stream.capture.camera_streams import CameraStreams, StartedAgain
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.meter import Meter
from canthus.stream.capture.previews import PREVIEW_S, Previews
from canthus.stream.capture.skimmer import Unchanged
from canthus.stream.held_models import HeldModels
from canthus.stream.messages import Exchange, Request, Status
from canthus.stream.processes.control import REMOVED, CameraHealth, Figures, Output, text
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

log = logging.getLogger(__name__)

STATUS_S, RESTING_STATUS_S = 0.5, 1.0
RECONNECTION_S = 10.0
"""Visits stay open for this long without a frame, so that nobody arrives twice for a hiccup."""
HANDOVER_S = 6.0
"""Time for the worker that takes a camera over to start, connect and get a key frame."""


class LiveCamera:
    time_s = None
    """It has no progress to show."""

    def __init__(
        self, camera: Camera, wake: Callable[[], None], report: Callable[[Output], None] | None
    ) -> None:
        """Its figures go to `report`. With none, on another host, they take the bus."""
        self.name, self._camera, self._report = camera.name, camera, report
        self.is_removed = False
        self._leaves_s = math.inf
        self._streams = CameraStreams(camera, wake)
        self._watcher: Watcher | None = None
        self._is_up = False
        self._trouble: str | None = None
        self._warning: str | None = None
        self._skipped: Counter[Reason] = Counter()
        self._revision: int | None = None
        self.meter, self._previews = Meter(self._streams), Previews()
        self._delay_s = self.spent_s = 0.0
        """The worker adds the time of each turn to the last."""

    @property
    def has_work(self) -> bool:
        is_due = self._watcher is None or self.is_removed or self._is_status_due()
        return is_due or self._streams.has_work

    @property
    def has_room(self) -> bool:
        """Without it, only key frames are decoded while the camera is quiet."""
        return self._streams.has_room

    @has_room.setter
    def has_room(self, value: bool) -> None:
        self._streams.has_room = value

    @property
    def decoding_load(self) -> float:
        return self.meter.decoding_load

    @property
    def saving(self) -> float:
        """The share of a core that having no room saves at present."""
        is_decoded = self._is_up and self._streams.watching != "sub_stream"
        return self.decoding_load if is_decoded and self._streams.skimmer.is_quiet else 0.0

    @property
    def key_gap_s(self) -> float:
        return self._streams.lead.held.key_gap_s

    @property
    def is_movable(self) -> bool:
        """A device has one reader, and a file would start again."""
        is_free = self._watcher and not self._watcher.has_visits and self._leaves_s == math.inf
        return bool(is_free and self._camera.scheme)

    def hand_over(self) -> None:
        self._leaves_s = time.monotonic() + HANDOVER_S

    def rezone(self, camera: Camera) -> None:
        """It takes effect between frames."""
        self._camera = camera

    def watch(self, describer: Describer, models: HeldModels) -> Generator[Request | None, Any]:
        """Yields requests, and None whenever another camera may have a turn."""
        if not self._report:
            log.info("camera %s is connected to the classifier", self.name)
        watcher = self._start(describer, models)
        while not self.is_removed:
            if time.monotonic() >= self._leaves_s and not watcher.has_visits:
                yield Status(up=self._is_up, detail=self._trouble, is_last=True)
                return
            if self._is_status_due():
                yield from self._tell_status(watcher)
            if self._streams.camera is not self._camera:
                self._streams.rezone(self._camera)
            for sight in self._streams.step():
                yield from self._see(watcher, sight)
            if self._goes_down(watcher):
                if self._is_up:
                    yield from watcher.close()
                    watcher, self._is_up = self._start(describer, models), False
                yield from self._tell_status(watcher)
            yield None
        yield Status(detail=REMOVED, is_last=True)

    def _start(self, describer: Describer, models: HeldModels) -> Watcher:
        self._sensor = ColourSensor(describer, self._camera)
        self._watcher = Watcher(self._sensor, self._skipped, is_live=True, models=models)
        self._streams.start(self._watcher, describer)
        return self._watcher

    def start_afresh(self, error: CanthusError) -> bool:
        """The classifier no longer holds its visits. Returns whether to try again."""
        self._watcher, self._is_up = None, False
        if not self._report:  # a service reports on its own classifier
            log.warning("%s. Trying again.", error)
        return not self.is_removed and self._leaves_s == math.inf

    def show_preview(self, is_clean: bool = False) -> None:
        self._previews.ask(is_clean)

    def close(self) -> None:
        self._streams.close()

    def _see(self, watcher: Watcher, sight: Frame | Unchanged | StartedAgain) -> Exchange:
        if isinstance(sight, Unchanged):
            yield from watcher.wait(sight.time_s)
        elif isinstance(sight, StartedAgain):
            yield from watcher.close()
        else:
            if not self._is_up:
                self._is_up, self._trouble = True, None
                yield from self._tell_status(watcher)  # so that `camera_up` comes before any visit
            if self._sensor.scope is not self._streams.camera:
                self._sensor.scope = self._streams.camera
                self._sensor.start(*sight.grey.shape)
            yield from watcher.see(sight, self._streams.clock(sight.time_s))
            self._delay_s = max(self._delay_s, self._streams.delay_s)

    def _goes_down(self, watcher: Watcher) -> bool:
        """Also when it is down already, and the cause is another now."""
        if (error := self._streams.trouble) is None:
            return False
        unseen_s = self._streams.lead.now_s - self._streams.skimmer.done_s
        if watcher.has_visits and unseen_s < RECONNECTION_S:
            return False
        before, self._trouble = self._trouble, text(f"{error.cause}; {error.fix}")
        return self._is_up or self._trouble != before

    def _is_status_due(self) -> bool:
        pause_s = RESTING_STATUS_S if self._streams.skimmer.is_resting else STATUS_S
        pause_s = PREVIEW_S if self._previews.are_wanted else pause_s
        return time.monotonic() >= self.meter.read_s + pause_s

    def _tell_status(self, watcher: Watcher) -> Exchange:
        self._streams.is_shown = self._previews.are_wanted
        frame = self._streams.picture if self._is_up else None
        figures = Figures(
            health=self._health(watcher),
            jpeg=self._previews.jpeg(frame, watcher, is_clean=False),
            clean_jpeg=self._previews.jpeg(frame, watcher, is_clean=True),
        )
        if self._report:
            self._report(Output(camera=self.name, items=[figures]))
        if figures.health.warning not in (None, self._warning):
            log.warning("camera %s: %s", self.name, figures.health.warning)
        self._warning = figures.health.warning
        note = None if self._report else figures
        ack = yield Status(up=self._is_up, detail=self._trouble, note=note)
        if ack.wants_preview:
            self.show_preview()
        if ack.wants_clean_preview:
            self.show_preview(is_clean=True)
        watcher.takes_snapshots = ack.wants_snapshots
        if ack.revision != self._revision:
            watcher.reconsider()
        self._revision = ack.revision

    def _health(self, watcher: Watcher) -> CameraHealth:
        streams = self._streams
        self.meter.read(self.spent_s)
        delay_s, self._delay_s = self._delay_s, 0.0
        height, width = streams.lead.size if self._is_up else (0, 0)
        return CameraHealth(
            name=self.name,
            width=width,
            height=height,
            fps=round(self.meter.fps, 1),
            delay_s=round(delay_s, 3),
            frames=streams.frames,
            dropped=streams.dropped + streams.main.lost,
            tracks=len(watcher.overlays()),
            skipped=self._skipped,
            watching=streams.watching,
            warning=streams.warning if self._is_up else None,
            load=round(self.meter.load, 3),
        )
