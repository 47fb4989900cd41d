"""Writes a service's events to the journal, and keeps its story straight across failures."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice

from canthus.gallery.store.database import StorageError
from canthus.stream.events import Event, EventType
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.processes.control import WORKER_STOPPED

log = logging.getLogger(__name__)

MAX_BACKLOG = 50_000
_BATCH = 500


class Recorder:
    """Every visit that got a verdict gets a `departed`, and every `camera_up` a `camera_down`."""

    def __init__(self, journal: Journal, committed: Callable[[int], None]) -> None:
        self._journal, self._committed = journal, committed
        self.writable = True
        self._backlog: deque[Event] = deque()
        """Events that the disk has had no room for yet."""
        self._lost = 0
        self._open = {event.track: event for event in journal.open_visits()}
        self._cameras_up = {name: _was_up(journal, name) for name in journal.cameras()}
        self._unheard: set[str] = set()
        self.interrupt("Canthus was interrupted")
        self._unheard = set(self._cameras_up)

    def record(self, events: Iterable[Event]) -> None:
        now = datetime.now(UTC)
        for event in events:
            # A worker's clock may be years ahead, and retention would then wait for as long.
            if event.time and event.time > now:
                event = event.model_copy(update={"time": now})
            if event.type is EventType.DEPARTED:
                self._open.pop(event.track, None)
            elif event.track:
                self._open[event.track] = event
            if len(self._backlog) < MAX_BACKLOG:
                self._backlog.append(event)
            else:
                self._lost += 1
        if self.writable:
            self.flush()

    def camera(self, name: str, *, up: bool, detail: str | None = None) -> None:
        """Records a change. A camera that is itself at fault from the start also says why."""
        if self._cameras_up.get(name) != up or (name in self._unheard and detail != WORKER_STOPPED):
            self._unheard.discard(name)
            self._cameras_up[name] = up
            kind = EventType.CAMERA_UP if up else EventType.CAMERA_DOWN
            self.record([Event(type=kind, camera=name, time=datetime.now(UTC), detail=detail)])

    def interrupt(self, why: str) -> None:
        """Nobody is watching any more: end the open visits, whose lengths are not known."""
        kept = {"camera", "track", "media_time", "box", "person", "confidence", "matcher"}
        now = datetime.now(UTC)
        self.record(
            Event(type=EventType.DEPARTED, time=now, detail=why, **{k: getattr(e, k) for k in kept})
            for e in list(self._open.values())
        )
        for name in [name for name, up in self._cameras_up.items() if up]:
            self.camera(name, up=False, detail=why)

    def flush(self) -> None:
        """Nothing is published until it is on the disk. On a full one, call this now and then."""
        while self._backlog:
            try:
                written = self._journal.append(islice(self._backlog, _BATCH))
            except StorageError as error:
                if self.writable:
                    log.error("%s. Events are held in memory until then.", error)
                self.writable = False
                return
            for _ in written:
                self._backlog.popleft()
            self._committed(written[-1].seq)
        if not self.writable:
            log.warning("the journal can be written again; %d events were lost", self._lost)
            self.writable, self._lost = True, 0

    def close(self, why: str) -> None:
        self.interrupt(why)
        self.flush()
        if unwritten := len(self._backlog) + self._lost:
            log.error("%d events were lost, as the journal could not be written", unwritten)


def _was_up(journal: Journal, camera: str) -> bool:
    states = Filters(cameras=[camera], types=[EventType.CAMERA_UP, EventType.CAMERA_DOWN])
    return any(e.type is EventType.CAMERA_UP for e in journal.latest(limit=1, filters=states))
