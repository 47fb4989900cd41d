"""Simulated visits by known people, each compared with everyone's template."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from canthus.gallery.describe.describer import Observation
from canthus.gallery.describe.templates import TemplateMaker, ray_model
from canthus.models.arrays import Floats
from canthus.models.scoring.calibration import Trials
from canthus.models.scoring.decision import Measures
from canthus.models.scoring.evidence import RAYS, Evidence, Look, Traits
from canthus.models.scoring.ray_training import error_vectors
from canthus.models.scoring.scorer import TemplateTable, template_of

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
) -> Trials:
    table = TemplateTable([template_of(Evidence(map(look, one.enrolled))) for one in subjects])
    people, steps = np.arange(len(subjects)), list[Trials]()
    for visitor, subject in enumerate(subjects):
        looks = {id(seen): look(seen) for photo in subject.probes for seen in photo}
        for visit in simulated_visits(subject, visits, rng):
            evidence, weights, pair = Evidence(), [], len(steps) * len(people) + people
            for seen in visit:
                evidence.add(looks[id(seen)])
                weights.append(looks[id(seen)].weight)
                measures = table.measure(evidence.summary())
                so_far = [rays(earlier) for earlier in visit[: len(weights)]]
                measures.similarities[RAYS] = np.average(so_far, axis=0, weights=weights)
                steps.append(Trials(measures, people == visitor, people * 0 + len(weights), pair))
    return _stacked(steps)


def joined(parts: Sequence[Trials]) -> Trials:
    offsets = np.cumsum([0] + [part.pair.max() + 1 for part in parts])
    return _stacked([replace(p, pair=p.pair + at) for p, at in zip(parts, offsets, strict=False)])


def _stacked(parts: Sequence[Trials]) -> Trials:
    each = [part.measures for part in parts]
    measures = Measures(
        {
            kind: np.concatenate([m.similarities[kind] for m in each])
            for kind in each[0].similarities
        },
        np.concatenate([m.traits for m in each]),
        Traits(*np.concatenate([m.enrolled for m in each], axis=1)),
    )
    rest = (np.concatenate([getattr(p, name) for p in parts]) for name in ("own", "looks", "pair"))
    return Trials(measures, *rest)
