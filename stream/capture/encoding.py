"""Writes RGB pictures to a video file that ordinary players open."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2

from canthus.gallery.media.outputs import SIGNATURE, check_output, unwritable
from canthus.models.arrays import Image
from canthus.models.errors import InputError

SUFFIXES = (".mp4", ".mkv", ".mov")
_H264 = {"preset": "veryfast", "crf": "21", "g": "15", "bf": "0", "threads": "1"}
_EARLY_HEADER = {"movflags": "hybrid_fragmented+frag_keyframe"}
"""An MP4 that is cut short then still plays, and has its signature."""


def check_video_path(path: Path) -> None:
    """Refuse now what FFmpeg would refuse only once the first frame is done."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(path, "not a video's name", f"end it with {', '.join(SUFFIXES)}")
    check_output(path)


class Encoder:
    """An H.264 file whose frames keep their own times, to the nearest `tick_s`."""

    def __init__(
        self, path: Path, tick_s: Fraction = Fraction(1, 1000), *, signed: bool = False
    ) -> None:
        """A `signed` video is an output, which a later one may replace."""
        check_video_path(path)
        self._path, self._tick_s = path, tick_s
        self._last_tick = -1
        self._stream: av.VideoStream | None = None
        options = _EARLY_HEADER if signed and path.suffix.lower() != ".mkv" else {}
        self._container = av.open(str(path.absolute()), "w", options=options)
        if signed:
            self._container.metadata["comment"] = SIGNATURE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with self._container:
                if self._stream:
                    self._container.mux(self._stream.encode())
        except OSError as error:
            raise unwritable(self._path, error) from None

    def write(self, picture: Image, time_s: float) -> None:
        """The first picture sets the video's size, less any odd row or column."""
        if self._stream is None:
            rate = min(1 / self._tick_s, Fraction(60))
            self._stream = self._container.add_stream("libx264", rate, options=_H264)
            codec = self._stream.codec_context
            codec.height, codec.width = (max(2, n // 2 * 2) for n in picture.shape[:2])
            codec.pix_fmt, codec.time_base = "yuv420p", self._tick_s
        width, height = self._stream.codec_context.width, self._stream.codec_context.height
        picture = picture[: picture.shape[0] // 2 * 2 or 1, : picture.shape[1] // 2 * 2 or 1]
        planes = cv2.cvtColor(cv2.resize(picture, (width, height)), cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes.astype("u1", copy=False), "yuv420p")
        frame.pts = self._last_tick = max(self._last_tick + 1, round(time_s / self._tick_s))
        frame.time_base = self._tick_s
        try:
            self._container.mux(self._stream.encode(frame))
        except OSError as error:
            raise unwritable(self._path, error) from None
