"""Recordings: video files, and folders of frames."""

import itertools
import logging
import math
import os
import struct
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Self

import av

from canthus.gallery.media.folders import usable_files
from canthus.gallery.media.mounting import Mounting
from canthus.gallery.media.photos import PHOTO_SUFFIXES, read_photo
from canthus.gallery.media.recorder_clocks import container_time, recorder_readings
from canthus.gallery.media.video_frame import VideoFrame
from canthus.gallery.media.video_kinds import FOLDER_FRAME_RATE
from canthus.gallery.media.video_reader import TimedPacket, VideoReader
from canthus.models.errors import InputError
from canthus.models.face.frames import Frame, Still

log = logging.getLogger(__name__)

MAX_FRAME_PIXELS = 8192 * 4608
FRAME_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
"""For FFmpeg, which decodes frames to probe a stream, and whose frames may grow later."""
PARTLY_READ = "the frames that could be read were used"
"""The fix of an error after which there is nothing more to be had from a file."""
_TEXT_ART = {"adf", "bin", "idf", "tty", "xbin"}
"""FFmpeg draws a text file as a video, by its suffix."""
_PLAYLISTS = {"concat", "dash", "hls"}


class CutOffError(InputError):
    """The file is a video, and none of it can be read."""


class Recording:
    """A video file, or a folder of pictures in the order of their names."""

    def __init__(self, path: Path, mounting: Mounting | None = None) -> None:
        self.path, self._mounting = path, mounting or Mounting()
        self.has_packets = not path.is_dir()
        """False for a folder, which has only `frames`."""
        self.made_at: datetime | None = None
        """What the container says. It is local time if it has no offset."""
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
        self.made_at = container_time(container.metadata)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._container:
            self._container.close()

    @property
    def is_seekable(self) -> bool:
        """Whether a stretch can be read without all that comes before it."""
        return self.has_packets and self._video.is_seekable

    @property
    def is_playlist(self) -> bool:
        return bool(self._container and self._container.format.name in _PLAYLISTS)

    def recorder_clock(self) -> Iterator[tuple[float, datetime]]:
        """Each key frame's time and what the recorder's clock read, if the stream tells that.

        A reading with no offset is local time. This uses up the packets.
        """
        if self._container:
            yield from recorder_readings(self.path, self._container, self.packets())

    def frames(self, start_s: float = 0.0, end_s: float = math.inf) -> Iterator[Frame]:
        """The frames from `start_s` up to `end_s`. Damage is raised after the frames that read."""
        if not self.has_packets:
            yield from self._stills(start_s, end_s)
            return
        for record in itertools.chain(self.packets(start_s, end_s), [None]):
            yield from (frame for frame in self.decode(record) if start_s <= frame.time_s < end_s)
        self.raise_damage()

    def readable_frames(self) -> Iterator[Frame]:
        """As `frames`, but damage that leaves some to be read is only warned of."""
        try:
            yield from self.frames()
        except InputError as error:
            warn_if_partly_read(error)

    def intact_frames(self) -> Iterator[Frame]:
        """Of a video file: all but the frames from any damage up to the next key frame.

        A decoder fills in what is lost from other frames, which can give a face another's parts.
        Raises InputError at the end if there were none, or if the file is not all there.
        """
        is_used = False
        try:
            for frame in self.frames():
                if self._video.is_intact:
                    is_used = True
                    yield frame
        except InputError as error:
            if self._video.is_cut_short or not is_used:
                raise InputError(self.path, error.cause, "copy or record it again") from None

    def packets(self, start_s: float = 0.0, end_s: float = math.inf) -> Iterator[TimedPacket]:
        """Undecoded, from a key frame at or before `start_s`. Some may lie just past `end_s`."""
        return self._video.packets(start_s, end_s)

    def decode(self, record: TimedPacket | None) -> list[VideoFrame]:
        """The frames that are ready. None gives the rest; any key frame may then come next."""
        return self._video.decode(record)

    def raise_damage(self) -> None:
        """Raises InputError if what has been read and decoded so far was damaged."""
        if self._video.is_blank:
            raise _unplayable(self.path, "no frame could be decoded")
        if self._video.damaged_s:
            first_s, last_s = self._video.damaged_s
            cause = f"the video is damaged or cut off at {first_s:.1f} s"
            if last_s > first_s + 1:
                cause = f"the video is damaged in places from {first_s:.1f} s to {last_s:.1f} s"
            raise InputError(self.path, cause, PARTLY_READ)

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


def warn_if_partly_read(error: InputError) -> None:
    """Any other error is raised."""
    if error.fix != PARTLY_READ:
        raise error
    log.warning("warning: %s", error)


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
        raise _unplayable(path, "not a video, or a damaged one") from None
    videos = container.streams.video
    if not videos or videos[0].codec_context is None or container.format.name in _TEXT_ART:
        container.close()
        raise _unplayable(path, "the file has no video in it")
    width, height = videos[0].codec_context.width, videos[0].codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        container.close()
        raise InputError(
            path, f"frames of {width}x{height} are too large", "scale it to 8K or less"
        )
    videos[0].codec_context.thread_count = 1
    videos[0].codec_context.options = dict(FRAME_LIMIT)
    return container


def _unplayable(path: Path, cause: str) -> InputError:
    if path.is_file() and _lacks_index(path):
        cause = "the recording was cut off before its index was written"
        return CutOffError(path, cause, "export it again, or mend it with a tool such as untrunc")
    return InputError(path, cause, "check that it plays in a video player")


def _lacks_index(path: Path) -> bool:
    """Whether it is an MP4 or MOV file that ends before a whole `moov` box."""
    with path.open("rb") as file:
        if file.read(8)[4:] not in (b"ftyp", b"mdat", b"wide"):
            return False
        at, end = 0, file.seek(0, os.SEEK_END)
        while at < end:
            file.seek(at)
            size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
            size = long_size if size == 1 else size
            if size < 8:  # a recorder fills the size in when it stops
                break
            if (at := at + size) <= end and kind == b"moov":
                return False
    return True
