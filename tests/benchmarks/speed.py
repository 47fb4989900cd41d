"""Cameras per core in replay, beside the tuned peer. Each figure is the median of some rounds.

In each round Canthus and the peer take turns, so both meet the same machine. The parameters are
the shipped ones: the counts of names only show that no way of reading a scene loses any.
"""

import argparse
import os
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from gallery_rig import command, report
from scene_support import peer, score

from canthus.stream import replay

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path)
parser.add_argument("scenes", type=Path, nargs="+")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--skim", action="store_true", help="also skim each scene")
arguments = parser.parse_args()
os.environ["CANTHUS_MODELS"] = str(arguments.shared.resolve() / "models")


def ours(scene, gallery, skim):
    run = replay(scene / "scene.mp4", gallery, jobs=1, skim=skim)
    counts = score(arguments.shared, [event.model_dump_json() for event in run], scene)
    return counts | {
        "cameras_per_core": run.summary.video_s / run.summary.cpu_s,
        "first_frame_s": run.summary.first_frame_s,
        **{f"{name}_mb": size for name, size in run.summary.peak_mb.items() if name != "parent"},
    }


for scene in arguments.scenes:
    rounds = defaultdict(list)
    with tempfile.TemporaryDirectory() as gallery:
        command("enroll", "--from", scene / "people", "--gallery", gallery)()
        for _ in range(arguments.rounds):
            rounds["fused"].append(ours(scene, gallery, skim=False))
            if arguments.skim:
                rounds["fused, skimming"].append(ours(scene, gallery, skim=True))
            rounds["tuned peer"].append(peer(arguments.shared, scene))
    for who, runs in rounds.items():
        medians = {key: round(statistics.median(run[key] for run in runs), 2) for key in runs[0]}
        each = [round(run["cameras_per_core"], 2) for run in runs]
        report(f"{scene.name}, {who}", **medians, each_round=each)
