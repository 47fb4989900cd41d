"""Fits how a face's condition is read, on photographs that are covered and turned over here."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from canthus.app.fitting.samples import PUPILS_RANGE_PX, Sample
from canthus.gallery.describe.describer import Describer, Observation
from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.face.condition import STATES
from canthus.models.face.degrade import degrade
from canthus.models.face.frames import Still
from canthus.models.face.pose import Face, average_face

COPIES = 900
"""Of each state but the clear one."""
ABOVE_RIDGE, STATE_FREEDOM = 0.1, 30.0
_MASK_MM = np.array(
    [[0, 16, -12], [-38, 6, -35], [-66, 2, -80], [-58, -50, -70], [-25, -82, -40], [0, -86, -28]]
)
"""The outline of a mask's left half, from the bridge of the nose to under the chin."""
_LENS_MM = np.array([32, 29, -18])

Seen = Sequence[tuple[Sample, Observation]]


def fit_condition(seen: Seen, describer: Describer, scenery: Sequence[Still]) -> Arrays:
    from sklearn.linear_model import LogisticRegression, Ridge

    clear = np.array([one.condition_features[:-1] for _, one in seen])
    above = Ridge(ABOVE_RIDGE).fit(clear, [sample.photo.above_deg for sample, _ in seen])
    spoilt = list(_spoilt([sample for sample, _ in seen], describer, scenery))
    states = LogisticRegression(C=STATE_FREEDOM, max_iter=300).fit(
        np.vstack([clear, [one.condition_features[:-1] for _, one in spoilt]]),
        [0] * len(clear) + [state for state, _ in spoilt],
    )
    return {
        "above_deg": np.append(above.coef_, above.intercept_).astype("f4"),
        "states": np.column_stack([states.coef_, states.intercept_]).astype("f4"),
    }


def _spoilt(
    samples: Sequence[Sample], describer: Describer, scenery: Sequence[Still]
) -> Iterator[tuple[int, Observation]]:
    """Each with its place in STATES, as the finder sees it when it expects an upright face."""
    rng, networks = np.random.default_rng(7), [c.name for c in describer.channels[1:]]
    photos = list({id(sample.photo): sample.photo for sample in samples}.values())
    shares = 1 / np.array([sum(p.person == other.person for other in photos) for p in photos])
    for state in np.repeat(range(1, len(STATES)), COPIES).tolist():
        photo = photos[rng.choice(len(photos), p=shares / shares.sum())]
        image, face = photo.frame.image, photo.face
        if STATES[state] == "not upright":
            image = np.ascontiguousarray(np.rot90(image, rng.choice([1, 2, 2, 3])))
            face = average_face(np.array(image.shape[1::-1]) / 2, face.pupils_px)
        else:
            outlines = _COVERINGS[STATES[state]](rng)
            cloth = _cloth(image, scenery, STATES[state] == "eyes covered", rng)
            image = _worn(image, face, outlines, cloth)
        pupils_px = min(face.pupils_px, np.exp(rng.uniform(*np.log(PUPILS_RANGE_PX))) * 1.3)
        frame, expected = degrade(Still.from_rgb(image), face, pupils_px, rng)
        if found := describer.finder.follow(frame, expected):
            yield state, describer.observe(frame, found, skip=networks)


def _mask(rng: np.random.Generator) -> list[Floats]:
    """Or a scarf, or a hand."""
    outline = np.vstack([_MASK_MM, _MASK_MM * (-1, 1, 1)])
    return [outline * (rng.uniform(0.8, 1.1), 1, 1) + rng.normal(0, 4, outline.shape)]


def _sunglasses(rng: np.random.Generator) -> list[Floats]:
    angles = np.linspace(0, 2 * np.pi, 16)
    round_ = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    lens = (
        np.sign(round_)
        * np.abs(round_) ** rng.uniform(0.5, 1)
        * rng.uniform((24, 15, 0), (32, 25, 0))
    )
    frame = np.array([[-70, 40, -30], [70, 40, -30], [70, 35, -30], [-70, 35, -30]])
    return [lens + _LENS_MM, lens + _LENS_MM * (-1, 1, 1), frame]


def _cap(rng: np.random.Generator) -> list[Floats]:
    """Pulled down to the eyebrows, or over them."""
    half = np.array([[0, 0, -10], [-60, -2, -35], [-85, 0, -90], [-70, 70, -90], [0, 100, -70]])
    outline = np.vstack([half, half * (-1, 1, 1)]) + (0, rng.uniform(38, 52), 0)
    return [outline + rng.normal(0, 2, outline.shape)]


_COVERINGS = {"mouth covered": _mask, "eyes covered": _sunglasses, "brow covered": _cap}


def _cloth(like: Image, scenery: Sequence[Still], dark: bool, rng: np.random.Generator) -> Image:
    """One colour, with more or less of a pattern or a reflection."""
    pattern = cv2.resize(scenery[int(rng.integers(len(scenery)))].image, like.shape[1::-1])
    colour = rng.uniform(0, 70 if dark else 255) * rng.uniform(0.6, 1, 3)
    return np.asarray(np.clip(colour + rng.uniform(0, 0.6) * (pattern - 128.0), 0, 255), np.uint8)


def _worn(image: Image, face: Face, outlines_mm: list[Floats], cloth: Image) -> Image:
    share = np.zeros(image.shape[:2], np.float32)
    for outline in outlines_mm:
        cv2.fillConvexPoly(share, cv2.convexHull(face.project(outline).astype(np.int32)), (1,))
    share = np.asarray(cv2.blur(share, (3, 3)), np.float32)
    return cv2.blendLinear(cloth, image, share, 1 - share)
