"""What the accuracy benchmarks share: looks at real people whom a fit has never seen."""

import argparse
import os
from functools import cache
from pathlib import Path

import numpy as np

from canthus.app.fitting.faces import subjects_of
from canthus.app.fitting.photos import read_photos
from canthus.app.fitting.samples import make_samples, read_scenery
from canthus.gallery import parameters
from canthus.gallery.describe import weights
from canthus.gallery.describe.describer import BOTH_SIDES, Describer
from canthus.gallery.describe.yunet import YuNet
from canthus.gallery.records import View, new_id
from canthus.models.face.pose import Face

FITTED_ON = {"odd": 1, "even": 0}


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path)
    parser.add_argument("fits", type=Path, help="what `python -m canthus.app.fitting` wrote")
    found = parser.parse_args()
    os.environ["CANTHUS_MODELS"] = str(found.shared.resolve() / "models")
    return found


def describer_of(fits, fold, name):
    fitted = cache(lambda part: parameters.read(fits / fold / f"{part}.npz"))
    return Describer(weights.locate(False) if name == "fused" else None, fitted=fitted)


@cache
def samples(shared):
    """Every other degraded copy: small, blurred, noisy, unevenly lit, and one in five grey."""
    data = shared / "data"
    photos = list(read_photos(data, YuNet(weights.locate(False).detector)))
    made = make_samples(photos, read_scenery(data))
    return [sample for number, sample in enumerate(made) if sample.clean or number % 2]


def observed(describer, chosen):
    """Each sample whose face the matcher can follow and use, with what it measures there."""
    rng, finder, seen = np.random.default_rng(0), describer.finder, []
    for number, sample in enumerate(chosen):
        near = Face(sample.face.points_px + rng.normal(0, 0.1 * sample.face.pupils_px, 2))
        face = finder.follow(sample.frame, near)
        if face and face.turn_deg <= finder.MOST_TURN_DEG:
            sides = BOTH_SIDES if sample.clean else [(-1) ** number]
            seen.append((sample, describer.observe(sample.frame, face, sides)))
    return seen


def half(shared, fold, fitted_on=False):
    return [s for s in samples(shared) if (s.photo.number % 2 == FITTED_ON[fold]) == fitted_on]


def collection(seen, name):
    """The people of one data set who have both an enrolment photo and other looks."""
    subjects = subjects_of([pair for pair in seen if pair[0].photo.collection == name])
    return {person: subject for person, subject in subjects.items() if subject.probes}


def enrol(store, name, templates):
    """With a blank picture, since the templates are made already."""
    blank = View(new_id(), "", np.zeros((8, 8, 3), np.uint8), np.zeros((5, 2)))
    return store.add(name, [blank], [], templates).id
