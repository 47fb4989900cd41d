"""Simulated visits by known people, each compared with everyone's template."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from canthus.gallery.describe.describer import Observation
from canthus.gallery.describe.templates import TemplateMaker, ray_model
from canthus.models.arrays import Floats
from canthus.models.scoring.calibration import Trials
from canthus.models.scoring.decision import Measures
from canthus.models.scoring.evidence import RAYS, Evidence
from canthus.models.scoring.look import Look, Traits
from canthus.models.scoring.population import Population
from canthus.models.scoring.ray_training import error_vectors
from canthus.models.scoring.scorer import TemplateTable, template_of

MOST_LOOKS = 12
MOST_PHOTOS = 4
SIDE_ON_SHARE = 0.3
"""Of visits, which show one pose throughout, as someone does who passes along a corridor."""


@dataclass(frozen=True)
class Subject:
    enrolled: list[Observation]
    probes: list[list[Observation]]
    """For each other photograph, the looks made from it."""
    component: int = -1
    """Their place in the fitted population, if it is known."""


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
    yaws_deg = np.array([abs(photo[0].face.yaw_deg) for photo in subject.probes])
    for _ in range(count if subject.probes else 0):
        photos = rng.permutation(len(subject.probes))
        if rng.random() < SIDE_ON_SHARE:
            photos = photos[np.abs(yaws_deg[photos] - yaws_deg[photos[0]]) < 15]
        pool = [s for n in photos[: rng.integers(1, MOST_PHOTOS + 1)] for s in subject.probes[n]]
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
    population: Population | None = None,
) -> Trials:
    templates = [template_of(Evidence(map(look, one.enrolled))) for one in subjects]
    table, people, steps = (
        TemplateTable(templates, population),
        np.arange(len(subjects)),
        list[Trials](),
    )
    components = np.array([subject.component for subject in subjects])
    for visitor, subject in enumerate(subjects):
        shared = np.where(components == subject.component, components, -1)
        for visit in simulated_visits(subject, visits, rng):
            evidence, weights, pair = Evidence(), [], len(steps) * len(people) + people
            for seen in visit:
                evidence.add(new := look(seen))
                weights.append(new.weight)
                measures = table.measure(evidence.summary())
                so_far = [rays(earlier) for earlier in visit[: len(weights)]]
                measures.similarities[RAYS] = np.average(so_far, axis=0, weights=weights)
                looks = np.full(len(people), len(weights))
                steps.append(Trials(measures, people == visitor, looks, pair, shared))
    return _stacked(steps)


def joined(parts: Sequence[Trials]) -> Trials:
    offsets = np.cumsum([0] + [part.pair.max() + 1 for part in parts])
    return _stacked([replace(p, pair=p.pair + at) for p, at in zip(parts, offsets, strict=False)])


def _stacked(parts: Sequence[Trials]) -> Trials:
    each, kinds = [part.measures for part in parts], parts[0].measures.similarities
    measures = Measures(
        {kind: np.concatenate([m.similarities[kind] for m in each]) for kind in kinds},
        np.concatenate([m.traits for m in each]),
        Traits(*np.concatenate([m.enrolled for m in each], axis=1)),
        np.concatenate([m.overlap for m in each]),
    )
    rest = ("own", "looks", "pair", "component")
    return Trials(measures, *(np.concatenate([getattr(p, name) for p in parts]) for name in rest))
