"""Fetching the weights, from a local server that answers as the hub does."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from canthus.gallery.describe import weights as module
from canthus.gallery.describe.weights import DETECTOR, EMBEDDER, locate
from canthus.models.errors import InputError


@pytest.fixture
def hub(shared):
    files = {
        f"/{network.repository}/resolve/main/{network.file}": (
            shared / "models" / network.file
        ).read_bytes()
        for network in (DETECTOR, EMBEDDER)
    }

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append((self.command, self.path, self.headers.get("authorization")))
            self.send_response(200)
            self.send_header("content-length", len(files[self.path]))
            self.send_header("etag", hashlib.sha256(files[self.path]).hexdigest())
            self.send_header("x-repo-commit", "0" * 40)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files[self.path])

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = files, []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def fetch(port, folder, arguments=("models", "fetch")):
    hub = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_TOKEN": "hf_mine"}
    command = [sys.executable, "-m", "canthus.app", *arguments]
    environment = os.environ | hub | {"CANTHUS_MODELS": str(folder)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=250)


def test_they_are_fetched_once_with_no_token_and_no_other_call(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("CANTHUS_MODELS", str(tmp_path))
    assert locate(fetch=False) is None
    for _ in range(2):
        assert fetch(hub.server_port, tmp_path).returncode == 0
    assert locate(fetch=False) == module.Weights(tmp_path / DETECTOR.file, tmp_path / EMBEDDER.file)
    assert len(list(tmp_path.iterdir())) == 2
    assert [path for verb, path, _ in hub.requests if verb == "GET"] == list(hub.files)
    assert {(path, token) for _, path, token in hub.requests} == {(p, None) for p in hub.files}


def test_a_download_with_another_hash_is_dropped(hub, tmp_path):
    hub.files.update(dict.fromkeys(hub.files, b"something else"))
    result = fetch(hub.server_port, tmp_path)
    assert result.returncode == 1 and "wrong SHA-256" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_hub_that_never_answers_is_given_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = fetch(silent.getsockname()[1], tmp_path)
    assert result.returncode == 1
    assert "cannot be reached" in result.stderr and len(result.stderr.splitlines()) == 1


def test_enrolment_fetches_them_or_goes_on_without_in_one_line(hub, cast, tmp_path):
    enroll = ["enroll", "--from", cast.people(1, 2)]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = fetch(closed.getsockname()[1], tmp_path, enroll)
    notice, summary = offline.stderr.splitlines()
    assert offline.returncode == 0 and "using the rgd matcher" in notice and "2 of 2" in summary
    online = fetch(hub.server_port, tmp_path, ["enroll", "Third", cast.photo(3)])
    assert online.returncode == 0 and "rgd" not in online.stderr
    assert {path.name for path in tmp_path.iterdir()} == {DETECTOR.file, EMBEDDER.file}


def test_a_damaged_file_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("CANTHUS_MODELS", str(tmp_path))
    for network in (DETECTOR, EMBEDDER):
        (tmp_path / network.file).write_bytes(b"half")
    with pytest.raises(InputError, match="canthus models fetch"):
        locate(fetch=False)
