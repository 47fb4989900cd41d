"""RBF support vector machines as plain arrays (section 4.1 of the first paper)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from canthus.models.arrays import Arrays, Floats
from canthus.models.embedding import distances

Entrant = TypeVar("Entrant")


@dataclass(frozen=True)
class Svm:
    support: Floats
    weights: Floats
    """Each support vector's alpha times its label."""
    bias: Floats
    gamma: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Svm":
        return cls(*(arrays[name] for name in cls.__dataclass_fields__))

    def __call__(self, points: Floats) -> Floats:
        """Eq. 4 for (n, dimensions) points: above zero on the positives' side."""
        kernel = np.exp(-self.gamma * distances(points, self.support) ** 2)
        return np.asarray(kernel @ self.weights + self.bias)


def fit_svm(positives: Floats, negatives: Floats, penalty: float = 1.0) -> Svm:
    from sklearn.svm import SVC

    points = np.vstack([positives, negatives])
    gamma = 1 / max(float(points.var(axis=0).sum()), 1e-9)
    labels = np.arange(len(points)) < len(positives)
    svc = SVC(C=penalty, gamma=gamma, class_weight="balanced").fit(points, labels)
    parts = svc.support_vectors_, svc.dual_coef_[0], svc.intercept_[0], gamma
    return Svm(*(np.array(part, np.float32) for part in parts))


def tournament(
    entrants: Sequence[Entrant], first_wins: Callable[[Entrant, Entrant], bool]
) -> Entrant:
    """The pairwise tree: q - 1 binary decisions leave one of q classes."""
    left = list(entrants)
    while len(left) > 1:
        winners = [
            a if first_wins(a, b) else b for a, b in zip(left[::2], left[1::2], strict=False)
        ]
        left = winners + left[2 * len(winners) :]
    return left[0]
