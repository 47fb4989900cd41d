"""Lays one picture of a face over another, and measures how far each small patch is still off.

Positions are in a crop's own pixels, in which every face is level and of one size. A warp is a
(2, 6) array: for x and for y, the shift as a quadratic of the position (1, u, v, uu, uv, vv), with
u and v in pupil distances from the crop's middle.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from canthus.models.arrays import Floats
from canthus.models.compiled import compiled
from canthus.models.face.frames import Frame, warp
from canthus.models.face.pose import Face, invert, transform

SIDE, PUPILS_PX = 96, 30.0
CELL = 6
"""A patch is two cells square, so neighbours overlap by half."""
REACH_PUPILS = (1.17, 1.3)
"""Patches lie within this oval, inside the head: a print that is cut out shows no more."""
FINE_BLUR, BROAD_BLUR, CONTRAST_BLUR = 0.7, 2.2, 2.0
"""Detail is what lies between the first two. Shading and glare are mostly broader."""
NOISE_LEVELS = 1.0
"""Contrast of about this many grey levels is not amplified."""
LEAST_LIKENESS = 0.6
"""A patch that correlates less is hidden, or shows something else."""
FARTHEST_PX = 3.0
"""So does one that seems to be this far from where the warp puts it."""
MOST_ROUNDS, SETTLED_PX = 3, 0.7
"""Alignment stops at a step this short, over which a linear model of the picture holds."""
ALIGNING_MISFIT, ALIGNING_DAMPING = 0.02, 0.05
"""Keep one perfect patch from deciding the warp, and a blank picture from moving it at all."""
NOISE_SCALE, BY_MISFIT, BY_CONTRAST, BY_GAIN, BY_SIZE = 0.12, 0.9, -0.63, 0.8, -0.5
"""How the variance of a patch's shift follows each. Fitted to simulated prints, by likelihood."""
LEAST_MISFIT, LEAST_ERROR_PX = 0.003, 0.03
"""No patch is trusted beyond these."""


def _oval(side: int) -> Floats:
    """(patches, 2) middles of the patches of a crop of this side, in its pixels."""
    steps = np.arange(CELL, side, CELL, dtype=float)
    middles = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = (middles - side / 2) * SIDE / side / PUPILS_PX
    return np.asarray(middles[((offsets / REACH_PUPILS) ** 2).sum(axis=1) <= 1])


