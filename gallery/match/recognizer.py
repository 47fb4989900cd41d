"""Compares evidence with the gallery. Cameras and single pictures both come through here."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from canthus.gallery.describe.describer import SMALLEST_PUPILS_PX, Describer, Observation
from canthus.gallery.describe.templates import channels_key, pack_channels
from canthus.gallery.match.ray_scoring import SMALL_GALLERY, RayScorer
from canthus.gallery.match.roster import Roster
from canthus.gallery.records import Person
from canthus.gallery.store.store import Store
from canthus.models.arrays import Floats, Image
from canthus.models.errors import CanthusError, Reason
from canthus.models.face.frames import Still
from canthus.models.options import EvidenceName, Options
from canthus.models.rgd import error_vector
from canthus.models.scoring.decision import (
    STRANGER_AT_MOST,
    Calibration,
    Outcome,
    Standing,
    against_cohort,
    cautious_size,
    small_gallery_penalty,
    template_traits,
    view_traits,
)
from canthus.models.scoring.evidence import RAYS, Doubt, Evidence, Look, Summary, weakness

SHORTLIST = 8
CANDIDATES = 10
SAME_SCORE = 3.0
SWAP_DEVIATIONS = {Doubt.NONE: 3.8, Doubt.CROSSED: 2.7}
FINAL_DEVIATIONS = 2.3
"""With no more looks to come, how far below an enrolled person's score a stranger's must be."""


@dataclass(frozen=True)
class Candidate:
    person: Person
    score: float
    """One minus the share of strangers' visits that match anyone enrolled this well."""
    evidence: dict[str, float]
    """`score` in standard deviations above a stranger's, the `threshold` that it has to reach,
    and what each kind of evidence adds to it."""


@dataclass(frozen=True)
class Sighting:
    """A face in a single picture or scan."""

    box: tuple[int, int, int, int] | None
    points_px: Floats | None
    detection_score: float
    person: Person | None
    score: float
    """The best candidate's."""
    reason: Reason | None
    """Why it is undecided. With neither a person nor a reason, it is a stranger."""
    candidates: list[Candidate]


@dataclass(frozen=True)
class Comparison:
    standing: Standing
    candidates: list[Candidate]
    """Best first."""


def calibration_key(describer: Describer, evidence: EvidenceName) -> str:
    return f"{describer.key}/calibration/{evidence}"


def load_calibration(
    store: Store, describer: Describer, evidence: EvidenceName
) -> Calibration | None:
    """The site's own if there is one. None for a user's embedder that has none yet."""
    arrays = store.setting(calibration_key(describer, evidence))
    if arrays is None and evidence == EvidenceName.RAYS:
        arrays = describer.fitted("calibration_rays")
    if arrays is None and not describer.own_embedder:
        arrays = describer.fitted(f"calibration_{describer.name}")
    return None if arrays is None else Calibration.from_arrays(arrays)


def likeness(calibration: Calibration, probe: Summary, template: Summary) -> tuple[float, float]:
    """The score of one set of looks against another, and what one person's would be."""
    cosines = {name: np.array([v @ template.channels[name]]) for name, v in probe.channels.items()}
    terms = calibration.terms(view_traits(probe), template_traits(template)[None])
    score = calibration.parts(cosines | {RAYS: np.array([np.nan])}, terms).sum()
    return float(score), float(terms[0] @ calibration.own_mean)


def is_someone_else(calibration: Calibration, look: Look, before: Summary, doubt: Doubt) -> bool:
    """Whether a look is too unlike the earlier ones to be the same person, poor as either is.

    A face that was followed all along has the benefit of the doubt. One that was lost has to
    prove itself.
    """
    if calibration.kinds == (RAYS,):  # too weak to tell
        return doubt == Doubt.LOST
    now = Evidence([look]).summary()
    score, expected = likeness(calibration, now, before)
    expected = min(expected, likeness(calibration, before, now)[1])
    if doubt == Doubt.LOST:
        return score < max(SAME_SCORE, expected / 2)
    return score < min(
        SAME_SCORE, expected - SWAP_DEVIATIONS[doubt] * float(calibration.own_spread)
    )


