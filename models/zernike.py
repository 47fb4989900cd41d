"""Patch pseudo-Zernike moments: the second paper's features (Eq. 4 to 10)."""

from functools import cache
from math import factorial

import numpy as np
from numpy.typing import NDArray

from canthus.models.arrays import Floats

PATCH, ORDER = 16, 5


def radial_polynomial(n: int, m: int, radius: Floats) -> Floats:
    """Eq. 6 and 7. The last factor of the denominator is (n + |m| + 1 - s)!."""
    m, total = abs(m), np.zeros_like(radius)
    for s in range(n - m + 1):
        below = factorial(s) * factorial(n - m - s) * factorial(n + m + 1 - s)
        total += (-1) ** s * factorial(2 * n + 1 - s) / below * radius ** (n - s)
    return total


def polynomial(n: int, m: int, x: Floats, y: Floats) -> NDArray[np.complex128]:
    """Eq. 5, and zero outside the unit disc."""
    radius = np.hypot(x, y)
    value = radial_polynomial(n, m, radius) * np.exp(1j * m * np.arctan2(y, x))
    return np.asarray(value * (radius <= 1), np.complex128)


@cache
def _basis(patch: int, order: int) -> NDArray[np.complex64]:
    """(pixels, moments): Eq. 4 as a sum over a patch that spans the unit disc."""
    y, x = (np.mgrid[:patch, :patch] + 0.5) * 2 / patch - 1
    columns = [
        (n + 1) / np.pi * polynomial(n, m, x, y).conj().ravel() * (2 / patch) ** 2
        for n in range(order + 1)
        for m in range(n + 1)
    ]
    return np.column_stack(columns).astype(np.complex64)


def patches(picture: Floats, patch: int = PATCH) -> Floats:
    """A square picture, grey or with channels, as (patches, channels, pixels) in row order."""
    count = len(picture) // patch
    tiles = picture.reshape(count, patch, count, patch, -1).transpose(0, 2, 4, 1, 3)
    return tiles.reshape(count**2, -1, patch**2).astype(np.float32)


def patch_moments(picture: Floats, patch: int = PATCH, order: int = ORDER) -> Floats:
    """Eq. 8 and 9: (patches, magnitudes), for 0 <= m <= n <= order in each channel."""
    tiles = patches(picture, patch)
    moments = tiles.reshape(-1, patch**2) @ _basis(patch, order)
    return np.asarray(np.abs(moments).reshape(len(tiles), -1))


def patch_squares(models: Floats, probe: Floats) -> Floats:
    """(models, patches) squared distances, from (models, patches, magnitudes) moments."""
    difference = models - probe
    return np.asarray(np.einsum("mpk,mpk->mp", difference, difference))


def weighted_distances(squares: Floats, weights: Floats) -> Floats:
    """Eq. 10, with the probe's (patches,) weights."""
    return np.asarray(np.sqrt(squares @ weights**2))


def robust_distances(squares: Floats, weights: Floats) -> Floats:
    """Eq. 10 as a mean of roots, so that a smile's few patches cannot outweigh all the rest.

    The (models, patches) weights are both faces' together. A patch's moments suffer from even a
    small hole, hence their high power. A model gains nothing by its own holes.
    """
    trust = weights**4 + 1e-9
    return np.asarray((np.sum(np.sqrt(np.sqrt(squares)) * trust, axis=1) / trust.sum(axis=1)) ** 2)
