"""A recording's frames get sane times, whatever its stamps do and whichever are decoded."""

import io
import itertools
import random
from fractions import Fraction

import av
import numpy as np
import pytest

from canthus.gallery.media.packet_times import PacketClock
from canthus.gallery.media.video import Recording
from canthus.models.errors import InputError

pytestmark = pytest.mark.quick

FPS = 10
CODECS = {
    "plain": ("libx264", {"bf": "0"}),
    "B-frames": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
    "open": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
    "H.265": ("libx265", {"x265-params": "log-level=none:pools=none:b-adapt=0:scenecut=0"}),
    "MPEG-4": ("mpeg4", {"bf": "2", "qmax": "2", "sc_threshold": "1000000000"}),
    "JPEG": ("mjpeg", {"strict": "unofficial"}),
}


def encoded(container, codec, numbers=range(40), start_s=0, noise=0):
    """Each frame's brightness tells its number."""
    buffer, dice = io.BytesIO(), np.random.default_rng(0)
    with av.open(buffer, "w", container) as video:
        name, options = CODECS[codec]
        stream = video.add_stream(name, FPS, {"g": "10"} | options, width=96, height=64)
        stream.codec_context.thread_count = 1
        for count, number in enumerate(numbers):
            planes = np.full((96, 96), 30 + 5 * number, np.uint8)
            planes += dice.integers(0, noise + 1, planes.shape, np.uint8)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts, frame.time_base = round(start_s * FPS) + count, Fraction(1, FPS)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return buffer.getvalue()


def told(frames):
    """Each frame's number by its time, and by its brightness."""
    pairs = [(round(f.time_s * FPS, 1), round((f.grey.mean() - 30) / 5)) for f in frames]
    return [list(numbers) for numbers in zip(*pairs, strict=True)]


def read(tmp_path, content, *span):
    (tmp_path / "video").write_bytes(content)
    with Recording(tmp_path / "video") as recording:
        return told(recording.frames(*span))


FORMS = [
    *itertools.product(["mp4", "matroska", "mpegts"], ["plain", "B-frames", "open", "H.265"]),
    *itertools.product(["avi", "asf", "flv", "h264"], ["plain", "B-frames"]),
    ("hevc", "H.265"),
    ("avi", "MPEG-4"),
    ("avi", "JPEG"),
]


@pytest.mark.parametrize(("container", "codec"), FORMS)
def test_each_frame_has_its_own_time(tmp_path, container, codec):
    assert read(tmp_path, encoded(container, codec)) == [list(range(40))] * 2


@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts"])
@pytest.mark.parametrize("codec", ["plain", "B-frames", "open", "H.265"])
def test_a_stretch_has_the_times_of_the_whole(tmp_path, container, codec):
    assert read(tmp_path, encoded(container, codec), 1.25, 3.25) == [list(range(13, 33))] * 2


@pytest.mark.parametrize(("container", "codec"), [f for f in FORMS if f[0] in ("mp4", "mpegts")])
def test_key_frames_alone_and_then_a_run_keep_their_times(tmp_path, container, codec):
    (tmp_path / "video").write_bytes(encoded(container, codec))
    with Recording(tmp_path / "video") as recording:
        records = list(recording.packets())
        keys = [number for number, record in enumerate(records) if record.is_keyframe]
        alone = [f for key in keys for r in (records[key], None) for f in recording.decode(r)]
        run = [f for record in (*records[keys[2] :], None) for f in recording.decode(record)]
        recording.raise_damage()
    assert told(alone) == [[0, 10, 20, 30]] * 2
    assert told(run) == [list(range(20, 40))] * 2


@pytest.mark.parametrize("starts_s", [(500, 0), (30, 0), (0, 0), (0, 500), (0, 40_000)], ids=str)
@pytest.mark.parametrize(
    "codecs", [("plain", "plain"), ("B-frames", "plain"), ("H.265", "H.265")], ids=str
)
def test_time_goes_on_across_a_jump_of_the_clock(tmp_path, starts_s, codecs):
    parts = zip(codecs, (range(20), range(20, 40)), starts_s, strict=True)
    joined = b"".join(encoded("mpegts", *part) for part in parts)
    assert read(tmp_path, joined) == [list(range(40))] * 2


