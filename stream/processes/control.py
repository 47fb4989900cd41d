"""The vocabulary of control: what a parent orders its children to do, and what they report."""

import math
import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
)

from canthus.models.errors import Reason
from canthus.models.options import Options
from canthus.stream.capture.cameras import Camera, Scope
from canthus.stream.events import Event
from canthus.stream.notices import Notice
from canthus.stream.pictures.snapshots import Snapshot
from canthus.stream.record import Record


def _read_path(value: str | Path, info: ValidationInfo) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(str(value))) if info.mode == "json" else value)


AnyPath = Annotated[
    Path,
    PlainValidator(_read_path),
    PlainSerializer(lambda path: quote(os.fsencode(path)), when_used="json"),
]
"""Percent-encoded on its way, since a file's name need not be valid text."""
Box = tuple[float, float, float, float]
Detail = Annotated[str | None, Field(max_length=1000)]
"""Why a camera is down. None while it is up, or has not been tried yet."""
Watching = Literal["all_frames", "sub_stream", "key_frames"]
"""What of a camera is decoded while it is quiet. Key frames alone are for want of CPU."""
WORKER_STOPPED, REMOVED = "its worker stopped", "it was removed"


class Task(Record):
    """What every child is told first."""

    options: Options
    gallery: AnyPath | None = None
    """None on a host of workers alone, whose health and previews have to take the bus."""
    connect: str | None = None
    """The classifier of such a host."""
    bus_folder: AnyPath | None = None
    """Holds the socket of a classifier on this host."""
    listen: str | None = None
    keys: AnyPath | None = None
    live: bool = True
    """A live camera that falls silent is given up on. A replay's piece is waited for."""
    pictures: bool = False
    """Whether the classifier asks live cameras for snapshots."""

    @property
    def bus(self) -> str:
        return self.connect or f"ipc://{self.bus_folder}/bus"


# Orders.


class Piece(Record):
    """A stretch of a recording, or all of it."""

    number: int
    path: AnyPath
    camera: str
    scope: Scope = Scope()
    start_s: float = 0.0
    end_s: float = math.inf
    annotate: AnyPath | None = None
    skim: bool = False
    """Whether to decode only key frames, and all frames around each change."""

    @property
    def name(self) -> str:
        """What it is called as a worker's camera, and on the bus."""
        return str(self.number)


class Watch(Record):
    kind: Literal["watch"] = "watch"
    camera: Camera | Piece


class Rezone(Record):
    """A camera that is being watched has other zones, or another smallest face."""

    kind: Literal["rezone"] = "rezone"
    camera: Camera


class Drop(Record):
    """Relieves a worker of a camera, or tells the classifier that the camera's worker has died."""

    kind: Literal["drop"] = "drop"
    camera: str
    is_handover: bool = False
    """Another worker goes on with it, so it is let go between visits and does not go down."""


class Preview(Record):
    kind: Literal["preview"] = "preview"
    camera: str
    is_clean: bool = False
    """Whether it is to be fit to enrol from: larger, and with nothing drawn on it."""


class Correct(Record):
    kind: Literal["correct"] = "correct"
    track: str


class Unname(Record):
    """A visit that is under way was named from views that have been taken back."""

    kind: Literal["unname"] = "unname"
    track: str


class Quit(Record):
    """The classifier is to close its visits and end, so that another can take its place."""

    kind: Literal["quit"] = "quit"


# Notes are what a camera gives besides events.


class CameraHealth(Record):
    name: str
    up: bool = False
    detail: Detail = None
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
    watching: Watching = "all_frames"
    warning: Detail = None
    """What is amiss although it is up, such as one of its two streams having failed."""
    load: float = Field(default=0.0, allow_inf_nan=False)
    """The share of a core that it has lately taken, or would have if there were room."""


class Figures(Record):
    """How a live camera is doing, and its picture while someone is looking."""

    health: CameraHealth
    jpeg: bytes | None = None
    clean_jpeg: bytes | None = None


class Seam(Record):
    """Marks the frame at which two pieces of a recording are joined."""

    time_s: float
    boxes: dict[str, Box] = Field(default_factory=dict)
    """The faces in view, by track."""


class Finished(Record):
    """The last that a piece gives."""

    frames: int = 0
    video_s: float = 0.0
    skipped: dict[Reason, int] = Field(default_factory=dict)
    failure: tuple[str, str, str] | None = None
    """The source, cause and fix of an InputError."""


Note = Figures | Seam | Finished


class Pictured(Record):
    """A visit's best looks so far. The classifier gives them before each event or notice of it."""

    track: str
    person_id: str | None
    snapshots: list[Snapshot]


# Reports.


class Beat(Record):
    """The child's main loop is turning. Its first says that it is ready."""

    kind: Literal["beat"] = "beat"
    cpu_s: float
    matcher: str
    time_s: float | None = None
    """How far a replay's worker has come in its recording."""


class Loads(Record):
    """What each of a worker's live cameras costs, as in `CameraHealth.load`."""

    kind: Literal["loads"] = "loads"
    loads: dict[str, float]
    movable: list[str]
    """Those that another worker could take over now, with nothing lost."""


class Logged(Record):
    """At the level CRITICAL, the child cannot go on, for a reason that the user can act on."""

    kind: Literal["logged"] = "logged"
    level: int
    text: str


class Output(Record):
    kind: Literal["output"] = "output"
    camera: str
    items: list[Note | Pictured | Notice | Event]


class Malformed(Record):
    kind: Literal["malformed"] = "malformed"


class Corrected(Record):
    kind: Literal["corrected"] = "corrected"
    track: str
    lookalike_id: str | None = None
    problem: str | None = None


class Exited(Record):
    kind: Literal["exited"] = "exited"
    cause: str


Order = Watch | Rezone | Drop | Preview | Correct | Unname | Quit
Report = Beat | Loads | Logged | Output | Malformed | Corrected | Exited
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
REPORTS: TypeAdapter[Report] = TypeAdapter(Annotated[Report, Field(discriminator="kind")])


def text(value: object) -> str:
    """As `str`, but fit for JSON even if it quotes a file name that is not valid text."""
    return str(value).encode(errors="replace").decode()
