"""Finds where a face may be among points in any pose: by curvature, then by the mean face."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from canthus.models.arrays import Floats, Ints
from canthus.models.compiled import compiled
from canthus.models.meshes import Similarity
from canthus.models.morphable import CORE_MM, FIELD_CORNER_MM, FIELD_STEP_MM, FaceModel

SEARCH_MM = 6.0
"""The spacing of the points that `guess_faces` expects."""
SIZE_SLACK = 1.3
"""A face is found if the unit is right to within this factor."""

_CAP_MM = 22.0  # curvature is measured over a ball about as large as a nose
_LEAST_RISE_MM = 2.0
_PEAKS_APART_MM = 14.0
_MOST_PEAKS = 150
_LEAST_PATCH, _FULL_PATCH = 60, 200
_ROLLS = 10
_LEAST_MATCH = 0.55


@dataclass(frozen=True)
class Guess:
    """A place where the mean face fits."""

    to_face: Similarity
    match: float
    """From 0 to 1: how much of the surface around the nose lies on the mean face."""


def curvature_peaks(points_mm: Floats, tree: KDTree) -> tuple[Floats, Floats]:
    """The most sharply curved places, and the direction in which each one points.

    Mean curvature is read from how far a point stands off the centre of its neighbours, along
    their normal. That needs no mesh, no outward side, and little precision.
    """
    pairs = tree.query_pairs(_CAP_MM, output_type="ndarray")
    offsets, scatter = _neighbourhoods(points_mm, np.require(pairs, "i8", "CW"))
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
    guesses = []
    for tip, outward in zip(*curvature_peaks(points_mm, tree), strict=True):
        near = tree.query_ball_point(tip, CORE_MM)
        if len(near) < _LEAST_PATCH:
            continue
        patch = points_mm[shuffle.permutation(near)[:_FULL_PATCH]] - tip
        match, matrix, shift = _best_roll(
            patch, outward, model.nearest_vertex, model.mean_mm, model.normals
        )
        match *= min(1, len(near) / _FULL_PATCH) ** 0.25
        if match > _LEAST_MATCH:
            scale = float(np.cbrt(np.linalg.det(matrix)))
            guesses.append(Guess(Similarity(matrix / scale, shift - matrix @ tip, scale), match))
    return sorted(guesses, key=lambda guess: -guess.match)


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
    patch: Floats, outward: Floats, nearest: Ints, mean: Floats, normals: Floats
) -> tuple[float, Floats, Floats]:
    """Settle a few points at each roll about `outward`, then all of them at the best roll."""
    across = np.cross(outward, np.eye(3)[np.argmin(np.abs(outward))])
    across /= np.sqrt(np.sum(across**2))
    up = np.cross(outward, across)
    best, best_matrix, best_shift = -1.0, np.eye(3), np.zeros(3)
    for roll in range(_ROLLS):
        cos, sin = np.cos(2 * np.pi * roll / _ROLLS), np.sin(2 * np.pi * roll / _ROLLS)
        matrix, shift = np.empty((3, 3)), np.zeros(3)
        for axis in range(3):
            matrix[0, axis] = cos * across[axis] + sin * up[axis]
            matrix[1, axis] = cos * up[axis] - sin * across[axis]
            matrix[2, axis] = outward[axis]
        match = 0.0
        for tolerance in (25.0, 18.0, 12.0, 8.0, 6.0, 4.0, 3.0):
            match = _settle(patch[:_LEAST_PATCH], matrix, shift, tolerance, nearest, mean, normals)
        if match > best:
            best, best_matrix, best_shift = match, matrix, shift
    for tolerance in (6.0, 5.0, 4.0, 4.0, 3.0, 3.0, 3.0):
        best = _settle(patch, best_matrix, best_shift, tolerance, nearest, mean, normals)
    return best, best_matrix, best_shift


@compiled
def _settle(
    patch: Floats,
    matrix: Floats,
    shift: Floats,
    tolerance: float,
    nearest: Ints,
    mean: Floats,
    normals: Floats,
) -> float:
    """One point-to-plane step of `matrix` and `shift`, in place. Returns the match before it."""
    system, row, p = np.zeros((7, 8)), np.empty(8), np.empty(3)
    match = 0.0
    for index in range(len(patch)):
        cell = 0
        for i in range(3):
            p[i] = shift[i]
            for j in range(3):
                p[i] += matrix[i, j] * patch[index, j]
            along = (p[i] - FIELD_CORNER_MM[i]) / FIELD_STEP_MM + 0.5
            cell = cell * nearest.shape[i] + min(max(int(along), 0), nearest.shape[i] - 1)
        vertex = nearest.flat[cell]
        gap, square, row[6] = 0.0, 0.0, 0.0
        for i in range(3):
            gap += (p[i] - mean[vertex, i]) * normals[vertex, i]
            square += (p[i] - mean[vertex, i]) ** 2
            row[i] = p[i - 2] * normals[vertex, i - 1] - p[i - 1] * normals[vertex, i - 2]
            row[3 + i] = normals[vertex, i]
            row[6] += p[i] * normals[vertex, i]
        row[7] = -gap
        trust = 1 / (1 + max(gap**2, square - 36) / tolerance**2)
        match += trust
        for i in range(7):
            for j in range(8):
                system[i, j] += trust * trust * row[i] * row[j]
    # The peak is held near the nose tip, and the size near the one that was asked about.
    size = np.log(matrix[0, 0] ** 2 + matrix[0, 1] ** 2 + matrix[0, 2] ** 2) / 2
    stiffness = len(patch) * tolerance**2
    for i in range(3):
        system[i, i] += 2.0 * len(patch)
        system[3 + i, 3 + i] += 2e-4 * stiffness
        system[3 + i, 7] -= 2e-4 * stiffness * shift[i]
    system[6, 6] += 2.0 * stiffness
    system[6, 7] -= 2.0 * stiffness * size
    for i in range(7):  # Gauss-Jordan: LAPACK's overhead would be most of the search's time
        for j in range(7):
            if j != i:
                factor = system[j, i] / system[i, i]
                for k in range(i, 8):
                    system[j, k] -= factor * system[i, k]
    for i in range(7):
        row[i] = system[i, 7] / system[i, i]
    _move(matrix, shift, row)
    return float(match / len(patch) - size**2 / 2)  # anything fits once it is shrunk enough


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
