"""The bus between workers and the classifier: its envelopes, and a worker's end of it.

A message is a JSON envelope, followed in the case of `Ask` and `Answer` by a request or reply of
messages.py. A worker sends one and waits for the one answer.
"""

import os
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.capture.cameras import CameraName
from canthus.stream.keys import Keys
from canthus.stream.messages import Reply, Request, decode_reply, encode
from canthus.stream.processes.control import Note, Record
from canthus.stream.sockets import Disconnected, Line

MAX_MESSAGE_BYTES = 16_000_000


class Envelope(Record):
    v: Literal[1] = 1


class Hello(Envelope):
    kind: Literal["hello"] = "hello"
    camera: CameraName
    worker: str = Field(max_length=64)
    """Tells a worker that has reconnected from another that claims the same camera."""


class Ask(Envelope):
    kind: Literal["ask"] = "ask"


class Tell(Envelope):
    kind: Literal["tell"] = "tell"
    note: Note


class Welcome(Envelope):
    kind: Literal["welcome"] = "welcome"
    options: Options


class Answer(Envelope):
    kind: Literal["answer"] = "answer"
    preview: bool = False
    """Someone is looking at this camera's picture."""
    revision: int = 0
    """The gallery's."""


class Rejected(Envelope):
    kind: Literal["rebuff"] = "rebuff"
    cause: str


CALLS: TypeAdapter[Hello | Ask | Tell] = TypeAdapter(
    Annotated[Hello | Ask | Tell, Field(discriminator="kind")]
)
_ANSWERS: TypeAdapter[Welcome | Answer | Rejected] = TypeAdapter(
    Annotated[Welcome | Answer | Rejected, Field(discriminator="kind")]
)


class Link:
    """Raises Disconnected when the classifier no longer holds this worker's visits."""

    def __init__(self, endpoint: str, keys: Keys, timeout_s: float | None) -> None:
        self._line = Line(endpoint, keys, MAX_MESSAGE_BYTES)
        self._timeout_s = timeout_s
        self._worker = os.urandom(16).hex()
        self.preview_wanted = False
        self.revision = 0

    def open(self, camera: str, timeout_s: float | None = None) -> Options:
        """Start afresh as this camera's worker. Returns the options that the classifier uses."""
        answer, _ = self._call(Hello(camera=camera, worker=self._worker), None, timeout_s)
        if not isinstance(answer, Welcome):
            raise self._garbled()
        return answer.options

    def ask(self, request: Request) -> Reply:
        _, payloads = self._call(Ask(), encode(request), self._timeout_s)
        try:
            (payload,) = payloads
            return decode_reply(payload)
        except ValueError:
            raise self._garbled() from None

    def tell(self, note: Note) -> None:
        self._call(Tell(note=note), None, self._timeout_s)

    def close(self) -> None:
        self._line.close()

    def _call(
        self, call: Envelope, payload: bytes | None, timeout_s: float | None
    ) -> tuple[Welcome | Answer, list[bytes]]:
        parts = [call.model_dump_json().encode(), *([] if payload is None else [payload])]
        if (size := sum(map(len, parts))) > MAX_MESSAGE_BYTES:  # it would vanish without a word
            raise CanthusError(f"a message of {size} bytes is over the bus's {MAX_MESSAGE_BYTES}")
        received = self._line.call(parts, timeout_s)
        try:
            envelope, *payloads = received
            answer = _ANSWERS.validate_json(envelope)
        except (ValueError, CanthusError):
            raise self._garbled() from None
        if isinstance(answer, Rejected):
            self.close()
            raise Disconnected(f"the classifier turned this worker away: {answer.cause}")
        if isinstance(answer, Answer):
            self.preview_wanted, self.revision = answer.preview, answer.revision
        return answer, payloads

    def _garbled(self) -> Disconnected:
        fix = "check that it is a classifier, of the same release"
        return Disconnected(f"{self._line.endpoint} gave an answer that makes no sense; {fix}")
