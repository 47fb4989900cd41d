"""W: shrinks the directions in which pictures of one person differ."""

from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.face.pose import Face

BETWEEN_DIRECTIONS, BETWEEN_SHARE = 10, 0.5
"""So many of the main differences between people count, by this share, as variation too. What
most people differ in, such as a beard, says less than its size suggests. The lesser differences
are particular to the people who were fitted on."""
SMALL_PX = 16.0


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def view_terms(face: Face, detail_px: float) -> Floats:
    """What a kind of view adds to everyone's vector is taken as linear in these."""
    yaw, small = abs(face.yaw_deg) / 60, min(SMALL_PX / detail_px, 1.5)
    pitch = min(max(face.view[1], -0.5), 0.5)
    return np.array([1, yaw, yaw**2, small, small**2, yaw * small, pitch], np.float32)


@dataclass(frozen=True)
class Whitening:
    view_means: Floats
    """(view terms, size)."""
    directions: Floats
    """(directions, size), orthonormal."""
    shrinkage: Floats
    """(directions,) the share of each that is taken out."""
    usual_length: Floats
    """Of a raw vector. A network's embedding is longer when it sees the face well."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Whitening:
        return cls(*(arrays[name] for name in cls.__dataclass_fields__))

    def __call__(self, raw: Floats, terms: Floats) -> Floats:
        """(..., size) vectors for comparing by angle, about 1 long when the raw ones are usual."""
        centred = unit(raw) - terms @ self.view_means
        shrunk = centred - (centred @ self.directions.T * self.shrinkage) @ self.directions
        strength = np.linalg.norm(raw, axis=-1, keepdims=True) / self.usual_length
        return np.asarray(unit(shrunk) * strength, np.float32)


def fit_whitening(
    raw: Floats, terms: Floats, people: Ints, directions: int, floor: float
) -> Whitening:
    """From (looks, size) raw vectors. Variation below `floor` times the mean is left alone."""
    from sklearn.utils.extmath import randomized_svd

    _, person, looks = np.unique(people, return_inverse=True, return_counts=True)
    weights = (looks[person, None] ** -0.25).astype(np.float32)  # lest the much-pictured rule
    weighted = terms * weights
    ridge = 1e-4 * np.eye(terms.shape[1], dtype=np.float32) * (weights**2).sum()
    means = np.linalg.solve(weighted.T @ weighted + ridge, weighted.T @ (unit(raw) * weights))
    spread = unit(unit(raw) - terms @ means)
    own = np.array([spread[person == index].mean(axis=0) for index in range(len(looks))])
    sizes = np.sqrt(np.bincount(person, weights[:, 0] ** 2))[:, None]
    main = np.linalg.svd(own * sizes, full_matrices=False)[2][:BETWEEN_DIRECTIONS]
    spread -= (own - BETWEEN_SHARE * own @ main.T @ main)[person].astype(np.float32)
    directions = min(directions, *spread.shape)
    _, sizes, axes = randomized_svd(spread * weights, directions, n_iter=2, random_state=0)
    variance = sizes**2 + floor * ((spread * weights) ** 2).sum() / raw.shape[1]
    usual = np.median(np.linalg.norm(raw, axis=1))
    return Whitening(means, axes, 1 - np.sqrt(variance[-1] / variance), np.array(usual))
