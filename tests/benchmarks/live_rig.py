"""What the live benchmarks share. They need mediamtx on PATH, or where .ci/run puts it.

A SCENE is a folder with scene.mp4, and people/ with a folder of photos for each person.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "support"))
for library in ("OMP", "OPENBLAS"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
from camera_support import MediaServer  # noqa: E402
from service_support import finished  # noqa: E402

from canthus.gallery.describe.describer import Describer  # noqa: E402
from canthus.gallery.match.recognizer import Recognizer  # noqa: E402
from canthus.gallery.media.video import Recording  # noqa: E402
from canthus.gallery.store.store import Store  # noqa: E402
from canthus.models.options import Options  # noqa: E402
from canthus.stream.classifier import Classifier  # noqa: E402
from canthus.stream.messages import MAX_MESSAGE_BYTES, Hello, Status, settle  # noqa: E402
from canthus.stream.processes.control import CameraHealth, Figures  # noqa: E402
from canthus.stream.sensors.colour import ColourSensor  # noqa: E402
from canthus.stream.sockets import Line  # noqa: E402
from canthus.stream.watcher import Watcher  # noqa: E402


def scene_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--gallery", type=Path, help="a copy is used; default: enrol the scene's")
    return parser


@contextmanager
def workspace(arguments=None):
    """A scratch folder whose gallery/ holds the scene's people."""
    with tempfile.TemporaryDirectory(prefix="canthus-bench-") as name:
        folder = Path(name)
        if arguments and arguments.gallery:
            shutil.copytree(arguments.gallery, folder / "gallery")
        elif arguments:
            finished(
                "enroll", "--from", arguments.scene / "people", "--gallery", folder / "gallery"
            )
        yield folder


def media_server(folder):
    path = f"{os.environ['PATH']}{os.pathsep}{TESTS.parent / 'build/tools/bin'}"
    return MediaServer(shutil.which("mediamtx", path=path) or sys.exit("needs mediamtx"), folder)


def staggered(server, video, count):
    """Sources for `count` cameras, each at its own place in the video."""
    with Recording(video) as recording:
        step_s = recording.duration_s / count
    for number in range(count):
        server.show(video, f"cam{number}", number * step_s).live.wait(30)
    return [f"cam{number}={server.url(f'cam{number}')}" for number in range(count)]


def milliseconds(seconds):
    median, high, most = np.percentile(seconds, [50, 95, 100]) * 1000
    return {
        "n": len(seconds),
        "median": round(median, 1),
        "p95": round(high, 1),
        "max": round(most, 1),
    }


def report(**figures):
    print(json.dumps(figures), flush=True)


def conversation(gallery, video, seconds):
    """All that a real worker sends while watching a video, as (time, message) in order."""
    said = []
    status = Status(up=True, note=Figures(health=CameraHealth(name=""))).encode()
    with Store(gallery) as store, Recording(video) as recording:
        describer = Describer.load(Options())
        classifier = Classifier(Recognizer(store, describer, Options()))

        def overhear(request):
            said.append((frame.time_s, request.encode()))
            return classifier.handle("", request)[0]

        watcher = Watcher(ColourSensor(describer))
        for frame in recording.frames(0, seconds):
            settle(watcher.see(frame), overhear)
        settle(watcher.close(), overhear)
    said += [(at_s, status) for at_s in np.arange(0, frame.time_s, 0.5)]
    return sorted(said, key=lambda message: message[0])


class Parrot(threading.Thread):
    """Stands in for a worker by repeating a conversation, at a tiny part of its cost."""

    def __init__(self, name, endpoint, keys, said, start_s=0.0, speed=1.0):
        super().__init__(name=name, daemon=True)
        self._line = Line(endpoint, keys, MAX_MESSAGE_BYTES)
        self._said, self._start_s, self._speed = said, start_s, speed
        self.stopping = threading.Event()
        self.late_s = []
        """How long after its frame each request had been answered."""

    def run(self):
        self._line.call(Hello(v=2, camera=self.name, token=self.name).encode(), 60)
        began_s, round_ = time.monotonic() - self._start_s / self._speed, 0
        while True:
            for at_s, message in self._said:
                if round_ == 0 and at_s < self._start_s:
                    continue
                due_s = began_s + (round_ * self._said[-1][0] + at_s) / self._speed
                if self.stopping.wait(due_s - time.monotonic()):
                    return self._line.close()
                answer = self._line.call(_with_new_track(message, self.name, round_), 60)
                assert b'"refusal"' not in answer, answer
                if b'"kind":"status"' not in message:
                    self.late_s.append(time.monotonic() - due_s)
            round_ += 1


def _with_new_track(part, name, round_):
    return part.replace(b'"track":"', f'"track":"{name}-{round_}-'.encode(), 1)
