"""Follows the journal for one destination, at its own pace and from its own saved position."""

import logging
import random
import threading
from contextlib import suppress
from typing import Protocol

from canthus.gallery.store.database import StorageError
from canthus.models.errors import CanthusError
from canthus.stream.events import Event
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.journal.subscriber import MissedEvents
from canthus.stream.processes.children import RepeatedLogFilter
from canthus.stream.service import Service

FIRST_RETRY_S, LAST_RETRY_S = 0.25, 10.0
_IDLE_S = 0.25

_log = logging.getLogger(__name__)


class BusyError(ConnectionError):
    """The other end has said how long to wait before the next attempt."""

    def __init__(self, message: str, wait_s: float) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class GoneError(ConnectionError):
    """The other end wants no more events."""


class Destination(Protocol):
    name: str
    """Names the saved position, and the destination in messages. It holds no secret."""
    filters: Filters
    batch: int
    """How many events to deliver between two saves of the position."""

    def prepare(self, position: int) -> None:
        """Called before each delivery and while idle. Raises OSError if it is out of reach."""

    def deliver(self, events: list[Event]) -> int:
        """Returns the number up to which they are dealt with, or raises OSError."""

    def close(self) -> None: ...


class Relay(threading.Thread):
    """Delivers every event at least once and in order, however long the destination is away."""

    def __init__(self, destination: Destination, journal: Journal, service: Service) -> None:
        super().__init__(name=destination.name, daemon=True)
        self.stopping = threading.Event()
        """Once this is set, it delivers what is left, and ends at the first failure."""
        self._destination, self._journal, self._service = destination, journal, service
        saved, last = journal.positions().get(self.name), journal.last_seq()
        # A new destination starts from now: last week's visits should ring no doorbell.
        self._position = last if saved is None else min(saved, last)
        self._saved, self._log_filter = saved, RepeatedLogFilter()
        self._save_position()

    def run(self) -> None:
        try:
            self._follow()
        except GoneError as error:
            text = "%s: %s, so nothing more is sent until Canthus is restarted; events are kept"
            _log.error(text, self.name, error)
        finally:
            self._destination.close()

    def _follow(self) -> None:
        retry_s, failing = FIRST_RETRY_S, False
        while True:
            last_chance = self.stopping.is_set()
            try:
                busy = self._step()
            except GoneError:
                raise
            except Exception as error:  # whatever it is, the events wait in the journal
                if last_chance:
                    return
                if not failing:
                    unexpected = not isinstance(error, OSError | CanthusError)
                    text = "%s: %s; events are kept, and it will be tried again"
                    _log.warning(text, self.name, error, exc_info=unexpected)
                asked_s = error.wait_s if isinstance(error, BusyError) else 0
                # The jitter keeps services that lost the same receiver from returning together.
                if self.stopping.wait(max(asked_s, retry_s * random.uniform(0.8, 1))) and asked_s:
                    return
                retry_s, failing = min(2 * retry_s, LAST_RETRY_S), True
                continue
            if failing:
                _log.info("%s: working again", self.name)
            retry_s, failing = FIRST_RETRY_S, False
            if not busy:
                if last_chance:
                    return
                self._service.wait_for_events(self._position, _IDLE_S)

    def _step(self) -> bool:
        destination, journal = self._destination, self._journal
        destination.prepare(self._position)
        for who in destination.filters.people:
            if not journal.store.id_of(who):
                self._log_filter.log(f"{self.name}: one of its `people` is not enrolled")
        last = journal.last_seq()
        saved = journal.positions().get(self.name)
        if saved is not None and saved != self._saved:
            self._position = self._saved = saved  # a restore moved it
        if last <= self._position:
            self._save_position()
            return False
        held = journal.run_after(self._position)
        if held.start > self._position + 1:
            gone = MissedEvents(self._position + 1, held.start - 1)
            _log.warning("%s: %s", self.name, gone)
            self._position = gone.last
        # Read afresh for every attempt, so that a retry never names someone forgotten meanwhile.
        events = journal.read(self._position, destination.batch, destination.filters)
        events = [event for event in events if event.seq in held]
        self._position = destination.deliver(events) if events else held.stop - 1
        self._save_position()
        return True

    def _save_position(self) -> None:
        """On a full disk it is kept in memory, or one event would be sent over and over."""
        if self._position != self._saved:
            with suppress(StorageError):
                self._journal.set_position(self.name, self._position)
                self._saved = self._position
