"""Recordings: video files, and folders of frames."""

import math
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Self

import av

from canthus.gallery.media.folders import usable_files
from canthus.gallery.media.photos import PHOTO_SUFFIXES, read_photo
from canthus.gallery.media.video_frame import VideoFrame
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

    def __init__(self, path: Path) -> None:
        self.path = path
        self.started_at: datetime | None = None
        self.duration_s: float | None = None
        self._container: av.container.InputContainer | None = None
        if path.is_dir():
            self._pictures = usable_files(path, PHOTO_SUFFIXES)
            if not self._pictures:
                raise InputError(path, "the folder has no pictures", "name a video or its frames")
            self.duration_s = len(self._pictures) / FOLDER_FRAME_RATE
            return
        self._container = container = _open(path)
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
        if self._container:
            yield from self._decode(self._container, start_s, end_s)
            return
        damage = None
        for number, picture in enumerate(self._pictures):
            try:
                if start_s <= number / FOLDER_FRAME_RATE < end_s:
                    yield Still.from_rgb(read_photo(picture), number / FOLDER_FRAME_RATE)
            except InputError as error:
                damage = damage or error
        if damage:
            raise damage

    def _decode(
        self, container: av.container.InputContainer, start_s: float, end_s: float
    ) -> Iterator[Frame]:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        stream.codec_context.options = dict(FRAME_LIMIT)
        tick_s = float(stream.time_base or 0)
        origin = stream.start_time or 0
        period_s = 1 / float(stream.guessed_rate or 25)
        if start_s > 0 and tick_s:
            container.seek(origin + int(start_s / tick_s), stream=stream)
        time_s, damaged_at_s = -period_s, None
        try:
            for packet in container.demux(stream):
                try:
                    decoded = stream.decode(packet)
                except av.FFmpegError:  # the decoder recovers at the next key frame
                    damaged_at_s = max(time_s, 0) if damaged_at_s is None else damaged_at_s
                    continue
                for frame in decoded:
                    stamped_s = None if frame.pts is None else (frame.pts - origin) * tick_s
                    # Raw streams have no stamps, and joined ones start theirs again.
                    ahead = stamped_s is not None and stamped_s > time_s
                    time_s = stamped_s if stamped_s is not None and ahead else time_s + period_s
                    if time_s >= end_s:
                        return
                    if time_s >= start_s:
                        yield VideoFrame(frame, time_s)
        except av.FFmpegError:
            damaged_at_s = max(time_s, 0)
        if time_s < 0:
            raise InputError(self.path, "no frame could be decoded", _PLAYABLE)
        if damaged_at_s is not None:
            cause = f"the video is damaged or cut off at {damaged_at_s:.1f} s"
            raise InputError(self.path, cause, "the frames that could be read were used")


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
    return container


def _creation_time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Cameras with no clock write 1970.
    return time if time.tzinfo and 1970 < time.year < 8000 else None