def test_a_pause_is_kept(tmp_path):
    joined = encoded("mpegts", "plain", range(20)) + encoded("mpegts", "plain", range(20), 30)
    assert read(tmp_path, joined)[0] == [*range(20), *range(300, 320)]


def test_stamps_that_jitter_neither_go_back_nor_drift():
    dice, clock = random.Random(0), PacketClock(0.1, 120)
    stamps_s = [number / 10 + dice.uniform(0, 0.25) for number in range(5000)]
    times_s = [clock.time_of(stamp_s, stamp_s, is_key=False) for stamp_s in stamps_s]
    assert all(np.diff(times_s) > 0)
    assert times_s == pytest.approx(stamps_s, abs=1)


def test_stamps_that_stand_still_are_counted():
    clock = PacketClock(0.1, 120)
    times_s = [clock.time_of(0, 0, is_key=False) for _ in range(100)]
    assert times_s == pytest.approx(np.arange(100) / 10)


@pytest.mark.parametrize("codec", ["plain", "B-frames", "H.265"])
def test_lost_packets_are_damage(tmp_path, codec):
    whole, dice = encoded("mpegts", codec, noise=30), random.Random(1)
    packets = [whole[at : at + 188] for at in range(0, len(whole), 188)]
    kept = b"".join(p for n, p in enumerate(packets) if n < 30 or dice.random() > 0.03)
    with pytest.raises(InputError, match="is damaged"):
        read(tmp_path, kept)


@pytest.mark.parametrize("codec", ["plain", "B-frames", "H.265"])
def test_a_stream_that_begins_between_key_frames_is_not_damaged(tmp_path, codec):
    whole = encoded("mpegts", codec)
    with av.open(io.BytesIO(whole)) as video:
        cut = [packet.pos for packet in video.demux()][4]
    assert read(tmp_path, whole[cut:])[1] == list(range(10, 40))


@pytest.mark.parametrize("container", ["mpegts", "mpeg", "h264", "flv"])
@pytest.mark.parametrize("codec", ["plain", "B-frames"])
def test_a_stream_that_ends_in_mid_frame_is_not_damaged(tmp_path, container, codec):
    whole = encoded(container, codec, noise=30)
    for share in (0.8, 0.85, 0.9, 0.95):
        assert 28 <= len(read(tmp_path, whole[: round(share * len(whole))])[0]) < 40


@pytest.mark.parametrize("container", ["avi", "matroska"])
def test_a_file_that_is_far_shorter_than_its_header_says_was_cut_off(tmp_path, container):
    whole = encoded(container, "plain", noise=30)
    with pytest.raises(InputError, match="cut off at"):
        read(tmp_path, whole[: len(whole) // 2])


@pytest.mark.parametrize("codec", ["plain", "B-frames", "H.265"])
def test_slight_damage_leaves_the_rest_to_be_used(tmp_path, caplog, codec):
    def pictures(content, method):
        (tmp_path / "video").write_bytes(content)
        with Recording(tmp_path / "video") as video:
            return {round(frame.time_s * FPS): frame.grey.tobytes() for frame in method(video)}

    whole = encoded("mpegts", codec, noise=60)
    with av.open(io.BytesIO(whole)) as video:
        lost = [packet.pos for packet in video.demux()][14] + 188
    damaged, right = whole[:lost] + whole[lost + 188 :], pictures(whole, Recording.frames)

    readable = pictures(damaged, Recording.readable_frames)
    assert len(readable) >= 39 and not readable.items() <= right.items()
    assert "damaged or cut off at 1." in caplog.text
    intact = pictures(damaged, Recording.intact_frames)
    assert intact.items() <= right.items() and intact.keys() >= {*range(9), *range(20, 40)}
