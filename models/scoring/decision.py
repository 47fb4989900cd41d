"""One rule for every matcher: from similarities to a name, a stranger, or not yet either.

A score is a similarity in standard deviations above what a stranger gets in a view of the same
kind. How high a stranger's score ever climbs during a visit has a fitted tail, and the chance that
it climbs so high against any of N people is at most N times the chance against one.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.special import stdtr, stdtrit

from canthus.models.arrays import Arrays, Floats
from canthus.models.scoring.look import Traits

TAIL_FREEDOM = 50
"""Of the Student's t that extends the measured tail: heavier than normal, for look-alikes."""
LOOK_PENALTY = 0.1
"""Taken off a score for each e-fold of looks, since every look is another try."""
MARGIN_SHARE = 0.15
"""The best score must lead the next person's by this share of itself."""
STRANGER_AT_MOST = 0.02
"""A face is called a stranger only if strangers score as high at least this often."""
TELLING_VIEW = 1.5
"""And only in a view where an enrolled person would score this much above those strangers."""
CLOSE_SCORE = 2.0
"""A profile is often this far short at first, and gets there only with many looks."""
BLIND_COHORT, SMALL_COHORT = 3, 8
"""Up to the first, a gallery shows nothing of a shift. From the second, it shows enough."""
CAUTIOUS_SIZE = 50
"""A few people are treated as this many, unless they are enrolled from scans alone."""
CAMERA_RELIEF = 0.7
CUT_CAMERAS = 1.2
"""Two faces cut from brow to chin gain about this many times what a shared camera gives them: 1.1
under `rgd` and 1.4 under `fused`, which has more to spare."""
SPARE_SCORE, SPARE_SHARE = 3.0, 0.3
"""Where an enrolled person has more than this to spare, this share of the rest is asked for too."""
ANOTHER_DAY = (30.0, 55.0), (0.9, 0.55)
"""Turns in degrees, and the share of `own_mean` that can be counted on at each. It is fitted mostly
on single sittings, and a small profile can be read as turned by only 30 to 40 degrees."""
POOR_LIGHT = (0.35, 0.65), (1.0, 0.5)
"""Grains, and the share of that which is left at each. In dark, noisy copies of the lobby's faces,
people kept 70% of their score under `fused` and 50% under `rgd`, and some far less."""
COHORT_DOUBT = 1.5
"""Standard errors by which the gallery must differ from the calibration before it is believed."""


@dataclass(frozen=True)
class Measures:
    """Of one probe against some templates, or of many such pairs. Each array has a row a pair."""

    similarities: dict[str, Floats]
    """By kind of evidence. One that is missing, or NaN, adds nothing to a score."""
    traits: Floats
    """(pairs, traits): what is known of the two besides their likeness."""
    enrolled: Traits
    """The templates' own, but that one counts as cut only if the probe is too."""
    overlap: Floats
    """From 0 to 1: how surely both lie in one thin part of the population."""


@dataclass(frozen=True)
class Scores:
    """In standard deviations above a stranger's."""

    parts: Floats
    """(kinds, pairs): what each kind of evidence adds."""
    totals: Floats
    own_mean: Floats
    """What each template's own person would be expected to score in this view."""
    allowance: Floats
    """What a stranger could score by what they may share with this person alone."""


