"""What the accuracy benchmarks share: looks at real people whom a fit has never seen."""

import argparse
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from canthus.app.fitting.faces import detect, observe, subjects_of
from canthus.app.fitting.photos import read_photos
from canthus.app.fitting.samples import make_samples, read_scenery
from canthus.gallery import parameters
from canthus.gallery.describe import weights
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.yunet import YuNet
from canthus.gallery.records import View, new_id

FITTED_ON = {"odd": 1, "even": 0}


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path)
    parser.add_argument("fits", type=Path, help="what `python -m canthus.app.fitting` wrote")
    found = parser.parse_args()
    os.environ["CANTHUS_MODELS"] = str(found.shared.resolve() / "models")
    return found


@cache
def describer_of(fits, fold, name):
    """`sface` is the fused matcher without Intel's network."""
    fitted = cache(lambda part: parameters.read(fits / fold / f"{part}.npz"))
    networks = weights.locate(False)
    at_hand = {"fused": networks, "sface": replace(networks, second_embedder=None), "rgd": None}
    return Describer(at_hand[name], fitted=fitted)


@cache
def samples(shared):
    """The enrolment photos, and every other degraded copy: small, blurred, noisy, unevenly lit,
    and one in five grey. No sharp photograph is a probe."""
    data = shared / "data"
    photos = list(read_photos(data, YuNet(weights.locate(False).detector)))
    made = list(make_samples(photos, read_scenery(data)))
    return [one for one in made if one.clean] + [one for one in made if not one.is_sharp][::2]


def half(shared, fold, fitted_on=False):
    return [s for s in samples(shared) if (s.photo.number % 2 == FITTED_ON[fold]) == fitted_on]


@cache
def observed(shared, fits, fold, name, fitted_on=False):
    """Each sample of a half whose face the matcher can follow and use, and what it measures."""
    describer = describer_of(fits, fold, name)
    found = detect(half(shared, fold, fitted_on), describer.finder)
    usable = [pair for pair in found if pair[1].turn_deg <= describer.finder.MOST_TURN_DEG]
    return observe(usable, describer)


def collection(seen, name):
    """The people of one data set who have both an enrolment photo and other looks."""
    subjects = subjects_of([pair for pair in seen if pair[0].photo.collection == name])
    return {person: subject for person, subject in subjects.items() if subject.probes}


def enrol(store, name, templates):
    """With a blank picture, since the templates are made already."""
    blank = View(new_id(), "", np.zeros((8, 8, 3), np.uint8), np.zeros((5, 2)))
    return store.add(name, [blank], [], templates).id
