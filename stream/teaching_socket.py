"""Lets the gallery's owner teach a running service, which holds the pictures, without HTTP."""

import logging
import socket
import threading
from contextlib import closing
from pathlib import Path
from typing import Literal

from canthus.gallery import Gallery
from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.keys import Keys, Role
from canthus.stream.pictures.album import Album
from canthus.stream.pictures.snapshots import MAX_JPEG_BYTES
from canthus.stream.record import Record
from canthus.stream.sockets import Line, Listener, local_endpoint
from canthus.stream.teaching import Claim, Taught, Teacher

log = logging.getLogger(__name__)

SOCKET = "teach.sock"
_MAX_BYTES = 2 * MAX_JPEG_BYTES
_ANSWER_TIMEOUT_S = 120.0
"""A call loads the matcher, which the first time ever has to be compiled."""
_POLL_MS = 100


class NoServiceError(CanthusError):
    """No service is using the gallery."""


class Call(Record):
    action: Literal["picture", "teach", "undo"]
    track: str
    claim: Claim = Claim(id=None)


class Answer(Record):
    problem: str | None = None
    jpeg: bytes | None = None
    taught: Taught | None = None


def call(gallery: Path, asked: Call) -> Answer:
    """Raises CanthusError with the service's own words, or if there is no service."""
    endpoint = local_endpoint(gallery, SOCKET)
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(endpoint.removeprefix("ipc://")):
            raise NoServiceError(f"no service is using {gallery}; start it with `canthus run`")
    with closing(Line(endpoint, Keys.at(None), _MAX_BYTES)) as line:
        answer = Answer.model_validate_json(line.call(asked.encode(), _ANSWER_TIMEOUT_S))
    if answer.problem:
        raise CanthusError(answer.problem)
    return answer


class TeachingSocket:
    """Answers from a thread of its own, until it is closed."""

    def __init__(self, gallery: Path, options: Options, teacher: Teacher, album: Album) -> None:
        self._gallery, self._options, self._teacher, self._album = gallery, options, teacher, album
        endpoints = [local_endpoint(gallery, SOCKET)]
        self._listener = Listener(endpoints, Keys.at(None), Role.SUBSCRIBER, _MAX_BYTES)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="teaching", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        with self._listener as listener:
            while not self._closing.is_set():
                if listener.socket.poll(_POLL_MS):
                    peer, message = listener.receive()
                    try:
                        answer = self._answer(Call.model_validate_json(message))
                    except CanthusError as error:
                        answer = Answer(problem=str(error))
                    except Exception:
                        log.exception("a request to teach failed")
                        answer = Answer(problem="the service could not do that; see its log")
                    listener.send(peer, answer.encode())

    def _answer(self, asked: Call) -> Answer:
        if asked.action == "picture":
            return Answer(jpeg=self._album.jpeg(asked.track))
        if asked.action == "undo":
            self._teacher.undo(asked.track)
            return Answer()
        with Gallery(self._gallery, self._options, fetch_weights=False, create=False) as gallery:
            return Answer(taught=self._teacher.teach(gallery, asked.track, asked.claim))
