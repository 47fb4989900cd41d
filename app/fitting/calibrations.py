"""Fits the calibrations, on visits by people whom W and the population were not fitted on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from canthus.app.fitting.samples import Sample
from canthus.app.fitting.trials import Subject, joined, ray_scores, run_trials
from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.haar import HaarFinder
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.describe.weights import Weights
from canthus.models.arrays import Arrays, Floats
from canthus.models.scoring.calibration import Trials, camera_share, fit_calibration
from canthus.models.scoring.evidence import APPEARANCE, NETWORK, RAYS, SECOND_NETWORK
from canthus.models.scoring.look import Look
from canthus.models.scoring.population import fit_population
from canthus.models.scoring.whitening import fit_whitening, view_terms

WHITENINGS = {APPEARANCE: (400, 0.3), NETWORK: (128, 1.5), SECOND_NETWORK: (256, 1.5)}
"""For each channel: how many directions are shrunk, and the floor of variation."""
KINDS = {
    "fused": (NETWORK, SECOND_NETWORK, APPEARANCE, RAYS),
    "sface": (NETWORK, APPEARANCE, RAYS),
    "rgd": (APPEARANCE, RAYS),
}
ENROLMENTS = (
    [0],
    [0],
    [0],
    [0, -20, 20],
    [0, -45, 45],
    [0, -45, 45, -80, 80],
    [0, -45, 45, -80, 80],
)
"""The yaws, in degrees, of the photos that a simulated person is enrolled from."""
DISTANT_SHARE, ENROLLED_PX = 0.2, 20
"""Of simulated people, who are enrolled from degraded copies of at least this size."""
INNER_FOLDS, INNER_ROUNDS, VISITS = 5, 8, 4
"""With fewer folds the population is fitted on too few, and its overlap is overrated."""

type Seen = Sequence[tuple[Sample, Observation]]


def fit_whitenings(seen: Seen) -> dict[str, Arrays]:
    """And the population, whose centres are whitened vectors."""
    terms = np.array([view_terms(one.face, one.detail_px) for _, one in seen])
    people = np.array([sample.photo.person for sample, _ in seen])
    components = {s.photo.person: s.photo.component for s, _ in seen if s.photo.component >= 0}
    fitted, means = {}, {}
    for name, settings in WHITENINGS.items():
        raw = np.array([one.raw[name] for _, one in seen])
        whiten = fit_whitening(raw, terms, people, *settings)
        fitted[name], vectors = vars(whiten), whiten(raw, terms)
        means[name] = np.array([vectors[people == who].mean(axis=0) for who in components])
    population = fit_population(means, np.array(list(components.values())))
    return fitted | {"population": population.arrays()}


def fit_calibrations(seen: Seen, networks: Weights, fitted: dict[str, Arrays]) -> dict[str, Arrays]:
    """`seen` holds every photograph, sharp and degraded."""
    runs, rng = _Runs(seen, networks, fitted), np.random.default_rng(6)
    everyone = list(runs.photos)
    held_out = []
    for _ in range(INNER_ROUNDS):
        order = sorted(rng.permutation(everyone).tolist(), key=runs.collection_of)
        held_out += [runs.trials(order[fold::INNER_FOLDS], rng) for fold in range(INNER_FOLDS)]
    # To a fit that leaves a whole collection out, that collection's camera is a new one.
    new_cameras = [
        runs.trials([who for who in everyone if runs.collection_of(who) == name], rng)
        for name in ("pointing04", "orl")
    ]
    calibrations = {}
    for name, kinds in (KINDS | {"rays": (RAYS,)}).items():
        matcher = name if name in KINDS else "rgd"
        calibration = fit_calibration(joined([run[matcher] for run in held_out]), kinds)
        share = max(camera_share(calibration, run[matcher]) for run in new_cameras)
        calibrations[f"calibration_{name}"] = replace(calibration, camera_share=share).arrays()
    return calibrations


class _Runs:
    """Enrols people from one sitting, and has them visit as they were at the other. Strangers come
    from the template's own collection: telling studios apart is no test."""

    def __init__(self, seen: Seen, networks: Weights, fitted: dict[str, Arrays]) -> None:
        self._seen, self._networks, self._fitted = seen, networks, fitted
        self.photos: dict[str, dict[str, list[tuple[Sample, Observation]]]] = defaultdict(dict)
        for pair in seen:
            photo = pair[0].photo
            self.photos[photo.person].setdefault(photo.name, []).append(pair)
        maker = TemplateMaker(Describer(None, fitted=fitted.__getitem__))
        self._rays: dict[int, Floats] = {}
        """For each probe, its SVM score against each person of its collection."""
        self._columns: dict[str, int] = {}
        for people in self._collections(self.photos):
            self._columns |= {who: column for column, who in enumerate(people)}
            for sitting in (0, 1):
                fronts = [self._subject(who, sitting, [0], distant=False) for who in people]
                self._rays |= ray_scores(maker, fronts)

    @staticmethod
    def collection_of(person: str) -> str:
        return person.split("/")[0]

    def trials(self, people: list[str], rng: np.random.Generator) -> dict[str, Trials]:
        """Among these people, for each of KINDS."""
        others = [pair for pair in self._seen if pair[0].photo.person not in people]
        refitted = self._fitted | fit_whitenings([pair for pair in others if pair[0].is_typical])
        describer = Describer(self._networks, fitted=refitted.__getitem__)
        looks: dict[int, Look] = {}
        parts, collections = defaultdict(list), list(self._collections(people))
        for group in collections:
            sitting, columns = int(rng.integers(2)), [self._columns[who] for who in group]
            subjects = [
                self._subject(who, sitting, ENROLMENTS[style], rng.random() < DISTANT_SHARE)
                for who, style in zip(
                    group, rng.integers(len(ENROLMENTS), size=len(group)), strict=True
                )
            ]
            visits = VISITS * max(1, round(len(people) / len(collections) / len(group)))

            def rays(one: Observation, columns: list[int] = columns) -> Floats:
                return self._rays[id(one.frontal)][columns]

            for name, kinds in KINDS.items():
                usable = [*map(_as_haar_sees, subjects)] if name == "rgd" else subjects
                look = _reader(describer, kinds, looks)
                parts[name].append(
                    run_trials(usable, look, rays, visits, rng, describer.population)
                )
        return {name: joined(trials) for name, trials in parts.items()}

    def _collections(self, people: Iterable[str]) -> Iterator[list[str]]:
        for name in sorted(set(map(self.collection_of, people))):
            yield [who for who in people if self.collection_of(who) == name]

    def _subject(self, who: str, sitting: int, yaws_deg: Sequence[int], distant: bool) -> Subject:
        photos = list(self.photos[who].values())
        offered = [
            (sample, one)
            for photo in photos
            for sample, one in photo
            if sample.photo.sitting == sitting and not sample.photo.above_deg
        ]
        sharp = [one for sample, one in offered if sample.is_sharp]
        small = [one for s, one in offered if not s.is_sharp and one.face.pupils_px > ENROLLED_PX]
        pool = small if distant and small else sharp
        nearest = (min(pool, key=lambda one: abs(one.face.yaw_deg - yaw)) for yaw in yaws_deg)
        probes = [[one for _, one in p] for p in photos if p[0][0].photo.sitting != sitting]
        enrolled = list({id(one): one for one in nearest}.values())
        return Subject(enrolled, probes, photos[0][0][0].photo.component)


def _reader(
    describer: Describer, kinds: Sequence[str], looks: dict[int, Look]
) -> Callable[[Observation], Look]:
    """Gives looks with these channels alone, and whitens each observation once."""

    def look(seen: Observation) -> Look:
        whole = looks[id(seen)] = looks.get(id(seen)) or describer.look(seen)
        return replace(whole, channels={k: v for k, v in whole.channels.items() if k in kinds})

    return look


def _as_haar_sees(subject: Subject) -> Subject:
    """Without the views that Haar and the landmarker cannot use."""

    def usable(seen: list[Observation]) -> list[Observation]:
        return [one for one in seen if one.face.turn_deg < HaarFinder.MOST_TURN_DEG]

    probes = [looks for photo in subject.probes if (looks := usable(photo))]
    return replace(subject, enrolled=usable(subject.enrolled) or subject.enrolled, probes=probes)
