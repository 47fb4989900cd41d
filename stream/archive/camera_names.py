"""Which camera a recording is from, by its folders and its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from canthus.stream.archive.dated_names import MONTH_NAME, time_in_name, without_times
from canthus.stream.archive.footage import Found
from canthus.stream.capture.cameras import MAX_NAME_LENGTH
from canthus.stream.processes.control import text

_KINDS = r"(mp4)?record|dcim|dav|mp4|(md|sd)?alarms?|motion|schedule|continuous|normal|main|sub"
_STORES = r"records|recordings?|videos?|clips?|events?|media|footage"
_RECORDERS_FOLDER = re.compile(_KINDS, re.IGNORECASE)
"""What recorders make below a camera's folder."""
_STORE_FOLDER = re.compile(_STORES, re.IGNORECASE)
"""If the user names one of these, the folders above it are no camera's either."""
_NO_LABEL = re.compile(
    rf"{_KINDS}|{_STORES}|vid|pxl|img|rec[ms]\w{{2,3}}|dst|[a-z]|\d+-", re.IGNORECASE
)
"""Words before a file's time that tell of no camera. Motion's `12-` counts events."""
_WORDS = re.compile(r"[^\W\d_]{2,}([-_ ][^\W\d_]+)*( ?\d)?")
_NO_PLACE = re.compile(r"[A-F\d]+|(?i:person|people|human|vehicle|car|animal|pet|copy|utc|[ap]m)")
"""What follows a time and is no camera: an id, or what set the recording off."""
_DATE_OR_TIME = re.compile(
    r"(19|20)\d\d(?![0-9]?[a-z]{2})([-_.]?\d\d?|[ymdh年月日]|[ap]m)*([-_ T]\d{4,}.*)?"
    r"|\d\d?[-_.]\d\d?[-_.]20\d\d|\d{8}[ap]m|20\d\d-?w\d\d"
    rf"|(\d\d?[-_. ]?)?{MONTH_NAME}[-_., \d]*20\d\d|20\d\d[-_. ]?{MONTH_NAME}[-_. \d]*",
    re.IGNORECASE,
)
_CHANNEL = re.compile(
    r"(?:^|[-_ ])(?:ch|channel|cam|camera|(?<![^/])[ad](?=\d\d))[-_ ]?(\d{1,3})(?![0-9a-z])"
    r"|(?:^|_)(\d\d)_/",
    re.IGNORECASE,
)
"""In a name whose time has been replaced with a slash."""
_MARKS = " -_.,"


class _Clues(NamedTuple):
    folders: tuple[str, ...]
    """Those whose names may be a camera's, the nearest last."""
    is_loose: bool
    """Whether none of those lies below what the user named."""
    label: str
    """What the file's name has before its time or, if it begins with that, after it."""
    channel: int | None


def camera_names(found: Sequence[Found], known: Collection[str] = ()) -> dict[Path, str]:
    """Each path's camera: its nearest folder that is no date, no time and no word like `record`.

    A folder that holds several cameras' files is parted by their channels or labels. A loose file
    whose label is among the `known` names is that camera's.
    """
    by_place = defaultdict[tuple[str, ...], dict[Path, _Clues]](dict)
    for one in found:
        clues = _clues(one)
        by_place[clues.folders][one.path] = clues
    uses, names = Counter(folders[-1] for folders in by_place), {}
    for folders, files in by_place.items():
        place = folders[-1] if uses[folders[-1]] == 1 else "/".join(folders[-2:])
        labels = {clues.label for clues in files.values() if clues.is_loose} - {""}
        channels = {clues.channel for clues in files.values()} - {None}
        is_unnamed = bool(_STORE_FOLDER.fullmatch(place))
        for path, clues in files.items():
            name = f"{place} ch{clues.channel}" if clues.channel and len(channels) > 1 else place
            if clues.is_loose and clues.label:
                is_telling = len(labels) > 1 or is_unnamed or clues.label in known
                name = clues.label if is_telling and place not in known else name
            names[path] = text(name)[:MAX_NAME_LENGTH]
    return names


def _clues(found: Found) -> _Clues:
    path, source = (Path(one).absolute() for one in found)
    path, source = path.parent.resolve() / path.name, source.resolve()
    named_depth = len(source.parts) if source.is_dir() else len(path.parts) - 1
    folders, is_loose, is_dated, channel = ["camera"], True, False, None
    for depth, part in enumerate(path.parent.parts[1:], start=2):
        if _DATE_OR_TIME.fullmatch(part) or (is_dated and re.fullmatch(MONTH_NAME, part)):
            is_dated = True
        elif is_dated and re.fullmatch(r"[-_.\d]+", part):  # a month, a day, an hour or an event
            is_after_day = len(path.parts[depth - 2]) >= len("20310630")
            if is_after_day and re.fullmatch(r"0\d\d|\d", part) and _is_no_hour(part, path):
                channel = int(part)
        elif not _RECORDERS_FOLDER.fullmatch(part) and (
            depth <= named_depth or not _STORE_FOLDER.fullmatch(part)
        ):
            before, after = without_times(part)
            folders.append(before.strip(_MARKS) or after.strip(_MARKS) or part)
            is_loose, is_dated = depth <= named_depth, False
    before, after = without_times(path.stem)
    if marked := _CHANNEL.search(f"{before}/{after}"):
        channel = int(marked[1] or marked[2])
    label = _label(before) if before != path.stem else ""
    return _Clues(tuple(folders), is_loose, label if before else _label_after(after), channel)


def _is_no_hour(number: str, path: Path) -> bool:
    named = time_in_name(path)
    return named is not None and (len(number) > 1 or int(number) != named.time.hour)


def _label(label: str) -> str:
    """Less the words at its end that tell of the stream or of why it was recorded."""
    while not _NO_LABEL.fullmatch(label) and not _NO_LABEL.fullmatch(label.strip(_MARKS)):
        label = label.strip(_MARKS)
        last = re.search(r"[-_ ]([a-z]{3,})$", label, re.IGNORECASE)
        if not (last and _NO_LABEL.fullmatch(last[1])):
            return label
        label = label[: last.start()]
    return ""


def _label_after(rest: str) -> str:
    label = _label(re.sub(r"^[-_.]*TZ?(?=[-_. ])", "", rest).strip(_MARKS))
    is_place = _WORDS.fullmatch(label) and not _NO_PLACE.fullmatch(label)
    return label if is_place else ""
