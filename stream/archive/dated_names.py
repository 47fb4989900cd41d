"""The date and time in a recording's name or folders, as recorders write them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sept?|nov|dec)(?:ember)?|oct(?:ober)?)"
)
_MONTH, _DAY, _GAP = rf"(?P<month_name>{MONTH_NAME})", r"(?P<day>[0-3]?\d)", r"[-_./, ]{0,2}"
_DATES = (
    rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)",
    rf"{_YEAR}[-_./ Y年](?P<month>[01]?\d)[-_./ M月](?P<day>[0-3]\d|\d(?!\d))[D日]?",
    rf"{_YEAR}-?(?P<month>[01]\d)/(?P<day>[0-3]\d)",
    rf"{_YEAR}_(?P<month>[01]\d)(?P<day>[0-3]\d)(?=_\d{{6}})",
    rf"(?P<either>[0-3]\d)(?P<other>[0-3]\d){_YEAR}(?=[-_ ]?\d{{6}}(?!\d))",
    rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}(?!\d)",
    rf"(?<![a-zA-Z]){_MONTH}{_GAP}{_DAY}[-_./, ]{{1,2}}{_YEAR}(?!\d)",
    rf"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}(?!\d)",
    rf"(?P<either>[0-3]?\d)(?P<mark>[-_.])(?P<other>[0-3]?\d)(?P=mark){_YEAR}(?!\d)",
)
_SHORT_DATE = r"(?P<year>[1-3]\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?=[-_]?\d{6}(?!\d))"
_HOUR, _MINUTE, _SECOND = r"(?P<hour>[0-2]?\d)", r"(?P<minute>[0-5]\d)", r"(?P<second>[0-5]\d)"
_ENDING = (
    r"(?:[-_\s]?(?P<half>[AP])\.?M(?![a-z]))?"
    r"(?:\s?(?P<utc>Z|UTC|GMT)(?![a-z]))?"
    # After a bare minus there is more often an end or a counter than an offset.
    r"(?:(?P<sign>\+|(?<=UTC|GMT)-|-(?=(?:0\d|1[0-2]):[03]0(?!:))"
    r"|(?:(?<=T\d{6})|(?<=T\d\d.\d\d.\d\d))-(?=(?:0\d|1[0-2])[03]0))"
    r"(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?!\d))?"
)
_WHOLE_TIMES = (
    rf"(?P<hour>[0-2]\d){_MINUTE}{_SECOND}(?:\.?(?P<milliseconds>\d{{3}})\d{{0,3}})?(?!\d)",
    rf"{_HOUR}(?:[-_.:h时時]|h?/){_MINUTE}[-_.:m分]{_SECOND}(?:\.(?P<milliseconds>\d{{3}})\d*|s|(?!\d))",
)
_MINUTE_TIME = rf"(?P<hour>[0-2]\d)(?:[-.:h]|h?/|(?<!\D00)){_MINUTE}(?!\d)"
"""Four digits that start with 00 are taken for a counter."""
_FIRST_HOUR = re.compile(r"(?<=\d[-_.T ])00([0-5]\d)(?!\d)")
_JOINT = r"(?:[-_.T ,/]{0,3}| at )"
_IN_THE_NAME = r"(?=[^/]*$)"
"""A folder's time is that of its first file, or of an export."""

_TO_THE_SECOND, _TO_THE_MINUTE = (
    [
        re.compile(rf"(?<!\d){date}{_JOINT}{time}{_ENDING}{_IN_THE_NAME}", re.IGNORECASE)
        for date in (*_DATES, _SHORT_DATE)
        for time in times
    ]
    for times in (_WHOLE_TIMES, [_MINUTE_TIME])
)
_ALONE = [re.compile(rf"(?<!\d){time}{_ENDING}", re.IGNORECASE) for time in _WHOLE_TIMES]
_DATE = [re.compile(rf"(?<!\d){date}") for date in (*_DATES, _SHORT_DATE)]
_CLOCK_FACE = re.compile(r"(?<![\d.])[0-2]\d([-_.:]?)[0-5]\d\1[0-5]\d(?![\d.])")
_UNIX_TIME = re.compile(r"(?<![0-9a-zA-Z])(1[4-9]\d{8}|2[01]\d{8})(\d{3})?(?![0-9a-zA-Z])")
"""From 2014 to 2039, in seconds or milliseconds."""
_FRIGATE = re.compile(r"(?:^|/)(\d{4}-\d\d-\d\d)/(\d\d)/[^/]+/(\d\d)\.(\d\d)$")
_FOLDERS = 4
"""How far up a date may be: Dahua writes DATE/CHANNEL/dav/HOUR/."""
_REOLINK = re.compile(r"Rec[MS]\w{2,3}_(DST)?\d{8}_")


