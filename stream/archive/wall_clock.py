"""Says when recordings were made, from the best witness that each has."""

import logging
import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from pathlib import Path

from canthus.gallery.media.video import Recording
from canthus.models.errors import InputError
from canthus.stream.archive.dated_names import time_in_name, without_times
from canthus.stream.archive.footage import Footage
from canthus.stream.archive.starts import Start, Witness

log = logging.getLogger(__name__)

AGREEMENT_S = 60.0
"""Names are rounded to the minute at worst, and a file is closed within seconds of its end."""
_OVERLAP_S = 10.0
"""One camera's files overlap by less than this, where it keeps what came before a movement."""
_CLOCK_STEP_S = 1.5
"""A recorder's clock is read in whole seconds. It is followed once it is off by more than that."""


def with_starts(
    footage: Sequence[Footage], given: datetime | None = None, zone: tzinfo | None = None
) -> list[Footage]:
    """Gives a start to each recording that has one. Warns of any doubt.

    Times with no offset are in `zone`, or else local. `given` is the start of the first recording.
    The others keep their distances from it if all have a time, and otherwise follow one another.
    """
    told = {item.name: dict(_testimony(item, zone)) for item in footage}
    starts: dict[str, Start] = {}
    doubtful = []
    for item in footage:
        if told[item.name]:
            witness, times = next(iter(told[item.name].items()))
            times = _likeliest(item, times, told[item.name])
            starts[item.name] = Start(times[0], witness)
            doubtful += [(item, repeat) for repeat in times[1:]]
    if given:
        starts = _from_given(footage, starts, instants(given, zone)[0])
    else:
        _part_the_repeated_hour(footage, doubtful, starts)
    _warn_of_disagreement(footage, starts, told, zone)
    return [replace(item, start=starts.get(item.name)) for item in footage]


