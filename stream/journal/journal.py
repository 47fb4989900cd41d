"""The durable record of events: numbered without gaps, and holding ids, never names."""

import json
import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from canthus.gallery.store.database import JOURNAL_FILE, Database, insert
from canthus.gallery.store.store import Store
from canthus.stream.events import Event, EventPerson, EventType
from canthus.stream.journal import continuity, corrections
from canthus.stream.journal.schema import LATER_FIELDS, MIGRATIONS, OF_TRACK, REDACT

MAX_SEQ = 2**63 - 1
BATCH = 2000
FIRST_BATCH = 128
"""A page of the console takes no more."""
_COLUMNS = "seq, type, camera, person, body, time"
_DEFAULTS = {f'"{name}":': json.dumps(Event.model_fields[name].default) for name in LATER_FIELDS}
_NEWEST_KEY = f'"{LATER_FIELDS[-1]}":'


@dataclass(frozen=True)
class Filters:
    """An event must pass each filter that is given, by matching any of its values."""

    cameras: Collection[str] = ()
    people: Collection[str] = ()
    """Names or ids."""
    types: Collection[EventType] = ()
    start: datetime | None = None
    end: datetime | None = None
    """The first moment that is left out."""

    @property
    def span_s(self) -> tuple[float, float]:
        return _seconds(self.start, -math.inf), _seconds(self.end, math.inf)


EVERYTHING = Filters()


class Entry(NamedTuple):
    """An event as JSON text, for those who pass it on and need not parse it."""

    seq: int
    type: str
    camera: str
    json: str
    time_s: float | None = None


@dataclass(frozen=True)
class _Query:
    source: str
    """The FROM and WHERE clauses."""
    values: list[object]
    span: range
    """The numbers that can match."""


