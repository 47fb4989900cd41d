"""The event: the same on every output."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal
from uuid import uuid4

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_serializer

from canthus.models.errors import Reason


class EventType(StrEnum):
    IDENTIFIED = "identified"
    UNKNOWN = "unknown"
    DEPARTED = "departed"
    CAMERA_UP = "camera_up"
    CAMERA_DOWN = "camera_down"
    REDACTED = "redacted"


class EventPerson(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str


class Event(BaseModel):
    """Something that happened in front of one camera."""

    model_config = ConfigDict(
        frozen=True, serialize_by_alias=True, validate_by_name=True, use_attribute_docstrings=True
    )

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str = Field(default_factory=lambda: uuid4().hex)
    seq: int = 0
    """Position in the stream, from 1 and with no gaps."""
    type: EventType
    camera: str
    track: str | None = None
    """Shared by the events of one visit."""
    time: AwareDatetime | None = None
    """Null for a file with no known start."""
    media_time: float | None = None
    """Seconds from the source's start to the newest frame that the decision used."""
    box: tuple[int, int, int, int] | None = None
    """The face's x, y, width and height in the upright full-size frame, at `media_time`."""
    person: EventPerson | None = None
    """Null unless the visit was identified."""
    confidence: float | None = None
    """One minus the chance that a stranger's visit would match anyone enrolled this well."""
    matcher: str | None = None
    evidence: dict[str, float] = Field(default_factory=dict)
    """The scores behind the decision."""
    duration: float | None = None
    """On `departed`: the visit's length in seconds."""
    reason: Reason | None = None
    """On `departed`: why the visit stayed undecided, if it did."""
    detail: str | None = None
    """On `camera_down`: what went wrong."""
    corrected: bool = False
    """Whether `person`, and the verdict's `type`, are a person's word and not Canthus's."""
    live: bool | None = None
    """True once the face has shown depth or movement of its own, false if it has moved enough to
    tell and stayed flat, and otherwise null."""
    recording: str | None = None
    """The file of an imported event, in which `media_time` counts. Its `seq` is 0."""

    @field_serializer("time", when_used="json-unless-none")
    def _utc_milliseconds(self, time: datetime) -> str:
        return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def liveness_of(parts: Iterable[Event]) -> bool | None:
    """Of a visit, from the departures of its parts: life in any of them counts."""
    return max((event.live for event in parts if event.live is not None), default=None)
