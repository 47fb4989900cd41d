"""`canthus import` on synthetic people, in the files of three makers of recorders."""

import io
import re
import shutil
import time
import zipfile
from datetime import datetime, timedelta

import av
import numpy as np
import pytest
from playwright.sync_api import expect
from recorder_support import FPS, blank, dahua, encoded, hikvision, put
from service_support import Running
from store_support import visit
from visit_support import import_stays
from web_browser import log_in

from canthus.stream.archive import importing
from canthus.stream.journal.journal import Journal


@pytest.fixture(scope="module")
def walks(cast):
    """Each person's four seconds, of which they are in view from the second to the third."""

    def pictures(number):
        with av.open(cast.video(number, fps=FPS)) as video:
            return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]

    return {number: pictures(number) for number in (1, 2)}


@pytest.fixture
def in_berlin(monkeypatch, enrolled, canthus):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        patch.setenv("CANTHUS_GALLERY", str(enrolled))
        time.tzset()
        yield
    time.tzset()


def whereabouts(outcome):
    """To the minute, since a face is found within a few frames."""
    return [(re.sub(r":\d\d(?=[+-])", "", v["arrived"]), v["camera"]) for v in outcome.records]


def test_a_day_of_three_makers_files_says_who_was_where_across_the_clocks_change(
    canthus, in_berlin, walks, tmp_path
):
    """On 25 October 2026 Berlin's clocks go back from 03:00 to 02:00."""
    one, two, day, nvr = walks[1], walks[2], datetime(2026, 10, 25), tmp_path / "nvr"
    last_summer = day + timedelta(hours=2, minutes=59, seconds=59) - timedelta(seconds=1)
    exported, reolink = "2026-10-31T12:00:00Z", "yard/Mp4Record/2026-10-25/RecM01"
    files = {
        "door/ch01_20261025011500.mp4": hikvision(one, day + timedelta(minutes=75)),
        # He is half way up the hall as the clocks go back.
        "hall/2026-10-25/001/dav/02/02.59.58-02.00.02[R][0@0][0].dav": dahua(one[:20], last_summer)
        + dahua(one[20:], day + timedelta(hours=2)),
        f"{reolink}_DST20261025_023000_023004_0.mp4": encoded(one),
        f"{reolink}_20261025_023000_023004_0.mp4": encoded(one),
        f"{reolink}_20261025_120000_120004_0.mp4": encoded(two, created=exported),
        # And here as the recorder begins another file.
        "door/ch01_20261025235958.mp4": hikvision(one[:20], day + timedelta(seconds=86_398)),
        "door/ch01_20261026000000.mp4": hikvision(one[20:], day + timedelta(days=1)),
    }
    for name, content in files.items():
        put(nvr / name, content)
    done = canthus("import", nvr, "--jobs", 1)

    assert (done.status, done.records[0]["cameras"]) == (0, {"door": 3, "hall": 1, "yard": 3})
    assert "the recorder's clock in the stream for 4, the file's name for 3" in done.errors[-1]
    assert sum("the times disagree" in line for line in done.errors) == 1
    assert not any("the first is assumed" in line for line in done.errors)
    his = canthus("visits", "--person", "Synthetic 1", "--from", "2026-10-25")
    assert whereabouts(his) == [
        ("2026-10-25T01:15+02:00", "door"),
        ("2026-10-25T02:30+02:00", "yard"),
        ("2026-10-25T02:59+02:00", "hall"),
        ("2026-10-25T02:30+01:00", "yard"),
        ("2026-10-25T23:59+01:00", "door"),
    ]
    assert [one["duration"] for one in his.records] == pytest.approx([1.7] * 5, abs=0.4)
    assert his.records[2]["left"] == "2026-10-25T02:00:00+01:00"
    assert his.records[4]["recording"] == "nvr/door/ch01_20261026000000.mp4"
    noon = canthus("events", "--from", "2026-10-25T11:00", "--until", "2026-10-25T13:00").records
    assert [(e["type"], e["person"]["name"], e["time"][:18], e["seq"]) for e in noon] == [
        (kind, "Synthetic 2", "2026-10-25T11:00:0", 0) for kind in ("identified", "departed")
    ]

    before = canthus("events").out
    assert len(before.splitlines()) == 12
    for folder in (nvr, nvr / "door", shutil.copytree(nvr, tmp_path / "copy")):
        assert canthus("import", folder).records[0]["imported"] == 0
    assert canthus("events").out == before
    assert canthus("events", "--last", 3).out.splitlines() == before.splitlines()[-3:]
    assert canthus("events", "--since", 0).out == canthus("visits", "--not-imported").out == ""
    canthus("export", "Synthetic 2", tmp_path / "his.zip")
    with zipfile.ZipFile(tmp_path / "his.zip") as archive:
        assert archive.read("events.csv").count(b",nvr/yard/") == 2
    canthus("forget", "Synthetic 2")
    assert canthus("import", nvr / "door", "--remove").records == [{"removed": 3}]
    assert [one["camera"] for one in canthus("visits").records] == ["yard", "hall", "yard"]


