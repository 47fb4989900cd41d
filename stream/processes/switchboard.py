"""The classifier's end of the bus: which connection speaks for which camera, and since when."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from canthus.gallery.match.recognizer import Recognizer
from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.classifier import Classifier
from canthus.stream.events import Event, EventType
from canthus.stream.messages import REQUESTS, Ack, Hello, Refusal, Reply, Request, Status
from canthus.stream.notices import Notice
from canthus.stream.processes import control

MAX_CAMERAS = 1000
SILENCE_S = 10.0
"""A live camera speaks twice a second. After this long, it counts as down."""
CLAIM_S = 2.0
"""After this long, another worker may take its name over."""


@dataclass
class _Session:
    camera: str
    token: str
    heard_s: float
    state: tuple[bool, str | None] = (False, None)
    """Whether the camera last said that it is up, and why not."""
    previews: set[bool] = field(default_factory=set)
    """`Preview.is_clean` of those that have been ordered since its last status."""


class Switchboard:
    """Takes time as an argument, and touches no socket."""

    def __init__(
        self,
        recognizer: Recognizer,
        options: Options,
        report: Callable[[control.Report], None],
        pictures: bool = False,
    ) -> None:
        self._recognizer, self._options, self._report = recognizer, options, report
        self._classifier = Classifier(recognizer, lambda camera, item: self._output(camera, [item]))
        self._pictures = pictures
        self._sessions: dict[bytes, _Session] = {}

    def answer(self, peer: bytes, message: bytes, now_s: float) -> Reply:
        try:
            return self._serve(peer, REQUESTS.validate_json(message), now_s)
        except ValueError:
            self._report(control.Malformed())
            return Refusal(cause="a malformed message, another release or a revoked key")

    def _serve(self, peer: bytes, request: Request, now_s: float) -> Reply:
        if isinstance(request, Hello):
            return self._greet(peer, request, now_s)
        if (session := self._sessions.get(peer)) is None:
            return Refusal(cause="it had been given up on")
        session.heard_s = now_s
        if not isinstance(request, Status):
            reply, events = self._classifier.handle(session.camera, request)
            self._output(session.camera, events)
            return reply
        if request.is_last:
            self._close(peer)
        if session.state != (state := (request.up, request.detail)):
            session.state = state
            self._announce(session.camera, *state)
        self._output(session.camera, [request.note] if request.note else [])
        return self._ack(session)

    def _greet(self, peer: bytes, hello: Hello, now_s: float) -> Reply:
        for other in self._peers(hello.camera):
            session = self._sessions[other]
            if session.token != hello.token and now_s < session.heard_s + CLAIM_S:
                return Refusal(cause=f"another has a camera named {hello.camera}; rename one")
            self._close(other)
        if peer in self._sessions:
            self._close(peer)
        if len(self._sessions) >= MAX_CAMERAS:
            return Refusal(cause=f"it already has {MAX_CAMERAS} cameras; start another classifier")
        self._sessions[peer] = _Session(hello.camera, hello.token, now_s)
        return self._ack(self._sessions[peer])

    def _ack(self, session: _Session) -> Ack:
        wanted, session.previews = session.previews, set()
        key, revision = self._recognizer.describer.key, self._recognizer.revision
        return Ack(
            options=self._options,
            describer=key,
            revision=revision,
            wants_preview=False in wanted,
            wants_clean_preview=True in wanted,
            wants_snapshots=self._pictures,
        )

    def obey(self, order: control.Order) -> None:
        match order:
            case control.Drop(camera=camera):
                self._give_up(camera, control.WORKER_STOPPED)
            case control.Preview(camera=camera, is_clean=is_clean):
                for peer in self._peers(camera):
                    self._sessions[peer].previews.add(is_clean)
            case control.Unname(track=track):
                self._classifier.unname(track)
            case control.Correct(track=track):
                try:
                    lookalike_id = self._classifier.correct(track)
                except CanthusError as error:
                    self._report(control.Corrected(track=track, problem=str(error)))
                else:
                    self._report(control.Corrected(track=track, lookalike_id=lookalike_id))

    def give_up_on_the_silent(self, now_s: float) -> None:
        for session in list(self._sessions.values()):
            if now_s > session.heard_s + SILENCE_S:
                self._give_up(session.camera, "its worker does not answer")

    def close(self) -> None:
        for peer in list(self._sessions):
            self._close(peer)

    def _peers(self, camera: str) -> list[bytes]:
        return [peer for peer, session in self._sessions.items() if session.camera == camera]

    def _give_up(self, camera: str, why: str) -> None:
        for peer in self._peers(camera):
            self._close(peer)
        self._announce(camera, False, why)

    def _close(self, peer: bytes) -> None:
        camera = self._sessions.pop(peer).camera
        self._output(camera, self._classifier.close_camera(camera))

    def _announce(self, camera: str, up: bool, detail: str | None) -> None:
        kind = EventType.CAMERA_UP if up else EventType.CAMERA_DOWN
        self._output(camera, [Event(type=kind, camera=camera, detail=detail)])

    def _output(
        self, camera: str, items: Sequence[Event | control.Note | control.Pictured | Notice]
    ) -> None:
        if items:
            self._report(control.Output(camera=camera, items=list(items)))
