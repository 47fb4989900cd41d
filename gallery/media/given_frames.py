"""Frames that a program hands over one by one: arrays, Pillow images and PyAV's frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image as Pillow

from canthus.gallery.media.mounting import Mounting, Orientation
from canthus.gallery.media.photos import check_array, check_size, upright_rgb
from canthus.models.arrays import Image
from canthus.models.errors import InputError
from canthus.models.face.frames import Frame, shrunk

if TYPE_CHECKING:
    import av

type GivenFrame = Image | Pillow.Image | av.VideoFrame


@dataclass(frozen=True)
class ArrayFrame:
    """A caller's RGB array. Most frames are never looked at, so nothing is converted until then."""

    given: Image
    time_s: float
    mounting: Mounting

    @cached_property
    def image(self) -> Image:
        return self.mounting.apply(self.given)

    @cached_property
    def grey(self) -> Image:
        if self.image.strides[2] < 0:  # `bgr[..., ::-1]`, which OpenCV would copy byte by byte
            return cv2.cvtColor(self.image[..., ::-1], cv2.COLOR_BGR2GRAY)
        return cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)

    def rgb(self, left: int, top: int, right: int, bottom: int, shrink: int = 1) -> Image:
        part = self.image[top:bottom, left:right]
        if part.strides[2] < 0:
            return cv2.cvtColor(shrunk(part[..., ::-1], shrink), cv2.COLOR_BGR2RGB)
        return shrunk(part, shrink)


def as_frame(given: object, time_s: float, mounting: Mounting) -> Frame:
    """Raises InputError for what is no picture, or too large a one."""
    if isinstance(given, np.ndarray):
        check_array("frame", given)
        check_size("frame", given.shape[1], given.shape[0])
        is_grey = given.ndim == 2
        rgb = cv2.cvtColor(given, cv2.COLOR_GRAY2RGB) if is_grey else given[..., :3]
        return ArrayFrame(rgb, time_s, mounting)
    if isinstance(given, Pillow.Image):
        return ArrayFrame(upright_rgb("frame", given), time_s, mounting)

    import av

    from canthus.gallery.media.video_frame import VideoFrame

    if not isinstance(given, av.VideoFrame):
        cause = "it is None" if given is None else f"it is a {type(given).__name__}"
        raise InputError("frame", cause, "give an RGB array, a Pillow image or a PyAV frame")
    check_size("frame", given.width, given.height)
    flagged = Orientation().turned(-90 * round(given.rotation / 90))
    pixel_aspect = 1.0
    if aspect := mounting.aspect:
        pixel_aspect = (
            (1 / aspect if flagged.is_transposed else aspect) * given.height / given.width
        )
    return VideoFrame(given, time_s, flagged.turned(mounting.rotate), pixel_aspect)
