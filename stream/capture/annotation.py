"""Draws what a worker sees: each track's box, rays, endocanthions, name and signs of life."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from canthus.models.arrays import Floats, Image, Ints

if TYPE_CHECKING:
    from canthus.stream.overlay import Overlay

type Colour = tuple[int, int, int]
NAMED, UNKNOWN, UNDECIDED = (22, 138, 72), (190, 104, 0), (92, 100, 112)
RAY, ENDOCANTHION = (110, 230, 255), (255, 60, 90)
LEFTOVER, METER = (255, 235, 60), (40, 40, 40)
LIVE_LABELS = {True: ("live", (20, 100, 200)), False: ("flat", (190, 30, 45))}
LONGEST_LABEL = 40
WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "Hiragino Sans GB.ttc", "msyh.ttc")
"""Looked for among the system's fonts, for Chinese, Japanese and Korean names."""
_SHIFT = 4  # OpenCV takes coordinates in sixteenths of a pixel


def draw(rgb: Image, overlays: Iterable[Overlay], scale: float = 1.0) -> Image:
    """A marked copy of a picture that is `scale` times the size of the overlays' frame."""
    picture = np.array(rgb, np.uint8, order="C")
    stroke = max(1, round(min(picture.shape[:2]) / 300))
    for overlay in overlays:
        left, top, width, height = (round(value * scale) for value in overlay.box)
        if overlay.rays_px is not None:
            _draw_rays(picture, overlay.rays_px * scale, width)
        if overlay.endocanthions_px is not None:
            radius = round(max(1.5, width / 55) * 2**_SHIFT)
            for centre in _fixed(overlay.endocanthions_px * scale).tolist():
                cv2.circle(picture, centre, radius, ENDOCANTHION, -1, cv2.LINE_AA, _SHIFT)
        colour = {"named": NAMED, "unknown": UNKNOWN}.get(overlay.standing, UNDECIDED)
        cv2.rectangle(picture, (left, top), (left + width, top + height), colour, stroke + 1)
        if overlay.label:
            _paste(picture, _label(overlay.label, 8 + 7 * stroke, colour), left - 1, top)
        _draw_life(picture, overlay, scale, stroke)
    return picture


def _draw_life(picture: Image, overlay: Overlay, scale: float, stroke: int) -> None:
    """How its parts move on their own, and below the box a meter that a live face fills."""
    left, top, width, height = (round(value * scale) for value in overlay.box)
    if overlay.leftovers_px is not None:
        strokes_px = overlay.leftovers_px * scale
        is_long = np.linalg.norm(strokes_px[:, 1] - strokes_px[:, 0], axis=1) >= width / 40
        strokes = list(_fixed(strokes_px[is_long]))
        cv2.polylines(picture, strokes, False, LEFTOVER, 1, cv2.LINE_AA, _SHIFT)
    below = top + height + stroke + 1
    if overlay.life is not None:
        for share, colour in ((1.0, METER), (min(overlay.life, 1.0), LEFTOVER)):
            corner = left + round(share * width), below + 2 * stroke + 1
            cv2.rectangle(picture, (left, below), corner, colour, -1)
        below += 2 * stroke + 2
    if overlay.live is not None:
        text, colour = LIVE_LABELS[overlay.live]
        label = _label(text, 6 + 5 * stroke, colour)
        _paste(picture, label, left - 1, below + len(label))


def _fixed(points_px: Floats) -> Ints:
    return np.asarray(np.rint(np.clip(np.nan_to_num(points_px), -1e6, 1e6) * 2**_SHIFT), np.int32)


def _draw_rays(picture: Image, rays_px: Floats, face_px: int) -> None:
    """Translucent, and on a small face only some of them, or they would hide it."""
    rays = _fixed(rays_px[:: 1 if face_px > 200 else 2 if face_px > 90 else 3])
    left, top = np.maximum(rays.min(axis=(0, 1)) >> _SHIFT, 0)
    right, bottom = np.maximum((rays.max(axis=(0, 1)) >> _SHIFT) + 2, 0)
    patch = picture[top:bottom, left:right]
    if patch.size:
        marked = patch.copy()
        lines = list(rays - np.array([left, top], np.int32) * 2**_SHIFT)
        cv2.polylines(marked, lines, False, RAY, 1, cv2.LINE_AA, _SHIFT)
        patch[:] = cv2.addWeighted(marked, 0.45, patch, 0.55, 0)


@lru_cache(maxsize=256)
def _label(text: str, size_px: int, colour: Colour) -> Image:
    text = shortened(text)
    font, margin = font_for(text, size_px), size_px // 3
    width = round(font.getlength(text)) + 2 * margin
    label = PIL.Image.new("RGB", (width, size_px + 2 * margin), colour)
    ImageDraw.Draw(label).text((margin, label.height / 2), text, "white", font, anchor="lm")
    return np.asarray(label)


def shortened(text: str, longest: int = LONGEST_LABEL) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def font_for(text: str, size_px: int) -> ImageFont.FreeTypeFont:
    if any(unicodedata.east_asian_width(letter) == "W" for letter in text):
        for name in WIDE_FONTS:
            with suppress(OSError):
                return ImageFont.truetype(name, size_px)
    # Matplotlib's font has most other alphabets. Importing Matplotlib would cost a worker 40 MB.
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    fonts = Path(matplotlib.origin).parent / "mpl-data/fonts/ttf"
    return ImageFont.truetype(fonts / "DejaVuSans.ttf", size_px)


def _paste(picture: Image, label: Image, left: int, bottom: int) -> None:
    """Put the label's bottom left corner there, or as near as keeps it in the picture."""
    label = label[: picture.shape[0], : picture.shape[1]]
    height, width = label.shape[:2]
    left = min(max(left, 0), picture.shape[1] - width)
    top = min(max(bottom - height, 0), picture.shape[0] - height)
    picture[top : top + height, left : left + width] = label
