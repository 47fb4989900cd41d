"""Who is in a video and when: a spreadsheet of times, or JSON with a box on each face."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from canthus.gallery.records import name_key
from canthus.models.errors import CanthusError, InputError

SUFFIXES = (".csv", ".json")
COLUMNS = ("person", "start", "end")
MAX_BYTES = 100_000_000
SLACK_S = 1.0
"""Labels may be this far out, as times read off a video player are."""
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d*\.?\d+(?:[eE][+-]?\d\d?)?)", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)  # noqa: RUF001
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
"""Such as 1,200, whose mark may come before thousands or before thousandths."""
_TOTALS = {"total", "totals", "grand total", "sum"}
"""How a spreadsheet heads its last row, which would otherwise be one more stranger."""
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))

Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
"""The time in seconds, then x, y, width and height."""


@dataclass(frozen=True)
class Label:
    person: str
    start_s: float
    end_s: float
    boxes: Sequence[Box] = ()

    def gap(self, time_s: float, box: Sequence[float]) -> float:
        """How badly a face fits this visit: up to 1 if it may be this visit's."""
        late = max(self.start_s - time_s, time_s - self.end_s, 0) / SLACK_S
        if late > 1 or not self.boxes:
            return late
        _, x, y, width, height = min(self.boxes, key=lambda own: abs(own[0] - time_s))
        centre = box[0] + box[2] / 2, box[1] + box[3] / 2
        return max(late, math.dist(centre, (x + width / 2, y + height / 2)) / max(height, 1))


def visit_of(labels: Sequence[Label], time_s: float, box: Sequence[float]) -> int | None:
    gap, index = min((label.gap(time_s, box), index) for index, label in enumerate(labels))
    return index if gap <= 1 else None


def label_key(name: str) -> str:
    """The form in which a label is compared with an enrolled name: as the two look on a screen."""
    return name_key(_plain(name) or name)


def _plain(text: str) -> str:
    return " ".join(text.translate(_INVISIBLE).split())


def labels_beside(video: Path) -> Path:
    for suffix in SUFFIXES:
        if (path := video.with_suffix(suffix)).is_file():
            return path
    fix = f"list its visits in {video.with_suffix('.csv').name}, or name a file with --labels"
    raise InputError(video, "there are no labels beside it", fix)


def read_labels(path: Path) -> list[Label]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(path, "too large to be labels", "name a file of under 100 MB")
        text = data.decode(json.detect_encoding(data))
        labels = _from_json(text) if path.suffix.lower() == ".json" else _from_table(text)
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), "check the path") from None
    except UnicodeError:
        raise InputError(path, "the text is not UTF-8", "save it as CSV UTF-8") from None
    except _Fault as fault:
        raise InputError(path, *fault.args) from None
    if not labels:
        raise InputError(path, "it lists no visit", "add one for each time that someone passes")
    return labels


class _Fault(Exception):
    """The cause and the fix."""


class _BoxedVisit(BaseModel):
    person: str
    boxes: list[Box] = Field(min_length=1)


class _Truth(BaseModel):
    visits: list[_BoxedVisit]


def _from_json(text: str) -> list[Label]:
    try:
        visits = _Truth.model_validate_json(text).visits
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the text"
        shape = '{"visits": [{"person": NAME, "boxes": [[SECONDS, X, Y, WIDTH, HEIGHT], ...]}]}'
        raise _Fault(f"{place}: {first['msg'].lower()}", f"write it as {shape}") from None
    return [
        Label(_name(v.person, f"visit {n}"), min(v.boxes)[0], max(v.boxes)[0], v.boxes)
        for n, v in enumerate(visits, 1)
    ]


def _from_table(text: str) -> list[Label]:
    numbered, rows = [], list(_rows(text))
    if rows and rows[-1][1][0].casefold().rstrip(":") in _TOTALS:
        rows.pop()
    marks = {_decimal_mark(time) for _, (_, *times) in rows for time in times} - {""}
    for line, (person, *times) in rows:
        place = f"line {line}"
        start_s, end_s = (_seconds(time, marks, place) for time in times)
        label = Label(_name(person, place), start_s, end_s)
        if label.end_s <= label.start_s:
            raise _Fault(f"{place}: the visit does not end after its start", "check its times")
        numbered.append((line, label))
    numbered.sort(key=lambda entry: entry[1].start_s)
    for (line, earlier), (next_line, later) in pairwise(numbered):
        if later.start_s < earlier.end_s:
            raise _Fault(
                f"the visits on lines {line} and {next_line} overlap, so their faces cannot be "
                "told apart",
                "label them with boxes, in JSON",
            )
    return [label for _, label in numbered]


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The three cells of each row under the header, which also shows what separates them."""
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        columns, header = [], []
        try:
            for row in reader:
                cells = [_plain(cell) for cell in row]
                if set(COLUMNS) <= set(lowered := [cell.lower() for cell in cells]):
                    columns, header = [lowered.index(name) for name in COLUMNS], cells
                elif columns and any(cells):
                    if any(cells[len(header) :]):
                        fix = "put quotes around a name or a time that has a comma in it"
                        raise _Fault(f"line {reader.line_num} has more cells than the header", fix)
                    yield reader.line_num, [(cells + [""] * len(header))[c] for c in columns]
        except csv.Error as error:
            raise _Fault(f"line {reader.line_num}: {error}", "save it again as CSV") from None
        if columns:
            return
    raise _Fault("no line names all three columns", f"begin with the line {','.join(COLUMNS)}")


def _name(text: str, place: str) -> str:
    try:
        return label_key(_plain(text))
    except CanthusError:
        fix = "give each visit one, and make one up for each stranger"
        raise _Fault(f"{place}: {text[:40]!r} is not a name", fix) from None


def _decimal_mark(time: str) -> str:
    """The mark that this time shows to be the decimal one, or "" if it shows none."""
    found = re.search(r"([.,])\d+$", time)
    return found[1] if found and not _EITHER_WAY.fullmatch(time) else ""


def _seconds(text: str, marks: set[str], place: str) -> float:
    """`marks` are the decimal marks that the file's other times show."""
    number = text
    if either := _EITHER_WAY.fullmatch(text):
        if len(marks) > 1 or (not marks and either[1] == ","):
            whole, part = text.split(either[1])
            cause = f"{place}: {text!r} could be {whole}{part} or {float(f'{whole}.{part}'):g} s"
            raise _Fault(cause, "write it with no thousands mark, or as minutes:seconds")
        if marks and either[1] not in marks:
            number = text.replace(either[1], "")
    elif grouped := _GROUPED.fullmatch(text):
        number = text.replace(grouped[1], "")
    if len(text) > 40 or not (clock := _CLOCK.fullmatch(number.replace(",", "."))):
        raise _Fault(f"{place}: {text[:40]!r} is not a time", "write it like 75.5 or 1:15.5")
    hours, minutes, seconds = map(float, clock.groups("0"))
    if ":" in text and seconds >= 60:
        raise _Fault(f"{place}: {text!r} has 60 seconds or more", "write it like 75.5 or 1:15.5")
    return 3600 * hours + 60 * minutes + seconds
