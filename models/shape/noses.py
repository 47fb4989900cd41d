"""Finds where a face may be among points in any pose: by curvature, then by the mean face."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from canthus.models.arrays import Floats, Ints
from canthus.models.compiled import compiled
from canthus.models.shape.meshes import Similarity
from canthus.models.shape.morphable import (
    CORE_MM,
    FIELD_CORNER_MM,
    FIELD_STEP_MM,
    IDENTITY_MODES,
    FaceModel,
)

SEARCH_MM = 6.0
"""The spacing of the points that `guess_faces` expects."""
SIZE_SLACK = 1.3
"""A face is found if the unit is right to within this factor."""

_CAP_MM = 22.0  # curvature is measured over a ball about as large as a nose
_LEAST_RISE_MM = 2.0
_PEAKS_APART_MM = 14.0
_MOST_PEAKS, _SHARPEST = 150, 12
_LEAST_PATCH, _FULL_PATCH = 60, 200
_ROLLS = 10
_BENDS = np.array([*range(8), IDENTITY_MODES, IDENTITY_MODES + 1])  # the model's largest modes
_BEND_COST = 0.004
_COVERED_MM = 8.0
_LEAST_MATCH = 0.45


@dataclass(frozen=True)
class Guess:
    """A place where the mean face fits."""

    to_face: Similarity
    match: float
    """From 0 to 1: how far the surface around the nose and the mean face lie on each other."""

    def repeats(self, other: Guess) -> bool:
        """Neighbouring peaks often settle into the same pose."""
        between = other.to_face.inverse().then(self.to_face)
        return bool(np.linalg.norm(between.shift) < 6 and np.trace(between.rotation) > 2.95)


def curvature_peaks(points_mm: Floats, tree: KDTree) -> tuple[Floats, Floats]:
    """The most sharply curved places, and the direction in which each one points.

    Mean curvature is read from how far a point stands off the centre of its neighbours, along
    their normal. That needs no mesh, no outward side, and little precision.
    """
    pairs = tree.query_pairs(_CAP_MM, output_type="ndarray")
    offsets, scatter = _neighbourhoods(points_mm, np.require(pairs, "i8", ["C", "W"]))
    curved = np.flatnonzero(np.linalg.norm(offsets, axis=1) > _LEAST_RISE_MM)
    normals = np.linalg.eigh(scatter[curved])[1][:, :, 0]
    rise = -np.sum(offsets[curved] * normals, axis=1)
    order = np.argsort(-np.abs(rise))[: np.sum(np.abs(rise) > _LEAST_RISE_MM)]
    order = order[_spread_out(points_mm[curved[order]])]
    return points_mm[curved[order]], normals[order] * np.sign(rise[order])[:, None]


def guess_faces(model: FaceModel, points_mm: Floats) -> list[Guess]:
    """Try every curvature peak as a nose tip, at every roll. The best matches come first."""
    if len(points_mm) < _LEAST_PATCH:
        return []
    tree = KDTree(points_mm, balanced_tree=False, compact_nodes=False)
    shuffle = np.random.default_rng(0)
    core = model.mean_mm[np.linalg.norm(model.mean_mm, axis=1) < CORE_MM][:150]
    face = np.hstack([model.mean_mm, model.normals, model.normal_modes_mm[:, _BENDS]])
    guesses = []
    for place, (tip, outward) in enumerate(zip(*curvature_peaks(points_mm, tree), strict=True)):
        near = tree.query_ball_point(tip, CORE_MM)
        if len(near) < _LEAST_PATCH:
            continue
        patch = points_mm[shuffle.permutation(near)[:_FULL_PATCH]] - tip
        # On a nose seen from the side the normal leans toward the camera, and the way out of the
        # patch leans away from it. The sharpest peaks are also tried between the two.
        starts = [outward, _unit(outward - _unit(patch.mean(axis=0)))][: 1 + (place < _SHARPEST)]
        rolls = (_best_roll(patch, start, model.nearest_vertex, face) for start in starts)
        match, matrix, shift = max(rolls, key=lambda roll: roll[0])
        if match < _LEAST_MATCH:
            continue
        scale = float(np.cbrt(np.linalg.det(matrix)))
        to_face = Similarity(matrix / scale, shift - matrix @ tip, scale)
        # A shoulder lies well on one cheek, but leaves the rest of the face bare.
        distances = tree.query(to_face.inverse()(core), distance_upper_bound=_COVERED_MM)[0]
        match *= float(np.isfinite(distances).mean()) ** 0.4
        if match >= _LEAST_MATCH:
            guesses.append(Guess(to_face, match))
    distinct: list[Guess] = []
    for guess in sorted(guesses, key=lambda guess: -guess.match):
        if not any(guess.repeats(other) for other in distinct):
            distinct.append(guess)
    return distinct


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector))


@compiled
def _neighbourhoods(points: Floats, pairs: Ints) -> tuple[Floats, Floats]:
    """Each point's offset to the mean of its neighbours, and their covariance."""
    offsets, scatter = np.zeros((len(points), 3)), np.zeros((len(points), 3, 3))
    counts, step = np.ones(len(points)), np.empty(3)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        counts[a] += 1
        counts[b] += 1
        for i in range(3):
            step[i] = points[b, i] - points[a, i]
            offsets[a, i] += step[i]
            offsets[b, i] -= step[i]
            for j in range(i + 1):
                scatter[a, i, j] += step[i] * step[j]
                scatter[b, i, j] += step[i] * step[j]
    for a in range(len(points)):
        for i in range(3):
            # Stray points have too few neighbours to have a curvature.
            offsets[a, i] = offsets[a, i] / counts[a] if counts[a] >= 8 else 0.0
            for j in range(i + 1):  # eigh reads the lower triangle only
                scatter[a, i, j] = scatter[a, i, j] / counts[a] - offsets[a, i] * offsets[a, j]
    return offsets, scatter


