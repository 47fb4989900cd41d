"""A recording's camera, by the folders that recorders and people make."""

from pathlib import Path

import pytest

from canthus.stream.archive.camera_names import camera_names
from canthus.stream.archive.footage import Found

pytestmark = pytest.mark.quick

AT = "20261229080000"
LAYOUTS = {
    "a folder each": {f"door/ch01_{AT}.mp4": "door", f"back yard/x_{AT}.mp4": "back yard"},
    "one folder": {f"entrance_{AT}.mp4": "nvr", "clip.mp4": "nvr"},
    "makers' trees": {
        "door/2026-12-29/001/dav/08/08.00.00-08.15.00[M][0@0][0].dav": "door",
        "yard/Mp4Record/2026-12-29/RecM01_20261229_080000_081500_0.mp4": "yard",
        "frigate/recordings/2026-12-29/08/drive/00.00.mp4": "drive",
        "Hall/20261229AM/Hall-20261229-080000.mp4": "Hall",
        "shed/2026/12/29/080000.mp4": "shed",
        "gate/20261229/08/20261229_080000_AB12_ACCC8E/20261229_08/20261229_080000_1F.mkv": "gate",
        "attic/2026Y12M29D08H/00M00S60.mp4": "attic",
    },
    "dates above": {"2026-12-29/door/080000.mp4": "door", "2026-12-30/door/080000.mp4": "door"},
    "dates within": {"door 2026-12-29/a.mp4": "door", "2026-12-30 door/a.mp4": "door"},
    "numbers": {"1/2026-12-29/77/77-video.mp4": "1", "2/2026-12-29/78/78-video.mp4": "2"},
    "numbers below": {"2026-12-29/1/080000.mp4": "nvr ch1", "2026-12-29/2/080000.mp4": "nvr ch2"},
    "hours": {"2026-12-29/8/080000.mp4": "nvr", "2026-12-29/9/090000.mp4": "nvr"},
    "namesakes": {"north/door/a.mp4": "north/door", "south/door/a.mp4": "south/door"},
    "loose labels": {f"door_{AT}.mp4": "door", f"NVR_ch2_main_{AT}_{AT}.dav": "NVR_ch2"},
    "labels last": {f"{AT}_door.mp4": "door", "2026-12-29T08-00-00-back_yard.mp4": "back_yard"},
    "no labels last": {f"{AT}_{end}.mp4": "nvr" for end in ("person", "car", "AB1", "CAFE", "sub")},
    "months in words": {
        "door/December 2026/20261229_080000.mp4": "door",
        "door/2027/Jan/02/080000.mp4": "door",
        "door/3 Jan 2027/080000.mp4": "door",
        "door/2027-W02/20270111_080000.mp4": "door",
        "May/20270111_080000.mp4": "May",
    },
    "kinds of one camera": {
        f"MDalarm_{AT}.mkv": "nvr",
        f"schedule_{AT}.mkv": "nvr",
        f"12-{AT}.mkv": "nvr",
        f"13-{AT}.mkv": "nvr",
        f"RecM01_DST{AT}.mp4": "nvr",
    },
    "channels": {
        f"shop/ch01_{AT}.mp4": "shop ch1",
        f"shop/D02_{AT}.mp4": "shop ch2",
        f"shop/10.0.0.5_03_{AT}.mp4": "shop ch3",
        f"shop/{AT}_ch4.mp4": "shop ch4",
        "shop/2026-12-29/005/dav/08/08.00.00.dav": "shop ch5",
    },
}


def named(folder, files, known=()):
    found = [Found(folder / file, folder) for file in files]
    folder.mkdir(parents=True, exist_ok=True)
    return list(camera_names(found, known).values())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_camera_is_the_nearest_folder_that_names_one(tmp_path, layout):
    assert named(tmp_path / "nvr", LAYOUTS[layout]) == list(LAYOUTS[layout].values())


def test_it_is_the_same_from_any_depth(tmp_path):
    file = Path("nvr/door/Mp4Record/2026-12-29", f"RecM01_{AT}.mp4")
    for above in list(file.parents)[:-1]:
        assert named(tmp_path / above, [file.relative_to(above)]) == ["door"]


def test_a_label_is_taken_if_the_settings_know_it_or_the_folder_says_nothing(tmp_path):
    assert named(tmp_path / "export", [f"door_{AT}.mp4"], ["door"]) == ["door"]
    assert named(tmp_path / "recordings", [f"door_{AT}.mp4"]) == ["door"]
