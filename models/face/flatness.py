"""Weighs how a face's patches have moved: as a picture's do, or as a head's.

Whatever a flat picture does is a homography. Paper also bends, but only one way at a time, as a
cylinder. A head is curved both ways, has a nose, and moves its own mouth, eyes and brows. Each of
the two is a linear model of the patches' shifts with a Gaussian prior, and the evidence is how much
better the head's fits. Lengths are in the pixels of `patches`, 30 between the pupils.
"""

import math

import cv2
import numpy as np
from scipy.linalg import block_diag

from canthus.models.arrays import Floats
from canthus.models.compiled import compiled
from canthus.models.face.patches import PLACES, PUPILS_PX, SIDE, Moves
from canthus.models.face.pose import Face, transform

FREE_PX, BEND_PX, WOBBLE_PX = 10.0, 0.13, 0.05
"""A picture's spreads, one pupil distance from the middle: the homography's terms, which
are as good as free, a cylinder's, and any other quadratic's."""
DEPTH_PX, EXPRESSION_PX = 2.0, 0.5
"""A head's spreads: the parallax of its whole shape, and each movement of a part."""
OUTLIER_DEVIATIONS = 4.0
"""A patch that is further than this from the best quadratic has no more say than at this."""
CREASES = 6
"""How many directions a cylinder's axis is tried in."""
_AFFINE, _QUADRATIC, _MODES = 6, 6, 10
_SMOOTH, _UNKNOWNS = _AFFINE + _QUADRATIC, _AFFINE + _QUADRATIC + _MODES


def _priors() -> tuple[list[Floats], Floats]:
    """Inverse covariances of the smooth unknowns under each picture, and of all under the head."""
    free = FREE_PX**2 * np.eye(_AFFINE)
    perspective = np.array([[1.0, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, 1]])
    flat = FREE_PX**2 * perspective.T @ perspective + WOBBLE_PX**2 * np.eye(_QUADRATIC)
    pictures = []
    for angle in np.arange(CREASES) * math.pi / CREASES:
        across = math.cos(angle) ** 2, math.sin(2 * angle), math.sin(angle) ** 2
        bent = flat + BEND_PX**2 * np.kron(np.eye(2), np.outer(across, across))
        pictures.append(np.linalg.inv(block_diag(free, bent)))
    modes = np.diag([DEPTH_PX**2] * 2 + [EXPRESSION_PX**2] * (_MODES - 2))
    return pictures, np.linalg.inv(block_diag(free, flat, modes))


_PICTURE_PRIORS, _HEAD_PRIOR = _priors()
_ANY_QUADRATIC = np.eye(_SMOOTH) / FREE_PX**2


def shift_fields(face: Face) -> Floats:
    """(patches, 2, unknowns): how each unknown of the two models shifts each patch of this face."""
    points = (transform(face.points_px, face.upright(SIDE, PUPILS_PX)) - (SIDE - 1) / 2) / PUPILS_PX
    left_eye, right_eye, _, left_corner, right_corner = points
    mouth = (left_corner + right_corner) / 2
    return _fields(PLACES, np.vstack([points, mouth, 0.3 * (left_eye + right_eye) + 0.4 * mouth]))


def life_evidence(fields: Floats, moves: Moves) -> float:
    """In standard deviations, nominally: neighbouring patches share pixels, and so their errors."""
    shifts, weights = moves.shifts_px, moves.weights
    shares = np.ones(len(shifts))
    products = _products(fields, shifts, weights, shares, _SMOOTH)
    _limit_outliers(fields, shifts, weights, _solved(products, _ANY_QUADRATIC), shares)
    products = _products(fields, shifts, weights, shares, _UNKNOWNS)
    as_head, *as_pictures = (
        float((solution := _solved(products, prior)) @ products[-1, : len(solution)])
        for prior in (_HEAD_PRIOR, *_PICTURE_PRIORS)
    )
    return math.sqrt(max(as_head - max(as_pictures), 0.0))


def nose_aside(face: Face) -> float:
    """How far the nose is off the line from between the eyes to the mouth, in eye distances.

    No affine map changes it, so on a picture it is only what the finder gets wrong.
    """
    left_eye, right_eye, tip, left_corner, right_corner = face.points_px @ (1, 1j)
    eyes = (left_eye + right_eye) / 2
    down = ((left_corner + right_corner) / 2 - eyes).conjugate()
    width = ((right_eye - left_eye) * down).imag
    return float(((tip - eyes) * down).imag / width) if width else 0.0


