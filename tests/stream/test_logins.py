"""A wrong password stays well short of a camera's lock-out."""

import threading
import time
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from camera_support import wait_until

from canthus.stream.capture import logins, sources
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.sources import LiveSource, SourceDown, camera_frames

RIGHT = f"Basic {b64encode(b'admin:right').decode()}"


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    """Counts wrong passwords. Everything waits a hundredth as long as it does in use."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sources, "RETRY_S", (0.02,))
    monkeypatch.setattr(logins, "SECOND_TRY_S", 0.2)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            given = self.headers["authorization"]
            server.wrong += [self.path] * (given not in (None, RIGHT))
            self.send_response(200 if given == RIGHT else 401)
            self.send_header("www-authenticate", 'Basic realm="camera"')
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.wrong = []
        server.url = lambda password, channel=1: (
            f"http://admin:{password}@127.0.0.1:{server.server_port}/{channel}"
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def watch(stack, address):
    source = stack.enter_context(LiveSource(Camera(name="door", address=address)))
    with pytest.raises(SourceDown) as caught:
        source.newest(timeout_s=60)
    return str(caught.value)


def test_one_camera_tries_twice_and_again_when_the_count_has_lapsed(recorder, monkeypatch):
    with ExitStack() as stack:
        assert "password was refused" in watch(stack, recorder.url("wrong"))
        wait_until(lambda: len(recorder.wrong) == 2)
        assert "password was refused" in watch(stack, recorder.url("wrong"))  # as after a restart
        time.sleep(0.6)
        assert len(recorder.wrong) == 2
        assert "refused" not in watch(stack, recorder.url("right"))
        with pytest.raises(SourceDown):
            camera_frames(recorder.url("wrong"))  # someone is checking by hand
        assert len(recorder.wrong) == 3
        monkeypatch.setattr(logins, "WINDOW_S", 0.5)
        wait_until(lambda: len(recorder.wrong) > 3)


def test_a_recorders_channels_share_their_tries(recorder):
    with ExitStack() as stack:
        for channel in range(8):
            stack.enter_context(LiveSource(Camera.parse(recorder.url("wrong", channel))))
        wait_until(lambda: len(recorder.wrong) >= 3)
        time.sleep(0.6)
    assert len(recorder.wrong) == 3
