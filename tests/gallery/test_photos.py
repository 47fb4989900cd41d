"""Photos and folders as people have them."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from canthus.gallery.media.folders import belongings, people_in, usable_files
from canthus.gallery.media.photos import PHOTO_SUFFIXES, read_photo
from canthus.gallery.records import Upload
from canthus.models.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")

Y, X = np.indices((96, 64))
PICTURE = np.dstack([2 * Y + 30, 3 * X + 20, 220 - X - Y]).astype(np.uint8)
# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return Upload("photo", buffer.getvalue())


def assert_shows(upload, expected=PICTURE):
    found = read_photo(upload)
    assert (found.dtype, found.shape) == (np.uint8, (96, 64, 3))
    assert np.abs(found.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
def test_every_orientation_comes_out_upright(format):
    for orientation, store in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        assert_shows(saved(Image.fromarray(store(PICTURE).copy()), format, exif=exif.tobytes()))


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "JPEG"), ("RGBA", "PNG"), ("RGB", "AVIF"), ("RGB", "BMP")]
)
def test_colour_modes(mode, format):
    assert_shows(saved(Image.fromarray(PICTURE).convert(mode), format))


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_grey_is_scaled_and_not_clipped(bits):
    grey = PICTURE[..., :1]
    deep = Image.fromarray(grey[..., 0].astype(np.uint16) << (bits - 8))
    assert_shows(saved(deep, "PNG"), grey)


def test_what_is_transparent_does_not_show():
    assert_shows(saved(Image.fromarray(np.dstack([PICTURE, 0 * X.astype(np.uint8)])), "PNG"), 128)


def png_claiming(width, height):
    data = saved(Image.new("L", (1, 1)), "PNG").data
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"a shopping list", "not a picture"),
        (saved(Image.fromarray(PICTURE), "JPEG").data[:-300], "cut off"),
        (png_claiming(12_000, 11_000), "over 120 megapixels"),
        (png_claiming(90_000, 90_000), "over 120 megapixels"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, cause):
    path = tmp_path / "photo.jpg"
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(InputError, match=rf"photo\.jpg: .*{cause}"):
        read_photo(path)


def test_under_a_memory_cap_large_pictures_are_refused_in_a_line(tmp_path):
    (tmp_path / "past.png").write_bytes(png_claiming(40_000, 40_000))
    Image.new("1", (10_900, 11_000)).save(tmp_path / "within.png")
    script = """
import pathlib, resource, sys, psutil
from canthus.gallery.media.photos import InputError, read_photo
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 200_000_000] * 2)
for name in sys.argv[1:]:
    try:
        read_photo(pathlib.Path(name))
    except InputError as error:
        print(error.cause)"""
    command = [sys.executable, "-c", script, tmp_path / "past.png", tmp_path / "within.png"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines() == [
        "the picture has over 120 megapixels",
        "there is too little memory to read it",
    ]


@settings(max_examples=150)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "GIF"]),
    st.integers(0, 10**6),
    st.binary(min_size=1, max_size=2),
)
def test_damage_gives_a_picture_or_a_clear_error(format, where, junk):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = bytearray(saved(Image.fromarray(PICTURE[:8, :8]), format, exif=exif.tobytes()).data)
    where %= len(data)
    data[where : where + len(junk)] = junk
    try:
        assert read_photo(Upload("photo", bytes(data))).shape[2] == 3
    except InputError as error:
        assert str(error).startswith("photo: ")


def test_a_littered_folder_reads_as_a_clean_one(tmp_path):
    wanted = ["Ann/2.jpg", "Ann/10.jpg", "Ann/more/a.png", "Ann/PHOTO.JPG"]
    litter = [".DS_Store", "Ann/Thumbs.db", "Ann/._2.jpg", "Ann/@eaDir/2.jpg", "__MACOSX/x.jpg"]
    for name in wanted + litter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "Ann/loop").symlink_to(tmp_path)
    assert people_in(tmp_path, PHOTO_SUFFIXES) == {"Ann": [tmp_path / name for name in wanted]}
    with pytest.raises(InputError, match="no folder in it"):
        people_in(tmp_path / "Ann/more", PHOTO_SUFFIXES)


def test_a_scans_texture_is_not_taken_for_a_photo(tmp_path):
    files = {
        "a.obj": "mtllib a.mtl",
        "a.mtl": "map_Kd .\\Skin 1.jpg",
        "skin 1.jpg": "",
        "n 1.jpg": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = belongings(usable_files(tmp_path, {".obj", ".mtl", ".jpg"}))
    assert {path.name for path in found} == {"a.mtl", "skin 1.jpg"}
