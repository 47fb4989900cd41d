"""The journal as visits, in the order of their arrival, and as each person's days.

A visit that has ended is its `departed` event, which has the final name and any correction.
"""

import heapq
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from enum import StrEnum
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_core import from_json

from canthus.stream.events import EventPerson
from canthus.stream.journal.journal import Journal, among

_BATCH = 1000
"""Short reads leave the file free for erasure and retention."""
_ARRIVED = "time - json_extract(body, '$.duration')"
"""As the index `visits_by_arrival` spells it. Null if the visit's end was not seen."""
_ENDED = "FROM events INDEXED BY visits_by_arrival WHERE type = 'departed'"
_IMPORTED = "FROM imported_events INDEXED BY imported_by_arrival WHERE type = 'departed'"
_COLUMNS = "seq, time, camera, person, body"
_OUTCOME = """CASE WHEN person NOT NULL THEN 'identified'
    WHEN json_extract(body, '$.reason') IS NULL THEN 'unknown' ELSE 'undecided' END"""

type _Row = tuple[float, int, float, str, str | None, str]
"""The arrival in seconds, then `_COLUMNS`."""


class Outcome(StrEnum):
    IDENTIFIED = "identified"
    UNKNOWN = "unknown"
    UNDECIDED = "undecided"


class Place(NamedTuple):
    """Where a visit stands in the order. Visits that come later do not move it."""

    arrived_s: float
    seq: int


@dataclass(frozen=True)
class VisitFilters:
    """A visit must pass each filter that is given, by matching any of its values."""

    cameras: Collection[str] = ()
    people: Collection[str] = ()
    """Names or ids."""
    outcomes: Collection[Outcome] = ()
    start: datetime | None = None
    """The earliest arrival. It and `end` have an offset."""
    end: datetime | None = None
    """The first moment of arrival that is left out."""
    since: int | None = None
    """Only visits with an event numbered above this, which no imported one has."""
    imported: bool | None = None
    """Only the imported ones, or only the others."""


class VisitRecord(NamedTuple):
    place: Place
    track: str
    camera: str
    outcome: Outcome
    person: EventPerson | None
    arrived: datetime
    left: datetime | None
    """None while they are there, and if the end was not seen."""
    duration: float | None
    confidence: float | None
    reason: str | None
    detail: str | None
    """Why the end was not seen."""
    corrected: bool
    live: bool | None
    recording: str | None
    """The file in which an imported visit ends."""
    media_time: float | None

    @property
    def seq(self) -> int:
        """Of its newest event."""
        return 0 if self.recording else self.place.seq

    @property
    def is_open(self) -> bool:
        return self.left is None and self.detail is None


class PersonDay(NamedTuple):
    """A visit counts for the day on which it began, so `last_out` may be past midnight."""

    day: date
    person: EventPerson
    first_in: datetime
    last_out: datetime | None
    """None while they are there."""
    visits: int
    corrected: bool


def visits(
    journal: Journal,
    filters: VisitFilters,
    zone: tzinfo | None = None,
    *,
    newest_first: bool = False,
    after: Place | None = None,
) -> Iterator[VisitRecord]:
    """Every match that follows `after` in the order, with times in `zone`, or else local."""
    # Both ends are left out, and no event is numbered 0.
    low = Place(filters.start.timestamp() if filters.start else -math.inf, 0)
    high = Place(filters.end.timestamp() if filters.end else math.inf, 0)
    if after:
        low, high = (low, min(high, after)) if newest_first else (max(low, after), high)
    people = [journal.store.id_of(who) or who for who in filters.people]
    condition = among({"camera": filters.cameras, "person": people, _OUTCOME: filters.outcomes})

    def ended(source: str, matches: str, values: list[object]) -> Iterator[VisitRecord]:
        for page in _finished(journal, source, matches, values, (low, high), newest_first):
            yield from _records(journal, page, zone)

    kinds: list[Iterable[VisitRecord]] = []
    if not filters.imported:
        matches, values = f"{condition[0]} AND seq > ?", [*condition[1], filters.since or 0]
        # Read first, so that a visit which ends meanwhile is in both and not in neither.
        unfinished = [row for row in _unfinished(journal, matches, values) if low < row[:2] < high]
        early = list(_records(journal, sorted(unfinished, reverse=newest_first), zone))
        listed = {visit.track for visit in early}
        kinds += [early, (one for one in ended(_ENDED, matches, values) if one.track not in listed)]
    if filters.imported is not False and filters.since is None:
        kinds.append(ended(_IMPORTED, *condition))
    return heapq.merge(*kinds, reverse=newest_first)


