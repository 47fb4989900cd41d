"""A depth camera's files: 16-bit PNGs, the colour pictures beside them, and its intrinsics."""

import json
import math
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image as Pillow

from canthus.gallery.media.folders import entries, usable_files
from canthus.gallery.media.photos import MAX_SIDE, PHOTO_SUFFIXES, read_photo
from canthus.gallery.media.video_kinds import FOLDER_FRAME_RATE
from canthus.models.arrays import Floats, Image
from canthus.models.errors import InputError

if TYPE_CHECKING:
    from canthus.models.shape.depth_camera import DepthFrame

CAMERA_FILE = "intrinsics.json"
MOST_PIXELS = 2048 * 2048
_MOST_CAMERA_BYTES = 65_536
_PNG_START, _GREY_16 = b"\x89PNG\r\n\x1a\n", b"\x10\x00"
_KIND_WORDS = re.compile("depth|colou?r|rgb|image")
_SCALE_FIELDS = ("depth_scale", "depth_units", "depth_unit")
_SOUNDS_LIKE_A_SCALE = re.compile("scale|unit|factor")
_STEPS_PER_M = {"mm": 1000.0, "millimetres": 1000.0, "millimeters": 1000.0, "cm": 100.0}
_HOW = 'give FX,FY,CX,CY in pixels, or a JSON file of {"fx": …, "fy": …, "cx": …, "cy": …}'


@dataclass(frozen=True)
class Camera:
    """What a depth camera's pictures do not say about themselves."""

    lens_px: tuple[float, float, float, float]
    """fx, fy, cx and cy."""
    unit_mm: float = 1.0
    size_px: tuple[int, int] | None = None
    """The width and height that `lens_px` is for."""
    fps: float | None = None


def is_depth_picture(path: Path) -> bool:
    """A photo can be a 16-bit grey PNG too, so it also takes a camera file or a telling name."""
    named = "depth" in path.name.casefold() or path.parent.name.casefold() == "depth"
    return _is_grey_16(path) and (named or _camera_file(path.parent) is not None)


def depth_pictures(folder: Path) -> list[Path]:
    """The depth pictures in a folder or in its `depth` folder, in order. None in any other."""
    if not folder.is_dir():
        return []
    places = [path for path in entries(folder) if path.name.casefold() == "depth" and path.is_dir()]
    files = usable_files(places[0] if places else folder, {".png"})
    if not any(map(is_depth_picture, files[:1] + files[-1:] + files[1:2])):
        return []
    # A damaged picture stays in, so that it is reported and the later ones keep their times.
    return [file for file in files if "depth" in file.name.casefold() or _is_grey_16(file)]


def colour_pictures(depths: list[Path]) -> dict[Path, Path]:
    """Each depth picture's partner: the one named alike but for words like depth and color."""
    folder = depths[0].parent
    places = [folder]
    if folder.name.casefold() == "depth":
        beside = entries(folder.absolute().parent)
        places += [p for p in beside if p.is_dir() and _KIND_WORDS.match(p.name.casefold())]
    files = (file for place in places for file in usable_files(place, PHOTO_SUFFIXES))
    colours = {
        _frame_name(file): file
        for file in files
        if "depth" not in file.name.casefold() and not _is_grey_16(file)
    }
    return {path: colours[_frame_name(path)] for path in depths if _frame_name(path) in colours}


def read_camera(picture: Path, intrinsics: str | None = None) -> Camera:
    """From four numbers, from a JSON file, or from the camera file that lies with the picture."""
    if intrinsics is None:
        if (file := _camera_file(picture.parent)) is None:
            fix = f"put {CAMERA_FILE} beside it, or give `identify` --intrinsics"
            raise InputError(picture, "a depth picture needs its camera's intrinsics", fix)
        return _camera_from_file(file)
    if not re.fullmatch(r"[-+\d.,;\seE]*", intrinsics):
        return _camera_from_file(Path(intrinsics))
    try:
        fx, fy, cx, cy = map(float, re.split(r"[,;\s]+", intrinsics.strip()))
        return _checked(Camera((fx, fy, cx, cy)))
    except ValueError:
        raise InputError(intrinsics, "these are not a camera's intrinsics", _HOW) from None


def read_depth_picture(
    path: Path, colour: Path | None = None, intrinsics: str | None = None
) -> DepthFrame:
    """Unless they are given, its camera and its colour picture are looked for beside it."""
    camera = read_camera(path, intrinsics)
    if colour is None and _is_grey_16(path):
        colour = colour_pictures([path]).get(path)
    return _read_frame(path, camera, colour)


class DepthRecording:
    """A folder for which `depth_pictures` finds some."""

    def __init__(self, folder: Path) -> None:
        self._pictures = depth_pictures(folder)
        self._colours = colour_pictures(self._pictures)
        self._camera = read_camera(self._pictures[0])
        self.fps = self._camera.fps or FOLDER_FRAME_RATE

    def __len__(self) -> int:
        return len(self._pictures)

    def frame(self, number: int) -> DepthFrame:
        path = self._pictures[number]
        return _read_frame(path, self._camera, self._colours.get(path))


