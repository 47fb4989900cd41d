"""Visits and people's days as JSON, as CSV and as a table to read."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import batched, chain
from typing import Annotated, Any, TypedDict

from pydantic import Field
from rich.cells import cell_len

from canthus.app.output import printable
from canthus.app.spreadsheet import YES_OR_NO, as_text
from canthus.stream.journal.visits import Outcome, PersonDay, VisitRecord

_BATCH = 1000
"""Rows in one write. A table's columns are as wide as this many need, and grow with later ones."""

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Named(TypedDict):
    id: str
    name: str


class Visit(TypedDict):
    """`left` is null while they are there, or with a `detail` if the end was not seen."""

    arrived: Time
    left: Time | None
    duration: float | None
    camera: str
    outcome: Outcome
    person: Named | None
    corrected: bool
    confidence: float | None
    reason: str | None
    detail: str | None
    track: str
    seq: int
    live: bool | None
    recording: str | None
    media_time: float | None


class Day(TypedDict):
    """One person's day. `last_out` is null while they are there."""

    day: Annotated[str, Field(json_schema_extra={"format": "date"})]
    person: Named
    first_in: Time
    last_out: Time | None
    visits: int
    corrected: bool


def visit_json(visit: VisitRecord) -> Visit:
    return {
        "arrived": _iso(visit.arrived),
        "left": _iso(visit.left) if visit.left else None,
        "duration": visit.duration,
        "camera": visit.camera,
        "outcome": visit.outcome,
        "person": {"id": visit.person.id, "name": visit.person.name} if visit.person else None,
        "corrected": visit.corrected,
        "confidence": visit.confidence,
        "reason": visit.reason,
        "detail": visit.detail,
        "track": visit.track,
        "seq": visit.seq,
        "live": visit.live,
        "recording": visit.recording,
        "media_time": visit.media_time,
    }


def day_json(day: PersonDay) -> Day:
    return {
        "day": day.day.isoformat(),
        "person": {"id": day.person.id, "name": day.person.name},
        "first_in": _iso(day.first_in),
        "last_out": _iso(day.last_out) if day.last_out else None,
        "visits": day.visits,
        "corrected": day.corrected,
    }


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


def _visit_cells(visit: VisitRecord) -> list[str]:
    nameless = "a stranger" if visit.outcome is Outcome.UNKNOWN else "undecided"
    stay = "still there" if visit.is_open else "not known"
    notes = [visit.corrected and "corrected", (visit.reason or "").replace("_", " "), visit.detail]
    notes.append(visit.recording)
    return [
        visit.arrived.isoformat(" ", "seconds"),
        stay if visit.duration is None else f"{visit.duration:.1f} s",
        visit.camera,
        visit.person.name if visit.person else f"({nameless})",
        visit.track,
        ", ".join(note for note in notes if note),
    ]


def _day_cells(day: PersonDay) -> list[str]:
    def clock(moment: datetime) -> str:
        return moment.isoformat(" ", "seconds").removeprefix(f"{day.day} ")

    last_out = clock(day.last_out) if day.last_out else "still there"
    note = "corrected" if day.corrected else ""
    return [str(day.day), day.person.name, clock(day.first_in), last_out, str(day.visits), note]


@dataclass(frozen=True)
class Table[Row]:
    """The ways in which one kind of row is written."""

    record: Callable[[Row], Any]
    fields: tuple[str, ...]
    headings: tuple[str, ...]
    cells: Callable[[Row], list[str]]

    def csv_chunks(self, rows: Iterable[Row]) -> Iterator[str]:
        """The record's fields, with `name` and `person_id` in place of `person`."""
        at = self.fields.index("person")
        columns = [*self.fields[:at], "name", "person_id", *self.fields[at + 1 :]]
        yield "\ufeff"  # without this mark, Excel takes UTF-8 for its local code page
        for batch in batched(
            chain([columns], (self._flat(row, columns) for row in rows)), _BATCH, strict=False
        ):
            buffer = io.StringIO()
            csv.writer(buffer).writerows(batch)
            yield buffer.getvalue()

    def lines(self, rows: Iterable[Row]) -> Iterator[str]:
        widths = [0] * len(self.headings)
        texts = ([printable(cell) for cell in self.cells(row)] for row in rows)
        for batch in batched(chain([list(self.headings)], texts), _BATCH, strict=False):
            columns = zip(widths, *batch, strict=True)
            widths = [max(width, *map(cell_len, cells)) for width, *cells in columns]
            for cells in batch:
                padded = (c + " " * (w - cell_len(c)) for c, w in zip(cells, widths, strict=True))
                yield "  ".join(padded).rstrip()

    def _flat(self, row: Row, columns: list[str]) -> list[Any]:
        record = self.record(row)
        person = record["person"] or {}
        record |= {"name": person.get("name"), "person_id": person.get("id")}
        record["corrected"] = "yes" if record["corrected"] else None
        if "live" in record:
            record["live"] = YES_OR_NO[record["live"]]
        for field in record.keys() & {"name", "camera", "detail", "recording"}:
            record[field] = as_text(record[field])
        return [record[column] for column in columns]


VISITS = Table(
    visit_json,
    tuple(Visit.__annotations__),
    ("arrived", "stayed", "camera", "who", "visit", ""),
    _visit_cells,
)
DAYS = Table(
    day_json,
    tuple(Day.__annotations__),
    ("day", "who", "first in", "last out", "visits", ""),
    _day_cells,
)
