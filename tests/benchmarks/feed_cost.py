"""What `Feed` costs beside `replay` of the same video, in CPU seconds beyond decoding.

Start-up is left out of both. Replay's figure is that of all its processes, less a pass that only
decodes. The feed's is the time inside `push` and `close`, for each kind of frame that it takes.
"""

import statistics
import time
from collections import Counter

import av
import cv2
import live_rig as rig

from canthus.stream import Feed, replay

KINDS = {
    "PyAV frames": lambda frame: frame,
    "RGB arrays": lambda frame: frame.to_ndarray(format="rgb24"),
    "reversed BGR arrays": lambda frame: frame.to_ndarray(format="bgr24")[..., ::-1],
}


def decoded(video):
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        yield from container.decode(video=0)


def named(events):
    return Counter(event.person.name for event in events if event.type == "identified")


def replayed(video, gallery):
    began_s = time.process_time()
    for _ in decoded(video):
        pass
    decoding_s, run = time.process_time() - began_s, replay(video, gallery, jobs=1)
    names = named(run)
    return run.summary.cpu_s - decoding_s, names


def fed(video, gallery, convert):
    cpu_s, events = 0.0, []
    with Feed(gallery) as feed:
        for frame in decoded(video):
            picture, began_s = convert(frame), time.process_time()
            events += feed.push(picture, frame.time)
            cpu_s += time.process_time() - began_s
        began_s = time.process_time()
        events += feed.close()
    return cpu_s + time.process_time() - began_s, named(events)


parser = rig.scene_parser(__doc__)
parser.add_argument("--runs", type=int, default=3)
arguments = parser.parse_args()
cv2.setNumThreads(1)  # as in a worker

with rig.workspace(arguments) as folder:
    inputs = arguments.scene / "scene.mp4", folder / "gallery"
    runs = [
        {"replay": replayed(*inputs)} | {kind: fed(*inputs, how) for kind, how in KINDS.items()}
        for _ in range(arguments.runs)
    ]
for kind in runs[0]:
    names, replays = runs[0][kind][1], runs[0]["replay"][1]
    rig.report(
        frames=kind,
        cpu_s=round(statistics.median(run[kind][0] for run in runs), 2),
        of_replay=round(statistics.median(run[kind][0] / run["replay"][0] for run in runs), 2),
        named=names.total(),
        named_in_only_one=((names - replays) + (replays - names)).total(),
    )