def _read_frame(path: Path, camera: Camera, colour: Path | None) -> DepthFrame:
    from canthus.models.shape.depth_camera import DepthFrame, Intrinsics

    depth = _read_depth(path) * np.float32(camera.unit_mm)
    height, width = depth.shape
    fx, fy, cx, cy = camera.lens_px
    if camera.size_px and camera.size_px != (width, height):
        across, down = width / camera.size_px[0], height / camera.size_px[1]
        fx, fy, cx, cy = fx * across, fy * down, (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5
    if not (0 < cx < width and 0 < cy < height and min(fx, fy) > min(width, height) / 8):
        cause = f"the intrinsics {fx:g},{fy:g},{cx:g},{cy:g} do not suit {width}x{height} pixels"
        raise InputError(path, cause, "give those of the depth camera at this size")
    frame = DepthFrame(depth, Intrinsics(fx, fy, cx, cy))
    return frame if colour is None else replace(frame, colour=_read_colour(colour, width, height))


def _is_grey_16(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            header = file.read(26)
    except OSError:
        return False
    return header.startswith(_PNG_START) and header.endswith(_GREY_16)


class _Unusable(ValueError):
    """Intrinsics that could be read, and cannot be right."""


def _camera_file(folder: Path) -> Path | None:
    places = [folder, folder.absolute().parent] if folder.name.casefold() == "depth" else [folder]
    return next((place / CAMERA_FILE for place in places if (place / CAMERA_FILE).is_file()), None)


def _frame_name(path: Path) -> str:
    return _KIND_WORDS.sub("", path.stem.casefold()).strip("-_. ")


def _camera_from_file(path: Path) -> Camera:
    try:
        with path.open("rb") as file:
            fields = json.loads(file.read(_MOST_CAMERA_BYTES))
        return _checked(_camera({name.strip().casefold(): fields[name] for name in fields}))
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), _HOW) from None
    except json.JSONDecodeError as error:
        raise InputError(path, f"line {error.lineno} is not JSON ({error.msg})", _HOW) from None
    except _Unusable as error:
        raise InputError(path, str(error), _HOW) from None
    except ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RecursionError:
        raise InputError(path, "the file does not hold a camera's intrinsics", _HOW) from None


def _camera(fields: dict[str, Any]) -> Camera:
    """In our own words, or in those of RealSense, Open3D or ROS."""
    if "fx" in fields:
        centre = ("cx", "cy") if "cx" in fields else ("ppx", "ppy")
        fx, fy, cx, cy = (float(fields[name]) for name in ("fx", "fy", *centre))
    else:
        matrix = np.array(fields.get("intrinsic_matrix") or fields["k"], float).reshape(3, 3)
        fx, fy = matrix.diagonal()[:2].tolist()
        cx, cy = (matrix + matrix.T)[2, :2].tolist()  # Open3D writes it column by column
    for name in {"fps", "width", "height"} - fields.keys():
        if near := get_close_matches(name, fields, 1, 0.65):
            raise _Unusable(f'there is a field "{near[0]}", and no "{name}"')
    size = (int(fields["width"]), int(fields["height"])) if "width" in fields else None
    fps = float(fields["fps"]) if "fps" in fields else None
    return Camera((fx, fy, cx, cy), _unit_mm(fields), size, fps)


def _unit_mm(fields: dict[str, Any]) -> float:
    """A wrong unit gives a face of the wrong size, so none is passed over or guessed."""
    given = [fields[name] for name in _SCALE_FIELDS if name in fields]
    if not given:
        near = [*filter(_SOUNDS_LIKE_A_SCALE.search, fields)]
        if near := near or get_close_matches("depth_scale", fields, 1, 0.8):
            raise _Unusable(f'there is a field "{near[0]}", and no "depth_scale"')
        return 1.0
    try:
        scales = [float(_STEPS_PER_M.get(str(value).strip().lower(), value)) for value in given]
    except ValueError, TypeError:
        raise _Unusable('the depth scale is neither a number, "mm" nor "cm"') from None
    # Libraries disagree on whether this is metres to a step or steps to a metre. No sensor has
    # steps of over a metre, so its size tells.
    first, *others = (1000 * min(scale, 1 / scale) for scale in scales)
    if not all(math.isclose(first, other, rel_tol=1e-4) for other in others):
        raise _Unusable("it has two depth scales, which differ")
    return first


def _checked(camera: Camera) -> Camera:
    fps = 1 if camera.fps is None else camera.fps
    if not all(0 < n < math.inf for n in (*camera.lens_px, *(camera.size_px or ()), fps)):
        raise _Unusable("a number is out of range")
    if not 0.01 <= camera.unit_mm <= 10:
        raise _Unusable("the depth scale is out of range")
    return camera


def _read_depth(path: Path) -> Floats:
    fix = "give the depth picture as the camera's software saved it"
    too_large = InputError(path, f"it has over {MOST_PIXELS:,} pixels", "crop it to the head")
    try:
        with path.open("rb") as file, Pillow.open(file, formats=["PNG"]) as picture:
            if not picture.mode.startswith("I"):
                raise InputError(path, "a depth picture must be a 16-bit grey PNG", fix)
            if picture.width * picture.height > MOST_PIXELS:
                raise too_large
            if max(picture.size) > MAX_SIDE:
                raise InputError(path, f"a side has over {MAX_SIDE:,} pixels", fix)
            steps = np.array(picture, np.float32)
    except Pillow.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(path, str(error.strerror).lower(), "check the path") from None
        raise InputError(path, "the file is damaged or is not a 16-bit PNG", fix) from None
    return np.where(steps < 2**16 - 1, steps, np.float32(0))  # some cameras mark no reading so


def _read_colour(path: Path, width: int, height: int) -> Image:
    picture = Pillow.fromarray(read_photo(path))
    if abs(picture.width / picture.height * height / width - 1) > 0.01:
        cause = f"it is {picture.width}x{picture.height} and its depth picture {width}x{height}"
        raise InputError(path, cause, "have the camera's software align depth and colour")
    return np.asarray(picture.resize((width, height), Pillow.Resampling.BILINEAR))
