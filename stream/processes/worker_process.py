"""A worker's process: one loop for every camera and piece that it is given.

They share one describer, and take turns. Each has at most one request in flight, and only it waits
for the reply: the others go on meanwhile.
"""

import math
import os
import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import zmq

from canthus.gallery.describe import weights
from canthus.gallery.describe.describer import Describer
from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream import liveness
from canthus.stream.capture.live_camera import LiveCamera
from canthus.stream.capture.replayed_piece import ReplayedPiece
from canthus.stream.held_models import HeldModels
from canthus.stream.keys import Keys
from canthus.stream.messages import MAX_MESSAGE_BYTES, REPLIES, Ack, Hello, Refusal, Reply, Request
from canthus.stream.processes import memory
from canthus.stream.processes.control import Drop, Loads, Order, Piece, Preview, Rezone, Watch
from canthus.stream.processes.load import REVIEW_S, Governor
from canthus.stream.processes.parent import Parent
from canthus.stream.sockets import Disconnected, Line

HELLO_TIMEOUT_S, ANSWER_TIMEOUT_S = 3.0, 10.0
"""For a live camera. A piece waits for as long as it takes."""
RETRY_S = 0.5
IDLE_S = 0.1
"""The longest that a camera's status waits for the loop to wake."""
LOADS_S = 5.0


def main(parent: Parent) -> None:
    Worker(parent).run()


class Worker:
    def __init__(self, parent: Parent) -> None:
        self._task, self._parent = parent.task, parent
        self._turns: list[Connection] = []
        """Whoever has waited longest for a turn comes first."""
        self._was_relieved = False
        self._bell, self._governor = parent.bell, Governor()
        self._reviewed_s = self._reported_s = time.monotonic()
        self._idle_s = 0.0
        self._load(parent.task.options)  # a good guess, made while the classifier starts

    def run(self) -> None:
        """Until the parent is gone, or has relieved it of its last camera."""
        parent = self._parent
        while not parent.gone.is_set() and (self._turns or not self._was_relieved):
            parent.beat(self._describer.name, self._turns[0].camera.time_s if self._turns else None)
            while not parent.orders.empty():
                self._obey(parent.orders.get())
            self._turn()
            if time.monotonic() >= self._reviewed_s + REVIEW_S:
                self._review()
        for connection in self._turns:
            connection.close()

    def _turn(self) -> None:
        """Every reply that has come, then one frame."""
        for connection in self._turns:
            if connection.is_waiting:
                self._step(connection)
        if ready := next((connection for connection in self._turns if connection.has_work), None):
            self._step(ready)
            self._turns.append(self._turns.pop(self._turns.index(ready)))
        else:
            lines = [end for each in self._turns if each.is_waiting for end in each.line.sockets]
            began_s = time.monotonic()
            if self._bell.fileno() in zmq.select([*lines, self._bell.fileno()], [], [], IDLE_S)[0]:
                self._bell.clear()
            self._idle_s += time.monotonic() - began_s
        self._turns = [connection for connection in self._turns if not connection.is_over]

    def _step(self, connection: Connection) -> None:
        self._parent.marker.camera, began_s = connection.camera.name, time.monotonic()
        connection.step()
        connection.camera.spent_s += time.monotonic() - began_s
        self._parent.marker.camera = ""

    @property
    def _live_cameras(self) -> list[LiveCamera]:
        return [each.camera for each in self._turns if isinstance(each.camera, LiveCamera)]

    def _review(self) -> None:
        now_s, cameras = time.monotonic(), self._live_cameras
        self._governor.review(1 - self._idle_s / (now_s - self._reviewed_s), cameras)
        self._reviewed_s, self._idle_s = now_s, 0.0
        if cameras and now_s >= self._reported_s + LOADS_S:
            movable = [camera.name for camera in cameras if camera.is_movable]
            self._parent.report(
                Loads(loads={c.name: c.meter.load for c in cameras}, movable=movable)
            )
            self._reported_s = now_s
            memory.give_back()

    def _obey(self, order: Order) -> None:
        camera: LiveCamera | ReplayedPiece
        if isinstance(order, Watch):
            if isinstance(order.camera, Piece):
                camera = ReplayedPiece(order.camera)
            else:
                report = self._parent.report if self._task.gallery else None
                camera = LiveCamera(order.camera, self._bell.ring, report)
            line = Line(self._task.bus, Keys.at(self._task.keys), MAX_MESSAGE_BYTES)
            self._turns.append(Connection(camera, line, self))
        for camera in self._live_cameras:
            match order:
                case Drop(camera=camera.name, is_handover=True):
                    camera.hand_over()
                    self._was_relieved = True
                case Drop(camera=camera.name):
                    camera.is_removed = self._was_relieved = True
                case Rezone(camera=rezoned) if rezoned.name == camera.name:
                    camera.rezone(rezoned)
                case Preview(camera=camera.name):
                    camera.show_preview(order.is_clean)

    def _load(self, options: Options) -> None:
        self._parent.marker.camera = ""  # this takes long, through no camera's fault
        self._describer, self.models = Describer.load(options), HeldModels()
        self._describer.warm_up()
        liveness.warm_up()

    def describer_for(self, ack: Ack) -> Describer:
        """One that measures faces as the classifier expects."""
        if self._describer.key != ack.describer:
            self._load(ack.options)
        if self._describer.key != ack.describer and (found := weights.locate(fetch=False)):
            # The optional network may have reached this host before the classifier's.
            fewer = Describer(replace(found, second_embedder=None), self._describer.own_embedder)
            if fewer.key == ack.describer:
                self._describer = fewer
                fewer.warm_up()
        if self._describer.key != ack.describer:
            raise CanthusError(
                f"the classifier matches with {ack.describer} and this worker with "
                f"{self._describer.key}; give both the same version of Canthus and the same weights"
            )
        return self._describer


