"""/events: the journal in pages, as CSV, and live as server-sent events."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from canthus.app.spreadsheet import csv_chunks
from canthus.app.web.context import Context, Shared
from canthus.app.web.credentials import NoKeyError
from canthus.app.web.permissions import for_viewers
from canthus.stream.events import Event, EventType
from canthus.stream.journal import history
from canthus.stream.journal.history import Position
from canthus.stream.journal.journal import MAX_SEQ, Filters

MAX_PAGE = 1000
MAX_CHOICES = 100
_POLL_S = 0.05
_KEEP_ALIVE_S = 15.0

router = APIRouter(tags=["events"])

Seq = Annotated[int | None, Query(ge=0, le=MAX_SEQ)]
Imported = Annotated[bool | None, Query(description="Only from recordings, or only from cameras.")]
_CURSOR = r"^[0-9]{1,19}(_(inf|-?[0-9]{1,12}\.[0-9]{1,20})_[0-9]{1,18})?$"


class Page(BaseModel):
    events: list[Event]
    next: int | str | None
    """Pass it as `since` (or as `before`, when the newest come first) for the next page."""
    first_seq: int
    """The oldest number that retention has left."""
    last_seq: int
    """The newest number when this page was read. A stream from it misses nothing."""


async def _filters(
    camera: Annotated[list[str] | None, Query(max_length=MAX_CHOICES)] = None,
    person: Annotated[
        list[str] | None, Query(max_length=MAX_CHOICES, description="Name or id.")
    ] = None,
    type: Annotated[list[EventType] | None, Query(max_length=MAX_CHOICES)] = None,
    start: datetime | None = None,
    end: datetime | None = None,
) -> Filters:
    return Filters(camera or (), person or (), type or (), start, end)


Wanted = Annotated[Filters, Depends(_filters)]


@router.get("/events")
@for_viewers
def list_events(
    shared: Shared,
    filters: Wanted,
    since: Seq = None,
    before: Annotated[str | None, Query(pattern=_CURSOR, description="A page's `next`.")] = None,
    imported: Imported = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> Page:
    """With `since`, the events after that number, oldest first. Otherwise the newest first.

    Imported events have no numbers, so a `since`, or a `before` that is a number, leaves them out.
    """
    journal, last = shared.journal, shared.journal.last_seq()
    seq, *rest = (before or str(MAX_SEQ)).split("_")
    end = min(int(seq), last + 1)
    if since is not None or (before and not rest):
        if imported:
            raise HTTPException(422, "imported events have no numbers; search them by time")
        imported = False
    following: int | str | None = None
    if since is None:
        start = Position(end, float(rest[0]), int(rest[1])) if rest else Position(end)
        found = list(islice(history.latest(journal, filters, imported, start), limit + 1))
        events = [Event.model_validate_json(entry.json) for entry, _ in found]
        if len(found) > limit:
            reached = found[limit - 1][1]
            is_mixed = imported is not False and any(
                history.latest(journal, filters, True, reached)
            )
            following = "{}_{:.12f}_{}".format(*reached) if is_mixed else reached.seq
    else:
        events = [event for event in journal.read(since, limit + 1, filters) if event.seq < end]
        following = events[limit - 1].seq if len(events) > limit else None
    return Page(events=events[:limit], next=following, first_seq=journal.first_seq(), last_seq=last)


@router.get("/events/cameras")
@for_viewers
def list_recorded_cameras(shared: Shared) -> list[str]:
    """The names of all cameras that have an event, removed ones too."""
    return history.cameras(shared.journal)


@router.get("/events.csv", response_class=StreamingResponse)
@for_viewers
def export_events(shared: Shared, filters: Wanted, imported: Imported = None) -> StreamingResponse:
    """Every match, oldest first."""
    return StreamingResponse(
        csv_chunks(history.search(shared.journal, filters, imported)),
        media_type="text/csv",
        headers={"content-disposition": 'attachment; filename="canthus-events.csv"'},
    )


@router.get("/events/stream", response_class=StreamingResponse)
@for_viewers
def stream_events(
    request: Request,
    shared: Shared,
    filters: Wanted,
    since: Seq = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQ)] = None,
) -> StreamingResponse:
    """Server-sent events after Last-Event-ID, else after `since`, else from now.

    Three named events stand apart: `gap`, when the position asked for is no longer (or not yet) in
    the journal; `gallery`, when someone was enrolled, changed or forgotten; and `not_enrolled`,
    when a `person` matches nobody.
    """
    position = since if last_event_id is None else last_event_id
    if position is None:
        position = shared.journal.last_seq()
    shared.journal.search(filters)  # a bad filter is refused before the stream starts
    return StreamingResponse(
        _follow(_Follower(shared, filters, position), shared, request),
        media_type="text/event-stream",
        headers={"x-accel-buffering": "no"},
    )


class _Follower:
    def __init__(self, context: Context, filters: Filters, position: int) -> None:
        self._journal, self._filters = context.journal, filters
        self._revision = context.store.revision()
        self._not_enrolled: list[str] = []
        self.position = position

    def news(self) -> str:
        journal, text = self._journal, ""
        if (revision := journal.store.revision()) != self._revision:
            self._revision = revision
            text += _notice("gallery", revision=revision)
        nobody = [who for who in self._filters.people if not journal.store.id_of(who)]
        if nobody and nobody != self._not_enrolled:
            text += _notice("not_enrolled", people=nobody)
        self._not_enrolled = nobody
        is_ahead = self.position > journal.last_seq()
        held = journal.run_after(0 if is_ahead else self.position)
        if held.start != self.position + 1:
            text += _notice("gap", asked=self.position, first_seq=held.start)
            self.position = held.start - 1
        if held:
            entries = journal.entries(self.position, MAX_PAGE, self._filters)
            entries = [entry for entry in entries if entry.seq in held]
            self.position = entries[-1].seq if entries else held[-1]
            text += "".join(f"id: {entry.seq}\ndata: {entry.json}\n\n" for entry in entries)
        return text


def _notice(name: Literal["gallery", "gap", "not_enrolled"], **fields: object) -> str:
    return f"event: {name}\ndata: {json.dumps(fields)}\n\n"


def _is_still_admitted(request: Request, context: Context) -> bool:
    """A stream outlives its admission when its session ends or its key does."""
    try:
        return bool(context.credentials.holder(request) == request.state.holder)
    except NoKeyError:
        return False


async def _follow(follower: _Follower, context: Context, request: Request) -> AsyncIterator[str]:
    # The id lets a client resume even if it is cut off before its first event.
    yield f"retry: 1000\nid: {follower.position}\n\n"
    spoke_at = time.monotonic()
    last_round = False
    while not last_round:
        last_round = context.stopping.is_set()  # one more, for the service's closing events
        text = await run_in_threadpool(follower.news)
        if not _is_still_admitted(request, context):
            return
        if text or time.monotonic() - spoke_at > _KEEP_ALIVE_S:
            spoke_at = time.monotonic()
            yield text or ": still here\n\n"
            continue
        # Waiting holds no thread, so any number of listeners leave the pool to other requests.
        for _ in range(10):
            await asyncio.sleep(_POLL_S)
            if context.stopping.is_set() or context.service.wait_for_events(follower.position, 0):
                break
