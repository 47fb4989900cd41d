"""The live service: a classifier, a worker for each camera, the journal and its publisher."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from filelock import FileLock, Timeout

from canthus.gallery.store.database import StorageError
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import Options
from canthus.stream.capture.cameras import Camera
from canthus.stream.journal.journal import RETENTION_DAYS, Journal
from canthus.stream.journal.publisher import JournalFeed, Publisher
from canthus.stream.journal.recorder import Recorder
from canthus.stream.keys import Keys
from canthus.stream.processes import control
from canthus.stream.processes.children import RepeatedLogFilter
from canthus.stream.processes.control import CameraHealth, ClassifierTask, Report, WorkerTask
from canthus.stream.processes.supervisor import STUCK_AFTER_S, ChildSlot, Supervisor
from canthus.stream.sockets import events_endpoint

log = logging.getLogger(__name__)

LOCK_FILE = "service.lock"
MAX_CAMERAS_SHOWN = 2000
_UPKEEP_S = 0.5
_PRUNE_S = 600.0
_CORRECTION_TIMEOUT_S = 10.0
_STOP_GRACE_S = 0.8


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
    retention_days: float = RETENTION_DAYS
    stuck_after_s: float = STUCK_AFTER_S


def worker_slots(task: WorkerTask, cameras: Sequence[Camera]) -> list[ChildSlot]:
    for camera in cameras:
        camera.secret_address()  # a missing password is told now, not at every attempt
    return [
        ChildSlot(
            "capture.camera_worker",
            f"worker of {camera.name}",
            task.model_copy(update={"camera": camera}),
        )
        for camera in cameras
    ]


class Service:
    """Runs in threads from entering until leaving. Any thread may use it."""

    def __init__(self, site: Site) -> None:
        self.gallery, self.options = site.gallery, site.options
        self.matcher_name: str | None = None
        """What the classifier uses, once it has started."""
        self.failed = threading.Event()
        """The service cannot go on. Leaving it raises the cause."""
        self._site = site
        self._failure: BaseException | None = None
        self._stopping = threading.Event()
        self._log_filter = RepeatedLogFilter()
        self._malformed = 0
        self._changed = threading.Condition()
        self._last_seq = 0
        self._health = {camera.name: CameraHealth(name=camera.name) for camera in site.cameras}
        self._pictures: dict[str, list[list[bytes]]] = {}
        """For each camera, an empty list from each caller who is waiting for a picture."""
        self._corrections: dict[str, control.Corrected | None] = {}

    def __enter__(self) -> Self:
        site = self._site
        with ExitStack() as stack:
            self.journal = stack.enter_context(Journal(site.gallery))
            try:
                stack.enter_context(FileLock(site.gallery / LOCK_FILE, timeout=1, mode=0o600))
            except Timeout:
                fix = "stop it, or give it all the cameras"
                raise InputError(site.gallery, "a service is already using it", fix) from None
            endpoints = [events_endpoint(site.gallery), *([site.publish] if site.publish else [])]
            self._publisher = Publisher(JournalFeed(self.journal), endpoints, Keys.at(site.keys))
            stack.callback(self._publisher.close)
            self._last_seq = self.journal.last_seq()
            self._recorder = Recorder(self.journal, self._announce)
            stack.callback(self._recorder.close, "Canthus was stopped")
            folder = TemporaryDirectory(prefix="canthus-", ignore_cleanup_errors=True)
            slots = self._slots(Path(stack.enter_context(folder)))
            self._classifier = slots[0]
            self._supervisor = Supervisor(slots, self._hear, site.stuck_after_s)
            stack.callback(self._supervisor.stop, _STOP_GRACE_S)
            thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._stopping.set)
            threading.Thread(target=self._keep_house, name="retention", daemon=True).start()
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        if self._failure:
            raise self._failure

    def _slots(self, bus_folder: Path) -> list[ChildSlot]:
        site, bus = self._site, control.local_bus(bus_folder)
        classifying = ClassifierTask(
            gallery=site.gallery,
            options=site.options,
            bus_folder=bus_folder,
            listen=site.listen,
            keys=site.keys,
            live=True,
        )
        watching = WorkerTask(bus=bus, options=site.options, gallery=site.gallery)
        workers = worker_slots(watching, site.cameras)
        return [ChildSlot("processes.classifier_process", "classifier", classifying), *workers]

    @property
    def healthy(self) -> bool:
        """The classifier is answering, and the journal can be written."""
        child = self._classifier.child
        return bool(child and child.ready and self._classifier.silent_s < 5) and (
            self._recorder.writable
        )

    @property
    def malformed_messages(self) -> int:
        return self._malformed + self._publisher.malformed

    def health(self) -> list[CameraHealth]:
        with self._changed:
            return list(self._health.values())

    def wait_for_events(self, since: int, timeout_s: float) -> bool:
        """Whether the journal has, or soon gets, an event numbered above `since`."""
        with self._changed:
            return self._changed.wait_for(lambda: self._last_seq > since, timeout_s)

    def preview(self, camera: str, timeout_s: float = 2.0) -> bytes | None:
        """The camera's next picture as JPEG. Workers draw them only while this is being called."""
        if camera not in self._health:
            return None
        tray: list[bytes] = []
        with self._changed:
            self._pictures.setdefault(camera, []).append(tray)
        self._classifier.send(control.Preview(camera=camera))
        with self._changed:
            self._changed.wait_for(lambda: tray, timeout_s)
            self._pictures[camera] = [t for t in self._pictures[camera] if t is not tray]
        return tray[0] if tray else None

    def correct(self, track: str) -> None:
        """Keep the face of this recent visit from getting the name that it got."""
        with self._changed:
            self._corrections[track] = None
        self._classifier.send(control.Correct(track=track))
        with self._changed:
            self._changed.wait_for(lambda: self._corrections.get(track), _CORRECTION_TIMEOUT_S)
            outcome = self._corrections.pop(track, None)
        if outcome is None or outcome.problem:
            raise CanthusError(outcome.problem if outcome else "the classifier is busy; try again")

    def _supervise(self) -> None:
        flushed_s = 0.0
        try:
            while not self._stopping.is_set():
                self._supervisor.turn()
                if time.monotonic() > flushed_s + _UPKEEP_S:
                    self._recorder.flush()
                    flushed_s = time.monotonic()
        except Exception as error:
            self._failure = error
            self.failed.set()

    def _keep_house(self) -> None:
        """In a thread of its own, since erasing a lot must not hold up new events."""
        prune_at_s = 0.0
        while not self._stopping.is_set():
            try:
                self.journal.store.revision()  # forgets whoever has expired
                if time.monotonic() >= prune_at_s:
                    self.journal.prune(self._site.retention_days)
                    prune_at_s = time.monotonic() + _PRUNE_S
            except StorageError as error:
                self._log_filter.log(str(error), logging.ERROR)
            self._stopping.wait(_UPKEEP_S)

    def _announce(self, seq: int) -> None:
        self._publisher.wake()
        with self._changed:
            self._last_seq = seq
            self._changed.notify_all()

    def _hear(self, slot: ChildSlot, report: Report) -> None:
        match report:
            case control.Decided(events=events):
                self._recorder.record(events)
            case control.Noted(camera=camera, note=control.Status() as status):
                self._update(status.health.model_copy(update={"name": camera}), status.jpeg)
            case control.Left(camera=camera, detail=detail):
                self._update(CameraHealth(name=camera, detail=detail))
            case control.Ready() if slot is self._classifier:
                self.matcher_name = report.matcher
            case control.Malformed():
                self._malformed += 1
            case control.Corrected(track=track):
                with self._changed:
                    if track in self._corrections:
                        self._corrections[track] = report
                        self._changed.notify_all()
            case control.Exited() if not self._stopping.is_set():
                self._on_child_exit(slot)

    def _on_child_exit(self, slot: ChildSlot) -> None:
        if isinstance(slot.task, WorkerTask) and slot.task.camera:
            self._classifier.send(control.Drop(camera=slot.task.camera.name))
            return
        self._recorder.interrupt("the classifier stopped")
        for health in self.health():
            if health.up:
                self._update(CameraHealth(name=health.name, detail="the classifier stopped"))

    def _update(self, health: CameraHealth, jpeg: bytes | None = None) -> None:
        with self._changed:
            if health.name not in self._health and len(self._health) >= MAX_CAMERAS_SHOWN:
                return
            self._health[health.name] = health
            if jpeg:
                for tray in self._pictures.get(health.name, ()):
                    tray.append(jpeg)
                self._changed.notify_all()
        if health.up or health.detail:
            self._recorder.camera(health.name, up=health.up, detail=health.detail)
