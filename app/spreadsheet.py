"""Events as CSV that a spreadsheet opens as text, with accents intact and no formula run."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from canthus.stream.journal import Entry

_PLAIN = ["seq", "time", "type", "camera"]
_REST = ["confidence", "duration", "reason", "detail", "matcher", "media_time", "track", "id"]
COLUMNS = [*_PLAIN, "name", "person_id", "x", "y", "width", "height", *_REST]
_FORMULA_STARTS = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")
_CHUNK = 65_536


def as_text(value: object) -> object:
    """A leading apostrophe is how spreadsheets are told that a cell is not a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value


def csv_chunks(entries: Iterable[Entry]) -> Iterator[str]:
    buffer = io.StringIO()
    buffer.write("\ufeff")  # without this mark, Excel takes UTF-8 for its local code page
    writer = csv.writer(buffer)
    writer.writerow(COLUMNS)
    for entry in entries:
        event = json.loads(entry.json)
        person = event["person"] or {}
        for key in ("camera", "detail"):
            event[key] = as_text(event[key])
        writer.writerow(
            [
                *(event[key] for key in _PLAIN),
                as_text(person.get("name")),
                person.get("id"),
                *(event["box"] or [None] * 4),
                *(event[key] for key in _REST),
            ]
        )
        if buffer.tell() >= _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
