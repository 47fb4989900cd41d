"""Real faces moved through an empty room, and the watcher and classifier wired in one process."""

import json
import subprocess
import sys
from functools import cache

import cv2
import numpy as np

from canthus.gallery.media.photos import read_photo
from canthus.models.face.frames import Still, warp
from canthus.models.face.pose import similarity
from canthus.stream.classifier import Classifier
from canthus.stream.messages import settle
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

WIDTH, HEIGHT, FPS = 640, 400, 10
PROFILE, HALF_TURNED, FRONT, SMILING = "01", "02", "03", "08"
PEERS_PYTHON = (
    *(sys.executable, "-m", "uv", "run", "--quiet", "--isolated", "--no-project"),
    *("--with", "av", "--with", "opencv-python-headless<5", "python"),
)
"""OpenCV 5's recognizer cannot run SFace's file, so the peer has an environment of its own."""


class London:
    """The Face Research Lab London Set, by folder name and view."""

    def __init__(self, shared):
        self._folder = shared / "data/london"
        self.people = sorted(path.name for path in self._folder.iterdir() if path.is_dir())
        points = json.loads((self._folder / "landmarks.json").read_text())
        self._pupils = {name[:3]: np.array(marks[:2]) @ (1, 1j) for name, marks in points.items()}
        self._photo = cache(lambda *which: Still.from_rgb(read_photo(self.path(*which))))

    def path(self, person, view=FRONT):
        return self._folder / person / f"{person}_{view}.jpg"

    def paint(self, picture, person, view, x, y, pupils_px):
        """The head, with the middle of its photo at (x, y)."""
        left, right = self._pupils[person]
        scale, photo = pupils_px / abs(right - left), self._photo(person, view)
        middle = complex(*photo.grey.shape[::-1]) / 2
        head = warp(
            photo, similarity(scale, complex(x, y) - scale * middle), WIDTH, HEIGHT, colour=True
        )
        axes = round(2.1 * pupils_px), round(2.6 * pupils_px)
        mask = cv2.ellipse(
            np.zeros((HEIGHT, WIDTH), np.uint8), (round(x), round(y)), axes, 0, 0, 360, 1, -1
        )
        return cv2.copyTo(head, mask, picture)

    def picture(self, *heads):
        """Each head is (person, view, x, y, pupils_px). Later ones are in front."""
        picture = np.full((HEIGHT, WIDTH, 3), 170, np.uint8)
        for head in heads:
            self.paint(picture, *head)
        return picture


def at_night(picture, rng):
    grey = picture[..., :1] * 0.5 + rng.normal(0, 6, (*picture.shape[:2], 1))
    return np.clip(grey, 0, 255).astype(np.uint8).repeat(3, axis=2)


def filmed(picture_at, seconds):
    return (Still.from_rgb(picture_at(n / FPS), n / FPS) for n in range(round(seconds * FPS)))


def after_an_empty_room(frames, level=170):
    """For faces that never move, which would be scenery if they had always been there."""
    for number, frame in enumerate(frames):
        if not number:
            empty = np.full_like(frame.image, level)
            yield Still.from_rgb(empty, frame.time_s - 0.2)
        yield frame


def watch(recognizer, frames):
    """The events that some frames give."""
    classifier, events = Classifier(recognizer), []

    def ask(request):
        reply, new = classifier.handle("test", request)
        events.extend(new)
        return reply

    watcher = Watcher(ColourSensor(recognizer.describer))
    for frame in frames:
        settle(watcher.see(frame), ask)
    settle(watcher.close(), ask)
    return events


def verdicts(events):
    """A name for each `identified`, and None for each `unknown`."""
    said = [event for event in events if event.type in ("identified", "unknown")]
    return [event.person and event.person.name for event in said]


def score(shared, lines, scene, *fold):
    """What the scorer makes of events in JSON Lines, against a scene's truth."""
    program = [sys.executable, shared / "bench/score.py", scene / "truth.json", *fold]
    return json.loads(subprocess.check_output(program, input="\n".join(lines), text=True))


def peer(shared, scene):
    """The tuned peer's score on a scene, and what it cost."""
    program = [*PEERS_PYTHON, shared / "bench/peer.py", "tuned", scene, shared / "models"]
    done = subprocess.run(program, capture_output=True, text=True, check=True)
    return score(shared, done.stdout.splitlines(), scene) | json.loads(done.stderr.splitlines()[-1])
