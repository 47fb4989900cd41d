"""Fits what is read off a frontal picture first: the endocanthions, and how much detail it has."""

from collections.abc import Sequence

import numpy as np

from canthus.app.fitting.landmarks import ridge
from canthus.app.fitting.samples import Sample
from canthus.gallery import parameters
from canthus.gallery.describe.haar import HaarEyes
from canthus.models.arrays import Arrays, Floats
from canthus.models.endocanthions import (
    STAGE_CELLS_MM,
    checked_corner,
    corner_features,
    eye_pictures,
    to_eye_pictures,
)
from canthus.models.face.appearance import sharpness
from canthus.models.face.frontal import Frontaliser
from canthus.models.face.gradients import direction_planes
from canthus.models.face.pose import Face, fit_similarity, transform

STARTS, RIDGE = 6, 2.0
BLUR_ALLOWANCE = 1.5
"""Deviations by which a face must be less sharp than usual for its size to count as blurred."""


def published_points(sample: Sample) -> Floats | None:
    """The publishers' pupils and endocanthions, in the sample's frame."""
    photo = sample.photo
    if photo.published_px is None:
        return None
    return transform(
        photo.published_px, fit_similarity(photo.face.points_px, sample.face.points_px)
    )


def fit_eyes(found: Sequence[tuple[Sample, Face]]) -> Arrays:
    frontalise, detect_eye = Frontaliser(parameters.mean_surface()), HaarEyes()
    rng = np.random.default_rng(3)
    planes, starts, truths, sizes = [], [], [], []
    for index, (sample, face) in enumerate(found):
        published = published_points(sample)
        if published is None and (index % 4 or sample.clean):
            continue
        frontal = frontalise(sample.frame, face)
        if published is None:
            sizes.append((np.log(face.pupils_px), sharpness(frontal.grey)))
            continue
        corners = to_eye_pictures(frontal.from_frame(published[2:]))
        for eye, truth in zip(eye_pictures(frontal.grey), corners, strict=True):
            planes += [direction_planes(eye)] * STARTS
            starts += list(checked_corner(eye, detect_eye) + rng.normal(0, 1.5, (STARTS, 2)))
            truths += [truth] * STARTS
    corners, steps = np.array(starts), []
    for stage in range(len(STAGE_CELLS_MM)):
        features = np.array(
            [corner_features(*at, stage) for at in zip(planes, corners, strict=True)]
        )
        steps.append(ridge(features, truths - corners, RIDGE))
        corners = corners + features @ steps[-1]
    size, sharp = np.array(sizes).T
    slope, offset = np.polyfit(size, sharp, 1)
    allowance = BLUR_ALLOWANCE * np.std(sharp - slope * size)
    return {"steps": np.array(steps), "detail": np.array([1, allowance - offset]) / slope}