def instants(time: datetime, zone: tzinfo | None) -> list[datetime]:
    """In UTC. There are two for a local time in the hour that autumn repeats."""
    if time.tzinfo:
        return [time.astimezone(UTC)]
    first, second = (time.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return [
        datetime.fromtimestamp(s, UTC) for s in ([first, second] if first < second else [first])
    ]


def _testimony(item: Footage, zone: tzinfo | None) -> Iterator[tuple[Witness, list[datetime]]]:
    """The best witness first."""
    if item.stream_time:
        yield Witness.STREAM, instants(item.stream_time, zone)
    if named := time_in_name(item.path):
        times = instants(named.time, zone)
        yield Witness.NAME, {None: times, True: times[:1], False: times[-1:]}[named.is_summer]
    if item.container_time:
        yield Witness.CONTAINER, instants(item.container_time, zone)


def _agrees(item: Footage, start: datetime, other: datetime) -> bool:
    """Some write the time of the start, and some that of the end."""
    return -AGREEMENT_S <= (other - start).total_seconds() <= item.duration_s + AGREEMENT_S


def _likeliest(
    item: Footage, times: list[datetime], told: dict[Witness, list[datetime]]
) -> list[datetime]:
    """Chooses within the repeated hour, by a witness who is sure or by when the file was closed."""
    if len(times) > 1:
        sure = [others[0] for others in told.values() if len(others) == 1]
        closed = datetime.fromtimestamp(item.changed_s, UTC)
        ending = closed - timedelta(seconds=item.duration_s)
        for other in (*sure, ending):
            exact = [time for time in times if abs((other - time).total_seconds()) <= AGREEMENT_S]
            if len(agreeing := exact or [t for t in times if _agrees(item, t, other)]) == 1:
                return agreeing
        if _sees_the_clocks_go_back(item, times[1] - times[0]):
            return times[:1]
    return times


def _sees_the_clocks_go_back(item: Footage, shift: timedelta) -> bool:
    if not (start := item.stream_time):
        return False
    with suppress(InputError), Recording(item.path) as video:  # the replay tells of it
        readings = video.recorder_clock()
        return any(time < start + timedelta(seconds=s) - shift / 2 for s, time in readings)
    return False


def _part_the_repeated_hour(
    footage: Sequence[Footage], doubtful: list[tuple[Footage, datetime]], starts: dict[str, Start]
) -> None:
    """Where two files of one series cover the same time, the newer is from the hour's repeat."""
    series, unsure = defaultdict[object, list[Footage]](list), dict[str, None]()
    places, names = {item.path.parent for item, _ in doubtful}, {item.name for item, _ in doubtful}
    for item in footage:
        if item.path.parent in places and item.name in starts and item.name not in names:
            series[item.path.parent, _form(item.path)].append(item)
    for item, repeat in sorted(doubtful, key=lambda pair: pair[0].changed_s):
        earlier = series[item.path.parent, _form(item.path)]
        twins = [other for other in earlier if _overlap(item, other, starts)]
        if twins:
            starts[item.name] = replace(starts[item.name], time=repeat)
            for twin in twins:
                unsure.pop(twin.name, None)
        else:
            earlier.append(item)
            unsure[item.name] = None
    if unsure:
        doubt = "the clocks went back, so its hour came twice; the first is assumed"
        log.warning("warning: %s%s: %s", next(iter(unsure)), _and_more(len(unsure)), doubt)


def _form(path: Path) -> str:
    """A name less its times and the number of a namesake, which leaves channel and stream."""
    plain = re.sub(r"[-_]\d$", "", path.stem)
    stem = plain if plain and path.with_stem(plain).exists() else path.stem
    return "/".join(without_times(re.sub(r" ?\(\d+\)$", "", stem)))


def _overlap(one: Footage, other: Footage, starts: dict[str, Start]) -> bool:
    apart_s = (starts[one.name].time - starts[other.name].time).total_seconds()
    return not apart_s or abs(apart_s) < (other if apart_s > 0 else one).duration_s - _OVERLAP_S


def _from_given(
    footage: Sequence[Footage], own: dict[str, Start], given: datetime
) -> dict[str, Start]:
    if own and len(own) == len(footage) and not _are_export_times(footage, own):
        shift = given - min(start.time for start in own.values())
        return {name: Start(start.time + shift, Witness.GIVEN) for name, start in own.items()}
    starts, last = dict[str, Start](), dict[Path, Footage]()
    for item in footage:
        time = given
        if before := last.get(item.path.parent):
            time = starts[before.name].time + timedelta(seconds=_length_s(before))
        starts[item.name], last[item.path.parent] = Start(time, Witness.GIVEN), item
    return starts


def _are_export_times(footage: Sequence[Footage], own: dict[str, Start]) -> bool:
    """Whether a folder's files, by their containers, were made faster than they can be filmed."""
    return any(
        one.path.parent == other.path.parent
        and own[one.name].witness is own[other.name].witness is Witness.CONTAINER
        and _overlap(one, other, own)
        for one, other in pairwise(footage)
    )


def _length_s(item: Footage) -> float:
    if item.is_seekable or item.path.is_dir():
        return item.duration_s
    times_s = [0.0]
    with suppress(InputError), Recording(item.path) as video:  # the replay tells of it
        times_s = [record.time_s for record in video.packets()] or times_s
    return max(times_s) * len(times_s) / max(len(times_s) - 1, 1)


def _warn_of_disagreement(
    footage: Sequence[Footage],
    starts: dict[str, Start],
    told: dict[str, dict[Witness, list[datetime]]],
    zone: tzinfo | None,
) -> None:
    """Once for each pair of witnesses, since a whole export is wrong in the same way."""
    counts = Counter[tuple[Witness, Witness]]()
    examples: dict[tuple[Witness, Witness], tuple[str, datetime, datetime]] = {}
    for item in footage:
        for witness, times in told[item.name].items():
            start = starts[item.name]
            if not any(_agrees(item, start.time, time) for time in times):
                counts[start.witness, witness] += 1
                examples.setdefault((start.witness, witness), (item.name, start.time, times[0]))
    for (used, other), (name, *times) in examples.items():
        ours, theirs = (time.astimezone(zone).isoformat(" ", "seconds") for time in times)
        text = "warning: %s%s: the times disagree: %s says %s, which is used, and %s says %s"
        log.warning(text, name, _and_more(counts[used, other]), used, ours, other, theirs)


def _and_more(count: int) -> str:
    return f" and {count - 1} more" * (count > 1)


class WallClock:
    """The time of day at each moment of one recording."""

    def __init__(self, footage: Footage, start: Start, zone: tzinfo | None) -> None:
        self._footage, self._start, self._zone = footage, start.time, zone
        self._marks: list[tuple[float, timedelta]] = []
        """From each of these moments on, this much time has passed that was not recorded."""

    def at(self, media_s: float) -> datetime:
        self._marks = self._marks or [(-math.inf, timedelta()), *self._steps()]
        _, unrecorded = self._marks[bisect_right(self._marks, media_s, key=lambda m: m[0]) - 1]
        return self._start + unrecorded + timedelta(seconds=media_s)

    def _steps(self) -> Iterator[tuple[float, timedelta]]:
        """A recorder that waits for movement leaves out hours, and only its clock tells of them."""
        if not (first := self._footage.stream_time):
            return
        origin = min(instants(first, self._zone), key=lambda time: abs(time - self._start))
        unrecorded, step = timedelta(), timedelta(seconds=_CLOCK_STEP_S)
        with suppress(InputError), Recording(self._footage.path) as video:  # the replay tells of it
            for media_s, reading in video.recorder_clock():
                elapsed = origin + timedelta(seconds=media_s)
                choices = [time - elapsed for time in instants(reading, self._zone)]
                now = next((one for one in choices if one >= unrecorded - step), choices[-1])
                if abs(now - unrecorded) > step:
                    yield media_s, (unrecorded := now)
