"""A recording's time of day, from its name, its stream, its container or the user."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorder_support import blank, dahua, encoded, hikvision, put

from canthus.stream.archive.dated_names import time_in_name
from canthus.stream.archive.footage import find_recordings, open_footage
from canthus.stream.archive.starts import Witness
from canthus.stream.archive.wall_clock import WallClock, with_starts

pytestmark = pytest.mark.quick

BERLIN = ZoneInfo("Europe/Berlin")
LOCAL, IN_UTC = "2026-12-29T08:05:07", "2026-12-29T08:05:07Z"
NAMES = {
    "entrance_20261229_080507.mp4": LOCAL,
    "ch01_20261229080507.mp4": LOCAL,
    "192.168.1.64_01_20261229080507250.mp4": f"{LOCAL}.250",
    "NVR_ch1_main_20261229080507_20261229081500.dav": LOCAL,
    "2026-12-29/001/dav/08/08.05.07-08.15.00[M][0@0][0].dav": LOCAL,
    "Mp4Record/2026-12-29/RecM01_20261229_080507_081500_6D28808_1A468F9.mp4": LOCAL,
    "Door/20261229AM/Door-20261229-080507-1798527907000-1.mp4": LOCAL,
    "2026-12-29T08-05-07.mp4": LOCAL,
    "2026-12-29T08:05:07-05:00.mp4": f"{LOCAL}-05:00",
    "2026-12-29 08:05:07-08:30:00.mp4": LOCAL,
    "20261229T080507-0500.mkv": f"{LOCAL}-05:00",
    "20261229T080507+0530.mkv": f"{LOCAL}+05:30",
    "2026-12-29_08-05-07-123456.mp4": LOCAL,
    "20261229080507-0001.mp4": LOCAL,
    "Camera1/2026-12-29/08-05-07.mp4": LOCAL,
    "2026/12/29/door_080507.mp4": LOCAL,
    "202612/29/080507.mp4": LOCAL,
    "2026-12-29/08/05-07.mp4": LOCAL,
    "2026Y12M29D08H/05M07S60.mp4": LOCAL,
    "A261229_080507_080522.264": LOCAL,
    "29.12.2026 08.05.07.avi": LOCAL,
    "Screen Recording 2026-12-29 at 8.05.07 AM.mov": LOCAL,
    "2026年12月29日08时05分07秒.mp4": LOCAL,
    "export 2027-01-04 10-00-00/ch01_20261229080507.mp4": LOCAL,
    "export 2027-01-04/2026-12-29/080507.mp4": LOCAL,
    "Door 12-29-2026, 8.05.07pm GMT+1 - 12-29-2026, 9.00.00pm GMT+1.mp4": "2026-12-29T20:05:07+01",
    "2026-12-29 8.05.07 p.m..mp4": "2026-12-29T20:05:07",
    "2026-12-29_08-05-07_PM.mp4": "2026-12-29T20:05:07",
    "2026_1229_080507_001F.MP4": LOCAL,
    "1_01_R_261229080507.avi": LOCAL,
    "door_29122026_080507.mp4": LOCAL,
    "12292026080507.mp4": LOCAL,
    "29Dec2026_080507.mp4": LOCAL,
    "door December 29, 2026 8.05.07 AM.mp4": LOCAL,
    "2026/Dec/29/080507.mp4": LOCAL,
    "01022026_080507.mp4": None,
    "door.20261229_080507Z.mp4": IN_UTC,
    "PXL_20261229_080507000.mp4": IN_UTC,
    "recordings/2026-12-29/08/door/05.07.mp4": IN_UTC,
    "2026122909/05M07S_1798531507.mp4": IN_UTC,
    "record/20261229/08/05.mp4": "2026-12-29T08:05",
    "door_2026-12-29_0805.mp4": "2026-12-29T08:05",
    "door_20261229_0001.mp4": None,
    "20261229.mp4": None,
    "2026-12-29/clip 7.mp4": None,
    "2026-12-29 08-00-00/clip.mp4": None,
    "01-02-2026 08-05-07.mp4": None,
    "20261345_080507.mp4": None,
    "00010000123000000.mp4": None,
    "IMG_1234.MOV": None,
}


@pytest.mark.parametrize("name", NAMES)
def test_names_are_read_as_recorders_write_them(name):
    found = time_in_name(Path("/archive", name))
    assert (found and found.time) == (NAMES[name] and datetime.fromisoformat(NAMES[name]))


def test_a_day_in_hours_and_minutes_has_its_first_hour_and_a_counter_has_no_time(tmp_path):
    for name in ("day_20261229_0030", "day_20261229_0100", "n_20261229_0060", "n_20261229_0100"):
        (tmp_path / f"{name}.mp4").touch()
    assert time_in_name(tmp_path / "day_20261229_0030.mp4").time == datetime(2026, 12, 29, 0, 30)
    assert time_in_name(tmp_path / "n_20261229_0030.mp4") is None


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2039, 1, 1)),
    st.sampled_from(["%Y%m%d%H%M%S", "%Y%m%d_%H%M%S", "%Y-%m-%d/%H.%M.%S", "%d.%m.%Y %H-%M-%S"]),
    st.sampled_from(["", "ch12_", "10.0.0.12_01_"]),
)
def test_any_time_is_read_back(time, form, label):
    assert time_in_name(Path(f"/{label}{time:{form}}.mp4")).time == time.replace(microsecond=0)


@given(st.text("0123456789-_.:/ TZ+PM", max_size=40))
def test_no_name_is_an_error(name):
    found = time_in_name(Path(f"/{name}x.mp4"))
    assert found is None or 1900 <= found.time.year < 2100


def dated(folder, start=None):
    return with_starts(
        open_footage(find_recordings([folder], pytest.fail), pytest.fail), start, BERLIN
    )


def starts(folder, start=None):
    return {f.name: f"{f.start.time:%d %H:%M:%S}" for f in dated(folder, start) if f.start}


def test_the_best_witness_is_believed_and_disagreement_is_told_once(tmp_path, caplog):
    exported, morning = "2027-01-04T12:00:00Z", datetime(2026, 12, 29, 9)
    put(tmp_path / "a.mp4", encoded(blank(2), created=exported))
    for name in ("b_20261229_080000.mp4", "b_20261229_081500.mp4"):
        put(tmp_path / name, encoded(blank(2), created=exported))
    put(tmp_path / "c_20261229_080000.mp4", encoded(blank(2), created="2026-12-29T07:00:02Z"))
    put(tmp_path / "d_20261229_080000.dav", dahua(blank(2), morning))
    put(tmp_path / "e.mp4", hikvision(blank(2), morning))
    put(tmp_path / "f.mkv", encoded(blank(2), "matroska", start_s=1798531200))
    put(tmp_path / "g.mp4", encoded(blank(2)))

    assert [f.start and (f.start.witness, f"{f.start.time:%d %H:%M}") for f in dated(tmp_path)] == [
        (Witness.CONTAINER, "04 12:00"),
        (Witness.NAME, "29 07:00"),
        (Witness.NAME, "29 07:15"),
        (Witness.NAME, "29 07:00"),
        *[(Witness.STREAM, "29 08:00")] * 3,
        None,
    ]
    export, renamed = caplog.messages
    assert "b_20261229_080000.mp4 and 1 more: the times disagree" in export
    assert "name says 2026-12-29 08:00:00+01:00, which is used" in export
    assert "metadata says 2027-01-04 13:00:00+01:00" in export
    assert "d_20261229_080000.dav: the times disagree" in renamed


def test_hikvisions_clock_is_read_from_bytes_that_a_camera_wrote(tmp_path):
    ours = hikvision(blank(1), datetime(2026, 1, 1))
    at = ours.index(b"HK") + 4
    put(tmp_path / "a.mp4", ours[:at] + bytes.fromhex("179d3eb46000") + ours[at + 6 :])
    assert dated(tmp_path)[0].stream_time == datetime(2023, 9, 26, 15, 43, 17)


def test_a_given_start_moves_dated_files_and_chains_the_others(tmp_path):
    for name in ("20000101_000000.mp4", "20000101_001500.mp4"):
        put(tmp_path / "unset" / name, encoded(blank(2)))
    for name, container in (("1.mp4", "mp4"), ("2.h264", "h264"), ("3.ts", "mpegts")):
        put(tmp_path / "parts" / name, encoded(blank(3), container))
    for name in ("1.mp4", "2.mp4"):
        put(tmp_path / "export" / name, encoded(blank(2), created="2027-01-04T12:00:00Z"))
    start = datetime(2026, 12, 29, 9)
    assert list(starts(tmp_path / "export", start).values()) == ["29 08:00:00", "29 08:00:02"]
    assert list(starts(tmp_path / "unset", start).values()) == ["29 08:00:00", "29 08:15:00"]
    assert list(starts(tmp_path / "parts", start).values()) == [f"29 08:00:0{s}" for s in (0, 3, 6)]


def test_the_hour_that_comes_twice_is_told_apart(tmp_path, caplog):
    """In Berlin 02:30 on 25 October 2026 is 00:30 and then 01:30 in UTC."""
    video = encoded(blank(2))
    expected = {
        "RecM01_DST20261025_023000_023002_0.mp4": "25 00:30:00",
        "RecM01_20261025_023000_023002_0.mp4": "25 01:30:00",
        "a_20261025_023000.mp4": "25 00:30:00",
        "a_20261025_023000 (1).mp4": "25 01:30:00",
        "b_20261025_023000.mp4": "25 00:30:00",
        "b_20261025_023000_1.mp4": "25 01:30:00",
        "closed_20261025_023000.mp4": "25 01:30:00",
        "tagged_20261025_023000.mp4": "25 01:30:00",
        "z_20261025_023000_1.mp4": "25 00:30:00",
        "z_20261025_023000_2.mp4": "25 00:30:00",
    }
    for number, name in enumerate(expected):
        os.utime(put(tmp_path / name, video), (number, number))
    closed_s = datetime(2026, 10, 25, 1, 30, 3, tzinfo=UTC).timestamp()
    os.utime(tmp_path / "closed_20261025_023000.mp4", (closed_s, closed_s))
    put(tmp_path / "tagged_20261025_023000.mp4", encoded(blank(2), created="2026-10-25T01:30:00Z"))

    assert starts(tmp_path) == expected
    (warning,) = caplog.messages
    assert "z_20261025_023000_1.mp4 and 1 more: the clocks went back" in warning


def test_a_file_that_follows_one_through_the_change_is_after_it(tmp_path):
    put(tmp_path / "20261025_015950.mp4", encoded(blank(40)))
    put(tmp_path / "20261025_020000.mp4", encoded(blank(1)))
    assert list(starts(tmp_path).values()) == ["24 23:59:50", "25 01:00:00"]


@pytest.mark.parametrize("maker", [dahua, hikvision])
@pytest.mark.parametrize(
    ("first", "second", "later_s"),
    [
        ("2026-12-29T08:00:00", "2026-12-29T11:00:00", 3 * 3600),
        ("2026-03-29T01:59:58", "2026-03-29T03:00:00", 2),
        ("2026-10-25T02:59:58", "2026-10-25T02:00:00", 2),
    ],
    ids=["a wait for movement", "spring", "autumn"],
)
def test_the_recorders_clock_is_followed_through_a_file(tmp_path, maker, first, second, later_s):
    parts = [maker(blank(2), datetime.fromisoformat(time)) for time in (first, second)]
    (item,) = dated(put(tmp_path / "video", b"".join(parts)))
    clock = WallClock(item, item.start, BERLIN)
    start = datetime.fromisoformat(first).replace(tzinfo=BERLIN).astimezone(UTC)
    assert clock.at(1.5) == start + timedelta(seconds=1.5)
    assert clock.at(3.5) == start + timedelta(seconds=later_s + 1.5)
