"""Accuracy and speed on labelled scenes, by folds, and the tuned peer's in the same run.

FITS is what `python -m canthus.app.fitting` wrote. Each scene is replayed with the parameters
fitted on the odd people and scored on the even ones, then the other way round, and the two are
added. A figure in brackets is one for each half.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gallery_rig import command, report
from scene_support import score

from canthus.app.benchmark.measures import decoding_s
from canthus.models.options import MatcherName, Options
from canthus.stream import replay

SCORED_ON = {"odd": "even", "even": "odd"}


def by_folds(scene, matcher):
    counts, delays_s, runs = Counter(), [], []
    for fold, other in SCORED_ON.items():
        os.environ["CANTHUS_PARAMETERS"] = str(arguments.fits.resolve() / fold)
        with tempfile.TemporaryDirectory() as gallery:
            people = scene / "people"
            command("enroll", "--from", people, "--gallery", gallery, "--matcher", matcher)()
            run = replay(scene / "scene.mp4", gallery, Options(matcher), jobs=1)
            half = score(arguments.shared, [e.model_dump_json() for e in run], scene, other)
        delays_s.append(half.pop("median_seconds_to_name"))
        counts.update(half)
        runs.append(run.summary)
    return dict(counts) | {
        "median_seconds_to_name": delays_s,
        "cameras_per_core": round(sum(r.video_s for r in runs) / sum(r.cpu_s for r in runs), 2),
        "first_frame_s": round(runs[-1].first_frame_s, 2),
        "peak_mb": runs[-1].peak_mb,
    }, runs[0].video_s


def peer(scene):
    program = [sys.executable, arguments.shared / "bench/peer.py", "tuned"]
    done = subprocess.run(
        [*program, scene, arguments.shared / "models"], capture_output=True, text=True, check=True
    )
    cost = json.loads(done.stderr.splitlines()[-1])
    return score(arguments.shared, done.stdout.splitlines(), scene) | cost


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path)
parser.add_argument("fits", type=Path)
parser.add_argument("scenes", type=Path, nargs="+")
parser.add_argument("--matchers", type=MatcherName, nargs="+", default=["fused", "rgd"])
parser.add_argument("--peer", action="store_true")
arguments = parser.parse_args()
os.environ["CANTHUS_MODELS"] = str(arguments.shared.resolve() / "models")

for scene in arguments.scenes:
    for matcher in arguments.matchers:
        figures, video_s = by_folds(scene, MatcherName(matcher))
        report(f"{scene.name}, {matcher}", **figures)
    if arguments.peer:
        video = scene / "scene.mp4"
        report(f"{scene.name}, tuned peer", **peer(scene))
        report(
            f"{scene.name}, decoding alone",
            cameras_per_core=round(video_s / decoding_s(video), 2),
            megabits_per_s=round(video.stat().st_size * 8e-6 / video_s, 2),
        )
