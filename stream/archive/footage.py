"""Finds the recordings among the files and folders of a replay, by what they hold."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from canthus.gallery.media.depth_frames import DepthRecording, depth_pictures
from canthus.gallery.media.folders import entries
from canthus.gallery.media.photos import PHOTO_SUFFIXES
from canthus.gallery.media.video import CutOffError, Recording
from canthus.gallery.media.video_kinds import VIDEO_SUFFIXES
from canthus.models.errors import InputError
from canthus.stream.archive.starts import Start
from canthus.stream.capture.cameras import Scope
from canthus.stream.processes.control import text

log = logging.getLogger(__name__)

type Refuse = Callable[[InputError], None]
_STILL_SUFFIXES = PHOTO_SUFFIXES - {".gif"}
_MOST_NAMED = 5
"""Of the files that are no videos. A recorder may keep an index and a picture beside each video."""


class Found(NamedTuple):
    path: Path
    source: Path
    """What the user named: the path itself, or a folder above it."""


@dataclass(frozen=True)
class Footage:
    """A recording that opens."""

    path: Path
    name: str
    """Unique in its replay, whose events have it as their camera."""
    duration_s: float
    """Zero if it is not known. It may be wrong unless the recording is seekable."""
    is_seekable: bool = False
    stream_time: datetime | None = None
    """The start by the recorder's clock. It and the next are local if they have no offset."""
    container_time: datetime | None = None
    changed_s: float = 0.0
    """When the file was last written to, in seconds since 1970."""
    start: Start | None = None
    """What wall_clock.py makes of those and of its name."""
    scope: Scope = field(default_factory=Scope)


def find_recordings(sources: Sequence[Path], refuse: Refuse) -> list[Found]:
    """A folder with videos anywhere under it is an archive. Any other holds one video's frames."""
    found: dict[Path, Found] = {}
    for source in sources:
        try:
            paths = (_videos_under(source, refuse) if source.is_dir() else None) or [source]
        except InputError as error:
            refuse(error)
            continue
        for path in paths:
            found.setdefault(path.resolve(), Found(path, source))
    return list(found.values())


def open_footage(found: Sequence[Found], refuse: Refuse) -> list[Footage]:
    names = [
        path.absolute().name if path == source else path.relative_to(source).as_posix()
        for path, source in found
    ]
    uses, footage = Counter(names), []
    for (path, _), name in zip(found, names, strict=True):
        try:
            footage.append(_opened(path, text(name if uses[name] == 1 else path)))
        except InputError as error:
            refuse(error)
        except OSError as error:
            refuse(InputError(path, str(error.strerror).lower(), "check the path"))
    return footage


def _opened(path: Path, name: str) -> Footage:
    if depth_pictures(path):
        frames = DepthRecording(path)
        return Footage(path, name, len(frames) / frames.fps)
    with Recording(path) as video:
        first = next(video.recorder_clock(), None)
        stream_time = first[1] - timedelta(seconds=first[0]) if first else None
        times = stream_time, video.made_at, path.stat().st_mtime
        return Footage(path, name, video.duration_s or 0.0, video.is_seekable, *times)


def _videos_under(folder: Path, refuse: Refuse) -> list[Path]:
    """If there are any, it says what else it passes over."""
    videos, pictures, others = list[Path](), list[Path](), list[Path]()
    for path in _files_under(folder, refuse):
        if (suffix := path.suffix.lower()) in _STILL_SUFFIXES:
            pictures.append(path)
        else:
            is_named_so = suffix in VIDEO_SUFFIXES and not path.is_fifo()
            (videos if is_named_so or _plays(path) else others).append(path)
    is_frames = any(path.parent == folder for path in pictures)
    if not videos or (is_frames and all(path.suffix.lower() == ".gif" for path in videos)):
        return []
    for paths, what in ((pictures, "pictures"), (others, "no videos")):
        if paths:
            named = ", ".join(str(path.relative_to(folder)) for path in paths[:_MOST_NAMED])
            more = f" and {len(paths) - _MOST_NAMED} more" * (len(paths) > _MOST_NAMED)
            log.warning("%s: passed over as %s: %s%s", folder, what, named, more)
    return videos


def _files_under(folder: Path, refuse: Refuse) -> Iterator[Path]:
    for path in entries(folder):
        if not path.is_dir():
            yield path
        elif path.is_symlink():
            log.warning("%s: a link to a folder is not followed; name it as well", path)
        else:
            try:
                yield from _files_under(path, refuse)
            except InputError as error:
                refuse(error)


def _plays(path: Path) -> bool:
    """Whether a file of any name is a video. One that was cut off counts, to get its own line."""
    if not path.is_file():  # opening a pipe would wait for ever
        return False
    try:
        with Recording(path) as video:
            if video.is_playlist:
                log.warning("%s: a playlist is played only if it is named by itself", path)
                return False
            # FFmpeg takes some bytes for a stream at a guess, and then finds no size.
            streams = [record.packet.stream for record in itertools.islice(video.packets(), 2)]
            return len(streams) == 2 and bool(streams[0] and streams[0].codec_context.width)
    except InputError as error:
        return isinstance(error, CutOffError)
