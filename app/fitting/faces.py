"""Fits everything that is learned from photographs of people, in the order that it is needed."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from canthus.app.fitting.eyes import fit_eyes
from canthus.app.fitting.framing import fit_framing
from canthus.app.fitting.landmarks import fit_landmarks
from canthus.app.fitting.samples import Sample
from canthus.app.fitting.trials import Subject, joined, ray_scores, run_trials
from canthus.gallery.describe.describer import BOTH_SIDES, Describer, Observation
from canthus.gallery.describe.embedder import SFACE_ACTIVATIONS, Embedder
from canthus.gallery.describe.haar import HaarFinder
from canthus.gallery.describe.templates import FRONTAL_DEG, TemplateMaker, ray_model
from canthus.gallery.describe.weights import Weights
from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.embedding import fit_embedding
from canthus.models.face.frames import Still, shrunk
from canthus.models.face.pose import Face
from canthus.models.options import EmbeddingName
from canthus.models.scoring import ray_training
from canthus.models.scoring.calibration import Trials, fit_calibration
from canthus.models.scoring.evidence import APPEARANCE, NETWORK, RAYS
from canthus.models.scoring.whitening import fit_whitening, view_terms

WHITENINGS = {APPEARANCE: (400, 1.0), NETWORK: (128, 1.5)}
"""For each channel: how many directions are shrunk, and the floor of variation."""
EIGENFACES = 20
INNER_FOLDS, INNER_ROUNDS, VISITS = 3, 8, 6

_log = logging.getLogger(__name__)


Detected = list[tuple[Sample, Face]]
Seen = list[tuple[Sample, Observation]]


def detect(samples: Sequence[Sample], networks: Weights) -> Detected:
    """Where YuNet finds each face. No fold changes that, so it is done once."""
    finder, rng, detected = Describer(networks).finder, np.random.default_rng(4), []
    for sample in samples:
        labelled = sample.face
        expected = Face(labelled.points_px + rng.normal(0, 0.15 * labelled.pupils_px, 2))
        if face := finder.follow(sample.frame, expected):
            detected.append((sample, face))
    return detected


def fit_geometry(detected: Detected, scenery: list[Still], networks: Weights) -> dict[str, Arrays]:
    _log.info("fitting the landmarks, the endocanthions and the framing")
    fitted = {"landmarks": fit_landmarks([sample for sample, _ in detected], scenery)}
    describer = Describer(networks, fitted=fitted.__getitem__)
    sface = Embedder(networks.embedder, activations=SFACE_ACTIVATIONS)
    found = [(sample, describer.steadied(sample.frame, face)) for sample, face in detected]
    return fitted | {"eyes": fit_eyes(found), "framing": fit_framing(found, sface)}


def observe(detected: Detected, networks: Weights, fitted: dict[str, Arrays]) -> Seen:
    describer = Describer(networks, fitted=fitted.__getitem__)
    return [
        (sample, describer.observe(sample.frame, face, BOTH_SIDES if sample.clean else [(-1) ** n]))
        for n, (sample, face) in enumerate(detected)
    ]


def fit_evidence(seen: Seen, networks: Weights) -> dict[str, Arrays]:
    _log.info("fitting the embedding, W and the calibrations")
    fitted = {"rays": fit_rays(seen)}
    fused, rgd = held_out_trials(seen, networks, fitted)
    calibrations = {
        "calibration_fused": fit_calibration(fused, (NETWORK, APPEARANCE, RAYS)),
        "calibration_rgd": fit_calibration(rgd, (APPEARANCE, RAYS)),
        "calibration_rays": fit_calibration(rgd, (RAYS,)),
    }
    return fitted | fit_whitenings(seen) | {name: c.arrays() for name, c in calibrations.items()}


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


def fit_whitenings(seen: Seen) -> dict[str, Arrays]:
    terms = np.array([view_terms(one.face, one.detail_px) for _, one in seen])
    people = np.array([sample.photo.person for sample, _ in seen])
    return {
        name: vars(
            fit_whitening(np.array([one.raw[name] for _, one in seen]), terms, people, *settings)
        )
        for name, settings in WHITENINGS.items()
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


def as_rgd_sees(subject: Subject) -> Subject:
    """Without the network, and without the views that Haar and the landmarker cannot use."""

    def plain(looks: list[Observation]) -> list[Observation]:
        usable = [one for one in looks if one.face.turn_deg < HaarFinder.MOST_TURN_DEG]
        return [replace(one, raw={APPEARANCE: one.raw[APPEARANCE]}) for one in usable]

    return Subject(plain(subject.enrolled), [p for photo in subject.probes if (p := plain(photo))])


def held_out_trials(
    seen: Seen, networks: Weights, fitted: dict[str, Arrays]
) -> tuple[Trials, Trials]:
    """For `fused` and `rgd`, among people whom W was not fitted on. Strangers come from the
    template's own collection: telling studios apart is no test."""
    subjects, rng = subjects_of(seen), np.random.default_rng(6)
    maker = TemplateMaker(Describer(None, fitted=fitted.__getitem__))
    collections: dict[str, list[str]] = defaultdict(list)
    for person in subjects:
        collections[person.split("/")[0]].append(person)
    scores: dict[int, Floats] = {}
    for people in collections.values():
        scores |= ray_scores(maker, [subjects[person] for person in people])
    fused, rgd = [], []
    for _ in range(INNER_ROUNDS):
        folds = {
            name: rng.permutation(len(people)) % INNER_FOLDS for name, people in collections.items()
        }
        for fold in range(INNER_FOLDS):
            held = {name: np.flatnonzero(folds[name] == fold) for name in collections}
            out = {collections[name][index] for name in held for index in held[name]}
            whitenings = fit_whitenings([pair for pair in seen if pair[0].photo.person not in out])
            look = Describer(networks, fitted=whitenings.__getitem__).look
            for name, columns in held.items():
                group = [subjects[collections[name][index]] for index in columns]
                visits = VISITS * max(1, round(len(out) / len(held) / len(group)))

                def rays(one: Observation, columns: Ints = columns) -> Floats:
                    return scores[id(one.frontal)][columns]

                fused.append(run_trials(group, look, rays, visits, rng))
                rgd.append(run_trials([*map(as_rgd_sees, group)], look, rays, visits, rng))
    return joined(fused), joined(rgd)