_ONE = np.uint32(1)
"""Unsigned indices spare numba the test for negative ones."""
_FINE, _COARSE = _oval(SIDE), _oval(SIDE // 2)
PLACES = (_FINE - SIDE / 2) / PUPILS_PX
"""(patches, 2) u and v of each patch."""


@dataclass(frozen=True)
class Crop:
    """The detail of a face, with its contrast evened out."""

    face: Face
    fine: Floats
    coarse: Floats
    """At half the size, as is `contrast`."""
    contrast: Floats
    """In grey levels, before it was evened out."""

    @classmethod
    def of(cls, frame: Frame, face: Face) -> Crop:
        grey = warp(frame, face.upright(SIDE, PUPILS_PX), SIDE, SIDE).astype(np.float32)
        broad = _blurred(grey, BROAD_BLUR)
        fine = _blurred(grey, FINE_BLUR) - broad
        contrast = np.sqrt(_blurred(_halved(fine * fine), CONTRAST_BLUR) + NOISE_LEVELS**2)
        coarse = (half := _halved(broad)) - _blurred(half, 2.5)
        coarse /= np.sqrt(_blurred(coarse * coarse, 3.0) + NOISE_LEVELS**2)
        return cls(face, fine / cv2.resize(contrast, (SIDE, SIDE)), coarse, contrast)


@dataclass(frozen=True)
class Moves:
    """Where each patch of one crop is in another."""

    warp: Floats
    """The one that fits the whole face best."""
    shifts_px: Floats
    """(patches, 2), the warp included."""
    weights: Floats
    """(patches, 3): xx, xy and yy of the inverse of each shift's covariance. 0 if not found."""
    likeness: Floats
    """(patches,) correlations."""

    @property
    def misfit(self) -> float:
        """How unlike the typical patch still is, from 0."""
        return 1 - float(np.sort(self.likeness)[len(self.likeness) // 2])

    @property
    def leftover_px(self) -> Floats:
        """(patches, 2) shifts that the warp does not explain. 0 for a patch that was not found."""
        u, v = PLACES.T
        fitted = np.column_stack([u**0, u, v, u * u, u * v, v * v]) @ self.warp.T
        return np.asarray((self.shifts_px - fitted) * (self.weights[:, :1] > 0))

    @property
    def found_share(self) -> float:
        return int(np.count_nonzero(self.weights[:, 0])) / len(self.weights)


def to_frame(face: Face, places: Floats) -> Floats:
    """(n, 2) u and v in that face's crop, as pixels of its frame."""
    return transform(places * PUPILS_PX + (SIDE - 1) / 2, invert(face.upright(SIDE, PUPILS_PX)))


def find_moves(first: Crop, second: Crop) -> Moves:
    """The two faces' points must agree to about a quarter of a pupil distance."""
    size = min(first.face.pupils_px, second.face.pupils_px, 2 * PUPILS_PX) / PUPILS_PX
    fitted = np.zeros((2, 6))
    _align(first.coarse, second.coarse, _COARSE, fitted, 3)
    moves = _align(first.fine, second.fine, _FINE, fitted, 6)
    shifts_px, weights = _weigh(moves, first.contrast, second.contrast, _FINE, fitted, size)
    return Moves(fitted, shifts_px, weights, moves[:, 5])


def _align(first: Floats, second: Floats, middles: Floats, warp: Floats, terms: int) -> Floats:
    """Improve so many of the warp's terms, in place. Returns `_measure` under the result."""
    side = len(first)
    for _ in range(MOST_ROUNDS):
        moves, step = _measure(first, second, middles, warp), np.zeros((2, terms))
        for doubt in (0.0, 1.0):
            normal, right = _normal_equations(moves, middles, side, step, doubt)
            cv2.solve(normal, right, step.reshape(-1, 1), cv2.DECOMP_CHOLESKY)
        _advance(warp, step, moves, middles, side)
        if cv2.norm(step) < SETTLED_PX:
            break
    return moves


def _blurred(picture: Floats, sigma: float) -> Floats:
    side = 2 * round(2.3 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(picture, (side, side), sigma), np.float32)


def _halved(picture: Floats) -> Floats:
    return np.asarray(cv2.resize(picture, (SIDE // 2,) * 2), np.float32)


@compiled
def _terms(x: float, y: float, side: int) -> tuple[float, float, float, float, float, float]:
    u, v = (x - side / 2) * SIDE / side / PUPILS_PX, (y - side / 2) * SIDE / side / PUPILS_PX
    return 1.0, u, v, u * u, u * v, v * v


@compiled
def _shift(warp: Floats, x: float, y: float, side: int) -> tuple[float, float]:
    """In the pixels of a picture of this side."""
    terms, across, down = _terms(x, y, side), 0.0, 0.0
    for term in range(6):
        across, down = across + warp[0, term] * terms[term], down + warp[1, term] * terms[term]
    return across * side / SIDE, down * side / SIDE


@compiled
def _resample(picture: Floats, warp: Floats, rim: int) -> Floats:
    """All but so many pixels at the edges. Along a row the warp is a parabola."""
    side = len(picture)
    result, last = np.zeros((side, side), np.float32), np.float32(side - 1.001)
    xs, ys, flat = np.empty(side, np.float32), np.empty(side, np.float32), picture.ravel()
    for row in range(rim, side - rim):
        x0, y0 = _shift(warp, 0.5, row + 0.5, side)
        x1, y1 = _shift(warp, 1.5, row + 0.5, side)
        x2, y2 = _shift(warp, 2.5, row + 0.5, side)
        bend_x, bend_y = (x2 - 2 * x1 + x0) / 2, (y2 - 2 * y1 + y0) / 2
        for at in range(side):
            xs[at] = x0 + at * (1 + x1 - x0 + (at - 1) * bend_x)
            ys[at] = row + y0 + at * (y1 - y0 + (at - 1) * bend_y)
        for column in range(np.uint32(rim), np.uint32(side - rim)):
            x, y = xs[column], ys[column]
            x, y = (last if x > last else x), (last if y > last else y)
            x, y = (x if x > 0 else np.float32(0)), (y if y > 0 else np.float32(0))
            left, top = np.uint32(x), np.uint32(y)
            right, below = x - np.float32(left), y - np.float32(top)
            upper, lower = top * np.uint32(side) + left, (top + _ONE) * np.uint32(side) + left
            a = flat[upper] + right * (flat[upper + _ONE] - flat[upper])
            b = flat[lower] + right * (flat[lower + _ONE] - flat[lower])
            result[row, column] = a + below * (b - a)
    return result


@compiled
def _measure(first: Floats, unwarped: Floats, middles: Floats, warp: Floats) -> Floats:
    """One step of Lucas and Kanade for each patch, after the warp.

    Returns (patches, 6): the shift, the gradients' xx, xy and yy, and the likeness after the shift.
    """
    side, rim = len(first), max(1, int(middles[0, 1]) - CELL)
    second = _resample(unwarped, warp, rim - 1)
    sums = np.zeros((side // CELL, 7, side), np.float32)
    for row in range(rim, side - rim):
        into = sums[row // CELL]
        for column in range(side - 2):
            x = first[row, column + 2] - first[row, column]
            x = (x + second[row, column + 2] - second[row, column]) * np.float32(0.25)
            y = first[row + 1, column + 1] - first[row - 1, column + 1]
            y = (y + second[row + 1, column + 1] - second[row - 1, column + 1]) * np.float32(0.25)
            a, b = first[row, column + 1], second[row, column + 1]
            into[0, column + 1] += x * x
            into[1, column + 1] += x * y
            into[2, column + 1] += y * y
            into[3, column + 1] += x * (a - b)
            into[4, column + 1] += y * (a - b)
            into[5, column + 1] += (a - b) * (a - b)
            into[6, column + 1] += a * a + b * b
    moves, total = np.zeros((len(middles), 6)), np.zeros(7)
    for patch in range(len(middles)):
        left, band = int(middles[patch, 0]) - CELL, int(middles[patch, 1]) // CELL
        for kind in range(7):
            value = np.float32(0)
            for column in range(2 * CELL):
                value += sums[band - 1, kind, left + column] + sums[band, kind, left + column]
            total[kind] = value
        xx, xy, yy, xe, ye, error, energy = total
        damping, energy = 0.01 * (xx + yy) + 1e-6, energy + 1e-6
        determinant = (xx + damping) * (yy + damping) - xy * xy
        across = ((yy + damping) * xe - xy * ye) / determinant
        down = ((xx + damping) * ye - xy * xe) / determinant
        likeness = 1 - (error - across * xe - down * ye) / energy
        xx, xy, yy = 2 * xx / energy, 2 * xy / energy, 2 * yy / energy
        for kind, measured in enumerate((across, down, xx, xy, yy, likeness)):
            moves[patch, kind] = measured
    return moves


@compiled
def _normal_equations(
    moves: Floats, middles: Floats, side: int, step: Floats, doubt: float
) -> tuple[Floats, Floats]:
    """For a (2, terms) step of the warp. By `doubt`, patches that are off `step` count less."""
    terms = step.shape[1]
    normal, right = np.zeros((2 * terms, 2 * terms)), np.zeros((2 * terms, 1))
    for patch in range(len(middles)):
        across, down, xx, xy, yy, likeness = moves[patch]
        basis = _terms(middles[patch, 0], middles[patch, 1], side)
        x, y = across, down
        for i in range(terms):
            x, y = x - step[0, i] * basis[i], y - step[1, i] * basis[i]
        off = doubt * (xx * x * x + 2 * xy * x * y + yy * y * y)
        weight = max(likeness, 0.0) ** 2 / (1 + ALIGNING_MISFIT - likeness + off)
        for i in range(terms):
            right[i, 0] += weight * basis[i] * (xx * across + xy * down)
            right[terms + i, 0] += weight * basis[i] * (xy * across + yy * down)
            for j in range(terms):
                product = weight * basis[i] * basis[j]
                normal[i, j] += product * xx
                normal[i, terms + j] += product * xy
                normal[terms + i, j] += product * xy
                normal[terms + i, terms + j] += product * yy
    for i in range(2 * terms):
        normal[i, i] += ALIGNING_DAMPING
    return normal, right


@compiled
def _advance(warp: Floats, step: Floats, moves: Floats, middles: Floats, side: int) -> None:
    """Add a step to the warp, and take it out of the patches' shifts."""
    for term in range(step.shape[1]):
        for axis in range(2):
            warp[axis, term] += step[axis, term] * SIDE / side
            for patch in range(len(middles)):
                basis = _terms(middles[patch, 0], middles[patch, 1], side)
                moves[patch, axis] -= step[axis, term] * basis[term]


@compiled
def _weigh(
    moves: Floats, first: Floats, second: Floats, middles: Floats, warp: Floats, size: float
) -> tuple[Floats, Floats]:
    """Each patch's whole shift and its weight, given both crops' contrast."""
    count = len(middles)
    shifts, weights = np.zeros((count, 2)), np.zeros((count, 3))
    gains, least, mean_gain = np.zeros(count), np.zeros(count), 0.0
    for patch in range(count):
        x, y = middles[patch]
        across, down = _shift(warp, x, y, SIDE)
        shifts[patch, 0], shifts[patch, 1] = across + moves[patch, 0], down + moves[patch, 1]
        column, row = min(max(x + across, 0), SIDE - 1), min(max(y + down, 0), SIDE - 1)
        a, b = first[int(y / 2), int(x / 2)], second[int(row / 2), int(column / 2)]
        gains[patch], least[patch] = np.log(b / a), min(a, b)
        mean_gain += gains[patch] / count
    for patch in range(count):
        across, down, xx, xy, yy, likeness = moves[patch]
        if likeness < LEAST_LIKENESS or across**2 + down**2 > FARTHEST_PX**2:
            continue
        misfit = (1 - likeness**2 + LEAST_MISFIT) / likeness**2
        variance = NOISE_SCALE * misfit**BY_MISFIT * least[patch] ** BY_CONTRAST * size**BY_SIZE
        variance *= np.exp(BY_GAIN * np.sqrt(abs(gains[patch] - mean_gain)))
        xx, xy, yy, floor = xx / variance, xy / variance, yy / variance, LEAST_ERROR_PX**2
        determinant = xx * yy - xy * xy
        scale = 1 + floor * (xx + yy) + floor * floor * determinant
        weights[patch, 0] = (xx + floor * determinant) / scale
        weights[patch, 1] = xy / scale
        weights[patch, 2] = (yy + floor * determinant) / scale
    return shifts, weights