class Connection:
    """Carries one camera's requests and replies, and starts it afresh when the bus fails."""

    def __init__(self, camera: LiveCamera | ReplayedPiece, line: Line, worker: Worker) -> None:
        self.camera, self.line, self._worker = camera, line, worker
        self.is_waiting = self.is_over = False
        self._hello = Hello(v=2, camera=camera.name, token=os.urandom(16).hex())
        self._work, self._retry_s = self._converse(), 0.0

    @property
    def has_work(self) -> bool:
        is_free = not (self.is_waiting or self.is_over) and time.monotonic() >= self._retry_s
        return is_free and self.camera.has_work

    def _converse(self) -> Generator[Request | None, Any]:
        ack = yield self._hello
        describer = self._worker.describer_for(ack)
        yield from self.camera.watch(describer, self._worker.models)

    def step(self) -> None:
        """Let the camera work until its next request, or the end of a frame."""
        try:
            reply = None
            if self.is_waiting and not (reply := self._receive()):
                return
            request = self._work.send(reply)
            self.is_waiting = request is not None
            if request:
                self._send(request)
        except StopIteration:
            self.close()
        except Disconnected as error:
            self.line.close()
            self.is_waiting, self._retry_s = False, time.monotonic() + RETRY_S
            self._work = self._converse()
            if not self.camera.start_afresh(error):
                self.close()

    def _send(self, request: Request) -> None:
        if len(message := request.encode()) > MAX_MESSAGE_BYTES:  # it would vanish without a word
            raise CanthusError(f"a message of {len(message)} bytes is over the bus's limit")
        timeout_s = HELLO_TIMEOUT_S if request is self._hello else ANSWER_TIMEOUT_S
        self.line.send(message, timeout_s if isinstance(self.camera, LiveCamera) else math.inf)

    def _receive(self) -> Reply | None:
        if (message := self.line.receive()) is None:
            return None
        try:
            reply = REPLIES.validate_json(message)
        except ValueError, CanthusError:
            cause = "gave an answer that makes no sense; check that it is a classifier"
            raise Disconnected(f"{self.line.endpoint} {cause}, of the same release") from None
        if isinstance(reply, Refusal):
            raise Disconnected(f"the classifier turned this worker away: {reply.cause}")
        return reply

    def close(self) -> None:
        self.is_waiting, self.is_over = False, True
        self._work.close()
        self.line.close()
        self.camera.close()