def _products(
    fields: Floats, shifts: Floats, weights: Floats, shares: Floats, count: int
) -> Floats:
    """The weighted products of so many fields and the shifts, which come last, with each other."""
    rows = _whitened(fields, shifts, weights, shares, count)
    return np.asarray(rows.T @ rows)


def _solved(products: Floats, prior: Floats) -> Floats:
    """The likeliest values of as many unknowns as the prior covers."""
    count = len(prior)
    normal = products[:count, :count] + prior
    return np.ravel(cv2.solve(normal, products[:count, -1:], flags=cv2.DECOMP_CHOLESKY)[1])


@compiled
def _bump(u: float, v: float, at: Floats, below: float, wide: float, high: float) -> float:
    return math.exp(-0.5 * (((u - at[0]) / wide) ** 2 + ((v - at[1] - below) / high) ** 2))


@compiled
def _fields(places: Floats, points: Floats) -> Floats:
    """The sizes are those of an average face's parts, in pupil distances."""
    left_eye, right_eye, tip, left_corner, right_corner, mouth, middle = points
    fields = np.zeros((len(places), 2, _UNKNOWNS))
    for patch in range(len(places)):
        u, v = places[patch]
        across, down = fields[patch]
        for term, value in enumerate((1.0, u, v)):
            across[term] = down[3 + term] = value
        for term, value in enumerate((u * u, u * v, v * v)):
            across[_AFFINE + term] = down[_AFFINE + 3 + term] = value
        nose = _bump(u, v, tip, -0.08, 0.22, 0.3)
        eyes = _bump(u, v, left_eye, 0.0, 0.25, 0.16) + _bump(u, v, right_eye, 0.0, 0.25, 0.16)
        brows = _bump(u, v, left_eye, -0.35, 0.3, 0.16) + _bump(u, v, right_eye, -0.35, 0.3, 0.16)
        rim = min((((u - middle[0]) / 1.1) ** 2 + ((v - middle[1]) / 1.5) ** 2) ** 2, 1.5)
        depth = nose + 0.3 * (_bump(u, v, mouth, 0.0, 0.3, 0.25) - eyes) - rim
        lips = _bump(u, v, mouth, 0.0, 0.4, 0.3) * math.tanh((v - mouth[1]) / 0.1)
        jaw = _bump(u, v, mouth, 0.35, 0.5, 0.3)
        left = _bump(u, v, left_corner, 0.0, 0.25, 0.25)
        right = _bump(u, v, right_corner, 0.0, 0.25, 0.25)
        smile_x, smile_y = right - left, -0.6 * (right + left)
        for mode, value in enumerate((depth, 0.0, nose, 0.0, eyes, 0.0, smile_x, 0.0, 0.0, 0.0)):
            across[_SMOOTH + mode] = value
        for mode, value in enumerate((0.0, depth, 0.0, nose, 0.0, eyes, smile_y, lips, jaw, brows)):
            down[_SMOOTH + mode] = value
    return fields


@compiled
def _whitened(
    fields: Floats, shifts: Floats, weights: Floats, shares: Floats, count: int
) -> Floats:
    """(2 * patches, count + 1): so many fields and then the shifts, in standard deviations."""
    rows = np.zeros((2 * len(shifts), count + 1))
    for patch in range(len(shifts)):
        xx, xy, yy = weights[patch]
        a = math.sqrt(xx * shares[patch] + 1e-9)  # the weight's Cholesky factor is [[a, b], [0, c]]
        b = xy * shares[patch] / a
        c = math.sqrt(max(yy * shares[patch] - b * b, 0.0))
        for column in range(count):
            rows[2 * patch, column] = a * fields[patch, 0, column] + b * fields[patch, 1, column]
            rows[2 * patch + 1, column] = c * fields[patch, 1, column]
        rows[2 * patch, count] = a * shifts[patch, 0] + b * shifts[patch, 1]
        rows[2 * patch + 1, count] = c * shifts[patch, 1]
    return rows


@compiled
def _limit_outliers(
    fields: Floats, shifts: Floats, weights: Floats, smooth: Floats, shares: Floats
) -> None:
    """Set the share of its weight that each patch keeps, given the best quadratic."""
    for patch in range(len(shifts)):
        (x, y), (xx, xy, yy) = shifts[patch], weights[patch]
        for term in range(_SMOOTH):
            x -= fields[patch, 0, term] * smooth[term]
            y -= fields[patch, 1, term] * smooth[term]
        square = xx * x * x + 2 * xy * x * y + yy * y * y
        shares[patch] = OUTLIER_DEVIATIONS / math.sqrt(max(square, OUTLIER_DEVIATIONS**2))