@compiled
def _spread_out(points: Floats) -> Ints:
    """Indices of the first points that keep their distance from all taken before them."""
    taken, count = np.empty(_MOST_PEAKS, np.int64), 0
    for index in range(len(points)):
        apart = count < _MOST_PEAKS
        for other in taken[:count]:
            square = 0.0
            for axis in range(3):
                square += (points[index, axis] - points[other, axis]) ** 2
            if square < _PEAKS_APART_MM**2:
                apart = False
                break
        if apart:
            taken[count] = index
            count += 1
    return taken[:count]


@compiled
def _best_roll(
    patch: Floats, outward: Floats, nearest: Ints, face: Floats
) -> tuple[float, Floats, Floats]:
    """Settle a few points at each roll about `outward`, then all of them at the best roll."""
    across = np.cross(outward, np.eye(3)[np.argmin(np.abs(outward))])
    across /= np.sqrt(np.sum(across**2))
    up = np.cross(outward, across)
    best, best_matrix, best_shift = -np.inf, np.eye(3), np.zeros(3)
    for roll in range(_ROLLS):
        cos, sin = np.cos(2 * np.pi * roll / _ROLLS), np.sin(2 * np.pi * roll / _ROLLS)
        matrix, shift = np.empty((3, 3)), np.zeros(3)
        for axis in range(3):
            matrix[0, axis] = cos * across[axis] + sin * up[axis]
            matrix[1, axis] = cos * up[axis] - sin * across[axis]
            matrix[2, axis] = outward[axis]
        match, rigid = 0.0, np.zeros(0)
        for tolerance in (25.0, 15.0, 10.0, 7.0, 5.0, 4.0):
            match = _settle(patch[:_LEAST_PATCH], matrix, shift, rigid, tolerance, nearest, face)
        if match > best:
            best, best_matrix, best_shift = match, matrix, shift
    bends = np.zeros(len(_BENDS))
    for tolerance in (6.0, 5.0, 4.0, 3.0, 3.0, 2.0, 2.0):
        best = _settle(patch, best_matrix, best_shift, bends, tolerance, nearest, face)
    return best, best_matrix, best_shift


