"""Where the CPU goes, with the worker's and the classifier's halves run in one process."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.media.video import Recording
from canthus.gallery.store.store import Store
from canthus.models.options import Options
from canthus.stream.classifier import Classifier
from canthus.stream.messages import REPLIES, REQUESTS, Reply, Request, settle
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher


@dataclass(frozen=True)
class Stage:
    name: str
    calls: int
    cpu_s: float
    """Without the stages that it calls."""


class Stopwatch:
    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._cpu_s: dict[str, float] = defaultdict(float)
        self._inner_s = 0.0

    def timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            began_s, outer_s, self._inner_s = time.process_time(), self._inner_s, 0.0
            result = function(*arguments, **keywords)
            spent_s = time.process_time() - began_s
            self._calls[name] += 1
            self._cpu_s[name] += spent_s - self._inner_s
            self._inner_s = outer_s + spent_s
            return result

        return call

    def attach(self, name: str, owner: object, method: str) -> None:
        setattr(owner, method, self.timed(name, getattr(owner, method)))

    def stages(self) -> list[Stage]:
        """Costliest first."""
        names = sorted(self._cpu_s, key=self._cpu_s.__getitem__, reverse=True)
        return [Stage(name, self._calls[name], self._cpu_s[name]) for name in names]


def time_stages(video: Path, gallery: Path, options: Options) -> list[Stage]:
    describer, watch = Describer.load(options), Stopwatch()
    describer.warm_up()
    with Store(gallery) as store, Recording(video) as recording:
        classifier = Classifier(Recognizer(store, describer, options))

        def ask(request: Request) -> Reply:
            reply, _ = classifier.handle("bench", REQUESTS.validate_json(request.encode()))
            return REPLIES.validate_json(reply.encode())

        sensor = ColourSensor(describer)
        watcher, asking = Watcher(sensor), watch.timed("packing messages", ask)
        watch.attach("motion gate and tracking", sensor, "find")
        watch.attach("searching for faces", describer.finder, "search")
        watch.attach("confirming new faces", describer.finder, "confirm")
        watch.attach("following faces", describer.finder, "glance")
        watch.attach("landmarks and endocanthions", describer, "observe")
        watch.attach("whitening", describer, "look")
        watch.attach("shortlist, SVMs, decision", classifier, "handle")
        for channel in describer.channels:
            watch.attach(f"the {channel.name} channel", channel, "read")
        frames, decode = recording.readable_frames(), watch.timed("decoding", next)
        work = watch.timed("error vectors and attention", settle)
        while frame := decode(frames, None):
            work(watcher.see(frame), asking)
        work(watcher.close(), asking)
    return watch.stages()
