"""Recordings: video files, and folders of frames."""

import itertools
import math
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Self

import av

from canthus.gallery.media.folders import usable_files
from canthus.gallery.media.mounting import Mounting
from canthus.gallery.media.photos import PHOTO_SUFFIXES, read_photo
from canthus.gallery.media.video_frame import VideoFrame
from canthus.gallery.media.video_reader import TimedPacket, VideoReader
from canthus.models.errors import InputError
from canthus.models.face.frames import Frame, Still

VIDEO_SUFFIXES = frozenset(
    {".264", ".3gp", ".avi", ".dav", ".flv", ".h264", ".h265", ".m2ts", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)
MAX_FRAME_PIXELS = 8192 * 4608
FRAME_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
"""For FFmpeg, which decodes frames to probe a stream, and whose frames may grow later."""
FOLDER_FRAME_RATE = 10.0
"""Pictures carry no clock, so a folder of them plays at this many a second."""
_PLAYABLE = "check that it plays in a video player"


class Recording:
    """A video file, or a folder of pictures in the order of their names."""

    def __init__(self, path: Path, mounting: Mounting | None = None) -> None:
        self.path, self._mounting = path, mounting or Mounting()
        self.has_packets = not path.is_dir()
        """False for a folder, which has only `frames`."""
        self.started_at: datetime | None = None
        self.duration_s: float | None = None
        self._container: av.container.InputContainer | None = None
        if not self.has_packets:
            self._pictures = usable_files(path, PHOTO_SUFFIXES)
            if not self._pictures:
                raise InputError(path, "the folder has no pictures", "name a video or its frames")
            self.duration_s = len(self._pictures) / FOLDER_FRAME_RATE
            return
        self._container = container = _open(path)
        self._video = VideoReader(container, mounting)
        if container.duration:
            self.duration_s = container.duration / av.time_base
        self.started_at = _creation_time(container.metadata.get("creation_time", ""))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._container:
            self._container.close()

    def frames(self, start_s: float = 0.0, end_s: float = math.inf) -> Iterator[Frame]:
        """The frames from `start_s` up to `end_s`. Damage is raised after the frames that read."""
        if not self.has_packets:
            yield from self._stills(start_s, end_s)
            return
        for record in itertools.chain(self.packets(start_s, end_s), [None]):
            yield from (frame for frame in self.decode(record) if start_s <= frame.time_s < end_s)
        self.raise_damage()

    def packets(self, start_s: float = 0.0, end_s: float = math.inf) -> Iterator[TimedPacket]:
        """Undecoded, from a key frame at or before `start_s`. Some may lie just past `end_s`."""
        return self._video.packets(start_s, end_s)

    def decode(self, record: TimedPacket | None) -> list[VideoFrame]:
        """The frames that are ready. None gives the rest; any key frame may then come next."""
        return self._video.decode(record)

    def raise_damage(self) -> None:
        """Raises InputError if what has been read and decoded so far was damaged."""
        if self._video.is_blank:
            raise InputError(self.path, "no frame could be decoded", _PLAYABLE)
        if (time_s := self._video.damaged_at_s) is not None:
            cause = f"the video is damaged or cut off at {time_s:.1f} s"
            raise InputError(self.path, cause, "the frames that could be read were used")

    def _stills(self, start_s: float, end_s: float) -> Iterator[Frame]:
        damage = None
        for number, picture in enumerate(self._pictures):
            try:
                if start_s <= (time_s := number / FOLDER_FRAME_RATE) < end_s:
                    yield Still.from_rgb(self._mounting.apply(read_photo(picture)), time_s)
            except InputError as error:
                damage = damage or error
        if damage:
            raise damage


def _open(path: Path) -> av.container.InputContainer:
    try:
        if path.stat().st_size == 0 and path.is_file():
            raise InputError(path, "the file is empty", "copy it again")
        # An absolute path, lest a colon in it be taken for a protocol; and no playlist in a
        # file may make us fetch anything.
        options = {"protocol_whitelist": "file"} | FRAME_LIMIT
        container = av.open(os.fspath(path.absolute()), options=options)
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), "check the path") from None
    except av.FFmpegError:
        raise InputError(path, "not a video, or a damaged one", _PLAYABLE) from None
    videos = container.streams.video
    if not videos or videos[0].codec_context is None:
        container.close()
        raise InputError(path, "the file has no video in it", _PLAYABLE)
    width, height = videos[0].codec_context.width, videos[0].codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        container.close()
        raise InputError(
            path, f"frames of {width}x{height} are too large", "scale it to 8K or less"
        )
    videos[0].codec_context.thread_count = 1
    videos[0].codec_context.options = dict(FRAME_LIMIT)
    return container


def _creation_time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Cameras with no clock write 1970.
    return time if time.tzinfo and 1970 < time.year < 8000 else None
