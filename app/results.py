"""People, verdicts and sightings as JSON, the same from the command line and from the API."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from canthus.gallery.records import Person
from canthus.models.errors import Reason
from canthus.models.face.sides import Side

if TYPE_CHECKING:
    from canthus.gallery.enrol.enrolment import FileVerdict
    from canthus.gallery.match.verdict import Sighting


def stamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Named:
    id: str
    name: str

    @classmethod
    def of(cls, person: Person) -> Self:
        return cls(person.id, person.name)


@dataclass(frozen=True)
class PersonResult:
    id: str
    name: str
    views: int
    scans: int
    enrolled_at: str
    consent: str | None
    expires: str | None
    sides: tuple[Side, ...]
    """Those that they are enrolled from."""
    missing_sides: tuple[Side, ...]

    @classmethod
    def of(cls, person: Person) -> Self:
        counts, enrolled_at = (person.views, person.scans), stamp(person.enrolled_at)
        expires = stamp(person.expires) if person.expires else None
        sides = person.sides, person.missing_sides
        return cls(person.id, person.name, *counts, enrolled_at, person.consent, expires, *sides)


@dataclass(frozen=True)
class VerdictResult:
    file: str
    status: str
    """added, repeat or refused."""
    message: str
    reason: Reason | None
    group: int | None
    """Where the files leave it open whose face it is, those of one face share a number."""

    @classmethod
    def of(cls, verdict: FileVerdict) -> Self:
        return cls(verdict.source, verdict.status, verdict.message, verdict.reason, verdict.group)


@dataclass(frozen=True)
class CandidateResult:
    person: Named
    score: float
    evidence: dict[str, float]


@dataclass(frozen=True)
class FaceResult:
    box: tuple[int, int, int, int] | None
    """x, y, width and height in the upright picture. Null for a scan."""
    person: Named | None
    """Null unless the face is named. The candidates are only the nearest, and are not names."""
    score: float
    reason: Reason | None
    candidates: list[CandidateResult]

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        candidates = [
            CandidateResult(
                Named.of(candidate.person),
                float(candidate.score),
                {kind: float(value) for kind, value in candidate.evidence.items()},
            )
            for candidate in sighting.candidates
        ]
        person = Named.of(sighting.person) if sighting.person else None
        return cls(sighting.box, person, float(sighting.score), sighting.reason, candidates)
