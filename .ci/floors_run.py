"""A short run through every dependency, on synthetic people, in the current folder."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import distributed
import httpx
import pillow_heif
from PIL import Image

from canthus.app.synthetic.camera import Light, Pose, photograph
from canthus.app.synthetic.film import film, one_by_one
from canthus.app.synthetic.heads import head

CANTHUS = [sys.executable, "-m", "canthus.app"]
FUSED = ["--gallery", "gallery", "--matcher", "fused"]


def canthus(*arguments):
    done = subprocess.run([*CANTHUS, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "Warning" not in done.stderr, (arguments, done.stderr)
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def check_commands():
    assert "--false-alarm" in canthus("replay", "--help")
    canthus("enroll", "Ann", "ann.heic", *FUSED)
    canthus("enroll", "Bo", head(2).write(Path("bo.obj")), *FUSED)
    found = canthus("identify", "ann.jpg", "--explain", "why.png", *FUSED)
    assert json.loads(found)["person"]["name"] == "Ann" and Path("why.png").exists()
    events = [json.loads(line) for line in canthus("replay", "hall.mp4", *FUSED).splitlines()]
    (named,) = (event for event in events if event["type"] == "identified")
    assert (named["schema"], named["person"]["name"], named["matcher"]) == (1, "Bo", "fused")


def check_service():
    address = f"127.0.0.1:{free_port()}"
    command = [*CANTHUS, "run", "hall=hall.mp4", "--quiet", "--http", address, *FUSED]
    with (
        socket.create_server(("127.0.0.1", 0)) as broker,
        httpx.Client(base_url=f"http://{address}", timeout=600, trust_env=False) as web,
    ):
        settings = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.getsockname()[1]}\n'
        Path("canthus.toml").write_text(settings)
        with subprocess.Popen([*command, "--config", "canthus.toml"]) as service:
            try:
                broker.settimeout(600)
                with broker.accept()[0] as connection:
                    assert b"canthus/status" in connection.recv(1000)
                broker.close()
                check_api(web, service)
            finally:
                service.terminate()
    assert service.returncode == 0


def check_api(web, service):
    deadline, events = time.monotonic() + 600, []
    while not events:
        assert service.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)
        with suppress(httpx.ConnectError, FileNotFoundError):
            web.headers["x-api-key"] = Path("gallery/api.key").read_text().strip()
            events = web.get("/api/v1/events?type=identified").json()["events"]
    assert (events[0]["schema"], events[0]["person"]["name"]) == (1, "Bo")
    answer = web.post("/api/v1/identify", files={"file": Path("ann.jpg").read_bytes()})
    assert answer.json()["faces"][0]["person"]["name"] == "Ann"
    assert web.get("/api/v1/events?group=a").status_code == 422
    assert web.post("/api/v1/lookalikes", content=bytes(200_000)).status_code == 413
    assert "canthus_people 2" in web.get("/metrics").text
    assert "/api/v1/people" in web.get("/openapi.json").json()["paths"]


def check_dask():
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, **loopback) as client:
        assert client.submit(abs, -1).result() == 1


if __name__ == "__main__":
    portrait = Image.fromarray(photograph(head(1), Pose(), Light(), 70))
    portrait.save("ann.jpg")
    pillow_heif.from_pillow(portrait).save("ann.heic", quality=90)
    film(Path("hall.mp4"), one_by_one([("Bo", head(2), True)], (640, 360), 2.0), (640, 360), 15)
    check_commands()
    check_service()
    check_dask()
