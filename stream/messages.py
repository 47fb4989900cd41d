"""The bus's vocabulary: what workers and the classifier say to each other, as JSON.

Each camera has a connection of its own, on which a request gets exactly one reply.
"""

import base64
from collections.abc import Callable, Generator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AwareDatetime, ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter

from canthus.models.arrays import Floats
from canthus.models.errors import Reason
from canthus.models.options import Options
from canthus.models.scoring.evidence import Doubt
from canthus.stream.capture.cameras import CameraName
from canthus.stream.pictures.snapshots import Snapshot
from canthus.stream.processes.control import Detail, Note
from canthus.stream.record import Record

MAX_MESSAGE_BYTES = 16_000_000
MOST_VECTORS = 64
MODELS_HELD = 256
"""How many people's models a camera keeps, so that they cross the bus once."""
LARGEST_VALUE = 1e9
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC) for year in (1900, 9000))


def _read_vector(value: object) -> Floats:
    if isinstance(value, str):
        value = np.frombuffer(base64.b64decode(value), "<f4")
    if not isinstance(value, np.ndarray) or not (np.abs(value) < LARGEST_VALUE).all():
        raise ValueError("not a vector of finite numbers")
    return np.array(value, np.float32).ravel()


def _write_vector(vector: Floats) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def _pack(vector: Floats) -> bytes:
    least, most = (vector.min(), vector.max()) if vector.size else (0, 0)
    step = (most - least) / 255 or 1
    levels = np.rint((vector - least) / step).astype(np.uint8)
    return np.array([least, step], "<f4").tobytes() + levels.tobytes()


def _read_coarse(value: object) -> Floats:
    """An array is rounded too, so that a look is the same whether or not it crosses a socket."""
    packed = base64.b64decode(value) if isinstance(value, str) else _pack(_read_vector(value))
    least, step = _read_vector(np.frombuffer(packed, "<f4", 2))
    return np.asarray(least + step * np.frombuffer(packed, np.uint8, offset=8), np.float32)


def _write_coarse(vector: Floats) -> str:
    return base64.b64encode(_pack(vector)).decode()


CoarseVector = Annotated[Any, PlainValidator(_read_coarse), PlainSerializer(_write_coarse)]
"""On the wire, its least value and a step as float32, then a byte for each value. An error vector
is embedded in far fewer numbers than it has, which averages the rounding away."""
Vector = Annotated[Any, PlainValidator(_read_vector), PlainSerializer(_write_vector)]
"""A flat float32 array; on the wire, its little-endian bytes in base64."""
Id = Annotated[str, Field(max_length=128)]
Vectors = Annotated[dict[Id, Vector], Field(max_length=MOST_VECTORS)]
Seconds = Annotated[float, Field(ge=-LARGEST_VALUE, le=1e12)]
SensorName = Literal["colour", "depth"]


class Message(Record):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=False)


class Moment(Message):
    """Where a face was in one frame."""

    media_time: Seconds
    time: Annotated[AwareDatetime, Field(gt=_EARLIEST, lt=_LATEST)] | None
    box: tuple[int, int, int, int]


class Hello(Message):
    """Opens a camera's connection, with no visits."""

    kind: Literal["hello"] = "hello"
    v: Literal[2]
    camera: CameraName
    token: Id
    """Tells a camera that has reconnected from another of the same name."""


class Status(Message):
    """A camera's sign of life. What it says reaches the parent in order with the events."""

    kind: Literal["status"] = "status"
    up: bool = False
    detail: Detail = None
    note: Note | None = None
    is_last: bool = False


class AskShortlist(Message):
    """Against whose models should this look's error vectors be computed?"""

    kind: Literal["ask_shortlist"] = "ask_shortlist"
    track: Id
    look: Vectors
    held: list[Id] = Field(default=[], max_length=MODELS_HELD + MOST_VECTORS)
    """The people whose models the worker has, as of `revision`."""
    revision: int = -1


class AboutTrack(Message):
    sensor: SensorName = "colour"
    track: Id
    started_s: Seconds
    moment: Moment
    snapshot: Snapshot | None = None
    """Of this look. In other messages, the best sight of a face that has had no look."""
    live: bool | None = None
    """As in an event, for this track alone."""


class TellWaiting(AboutTrack):
    """A face has stayed in view for a while, and has no verdict."""

    kind: Literal["waiting"] = "waiting"


class TellLook(AboutTrack):
    """One look at a tracked face."""

    kind: Literal["look"] = "look"
    is_real: bool
    """Whether the track has been seen clearly and often enough to be a face at all."""
    doubt: Doubt = Doubt.NONE
    lacks_proof: bool = False
    """Whether its camera requires a sign of life, and it has shown none lately."""
    gone_before: list[Id] = Field(default=[], max_length=256)
    """The tracks that lost their face before this one began, and have not ended yet."""
    look: Vectors
    """What the sensor measured. Only the gallery's side knows what each vector means."""
    errors: dict[Id, CoarseVector] = Field(max_length=MOST_VECTORS)
    """The error vector against each shortlisted person's model."""


class TellDeparture(AboutTrack):
    """A track has ended. Its moment is the last that showed the face."""

    kind: Literal["departure"] = "departure"
    reason: Reason | None
    """Why the face was mostly passed over, if it was."""


class Ack(Message):
    """The reply to `Hello` and `Status`: what a camera has to know of the classifier."""

    kind: Literal["ack"] = "ack"
    options: Options
    describer: Id
    """Its `Describer.key`. Vectors of one describer mean nothing to another."""
    revision: int
    wants_preview: bool
    wants_clean_preview: bool = False
    wants_snapshots: bool = False


class Shortlist(Message):
    kind: Literal["shortlist"] = "shortlist"
    people: list[Id]
    models: dict[Id, Vectors]
    """Those of their models that the worker lacks."""
    revision: int
    """The gallery's. Models that were fetched under another are stale."""


class Advice(Message):
    """How a track's visit stands, and so how soon another look is worth its cost."""

    kind: Literal["advice"] = "advice"
    standing: Literal["close", "open", "named", "unknown", "someone_else"] = "open"
    """`close`: a little more evidence may name them. `named` and `unknown` are settled.
    `someone_else`: the track has passed to another face, and this look was not counted."""
    name: str | None = None
    awaits_look: bool = False
    """Whether it has matched someone by so little that another look has to confirm it."""
    is_held: bool = False
    """Whether it has matched someone, and waits for a sign of life to be named."""
    visit: str | None = None
    """The track's id in events, which changes when it joins another track's visit."""
    decided_by: Moment | None = None
    """The look that made the visit `named` or `unknown`."""
    recheck: dict[Id, Id] = Field(default_factory=dict)
    """Other tracks that are due a look at once, each with its id in events from now on."""


class Refusal(Message):
    """The classifier holds no visits of this connection, which has to start afresh."""

    kind: Literal["refusal"] = "refusal"
    cause: str


Request = Hello | Status | AskShortlist | TellLook | TellWaiting | TellDeparture
Reply = Ack | Shortlist | Advice | Refusal
REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])
type Exchange = Generator[Request, Any]
"""Work that yields each of its requests, and goes on when it is sent the reply."""


def settle(exchange: Exchange, ask: Callable[[Request], Reply]) -> None:
    """Take an exchange to its end, with something that answers at once."""
    reply = None
    while True:
        try:
            request = exchange.send(reply)
        except StopIteration:
            return
        reply = ask(request)
