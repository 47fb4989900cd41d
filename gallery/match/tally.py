"""What a visit adds up. Looks come as flat arrays, and unusable ones raise ValueError."""

from typing import Protocol

from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.verdict import Comparison
from canthus.models.arrays import Arrays
from canthus.models.scoring.evidence import Doubt, Evidence
from canthus.models.scoring.scorer import is_someone_else


class Tally(Protocol):
    """`ColourTally` for pictures, and `scan_recognizer.DepthTally` for depth frames."""

    @property
    def matcher(self) -> str:
        """Its name in events."""

    @property
    def looks(self) -> int: ...

    def shortlist(self, look: Arrays) -> list[str]:
        """The people against whom this look's error vectors are worth computing."""

    def add(self, look: Arrays, errors: Arrays, doubt: Doubt) -> bool:
        """False, and nothing is added, if the look is of someone else than the earlier ones."""

    def compare(self, pupils_px: float) -> Comparison:
        """With the gallery as it is now, once there is a look. The face is now this large."""


class ColourTally:
    def __init__(self, recognizer: Recognizer) -> None:
        self.matcher: str = recognizer.describer.name
        self.evidence = Evidence()
        self._recognizer = recognizer
        self._ray_sums: dict[str, tuple[float, float]] = {}
        """For each person lately shortlisted: their weighted SVM scores, and the weights."""

    @property
    def looks(self) -> int:
        return len(self.evidence)

    def shortlist(self, look: Arrays) -> list[str]:
        return self._recognizer.shortlist(self._recognizer.checked(look), self.evidence)

    def add(self, look: Arrays, errors: Arrays, doubt: Doubt) -> bool:
        recognizer, before = self._recognizer, self._ray_sums
        new, ray_scores = recognizer.checked(look), recognizer.rays.scores(errors)
        if self.looks and is_someone_else(
            recognizer.calibration, Evidence([new]), self.evidence, doubt
        ):
            return False
        self.evidence.add(new)
        self._ray_sums = {
            id: (total + new.weight * score, weight + new.weight)
            for id, score in ray_scores.items()
            for total, weight in [before.get(id, (0.0, 0.0))]
        }
        return True

    def compare(self, pupils_px: float) -> Comparison:
        ray_scores = {id: total / weight for id, (total, weight) in self._ray_sums.items()}
        return self._recognizer.compare(self.evidence, ray_scores, pupils_px)
