"""Receives a running service's events: each once, in order, whatever happens to either side."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from canthus.gallery.location import default_folder
from canthus.gallery.records import NotEnrolledError, checked_name
from canthus.models.errors import CanthusError
from canthus.stream.events import Event, EventType
from canthus.stream.keys import Keys
from canthus.stream.sockets import Disconnected, KeyRefused, Line, events_endpoint

log = logging.getLogger(__name__)

PATIENCE_S = 1.0
"""The publisher answers after this long even if it has nothing."""
TIMEOUT_S = 4.0
RETRY_S = 0.2
MAX_PULL_BYTES = 65_536
MAX_BATCH_BYTES = 64_000_000


class Pull(BaseModel):
    """A subscriber's request."""

    model_config = ConfigDict(extra="forbid")

    v: Literal[1] = 1
    since: Annotated[int, Field(ge=0, lt=2**63 - 1)] | None = None
    cameras: list[str] = Field(default=[], max_length=1000)
    people: list[Annotated[str, AfterValidator(checked_name)]] = Field(default=[], max_length=1000)
    types: list[EventType] = Field(default=[], max_length=100)


class Batch(BaseModel):
    """The publisher's answer."""

    v: Literal[1]
    events: list[Event]
    next: int = 0
    missed: int = 0
    end: bool = False
    not_enrolled: list[str] = []
    error: str | None = None


class MissedEvents(CanthusError):
    """The events after the subscriber's position are gone. Iterating again goes on after them."""

    def __init__(self, first: int, last: int) -> None:
        why = "they are past retention, or were lost with a journal"
        super().__init__(f"events {first} to {last} are gone: {why}")
        self.first, self.last = first, last


class Subscription:
    """An iterator of events, for plain and for asyncio code. It ends only when a replay does."""

    def __init__(self, line: Line, pull: Pull) -> None:
        self._line, self._pull = line, pull
        self._events: deque[Event] = deque()
        self._ended = self._away = False
        self._not_enrolled: list[str] | None = None
        self._thread: ThreadPoolExecutor | None = None
        self._fetching: Future[None] | None = None

    @property
    def position(self) -> int | None:
        """The `since` that would resume after the last event taken."""
        return self._events[0].seq - 1 if self._events else self._pull.since

    @property
    def pending(self) -> int:
        """How many events can be taken without waiting."""
        return len(self._events)

    def fetch(self) -> None:
        """Ask once, for a few seconds at most. Iterating does this as often as it takes."""
        try:
            answer = self._line.call(self._pull.model_dump_json().encode(), TIMEOUT_S)
            batch = Batch.model_validate_json(answer)
        except KeyRefused:
            raise
        except Disconnected as error:
            if not self._away:
                log.warning("%s. Waiting for it.", error)
            self._away = True
            time.sleep(RETRY_S)
            return
        except ValueError:
            fix = "give the address that events are published on"
            raise CanthusError(
                f"{self._line.endpoint} does not answer with events; {fix}"
            ) from None
        if batch.error:
            raise CanthusError(f"{self._line.endpoint}: {batch.error}")
        self._tell_of(batch.not_enrolled)
        since, self._pull.since = self._pull.since or 0, batch.next
        self._events.extend(batch.events)
        self._ended, self._away = batch.end, False
        if batch.missed:
            raise MissedEvents(since + 1, since + batch.missed)

    def _tell_of(self, not_enrolled: list[str]) -> None:
        """To begin by waiting for nobody is an error. Someone's later leaving is only a warning."""
        if not_enrolled and not_enrolled != self._not_enrolled:
            cause = f"nobody is enrolled as {' or '.join(not_enrolled)}"
            if self._not_enrolled is None and not_enrolled == self._pull.people:
                raise NotEnrolledError(f"{cause}; write the name as `canthus list` shows it")
            log.warning("%s, so no event will match that name", cause)
        self._not_enrolled = not_enrolled

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while not self._events:
            if self._ended:
                raise StopIteration
            self.fetch()
        return self._events.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        import asyncio

        # A fetch outlives a cancelled wait, and the next wait takes it up: nothing is lost.
        while self._fetching or not self._events:
            if self._fetching is None:
                if self._ended:
                    raise StopAsyncIteration
                self._thread = self._thread or ThreadPoolExecutor(1, "subscriber")
                self._fetching = self._thread.submit(self.fetch)
            waiting = asyncio.wrap_future(self._fetching)
            waiting.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([waiting])
            fetched, self._fetching = self._fetching, None
            fetched.result()
        return self._events.popleft()

    def close(self) -> None:
        self._ended = True
        if self._thread is None:
            self._line.close()
        else:
            self._thread.submit(self._line.close)
            self._thread.shutdown(wait=False)
            self._thread = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


def subscribe(
    endpoint: str | None = None,
    *,
    gallery: str | os.PathLike[str] | None = None,
    since: int | None = None,
    cameras: str | Iterable[str] = (),
    people: str | Iterable[str] = (),
    types: str | Iterable[str] = (),
    keys: Path | str | None = None,
) -> Subscription:
    """The events of `canthus run`, or of `canthus replay --publish`. It waits while they are away.

    Args:
        endpoint: Where they are published. Default: the local socket of the service of `gallery`.
        since: The last `seq` already dealt with; 0 for all that are kept. Default: from now on.
        cameras, people, types: Only events that match one value of each. People go by name or id.
        keys: The folder of keys for a tcp:// endpoint.
    """
    if since is not None and not 0 <= since < 2**63 - 1:
        raise CanthusError(f"since is {since}; give an event's number, or 0")
    try:
        kinds = [EventType(kind) for kind in _several(types)]
    except ValueError as error:
        raise CanthusError(f"{error}; choose from {', '.join(EventType)}") from None
    pull = Pull(since=since, cameras=_several(cameras), people=_several(people), types=kinds)
    endpoint = endpoint or events_endpoint(Path(gallery or default_folder()))
    return Subscription(Line(endpoint, Keys.at(keys), MAX_BATCH_BYTES), pull)


def _several(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
