"""Simulated visits by known people, each compared with everyone's template."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from canthus.gallery.describe.describer import Observation
from canthus.gallery.describe.templates import TemplateMaker, ray_model
from canthus.models.arrays import Floats
from canthus.models.scoring.calibration import Trials
from canthus.models.scoring.decision import template_traits, view_traits
from canthus.models.scoring.evidence import RAYS, Evidence, Look
from canthus.models.scoring.ray_training import error_vectors

MOST_LOOKS = 12
MOST_PHOTOS = 4


@dataclass(frozen=True)
class Subject:
    enrolled: list[Observation]
    probes: list[list[Observation]]
    """For each other photograph, the looks made from it."""


def ray_scores(maker: TemplateMaker, subjects: Sequence[Subject]) -> dict[int, Floats]:
    """For each probe, by the `id` of its frontal picture, its SVM score against every subject."""
    probes = [seen for subject in subjects for photo in subject.probes for seen in photo]
    faces, columns = [seen.rays for seen in probes], []
    for subject in subjects:
        model = ray_model(subject.enrolled, None)
        columns.append(
            maker.svm(subject.enrolled, model)(maker.embedding(error_vectors(faces, model)))
        )
    return dict(zip((id(seen.frontal) for seen in probes), np.clip(columns, -1, 1).T, strict=True))


def simulated_visits(
    subject: Subject, count: int, rng: np.random.Generator
) -> Iterator[list[Observation]]:
    """Glances, stares from one angle, and walks toward the camera with the head turning."""
    for _ in range(count if subject.probes else 0):
        photos = rng.permutation(len(subject.probes))[: rng.integers(1, MOST_PHOTOS + 1)]
        pool = [seen for photo in photos for seen in subject.probes[photo]]
        looks = [
            pool[index] for index in rng.permutation(len(pool))[: rng.integers(1, MOST_LOOKS + 1)]
        ]
        yield sorted(looks, key=lambda seen: seen.face.pupils_px) if rng.random() < 0.7 else looks


def run_trials(
    subjects: Sequence[Subject],
    look: Callable[[Observation], Look],
    rays: Callable[[Observation], Floats],
    visits: int,
    rng: np.random.Generator,
) -> tuple[Trials, Floats]:
    """The trials, and for each row the index of the visitor and of the template's owner."""
    templates = [Evidence(map(look, subject.enrolled)).summary() for subject in subjects]
    tables = {
        name: np.array([t.channels[name] for t in templates]) for name in templates[0].channels
    }
    similarities = defaultdict(list)
    steps: list[list[float]] = []
    for visitor, subject in enumerate(subjects):
        looks = {id(seen): look(seen) for photo in subject.probes for seen in photo}
        for visit in simulated_visits(subject, visits, rng):
            evidence, weights = Evidence(), []
            number = len(steps)
            for seen in visit:
                evidence.add(looks[id(seen)])
                summary = evidence.summary()
                for name, table in tables.items():
                    similarities[name].append(table @ summary.channels[name])
                weights.append(looks[id(seen)].weight)
                so_far = [rays(earlier) for earlier in visit[: len(weights)]]
                similarities[RAYS].append(np.average(so_far, axis=0, weights=weights))
                steps.append([visitor, number, summary.looks, *view_traits(summary)])
    rows = np.repeat(steps, len(subjects), axis=0)
    owner = np.tile(np.arange(len(subjects)), len(steps))
    trials = Trials(
        {name: np.concatenate(values) for name, values in similarities.items()},
        view_traits=rows[:, 3:],
        template_traits=np.array([template_traits(template) for template in templates])[owner],
        own=rows[:, 0] == owner,
        looks=rows[:, 2].astype(int),
        pair=rows[:, 1].astype(int) * len(subjects) + owner,
    )
    return trials, np.column_stack([rows[:, 0], owner])


def joined(parts: Sequence[Trials]) -> Trials:
    offsets = np.cumsum([0] + [part.pair.max() + 1 for part in parts])
    return Trials(
        {
            name: np.concatenate([p.similarities[name] for p in parts])
            for name in parts[0].similarities
        },
        **{
            name: np.concatenate([getattr(p, name) for p in parts])
            for name in ("view_traits", "template_traits", "own", "looks")
        },
        pair=np.concatenate(
            [part.pair + offset for part, offset in zip(parts, offsets, strict=False)]
        ),
    )
