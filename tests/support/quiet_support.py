"""Quiet rooms with a synthetic visitor now and then, and a live camera that a test drives."""

import time
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from stage_support import HEIGHT, WIDTH, photo, wall

from canthus.models.options import Options
from canthus.stream.capture.live_camera import LiveCamera
from canthus.stream.classifier import Classifier
from canthus.stream.held_models import HeldModels
from canthus.stream.messages import Ack, Status

FPS = 10
_PARAMETERS = {"libx264": "scenecut=0", "libx265": "scenecut=0:log-level=none:pools=none"}


@cache
def _furniture(seed):
    blocks = np.random.default_rng(seed).integers(40, 220, (3, 16, 1), np.uint8).repeat(3, 2)
    return cv2.resize(blocks, (WIDTH, HEIGHT // 4), interpolation=cv2.INTER_NEAREST)


def room(*pasted, seed=0):
    picture = wall(*pasted)
    picture[-HEIGHT // 4 :] = _furniture(seed)
    return picture


def visits(*stays, seed=0):
    """The picture at any time, for stays of (person, from, until)."""

    def picture_at(time_s):
        here = [(n, time_s - start_s) for n, start_s, end_s in stays if start_s <= time_s < end_s]
        return room(*((photo(n), 200 + 25 * min(s, 2), 140) for n, s in here), seed=seed)

    return picture_at


def write(path, picture_at, seconds, size=(WIDTH, HEIGHT), fps=FPS, codec="libx264", **options):
    """`options` are the encoder's. Key frames come every `g` frames, and only then."""
    options = {"preset": "ultrafast", "g": 2 * fps, "crf": 20} | options
    options[f"{codec.removeprefix('lib')}-params"] = _PARAMETERS[codec]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, {k: str(v) for k, v in options.items()})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.thread_count = 1
        for number in range(round(seconds * fps)):
            picture = cv2.resize(picture_at(number / fps), size, interpolation=cv2.INTER_AREA)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def story(events):
    return [f"{e.type} {e.person.name.split()[-1]}" if e.person else e.type for e in events]


class Driven:
    """A live camera as a worker runs it, with a classifier that answers at once."""

    def __init__(self, camera, recognizer):
        self.events, self.healths, self.states = [], [], []
        self._classifier, self._recognizer = Classifier(recognizer), recognizer
        recognizer.describer.warm_up()
        self.camera = LiveCamera(camera, lambda: None, self._hear)
        self.streams = self.camera._streams
        self._work = self.camera.watch(recognizer.describer, HeldModels())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.camera.close()

    @property
    def story(self):
        return story(self.events)

    @property
    def health(self):
        return self.healths[-1] if self.healths else None

    def until(self, condition, timeout_s=60):
        deadline_s = time.monotonic() + timeout_s
        while not (self.healths and condition()):
            assert time.monotonic() < deadline_s, (self.story, self.health, self.states)
            if not self.camera.has_work:
                time.sleep(0.01)
                continue
            reply = None
            while request := self._work.send(reply):
                reply = self._answer(request)

    def run_for(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s)

    def _hear(self, output):
        self.healths.append(output.items[0].health)

    def _answer(self, request):
        if isinstance(request, Status):
            self.states += [request.up] if self.states[-1:] != [request.up] else []
            key, revision = self._recognizer.describer.key, self._recognizer.revision
            return Ack(options=Options(), describer=key, revision=revision, wants_preview=False)
        reply, events = self._classifier.handle("test", request)
        self.events += events
        return reply