def test_bad_files_settings_a_growing_file_and_a_second_go(canthus, in_berlin, walks, tmp_path):
    folder, config = tmp_path / "porch", tmp_path / "canthus.toml"
    config.write_text('[[cameras]]\nname = "porch"\naddress = "rtsp://a.example"\nrotate = 180')
    upturned = [np.ascontiguousarray(np.rot90(picture, 2)) for picture in walks[1] + walks[2]]
    growing = put(folder / "20261229_080000.ts", encoded(upturned[:40], "mpegts"))
    put(folder / "undated.mp4", encoded(blank(1)))
    put(folder / "20261229_090000.mp4", encoded(blank(1))[:-600])

    def imported(*options):
        outcome = canthus("import", folder, "--config", config, "--jobs", 1, *options)
        visits = canthus("visits").records
        return outcome, [(one["person"]["name"][-1], one["arrived"][11:16]) for one in visits]

    outcome, visits = imported()
    assert (outcome.status, visits) == (1, [("1", "08:00")])
    cut_off, undated = (line for line in outcome.errors if line.startswith("error"))
    assert "cut off before its index" in cut_off and "give --start" in undated
    growing.write_bytes(encoded(upturned, "mpegts"))
    assert imported()[1] == [("1", "08:00"), ("2", "08:00")]
    assert imported("--again", "--zone", "UTC")[1] == [("1", "09:00"), ("2", "09:00")]
    assert canthus("import", folder, "--gallery", tmp_path / "mistyped").status == 1
    assert not (tmp_path / "mistyped").exists()
    for wrong in (("--camera", " "), ("--zone", "Mars"), ("--start", "soon")):
        assert canthus("import", folder, *wrong).status == 2


def test_a_file_that_the_recorder_deletes_meanwhile_gets_a_line(
    canthus, in_berlin, tmp_path, monkeypatch
):
    def open_and_lose_one(*arguments):
        footage = open_footage(*arguments)
        oldest.unlink()
        return footage

    oldest = put(tmp_path / "door/20261025_023000.mp4", encoded(blank(1)))
    put(tmp_path / "door/20261025_080000.mp4", encoded(blank(1)))
    open_footage = importing.open_footage
    monkeypatch.setattr(importing, "open_footage", open_and_lose_one)
    outcome = canthus("import", tmp_path / "door", "--jobs", 1)
    assert (outcome.status, outcome.records[0]["imported"]) == (1, 1)
    assert any("023000.mp4: no such file" in line for line in outcome.errors)


def test_a_file_that_is_filled_in_at_its_full_size_is_watched_again(
    canthus, in_berlin, walks, tmp_path
):
    for pictures, people in ((walks[1], "1"), (walks[1] + walks[2], "12")):
        content = hikvision(pictures, datetime(2026, 12, 29, 8))
        put(tmp_path / "door/hiv00000.mp4", content.ljust(1 << 23, b"\0"))
        assert canthus("import", tmp_path / "door", "--jobs", 1).status == 0
        assert "".join(one["person"]["name"][-1] for one in canthus("visits").records) == people


def test_replay_says_where_its_times_are_from(canthus, in_berlin, walks, tmp_path):
    video = put(tmp_path / "entrance_20261229_080000.mp4", encoded(walks[1]))
    for options, start, whose in (
        ((), "2026-12-29T07:00Z", "the file's name"),
        (("--start", "2026-07-01 10:00"), "2026-07-01T08:00Z", "--start"),
    ):
        outcome = canthus("replay", video, *options)
        assert outcome.errors[-1] == f"times are from {whose}" and len(outcome.records) == 2
        for event in outcome.records:
            elapsed = datetime.fromisoformat(event["time"]) - datetime.fromisoformat(start)
            assert elapsed.total_seconds() == pytest.approx(event["media_time"], abs=0.002)


