"""RBF support vector machines as plain arrays (section 4.1 of the first paper)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.models.arrays import Arrays, Floats
from canthus.models.embedding import distances

_TOLERANCE = 1e-4
"""Of the solver. Scores run from -1 to 1, so what is left is far below their noise."""


@dataclass(frozen=True)
class Svm:
    support: Floats
    weights: Floats
    """Each support vector's alpha times its label."""
    bias: Floats
    gamma: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Svm:
        return cls(*(arrays[name] for name in cls.__dataclass_fields__))

    def __call__(self, points: Floats) -> Floats:
        """Eq. 4 for (n, dimensions) points: above zero on the positives' side."""
        kernel = np.exp(-self.gamma * distances(points, self.support) ** 2)
        return np.asarray(kernel @ self.weights + self.bias)


def fit_svm(positives: Floats, negatives: Floats, penalty: float = 1.0) -> Svm:
    """Both classes weigh the same in all. OpenCV solves it: scikit-learn takes 0.6 s to load."""
    points = np.vstack([positives, negatives]).astype(np.float32)
    gamma = 1 / max(float(points.var(axis=0).sum()), 1e-9)
    counts = np.array([len(positives), len(negatives)])
    solver = cv2.ml.SVM.create()
    solver.setKernel(cv2.ml.SVM_RBF)
    solver.setGamma(gamma)
    solver.setC(penalty)
    solver.setClassWeights(len(points) / (2 * counts))
    solver.setTermCriteria((cv2.TERM_CRITERIA_EPS, 0, _TOLERANCE))
    # OpenCV's decision function is positive for the class with the lower label.
    solver.train(points, cv2.ml.ROW_SAMPLE, np.repeat(np.array([0, 1], np.int32), counts))
    offset, weights, rows = solver.getDecisionFunction(0)
    parts = solver.getSupportVectors()[rows.ravel().astype(int)], weights.ravel(), -offset, gamma
    return Svm(*(np.array(part, np.float32) for part in parts))


def tournament[Entrant](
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
