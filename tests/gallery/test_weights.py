"""Fetching the weights, from a local server that answers as their makers' hosts do."""

import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from web_support import KEY, Cameraless

from canthus.app.web.server import serving
from canthus.gallery.describe import weights as module
from canthus.gallery.describe.weights import (
    DETECTOR,
    EMBEDDER,
    OPTIONAL,
    REQUIRED,
    SECOND_EMBEDDER,
    BackgroundFetch,
    Weights,
    download,
    locate,
)
from canthus.models.errors import InputError
from canthus.models.options import Options

ALL = (*REQUIRED, *OPTIONAL)


@pytest.fixture
def hosts(shared, tmp_path, monkeypatch):
    """Both hosts in one. It redirects to its files as the hub does, and keeps what was asked."""

    class Host(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.rpartition("/")[2]
            if self.path in paths:
                server.asked.append((name, self.headers.get("authorization")))
                time.sleep(server.delays_s.get(name, 0))
                self.send_response(302)
                self.send_header("location", f"/store/{name}")
                self.end_headers()
            elif self.path.startswith("/store/") and name in server.files:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(server.files[name])
            else:
                self.send_error(404)

    paths = {f"/{network.path}/{network.file}" for network in ALL}
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files = {one.file: (shared / "models" / one.file).read_bytes() for one in ALL}
        server.asked, server.delays_s = [], {}
        point_at(server.server_port, monkeypatch)
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("HF_TOKEN", "hf_mine")
        monkeypatch.setenv("CANTHUS_MODELS", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def point_at(port, monkeypatch):
    for variable in ("HF_ENDPOINT", "CANTHUS_ZOO_ENDPOINT"):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{port}")


def canthus(*arguments):
    command = [sys.executable, "-m", "canthus.app", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=250)


def kept(folder, *networks):
    return Weights(*(folder / network.file for network in networks))


def test_they_are_fetched_once_from_a_slow_host_with_no_token(hosts, tmp_path):
    hosts.delays_s[DETECTOR.file] = 4.5
    assert locate(fetch=False) is None
    assert canthus("models", "fetch").returncode == 0
    assert download() == locate(fetch=False) == kept(tmp_path, *REQUIRED, SECOND_EMBEDDER)
    assert {path.name for path in tmp_path.iterdir()} == set(hosts.files)
    assert hosts.asked == [(network.file, None) for network in ALL]


@pytest.mark.parametrize("missing", OPTIONAL)
def test_without_the_second_embedder_the_others_are_usable(hosts, tmp_path, caplog, missing):
    del hosts.files[missing.file]
    assert download() == locate(fetch=False) == kept(tmp_path, *REQUIRED)
    assert f"{missing.file}: 127.0.0.1 answered 404" in caplog.text


def test_a_download_with_another_hash_is_dropped(hosts, tmp_path):
    hosts.files[DETECTOR.file] = b"something else"
    with pytest.raises(InputError, match="wrong SHA-256"):
        download()
    assert list(tmp_path.iterdir()) == []


def test_each_failure_is_told_apart(hosts, tmp_path, monkeypatch):
    hosts.files.clear()
    with pytest.raises(InputError, match="answered 404 Not Found; check HF_ENDPOINT"):
        download()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(silent.getsockname()[1], monkeypatch)
        with pytest.raises(InputError, match=r"cannot be reached \(timed out"):
            download(patience_s=0.3)
    with pytest.raises(InputError, match=r"cannot be reached .*refused"):
        download()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(InputError, match="HF_HUB_OFFLINE forbids"):
        download()


def test_enrolment_fetches_them_or_goes_on_without_in_one_line(hosts, cast, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1], monkeypatch)
        offline = canthus("enroll", "--from", cast.people(1, 2))
    notice, summary = offline.stderr.splitlines()
    assert offline.returncode == 0 and "using the rgd matcher" in notice and "2 of 2" in summary
    point_at(hosts.server_port, monkeypatch)
    online = canthus("enroll", "Third", cast.photo(3))
    assert online.returncode == 0 and "rgd" not in online.stderr
    assert {path.name for path in tmp_path.iterdir()} == set(hosts.files)


def test_the_web_downloads_nothing_and_takes_up_weights_that_arrive(
    hosts, cast, tmp_path, monkeypatch
):
    monkeypatch.setenv("CANTHUS_API_KEY", KEY)
    service, photo = Cameraless(tmp_path / "gallery"), ("1.jpg", cast.photo(1).read_bytes())
    service.options = Options()
    with (
        service.journal,
        serving(service, "127.0.0.1:0") as url,
        httpx.Client(base_url=f"{url}/api/v1", headers={"x-api-key": KEY}, timeout=120) as web,
    ):

        def named_by_network():
            (face,) = web.post("identify", files={"file": photo}).json()["faces"]
            return face["person"]["name"], "network" in face["candidates"][0]["evidence"]

        web.post("people", data={"name": "Ann"}, files={"files": photo})
        assert (named_by_network(), hosts.asked) == (("Ann", False), [])
        download()
        assert named_by_network() == ("Ann", True)


def test_a_damaged_file_is_not_used(hosts, tmp_path):
    download()
    (tmp_path / OPTIONAL[1].file).write_bytes(b"half")
    assert locate(fetch=False) == kept(tmp_path, *REQUIRED)
    (tmp_path / EMBEDDER.file).write_bytes(b"half")
    with pytest.raises(InputError, match="canthus models fetch"):
        locate(fetch=False)
    assert download() == locate(fetch=False) == kept(tmp_path, *REQUIRED, SECOND_EMBEDDER)


def test_the_background_fetch_outlasts_an_outage_and_notices_files_copied_in(
    hosts, shared, tmp_path, monkeypatch
):
    monkeypatch.setattr(module, "FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(module, "LOOK_EVERY_S", 0.02)
    files, hosts.files, arrivals = hosts.files, {}, queue.SimpleQueue()
    with BackgroundFetch(arrivals.put):
        while len(hosts.asked) < 2:
            time.sleep(0.01)
        assert arrivals.empty()
        hosts.files = {network.file: files[network.file] for network in REQUIRED}
        assert arrivals.get(timeout=60) == kept(tmp_path, *REQUIRED)
        for network in OPTIONAL:
            shutil.copyfile(shared / "models" / network.file, tmp_path / network.file)
        assert arrivals.get(timeout=60) == kept(tmp_path, *REQUIRED, SECOND_EMBEDDER)
