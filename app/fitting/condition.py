"""Fits how a face's condition is read, on photographs that are covered, cut and turned over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.app.fitting.landmarks import error
from canthus.app.fitting.photos import Photo
from canthus.app.fitting.samples import PUPILS_RANGE_PX, Sample
from canthus.gallery.describe.describer import Describer, Observation
from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.face.condition import STATES
from canthus.models.face.degrade import SIDE_PUPILS, degrade
from canthus.models.face.frames import Still
from canthus.models.face.pose import Face, average_face
from canthus.models.face.sides import HALF_TURN_DEG

COPIES = 900
"""Of each state but the clear one, and of each way of cutting or misplacing."""
CUT_SHARE = 0.2
"""Of the covered copies, which are cut too, lest a cut be taken for a sign of a clear face."""
MARGINS_PUPILS = np.array([[0.25, 0.35, 0.25, 0.25], [0.7, 0.9, 0.7, 0.9]])
"""The least and most that a tight cut leaves beyond the five points: left, top, right, bottom."""
MISPLACED = 0.45
"""The points' mean error, in pupil distances, above which they are not on the face."""
CLEAR, MOUTH_COVERED, EYES_COVERED, BROW_COVERED, NOT_UPRIGHT = range(len(STATES))
ABOVE_RIDGE, STATE_FREEDOM = 0.1, 30.0
_MASK_MM = np.array(
    [[0, 16, -12], [-38, 6, -35], [-66, 2, -80], [-58, -50, -70], [-25, -82, -40], [0, -86, -28]]
)
"""The outline of a mask's left half, from the bridge of the nose to under the chin."""
_LENS_MM = np.array([32, 29, -18])

type Seen = Sequence[tuple[Sample, Observation]]
type Copy = tuple[int, Still, Face]
"""Its place in STATES, the picture, and where its face is."""


@dataclass(frozen=True)
class _Example:
    state: int
    photo: Photo
    frame: Still
    face: Face
    """Where the face truly is."""
    seen: Observation

    @property
    def label(self) -> int:
        is_missed = self.state == CLEAR and error(self.seen.face, self.face) > MISPLACED
        return NOT_UPRIGHT if is_missed else self.state

    @property
    def is_cut(self) -> bool:
        points = self.face.points_px
        room = np.append(points.min(axis=0), self.frame.grey.shape[::-1] - points.max(axis=0))
        return bool((room < MARGINS_PUPILS[1] * self.face.pupils_px).any())


def fit_condition(seen: Seen, describer: Describer, scenery: Sequence[Still]) -> Arrays:
    from sklearn.linear_model import LogisticRegression, Ridge

    rows = [_Example(CLEAR, s.photo, s.frame, s.face, one) for s, one in seen]
    rows += _spoilt([sample for sample, _ in seen], describer, scenery)
    features = np.array([row.seen.condition_features[:-1] for row in rows])
    labels = np.array([row.label for row in rows])
    above_deg = np.array([row.photo.above_deg for row in rows])
    above = Ridge(ABOVE_RIDGE).fit(features[labels == CLEAR], above_deg[labels == CLEAR])
    states, cut = (
        LogisticRegression(alpha=1 / STATE_FREEDOM, max_iter=300).fit(features, truth)
        for truth in (labels, [row.is_cut for row in rows])
    )
    return {
        "above_deg": np.append(above.coef_, above.intercept_).astype("f4"),
        "states": np.column_stack([states.coef_, states.intercept_]).astype("f4"),
        "cut": np.append(cut.coef_, cut.intercept_).astype("f4"),
    }


def _spoilt(
    samples: Sequence[Sample], describer: Describer, scenery: Sequence[Still]
) -> Iterator[_Example]:
    """Each copy as the finder sees it when it expects an upright face."""
    rng, networks = np.random.default_rng(7), [c.name for c in describer.channels[1:]]
    photos = list({id(sample.photo): sample.photo for sample in samples}.values())
    shares = 1 / np.array([sum(p.person == other.person for other in photos) for p in photos])
    for photo in (photos[n] for n in rng.choice(len(photos), COPIES, p=shares / shares.sum())):
        for state, frame, face in _copies(photo, scenery, rng):
            if found := describer.finder.follow(frame, face):
                seen = describer.observe(frame, found, skip=networks)
                yield _Example(state, photo, frame, face, seen)
        if abs(photo.face.yaw_deg) > HALF_TURN_DEG:  # only a side view is found in this way
            frame, face = _distant(photo.frame.image, photo.face, rng)
            seen = describer.observe(frame, _beside(face, rng), skip=networks)
            yield _Example(CLEAR, photo, frame, face, seen)


def _copies(photo: Photo, scenery: Sequence[Still], rng: np.random.Generator) -> Iterator[Copy]:
    image, face = photo.frame.image, photo.face
    yield CLEAR, *_cut(photo.frame, face, rng)
    yield CLEAR, *_cut(*_distant(image, face, rng), rng)
    side = int(rng.integers(4))
    state = MOUTH_COVERED if side == 3 else EYES_COVERED
    yield state, *_cut(*_distant(image, face, rng), rng, through=side)
    for state, covering in _COVERINGS.items():
        cloth = _cloth(image, scenery, state == EYES_COVERED, rng)
        worn = _distant(_worn(image, face, covering(rng), cloth), face, rng)
        yield state, *(_cut(*worn, rng) if rng.random() < CUT_SHARE else worn)
    turned = np.ascontiguousarray(np.rot90(image, rng.choice([1, 2, 2, 3])))
    expected = average_face(np.array(turned.shape[1::-1]) / 2, face.pupils_px)
    yield NOT_UPRIGHT, *_distant(turned, expected, rng)


def _distant(image: Image, face: Face, rng: np.random.Generator) -> tuple[Still, Face]:
    pupils_px = min(face.pupils_px, np.exp(rng.uniform(*np.log(PUPILS_RANGE_PX))) * 1.3)
    return degrade(Still.from_rgb(image), face, pupils_px, rng)


def _cut(
    frame: Still, face: Face, rng: np.random.Generator, through: int | None = None
) -> tuple[Still, Face]:
    """As a tight crop or the picture's edge leaves it. On the side `through`, points are lost."""
    margins = rng.uniform(*MARGINS_PUPILS)
    if through is not None or rng.random() < 0.4:  # an edge or a corner, and not all round
        margins[rng.permutation(4)[: rng.integers(2, 4)]] = SIDE_PUPILS
    if through is not None:
        margins[through] = -rng.uniform(0.1, 0.35)
    low = face.points_px.min(axis=0) - margins[:2] * face.pupils_px
    high = face.points_px.max(axis=0) + margins[2:] * face.pupils_px
    (left, top), (right, bottom) = np.maximum([low, high], 0).round().astype(int).tolist()
    part = np.ascontiguousarray(frame.image[top:bottom, left:right])
    return Still.from_rgb(part), Face(face.points_px - (left, top))


def _beside(face: Face, rng: np.random.Generator) -> Face:
    """As a finder errs on a side view: it takes the whole head for a face that is turned less."""
    centre_px = face.centre_px + face.pupils_px * rng.normal(0, 0.35, 2)
    return average_face(centre_px, face.pupils_px * rng.uniform(1, 1.9), rng.uniform(-45, 45))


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


_COVERINGS = {MOUTH_COVERED: _mask, EYES_COVERED: _sunglasses, BROW_COVERED: _cap}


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
