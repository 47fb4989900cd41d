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
from collections.abc import Iterable
from contextlib import suppress
from queue import Full, Queue
from typing import Literal, TypeAlias

from canthus.stream.processes.control import REPORTS, Exited, Failed, Logged, Ready, Record, Report

log = logging.getLogger(__name__)

Program = Literal["processes.classifier_process", "capture.camera_worker", "capture.replay_worker"]
Inbox: TypeAlias = "Queue[tuple[Child, Report]]"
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
    """Puts each of the process's reports into `inbox`, and `Exited` last."""

    def __init__(self, program: Program, name: str, task: Record, inbox: Inbox) -> None:
        self.name = name
        self.ready: Ready | None = None
        self.failure: str | None = None
        self.heard_s = time.monotonic()
        self._inbox = inbox
        self._abandoned = False
        self._sending = threading.Lock()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "canthus.stream.processes.child_main", program, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends things in order
        )
        self._reader = threading.Thread(target=self._read, name=name, daemon=True)
        self._reader.start()
        self.send(task)

    def send(self, order: Record) -> None:
        """Lost on a child that has ended, as its `Exited` will tell."""
        assert self.process.stdin
        with self._sending, suppress(OSError, ValueError):
            self.process.stdin.write(order.model_dump_json().encode() + b"\n")
            self.process.stdin.flush()

    def dismiss(self) -> None:
        """Ask the child to end."""
        assert self.process.stdin
        with self._sending, suppress(OSError):
            self.process.stdin.close()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if not line.endswith(b"\n"):  # killed in mid-sentence
                    break
                self.heard_s = time.monotonic()
                report = REPORTS.validate_json(line)
                if isinstance(report, Ready):
                    self.ready = report
                elif isinstance(report, Failed):
                    self.failure = report.text
                self._deliver(report)
        status = self.process.wait()
        self.dismiss()
        self._deliver(Exited(status=status))

    def _deliver(self, report: Report) -> None:
        while not self._abandoned:
            with suppress(Full):
                return self._inbox.put((self, report), timeout=0.1)
        return None

    def exit_cause(self) -> str:
        """Why the process ended."""
        status = self.process.returncode
        if status < 0:
            return f"was killed by signal {-status}"
        return f"stopped: {self.failure}" if self.failure else f"stopped with status {status}"


def end(children: Iterable[Child], grace_s: float) -> None:
    """Return once none is left. Reports that are not yet in the inbox are lost."""
    children = list(children)
    deadline_s = time.monotonic() + grace_s
    try:
        for child in children:
            child._abandoned = True
            child.dismiss()
        for child in children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, deadline_s - time.monotonic()))
    finally:
        for child in children:
            child.process.kill()
        for child in children:
            child._reader.join()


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

    def forward(self, report: Logged) -> None:
        self.log(report.text, report.level)
