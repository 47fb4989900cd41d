"""How much faster `canthus replay` is on two cores than on one, start-up included.

The long file is the scene twice over, and the several files are two copies of it.
"""

import os
import shutil
import time
from collections import Counter

import live_rig as rig
from service_support import finished, names, repeated

arguments = rig.scene_parser(__doc__).parse_args()
video, cores = arguments.scene / "scene.mp4", sorted(os.sched_getaffinity(0))

with rig.workspace(arguments) as folder:
    inputs = {
        "one long file": [repeated(video, 2, folder / "long.mp4")],
        "two files": [shutil.copy(video, folder / name) for name in ("a.mp4", "b.mp4")],
    }
    for kind, paths in inputs.items():
        seconds, named = [], []
        for count in (1, 2):
            os.sched_setaffinity(0, cores[:count])
            began_s = time.monotonic()
            run = finished("replay", *paths, "--gallery", folder / "gallery")
            seconds.append(round(time.monotonic() - began_s, 1))
            assert run.status == 0, run.notes
            named.append(Counter(names(run.events)))
        rig.report(
            input=kind,
            seconds=seconds,
            speed_up=round(seconds[0] / seconds[1], 2),
            named=[each.total() for each in named],
            named_in_only_one=((named[0] - named[1]) + (named[1] - named[0])).total(),
        )