class NamedTime(NamedTuple):
    time: datetime
    """Local if it has no offset."""
    is_summer: bool | None = None
    """Whether it is daylight-saving time, if the name says."""


def time_in_name(path: Path) -> NamedTime | None:
    """The first if there are two, since the second is the end. A date alone is not enough."""
    name = path.absolute().name if path.is_dir() else path.stem
    folders = path.absolute().parent.parts[1:][-_FOLDERS:]
    if (time := next(_times(name, "/".join(folders)), None) or _after_midnight(path)) is None:
        return None
    if name.startswith("PXL_") and not time.tzinfo:  # Google's phones
        return NamedTime(time.replace(tzinfo=UTC))
    marked = _REOLINK.search(name)
    return NamedTime(time, bool(marked[1]) if marked else None)


def without_times(name: str) -> tuple[str, str]:
    """What comes before a name's date or time, and what is left after it of no long number."""
    patterns = (*_DATE, _UNIX_TIME, _CLOCK_FACE)
    at = min((found.start() for p in patterns if (found := p.search(name))), default=len(name))
    return name[:at], re.sub(r"\d\d([-_.:]\d\d)+|\d{4,}", "", name[at:])


def _times(name: str, folders: str) -> Iterator[datetime]:
    """The surest first."""
    whole = f"{folders}/{name}"
    if found := _FRIGATE.search(whole):
        with suppress(ValueError):
            yield datetime.fromisoformat("{}T{}:{}:{}Z".format(*found.groups()))
    yield from _first(_TO_THE_SECOND, name)
    for seconds, milliseconds in _UNIX_TIME.findall(name):
        if not _DATE[0].match(seconds):  # a date and an hour have ten digits too
            yield datetime.fromtimestamp(int(seconds) + int(milliseconds or 0) / 1000, UTC)
    yield from _first(_TO_THE_MINUTE, name)
    if not any(pattern.search(name) for pattern in _DATE):
        dates = [found for pattern in _DATE for found in pattern.finditer(folders)]
        for date in sorted(dates, key=lambda found: -found.start())[:1]:
            for found in filter(None, (pattern.search(name) for pattern in _ALONE)):
                yield from _built(date.groupdict() | found.groupdict())
        yield from _first(_TO_THE_SECOND, whole)
        yield from _first(_TO_THE_MINUTE, whole)


def _after_midnight(path: Path) -> datetime | None:
    """What may be a counter is a time if its series goes on to later hours, skipping 0060."""
    if not (found := _FIRST_HOUR.search(path.name)):
        return None

    def sibling(clock: str) -> Path:
        return path.with_name(path.name[: found.start()] + clock + path.name[found.end() :])

    later = (sibling(f"{hour:02}{minute:02}") for hour in range(1, 24) for minute in range(60))
    if os.path.lexists(sibling("0060")) or not any(map(os.path.lexists, later)):
        return None
    return (noon := time_in_name(sibling(f"12{found[1]}"))) and noon.time.replace(hour=0)


def _first(patterns: list[re.Pattern[str]], text: str) -> Iterator[datetime]:
    matches = [found for pattern in patterns for found in pattern.finditer(text)]
    for found in sorted(matches, key=re.Match.start):
        yield from _built(found.groupdict())


def _built(parts: dict[str, str | None]) -> Iterator[datetime]:
    """Nothing if there is no such time, or if day and month cannot be told apart."""
    number = {key: int(text) for key, text in parts.items() if text and text.isdecimal()}
    hour, half = number["hour"], (parts["half"] or "").upper()
    if month := parts.get("month_name"):
        number["month"] = _MONTHS.index(month[:3].casefold()) + 1
    elif "either" in number:
        first, second = number["either"], number["other"]
        if first > 12 or (second <= 12 and parts.get("mark") == "."):
            number |= {"day": first, "month": second}
        elif second > 12 or first == second or half:
            number |= {"month": first, "day": second}
        else:
            return
    with suppress(ValueError):
        yield datetime(
            number["year"] + 2000 * (number["year"] < 100),
            number["month"],
            number["day"],
            hour % 12 + 12 * (half == "P") if half and hour <= 12 else hour,
            number["minute"],
            number.get("second", 0),
            number.get("milliseconds", 0) * 1000,
            _zone(parts, number),
        )


def _zone(parts: dict[str, str | None], number: dict[str, int]) -> tzinfo | None:
    if not parts["sign"]:
        return UTC if parts["utc"] else None
    offset = timedelta(hours=number["hours"], minutes=number.get("minutes", 0))
    return timezone(offset if parts["sign"] == "+" else -offset)
