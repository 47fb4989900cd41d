"""What a replay has done."""

from collections import Counter
from dataclasses import dataclass, field

from canthus.models.errors import Reason
from canthus.stream.archive.pipeline import Usage
from canthus.stream.archive.starts import Start, Witness
from canthus.stream.events import EventType


@dataclass
class Summary(Usage):
    frames: int = 0
    video_s: float = 0.0
    skipped: Counter[Reason] = field(default_factory=Counter)
    """Sightings of faces that were passed over."""
    undecided: Counter[Reason] = field(default_factory=Counter)
    """Visits that got no verdict."""
    events: Counter[EventType] = field(default_factory=Counter)
    pieces: int = 0
    resumed: int = 0
    """Pieces that an earlier run had finished."""
    failed: int = 0
    """Recordings that were damaged, or could not be watched to their end."""
    starts: dict[str, Start | None] = field(default_factory=dict)
    """When each recording began and who says so, by its name."""

    def whose_times(self) -> str | None:
        """Where the times of day came from, if there are any."""
        counts = Counter(start and start.witness for start in self.starts.values())
        parts = [f"{witness} for {counts[witness]}" for witness in Witness if counts[witness]]
        if not parts:
            return None
        if len(counts) == 1:
            return f"times are from {next(iter(counts))}"
        timeless = f"; {counts[None]} with no time" * bool(counts[None])
        return f"times of recordings are from {', '.join(parts)}{timeless}"

    def why_nobody(self) -> str:
        """For a replay that named nobody although people are enrolled."""
        parts = [f"{n} {reason.replace('_', ' ')}" for reason, n in self.undecided.most_common()]
        if self.events[EventType.UNKNOWN]:
            parts.insert(0, f"{self.events[EventType.UNKNOWN]} unknown")
        if parts:
            return f"nobody was named; the visits were: {', '.join(parts)}"
        if self.skipped:
            reason = self.skipped.most_common(1)[0][0].replace("_", " ")
            return f"nobody was named; faces were only glimpsed, mostly {reason}"
        return f"no face was found in {self.frames} frames"
