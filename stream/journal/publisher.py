"""Serves events to subscribers, who pull them by number.

Nothing is pushed, so a subscriber that stalls or vanishes costs nothing and loses nothing.
"""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

import zmq

from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.stream.bell import Bell
from canthus.stream.events import Event
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.journal.subscriber import MAX_PULL_BYTES, PATIENCE_S, Pull
from canthus.stream.keys import Keys, Role
from canthus.stream.naming import as_of_now
from canthus.stream.processes.children import RepeatedLogFilter
from canthus.stream.sockets import Listener

BATCH = 1000
MAX_WAITING = 10_000
REPLAY_KEEPS = 100_000


class JournalFeed:
    ended = False

    def __init__(self, journal: Journal) -> None:
        self._journal, self.store = journal, journal.store

    def run_after(self, since: int) -> range:
        """The next unbroken run of numbers that are held."""
        return self._journal.run_after(since)

    def start(self, since: int | None) -> int:
        """Where a subscriber begins. Raises CanthusError if that is not in this stream."""
        last = self._journal.last_seq()
        if since is not None and since > last:
            raise _Ahead(f"event {since} is beyond this journal's last, {last}; start from 0")
        return last if since is None else since

    def read(self, since: int, pull: Pull) -> list[tuple[int, str]]:
        """Up to BATCH numbers and events, as JSON, that pass the filters."""
        filters = Filters(pull.cameras, pull.people, pull.types)
        return [(entry.seq, entry.json) for entry in self._journal.entries(since, BATCH, filters)]


class ReplayFeed:
    """A replay's events, held in memory. A subscriber starts at the first."""

    def __init__(self, store: Store) -> None:
        self.ended, self.store = False, store
        self._events: deque[Event] = deque(maxlen=REPLAY_KEEPS)
        self._lock = threading.Lock()

    def add(self, event: Event) -> None:
        with self._lock:
            self._events.append(event)

    def run_after(self, since: int) -> range:
        with self._lock:
            first, last = (self._events[0].seq, self._events[-1].seq) if self._events else (1, 0)
        return range(max(first, since + 1), last + 1)

    def start(self, since: int | None) -> int:
        return since or 0

    def read(self, since: int, pull: Pull) -> list[tuple[int, str]]:
        with self._lock:
            skipped = max(0, since + 1 - self._events[0].seq) if self._events else 0
            held = list(islice(self._events, skipped, None))
        ids = {self.store.id_of(who) for who in pull.people}
        pages = (as_of_now(self.store, held[at : at + BATCH]) for at in range(0, len(held), BATCH))
        wanted = (event for event in chain.from_iterable(pages) if _passes(event, pull, ids))
        return [(event.seq, event.model_dump_json()) for event in islice(wanted, BATCH)]


def _passes(event: Event, pull: Pull, ids: set[str | None]) -> bool:
    return (
        (not pull.cameras or event.camera in pull.cameras)
        and (not pull.types or event.type in pull.types)
        and (not pull.people or (event.person is not None and event.person.id in ids))
    )


class _Ahead(CanthusError):
    pass


@dataclass
class _Waiting:
    pull: Pull
    until_s: float


class Publisher:
    """Answers from a thread of its own. Call `wake` whenever the feed has grown."""

    def __init__(
        self, feed: JournalFeed | ReplayFeed, endpoints: Sequence[str], keys: Keys
    ) -> None:
        self.malformed = 0
        self.subscribed = threading.Event()
        self._feed = feed
        self._listener = Listener(endpoints, keys, Role.SUBSCRIBER, MAX_PULL_BYTES)
        self._waiting: dict[bytes, _Waiting] = {}
        self._behind: dict[bytes, float] = {}
        """When each subscriber that will come back for more was last answered."""
        self._bell = Bell()
        self._linger_s: float | None = None
        self._log_filter = RepeatedLogFilter()
        self._thread = threading.Thread(target=self._serve, name="publisher", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._bell.ring()

    def close(self, linger_s: float = 0.0) -> None:
        """Serve those who are still fetching, until they have been silent for `linger_s`."""
        self._linger_s = linger_s
        self.wake()
        self._thread.join()
        self._bell.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self) -> None:
        poller = zmq.Poller()
        poller.register(self._listener.socket, zmq.POLLIN)
        poller.register(self._bell.fileno(), zmq.POLLIN)
        with self._listener:
            while True:
                linger_s = self._linger_s
                ready = dict(poller.poll(100 if linger_s is not None or self._waiting else 1000))
                if grown := self._bell.fileno() in ready:
                    self._bell.clear()
                if self._listener.socket in ready:
                    self._receive()
                now_s = time.monotonic()
                for peer, waiting in list(self._waiting.items()):
                    if grown or now_s >= waiting.until_s:
                        self._answer(peer, waiting)
                kept_s = now_s - (60 if linger_s is None else linger_s)
                self._behind = {peer: at for peer, at in self._behind.items() if at > kept_s}
                if linger_s is not None and not self._behind:
                    return

    def _receive(self) -> None:
        peer, message = self._listener.receive()
        try:
            pull = Pull.model_validate_json(message)
        except ValueError, CanthusError:
            self.malformed += 1
            self._send(peer, error="the request is malformed, or its key has been revoked")
            return
        patient = pull.since is not None and len(self._waiting) < MAX_WAITING
        self._answer(peer, _Waiting(pull, time.monotonic() + patient * PATIENCE_S))
        self.subscribed.set()

    def _answer(self, peer: bytes, waiting: _Waiting) -> None:
        """With events if there are any, or with none once the subscriber has waited long enough."""
        self._waiting.pop(peer, None)
        try:
            ended, since = self._feed.ended, self._feed.start(waiting.pull.since)
            last = self._feed.run_after(since).stop - 1
            entries = self._feed.read(since, waiting.pull) if last > since else []
            entries = [entry for entry in entries if entry[0] <= last]
            first = self._feed.run_after(since).start  # afterwards, in case retention ran meanwhile
            strangers = [who for who in waiting.pull.people if not self._feed.store.id_of(who)]
        except _Ahead as error:
            self._send(peer, error=str(error))
            return
        except CanthusError as error:  # the subscriber times out, and asks again
            self._log_filter.log(str(error), logging.ERROR)
            return
        missed, full = max(0, first - 1 - since), len(entries) == BATCH
        if not (entries or missed or ended) and time.monotonic() < waiting.until_s:
            self._waiting[peer] = waiting
            return
        position = max(since, first - 1, *(seq for seq, _ in entries[-1:]), 0 if full else last)
        events = ",".join(event for seq, event in entries if seq >= first)
        notice = {"not_enrolled": strangers} if strangers else {}
        self._send(peer, events, next=position, missed=missed, end=ended and not full, **notice)
        self._behind[peer] = time.monotonic()
        if ended and not full:
            del self._behind[peer]

    def _send(self, peer: bytes, events: str = "", **fields: object) -> None:
        head = json.dumps({"v": 1, **fields})
        self._listener.send(peer, f'{head[:-1]}, "events": [{events}]}}'.encode())
