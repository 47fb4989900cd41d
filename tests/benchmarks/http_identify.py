"""One identify call beside the matcher's own time, and a camera's health under twenty clients.

The people and the camera's film are synthetic. The service is the real `canthus run`.
"""

import argparse
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from gallery_rig import portrait, report, timed
from PIL import Image
from service_support import Running
from web_support import KEY, free_port

from canthus.app.synthetic.film import film, one_by_one
from canthus.app.synthetic.heads import head
from canthus.gallery import Gallery
from canthus.gallery.media.photos import read_photo
from canthus.models.options import MatcherName, Options

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--matcher", type=MatcherName, default=MatcherName.AUTO)
parser.add_argument("--seconds", type=float, default=8)
arguments = parser.parse_args()
CLIENTS = 20


@contextmanager
def service(*sources):
    address = f"127.0.0.1:{free_port()}"
    options = ["--gallery", folder / "gallery", "--matcher", arguments.matcher, "--http", address]
    with (
        Running("run", *sources, *options, env={"CANTHUS_API_KEY": KEY}) as run,
        httpx.Client(base_url=f"http://{address}", headers={"x-api-key": KEY}, timeout=300) as web,
    ):
        run.expect_note("the console is at")
        run.until(lambda: web.get("/healthz").is_success)
        if sources:
            run.expect("identified")
        identify(web)
        yield web


def identify(web):
    (face,) = web.post("/api/v1/identify", files={"file": photo}).json()["faces"]
    assert face["person"]["name"] == "Synthetic 1"


def watch(web, clients):
    """The camera's health, while some clients ask as fast as they are answered."""
    end_s, answers, health = time.monotonic() + arguments.seconds, [], []

    def ask():
        while time.monotonic() < end_s:
            identify(web)
            answers.append(time.monotonic() < end_s)

    threads = [threading.Thread(target=ask) for _ in range(clients)]
    for thread in threads:
        thread.start()
    while time.monotonic() < end_s:
        health += web.get("/api/v1/cameras").json()
        time.sleep(0.25)
    for thread in threads:
        thread.join()
    report(
        "camera",
        clients=clients,
        answers_per_s=round(sum(answers) / arguments.seconds, 1),
        median_fps=round(statistics.median(one["fps"] for one in health), 1),
        dropped=health[-1]["dropped"] - health[0]["dropped"],
        worst_delay_s=round(max(one["delay_s"] for one in health), 3),
    )


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    canvas = Image.new("RGB", (640, 480), "grey")
    canvas.paste(portrait(1, yaw=5), (140, 60))
    canvas.save(folder / "probe.jpg", quality=90)
    photo = (folder / "probe.jpg").read_bytes()
    with Gallery(folder / "gallery", Options(arguments.matcher)) as gallery:
        for number in (1, 2, 3):
            portrait(number).save(folder / "portrait.png")
            gallery.enroll(f"Synthetic {number}", folder / "portrait.png")
        recognizer, picture = gallery.recognizer(), read_photo(folder / "probe.jpg")
        recognizer.identify(picture)
        own = timed(lambda: recognizer.identify(picture), 15)["wall_s"]
    with service() as web:
        call = timed(lambda: identify(web), 15)["wall_s"]
    matcher = recognizer.describer.name
    report("640x480", matcher=matcher, matcher_s=own, call_s=call, ratio=round(call / own, 2))
    video = film(folder / "hall.mp4", one_by_one([("Synthetic 1", head(1), True)]))
    with service(f"hall={video}") as web:
        watch(web, 0)
        watch(web, CLIENTS)
