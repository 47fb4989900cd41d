"""Compares the looks at one face with templates. Recognition, enrolment and fitting all do it here.

A template has a row for each pose in which a person was seen. Rows are kept as bytes and a scale,
which loses nothing that a comparison can notice, since a large gallery is read at memory's speed.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.compiled import compiled
from canthus.models.scoring.decision import Calibration, Measures
from canthus.models.scoring.evidence import POSES, Doubt, Evidence, Summary, Traits

Template: TypeAlias = Mapping[str, Arrays]
"""One person's rows, for each channel. Each channel's part is stored, and rebuilt, by itself."""

SAME_SCORE = 3.0
"""Two looks that score this against each other are always taken for one person."""
SWAP_DEVIATIONS = {Doubt.NONE: 3.8, Doubt.CROSSED: 2.7}
"""How far below one person's usual score a look must fall to be someone else's."""
_PROBE_LEVELS = 2047  # times 127 and the longest vector, this still fits 32 bits


def template_of(evidence: Evidence) -> Template:
    poses, template = evidence.poses(), {}
    for name, vectors in poses.channels.items():
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
        products = np.zeros((len(vectors), POSES), np.float32)
        products[:, : len(vectors)] = vectors @ vectors.T
        template[name] = {
            "levels": np.rint(vectors / scales[:, None]).astype(np.int8),
            "scales": scales,
            "products": products,
            "strengths": poses.strengths[name],
            "worth": poses.worth,
            "traits": poses.traits,
        }
    return template


class TemplateTable:
    """Templates that have the same channels, one after another."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self._channels = {
            name: {field: np.concatenate([t[name][field] for t in templates]) for field in arrays}
            for name, arrays in templates[0].items()
        }
        name, self._rows = next(iter(self._channels.items()))
        self._starts = np.cumsum([0, *(len(template[name]["worth"]) for template in templates)])

    def size(self, channel: str) -> int:
        return int(self._channels[channel]["levels"].shape[1])

    def measure(self, probe: Summary) -> Measures:
        """The probe's cosine with each template's mix of rows, and the traits of the two."""
        shares = self._rows["worth"] / np.repeat(
            self._sums(self._rows["worth"]), np.diff(self._starts)
        )
        similarities, lengths, strengths = {}, [], []
        for name, rows in self._channels.items():
            vector = probe.channels[name]
            scale = max(float(np.abs(vector).max()), 1e-9) / _PROBE_LEVELS
            levels = np.rint(vector / scale).astype(np.int16)
            products, length = _mixed(
                rows["levels"], rows["scales"], rows["products"], self._starts, shares, levels
            )
            similarities[name] = products * scale / length
            lengths.append(length)
            strengths.append(self._sums(shares * rows["strengths"]))
        enrolled = Traits(*self._sums(shares[:, None] * self._rows["traits"]).T)
        variety = 1 - np.sum(lengths, axis=0) / np.sum(strengths, axis=0)
        view = probe.traits.smallness, probe.traits.turn, probe.strength, probe.variety
        traits = np.column_stack(np.broadcast_arrays(*view, enrolled.smallness, variety))
        return Measures(similarities, traits, enrolled)

    def _sums(self, values: Floats) -> Floats:
        """Over each template's rows."""
        return np.asarray(np.add.reduceat(values, self._starts[:-1]))


def likeness(calibration: Calibration, probe: Evidence, other: Evidence) -> tuple[float, float]:
    """The score of one set of looks against another, and what one person's would be."""
    scores = calibration.score(TemplateTable([template_of(other)]).measure(probe.summary()))
    return float(scores.totals[0]), float(scores.own_mean[0])


def is_someone_else(
    calibration: Calibration, now: Evidence, before: Evidence, doubt: Doubt
) -> bool:
    """Whether a look is too unlike the earlier ones to be the same person, poor as either is.

    A face that was followed all along has the benefit of the doubt. One that was lost has to
    prove itself.
    """
    if len(calibration.kinds) == 1:  # the error vector alone is too weak to tell
        return doubt == Doubt.LOST
    score, expected = likeness(calibration, now, before)
    if score >= max(SAME_SCORE, expected / 2):
        return False
    expected = min(expected, likeness(calibration, before, now)[1])
    if doubt == Doubt.LOST:
        return score < max(SAME_SCORE, expected / 2)
    shortfall = SWAP_DEVIATIONS[doubt] * float(calibration.own_spread)
    return score < min(SAME_SCORE, expected - shortfall)


@compiled
def _mixed(
    levels: Ints, scales: Floats, products: Floats, starts: Ints, shares: Floats, vector: Ints
) -> tuple[Floats, Floats]:
    """For each template's mix of rows: its product with `vector`, and its length."""
    mixed, lengths = np.zeros(len(starts) - 1), np.full(len(starts) - 1, 1e-18)
    for template in range(len(mixed)):
        first, end = starts[template], starts[template + 1]
        for row in range(first, end):
            total = np.int32(0)
            for column in range(len(vector)):
                total = np.int32(total + np.int32(levels[row, column]) * np.int32(vector[column]))
            mixed[template] += shares[row] * scales[row] * total
            for other in range(first, end):
                lengths[template] += shares[row] * shares[other] * products[row, other - first]
    return mixed, np.sqrt(lengths)
