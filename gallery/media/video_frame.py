"""A decoded frame that converts only the parts that someone looks at."""

from functools import cached_property
from typing import cast

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, Colorspace

from canthus.gallery.media.mounting import Mounting, Orientation, squared_size
from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import shrunk

_PLANAR = {"yuv420p", "yuvj420p"}


def _yuv_to_rgb(red: float, blue: float, *, full_range: bool) -> Floats:
    green = 1 - red - blue
    u, v = 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, 0, v], [1, -u * blue / green, -v * red / green], [1, u, 0]])
    if not full_range:
        matrix *= (255 / 219, 255 / 224, 255 / 224)
    return np.column_stack([matrix, -matrix @ (0 if full_range else 16, 128, 128)])


_TO_RGB = {
    (hd, full): _yuv_to_rgb(*((0.2126, 0.0722) if hd else (0.299, 0.114)), full_range=full)
    for hd in (False, True)
    for full in (False, True)
}


class Framer:
    """Makes upright frames of one stream's pictures, by its own flags and then its mounting."""

    def __init__(self, stream: av.VideoStream, mounting: Mounting | None = None) -> None:
        self.decoder, self._mounting = stream.codec_context, mounting or Mounting()
        # A container's flag overrides the codec's, which may change along the stream.
        flagged = stream.sample_aspect_ratio
        self._container_aspect = flagged if flagged != self.decoder.sample_aspect_ratio else None
        self._flagged = Orientation()

    def frame(self, picture: av.VideoFrame, time_s: float) -> VideoFrame:
        """Give it key frames too: H.264 and H.265 may flag the orientation on those alone."""
        # `picture.side_data` makes a cycle, which would keep each frame until it is collected.
        side_data = SideDataContainer(picture)  # type: ignore[call-arg]
        if matrix := side_data.get("DISPLAYMATRIX"):
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            self._flagged = Orientation.of_display_matrix(a, b, c, d)
        if aspect := self._mounting.aspect:
            aspect = 1 / aspect if self._flagged.is_transposed else aspect
            pixel_aspect = aspect * picture.height / picture.width
        else:
            pixel_aspect = float(self._container_aspect or self.decoder.sample_aspect_ratio or 1)
        orientation = self._flagged.turned(self._mounting.rotate)
        return VideoFrame(picture, time_s, orientation, pixel_aspect)


class VideoFrame:
    """A decoded frame, upright and on square pixels. Nothing is converted until it is asked for."""

    def __init__(
        self,
        frame: av.VideoFrame,
        time_s: float,
        orientation: Orientation | None = None,
        pixel_aspect: float = 1.0,
    ) -> None:
        self._source, self.time_s = frame, time_s
        self._orientation = orientation or Orientation().turned(-90 * round(frame.rotation / 90))
        self._size = squared_size(frame.width, frame.height, pixel_aspect)

    @cached_property
    def _frame(self) -> av.VideoFrame:
        frame = self._source
        return frame if frame.format.name in _PLANAR else frame.reformat(format="yuv420p")

    def _plane(self, number: int, width: int, height: int) -> Image:
        plane = self._frame.planes[number]
        rows = np.asarray(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        if rows.shape != (height, width):
            rows = cast(Image, cv2.resize(rows, (width, height)))
        return self._orientation.apply(rows)

    @cached_property
    def grey(self) -> Image:
        return self._plane(0, *self._size)

    @cached_property
    def _chroma(self) -> list[Image]:
        width, height = self._size
        return [self._plane(number, (width + 1) // 2, (height + 1) // 2) for number in (1, 2)]

    def rgb(self, left: int, top: int, right: int, bottom: int, shrink: int = 1) -> Image:
        luma = shrunk(self.grey[top:bottom, left:right], shrink)
        height, width = luma.shape
        rows = slice(top // 2, (top + height * shrink + 1) // 2)
        columns = slice(left // 2, (left + width * shrink + 1) // 2)
        chroma = [cv2.resize(plane[rows, columns], (width, height)) for plane in self._chroma]
        frame = self._frame
        full = frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
        matrix = _TO_RGB[frame.colorspace == Colorspace.ITU709, full]
        return cv2.transform(cv2.merge([luma, *chroma]), matrix)
