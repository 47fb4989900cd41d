"""What scenery and liveness cost on a filmed scene, and whether any name comes later for them.

The scene is watched twice in one process, from the same decoded frames: as it ships, and with
every face admitted at once and none examined. Decoding is counted in both.
"""

import time
from collections import defaultdict
from unittest.mock import patch

from live_rig import report, scene_parser, workspace

from canthus.gallery import Gallery
from canthus.gallery.media.video import Recording
from canthus.stream.classifier import Classifier
from canthus.stream.liveness import Liveness
from canthus.stream.messages import settle
from canthus.stream.scenery import Scenery
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher


class Run:
    def __init__(self, recognizer):
        self.events, self.cpu_s = [], 0.0
        self._classifier = Classifier(recognizer)
        self._watcher = Watcher(ColourSensor(recognizer.describer))

    def see(self, frame):
        began_s = time.thread_time()
        settle(self._watcher.see(frame) if frame else self._watcher.close(), self._ask)
        self.cpu_s += time.thread_time() - began_s

    def named_s(self):
        times = defaultdict(list)
        for event in self.events:
            if event.type == "identified":
                times[event.person.name].append(event.media_time)
        return {(name, n): at_s for name in times for n, at_s in enumerate(times[name])}

    def _ask(self, request):
        reply, events = self._classifier.handle("scene", request)
        self.events += events
        return reply


def without(run, frame):
    with (
        patch.object(Scenery, "admits", lambda *_: True),
        patch.object(Liveness, "is_due", lambda *_: False),
    ):
        run.see(frame)


parser = scene_parser(__doc__)
parser.add_argument("--seconds", type=float, default=float("inf"))
arguments = parser.parse_args()
with workspace(arguments) as folder, Gallery(folder / "gallery") as gallery:
    recognizer = gallery.recognizer()
    recognizer.describer.warm_up()
    shipped, bare, decoding_s = Run(recognizer), Run(recognizer), 0.0
    with Recording(arguments.scene / "scene.mp4") as recording:
        began_s = time.thread_time()
        for number, frame in enumerate(recording.frames(0, arguments.seconds)):
            decoding_s += time.thread_time() - began_s
            turns = [Run.see, without], [shipped, bare]
            for see, run in list(zip(*turns, strict=True))[
                :: (-1) ** number
            ]:  # caches favour the second
                see(run, frame)
            began_s = time.thread_time()
    shipped.see(None)
    without(bare, None)

now, before = shipped.named_s(), bare.named_s()
delays_s = [now[visit] - before[visit] for visit in before.keys() & now.keys()]
lives = [event.live for event in shipped.events if event.type == "departed"]
report(
    cpu_s=round(decoding_s + shipped.cpu_s, 2),
    cpu_s_without=round(decoding_s + bare.cpu_s, 2),
    added=round((shipped.cpu_s - bare.cpu_s) / (decoding_s + bare.cpu_s), 3),
    names=len(now),
    names_without=len(before),
    later_s=sorted(round(delay_s, 3) for delay_s in delays_s if delay_s > 0),
    **{str(live).lower(): lives.count(live) for live in (True, False, None)},
)
