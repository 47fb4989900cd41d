"""The parent's side of a child process.

Children are plain interpreters, not `multiprocessing` ones, which would import the user's script
again. Tasks go through a pipe, so no password is in any argument list, and the closing of that
pipe tells a child that its parent is gone, however it went.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import Queue

import psutil

from canthus.stream.capture.cameras import Camera
from canthus.stream.processes import control
from canthus.stream.processes.control import Beat, Exited, Loads, Logged, Piece, Report, Watch
from canthus.stream.processes.memory import FRUGAL_MALLOC
from canthus.stream.processes.turn_marker import TurnMarker
from canthus.stream.record import Record

log = logging.getLogger(__name__)

INBOX_SIZE = 1000
REPEAT_AFTER_S = 600.0
_ONE_THREAD = dict.fromkeys(
    (
        *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"),
        *("VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
    ),
    "1",
)


class Child:
    """A job that one process after another holds. Any thread may send it orders.

    Each process's reports go into `inbox`, and `Exited` last.
    """

    def __init__(self, name: str, task: Record, inbox: Queue[tuple[Child, Report]]) -> None:
        self.name, self._task, self._inbox = name, task, inbox
        self.cameras: dict[str, Camera | Piece] = {}
        """What a worker has been given. Its next process is given them again."""
        self.process: subprocess.Popen[bytes] | None = None
        self.reader: threading.Thread | None = None
        self.ready: Beat | None = None
        self.failure: str | None = None
        self.has_worked = self.is_retired = self.is_renewing = self.has_hung = False
        self.failures = 0
        self.marker = TurnMarker()
        self.loads = Loads(loads={}, movable=[])
        self.is_quarantine = False
        """Whether its cameras are suspected of having stopped another worker."""
        self.started_s = self.due_s = self.silent_s = self._cpu_s = 0.0
        self._has_spoken = False
        self._sending = threading.RLock()

    def start(self) -> None:
        with self._sending:
            self.ready, self.failure, self.is_renewing = None, None, False
            self.started_s, self.silent_s, self.has_hung = time.monotonic(), 0.0, False
            self.marker.camera, program = "", "canthus.stream.processes.child_main"
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", program, str(self.marker.descriptor), self.name],
                pass_fds=[self.marker.descriptor],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=FRUGAL_MALLOC | os.environ | _ONE_THREAD,
                start_new_session=True,  # Ctrl-C is for the parent, which then ends things in order
            )
            self.reader = threading.Thread(target=self._read, name=self.name, daemon=True)
            self.reader.start()
            for order in (self._task, *(Watch(camera=camera) for camera in self.cameras.values())):
                self.send(order)

    def send(self, order: Record) -> None:
        """Lost on a process that has ended, as its `Exited` will tell."""
        with self._sending, suppress(OSError, ValueError):
            if (process := self.process) and process.stdin:
                process.stdin.write(order.encode() + b"\n")
                process.stdin.flush()

    def give(self, camera: Camera | Piece) -> None:
        with self._sending:
            self.cameras[camera.name] = camera
            self.send(Watch(camera=camera))

    def relieve(self, name: str, *, is_handover: bool = False) -> None:
        """A worker that is relieved of its last camera ends, and is not started again."""
        with self._sending:
            del self.cameras[name]
            self.is_retired = not self.cameras
            self.send(control.Drop(camera=name, is_handover=is_handover))

    def dismiss(self) -> None:
        """Ask the process to end."""
        with self._sending, suppress(OSError):
            if (process := self.process) and process.stdin:
                process.stdin.close()

    def kill(self) -> None:
        if process := self.process:
            process.kill()

    def has_stirred(self) -> bool:
        """Whether it has spoken since the last call or, while it is still loading, computed."""
        stirred, self._has_spoken = self._has_spoken, False
        with suppress(psutil.Error):
            if self.process and not self.ready:
                before_s, self._cpu_s = self._cpu_s, self.cpu_s()
                stirred |= self._cpu_s != before_s
        return stirred

    def cpu_s(self) -> float:
        assert self.process
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def _read(self) -> None:
        assert self.process and self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if not line.endswith(b"\n"):  # killed in mid-sentence
                    break
                self._has_spoken, report = True, control.REPORTS.validate_json(line)
                if isinstance(report, Beat) and not self.ready:
                    self.ready, self.has_worked = report, True
                if isinstance(report, Logged) and report.level == logging.CRITICAL:
                    self.failure = report.text
                else:
                    self._inbox.put((self, report))
        status = self.process.wait()
        self.dismiss()
        cause = f"stopped: {self.failure}" if self.failure else f"stopped with status {status}"
        cause = f"was killed by signal {-status}" if status < 0 else cause
        self._inbox.put((self, Exited(cause=cause)))


class RepeatedLogFilter:
    """Logs what many processes, or one in a loop, keep saying, but only once in a while."""

    def __init__(self) -> None:
        self._said_s: dict[str, float] = {}

    def log(self, text: str, level: int = logging.WARNING) -> None:
        now_s = time.monotonic()
        self._said_s = {t: at for t, at in self._said_s.items() if at > now_s - REPEAT_AFTER_S}
        if text not in self._said_s and len(self._said_s) < INBOX_SIZE:
            self._said_s[text] = now_s
            log.log(level, "%s", text)
