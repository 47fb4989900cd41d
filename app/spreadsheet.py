"""Events as CSV that a spreadsheet opens as text, with accents intact and no formula run."""

import csv
import io
from collections.abc import Iterable, Iterator
from operator import itemgetter

from pydantic_core import from_json

from canthus.stream.journal.journal import Entry

_PLAIN = ["seq", "time", "type", "camera"]
_REST = ["confidence", "duration", "reason", "detail", "matcher", "media_time", "track", "id"]
_LATER = ["corrected", "live", "recording"]
COLUMNS = [*_PLAIN, "name", "person_id", "x", "y", "width", "height", *_REST, *_LATER]
YES_OR_NO = {True: "yes", False: "no", None: None}
_FORMULA_STARTS = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")
_CHUNK = 65_536


def as_text(value: str | None) -> str | None:
    """A leading apostrophe is how spreadsheets are told that a cell is not a formula."""
    risky = value and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value


def csv_chunks(entries: Iterable[Entry]) -> Iterator[str]:
    buffer = io.StringIO()
    buffer.write("\ufeff")  # without this mark, Excel takes UTF-8 for its local code page
    writer = csv.writer(buffer)
    writer.writerow(COLUMNS)
    plain, rest = itemgetter(*_PLAIN), itemgetter(*_REST)
    for entry in entries:
        event = from_json(entry.json)
        person = event["person"] or {}
        event["camera"], event["detail"] = as_text(event["camera"]), as_text(event["detail"])
        writer.writerow(
            [
                *plain(event),
                as_text(person.get("name")),
                person.get("id"),
                *(event["box"] or [None] * 4),
                *rest(event),
                "yes" if event["corrected"] else None,
                YES_OR_NO[event["live"]],
                as_text(event["recording"]),
            ]
        )
        if buffer.tell() >= _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
