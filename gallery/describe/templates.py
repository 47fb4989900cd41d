"""Builds a person's templates from their stored views and scans."""

import logging
import math
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from canthus.gallery import parameters
from canthus.gallery.describe.describer import BOTH_SIDES, Describer, Observation
from canthus.gallery.records import Person, Scan, View
from canthus.gallery.store.store import Store
from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.embedding import Embedding
from canthus.models.face.frames import Still
from canthus.models.face.frontal import from_frontal
from canthus.models.face.pose import Face
from canthus.models.options import EmbeddingName
from canthus.models.rgd import RayFace, RayModel, fit_model
from canthus.models.scoring import ray_training
from canthus.models.scoring.evidence import RAYS, Evidence
from canthus.models.scoring.look import Origin
from canthus.models.scoring.scorer import template_of
from canthus.models.shape.surface import Surface
from canthus.models.shape.turned_views import rendered_views
from canthus.models.svm import Svm, fit_svm

ORIGINS = {"photo": Origin.PHOTO, "frame": Origin.FRAME, "texture": Origin.SCAN}
FRONTAL_DEG = 25.0

_log = logging.getLogger(__name__)


def frontal_pictures(seen: Sequence[Observation]) -> list[tuple[Image, Floats]]:
    """The pictures that the rays can read whole, with their endocanthions, most frontal first."""
    ordered = sorted(seen, key=lambda one: one.face.turn_deg)
    usable = [one for one in ordered if one.face.turn_deg < FRONTAL_DEG] or ordered[:1]
    return [(one.frontal.grey, one.endocanthions_px) for one in usable]


def ray_model(seen: Sequence[Observation], surface: Surface | None) -> RayModel:
    """A photo has no depth, so without a scan it is laid on the mean shape."""
    picture, corners = frontal_pictures(seen)[0]
    mean = parameters.mean_surface()
    if surface is None:
        located = np.column_stack([from_frontal(corners), mean.endocanthions_mm[:, 2]])
        surface = replace(mean, endocanthions_mm=located)
    return fit_model(surface, mean, ray_training.ray_face(picture, corners))


@dataclass
class TemplateMaker:
    describer: Describer

    def observe(self, view: View, skip: Collection[str] = ()) -> Observation:
        frame, face = Still.from_rgb(view.image), Face(np.asarray(view.points_px, np.float64))
        seen = self.describer.observe(frame, self._refound(frame, face), BOTH_SIDES, skip)
        return replace(seen, origin=ORIGINS[view.kind])

    def templates(
        self, seen: Sequence[Observation], scans: Sequence[Scan], skip: Collection[str] = ()
    ) -> dict[str, Arrays]:
        """By key. With no picture of a person there is nothing for a camera to match."""
        if not seen:
            return {}
        rendered = [one for scan in scans for one in self._rendered(scan.surface, skip)]
        parts = dict(template_of(self.evidence([*seen, *rendered])))
        if RAYS not in skip:
            model = ray_model(seen, scans[-1].surface if scans else None)
            parts[RAYS] = model.arrays() | vars(self.svm(seen, model))
        return {self.describer.template_keys[name]: arrays for name, arrays in parts.items()}

    def evidence(self, seen: Sequence[Observation]) -> Evidence:
        """Without the views that are turned too far for this matcher, if there are others."""
        most_deg = self.describer.finder.MOST_TURN_DEG
        usable = [one for one in seen if one.face.turn_deg <= most_deg]
        return Evidence(map(self.describer.look, usable or seen))

    def rebuild(self, store: Store, people: Sequence[Person], seconds: float = math.inf) -> None:
        """Make and store the channels that these people lack, for about this long at most."""
        keys, deadline_s = self.describer.template_keys, time.monotonic() + seconds
        if len(people) > 1 and seconds == math.inf:
            _log.info("preparing %d people for the %s matcher", len(people), self.describer.name)
        for person in people:
            held = [name for name, key in keys.items() if store.template(person.id, key)]
            seen = [self.observe(view, held) for view in store.views(person.id)]
            for key, arrays in self.templates(seen, store.scans(person.id), held).items():
                store.put_template(person, key, arrays)
            if time.monotonic() > deadline_s:
                return

    def svm(self, seen: Sequence[Observation], model: RayModel) -> Svm:
        """One against all, where all are synthetic: nobody's data is in anyone else's SVM."""
        own = ray_training.variants(frontal_pictures(seen))
        positives, negatives = (
            self.embedding(ray_training.error_vectors(faces, model))
            for faces in (own, self.strangers)
        )
        return fit_svm(positives, negatives)

    @cached_property
    def embedding(self) -> Embedding:
        return Embedding(EmbeddingName.PCA, self.describer.fitted("rays"))

    @cached_property
    def strangers(self) -> list[RayFace]:
        return ray_training.strangers(self.describer.fitted("rays"))

    def _refound(self, frame: Still, face: Face) -> Face:
        """Points as this matcher places them, whichever one the view was enrolled under."""
        again = self.describer.finder.follow(frame, face)
        near = again and np.abs(again.points_px - face.points_px).max() < 0.4 * face.pupils_px
        return again if again and near else face

    def _rendered(self, surface: Surface, skip: Collection[str]) -> Iterator[Observation]:
        """A scan knows how its owner looks from every side, which a photo does not."""
        for frame, exact in rendered_views(surface):
            if face := self.describer.finder.follow(frame, exact):
                yield replace(
                    self.describer.observe(frame, face, BOTH_SIDES, skip), origin=Origin.SCAN
                )
