"""Compares the looks at one face with templates. Recognition, enrolment and fitting all do it here.

A template has a row for each pose in which a person was seen. Rows are kept as bytes and a scale,
which loses nothing that a comparison can notice, since a large gallery is read at memory's speed.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.compiled import compiled
from canthus.models.scoring.decision import Calibration, Measures
from canthus.models.scoring.evidence import POSES, Doubt, Evidence, Summary
from canthus.models.scoring.look import Traits
from canthus.models.scoring.population import Population, overlap

type Template = Mapping[str, Arrays]
"""One person's rows, for each channel. Each channel's part is stored, and rebuilt, by itself."""

NEAR_POSE_DEG, FAR_POSE_WORTH = 15.0, 0.05
"""How fast a row's weight falls as its pose differs from the probe's, and how far."""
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

    def __init__(self, templates: Sequence[Template], population: Population | None = None) -> None:
        """Without a `population`, no pair has any overlap."""
        self._channels = {
            name: {field: np.concatenate([t[name][field] for t in templates]) for field in arrays}
            for name, arrays in templates[0].items()
        }
        name, self._rows = next(iter(self._channels.items()))
        self._starts = np.cumsum([0, *(len(template[name]["worth"]) for template in templates)])
        self._population = population
        if population:
            shares = self._shares(self._rows["worth"])
            cosines = {
                name: np.column_stack([self._cosines(name, c, shares)[0] for c in centres])
                for name, centres in population.centres.items()
                if name in self._channels
            }
            self._nearness = population.nearness(cosines)

    def measure(self, probe: Summary) -> Measures:
        """The probe's cosine with each template, in which the poses nearest its own weigh most."""
        rows, seen = Traits(*self._rows["traits"].T), probe.traits
        gaps_deg = np.hypot(rows.yaw_deg - seen.yaw_deg, rows.above_deg - seen.above_deg)
        nearness = FAR_POSE_WORTH + np.exp(-((gaps_deg / NEAR_POSE_DEG) ** 2) / 2)
        shares = self._shares(self._rows["worth"] * nearness)
        similarities, lengths, strengths = {}, [], []
        for name, arrays in self._channels.items():
            similarities[name], length = self._cosines(name, probe.channels[name], shares)
            lengths.append(length)
            strengths.append(self._sums(shares * arrays["strengths"]))
        enrolled = Traits(*self._sums(shares[:, None] * self._rows["traits"]).T)
        both_covered = np.minimum(enrolled.covered, seen.covered)  # a mask is shared as light is
        enrolled = enrolled._replace(
            from_camera=np.maximum(enrolled.from_camera, both_covered),
            cut=np.minimum(enrolled.cut, seen.cut),
        )
        variety = 1 - np.sum(lengths, axis=0) / np.sum(strengths, axis=0)
        pose_gap = self._sums(shares * (gaps_deg / 90) ** 2)
        of_probe = seen.smallness, seen.turn, probe.strength, probe.variety
        of_template = enrolled.smallness, enrolled.turn, np.mean(strengths, axis=0), variety
        of_both = pose_gap, seen.turn * enrolled.turn, seen.smallness * enrolled.smallness
        traits = np.column_stack(np.broadcast_arrays(*of_probe, *of_template, *of_both))
        return Measures(similarities, traits, enrolled, self._overlap(probe))

    def _overlap(self, probe: Summary) -> Floats:
        if self._population is None:
            return np.zeros(len(self._starts) - 1)
        centres = self._population.centres
        cosines = {n: centres[n] @ probe.channels[n] for n in self._channels if n in centres}
        return overlap(self._nearness, self._population.nearness(cosines))

    def _cosines(self, channel: str, vector: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Of a unit vector with each template's mix of rows, and the length of each mix."""
        rows, scale = (
            self._channels[channel],
            max(float(np.abs(vector).max()), 1e-9) / _PROBE_LEVELS,
        )
        levels = np.rint(vector / scale).astype(np.int16)
        products, lengths = _mixed(
            rows["levels"], rows["scales"], rows["products"], self._starts, shares, levels
        )
        return products * scale / lengths, lengths

    def _shares(self, weights: Floats) -> Floats:
        return weights / np.repeat(self._sums(weights), np.diff(self._starts))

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
