"""What workers and the classifier say to each other. A request gets exactly one reply."""

import base64
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
)

from canthus.models.arrays import Floats
from canthus.models.errors import Reason
from canthus.models.scoring.evidence import Doubt

MOST_MODELS = 64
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


Vector = Annotated[Any, PlainValidator(_read_vector), PlainSerializer(_write_vector)]
"""A flat float32 array; on the wire, its little-endian bytes in base64."""
Id = Annotated[str, Field(max_length=128)]
Vectors = Annotated[dict[Id, Vector], Field(max_length=MOST_MODELS)]
Ids = Annotated[list[Id], Field(max_length=MOST_MODELS)]
Seconds = Annotated[float, Field(ge=-LARGEST_VALUE, le=1e12)]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Moment(Message):
    """Where a face was in one frame."""

    media_time: Seconds
    time: Annotated[AwareDatetime, Field(gt=_EARLIEST, lt=_LATEST)] | None
    box: tuple[int, int, int, int]


class AskShortlist(Message):
    """Against whose models should this face's error vectors be computed?"""

    kind: Literal["ask_shortlist"] = "ask_shortlist"
    matcher: Id
    """The worker's `Describer.key`. Vectors of one matcher mean nothing to another."""
    track: Id
    channels: Vectors


class AskModels(Message):
    kind: Literal["ask_models"] = "ask_models"
    people: Ids


class TellLook(Message):
    """One look at a tracked face."""

    kind: Literal["look"] = "look"
    track: Id
    started_s: Seconds
    moment: Moment
    detail_px: float = Field(gt=1e-6, lt=1e5)
    yaw_deg: float = Field(ge=-90, le=90)
    turn_deg: float = Field(ge=0, le=180)
    is_real: bool
    """Whether the track has been seen clearly and often enough to be a face at all."""
    doubt: Doubt = Doubt.NONE
    channels: Vectors
    errors: Vectors
    """The error vector against each shortlisted person's model."""


class Picture(Message):
    """A look at the colours of a depth frame."""

    channels: Vectors
    detail_px: float = Field(gt=1e-6, lt=1e5)
    yaw_deg: float = Field(ge=-90, le=90)
    turn_deg: float = Field(ge=0, le=180)


class TellScan(Message):
    """One look at a tracked face in a depth frame."""

    kind: Literal["scan"] = "scan"
    track: Id
    started_s: Seconds
    moment: Moment
    template: Vectors
    is_coarse: bool
    picture: Picture | None


class TellDeparture(Message):
    kind: Literal["departure"] = "departure"
    track: Id
    started_s: Seconds
    moment: Moment
    """The last frame that showed the face."""
    reason: Reason | None
    """Why the face was mostly passed over, if it was."""


class Shortlist(Message):
    kind: Literal["shortlist"] = "shortlist"
    people: Ids
    revision: int
    """The gallery's. Models that were fetched under another are stale."""


class Models(Message):
    kind: Literal["models"] = "models"
    models: dict[Id, Vectors]


class Advice(Message):
    """How a track stands, and so how soon another look is worth its cost."""

    kind: Literal["advice"] = "advice"
    standing: Literal["close", "open", "named", "unknown", "someone_else"] = "open"
    """`close`: a little more evidence may name them. `named` and `unknown` are settled.
    `someone_else`: the track has passed to another face, and this look was not counted."""
    name: str | None = None
    visit: str | None = None
    """The track's id in events, which changes when it carries on another track's visit."""
    recheck: str | None = None
    """The track whose visit this one has just taken over. It is due a look at once."""


class Refusal(Message):
    kind: Literal["refusal"] = "refusal"
    cause: str


Request = AskShortlist | AskModels | TellLook | TellScan | TellDeparture
Reply = Shortlist | Models | Advice | Refusal
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
_REPLY: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])


def encode(message: Message) -> bytes:
    return message.model_dump_json().encode()


def decode_request(data: bytes) -> Request:
    """Raises ValueError for anything but a well-formed request."""
    return _REQUEST.validate_json(data)


def decode_reply(data: bytes) -> Reply:
    return _REPLY.validate_json(data)
