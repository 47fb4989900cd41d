"""No field of intrinsics.json that bears on a face's size is passed over."""

import json

import pytest

from canthus.gallery.media.depth_frames import read_camera
from canthus.models.errors import InputError

pytestmark = pytest.mark.quick


def camera(tmp_path, fields):
    lens = {"fx": 380, "fy": 380, "cx": 160, "cy": 120, "model": "none", "coeffs": []}
    (tmp_path / "intrinsics.json").write_text(json.dumps(lens | fields))
    return read_camera(tmp_path / "1.png")


@pytest.mark.parametrize(
    ("fields", "unit_mm"),
    [
        ({"depth_unit": 0.0002}, 0.2),
        ({"Depth_Units ": "5000"}, 0.2),
        ({"depth_unit": "cm"}, 10),
        ({"depth_unit": "mm", "depth_scale": 0.001}, 1),
    ],
)
def test_the_unit_is_read_under_each_of_its_names(tmp_path, fields, unit_mm):
    assert camera(tmp_path, fields).unit_mm == pytest.approx(unit_mm)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"depthUnits": 100}, 'a field "depthunits", and no "depth_scale"'),
        ({"factor_depth": 5000}, 'a field "factor_depth"'),
        ({"depth_unit": "furlongs"}, "neither a number"),
        ({"depth_unit": "mm", "depth_scale": 5000}, "two depth scales"),
        ({"widht": 640, "height": 480}, 'a field "widht", and no "width"'),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        camera(tmp_path, fields)
