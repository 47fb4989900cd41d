"""Accuracy on labelled scenes, by folds, and the tuned peer's in the same run.

FITS is what `python -m canthus.app.fitting` wrote. Each scene is replayed with the parameters
fitted on the odd people and scored on the even ones, then the other way round, and the two are
added. A figure in brackets is one for each half.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from gallery_rig import command, report
from scene_support import peer, score

from canthus.models.options import MatcherName, Options
from canthus.stream import replay

SCORED_ON = {"odd": "even", "even": "odd"}


def by_folds(scene, matcher):
    counts, delays_s = Counter(), []
    for fold, other in SCORED_ON.items():
        os.environ["CANTHUS_PARAMETERS"] = str(arguments.fits.resolve() / fold)
        with tempfile.TemporaryDirectory() as gallery:
            people = scene / "people"
            command("enroll", "--from", people, "--gallery", gallery, "--matcher", matcher)()
            run = replay(scene / "scene.mp4", gallery, Options(matcher), jobs=1)
            half = score(arguments.shared, [e.model_dump_json() for e in run], scene, other)
        delays_s.append(half.pop("median_seconds_to_name"))
        counts.update(half)
    return dict(counts) | {"median_seconds_to_name": delays_s}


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
        report(f"{scene.name}, {matcher}", **by_folds(scene, MatcherName(matcher)))
    if arguments.peer:
        report(f"{scene.name}, tuned peer", **peer(arguments.shared, scene))
