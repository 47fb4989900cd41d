"""Follows the journal for one destination, at its own pace and from its own saved position."""

import logging
import threading
from typing import Protocol

from canthus.models.errors import CanthusError
from canthus.stream.events import Event
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.service import Service

FIRST_RETRY_S, LAST_RETRY_S = 0.25, 10.0
_IDLE_S = 0.25

_log = logging.getLogger(__name__)


class Destination(Protocol):
    name: str
    """Names the saved position, and the destination in messages. It holds no secret."""
    filters: Filters
    batch: int
    """How many events to deliver between two saves of the position."""

    def prepare(self, position: int) -> None:
        """Called before each delivery and while idle. Raises OSError if it is out of reach."""

    def deliver(self, events: list[Event]) -> None:
        """Returns once the other end has them all, or raises OSError."""

    def close(self) -> None: ...


class Relay(threading.Thread):
    """Delivers every event at least once and in order, however long the destination is away."""

    def __init__(self, destination: Destination, journal: Journal, service: Service) -> None:
        super().__init__(name=destination.name, daemon=True)
        self.stopping = threading.Event()
        self._destination, self._journal, self._service = destination, journal, service
        saved, last = journal.positions().get(self.name), journal.last_seq()
        # A new destination starts from now: last week's visits should ring no doorbell.
        self._position = last if saved is None else min(saved, last)
        journal.set_position(self.name, self._position)

    def run(self) -> None:
        retry_s, failing = FIRST_RETRY_S, False
        while not self.stopping.is_set():
            try:
                busy = self._step()
            except Exception as error:  # whatever it is, the events wait in the journal
                if not failing:
                    unexpected = not isinstance(error, OSError | CanthusError)
                    text = "%s: %s; events are kept, and it will be tried again"
                    _log.warning(text, self.name, error, exc_info=unexpected)
                self.stopping.wait(retry_s)
                retry_s, failing = min(2 * retry_s, LAST_RETRY_S), True
                continue
            if failing:
                _log.info("%s: working again", self.name)
            retry_s, failing = FIRST_RETRY_S, False
            if not busy:
                self._service.wait_for_events(self._position, _IDLE_S)
        self._destination.close()

    def _step(self) -> bool:
        destination, journal = self._destination, self._journal
        destination.prepare(self._position)
        last = journal.last_seq()
        self._position = journal.positions()[self.name]  # a restore moves it
        if last <= self._position:
            return False
        if (missed := journal.first_seq() - 1 - self._position) > 0:
            _log.warning("%s: %d events expired before they could be sent", self.name, missed)
            self._position += missed
        # Read afresh for every attempt, so that a retry never names someone forgotten meanwhile.
        events = journal.read(self._position, destination.batch, destination.filters)
        if events:
            destination.deliver(events)
        self._position = events[-1].seq if events else last
        journal.set_position(self.name, self._position)
        return True
