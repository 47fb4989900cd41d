"""Embeds error vectors and scores them with SVMs."""

from functools import lru_cache

import numpy as np

from canthus.gallery.describe.templates import frontal_pictures, rays_key
from canthus.gallery.match.roster import Roster
from canthus.models.arrays import Arrays, Floats
from canthus.models.embedding import Embedding, fit_embedding
from canthus.models.errors import CanthusError
from canthus.models.options import EmbeddingName, Options, SvmName
from canthus.models.rgd import POINTS, RAYS, RayModel
from canthus.models.scoring import ray_training
from canthus.models.svm import Svm, fit_svm, tournament

SMALL_GALLERY = 64
MODELS_HELD = 512
_VARIANTS, _ANCHORS = 12, 600


class RayScorer:
    """For one revision of the gallery.

    By default the embedding was fitted in advance and each person's SVM at their enrolment. Any
    other choice is fitted on the gallery itself, and cached until the gallery changes.
    """

    def __init__(self, roster: Roster, options: Options) -> None:
        self._roster, self._options = roster, options
        self._stored = lru_cache(MODELS_HELD)(self._read)
        self._svm = lru_cache(MODELS_HELD)(self._one_against_all)
        self._node = lru_cache(SMALL_GALLERY**2)(self._pairwise)
        self._embedding = roster.maker.embedding
        self._points: Floats | None = None
        if (options.embedding, options.svm) != (
            EmbeddingName.PCA,
            SvmName.ONE_VS_ALL,
        ) and roster.people:
            fitted = self._fitted_on_gallery()
            self._embedding, self._points = Embedding(options.embedding, fitted), fitted["points"]

    def model(self, person_id: str) -> RayModel | None:
        stored = self._stored(person_id)
        return stored and stored[0]

    def scores(self, errors: dict[str, Floats]) -> dict[str, float]:
        """From -1 to 1 for each person's error vector. ValueError if one has the wrong size."""
        if any(vector.size != RAYS * POINTS for vector in errors.values()):
            raise ValueError("an error vector has the wrong size")
        people = [id for id in errors if id in self._roster.rows and self._stored(id)]
        if not people:
            return {}
        embedded = self._embedding(np.array([errors[id].ravel() for id in people]))
        points = dict(zip(people, embedded[:, None], strict=True))
        scores = {id: min(max(float(self._svm(id)(points[id])[0]), -1.0), 1.0) for id in people}
        if self._options.svm == SvmName.ONE_VS_ALL:
            return scores
        # The tree always has a winner, so whether it is anyone at all is left to the winner's SVM.
        winner = tournament(
            sorted(people),
            lambda a, b: bool(self._node(a, b)(np.hstack([points[a], points[b]]))[0] > 0),
        )
        return dict.fromkeys(people, -1.0) | {winner: scores[winner]}

    def _read(self, person_id: str) -> tuple[RayModel, Svm] | None:
        arrays = self._roster.store.template(person_id, rays_key(self._roster.maker.describer))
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
        both = np.concatenate([self._points[a], self._points[b]], axis=-1)
        return fit_svm(both[a], both[b])

    def _fitted_on_gallery(self) -> Arrays:
        """The embedding, and `points`: (models, people then strangers, variants, dimensions)."""
        roster, name = self._roster, self._options.embedding
        if len(roster.people) > SMALL_GALLERY:
            raise CanthusError(
                f"--embedding {name} with --svm {self._options.svm} is fitted on the gallery, "
                f"for up to {SMALL_GALLERY} people; with {len(roster.people)}, use the defaults"
            )
        key = f"{rays_key(roster.maker.describer)}/{name}"
        order = np.frombuffer("".join(roster.rows).encode(), np.uint8)
        if (cached := roster.store.cache(key)) and np.array_equal(cached["order"], order):
            return cached
        faces = []
        for person in roster.people:
            seen = [roster.maker.observe(view) for view in roster.store.views(person.id)]
            if seen:
                faces += ray_training.variants(frontal_pictures(seen), _VARIANTS)
        models = [model for person in roster.people if (model := self.model(person.id))]
        if len(models) * _VARIANTS != len(faces) or len(models) != len(roster.people):
            raise CanthusError("the gallery changed while the embedding was fitted; try again")
        faces += roster.maker.strangers[: 4 * _VARIANTS]
        rng, anchors = np.random.default_rng(0), []
        each = min(_VARIANTS, _ANCHORS // (2 * len(models)))
        for row, model in enumerate(models):
            chosen = [
                *range(row * _VARIANTS, row * _VARIANTS + each),
                *rng.choice(len(faces), 2 * each, replace=False),
            ]
            anchors.append(ray_training.error_vectors([faces[index] for index in chosen], model))
        embedding = fit_embedding(name, np.vstack(anchors))
        points = np.array([embedding(ray_training.error_vectors(faces, model)) for model in models])
        fitted = embedding.arrays | {"order": order}
        fitted["points"] = points.reshape(len(models), -1, _VARIANTS, points.shape[-1])
        roster.store.put_cache(key, fitted, roster.revision)
        return fitted
