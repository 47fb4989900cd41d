"""Videos as phones and recorders write them give the same visit as a plain one."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest
from camera_support import write_blank_video
from PIL import Image

from canthus.gallery.media.video import Recording
from canthus.models.errors import InputError
from canthus.stream import replay

FPS = 15
TICK = Fraction(1, 90_000)
STARTED = "2026-05-01T09:30:00.000000Z"
_X264 = {"preset": "ultrafast", "crf": "18", "g": "15"}
_X265 = {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:pools=none"}


def steady(number):
    return number / FPS


def varying(number):
    """Thirty frames a second at first, and ten from the fifteenth frame, at 0.5 s."""
    return number / 30 if number < 15 else 0.5 + (number - 15) / 10


def film_again(pictures, path, codec="libx264", pixels="yuv420p", turn=0, clock=steady):
    layout = {"movflags": "faststart"} if path.suffix != ".mkv" else {}
    with av.open(path, "w", container_options=layout if path.suffix != ".ts" else {}) as video:
        video.metadata["creation_time"] = STARTED
        stream = video.add_stream(codec, FPS, _X264 if codec == "libx264" else _X265)
        stored = [np.ascontiguousarray(np.rot90(picture, -turn // 90)) for picture in pictures]
        stream.codec_context.height, stream.codec_context.width = stored[0].shape[:2]
        (
            stream.codec_context.pix_fmt,
            stream.codec_context.time_base,
            stream.codec_context.thread_count,
        ) = pixels, TICK, 1
        if turn:
            stream.set_display_rotation(turn)
        for number, picture in enumerate(stored):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = round(clock(number) / TICK), TICK
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def cut_off(path, at_s):
    """End the file in the middle of the frame at this time."""
    with av.open(path) as video:
        packets = [packet for packet in video.demux(video=0) if packet.size]
    packet = packets[round(at_s * FPS)]
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2])


KINDS = {
    "turned 90.mp4": {"turn": 90},
    "turned 180.mov": {"turn": 180},
    "variable rate.mp4": {"clock": varying},
    "12:30:05 phone, turned 270, H.265, 10-bit.MOV": {
        "turn": 270,
        "codec": "libx265",
        "pixels": "yuv420p10le",
    },
    "cut.mp4": {},
    "cut.mkv": {},
    "cut.ts": {},
}
CUT_S = 2.8


@pytest.fixture(scope="module")
def replayed(cast, _three_enrolled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    with av.open(cast.video(1)) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    for name, kind in KINDS.items():
        film_again(pictures, folder / name, **kind)
        if name.startswith("cut"):
            cut_off(folder / name, CUT_S)
    errors = []
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # only in a relative path is a colon taken for a protocol's
        events = list(replay(list(KINDS), _three_enrolled, jobs=1, on_error=errors.append))
    return events, errors


@pytest.mark.parametrize("name", KINDS)
def test_the_visit_has_the_right_name_box_and_times(replayed, cast, name):
    (visit,) = json.loads(cast.video(1).with_suffix(".json").read_text())["visits"]
    clock = KINDS[name].get("clock", steady)
    boxes = {round(clock(round(at_s * FPS)), 2): box for at_s, *box in visit["boxes"]}
    events = [event for event in replayed[0] if event.camera == name]

    assert [(event.type, event.person.name) for event in events] == [
        ("identified", "Synthetic 1"),
        ("departed", "Synthetic 1"),
    ]
    for event in events:
        x, y, width, height = boxes[round(event.media_time, 2)]
        left, top, across, down = event.box
        centre = (left + across / 2, top + down / 2)
        assert centre == pytest.approx((x + width / 2, y + height / 2), abs=0.2 * width)
        if not name.endswith(".ts"):  # which has nowhere to keep the time of its start
            assert f"{event.time:%F %H:%M}" == "2026-05-01 09:30"
            seconds = event.time.second + event.time.microsecond / 1e6
            assert seconds == pytest.approx(event.media_time, abs=0.002)
    last_s = CUT_S if name.startswith("cut") else max(boxes)
    assert last_s - 0.6 <= events[1].media_time <= last_s


def test_only_a_file_that_was_cut_off_is_complained_of(replayed):
    complaints = {error.source: error.cause for error in replayed[1]}
    assert "cut off at 2." in complaints["cut.mp4"]
    assert all(source.startswith("cut") for source in complaints)


def test_a_title_in_a_legacy_encoding_does_no_harm(tmp_path):
    path = tmp_path / "titled.mkv"
    with av.open(write_blank_video(tmp_path / "a.mp4")) as plain, av.open(path, "w") as titled:
        titled.metadata["title"] = "Hausture"
        stream = titled.add_stream_from_template(plain.streams.video[0])
        for packet in plain.demux():
            if packet.size:
                packet.stream = stream
                titled.mux(packet)
    path.write_bytes(path.read_bytes().replace(b"Hausture", "Haustüre".encode("cp1252")))
    with Recording(path) as recording:
        assert sum(1 for _ in recording.frames()) == 50


def test_frames_past_the_limit_are_refused_before_any_is_decoded(tmp_path):
    path = tmp_path / "huge.y4m"
    path.write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 Ip A1:1 C420jpeg\nFRAME\n" + bytes(1000))
    with pytest.raises(InputError, match="12000x12000 are too large; scale it to 8K"):
        Recording(path)


def test_a_damaged_picture_is_told_of_after_the_rest_of_its_folder(tmp_path):
    for number in range(4):
        Image.new("RGB", (64, 64)).save(tmp_path / f"{number}.png")
    (tmp_path / "1.png").write_bytes((tmp_path / "1.png").read_bytes()[:50])
    times_s = []
    with pytest.raises(InputError, match=r"1\.png"), Recording(tmp_path) as recording:
        times_s.extend(frame.time_s for frame in recording.frames())
    assert times_s == [0, 0.2, 0.3]
