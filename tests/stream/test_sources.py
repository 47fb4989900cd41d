"""Cameras' addresses, and live sources against real RTSP and HTTP servers."""

import io
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from urllib.parse import quote, unquote, urlsplit

import numpy as np
import pytest
from camera_support import PASSWORD, free_port, wait_until, write_blank_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from canthus.models.errors import InputError
from canthus.stream.capture import opening, sources
from canthus.stream.capture.cameras import Camera, with_sources
from canthus.stream.capture.sources import LiveSource, SourceDown, camera_frames


def next_shot(source):
    def attempt():
        try:
            return source.newest(0.1)
        except SourceDown:
            return None

    return wait_until(attempt)


def next_trouble(source):
    with pytest.raises(SourceDown) as caught:
        wait_until(lambda: source.newest(0.1) and None)
    return caught.value


@pytest.mark.parametrize(
    ("source", "name", "shown"),
    [
        ("rtsp://cam.example/live", "cam.example", "rtsp://cam.example"),
        ("door=rtsp://u:pw@cam.example:554/a?b=c", "door", "rtsp://cam.example:554"),
        (
            "http://cam.example/flv?user=a@b.example&password=pw",
            "cam.example",
            "http://cam.example",
        ),
        ("rtsp://cam.example/user=a_password=pw_channel=1", "cam.example", "rtsp://cam.example"),
        ("rtsp://[::1]:8554/live", "[::1]", "rtsp://[::1]:8554"),
        ("Zoë's door=0", "Zoë's door", "0"),
        ("👩\u200d🍳\u00a0door=0", "👩\u200d🍳\u00a0door", "0"),
        ("0", "usb0", "0"),
        ("/dev/video2", "video2", "/dev/video2"),
        ("u:pw@cam.example/live", "camera", "camera camera"),
    ],
)
def test_a_source_gets_a_name_and_is_shown_without_secrets(source, name, shown):
    camera = Camera.parse(source)
    assert (camera.name, camera.shown) == (name, shown)
    assert "pw" not in repr(camera)


@given(st.text("ab1@#/:?=&[] é", min_size=1, max_size=8))
def test_any_password_may_be_typed_into_an_address_raw_or_escaped(tail):
    password = f"x{tail}"
    for typed in (password, quote(password, safe="")):
        camera = Camera.parse(f"rtsp://me:{typed}@cam.example:554/live")
        assert camera.shown == "rtsp://cam.example:554"
        opened = urlsplit(camera.secret_address())
        assert (unquote(opened.password), opened.hostname) == (password, "cam.example")


def test_passwords_come_from_the_environment_or_a_file(tmp_path, monkeypatch):
    (tmp_path / "pw").write_bytes(b"\xef\xbb\xbfa b#\r\n")
    monkeypatch.setenv("DOOR", "a b#")
    for where in ({"password_env": "DOOR"}, {"password_file": tmp_path / "pw"}):
        camera = Camera(name="d", address="rtsp://h.example/s", username="me", **where)
        assert camera.secret_address() == "rtsp://me:a%20b%23@h.example/s"
    query = Camera(name="d", address="http://h.example/s?pw={password}", password_env="DOOR")
    assert query.secret_address() == "http://h.example/s?pw=a%20b%23"
    with pytest.raises(InputError, match="is not set"):
        Camera(name="d", address="rtsp://h.example", password_env="UNSET").secret_address()


def test_channels_of_one_recorder_get_distinct_names():
    cameras = with_sources([], ["n-2=0", "rtsp://n/1", "rtsp://n/2", "rtsp://n/3"])
    assert [camera.name for camera in cameras] == ["n-2", "n", "n-3", "n-4"]


def test_a_slow_reader_gets_fresh_frames(media_server, blank_video):
    media_server.show(blank_video)
    with LiveSource(Camera.parse(media_server.url())) as source:
        shots = []
        while len(shots) < 15:
            shots.append(next_shot(source))
            time.sleep(0.2)
        # 15 frames are 0.6 s of video. To have come further, the reader must have skipped.
        levels = [int(shot.grey[0, 0]) for shot in shots]
        assert sum(abs(b - a) > 2 for a, b in pairwise(levels)) >= 10
        assert shots[-1].time_s - shots[0].time_s > 2.5