@compiled
def _settle(
    patch: Floats,
    matrix: Floats,
    shift: Floats,
    bends: Floats,
    tolerance: float,
    nearest: Ints,
    face: Floats,
) -> float:
    """One point-to-plane step of `matrix`, `shift` and `bends`, in place. Returns the match.

    A row of `face` is a vertex, its normal, and how far each bend lifts it.
    """
    count = 7 + len(bends)
    system, row, p = np.zeros((count, count + 1)), np.empty(count + 1), np.empty(3)
    match = 0.0
    for index in range(len(patch)):
        cell = 0
        for i in range(3):
            p[i] = shift[i]
            for j in range(3):
                p[i] += matrix[i, j] * patch[index, j]
            along = (p[i] - FIELD_CORNER_MM[i]) / FIELD_STEP_MM + 0.5
            cell = cell * nearest.shape[i] + min(max(int(along), 0), nearest.shape[i] - 1)
        v = nearest.flat[cell]
        gap, square, row[6] = 0.0, 0.0, 0.0
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            gap += (p[i] - face[v, i]) * face[v, 3 + i]
            square += (p[i] - face[v, i]) ** 2
            row[i] = p[j] * face[v, 3 + k] - p[k] * face[v, 3 + j]
            row[3 + i] = face[v, 3 + i]
            row[6] += p[i] * face[v, 3 + i]
        aside = square - gap**2
        for i in range(len(bends)):
            gap -= bends[i] * face[v, 6 + i]
            row[7 + i] = -face[v, 6 + i]
        row[count] = -gap
        trust = 1 / (1 + (gap**2 + max(aside - 36, 0)) / tolerance**2)
        match += trust
        for i in range(count):
            for j in range(count + 1):
                system[i, j] += trust * trust * row[i] * row[j]
    # The peak is held near the nose tip, and the size near the one that was asked about.
    size = np.log(matrix[0, 0] ** 2 + matrix[0, 1] ** 2 + matrix[0, 2] ** 2) / 2
    stiffness = len(patch) * tolerance**2
    for i in range(3):
        system[i, i] += 2.0 * len(patch)
        system[3 + i, 3 + i] += 2e-4 * stiffness
        system[3 + i, count] -= 2e-4 * stiffness * shift[i]
    system[6, 6] += stiffness
    system[6, count] -= stiffness * size
    for i in range(len(bends)):
        system[7 + i, 7 + i] += _BEND_COST * stiffness
        system[7 + i, count] -= _BEND_COST * stiffness * bends[i]
    for i in range(count):  # Gauss-Jordan: LAPACK's overhead would be most of the search's time
        for j in range(count):
            if j != i:
                factor = system[j, i] / system[i, i]
                for k in range(i, count + 1):
                    system[j, k] -= factor * system[i, k]
    for i in range(count):
        row[i] = system[i, count] / system[i, i]
    _move(matrix, shift, row)
    bends += row[7:count]
    # Anything fits once it is shrunk or bent enough.
    return float(match / len(patch) - size**2 / 2 - _BEND_COST * np.sum(bends**2))


@compiled
def _move(matrix: Floats, shift: Floats, step: Floats) -> None:
    """Follow the map with a turn about each axis, a change of size and a shift."""
    for axis in range(3):
        cos, sin = np.cos(step[axis]), np.sin(step[axis])
        a, b = axis - 2, axis - 1
        for j in range(3):
            first, second = matrix[a, j], matrix[b, j]
            matrix[a, j], matrix[b, j] = cos * first - sin * second, sin * first + cos * second
        shift[a], shift[b] = cos * shift[a] - sin * shift[b], sin * shift[a] + cos * shift[b]
    growth = np.exp(min(max(step[6], -0.2), 0.2))
    matrix *= growth
    for axis in range(3):
        shift[axis] = growth * shift[axis] + step[3 + axis]