def test_a_stream_that_lost_packets_is_called_damaged_and_not_empty(canthus, in_berlin, tmp_path):
    dice = np.random.default_rng(0)
    whole = encoded(dice.integers(0, 256, (40, 64, 96, 3), np.uint8), "mpegts")
    kept = [whole[at : at + 188] for at in range(0, len(whole), 188) if at % (188 * 40) != 188 * 39]
    outcome = canthus("replay", put(tmp_path / "door.ts", b"".join(kept)))
    assert outcome.status == 1 and "damaged in places from 0." in outcome.errors[-1]


def test_a_running_service_and_its_webhook_hear_nothing(
    canthus, in_berlin, enrolled, walks, blank_video, endpoint, tmp_path
):
    config = tmp_path / "canthus.toml"
    config.write_text(f'[[webhooks]]\nurl = "{endpoint.url}"')
    put(tmp_path / "yard/20200101_080000.mp4", encoded(walks[1]))
    with Running("run", f"door={blank_video}", "--config", config) as service:
        service.expect("camera_up")
        assert canthus("import", tmp_path / "yard").status == 0
        service.finish(15)
    assert [(e["seq"], e["camera"]) for e in service.events] == [(1, "door"), (2, "door")]
    assert endpoint.accepted and not any(b"yard" in body for body, _ in endpoint.accepted)
    assert [(e["seq"], e["type"]) for e in canthus("events").records] == [
        (0, "identified"),
        (0, "departed"),
        (1, "camera_up"),
        (2, "camera_down"),
    ]


def _mixed(journal: Journal):
    """Live arrivals at 10:00 and 12:00, and imported visits at 09:00 and 11:00."""
    hours = [datetime.fromisoformat(f"2026-12-29T{hour:02}:00Z") for hour in range(9, 13)]
    journal.append(visit(time=hour) for hour in hours[1::2])
    for hour in hours[::2]:
        import_stays(journal, hour, [("Synthetic 1", 0, 5)], camera="=yard")


def test_the_api_pages_through_both_kinds_but_follows_only_the_live(web):
    _mixed(web.service.journal)

    def paged(route, **query):
        found, page = [], {"next": None}
        while page["next"] or not found:
            cursor = {"before": page["next"]} if page["next"] else {}
            page = web.get(f"/api/v1/{route}", params={"limit": 1} | query | cursor).json()
            found += [(one.get("arrived") or one["time"])[11:13] for one in page[route]]
        return " ".join(found)

    assert paged("events") == "12 11 11 10 09 09"
    assert paged("events", imported=True) == "11 11 09 09"
    assert paged("events", imported=False) == "12 10"
    assert paged("visits", zone="UTC") == "12 11 10 09"
    assert paged("visits", zone="UTC", imported=True, start="2026-12-29T11:00") == "11"
    for query in ({"since": 0}, {"before": 3}):
        assert {e["seq"] for e in web.get("/api/v1/events", params=query).json()["events"]} == {
            1,
            2,
        }
        assert web.get("/api/v1/events", params=query | {"imported": True}).status_code == 422
    assert web.get("/api/v1/events/cameras").json() == ["=yard", "door"]
    assert web.get("/api/v1/attendance").json()["days"][0]["visits"] == 2
    assert len(io.StringIO(web.get("/api/v1/events.csv").text).readlines()) == 7


def test_the_console_shows_an_import_as_it_comes(web, page):
    log_in(page, str(web.base_url), "visits")
    rows = page.locator(".rows > li:not(.day)")
    web.service.journal.append([visit()])
    expect(rows).to_have_count(1)
    start = datetime.fromisoformat("2020-01-01T00:00Z")
    import_stays(web.service.journal, start, [("Synthetic 1", 5, 9)], camera="yard")
    expect(rows).to_have_count(2)
    page.locator("[name=camera]").select_option("yard")
    expect(rows).to_have_text([re.compile("Synthetic 1 Imported.*yard.*0000.mp4 at 0:05")])
    expect(rows.get_by_role("button")).to_have_count(0)