def test_packets_that_nobody_collects_do_not_pile_up(blank_video, monkeypatch):
    monkeypatch.setattr(sources, "STALE_S", 0.5)
    with LiveSource(Camera.parse(str(blank_video))) as source:
        wait_until(lambda: source.received > 75)  # past the end, so the file also loops
        source.collect()
        assert source.received - len(source.held) > 40
        assert source.newest(1.0).grey.shape == (180, 320)


def test_packets_that_are_read_in_batches_keep_their_spacing(media_server, blank_video):
    media_server.show(blank_video)
    with LiveSource(Camera.parse(media_server.url())) as source:
        next_shot(source)
        source.want(every_packet=False)
        began_s = source.now_s + 0.5
        wait_until(lambda: source.collect() or source.held.newest_s > began_s + 2)
        times_s = []
        while source.held.waiting:
            times_s += [frame.time_s for frame in source.held.decode_next()]
    steps_s = np.diff([time_s for time_s in times_s if time_s > began_s])
    assert np.median(steps_s) == pytest.approx(0.04, abs=0.01)


def test_a_camera_is_followed_through_every_outage(
    media_server, blank_video, tmp_path, monkeypatch
):
    monkeypatch.setattr(opening, "READ_TIMEOUT_S", 1.5)
    media_server.kill()
    with LiveSource(Camera.parse(media_server.url())) as source:
        assert "connection was refused" in str(next_trouble(source))
        media_server.start()
        wait_until(lambda: "no stream at that path" in str(next_trouble(source)))
        media_server.show(blank_video)
        first = next_shot(source)

        media_server.freeze()
        time.sleep(1.0)
        received = source.received
        assert "stopped sending" in str(next_trouble(source))
        assert source.received == received  # the frame that was held back is not taken for new
        media_server.thaw()
        assert next_shot(source).time_s > first.time_s + 1.5

        media_server.kill()
        next_trouble(source)
        media_server.show(write_blank_video(tmp_path / "other.mp4", size=(480, 360)))
        media_server.start()
        last = next_shot(source)
    assert (first.grey.shape, last.grey.shape) == ((180, 320), (360, 480))
    assert last.time_s > first.time_s


def test_a_wrong_password_is_said_to_be_wrong_and_never_shown(media_server, blank_video, capfd):
    media_server.show(blank_video).live.wait(30)
    address = media_server.url(password="wr0ng%pass")
    with pytest.raises(SourceDown, match="password was refused") as caught:
        camera_frames(address)
    told = "".join(traceback.format_exception(caught.value)) + "".join(capfd.readouterr())
    assert "wr0ng" not in told
    raw = f"rtsp://cam:{PASSWORD}@127.0.0.1:{media_server.port}/door"
    frames = camera_frames(raw, seconds=1.0)
    assert 1 <= len(frames) <= 6


def test_a_long_watch_is_sampled_from_end_to_end_in_a_bounded_number_of_frames(
    blank_video, monkeypatch
):
    monkeypatch.setattr(sources, "MOST_FRAMES", 6)
    frames = camera_frames(str(blank_video), seconds=4.0)
    assert len(frames) <= 6 and frames[-1].time_s - frames[0].time_s > 2.4


def test_a_motion_jpeg_camera_is_read_over_http():
    picture = io.BytesIO()
    Image.new("RGB", (320, 240), (200, 30, 30)).save(picture, "JPEG")
    jpeg = picture.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            for _ in range(40):
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.05)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        frame = camera_frames(f"http://127.0.0.1:{server.server_port}/video", seconds=0.3)[0]
        server.shutdown()
    assert frame.rgb(0, 0, 320, 240)[100, 100] == pytest.approx((200, 30, 30), abs=6)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("/dev/video99", "no such device"),
        ("ftp://me:pw@127.0.0.1/a", "neither a camera's address nor a file"),
        ("missing.mp4", "neither a camera's address nor a file"),
        (f"http://me:pw@127.0.0.1:{free_port()}/", "connection was refused"),
        (__file__, "no usable video"),
    ],
    ids=["device", "scheme", "file", "port", "text"],
)
def test_what_is_no_camera_is_told_why(source, cause):
    with pytest.raises(InputError, match=cause) as caught:
        camera_frames(source)
    assert "pw" not in str(caught.value)
