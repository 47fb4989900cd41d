"""When a recording began, and who says so."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Witness(StrEnum):
    """The best comes first."""

    GIVEN = "--start"
    STREAM = "the recorder's clock in the stream"
    NAME = "the file's name"
    CONTAINER = "the container's metadata"


@dataclass(frozen=True)
class Start:
    time: datetime
    """In UTC."""
    witness: Witness
