"""Examples for a person's SVM, made from one picture of them and from nobody at all."""

import cmath

import cv2
import numpy as np

from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.face.frontal import HEIGHT, NOSE_PX, WIDTH
from canthus.models.face.pose import similarity
from canthus.models.rgd import RayFace, RayModel, error_vector

ZOOM = 2
CONTRAST = 32.0
"""The standard deviation of grey levels that every face is brought to."""
VARIANTS, STRANGERS = 32, 64
_X, _Y = int(NOSE_PX[0]), int(NOSE_PX[1])
_DISC = np.s_[_Y - 45 : _Y + 45, _X - 40 : _X + 41]


def ray_face(
    frontal: Image, endocanthions_px: Floats, parallax: tuple[float, float] = (0, 0)
) -> RayFace:
    """From a frontal picture and points in it."""
    mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(frontal[_DISC]))
    gain = CONTRAST / (spread + 1)
    levelled = cv2.addWeighted(frontal, gain, frontal, 0, 128 - gain * mean, dtype=cv2.CV_8U)
    grey = cv2.resize(levelled, None, fx=ZOOM, fy=ZOOM)
    return RayFace(
        grey, (endocanthions_px + 0.5) * ZOOM - 0.5, (parallax[0] * ZOOM, parallax[1] * ZOOM)
    )


def variant(frontal: Image, endocanthions_px: Floats, rng: np.random.Generator) -> RayFace:
    """The face a little turned, under other light and blur, and with its corners less exact."""
    turn = cmath.rect(np.exp(rng.normal(0, 0.015)), rng.normal(0, 0.015))
    matrix = similarity(turn, complex(*NOSE_PX) * (1 - turn) + complex(*rng.normal(0, 0.7, 2)))
    image: Image = cv2.warpAffine(
        frontal.astype(np.float32), matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE
    )
    image *= np.exp(rng.normal(0, 0.25) * np.linspace(-1, 1, WIDTH, dtype=np.float32))
    image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 6)
    return ray_face(
        cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 3)),
        endocanthions_px + rng.normal(0, 0.5, (2, 2)),
    )


def variants(pictures: list[tuple[Image, Floats]], count: int = VARIANTS) -> list[RayFace]:
    """Of one person's frontal pictures, each with its endocanthions."""
    rng = np.random.default_rng(0)
    return [variant(*pictures[index % len(pictures)], rng) for index in range(count)]


def strangers(eigenfaces: Arrays) -> list[RayFace]:
    """Faces of nobody, drawn from the mean and the principal components of many."""
    rng = np.random.default_rng(0)
    faces = []
    for _ in range(STRANGERS):
        weights = rng.standard_normal(len(eigenfaces["face_modes"]), np.float32)
        small = eigenfaces["mean_face"] + np.tensordot(weights, eigenfaces["face_modes"], 1)
        corners = eigenfaces["mean_endocanthions_px"] + rng.normal(0, 1, (2, 2))
        faces.append(variant(cv2.resize(small, (WIDTH, HEIGHT)), corners, rng))
    return faces


def error_vectors(faces: list[RayFace], model: RayModel) -> Floats:
    return np.array([error_vector(face, model).ravel() for face in faces])
