"""What may be said of a face, whether it is in a video, a depth frame or a single picture."""

from dataclasses import dataclass

from canthus.gallery.records import Person
from canthus.models.arrays import Floats
from canthus.models.errors import Reason
from canthus.models.face.pose import Face
from canthus.models.scoring.decision import Outcome, Standing

CANDIDATES = 10
FLUKE_MARGIN = 0.5
"""While more looks may come, the first few name someone only by this much more."""
FLUKY_LOOKS: dict[Reason | None, int] = {Reason.TOO_SMALL: 3, Reason.BLURRED: 3}
"""How many those are, if not one. Noise moves a look with little detail by a deviation or two."""
FINAL_DEVIATIONS = 2.3
"""With no more looks to come, how far below an enrolled person's score a stranger's must be."""
EARLY_DEVIATIONS, EARLY_RESERVE = 3.0, 0.5
"""The same while a better view may yet come, and how far below the strangers' ceiling."""


@dataclass(frozen=True)
class Candidate:
    person: Person
    score: float
    """One minus the share of strangers' visits that match anyone enrolled this well."""
    evidence: dict[str, float]
    """`score` in standard deviations above a stranger's, the `threshold` that it has to reach,
    and what each kind of evidence adds to it."""

    @classmethod
    def of(cls, person: Person, false_alarm: float, evidence: dict[str, float]) -> Candidate:
        rounded = {name: round(float(value), 2) for name, value in evidence.items()}
        return cls(person, round(1 - false_alarm, 6), rounded)


@dataclass(frozen=True)
class Comparison:
    """Of the looks at one face with the whole gallery."""

    standing: Standing
    candidates: list[Candidate]
    """Best first."""
    looks: int = 1
    weakness: Reason | None = None
    """What most keeps these looks from telling who it is, if anything does."""


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    best: Candidate | None
    """The nearest person, who is this face only if the outcome is NAMED."""
    reason: Reason | None
    """Why it is neither named nor a stranger."""
    is_close: bool
    """Whether a little more evidence might give a name."""
    awaits_look: bool = False
    """Whether it would have a name now, were a fluke ruled out."""


def verdict(comparison: Comparison, *, final: bool) -> Verdict:
    """`final` says that no more looks will come."""
    standing = comparison.standing
    outcome = last_word = standing.outcome(FINAL_DEVIATIONS)
    awaits_look = not final and outcome == Outcome.NAMED and _may_be_fluke(comparison)
    if awaits_look:
        outcome = Outcome.CLOSE
    elif not final:
        outcome = standing.outcome(EARLY_DEVIATIONS, EARLY_RESERVE)
    reason = None
    if outcome == Outcome.AMBIGUOUS:
        reason = Reason.AMBIGUOUS
    elif outcome in (Outcome.CLOSE, Outcome.OPEN):
        reason = comparison.weakness or Reason.WEAK_EVIDENCE
    is_close = last_word not in (Outcome.STRANGER, Outcome.OPEN)
    return Verdict(outcome, next(iter(comparison.candidates), None), reason, is_close, awaits_look)


def _may_be_fluke(comparison: Comparison) -> bool:
    is_early = comparison.looks <= FLUKY_LOOKS.get(comparison.weakness, 1)
    return is_early and comparison.standing.best < comparison.standing.threshold + FLUKE_MARGIN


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

    @classmethod
    def of(cls, face: Face | None, comparison: Comparison) -> Sighting:
        said = verdict(comparison, final=True)
        box, points_px, found = (
            (face.box, face.points_px, face.score) if face else (None, None, 1.0)
        )
        person = said.best.person if said.best and said.outcome == Outcome.NAMED else None
        score = said.best.score if said.best else 0.0
        return cls(box, points_px, found, person, score, said.reason, comparison.candidates)