def days(found: Iterable[VisitRecord]) -> Iterator[PersonDay]:
    """Each named person's first in and last out, with the days in the visits' order."""
    for day, of_day in groupby(found, lambda visit: visit.arrived.date()):
        by_person: dict[str, list[VisitRecord]] = {}
        for visit in of_day:
            if visit.person:
                by_person.setdefault(visit.person.id, []).append(visit)
        summaries = (_summary(day, theirs) for theirs in by_person.values())
        yield from sorted(summaries, key=lambda one: one.person.name.casefold())


def _summary(day: date, theirs: list[VisitRecord]) -> PersonDay:
    # Times in one zone compare by the clock's face, which repeats an hour in autumn.
    first = min(theirs)
    last_out = max((visit.left or visit.arrived for visit in theirs), key=datetime.timestamp)
    is_there, corrected = any(v.is_open for v in theirs), any(v.corrected for v in theirs)
    assert first.person is not None
    return PersonDay(
        day, first.person, first.arrived, None if is_there else last_out, len(theirs), corrected
    )


def _finished(
    journal: Journal,
    source: str,
    matches: str,
    values: list[object],
    span: tuple[Place, Place],
    backwards: bool,
) -> Iterator[list[_Row]]:
    (low, high), order = span, "DESC" if backwards else "ASC"
    query = f"""SELECT {_ARRIVED}, {_COLUMNS} {source} AND {_ARRIVED} BETWEEN ? AND ?
        AND ({_ARRIVED} > ? OR seq > ?) AND ({_ARRIVED} < ? OR seq < ?) AND {matches}
        ORDER BY {_ARRIVED} {order}, seq {order} LIMIT {_BATCH}"""
    while page := journal.database.rows(query, low[0], high[0], *low, *high, *values):
        yield page
        reached = Place(*page[-1][:2])
        low, high = (low, reached) if backwards else (reached, high)


def _unfinished(journal: Journal, matches: str, values: list[object]) -> Iterator[_Row]:
    """Open and interrupted visits have no duration, so each is dated by its first event."""
    query = f"""SELECT {_COLUMNS} {_ENDED} AND {_ARRIVED} IS NULL AND {matches} UNION ALL
        SELECT {_COLUMNS} FROM events
        WHERE seq IN (SELECT seq FROM open_visits) AND type != 'redacted' AND {matches}"""
    for seq, time_s, camera, person_id, body in journal.database.rows(query, *values, *values):
        events = journal.visit(from_json(body)["track"])
        arrived_s = min((event.time.timestamp() for event in events if event.time), default=time_s)
        yield arrived_s, seq, time_s, camera, person_id, body


def _records(journal: Journal, rows: list[_Row], zone: tzinfo | None) -> Iterator[VisitRecord]:
    def local(time_s: float) -> datetime:
        return datetime.fromtimestamp(time_s, UTC).astimezone(zone)

    names = journal.store.names({row[4] for row in rows if row[4]})
    people = {id: EventPerson(id=id, name=name) for id, name in names.items()}
    for arrived_s, seq, time_s, camera, person_id, body in rows:
        if person_id and person_id not in people:
            continue  # forgotten, and about to be redacted
        event: dict[str, Any] = from_json(body)
        nameless = Outcome.UNDECIDED if event["reason"] else Outcome.UNKNOWN
        yield VisitRecord(
            Place(arrived_s, seq),
            event["track"],
            camera,
            Outcome.IDENTIFIED if person_id else nameless,
            people[person_id] if person_id else None,
            local(arrived_s),
            None if event["duration"] is None else local(time_s),
            event["duration"],
            event["confidence"],
            event["reason"],
            event["detail"],
            event.get("corrected", False),
            event.get("live"),
            event.get("recording"),
            event["media_time"],
        )
