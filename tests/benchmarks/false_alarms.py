"""The false-alarm rate that was asked for, beside the one measured on people never fitted on.

Each person makes simulated visits of 1 to 12 looks, through the real classifier, to galleries
drawn from the other people of their data set. Intervals are bootstrapped by person.
"""

import tempfile
from collections import defaultdict

import held_out
import numpy as np
from gallery_rig import report

from canthus.app.evaluation.statistics import share
from canthus.app.fitting.trials import simulated_visits
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.store.store import Store
from canthus.models.options import Options
from canthus.models.rgd import error_vector
from canthus.stream.classifier import Classifier
from canthus.stream.messages import AskShortlist, Moment, TellLook

SIZES = {"london": (1, 10, 50), "orl": (1, 10), "pointing04": (1,)}
RATES, GALLERIES, VISITS = (0.01, 0.003), 4, 5


class SomeOf(Store):
    """A gallery that shows only the chosen people."""

    chosen, choices = (), 0

    def choose(self, names):
        self.chosen, self.choices = set(names), self.choices + 1

    def revision(self):
        return self.choices

    def people(self):
        return [person for person in super().people() if person.name in self.chosen]


def is_named(recognizer, visit):
    classifier, moment = Classifier(recognizer), Moment(media_time=0, time=None, box=(0, 0, 9, 9))
    for number, seen in enumerate(visit):
        look, key = recognizer.describer.look(seen), recognizer.describer.key
        ask = AskShortlist(matcher=key, track="t", channels=look.channels)
        people = classifier.handle("c", ask)[0].people
        errors = {id: error_vector(seen.rays, recognizer.rays.model(id)) for id in people}
        told = TellLook(
            track="t", started_s=-number, moment=moment, is_real=True, errors=errors, **vars(look)
        )
        if classifier.handle("c", told)[0].standing == "named":
            return True
    return False


def strangers(describer, subjects, sizes):
    """For each visit: the gallery's size, the rate asked for, the visitor, and whether named."""
    maker, rng = TemplateMaker(describer), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, SomeOf(folder) as store:
        for person, subject in subjects.items():
            held_out.enrol(store, person, maker.templates(subject.enrolled, []))
        recognizer = Recognizer(store, describer, Options())
        for person, subject in subjects.items():
            for size in sizes * GALLERIES:
                store.choose(rng.permutation(sorted(set(subjects) - {person}))[:size])
                recognizer.refresh()
                for visit in simulated_visits(subject, VISITS, rng):
                    named = True
                    for rate in RATES:  # whoever passes the stricter passes the looser
                        recognizer.options = Options(false_alarm=rate)
                        named = named and is_named(recognizer, visit)
                        yield size, rate, person, named


arguments = held_out.arguments(__doc__)
for name in ("fused", "rgd"):
    trials = defaultdict(list)
    for fold in held_out.FITTED_ON:
        describer = held_out.describer_of(arguments.fits, fold, name)
        seen = held_out.observed(describer, held_out.half(arguments.shared, fold))
        for collection, sizes in SIZES.items():
            subjects = held_out.collection(seen, collection)
            for size, rate, person, named in strangers(describer, subjects, sizes):
                trials[size, rate].append((named, person))
    for (size, rate), rows in sorted(trials.items()):
        measured = share(*zip(*rows, strict=True))
        people = len({person for _, person in rows})
        report(name, gallery=size, asked=rate, people=people, **vars(measured))
