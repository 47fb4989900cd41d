"""The classifier's end of the bus: which worker speaks for which camera, and since when."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from canthus.gallery.match.recognizer import Recognizer
from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.bus import CALLS, Answer, Ask, Envelope, Hello, Rejected, Tell, Welcome
from canthus.stream.classifier import Classifier
from canthus.stream.events import Event
from canthus.stream.messages import decode_request, encode
from canthus.stream.processes.control import (
    Correct,
    Corrected,
    Decided,
    Drop,
    Finished,
    Left,
    Malformed,
    Noted,
    Order,
    Preview,
    Record,
)

log = logging.getLogger(__name__)

MAX_CAMERAS = 1000
SILENCE_S = 10.0
"""A live worker speaks twice a second. After this long, its camera counts as down."""
CLAIM_S = 2.0
"""After this long, another worker may take its camera over."""
PREVIEW_S = 3.0


@dataclass
class _Session:
    camera: str
    worker: str
    heard_s: float
    preview_until_s: float = 0.0


class Switchboard:
    """Takes time as an argument, and touches no socket."""

    def __init__(
        self, recognizer: Recognizer, options: Options, report: Callable[[Record], None]
    ) -> None:
        self._recognizer, self._options, self._report = recognizer, options, report
        self._classifier = Classifier(recognizer)
        self._sessions: dict[bytes, _Session] = {}

    def answer(self, peer: bytes, parts: list[bytes], now_s: float) -> list[bytes]:
        try:
            envelope, *payloads = parts
            call = CALLS.validate_json(envelope)
            if len(payloads) != isinstance(call, Ask):
                raise ValueError("the wrong number of parts")
            if isinstance(call, Hello):
                return _framed(self._greet(peer, call, now_s))
            return self._serve(peer, call, payloads, now_s)
        except ValueError:
            self._report(Malformed())
            return _framed(Rejected(cause="a malformed message, another release or a revoked key"))

    def _serve(
        self, peer: bytes, call: Ask | Tell, payloads: list[bytes], now_s: float
    ) -> list[bytes]:
        session = self._sessions.get(peer)
        if session is None:
            return _framed(Rejected(cause="it had been given up on"))
        session.heard_s = now_s
        preview, revision = now_s < session.preview_until_s, self._recognizer.roster.revision
        answer = _framed(Answer(preview=preview, revision=revision))
        if isinstance(call, Ask):
            reply, events = self._classifier.handle(session.camera, decode_request(payloads[0]))
            self._decided(session.camera, events)
            return [*answer, encode(reply)]
        if isinstance(call.note, Finished):
            self._close(peer)
        self._report(Noted(camera=session.camera, note=call.note))
        return answer

    def _greet(self, peer: bytes, hello: Hello, now_s: float) -> Envelope:
        for other in self._peers(hello.camera):
            session = self._sessions[other]
            if session.worker != hello.worker and now_s < session.heard_s + CLAIM_S:
                return Rejected(cause=f"another has a camera named {hello.camera}; rename one")
            self._close(other)
        if peer in self._sessions:
            self._close(peer)
        if len(self._sessions) >= MAX_CAMERAS:
            return Rejected(cause=f"it already has {MAX_CAMERAS} cameras; start another classifier")
        self._sessions[peer] = _Session(hello.camera, hello.worker, now_s)
        return Welcome(options=self._options)

    def obey(self, order: Order, now_s: float) -> None:
        match order:
            case Drop(camera=camera):
                for peer in self._peers(camera):
                    self._close(peer)
                self._report(Left(camera=camera, detail="its worker stopped"))
            case Preview(camera=camera):
                for peer in self._peers(camera):
                    self._sessions[peer].preview_until_s = now_s + PREVIEW_S
            case Correct(track=track):
                try:
                    self._classifier.correct(track)
                except CanthusError as error:
                    self._report(Corrected(track=track, problem=str(error)))
                else:
                    self._report(Corrected(track=track))

    def give_up_on_the_silent(self, now_s: float) -> None:
        for peer, session in list(self._sessions.items()):
            if now_s > session.heard_s + SILENCE_S:
                self._close(peer)
                self._report(Left(camera=session.camera, detail="its worker does not answer"))

    def close(self) -> None:
        for peer in list(self._sessions):
            self._close(peer)

    def _peers(self, camera: str) -> list[bytes]:
        return [peer for peer, session in self._sessions.items() if session.camera == camera]

    def _close(self, peer: bytes) -> None:
        camera = self._sessions.pop(peer).camera
        self._decided(camera, self._classifier.close_camera(camera))

    def _decided(self, camera: str, events: list[Event]) -> None:
        if events:
            self._report(Decided(camera=camera, events=events))


def _framed(envelope: Envelope) -> list[bytes]:
    return [envelope.model_dump_json().encode()]
