"""Makes a good photo look as it would through a camera across the room."""

import cmath

import cv2
import numpy as np

from canthus.models.arrays import Image
from canthus.models.face.frames import Still, warp
from canthus.models.face.pose import Face, similarity

SIDE_PUPILS = 5.0
NIGHT_SHARE = 0.2


def degrade(
    photo: Still, face: Face, pupils_px: float, rng: np.random.Generator
) -> tuple[Still, Face]:
    """The face at another size, with other light, blur, noise and compression."""
    side = round(SIDE_PUPILS * pupils_px)
    turn = cmath.rect(pupils_px / face.pupils_px, rng.normal(0, 0.08))
    middle = complex(*(side / 2 + rng.uniform(-1, 1, 2)))
    matrix = similarity(turn, middle - turn * complex(*face.centre_px))
    image: Image = warp(photo, matrix, side, side, colour=True).astype(np.float32) / 255

    night = rng.random() < NIGHT_SHARE
    if night:  # infrared is nearest the red channel
        image = cv2.transform(image, np.tile(rng.dirichlet([5, 3, 1]), (3, 1)))
    ramp = np.linspace(-SIDE_PUPILS / 2, SIDE_PUPILS / 2, side, dtype=np.float32)
    across, down = rng.normal(0, (0.3, 0.15)).tolist()
    light = np.exp(across * np.tanh(2 * ramp) + down * np.tanh(ramp)[:, None])
    tint = np.exp(rng.normal(0, 0 if night else 0.04, 3)) * rng.uniform(0.5, 1.1) * 255
    image = (
        cv2.pow(image, float(np.exp(rng.normal(0, 0.15)))) * light[..., None] * tint.astype("f4")
    )
    blur_x, blur_y = 0.3 + rng.exponential(0.25, 2) + rng.uniform(0, 0.4)
    image = cv2.GaussianBlur(image, (0, 0), blur_x, sigmaY=blur_y)
    image += rng.standard_normal((side, side, 1), np.float32) * rng.uniform(0, 8 if night else 3)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(30, 90))]
    _, coded = cv2.imencode(".jpg", np.clip(image[..., ::-1], 0, 255).astype(np.uint8), quality)
    return Still.from_rgb(np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB))), face.moved(matrix)
