"""The live service: a classifier, workers that share the cameras, the journal and its publisher."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from canthus.gallery.store.database import StorageError
from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream import upkeep
from canthus.stream.camera_health import HealthTable
from canthus.stream.camera_registry import CameraRegistry
from canthus.stream.capture.cameras import Camera
from canthus.stream.events import Event, EventType
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.publisher import JournalFeed, Publisher
from canthus.stream.journal.recorder import Recorder
from canthus.stream.keys import Keys
from canthus.stream.notices import Notice, Notices
from canthus.stream.pictures import album
from canthus.stream.processes import control
from canthus.stream.processes.answers import Answers
from canthus.stream.processes.children import Child, RepeatedLogFilter
from canthus.stream.processes.control import CameraHealth, Report, Task
from canthus.stream.processes.supervisor import STUCK_AFTER_S, Supervisor
from canthus.stream.processes.swap import Swap
from canthus.stream.service_lock import hold_gallery
from canthus.stream.sockets import check_platform, events_endpoint
from canthus.stream.teaching import Teacher
from canthus.stream.teaching_socket import TeachingSocket

_FLUSH_S = 0.5
_CORRECTION_TIMEOUT_S = 10.0
_STOP_GRACE_S = 0.8
_STALLED_S = 60.0
"""Longer than any wait for a database's lock."""


@dataclass(frozen=True)
class Site:
    """What a service watches, and where it can be reached."""

    gallery: Path
    options: Options = Options()  # noqa: RUF009 (it is frozen)
    cameras: Sequence[Camera] = ()
    listen: str | None = None
    """Where workers on other hosts connect."""
    publish: str | None = None
    """Where events are served, besides the gallery's own socket."""
    keys: Path | None = None
    retention_days: float | None = None
    """Becomes the gallery's. With None, the gallery's holds."""
    stuck_after_s: float = STUCK_AFTER_S
    pictures: album.Keeping = "memory"
    picture_days: float = album.DEFAULT_DAYS
    typed_cameras: Sequence[Camera] = ()
    """Those of the command line, where `cameras` are those of the settings."""


