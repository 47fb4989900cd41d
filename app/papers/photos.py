"""The first paper's Table 2: photos against 3D models, by five embeddings and three set-ups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from canthus.app.papers.scores import Advance, percent
from canthus.app.papers.sitters import PROBES, Sitter
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.templates import TemplateMaker, frontal_pictures, ray_model
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.records import Scan, new_id
from canthus.gallery.store.copies import TemporaryFaces
from canthus.gallery.store.store import Store
from canthus.models.arrays import Floats, Ints, Mask
from canthus.models.embedding import fit_embedding
from canthus.models.options import EmbeddingName, MatcherName, Options, SvmName
from canthus.models.scoring.ray_training import error_vectors, variants
from canthus.models.svm import Svm, fit_svm, tournament

EXPERIMENTS = {
    "Exp. 1": (SvmName.PAIRWISE, 3),
    "Exp. 2": (SvmName.ONE_VS_ALL, 3),
    "Exp. 3": (SvmName.ONE_VS_ALL, 15),
}
ANCHORS, LEAST_REFERENCES = 600, 6


@dataclass(frozen=True)
class Cell:
    """Percentages. Every probe claims to be every enrolled person in turn."""

    experiment: str
    embedding: str | None
    claims_right: float
    """The paper's measure."""
    refuse_everything: float
    """What that measure gives to a system that accepts nobody."""
    rank_1: float | None
    own_accepted: float | None
    others_accepted: float


def _cell(name: str, embedding: str | None, accepted: Mask, first: Ints, owners: Ints) -> Cell:
    """From (probes, people) verdicts, and each probe's best match."""
    own = owners[:, None] == np.arange(accepted.shape[1])
    return Cell(
        name,
        embedding,
        round(100 * float(np.mean(accepted == own)), 1),
        round(100 * float(np.mean(~own)), 1),
        percent((first == owners).tolist()),
        percent(accepted[own].tolist()),
        round(100 * float(accepted[~own].mean()), 2),
    )


def paper_cells(sitters: Sequence[Sitter], advance: Advance) -> Iterator[Cell]:
    """The SVMs are cross-validated, a probe of each person to a fold. No embedding sees a probe."""
    models = [ray_model(sitter.references[:1], sitter.surface) for sitter in sitters]
    faces = [seen.rays for sitter in sitters for seen in sitter.probes]
    owners = np.array([n for n, sitter in enumerate(sitters) for _ in sitter.probes])
    folds = np.concatenate([np.arange(len(sitter.probes)) for sitter in sitters])
    spare = [
        [seen.rays for seen in one.references]
        + variants(frontal_pictures(one.references), max(LEAST_REFERENCES - len(one.references), 0))
        for one in sitters
    ]
    everyone, rng = [face for own in spare for face in own], np.random.default_rng(0)
    each = max(1, min(LEAST_REFERENCES, ANCHORS // (2 * len(sitters))))
    anchors = []
    for own, model in zip(spare, models, strict=True):
        others = [everyone[index] for index in rng.choice(len(everyone), each, replace=False)]
        anchors.append(error_vectors(own[:each] + others, model))
    for name in EmbeddingName:
        points = {}
        for size in {size for _, size in EXPERIMENTS.values()}:
            embedding = fit_embedding(name, np.vstack(anchors), size)
            points[size] = np.array([embedding(error_vectors(faces, model)) for model in models])
        for experiment, (svm, size) in EXPERIMENTS.items():
            classify = _pairwise if svm == SvmName.PAIRWISE else _one_against_all
            scores = np.empty((len(faces), len(models)))
            for fold in range(min(PROBES, folds.max() + 1)):
                scores[folds == fold] = classify(points[size], owners, folds != fold)
            yield _cell(experiment, name, scores > 0, scores.argmax(axis=1), owners)
        advance(1 / len(EmbeddingName))


def _one_against_all(points: Floats, owners: Ints, train: Mask) -> Floats:
    """(held-out probes, people) scores, from (people, probes, dimensions) embedded errors."""
    scores = []
    for person, errors in enumerate(points):
        svm = fit_svm(errors[train & (owners == person)], errors[train & (owners != person)])
        scores.append(svm(errors[~train]))
    return np.column_stack(scores)


def _pairwise(points: Floats, owners: Ints, train: Mask) -> Floats:
    """The same by the tree, whose winner scores 1 and everyone else -1."""

    @cache
    def node(a: int, b: int) -> tuple[Svm, Floats]:
        both = np.hstack([points[a], points[b]])
        return fit_svm(both[train & (owners == a)], both[train & (owners == b)]), both

    def winner(probe: int) -> int:
        def first_wins(a: int, b: int) -> bool:
            svm, both = node(a, b)
            return bool(svm(both[[probe]])[0] > 0)

        return tournament(range(len(points)), first_wins)

    winners = [winner(probe) for probe in np.flatnonzero(~train).tolist()]
    return np.where(np.equal.outer(winners, np.arange(len(points))), 1.0, -1.0)


def product_cell(sitters: Sequence[Sitter], describer: Describer, photos: int) -> Cell:
    """The `rgd` matcher as it ships, with everyone enrolled from their shape and so many photos.
    Unlike the paper's SVMs, it is trained on no probe."""
    maker, rows = TemplateMaker(describer), {}
    with TemporaryFaces() as folder, Store(folder) as store:
        for number, sitter in enumerate(sitters):
            scans = [Scan(new_id(), new_id(), sitter.surface)]
            templates = maker.templates(sitter.references[:photos], scans)
            rows[store.add(str(number), [sitter.view], scans, templates).id] = number
        recognizer = Recognizer(store, describer, Options(MatcherName.RGD))
        sightings = [recognizer.sight(seen) for sitter in sitters for seen in sitter.probes]
    owners = np.array([n for n, sitter in enumerate(sitters) for _ in sitter.probes])
    first = np.array([rows[s.candidates[0].person.id] if s.candidates else -1 for s in sightings])
    named = [rows[sighting.person.id] if sighting.person else -1 for sighting in sightings]
    name = f"rgd matcher, {photos} reference photo{'s' * (photos > 1)}"
    return _cell(name, None, np.equal.outer(named, np.arange(len(sitters))), first, owners)
