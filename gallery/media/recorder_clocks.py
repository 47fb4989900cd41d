"""The time of day that a video holds: in its stream, as recorders write it, or in its container."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import av

from canthus.gallery.media.video_reader import TimedPacket

_UNIX_TIMES_S = range(1_000_000_000, 4_100_000_000)
"""From 2001 to 2099. No recording is long enough for its stamps to get there by counting."""
_HIKVISION_CLOCK = re.compile(rb"\x00\x00\x01\xbc.{6}\x40\x0eHK..(.{5})", re.DOTALL)
"""The first descriptor of the program stream map that comes before each key frame."""
_HIKVISION_BITS = (8, 4, 5, 5, 6, 6)
"""Of the year after 2000, the month, day, hour, minute and second, from the first bit."""
_MAP_REACH_BYTES = 1024
"""The map, of some 100 bytes, lies between a key frame's pack header and its first packet."""
_CREATION_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
"""The first outlasts an export from a phone, which renews the second."""


def recorder_readings(
    path: Path, container: av.container.InputContainer, records: Iterable[TimedPacket]
) -> Iterator[tuple[float, datetime]]:
    """Key frames' times, with what the recorder's clock read. Nothing if it is not told."""
    stream, kind = container.streams.video[0], container.format.name
    keys, tick_s = (r for r in records if r.is_keyframe), float(stream.time_base or 0)
    if kind == "mpeg":
        yield from _hikvision_readings(path, keys)
    elif kind == "dhav" or int((stream.start_time or 0) * tick_s) in _UNIX_TIMES_S:
        for key in keys:
            if int(stamp_s := (key.packet.pts or 0) * tick_s) in _UNIX_TIMES_S:
                reading = datetime.fromtimestamp(stamp_s, UTC)
                # Dahua's clock is local, and FFmpeg makes stamps of it as if it were in UTC.
                yield key.time_s, reading.replace(tzinfo=None) if kind == "dhav" else reading


def _hikvision_readings(
    path: Path, keys: Iterable[TimedPacket]
) -> Iterator[tuple[float, datetime]]:
    with path.open("rb") as file:
        if not _HIKVISION_CLOCK.search(file.read(1 << 22)):  # past any first key frame
            return
        for key in keys:
            start = file.seek(max(0, (at := key.packet.pos or 0) - _MAP_REACH_BYTES))
            for found in _HIKVISION_CLOCK.findall(file.read(at - start))[-1:]:
                bits = iter(f"{int.from_bytes(found):040b}")
                year, month, day, hour, minute, second = (
                    int("".join(next(bits) for _ in range(count)), 2) for count in _HIKVISION_BITS
                )
                with suppress(ValueError):  # the clock was never set
                    yield key.time_s, datetime(2000 + year, month, day, hour, minute, second)


def container_time(metadata: Mapping[str, str]) -> datetime | None:
    """When the file was made, which for an export is not when it was filmed."""
    for tag in _CREATION_TAGS:
        with suppress(ValueError):
            # Cameras with no clock write 1970.
            if 1970 < (time := datetime.fromisoformat(metadata.get(tag, ""))).year < 8000:
                return time
    return None
