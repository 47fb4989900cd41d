"""Whether portraits of real people give events, and how soon real people at the start are named.

The portraits are of the even-numbered people of the London set, at 14 to 50 px between the pupils.
With `--cases`, the folder that field_cases.py wrote, its portrait and its mirror are replayed too.
"""

import argparse
import os
import statistics
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
from gallery_rig import report
from scene_support import watch
from scenery_support import SITUATIONS, filmed, framed
from stage_support import Stage

from canthus.gallery import Gallery
from canthus.gallery.media.photos import read_photo
from canthus.gallery.media.video import Recording

SIDES_PX = (86, 130, 200, 300)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path)
parser.add_argument("--cases", type=Path)
parser.add_argument("--count", type=int, default=24, help="of portraits")
arguments = parser.parse_args()
os.environ["CANTHUS_MODELS"] = str(arguments.shared.resolve() / "models")
london, clips = arguments.shared / "data/london", arguments.shared / "data/video/intel"


def events_of(path):
    with Recording(path) as recording:
        return watch(gallery.recognizer(), recording.frames())


with tempfile.TemporaryDirectory() as folder, Gallery(folder) as gallery:
    gallery.enroll("001", london / "001/001_08.jpg")
    for case in ("wall_portrait", "mirror") if arguments.cases else ():
        for path in sorted((arguments.cases / case).iterdir()):
            report(f"{case}/{path.name}", events=[event.type for event in events_of(path)])

    named_s, others = [], []
    for signer in sorted(clips.glob("signer*")):
        first, *rest = sorted(signer.glob("*.mkv"))
        gallery.enroll(signer.name, first)
        others += rest
    for path in others:
        named_s += [event.media_time for event in events_of(path) if event.type == "identified"]
    times = {"median_s": statistics.median(named_s), "latest_s": max(named_s)}
    report("in view from the start", clips=len(others), named=len(named_s), **times)

    paths = [path for path in sorted(london.glob("*/*_03.jpg")) if int(path.parent.name) % 2 == 0]
    with_events = Counter(dict.fromkeys(SITUATIONS, 0))
    for number, path in enumerate(paths[: arguments.count]):
        side = SIDES_PX[number % len(SIDES_PX)]
        picture = cv2.resize(read_photo(path), (side, side), interpolation=cv2.INTER_AREA)
        for name, situation in SITUATIONS.items():
            picture_at = partial(situation, (framed(picture), 320, 170))
            with_events[name] += bool(filmed(Stage(gallery.recognizer()), picture_at, 3.5).close())
    report("portraits with any event", of=arguments.count, **with_events)
