"""Embeds error vectors and scores them with SVMs."""

import logging
from functools import lru_cache

import numpy as np

from canthus.gallery.describe.templates import TemplateMaker, frontal_pictures
from canthus.gallery.match.roster import Roster
from canthus.gallery.records import Person
from canthus.gallery.store.store import Store
from canthus.models import rgd
from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.embedding import Embedding, fit_embedding
from canthus.models.options import EmbeddingName, Options, SvmName
from canthus.models.rgd import RayModel
from canthus.models.scoring import ray_training
from canthus.models.scoring.evidence import RAYS
from canthus.models.svm import Svm, fit_svm, tournament

SMALL_GALLERY = 64
MODELS_HELD = 512
_VARIANTS, _ANCHORS = 12, 600
_TOO_MANY = "--embedding %s with --svm %s is for up to %d people, so the defaults are used"

_log = logging.getLogger(__name__)


class RayScorer:
    """For one revision of the gallery.

    By default the embedding was fitted in advance and each person's SVM at their enrolment. Any
    other choice is fitted on the gallery itself, and the default stands in while that is not.
    """

    def __init__(
        self, roster: Roster, maker: TemplateMaker, options: Options, fitted: Arrays | None
    ) -> None:
        """`fitted` is what `fit_on_gallery` has just given, if anything."""
        self._roster, self._key = roster, maker.describer.template_keys[RAYS]
        self._stored = lru_cache(MODELS_HELD)(self._read)
        self._svm = lru_cache(MODELS_HELD)(self._one_against_all)
        self._node = lru_cache(SMALL_GALLERY**2)(self._pairwise)
        self._embedding, self._svm_name = maker.embedding, SvmName.ONE_VS_ALL
        self._points: Floats | None = None
        self.is_unfitted = False
        """Whether it is waiting for `fit_on_gallery`."""
        if (options.embedding, options.svm) == (EmbeddingName.PCA, SvmName.ONE_VS_ALL):
            return
        if len(roster.people) > SMALL_GALLERY:
            _log.warning(_TOO_MANY, options.embedding, options.svm, SMALL_GALLERY)
        elif roster.people:
            fitted = fitted or roster.store.cache(f"{self._key}/{options.embedding}")
            if fitted and np.array_equal(fitted["order"], _order(roster.people)):
                self._embedding = Embedding(options.embedding, fitted)
                self._points, self._svm_name = fitted["points"], options.svm
            self.is_unfitted = self._points is None

    def model(self, person_id: str) -> RayModel | None:
        stored = self._stored(person_id)
        return stored and stored[0]

    def scores(self, errors: dict[str, Floats]) -> dict[str, float]:
        """From -1 to 1 for each person's error vector. ValueError if one has the wrong size."""
        if any(vector.size != rgd.RAYS * rgd.POINTS for vector in errors.values()):
            raise ValueError("an error vector has the wrong size")
        people = [id for id in errors if id in self._roster.rows and self._stored(id)]
        if not people:
            return {}
        embedded = self._embedding(np.array([errors[id].ravel() for id in people]))
        points = dict(zip(people, embedded[:, None], strict=True))
        scores = {id: min(max(float(self._svm(id)(points[id])[0]), -1.0), 1.0) for id in people}
        if self._svm_name == SvmName.ONE_VS_ALL:
            return scores
        # The tree always has a winner, so whether it is anyone at all is left to the winner's SVM.
        winner = tournament(
            sorted(people),
            lambda a, b: bool(self._node(a, b)(np.hstack([points[a], points[b]]))[0] > 0),
        )
        return dict.fromkeys(people, -1.0) | {winner: scores[winner]}

    def _read(self, person_id: str) -> tuple[RayModel, Svm] | None:
        arrays = self._roster.store.template(person_id, self._key)
        return None if arrays is None else (RayModel.from_arrays(arrays), Svm.from_arrays(arrays))

    def _one_against_all(self, person_id: str) -> Svm:
        if self._points is None:
            stored = self._stored(person_id)
            assert stored is not None
            return stored[1]
        row = self._roster.rows[person_id]
        others = np.delete(self._points[row], row, axis=0)
        return fit_svm(self._points[row, row], others.reshape(-1, others.shape[-1]))

    def _pairwise(self, first: str, second: str) -> Svm:
        """A node reads a face's error vectors against both of its models."""
        assert self._points is not None
        a, b = self._roster.rows[first], self._roster.rows[second]
        own, other = (np.hstack([self._points[a, who], self._points[b, who]]) for who in (a, b))
        return fit_svm(own, other)


def fit_on_gallery(
    store: Store, maker: TemplateMaker, people: list[Person], revision: int, name: EmbeddingName
) -> Arrays | None:
    """The embedding, and `points`: (models, people then strangers, variants, dimensions).

    It is cached until the gallery changes. None if it changed meanwhile.
    """
    faces, models, key = [], [], maker.describer.template_keys[RAYS]
    unread = [channel.name for channel in maker.describer.channels]
    for person in people:
        seen = [maker.observe(view, unread) for view in store.views(person.id)]
        if not (seen and (arrays := store.template(person.id, key))):
            return None
        faces += ray_training.variants(frontal_pictures(seen), _VARIANTS)
        models.append(RayModel.from_arrays(arrays))
    faces += maker.strangers[: 4 * _VARIANTS]
    rng, anchors = np.random.default_rng(0), []
    each = min(_VARIANTS, _ANCHORS // (2 * len(models)))
    for row, model in enumerate(models):
        own = range(row * _VARIANTS, row * _VARIANTS + each)
        chosen = [*own, *rng.choice(len(faces), 2 * each, replace=False)]
        anchors.append(ray_training.error_vectors([faces[index] for index in chosen], model))
    embedding = fit_embedding(name, np.vstack(anchors))
    points = np.array([embedding(ray_training.error_vectors(faces, model)) for model in models])
    fitted = embedding.arrays | {"order": _order(people)}
    fitted["points"] = points.reshape(len(models), -1, _VARIANTS, points.shape[-1])
    store.put_cache(f"{key}/{name}", fitted, revision)
    return fitted


def _order(people: list[Person]) -> Ints:
    """Tells whom an embedding was fitted on."""
    return np.frombuffer(" ".join(f"{p.id}/{p.revision}" for p in people).encode(), np.uint8)
