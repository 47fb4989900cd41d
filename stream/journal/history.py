"""Live and imported events together, in the order of time, for those who search the past."""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

from canthus.stream.journal.journal import (
    BATCH,
    FIRST_BATCH,
    MAX_SEQ,
    Entry,
    Filters,
    Journal,
    among,
)


class Position(NamedTuple):
    """How far back a search has come: in the live events, and in the imported ones."""

    seq: int = MAX_SEQ
    time_s: float = math.inf
    row: int = 0


class _Dated(NamedTuple):
    time_s: float
    entry: Entry
    row: int = 0
    """Zero for a live event."""


def search(journal: Journal, filters: Filters, imported: bool | None = None) -> Iterator[Entry]:
    """Every match, oldest first. `imported` chooses one kind."""
    live = iter(()) if imported else journal.search(filters)
    if imported is False or not next(_imported(journal, filters, -math.inf, 0, "ASC"), None):
        return live
    dated = (_Dated(entry.time_s or -math.inf, entry) for entry in live)
    others = _imported(journal, filters, -math.inf, 0, "ASC")
    return (one.entry for one in heapq.merge(dated, others, key=lambda one: one.time_s))


def latest(
    journal: Journal, filters: Filters, imported: bool | None, before: Position
) -> Iterator[tuple[Entry, Position]]:
    """Every match, newest first, each with the position after it."""
    live = iter(()) if imported else journal.search_back(filters, before.seq)
    dated = (_Dated(entry.time_s or math.inf, entry) for entry in live)
    others = () if imported is False else _imported(journal, filters, *before[1:], "DESC")
    for time_s, entry, row in heapq.merge(dated, others, key=lambda one: one.time_s, reverse=True):
        before = Position(before.seq, time_s, row) if row else Position(entry.seq, *before[1:])
        yield entry, before


def count(journal: Journal) -> int:
    return journal.count() + int(
        journal.database.rows("SELECT count(*) FROM imported_events")[0][0]
    )


def cameras(journal: Journal) -> list[str]:
    return sorted({*journal.cameras(), *journal.cameras("imported_events")})


def _imported(
    journal: Journal, filters: Filters, time_s: float, row: int, order: str
) -> Iterator[_Dated]:
    """Those that follow a time and a row in the order."""
    people = [journal.store.id_of(who) or who for who in filters.people]
    matches, values = among({"camera": filters.cameras, "type": filters.types, "person": people})
    index = "person" if people else "camera" if len(filters.cameras) == 1 else "time"
    (low_s, high_s), is_forward, limit = filters.span_s, order == "ASC", FIRST_BATCH
    query = f"""SELECT seq, type, camera, person, body, time
        FROM imported_events INDEXED BY imported_by_{index}
        WHERE {matches} AND time BETWEEN ? AND ? AND time < ?
        AND (time, seq) {">" if is_forward else "<"} (?, ?)
        ORDER BY time {order}, seq {order} LIMIT ?"""
    while True:
        span = (max(low_s, time_s), high_s) if is_forward else (low_s, min(high_s, time_s))
        rows = journal.database.rows(query, *values, *span, high_s, time_s, row, limit)
        entries = journal.entries_of([(0, *columns) for _, *columns in rows])
        for (row, *_, time_s), entry in zip(rows, entries, strict=True):
            if entry.camera:  # or they are forgotten, and it is about to be deleted
                yield _Dated(time_s, entry, row)
        if len(rows) < limit:
            return
        limit = BATCH
