"""Synthetic people on a plain wall, and a watcher and classifier that a test drives by hand."""

from dataclasses import replace
from fractions import Fraction
from functools import cache

import cv2
import numpy as np

from canthus.app.synthetic import film
from canthus.app.synthetic.camera import BACKDROP, Pose, Shot, paint, photograph
from canthus.app.synthetic.heads import head
from canthus.models.face.frames import Still
from canthus.stream.capture.encoding import Encoder
from canthus.stream.classifier import Classifier
from canthus.stream.messages import settle
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

WIDTH, HEIGHT, FPS = 640, 360, 10


@cache
def photo(number, pupils_px=40, yaw=0):
    return photograph(head(number), Pose(yaw), pupils_px=pupils_px)


def wall(*pasted):
    """Each of `pasted` is a picture and the x and y of its middle. Later ones are in front."""
    room = np.full((HEIGHT, WIDTH, 3), BACKDROP, np.uint8)
    for picture, x, y in pasted:
        shift = np.array([[1.0, 0, x - picture.shape[1] / 2], [0, 1, y - picture.shape[0] / 2]])
        cv2.warpAffine(picture, shift, (WIDTH, HEIGHT), room, borderMode=cv2.BORDER_TRANSPARENT)
    return room


def restless_head(number, pupils_px, seconds, turn_deg=10):
    """Pictures of a head that turns and nods by up to this much, and shifts a little."""
    rng, side = np.random.default_rng(number), 16 * (pupils_px // 3 + 1)
    rates, phases = rng.uniform(1.5, 3.5, 3), rng.uniform(0, 6.3, 3)
    for time_s in np.arange(0, seconds, 1 / FPS):
        yaw, pitch, shift = np.sin(rates * time_s + phases) * (
            turn_deg,
            turn_deg / 2,
            pupils_px / 8,
        )
        picture = np.full((side, side, 3), BACKDROP, np.uint8)
        paint(
            picture,
            head(number),
            Shot((side / 2 + shift, 0.45 * side), pupils_px, Pose(yaw, pitch)),
        )
        yield cv2.add(picture, rng.normal(0, 2, (side, side, 1)).repeat(3, 2), dtype=cv2.CV_8U)


def write_standing(path, shots):
    """Two seconds of people, by number, who sway 5 mm, as no portrait does."""

    @cache
    def picture(sway_px):
        ends = {
            n: replace(s, eyes_px=(s.eyes_px[0] + sway_px, s.eyes_px[1])) for n, s in shots.items()
        }
        return next(film.frames([film.Walk("", head(n), 0, 1, s, s) for n, s in ends.items()]))[1]

    with Encoder(path, Fraction(1, film.FPS)) as encoder:
        for number in range(2 * film.FPS):
            encoder.write(picture((0, 2, 4, 4, 4, 2, 0, 0, 0, 0)[number % 10]), number / film.FPS)
    return path


class Stage:
    def __init__(self, recognizer, scope=None, is_live=False):
        self.events, self.notices, self.time_s = [], [], 0.0
        self.classifier = Classifier(recognizer, lambda _, notice: self.notices.append(notice))
        self.watcher = Watcher(ColourSensor(recognizer.describer, scope), is_live=is_live)

    def play(self, picture_at, seconds):
        """`picture_at` takes the seconds since this call."""
        for number in range(round(seconds * FPS)):
            frame = Still.from_rgb(picture_at(number / FPS), self.time_s)
            settle(self.watcher.see(frame), self._ask)
            self.time_s += 1 / FPS

    def show(self, frames):
        for frame in frames:
            settle(self.watcher.see(frame), self._ask)

    def play_until_rest(self, picture_at, most_s):
        started_s = self.time_s
        self.play(picture_at, 1 / FPS)
        while not self.watcher.is_at_rest:
            assert self.time_s < started_s + most_s, "it never came to rest"
            self.play(lambda _: picture_at(self.time_s - started_s), 1 / FPS)

    def wait(self, seconds):
        self.time_s += seconds
        settle(self.watcher.wait(self.time_s), self._ask)

    def close(self):
        settle(self.watcher.close(), self._ask)
        return self.story

    @property
    def story(self):
        """Each event's type, and the number of its person."""
        return [
            f"{e.type} {e.person.name.split()[-1]}" if e.person else e.type for e in self.events
        ]

    def _ask(self, request):
        reply, events = self.classifier.handle("test", request)
        self.events += events
        return reply