class Journal:
    """Any number of threads and processes may use the same folder at once."""

    def __init__(self, folder: Path | str, *, create: bool = True) -> None:
        """Without `create`, raises NoGalleryError if the folder holds no gallery."""
        with ExitStack() as on_failure:
            self.store = on_failure.enter_context(Store(folder, create=create))
            self.database = Database(self.store.folder / JOURNAL_FILE, MIGRATIONS)
            on_failure.callback(self.database.close)
            continuity.join(self.database, self.store)
            on_failure.pop_all()

    def close(self) -> None:
        self.database.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(self, events: Iterable[Event]) -> list[Event]:
        """Number and commit events. Publish what this returns, in which names are up to date."""
        events = list(events)
        if not events:
            return []
        now = time.time()
        with self.database.transaction() as connection:
            # Asked under the journal's lock: a person who is forgotten just after this line has
            # their events redacted as soon as the lock is free, these among them.
            now_ids = self.store.present_ids({event.person.id for event in events if event.person})
            for event in events:
                person_id = event.person and now_ids.get(event.person.id, event.person.id)
                at = event.time.timestamp() if event.time else now
                body = event.model_copy(update={"seq": 0, "person": None}).model_dump_json()
                columns = {"type": event.type, "camera": event.camera, "person": person_id}
                seq = insert(connection, "events", time=at, body=body, **columns)
                if event.person and event.person.id not in now_ids:
                    connection.execute(f"{REDACT} WHERE seq = ?", [seq])
                if event.track:
                    corrections.follow(connection, event.track, seq)
                if event.type == EventType.DEPARTED:
                    connection.execute("DELETE FROM open_visits WHERE track = ?", [event.track])
                elif event.track:
                    query = "REPLACE INTO open_visits (track, seq) VALUES (?, ?)"
                    connection.execute(query, [event.track, seq])
            query = f"SELECT {_COLUMNS} FROM events ORDER BY seq DESC LIMIT ?"
            rows = connection.execute(query, [len(events)]).fetchall()
        continuity.note_last(self.database)
        return _parsed(self.entries_of(rows[::-1]))

    def open_visits(self) -> list[Event]:
        """The `identified` and `unknown` events that no `departed` has followed."""
        rows = self.database.rows(
            f"SELECT {_COLUMNS} FROM open_visits CROSS JOIN events USING (seq) ORDER BY seq"
        )
        return [event for event in _parsed(self.entries_of(rows)) if event.track]

    def visit(self, track: str) -> list[Event]:
        """One visit's events, oldest first."""
        query = f"SELECT {_COLUMNS} FROM events WHERE {OF_TRACK} = ? ORDER BY seq"
        return [e for e in _parsed(self.entries_of(self.database.rows(query, track))) if e.track]

    def last_seq(self) -> int:
        """The newest number given out, or 0. Retention does not lower it."""
        return int(self.database.rows(continuity.LAST_SEQ)[0][0])

    def first_seq(self) -> int:
        """The oldest number still held, or the next to be given out if none is."""
        query = """SELECT coalesce(
            (SELECT min(seq) FROM events), (SELECT seq + 1 FROM sqlite_sequence), 1)"""
        return int(self.database.rows(query)[0][0])

    def count(self) -> int:
        return int(self.database.rows("SELECT count(*) FROM events")[0][0])

    def run_after(self, since: int) -> range:
        """The next unbroken run of numbers that are held.

        Those between `since` and its start are gone: past retention, or lost with a journal.
        """
        ((first, last, next_break),) = self.database.rows(
            f"""WITH next(seq) AS (SELECT min(seq) FROM events WHERE seq > ?)
            SELECT seq, ({continuity.LAST_SEQ}), (SELECT min(seq) FROM breaks WHERE seq >= next.seq)
            FROM next""",
            since,
        )
        return range(first or last + 1, (next_break or last) + 1)

    def read(
        self, since: int = 0, limit: int = BATCH, filters: Filters = EVERYTHING
    ) -> list[Event]:
        """The oldest events numbered above `since`."""
        return _parsed(self.entries(since, limit, filters))

    def entries(
        self, since: int = 0, limit: int = BATCH, filters: Filters = EVERYTHING
    ) -> list[Entry]:
        """The same as `read`, several times faster."""
        return self._page(self._query(filters), since, MAX_SEQ, limit, "ASC")

    def latest(
        self, before: int = MAX_SEQ, limit: int = BATCH, filters: Filters = EVERYTHING
    ) -> list[Event]:
        """The newest events numbered below `before`, newest first."""
        return _parsed(self._page(self._query(filters), 0, before, limit, "DESC"))

    def search(self, filters: Filters = EVERYTHING, since: int = 0) -> Iterator[Entry]:
        """Every match, oldest first, in bounded memory and without keeping the file busy."""
        return self._all(self._query(filters), since)  # a bad filter is refused at once

    def search_back(self, filters: Filters, before: int) -> Iterator[Entry]:
        """Every match that is numbered below `before`, newest first."""
        query, limit = self._query(filters), FIRST_BATCH
        while len(page := self._page(query, 0, before, limit, "DESC")) == limit:
            yield from page
            before, limit = page[-1].seq, BATCH
        yield from page

    def cameras(self, table: str = "events") -> list[str]:
        """Those that have an event here. The query leaps from name to name in the index."""
        query = f"""WITH RECURSIVE seen(name) AS (SELECT '' UNION ALL
            SELECT (SELECT min(camera) FROM {table} WHERE camera > name) FROM seen
            WHERE name NOT NULL) SELECT name FROM seen WHERE name != ''"""
        return [name for (name,) in self.database.rows(query)]

    def positions(self) -> dict[str, int]:
        """The last number that each named subscriber has dealt with."""
        return dict(self.database.rows("SELECT subscriber, seq FROM positions"))

    def set_position(self, subscriber: str, seq: int) -> None:
        self.database.rows(
            "REPLACE INTO positions (subscriber, seq) VALUES (?, ?)", subscriber, seq
        )

    def drop_position(self, subscriber: str) -> None:
        self.database.rows("DELETE FROM positions WHERE subscriber = ?", subscriber)

    def _query(self, filters: Filters) -> _Query:
        clauses, values, index, span = ["1"], list[object](), "NOT INDEXED", range(MAX_SEQ)
        # Each index is in the order of `seq`. The last that applies is taken as the narrowest.
        wanted = {"camera": filters.cameras, "type": filters.types}
        if set(filters.types) & {EventType.IDENTIFIED, EventType.DEPARTED}:
            wanted = {"type": filters.types, "camera": filters.cameras}
        wanted["person"] = [*filters.people, *filter(None, map(self.store.id_of, filters.people))]
        for column, choices in wanted.items():
            if choices:
                clauses.append(
                    f"{column} NOT NULL AND {column} IN ({','.join('?' * len(choices))})"
                )
                values += choices
                index = f"INDEXED BY events_by_{column}"
        if filters.start or filters.end:
            start, end = filters.span_s
            clauses.append("time >= ? AND time < ?")
            values += [start, end]
            # Times are only roughly in order, so the index gives bounds and the clause decides.
            ((low, high),) = self.database.rows(
                "SELECT min(seq), max(seq) FROM events WHERE time >= ? AND time < ?", start, end
            )
            span = range(low, high + 1) if low else range(0)
        return _Query(f"FROM events {index} WHERE {' AND '.join(clauses)}", values, span)

    def _all(self, query: _Query, since: int) -> Iterator[Entry]:
        while page := self._page(query, since, MAX_SEQ, BATCH, "ASC"):
            yield from page
            since = page[-1].seq

    def _page(self, query: _Query, since: int, before: int, limit: int, order: str) -> list[Entry]:
        rows = self.database.rows(
            f"SELECT {_COLUMNS} {query.source} AND seq > ? AND seq < ? "
            f"ORDER BY seq {order} LIMIT ?",
            *query.values,
            min(max(since, query.span.start - 1), MAX_SEQ),
            min(before, query.span.stop),
            limit,
        )
        return self.entries_of(rows)

    def entries_of(self, rows: Sequence[Sequence[Any]]) -> list[Entry]:
        """From rows of `_COLUMNS`, with today's names."""
        now_ids = self.store.present_ids({row[3] for row in rows if row[3]})
        names = self.store.names(now_ids.values())
        people = {
            id: f'"person":{EventPerson(id=now_id, name=names[now_id]).model_dump_json()}'
            for id, now_id in now_ids.items()
            if now_id in names
        }
        entries = []
        for seq, type, camera, person_id, body, time_s in rows:
            # Quotes inside JSON strings are escaped, so these patterns can only match keys.
            if person_id in people:
                body = body.replace('"person":null', people[person_id], 1)
            elif person_id:  # forgotten, and about to be redacted
                type, camera = EventType.REDACTED, ""
                body = Event(id=json.loads(body)["id"], type=type, camera=camera).model_dump_json()
            if _NEWEST_KEY not in body:
                lacking = (f",{key}{value}" for key, value in _DEFAULTS.items() if key not in body)
                body = f"{body[:-1]}{''.join(lacking)}}}"
            body = body.replace('"seq":0', f'"seq":{seq}', 1)
            entries.append(Entry(seq, type, camera, body, time_s))
        return entries


def among(wanted: Mapping[str, Collection[object]]) -> tuple[str, list[object]]:
    """A condition and its values: each column that has choices must hold one of them."""
    given = {column: choices for column, choices in wanted.items() if choices}
    clauses = [f"{column} IN ({','.join('?' * len(choices))})" for column, choices in given.items()]
    return " AND ".join(clauses) or "1", [one for choices in given.values() for one in choices]


def _parsed(entries: list[Entry]) -> list[Event]:
    return [Event.model_validate_json(entry.json) for entry in entries]


def _seconds(moment: datetime | None, default: float) -> float:
    """A time with no zone is local, which has no meaning at the calendar's very ends."""
    if moment is None:
        return default
    return moment.timestamp() if 1970 < moment.year < 9999 else (moment.year - 2000) * math.inf
