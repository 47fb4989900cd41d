"""Calibrates on a user's own pictures: for their site, or for an embedder of their own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from canthus.app.fitting.samples import PUPILS_RANGE_PX
from canthus.app.fitting.trials import Subject, ray_scores, run_trials
from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.models.face.degrade import degrade
from canthus.models.face.frames import Still
from canthus.models.options import EvidenceName
from canthus.models.scoring.calibration import fit_calibration
from canthus.models.scoring.decision import Calibration
from canthus.models.scoring.evidence import RAYS

FEWEST_PEOPLE, MOST_PEOPLE, MOST_PROBES = 20, 150, 6
COPIES, VISITS = 2, 12

type Probes = Iterable[list[Observation]]
"""The looks from each of one person's photos or visits."""


def check_enough(people: int) -> None:
    if people < FEWEST_PEOPLE:
        raise CanthusError(
            f"{people} people are both enrolled and seen again; calibrating takes "
            f"{FEWEST_PEOPLE} or more"
        )


def calibrate(
    store: Store, describer: Describer, evidence: EvidenceName, people: Iterable[tuple[str, Probes]]
) -> tuple[Calibration, int]:
    """A calibration from visits by enrolled people, who are strangers to each other's templates,
    and how many people it rests on. It holds aggregates only."""
    maker = TemplateMaker(describer)
    subjects = list(islice(_subjects(store, maker, people), MOST_PEOPLE))
    check_enough(len(subjects))
    scores = ray_scores(maker, subjects)
    trials = run_trials(
        subjects,
        describer.look,
        lambda seen: scores[id(seen.frontal)],
        VISITS,
        np.random.default_rng(0),
        describer.population,
    )
    kinds = (RAYS,) if evidence == EvidenceName.RAYS else (*describer.template_keys,)
    if min(trials.measures.similarities[kind].std() for kind in kinds) < 1e-5:
        raise CanthusError(
            "every face looks the same; check the embedder, and that the people differ"
        )
    # A site's people have no known place in the population, and may all share one camera.
    shipped = Calibration.from_arrays(describer.shipped_calibration())
    own = replace(fit_calibration(trials, kinds), overlap_share=shipped.overlap_share)
    return replace(own, camera_share=shipped.camera_share), len(subjects)


def _subjects(
    store: Store, maker: TemplateMaker, people: Iterable[tuple[str, Probes]]
) -> Iterator[Subject]:
    for name, probes in people:
        person = store.person(name)
        if person and person.views and (looks := list(islice(probes, MOST_PROBES))):
            yield Subject([maker.observe(view) for view in store.views(person.id)], looks)


def with_distant_copies(
    describer: Describer, frame: Still, seen: Observation, rng: np.random.Generator
) -> list[Observation]:
    """A photo as it is, and as a camera further off would show it."""
    looks = [seen]
    low, high = np.log(PUPILS_RANGE_PX)
    for size in np.exp(rng.uniform(low, high, COPIES)):
        copy, expected = degrade(frame, seen.face, min(size, seen.face.pupils_px), rng)
        if again := describer.finder.follow(copy, expected):
            looks.append(describer.observe(copy, again))
    return looks
