"""What a parent process orders its children to do, and what they report back."""

import math
import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
)

from canthus.models.errors import Reason
from canthus.models.options import Options
from canthus.stream.capture.cameras import Camera
from canthus.stream.events import Event


def _read_path(value: str | Path, info: ValidationInfo) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(str(value))) if info.mode == "json" else value)


AnyPath = Annotated[
    Path,
    PlainValidator(_read_path),
    PlainSerializer(lambda path: quote(os.fsencode(path)), when_used="json"),
]
"""Percent-encoded on its way, since a file's name need not be valid text."""
Box = tuple[float, float, float, float]


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        ser_json_inf_nan="constants",
        defer_build=True,
    )


# A child's task, which is its first order.


class ClassifierTask(Record):
    gallery: AnyPath
    options: Options
    bus_folder: AnyPath
    listen: str | None = None
    keys: AnyPath | None = None
    live: bool = False
    """A live worker that falls silent is given up on. A replay's is waited for."""


class WorkerTask(Record):
    bus: str
    options: Options
    gallery: AnyPath | None = None
    keys: AnyPath | None = None
    camera: Camera | None = None
    """None for a replay's worker, which is sent pieces."""


# Later orders.


class Piece(Record):
    """A stretch of a recording, or all of it."""

    kind: Literal["piece"] = "piece"
    number: int
    path: AnyPath
    camera: str
    start_s: float = 0.0
    end_s: float = math.inf
    annotate: AnyPath | None = None


class Drop(Record):
    """The camera's worker has died."""

    kind: Literal["drop"] = "drop"
    camera: str


class Preview(Record):
    kind: Literal["preview"] = "preview"
    camera: str


class Correct(Record):
    kind: Literal["correct"] = "correct"
    track: str


# Notes go from a worker through the classifier, and so arrive in order with its events.


class CameraHealth(Record):
    name: str
    up: bool = False
    detail: str | None = Field(default=None, max_length=1000)
    """Why it is down. None while it is up, or has not been tried yet."""
    width: int = 0
    height: int = 0
    fps: float = Field(default=0.0, allow_inf_nan=False)
    """Frames looked at in a second, lately."""
    delay_s: float = Field(default=0.0, allow_inf_nan=False)
    """The longest that a frame has lately taken from its arrival to being done with."""
    frames: int = 0
    dropped: int = 0
    """Frames that were passed over to keep up."""
    tracks: int = 0
    skipped: dict[Reason, int] = Field(default_factory=dict)


class Status(Record):
    kind: Literal["status"] = "status"
    health: CameraHealth
    jpeg: bytes | None = None


class Seam(Record):
    """Marks the frame at which two pieces of a recording are joined."""

    kind: Literal["seam"] = "seam"
    time_s: float
    boxes: dict[str, Box] = Field(default_factory=dict)
    """The faces in view, by track."""


class Finished(Record):
    kind: Literal["finished"] = "finished"
    frames: int = 0
    video_s: float = 0.0
    skipped: dict[Reason, int] = Field(default_factory=dict)
    failure: tuple[str, str, str] | None = None
    """The source, cause and fix of an InputError."""


Note = Annotated[Status | Seam | Finished, Field(discriminator="kind")]


# Reports.


class Ready(Record):
    kind: Literal["ready"] = "ready"
    cpu_s: float
    matcher: str


class Beat(Record):
    """The child's main loop is turning."""

    kind: Literal["beat"] = "beat"
    time_s: float | None = None
    """How far a replay's worker has come in its recording."""


class Logged(Record):
    kind: Literal["logged"] = "logged"
    level: int
    text: str


class Failed(Record):
    """The child cannot go on, for a reason that the user can act on."""

    kind: Literal["failed"] = "failed"
    text: str


class Exited(Record):
    kind: Literal["exited"] = "exited"
    status: int


class Decided(Record):
    kind: Literal["decided"] = "decided"
    camera: str
    events: list[Event]


class Noted(Record):
    kind: Literal["noted"] = "noted"
    camera: str
    note: Note


class Left(Record):
    """The classifier has given up on a camera's worker."""

    kind: Literal["left"] = "left"
    camera: str
    detail: str


class Malformed(Record):
    kind: Literal["malformed"] = "malformed"


class Corrected(Record):
    kind: Literal["corrected"] = "corrected"
    track: str
    problem: str | None = None


Order = Piece | Drop | Preview | Correct
Report = Ready | Beat | Logged | Failed | Exited | Decided | Noted | Left | Malformed | Corrected
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
REPORTS: TypeAdapter[Report] = TypeAdapter(Annotated[Report, Field(discriminator="kind")])


def text(value: object) -> str:
    """As `str`, but fit for JSON even if it quotes a file name that is not valid text."""
    return str(value).encode(errors="replace").decode()


def local_bus(bus_folder: Path) -> str:
    return f"ipc://{bus_folder / 'bus'}"
