"""A decoded frame that converts only the parts that someone looks at."""

from functools import cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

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


class VideoFrame:
    """A decoded frame, turned upright. Nothing is converted until it is asked for."""

    def __init__(self, frame: av.VideoFrame, time_s: float) -> None:
        self._source = frame
        self.time_s = time_s

    @cached_property
    def _frame(self) -> av.VideoFrame:
        frame = self._source
        return frame if frame.format.name in _PLANAR else frame.reformat(format="yuv420p")

    @cached_property
    def _planes(self) -> list[Image]:
        quarters = round(self._source.rotation / 90) % 4
        planes = []
        for plane in self._frame.planes:
            rows = np.asarray(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            turn = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
            planes.append(cv2.rotate(rows, turn[quarters - 1]) if quarters else rows)
        return planes

    @property
    def grey(self) -> Image:
        return self._planes[0]

    def rgb(self, left: int, top: int, right: int, bottom: int, shrink: int = 1) -> Image:
        luma = shrunk(self.grey[top:bottom, left:right], shrink)
        height, width = luma.shape
        rows = slice(top // 2, (top + height * shrink + 1) // 2)
        columns = slice(left // 2, (left + width * shrink + 1) // 2)
        chroma = [cv2.resize(plane[rows, columns], (width, height)) for plane in self._planes[1:]]
        frame = self._frame
        full = frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
        matrix = _TO_RGB[frame.colorspace == Colorspace.ITU709, full]
        return cv2.transform(cv2.merge([luma, *chroma]), matrix)
