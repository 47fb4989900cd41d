"""Photos as cameras, phones and editors save them, read as upright RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image as Pillow
from PIL import ImageCms, ImageOps, UnidentifiedImageError

from canthus.gallery.records import Upload
from canthus.models.arrays import Image
from canthus.models.errors import InputError

pillow_heif.register_heif_opener()

PHOTO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "avif bmp gif heic heif jfif jpe jpeg jpg pgm png ppm tif tiff webp".split()  # noqa: SIM905
)
MAX_PIXELS = 120_000_000
"""Above the 108 megapixels of the usual large phone sensors."""
MAX_UPLOAD_PIXELS = 52_000_000
"""Lower, since an upload is decoded in a process that has cameras to serve."""
MAX_SIDE = 32_000
"""OpenCV resamples nothing over 32,766 pixels a side, and a search adds a margin."""
IN_MEMORY = "picture"
"""What messages call a picture that has no file."""

# Pillow knows many more formats, and runs other programs to read some of them.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError)
_BACKDROP = (128, 128, 128, 255)
_STRIP_PIXELS = 500_000

# Pillow warns at 89 megapixels, and about odd metadata that does not touch the picture.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_photo(source: Path | Upload) -> Image:
    """(height, width, 3) uint8 at full size. The content decides the format, not the suffix."""
    max_pixels = MAX_UPLOAD_PIXELS if isinstance(source, Upload) else MAX_PIXELS
    with _explained(source, max_pixels):
        try:
            with (
                io.BytesIO(source.data)
                if isinstance(source, Upload)
                else source.open("rb") as file,
                Pillow.open(file, formats=_FORMATS) as photo,
            ):
                check_size(source, *photo.size, max_pixels)
                ImageOps.exif_transpose(photo, in_place=True)
                return _to_array(_to_rgb(photo))
        except UnidentifiedImageError:
            size = len(source.data) if isinstance(source, Upload) else source.stat().st_size
            cause = "the file is not a picture that can be read" if size else "the file is empty"
            raise InputError(source, cause, "give a JPEG, PNG, HEIC or WebP photo") from None


def upright_rgb(name: str, photo: Pillow.Image) -> Image:
    """A caller's image as `read_photo` gives its file. The image itself is left as it is."""
    with _explained(name, MAX_UPLOAD_PIXELS):
        check_size(name, *photo.size)
        return _to_array(_to_rgb(ImageOps.exif_transpose(photo)))


def as_upload(picture: Image | Pillow.Image) -> Upload:
    """A picture in memory as a lossless file, so that it takes the same way as any other."""
    if isinstance(picture, Pillow.Image):
        picture = upright_rgb(IN_MEMORY, picture)
    check_array(IN_MEMORY, picture)
    buffer = io.BytesIO()
    Pillow.fromarray(picture).save(buffer, "TIFF")
    return Upload(IN_MEMORY, buffer.getvalue())


def check_array(name: str, picture: Image) -> None:
    """Raise InputError unless it is a picture in grey, RGB or RGBA."""
    shaped = picture.size and (picture.ndim == 2 or picture.shape[2:] in {(3,), (4,)})
    if picture.dtype != np.uint8 or not shaped:
        cause = f"the array is {picture.dtype} of shape {picture.shape}"
        raise InputError(name, cause, "give uint8 RGB of shape (height, width, 3)")


def check_size(
    source: object, width: int, height: int, max_pixels: int = MAX_UPLOAD_PIXELS
) -> None:
    if not width * height:
        raise InputError(source, f"the picture is {width}x{height}", "give one with a face in it")
    if width * height > max_pixels:
        raise _too_large(source, max_pixels)
    if max(width, height) > MAX_SIDE:
        cause = f"the picture is {width}x{height}, over {MAX_SIDE:,} on a side"
        raise InputError(source, cause, "crop it, or scale it down")


def _too_large(source: object, max_pixels: int) -> InputError:
    cause = f"the picture has over {max_pixels / 1e6:g} megapixels"
    return InputError(source, cause, "scale it down")


@contextmanager
def _explained(source: object, max_pixels: int) -> Iterator[None]:
    """Turns Pillow's failures into InputError."""
    try:
        yield
    except Pillow.DecompressionBombError:
        raise _too_large(source, max_pixels) from None
    except MemoryError:
        raise InputError(source, "there is too little memory to read it", "scale it down") from None
    except AssertionError:  # how Pillow tells of an image whose file was closed before it was read
        raise InputError(source, "its file is closed", "call its `load` before closing") from None
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(source, str(error.strerror).lower(), "check the path") from None
        raise InputError(source, "the picture is damaged or cut off", "copy it again") from None


def _to_array(photo: Pillow.Image) -> Image:
    """In strips: `np.array` makes two more whole copies, and takes four times as long."""
    array = np.empty((photo.height, photo.width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // photo.width, 1)
    for top in range(0, photo.height, rows):
        strip = photo.crop((0, top, photo.width, min(top + rows, photo.height)))
        array[top : top + rows] = np.asarray(strip)
    return array


def _to_rgb(photo: Pillow.Image) -> Pillow.Image:
    if photo.mode.startswith(("I", "F")):
        # Pillow would clip deep grey at 255. Sensors fill 10, 12 or 16 of the bits.
        values = np.nan_to_num(np.asarray(photo, np.float32), posinf=0).clip(0)
        white = 2 ** max(np.ceil(np.log2(values.max() + 1)), 1) - 1
        photo = Pillow.fromarray((values * (255 / white)).round().astype(np.uint8))
    if photo.mode == "CMYK" and (profile := photo.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):  # with a broken profile, the plain conversion is left
            srgb = ImageCms.createProfile("sRGB")
            return (
                ImageCms.profileToProfile(photo, io.BytesIO(profile), srgb, outputMode="RGB")
                or photo
            )
    if photo.has_transparency_data:
        photo = Pillow.alpha_composite(
            Pillow.new("RGBA", photo.size, _BACKDROP), photo.convert("RGBA")
        )
    return photo if photo.mode == "RGB" else photo.convert("RGB")
