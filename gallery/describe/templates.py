"""Builds a person's templates from their stored views and scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from canthus.gallery import parameters
from canthus.gallery.describe.describer import BOTH_SIDES, Describer, Observation
from canthus.gallery.records import Scan, View
from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.embedding import Embedding
from canthus.models.face.frames import Still
from canthus.models.face.frontal import from_frontal
from canthus.models.face.pose import Face
from canthus.models.options import EmbeddingName
from canthus.models.rgd import RayFace, RayModel, fit_model
from canthus.models.scoring import ray_training
from canthus.models.scoring.decision import template_traits
from canthus.models.scoring.evidence import Evidence, Look, Summary
from canthus.models.shape.surface import Surface
from canthus.models.shape.turned_views import turned_view
from canthus.models.svm import Svm, fit_svm

RENDERED_YAWS_DEG = (-40, -20, 20, 40)
FRONTAL_DEG = 25.0


def channels_key(describer: Describer) -> str:
    """The small part of a template, which is kept in memory for everyone."""
    return f"{describer.key}/channels"


def rays_key(describer: Describer) -> str:
    """The ray model and its SVM, which are read when a person is shortlisted."""
    return f"{describer.key}/rays"


def pack_channels(summary: Summary) -> Arrays:
    """Each vector as bytes and a scale, which loses nothing that a comparison can notice."""
    arrays: Arrays = {"traits": template_traits(summary)}
    for name, vector in summary.channels.items():
        scale = max(float(np.abs(vector).max()), 1e-9) / 127
        arrays |= {
            name: np.rint(vector / scale).astype(np.int8),
            f"{name}_scale": np.array(scale, "f4"),
        }
    return arrays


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

    def observe(self, view: View) -> Observation:
        frame, face = Still.from_rgb(view.image), Face(np.asarray(view.points_px, np.float64))
        return self.describer.observe(frame, self._refound(frame, face), BOTH_SIDES)

    def templates(self, seen: Sequence[Observation], scans: Sequence[Scan]) -> dict[str, Arrays]:
        """By key. With no picture of a person there is nothing for a camera to match."""
        if not seen:
            return {}
        looks = [self.describer.look(one) for one in seen]
        for scan in scans:
            looks += self._rendered_looks(scan.surface)
        model = ray_model(seen, scans[-1].surface if scans else None)
        return {
            channels_key(self.describer): pack_channels(Evidence(looks).summary()),
            rays_key(self.describer): model.arrays() | vars(self.svm(seen, model)),
        }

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

    def _rendered_looks(self, surface: Surface) -> Iterator[Look]:
        """A scan knows how its owner looks from the side, which the mean shape only guesses."""
        for yaw_deg in RENDERED_YAWS_DEG if surface.texture is not None else ():
            frame, rough = turned_view(surface, yaw_deg)
            if face := self.describer.finder.follow(frame, rough):
                yield self.describer.look(self.describer.observe(frame, face))
