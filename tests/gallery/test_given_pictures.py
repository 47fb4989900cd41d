"""A photo gives the same result in whatever form a program holds it."""

import io

import numpy as np
import pytest
from PIL import Image

from canthus.gallery import Gallery
from canthus.models.errors import InputError
from canthus.models.options import MatcherName, Options


@pytest.fixture
def gallery(enrolled):
    with Gallery(enrolled, Options(MatcherName.RGD)) as gallery:
        yield gallery


def test_bytes_files_and_pillow_images_are_the_photo(gallery, cast):
    path, on_its_side = cast.photo(1, 15), io.BytesIO()
    with Image.open(path) as photo:
        (exif := Image.Exif())[0x0112] = 6
        photo.rotate(90).save(on_its_side, "PNG", exif=exif)
        data, turned = path.read_bytes(), Image.open(on_its_side)

        def forms():
            yield from (data, bytearray(data), memoryview(data), io.BytesIO(data))
            yield from (photo, photo.convert("RGBA"), turned)

        (expected,) = gallery.identify(path)
        assert expected.person.name == cast.name(1)
        for form in forms():
            (face,) = gallery.identify(form)
            assert (face.box, face.candidates) == (expected.box, expected.candidates)
        verdicts = gallery.enroll(cast.name(1), data, list(forms()), *forms())
        assert [verdict.status for verdict in verdicts] == ["added", *["repeat"] * 14]
        assert turned.getexif()[0x0112] == 6
        assert np.array_equal(turned, photo.rotate(90))


def test_what_is_no_picture_is_refused_with_its_cause(gallery, cast):
    data = cast.photo(1).read_bytes()
    with Image.open(cast.photo(1)) as unread:
        pass
    for bad, cause in (
        (b"", "empty"),
        (b"text", "not a picture"),
        (Image.open(io.BytesIO(data[:2000])), "cut off"),
        (unread, "closed"),
        (Image.new("RGB", (0, 0)), "0x0"),
        (Image.new("1", (8000, 8000)), "megapixels"),
        (io.StringIO("text"), "StringIO cannot be read"),
        (None, "NoneType cannot be read"),
    ):
        with pytest.raises(InputError, match=cause):
            gallery.identify(bad)
        (verdict,) = gallery.enroll("Ann", bad)
        assert verdict.status == "refused" and cause in verdict.message
