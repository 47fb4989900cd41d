"""Fits everything that is learned from photographs of people, in the order that it is needed."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from canthus.app.fitting.calibrations import fit_calibrations, fit_whitenings
from canthus.app.fitting.condition import fit_condition
from canthus.app.fitting.eyes import fit_eyes
from canthus.app.fitting.framing import fit_framing
from canthus.app.fitting.landmarks import fit_landmarks
from canthus.app.fitting.samples import Sample
from canthus.app.fitting.trials import Subject
from canthus.gallery.describe.describer import BOTH_SIDES, Describer, Observation
from canthus.gallery.describe.embedder import published_embedders
from canthus.gallery.describe.templates import FRONTAL_DEG, ray_model
from canthus.gallery.describe.weights import Weights
from canthus.models.arrays import Arrays
from canthus.models.embedding import fit_embedding
from canthus.models.face.frames import Still, shrunk
from canthus.models.face.pose import Face
from canthus.models.face.regions import Finder
from canthus.models.options import EmbeddingName
from canthus.models.scoring import ray_training

EIGENFACES = 20

_log = logging.getLogger(__name__)


type Detected = list[tuple[Sample, Face]]
type Seen = list[tuple[Sample, Observation]]


def detect(samples: Sequence[Sample], finder: Finder) -> Detected:
    """Where a finder places each face, as it would in following it."""
    rng, detected = np.random.default_rng(4), []
    for sample in samples:
        labelled = sample.face
        expected = Face(labelled.points_px + rng.normal(0, 0.15 * labelled.pupils_px, 2))
        if face := finder.follow(sample.frame, expected):
            detected.append((sample, face))
    return detected


def fit_geometry(detected: Detected, scenery: list[Still], networks: Weights) -> dict[str, Arrays]:
    _log.info("fitting the landmarks, the endocanthions and the framing")
    detected = [pair for pair in detected if pair[0].is_typical]
    fitted = {"landmarks": fit_landmarks(detected, scenery)}
    describer = Describer(networks, fitted=fitted.__getitem__)
    found = [(sample, describer.steadied(sample.frame, face)) for sample, face in detected]
    framings = {name: fit_framing(found, e) for name, e in published_embedders(networks).items()}
    return fitted | {"eyes": fit_eyes(found), "framing": framings}


def observe(detected: Detected, describer: Describer) -> Seen:
    return [
        (
            sample,
            describer.observe(sample.frame, face, BOTH_SIDES if sample.is_sharp else [(-1) ** n]),
        )
        for n, (sample, face) in enumerate(detected)
    ]


def fit_evidence(
    seen: Seen, scenery: list[Still], networks: Weights, geometry: dict[str, Arrays]
) -> dict[str, Arrays]:
    _log.info("fitting the faces' condition, the embedding, W and the calibrations")
    typical = [pair for pair in seen if pair[0].is_typical]
    condition = fit_condition(seen, Describer(networks, fitted=geometry.__getitem__), scenery)
    fitted = {"condition": condition, "rays": fit_rays(typical)}
    return fitted | fit_whitenings(typical) | fit_calibrations(seen, networks, fitted)


def fit_rays(seen: Seen) -> Arrays:
    """The eigenfaces that synthetic strangers are drawn from, and the error vectors' PCA."""
    frontal = [one for _, one in seen if one.face.turn_deg < FRONTAL_DEG]
    sharp = [one for one in frontal if one.detail_px > 30]
    pictures = np.array([shrunk(one.frontal.grey, 2) for one in sharp], np.float32)
    pictures /= np.linalg.norm(pictures, axis=(1, 2), keepdims=True)
    pictures *= 128 / pictures.mean()
    mean = pictures.mean(axis=0)
    _, sizes, modes = np.linalg.svd(
        (pictures - mean).reshape(len(pictures), -1), full_matrices=False
    )
    modes = (sizes[:, None] * modes / np.sqrt(len(pictures)))[:EIGENFACES].reshape(-1, *mean.shape)

    rng, errors = np.random.default_rng(5), []
    for subject in subjects_of(seen).values():
        own = [one for photo in subject.probes for one in photo if one.face.turn_deg < FRONTAL_DEG]
        chosen = own[:8] + [frontal[index] for index in rng.choice(len(frontal), 8)]
        errors.append(
            ray_training.error_vectors(
                [one.rays for one in chosen], ray_model(subject.enrolled, None)
            )
        )
    return fit_embedding(EmbeddingName.PCA, np.vstack(errors)).arrays | {
        "mean_face": mean,
        "face_modes": modes,
        "mean_endocanthions_px": np.mean([one.endocanthions_px for one in sharp], axis=0),
    }


def subjects_of(seen: Seen) -> dict[str, Subject]:
    enrolled: dict[str, list[Observation]] = defaultdict(list)
    probes: dict[str, dict[str, list[Observation]]] = defaultdict(lambda: defaultdict(list))
    for sample, one in seen:
        if sample.clean:
            enrolled[sample.photo.person].append(one)
        elif not sample.photo.enrols:
            probes[sample.photo.person][sample.photo.name].append(one)
    return {person: Subject(own, list(probes[person].values())) for person, own in enrolled.items()}
