"""One photo or visit whose truth is known, and the figures that a set of them gives."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from canthus.app.evaluation.statistics import Share, share, threshold_at
from canthus.gallery.match.verdict import Candidate

FALSE_ALARMS = (0.01, 0.003)
SIZES_PX = {0: "under 20 px", 20: "20 to 30 px", 30: "30 to 45 px", 45: "45 px or more"}
"""Between the pupils."""
TURNS_DEG = {0: "turned under 20°", 20: "turned 20 to 45°", 45: "turned 45° or more"}
UNSEEN = "no face found"


@dataclass
class Trial:
    source: str
    person: str
    enrolled: bool
    pupils_px: float | None = None
    """None if no face was found."""
    turn_deg: float | None = None
    rank: int | None = None
    """The person's place among the candidates."""
    score: float = -math.inf
    """How far the best candidate got above the threshold. For someone enrolled, it must be they."""
    names: dict[float, set[str]] = field(default_factory=dict)
    """Given at each false-alarm rate that was asked for."""
    seconds_to_name: dict[float, float] = field(default_factory=dict)

    def compared(self, candidates: Sequence[Candidate]) -> None:
        """The last comparison sets the rank, and the best one the score."""
        names = [candidate.person.name for candidate in candidates]
        self.rank = names.index(self.person) + 1 if self.person in names else None
        if candidates and (self.rank == 1 or not self.enrolled):
            evidence = candidates[0].evidence
            self.score = max(self.score, evidence["score"] - evidence["threshold"])

    def is_right(self, false_alarm: float) -> bool:
        return self.names.get(false_alarm) == {self.person}

    def wrong_names(self, false_alarm: float) -> set[str]:
        return self.names.get(false_alarm, set()) - {self.person}


@dataclass(frozen=True)
class Results:
    trials: list[Trial]
    gallery_size: int
    false_alarms: Sequence[float]
    names_on_nobody: dict[float, int] = field(default_factory=dict)
    """Given where the labels of a video have no visit."""

    def scores(self, *, enrolled: bool) -> list[float]:
        return [trial.score for trial in self.trials if trial.enrolled == enrolled]


@dataclass(frozen=True)
class Figures:
    """For one group of faces, at one asked false-alarm rate."""

    faces: str
    false_alarm: float
    rank_1: Share
    missed: Share
    """Trials of enrolled people that did not get the right name and no other."""
    misnamed: Share
    strangers_named: Share
    missed_at_measured_rate: Share | None
    """With the threshold set afterwards to name that share of the strangers. None if too few."""
    median_seconds_to_name: float | None


def figures(results: Results) -> Iterator[Figures]:
    for rate in results.false_alarms:
        threshold = threshold_at(results.scores(enrolled=False), rate)
        for label, trials in groups(results.trials).items():
            yield _figures(label, trials, rate, threshold)


def groups(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Everything, then by size and by pose, leaving out the groups that are empty."""
    labels = ["all", *SIZES_PX.values(), *TURNS_DEG.values(), UNSEEN]
    found: dict[str, list[Trial]] = {label: [] for label in labels}
    for trial in trials:
        found["all"].append(trial)
        if trial.pupils_px is None:
            found[UNSEEN].append(trial)
        for value, ranges in ((trial.pupils_px, SIZES_PX), (trial.turn_deg, TURNS_DEG)):
            if value is not None:
                starts = list(ranges)
                found[ranges[starts[bisect_right(starts, value) - 1]]].append(trial)
    return {label: members for label, members in found.items() if members}


def _figures(label: str, trials: Sequence[Trial], rate: float, threshold: float | None) -> Figures:
    known = [trial for trial in trials if trial.enrolled]
    strangers = [trial for trial in trials if not trial.enrolled]
    people = [trial.person for trial in known]
    waits = [t.seconds_to_name[rate] for t in known if t.is_right(rate) and t.seconds_to_name]
    return Figures(
        label,
        rate,
        share([trial.rank == 1 for trial in known], people),
        share([not trial.is_right(rate) for trial in known], people),
        share([bool(trial.wrong_names(rate)) for trial in known], people),
        share([bool(t.wrong_names(rate)) for t in strangers], [t.person for t in strangers]),
        None if threshold is None else share([t.score <= threshold for t in known], people),
        round(statistics.median(waits), 2) if waits else None,
    )
