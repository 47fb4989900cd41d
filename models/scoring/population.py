"""Where the fitted population is thin, two strangers score higher against each other.

A network tells apart least the faces that it saw least. The population is therefore held as a
mixture: each component is the mean of several people. Two faces that lie near one thin component
have an `overlap`, and their score is lowered by a share that the calibration fits. A face's place
in the mixture is worked out for each comparison, and is neither stored nor reported.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from canthus.models.arrays import Arrays, Floats, Ints, Mask
from canthus.models.scoring.evidence import NETWORK
from canthus.models.scoring.whitening import unit

SHARPNESS = 25.0
"""Log odds for each unit of cosine. From 10 to 50 it makes little difference."""
FEWEST_MEMBERS = 2
THIN_SHARE = 0.2
"""A component with less than this share of the people is thin."""
FULL_OVERLAP = 0.35
"""Two faces that are this likely to lie in one thin component overlap in full. A centre is the
mean of a few people, so a face that is nearer still resembles one of them, not what they share."""
CHANNEL_WEIGHTS = {NETWORK: 0.5}
"""Any other counts in full. SFace's vectors hold the least of what is common to a component."""


@dataclass(frozen=True)
class Population:
    centres: dict[str, Floats]
    """For each channel, (components, size) unit vectors."""
    is_thin: Mask

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Population:
        return cls({k: v for k, v in arrays.items() if k != "is_thin"}, arrays["is_thin"])

    def arrays(self) -> Arrays:
        return {**self.centres, "is_thin": self.is_thin}

    def nearness(self, cosines: Mapping[str, Floats]) -> Floats:
        """(..., thin components) from 0 to 1, from each channel's cosines with the centres."""
        weights = [CHANNEL_WEIGHTS.get(name, 1.0) for name in cosines]
        mean = np.average(list(cosines.values()), axis=0, weights=weights)
        return np.asarray(softmax(SHARPNESS * mean, axis=-1)[..., self.is_thin])


def overlap(nearness: Floats, other: Floats) -> Floats:
    """From 0 to 1, for the (faces, thin components) nearness of some faces with one other's."""
    return np.asarray(np.minimum(nearness @ other / FULL_OVERLAP, 1))


def fit_population(people: Mapping[str, Floats], components: Ints) -> Population:
    """From each channel's (people, size) mean vectors, and the component of each person."""
    numbers, members = np.unique(components, return_counts=True)
    kept = members >= FEWEST_MEMBERS
    centres = {
        name: unit(np.array([vectors[components == n].mean(axis=0) for n in numbers[kept]]))
        for name, vectors in people.items()
    }
    return Population(centres, members[kept] < THIN_SHARE * len(components))
