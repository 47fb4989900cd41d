"""Fits the cascade that puts five points on a face, and the judge that says whether it did."""

import cmath
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression

from canthus.app.fitting.samples import Sample
from canthus.models.arrays import Arrays, Floats, Mask
from canthus.models.face.frames import Frame, Still
from canthus.models.face.landmarks import (
    JUDGING_PUPILS_PX,
    STAGE_PUPILS_PX,
    YAW_EDGES_DEG,
    Landmarker,
    Reading,
    read,
)
from canthus.models.face.pose import Face, average_face

STARTS = 4
RIDGE = 4.0
RANGE_OVERLAP_DEG = 8.0
ON_FACE, OFF_FACE = 0.15, 0.35
"""Mean errors, in pupil distances, below which a result is a face and above which it is not."""


def ridge(features: Floats, targets: Floats, penalty: float) -> Floats:
    gram = (features.T @ features).astype(np.float64) + penalty * np.eye(features.shape[1])
    return np.linalg.solve(gram, features.T @ targets).astype(np.float32)


def rough_start(face: Face, rng: np.random.Generator) -> Face:
    """As a Haar window or the last frame would place the face."""
    if rng.random() < 0.5:
        yaw = face.yaw_deg + rng.normal(0, 18)
        points = average_face(face.centre_px, face.pupils_px, 40 * np.clip(round(yaw / 50), -1, 1))
        shift = 0.14
    else:
        points, shift = face, 0.26
    turn = cmath.rect(np.exp(rng.normal(0, 0.11)), rng.normal(0, 0.1))
    moved = (points.points_px - face.centre_px) @ (1, 1j) * turn
    centre = face.centre_px + rng.normal(0, shift * face.pupils_px, 2)
    return Face(np.column_stack([moved.real, moved.imag]) + centre)


def error(found: Face, truth: Face) -> float:
    return float(np.hypot(*(found.points_px - truth.points_px).T).mean() / truth.pupils_px)


def _by_yaw(readings: list[Reading]) -> list[tuple[Mask, Floats]]:
    """For each range of yaw: which readings train it, and their features."""
    yaws = np.array([reading.yaw_deg for reading in readings])
    features = np.array([reading.features for reading in readings])
    edges = [0, *YAW_EDGES_DEG, 90]
    masks = [
        (yaws > low - RANGE_OVERLAP_DEG) & (yaws < high + RANGE_OVERLAP_DEG)
        for low, high in pairwise(edges)
    ]
    return [(mask, features[mask]) for mask in masks]


def fit_landmarks(detected: list[tuple[Sample, Face]], scenery: list[Still]) -> Arrays:
    """Each sample comes with YuNet's find, which takes a small profile for a half turn."""
    rng, samples = np.random.default_rng(2), [sample for sample, _ in detected]
    trials = [sample for sample in samples for _ in range(STARTS)]
    faces = [
        start
        for sample, found in detected
        for start in (*(rough_start(sample.face, rng) for _ in range(STARTS - 1)), found)
    ]
    steps: list[Floats] = []
    for stage, pupils_px in enumerate(STAGE_PUPILS_PX):
        readings = [read(s.frame, face, pupils_px) for s, face in zip(trials, faces, strict=True)]
        moves = np.array(
            [
                (r.points(s.face) - r.points(f)).ravel()
                for r, s, f in zip(readings, trials, faces, strict=True)
            ],
            np.float32,
        )
        # Starts that went astray would only blunt the late stages.
        weights = np.minimum(1, 2.5 * np.median(np.abs(moves)) / np.abs(moves).mean(axis=1))[
            :, None
        ]
        steps.append(
            np.array(
                [
                    ridge(x * weights[at], (moves * weights)[at], RIDGE)
                    for at, x in _by_yaw(readings)
                ]
            )
        )
        landmarker = Landmarker(np.array(steps), np.empty(0))
        faces = [landmarker.step(stage, r, face) for r, face in zip(readings, faces, strict=True)]

    labelled: list[tuple[Frame, Face, bool]] = [
        (s.frame, face, True)
        for s, face in zip(trials[::STARTS], faces[::STARTS], strict=True)
        if error(face, s.face) < ON_FACE
    ]
    for sample in samples:
        labelled += _misfits(landmarker, sample, scenery[rng.integers(len(scenery))], rng)
    readings = [read(frame, face, JUDGING_PUPILS_PX) for frame, face, _ in labelled]
    labels = np.array([label for *_, label in labelled])
    judge = LogisticRegression(alpha=1 / 3, fit_intercept=False, max_iter=300)
    judges = [judge.fit(x, labels[at]).coef_[0].copy() for at, x in _by_yaw(readings)]
    return {"steps": np.array(steps), "judges": np.array(judges, np.float32)}


def _misfits(
    landmarker: Landmarker, sample: Sample, scenery: Still, rng: np.random.Generator
) -> list[tuple[Frame, Face, bool]]:
    """What the cascade makes of scenery, and of hair, ears and collars."""
    truth, yaw = sample.face, rng.uniform(-70, 70)
    anywhere = average_face(rng.uniform(0, scenery.grey.shape[::-1]), rng.uniform(8, 50), yaw)
    misfits = [(scenery, landmarker.refine(scenery, anywhere))]
    beside = truth.centre_px + rng.uniform(-1.8, 1.8, 2) * truth.pupils_px
    start = average_face(beside, truth.pupils_px * np.exp(rng.uniform(-1.2, 0.3)), yaw)
    if error(astray := landmarker.refine(sample.frame, start), truth) > OFF_FACE:
        misfits.append((sample.frame, astray))
    return [(frame, face, False) for frame, face in misfits]