class Service:
    """Runs in threads from entering until leaving. Any thread may use it."""

    def __init__(self, site: Site) -> None:
        self.gallery, self.options = site.gallery, site.options
        self.matcher_name: str | None = None
        """What the classifier uses, once it has started."""
        self.failed = threading.Event()
        """The service cannot go on. Leaving it raises the cause."""
        self.notices = Notices()
        self._site = site
        self._failure: BaseException | None = None
        self._stopping = threading.Event()
        self._log_filter = RepeatedLogFilter()
        self._malformed, self._flushed_s = 0, time.monotonic()
        self._changed = threading.Condition()
        self._last_seq = 0
        self._health, self._swapping = HealthTable(), threading.Lock()
        self._answers = Answers()

    def __enter__(self) -> Self:
        site = self._site
        check_platform()
        with ExitStack() as stack:
            self.journal = stack.enter_context(Journal(site.gallery))
            stack.enter_context(hold_gallery(site.gallery))
            upkeep.settle_retention(self.journal, site.retention_days)
            self.pictures = album.Album(self.journal, site.pictures, site.picture_days)
            endpoints = [events_endpoint(site.gallery), *([site.publish] if site.publish else [])]
            self._publisher = Publisher(JournalFeed(self.journal), endpoints, Keys.at(site.keys))
            stack.callback(self._publisher.close)
            self._last_seq = self.journal.last_seq()
            self._recorder = Recorder(self.journal, self.announce)
            stack.callback(self._recorder.close, "Canthus was stopped")
            task = Task(
                gallery=site.gallery,
                options=site.options,
                listen=site.listen,
                keys=site.keys,
                pictures=site.pictures != "off",
            )
            self._supervisor = Supervisor(task, site.stuck_after_s)
            self._classifier = self._supervisor.classifier
            stack.callback(self._stop_children)
            self.registry = CameraRegistry(site.gallery, self._swap, self._health.names)
            self.registry.give(site.cameras, site.typed_cameras)
            thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._stopping.set)
            upkeep.start(self.journal, self.pictures, lambda: self.matcher_name, self._stopping)
            self.teacher = Teacher(self.journal, self.pictures, self.notices, self)
            stack.callback(
                TeachingSocket(site.gallery, site.options, self.teacher, self.pictures).close
            )
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        if self._failure:
            raise self._failure

    def _stop_children(self) -> None:
        """Workers hold nothing of worth. The classifier gets time to close its visits."""
        for child, report in self._supervisor.stop(_STOP_GRACE_S, [self._classifier]):
            self._hear(child, report)

    @property
    def alive(self) -> bool:
        """The supervisor is turning, so whatever else is wrong is mended without a restart."""
        return time.monotonic() - self._flushed_s < _STALLED_S

    @property
    def healthy(self) -> bool:
        """The classifier is answering, and the gallery's files are there and can be written."""
        try:
            upkeep.check_files(self.journal)
        except StorageError:
            return False
        is_answering = self._classifier.ready and self._classifier.silent_s < 5
        return bool(is_answering and self._recorder.writable)

    def reload_matcher(self) -> None:
        """Start the classifier again, with the weights that are there now. Workers follow it."""
        self._supervisor.renew(self._classifier)

    @property
    def malformed_messages(self) -> int:
        return self._malformed + self._publisher.malformed

    def health(self) -> list[CameraHealth]:
        return self._health.all()

    def wait_for_events(self, since: int, timeout_s: float) -> bool:
        """Whether the journal has, or soon gets, an event numbered above `since`."""
        with self._changed:
            return self._changed.wait_for(lambda: self._last_seq > since, timeout_s)

    def add_camera(self, camera: Camera) -> None:
        """Watch one more until the service stops. `registry` keeps a camera for good."""
        camera.check()
        self._swap(Swap(fresh=[camera]))

    def remove_camera(self, name: str) -> None:
        """Its visits are closed, and it goes down as removed."""
        self._swap(Swap(gone=[name]))

    def _swap(self, swap: Swap) -> None:
        """The others go on undisturbed, and a camera that connects again never leaves `health`."""
        if self._stopping.is_set():  # the web server outlasts the workers
            return
        with self._swapping:
            swap.apply(self._supervisor.placement)
            for camera in swap.fresh:
                self._health.start(camera.name)
            for name in set(swap.gone) - {camera.name for camera in swap.fresh}:
                self._health.drop(name)

    def preview(
        self, camera: str, timeout_s: float = 2.0, *, is_clean: bool = False
    ) -> bytes | None:
        """The camera's next picture as JPEG. Workers draw them only while this is being called."""
        child = self._supervisor.placement.holder(camera) or self._classifier
        order = control.Preview(camera=camera, is_clean=is_clean)
        return (
            self._answers.ask(child, order, timeout_s) if camera in self._health.names() else None
        )

    def correct(self, track: str) -> str:
        """Keep this recent visit's face from the name that it got. Returns the look-alike's id."""
        outcome = self._answers.ask(
            self._classifier, control.Correct(track=track), _CORRECTION_TIMEOUT_S
        )
        if outcome is None or outcome.problem:
            raise CanthusError(outcome.problem if outcome else "the classifier is busy; try again")
        return str(outcome.lookalike_id)

    def unname(self, track: str) -> None:
        self._classifier.send(control.Unname(track=track))

    def _supervise(self) -> None:
        try:
            while not self._stopping.is_set():
                if heard := self._supervisor.turn():
                    self._hear(*heard)
                if time.monotonic() > self._flushed_s + _FLUSH_S:
                    self._recorder.flush()
                    self._flushed_s = time.monotonic()
        except Exception as error:
            self._failure = error
            self.failed.set()

    def announce(self, seq: int) -> None:
        """Wake subscribers and bridges: the journal has reached this number."""
        self._publisher.wake()
        with self._changed:
            self._last_seq = max(self._last_seq, seq)
            self._changed.notify_all()

    def _hear(self, child: Child, report: Report) -> None:
        match report:
            case control.Output(items=[control.Figures(health=health) as figures], camera=name):
                self._health.set_figures(name, health)
                for is_clean, jpeg in ((False, figures.jpeg), (True, figures.clean_jpeg)):
                    if jpeg:
                        self._answers.give(control.Preview(camera=name, is_clean=is_clean), jpeg)
            case control.Output(items=[control.Pictured() as told]):
                try:
                    self.pictures.keep(told.track, told.snapshots, told.person_id)
                except StorageError as error:
                    self._log_filter.log(str(error), logging.ERROR)
            case control.Output(items=[Notice() as notice]):
                self.notices.tell(notice)
            case control.Output(items=[Event(track=None) as event]):
                self._set_state(event.camera, event.type is EventType.CAMERA_UP, event.detail)
            case control.Output(items=items):
                self._recorder.record(item for item in items if isinstance(item, Event))
            case control.Beat() if child is self._classifier:
                self.matcher_name = report.matcher
            case control.Malformed():
                self._malformed += 1
            case control.Corrected(track=track):
                self._answers.give(control.Correct(track=track), report)
            case control.Exited() if child is self._classifier and not self._stopping.is_set():
                why = "the matcher is changing" if child.is_renewing else "the classifier stopped"
                self._recorder.interrupt(why)
                for name in [health.name for health in self.health() if health.up]:
                    self._set_state(name, False, why)

    def _set_state(self, name: str, up: bool, detail: str | None) -> None:
        """Up and down come from the classifier alone, so they are in order with the visits."""
        with self._swapping:
            if detail != control.REMOVED:
                self._health.set_state(name, up, detail)
            elif self._supervisor.placement.holder(name):
                self._health.start(name)
                detail = "its settings were changed"
            else:
                self._health.drop(name)
        self._recorder.camera(name, up=up, detail=detail)