@dataclass(frozen=True)
class Calibration:
    """The three models are linear in 1, the view's traits and the template's."""

    kinds: tuple[str, ...]
    """The kinds of evidence that are used."""
    weights: Floats
    centres: Floats
    """Each kind's mean similarity for strangers."""
    trait_range: Floats
    """(2, traits): what was seen in fitting. Nothing is extrapolated beyond it."""
    stranger_mean: Floats
    stranger_log_spread: Floats
    own_mean: Floats
    """The score that a person gets against their own template."""
    own_spread: Floats
    tail: Floats
    """Location and scale of the highest score of a stranger's visit against one person."""
    overlap_share: Floats
    """Of `own_mean`: what a stranger gains from a full overlap in the population."""
    camera_share: Floats
    """The same, from being seen by the camera that the template came from."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Calibration:
        numbers = {name: arrays[name] for name in cls.__dataclass_fields__ if name != "kinds"}
        return cls(tuple(bytes(arrays["kinds"]).decode().split()), **numbers)

    def arrays(self) -> Arrays:
        return vars(self) | {"kinds": np.frombuffer(" ".join(self.kinds).encode(), np.uint8)}

    def terms(self, traits: Floats) -> Floats:
        return np.hstack([np.ones((len(traits), 1)), np.clip(traits, *self.trait_range)])

    def score(self, measures: Measures) -> Scores:
        terms, absent = self.terms(measures.traits), np.full(len(measures.traits), np.nan)
        stacked = np.array([measures.similarities.get(kind, absent) for kind in self.kinds])
        raw = np.nan_to_num(stacked - self.centres[:, None]) * self.weights[:, None]
        shares = self.weights > 0
        offset = (terms @ self.stranger_mean) * shares[:, None] / shares.sum()
        parts = (raw - offset) * np.exp(-terms @ self.stranger_log_spread)
        own_mean, enrolled = terms @ self.own_mean, measures.enrolled
        camera = self.camera_share * enrolled.from_camera
        cut = (1 - camera) * CUT_CAMERAS * self.camera_share * enrolled.cut
        shared = self.overlap_share * measures.overlap + camera + cut
        return Scores(parts, parts.sum(axis=0), own_mean, np.maximum(own_mean, 0) * shared)

    def false_alarm(self, score: float, looks: int, people: int) -> float:
        """The share of strangers' visits that reach this score against any of `people`."""
        location, scale = self.tail
        one = stdtr(TAIL_FREEDOM, (location - score + LOOK_PENALTY * math.log(looks)) / scale)
        return float(-np.expm1(people * np.log1p(-min(one, 1 - 1e-12))))

    def threshold(self, false_alarm: float, looks: int, people: int) -> float:
        location, scale = self.tail
        one = -math.expm1(math.log1p(-false_alarm) / people)
        return float(location - scale * stdtrit(TAIL_FREEDOM, one) + LOOK_PENALTY * math.log(looks))


def against_cohort(scores: Floats) -> Floats:
    """Lower every score if the rest of the gallery shows that they all run high or wide.

    That happens when face and gallery share a camera or a light unlike any in the calibration.
    Scores are never raised, so the calibrated rate stays an upper bound.
    """
    others = np.delete(scores, scores.argmax())
    if len(others) == 0:
        return scores
    doubt = COHORT_DOUBT / math.sqrt(len(others))
    middle = float(np.median(others))
    spread = float(np.abs(others - middle).mean()) * math.sqrt(math.pi / 2)
    return (scores - max(0.0, middle - doubt)) / max(1.0, spread * (1 - doubt))


def small_gallery_penalty(gap: float, people: int, from_camera: Floats) -> Floats:
    """Taken off each score where the gallery is too small for `against_cohort` to notice anything.

    It closes the `gap` to a large gallery's threshold, but for most of it where a template has an
    allowance for its camera, which guards against the same thing.
    """
    blindness = min(max((SMALL_COHORT - people) / (SMALL_COHORT - BLIND_COHORT), 0.0), 1.0)
    return blindness * gap * (1 - CAMERA_RELIEF * from_camera)


def spare_penalty(own_mean: Floats, threshold: Floats) -> Floats:
    """A good view pays for whatever else a stranger may share with a photo, such as its room."""
    return SPARE_SHARE * np.maximum(0.0, own_mean - threshold - SPARE_SCORE)


def on_another_day(own_mean: Floats, turn: float, grain: float) -> Floats:
    """What people can be counted on to score, in a view with this `turn` and `grain`."""
    share = np.interp(90 * math.sqrt(turn), *ANOTHER_DAY) * np.interp(grain, *POOR_LIGHT)
    return own_mean * float(share)


class Outcome(Enum):
    NAMED = auto()
    AMBIGUOUS = auto()
    """High enough, but against two people."""
    CLOSE = auto()
    STRANGER = auto()
    OPEN = auto()


@dataclass(frozen=True)
class Standing:
    """Where a face stands against the gallery."""

    best: float
    runner_up: float
    threshold: float
    stranger_ceiling: float
    own_mean: float
    """What an enrolled person would be expected to score in this view: the least of anyone's."""
    own_spread: float
    shortfall: float | None = None
    """The least by which anyone's score is below their own. If None, that of the best."""

    def outcome(self, deviations: float, reserve: float = 0.0) -> Outcome:
        """A stranger must score `deviations` below what an enrolled person would in this view,
        and `reserve` below the ceiling."""
        if self.best >= self.threshold:
            clear = self.best - self.runner_up >= MARGIN_SHARE * self.best
            return Outcome.NAMED if clear else Outcome.AMBIGUOUS
        shortfall = self.own_mean - self.best if self.shortfall is None else self.shortfall
        if (
            self.best < self.stranger_ceiling - reserve
            and shortfall > deviations * self.own_spread
            and self.own_mean > self.stranger_ceiling + TELLING_VIEW
        ):
            return Outcome.STRANGER
        return Outcome.CLOSE if self.best > self.threshold - CLOSE_SCORE else Outcome.OPEN