class Recognizer:
    """Not for sharing between threads."""

    def __init__(self, store: Store, describer: Describer, options: Options) -> None:
        self.store, self.describer, self.options = store, describer, options
        self.roster = Roster(store, describer)
        self._scorer: RayScorer | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take in any change to the gallery."""
        if self.roster.refresh() or self._scorer is None:
            self._scorer = None
            calibration = load_calibration(self.store, self.describer, self.options.evidence)
            if calibration is None:
                raise CanthusError(
                    f"{self.describer.own_embedder}: this embedder may name nobody until it is "
                    "calibrated; run `canthus eval FOLDER --recalibrate` on a folder per person"
                )
            self.calibration = calibration
            self._scorer = RayScorer(self.roster, self.options)

    @property
    def rays(self) -> RayScorer:
        if self._scorer is None:
            self.refresh()
        assert self._scorer is not None
        return self._scorer

    def checked(self, channels: dict[str, Floats]) -> dict[str, Floats]:
        """Vectors from another process. ValueError unless they are what this matcher makes."""
        expected = self.describer.channel_sizes
        if channels.keys() != expected.keys() or any(
            len(vector) != (expected[name] or self.roster.size(name) or len(vector))
            or not 0.01 < vector @ vector < 100
            for name, vector in channels.items()
        ):
            raise ValueError("the vectors are not of this matcher")
        return channels

    def shortlist(self, channels: dict[str, Floats]) -> list[str]:
        """The people whose error vectors are worth computing: all of a small gallery."""
        people = self.roster.people
        most = SMALL_GALLERY if self.options.evidence == EvidenceName.RAYS else SHORTLIST
        if len(people) <= most:
            return [person.id for person in people]
        total = np.sum(list(self.roster.similarities(channels).values()), axis=0)[: len(people)]
        return [people[row].id for row in np.argpartition(-total, most)[:most]]

    def compare(self, summary: Summary, ray_scores: Mapping[str, float]) -> Comparison:
        roster, calibration, looks = self.roster, self.calibration, summary.looks
        people = max(len(roster.people), 1)
        threshold = calibration.threshold(self.options.false_alarm, looks, people)
        ceiling = calibration.threshold(STRANGER_AT_MOST, looks, people)
        if not roster.people:
            return Comparison(Standing(-np.inf, -np.inf, threshold, ceiling, np.inf, 0.0), [])

        rays = np.full(len(roster), np.nan)
        for id, score in ray_scores.items():
            if id in roster.rows:
                rays[roster.rows[id]] = score
        terms = calibration.terms(view_traits(summary), roster.traits)
        parts = calibration.parts(roster.similarities(summary.channels) | {RAYS: rays}, terms)
        totals = parts.sum(axis=0)
        scores = against_cohort(totals)
        order = np.argpartition(-scores[:people], min(CANDIDATES, people - 1))[:CANDIDATES]
        order = order[np.argsort(-scores[order], kind="stable")]
        own_mean = float(terms[order[0]] @ calibration.own_mean)
        nearest = roster.people[order[0]]
        size = cautious_size(roster.traits[order[0], 0], from_scans=nearest.views <= nearest.scans)
        large = calibration.threshold(self.options.false_alarm, looks, size)
        penalty = small_gallery_penalty(own_mean, threshold, large, people)
        scores, own_mean = scores - penalty, own_mean - penalty
        best = float(scores[order[0]])
        runner_up = float(np.delete(scores, order[0]).max(initial=-np.inf))
        if runner_up > max(best, threshold):  # a stored look-alike: a stranger, however like them
            best = -np.inf
        standing = Standing(
            best, runner_up, threshold, ceiling, own_mean, float(calibration.own_spread)
        )
        candidates = []
        for row in order.tolist():
            evidence = {
                "score": scores[row],
                "threshold": threshold,
                "gallery": scores[row] - totals[row],
            }
            evidence |= dict(zip(calibration.kinds, parts[:, row], strict=True))
            confidence = 1 - calibration.false_alarm(float(scores[row]), looks, people)
            rounded = {name: round(float(value), 2) for name, value in evidence.items()}
            candidates.append(Candidate(roster.people[row], round(confidence, 6), rounded))
        return Comparison(standing, candidates)

    def identify(self, image: Image) -> list[Sighting]:
        """Every face in an RGB picture, largest first."""
        self.refresh()
        frame = Still.from_rgb(image)
        return [
            self.sight(self.describer.observe(frame, face)) for face in self.describer.faces(frame)
        ]

    def sight(self, seen: Observation) -> Sighting:
        face, look = seen.face, self.describer.look(seen)
        if face.pupils_px < SMALLEST_PUPILS_PX:
            return Sighting(face.box, face.points_px, face.score, None, 0.0, Reason.TOO_SMALL, [])
        summary = Evidence([look]).summary()
        models = {id: self.rays.model(id) for id in self.shortlist(summary.channels)}
        errors = {id: error_vector(seen.rays, model) for id, model in models.items() if model}
        comparison = self.compare(summary, self.rays.scores(errors))
        outcome, candidates = comparison.standing.outcome(FINAL_DEVIATIONS), comparison.candidates
        person = candidates[0].person if outcome == Outcome.NAMED else None
        reason = None
        if outcome == Outcome.AMBIGUOUS:
            reason = Reason.AMBIGUOUS
        elif outcome in (Outcome.CLOSE, Outcome.OPEN):
            reason = weakness(face.pupils_px, look.detail_px, face.turn_deg) or Reason.WEAK_EVIDENCE
        score = candidates[0].score if candidates else 0.0
        return Sighting(face.box, face.points_px, face.score, person, score, reason, candidates)

    def add_lookalike(self, person_id: str, summary: Summary) -> None:
        """Store a stranger who was taken for someone, so that it does not happen again."""
        self.store.add_lookalike(person_id, channels_key(self.describer), pack_channels(summary))
        self.refresh()
