"""The false-alarm rate that was asked for, beside the one measured on people never fitted on.

Each person makes simulated visits of 1 to 12 looks to galleries drawn from the other people of
their data set, and to ones that hold them too. Intervals are bootstrapped by person.
"""

import tempfile
from collections import Counter, defaultdict
from dataclasses import replace

import held_out
import numpy as np
from gallery_rig import report

from canthus.app.evaluation.statistics import share
from canthus.app.fitting.trials import simulated_visits
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match import recognizer as recognizer_module
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.tally import ColourTally
from canthus.gallery.match.verdict import verdict
from canthus.gallery.store.store import Store
from canthus.models.options import Options
from canthus.models.rgd import error_vector
from canthus.models.scoring.decision import Outcome
from canthus.models.scoring.evidence import Doubt
from canthus.models.scoring.look import Origin

SIZES = {"london": (1, 10, 50), "orl": (1, 10), "pointing04": (1,)}
RATES, GALLERIES, VISITS = (0.01, 0.003), 2, 10
LARGE_GROUP = 20


class SomeOf(Store):
    """A gallery that shows only the chosen people."""

    chosen, choices = (), 0

    def choose(self, names):
        self.chosen, self.choices = set(names), self.choices + 1

    def revision(self):
        return self.choices

    def people(self):
        return [person for person in super().people() if person.name in self.chosen]


def watched(recognizer, visit):
    """Whether the visit is named, and the last comparison."""
    tally = ColourTally(recognizer)
    for seen in visit:
        look = recognizer.describer.look(seen).arrays()
        people = tally.shortlist(look)
        errors = {id: error_vector(seen.rays, recognizer.rays.model(id)) for id in people}
        tally.add(look, errors, Doubt.NONE)
        comparison = tally.compare(seen.face.pupils_px)
        if verdict(comparison, final=False).outcome is Outcome.NAMED:
            return True, comparison
    return False, comparison


def visits(describer, subjects, galleries_for, rates=RATES):
    """For each visit: the gallery, the rate asked for, the visitor, and what came of it."""
    maker, rng = TemplateMaker(describer), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, SomeOf(folder) as store:
        for person, subject in subjects.items():
            held_out.enrol(store, person, maker.templates(subject.enrolled, []))
        recognizer = Recognizer(store, describer, Options())
        for person, subject in subjects.items():
            for gallery in galleries_for(person, rng.permutation(sorted(set(subjects) - {person}))):
                store.choose(gallery)
                recognizer.refresh()
                for visit in simulated_visits(subject, VISITS, rng):
                    named, comparison = True, None
                    for rate in rates:  # whoever passes the stricter passes the looser
                        recognizer.options = Options(false_alarm=rate)
                        named, comparison = watched(recognizer, visit) if named else (False, None)
                        yield gallery, rate, person, named, comparison


def residents(name, seen, describer, trials):
    """How often someone who is enrolled, alone or with five others, would be called unknown."""
    for collection in SIZES:
        subjects = held_out.collection(seen, collection)
        with_them = lambda person, others: [[person], [person, *others[:5]]]  # noqa: E731
        for _, rate, person, named, last in visits(describer, subjects, with_them, [0.003]):
            is_stranger = verdict(last, final=True).outcome is Outcome.STRANGER and last.looks > 1
            trials[name, "enrolled, called unknown", rate].append((is_stranger, person))
            trials[name, "enrolled, named", rate].append((named, person))


def by_size(name, seen, describer, trials):
    for collection, sizes in SIZES.items():

        def galleries_for(_, others, sizes=sizes):
            return [np.roll(others, 7 * n)[:size] for size in sizes for n in range(GALLERIES)]

        subjects = held_out.collection(seen, collection)
        for gallery, rate, person, named, _ in visits(describer, subjects, galleries_for):
            size = min(sizes, key=lambda size, found=gallery: abs(size - len(found)))
            trials[name, f"gallery of {size}", rate].append((named, person))


def by_group(name, seen, describer, trials, scores):
    """London's people, against those of their own gender and group."""
    group = {
        s.photo.person: s.photo.component for s in held_out.samples(arguments.shared) if s.clean
    }
    members = Counter(group.values())

    def galleries_for(person, others):
        alike = [other for other in others if group[other] == group[person]]
        return [alike[:8]] * bool(alike) * GALLERIES

    subjects = held_out.collection(seen, "london")
    for _, rate, person, named, _ in visits(describer, subjects, galleries_for, [0.003]):
        kind = "largest groups" if members[group[person]] >= LARGE_GROUP else "other groups"
        trials[name, f"all of their own group, {kind}", rate].append((named, person))
    # The mean score, as a gallery of everyone else gives it, against each alike person.
    everyone = lambda _, others: [others]  # noqa: E731
    for _, _, person, _, comparison in visits(describer, subjects, everyone, [1e-6]):
        kind = "largest groups" if members[group[person]] >= LARGE_GROUP else "other groups"
        alike = [c for c in comparison.candidates if group[c.person.name] == group[person]]
        scores[name, kind] += [(c.evidence["score"], (person, c.person.name)) for c in alike]


def from_the_camera(name, seen, describer, trials):
    """Enrolled from a frame of the camera that then sees the strangers."""
    for collection in ("orl", "pointing04"):
        subjects = {
            person: replace(one, enrolled=[replace(one.enrolled[0], origin=Origin.FRAME)])
            for person, one in held_out.collection(seen, collection).items()
        }
        few = lambda _, others: [others[:1], others[:6]]  # noqa: E731
        for _, rate, person, named, _ in visits(describer, subjects, few, [0.003]):
            trials[name, "enrolled from the camera", rate].append((named, person))


arguments = held_out.arguments(__doc__)
recognizer_module.CANDIDATES = 100  # so that every enrolled person's score is told
for name in ("fused", "sface", "rgd"):
    trials, scores = defaultdict(list), defaultdict(list)
    for fold in held_out.FITTED_ON:
        describer = held_out.describer_of(arguments.fits, fold, name)
        measured_as = "rgd" if name == "rgd" else "fused"
        seen = held_out.observed(arguments.shared, arguments.fits, fold, measured_as)
        by_size(name, seen, describer, trials)
        by_group(name, seen, describer, trials, scores)
        residents(name, seen, describer, trials)
        from_the_camera(name, seen, describer, trials)
    for (_, what, rate), rows in sorted(trials.items()):
        measured, people = share(*zip(*rows, strict=True)), len({person for _, person in rows})
        report(f"{name}, {what}", asked=rate, people=people, **vars(measured))
    for (_, kind), rows in scores.items():
        values, pairs = zip(*rows, strict=True)
        report(f"{name}, {kind}", pairs=len(set(pairs)), mean_score=round(np.mean(values), 2))
