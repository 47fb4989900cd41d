"""Keeps child processes running, and shares live cameras among workers."""

import itertools
import logging
import math
import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from queue import Empty, Queue

from canthus.models.errors import CanthusError, InputError
from canthus.stream.capture.cameras import Camera
from canthus.stream.processes.children import INBOX_SIZE, Child, RepeatedLogFilter
from canthus.stream.processes.control import Exited, Logged, Record, Report, WorkerTask

log = logging.getLogger(__name__)

STUCK_AFTER_S = 20.0
RESTART_S = (0.0, 0.0, 0.0, 1.0, 2.0, 5.0, 10.0)
"""The waits before each restart in a row."""
STABLE_S = 10.0
"""A child that lived this long is not failing in a row."""
_CHECK_S = 0.25


class Supervisor:
    """Call `turn` in a loop. A child that dies, or gets stuck, is started again."""

    def __init__(self, stuck_after_s: float = math.inf, *, quiet: bool = False) -> None:
        """With `quiet`, a child's death is for the caller to tell."""
        self.children: list[Child] = []
        self._stuck_after_s, self._quiet = stuck_after_s, quiet
        self._inbox: Queue[tuple[Child, Report]] = Queue(INBOX_SIZE)
        self._log_filter = RepeatedLogFilter()
        self._checked_s = time.monotonic()

    def add(self, name: str, task: Record) -> Child:
        child = Child(name, task, self._inbox)
        self._start(child)
        self.children.append(child)
        return child

    def turn(self, timeout_s: float = 0.1) -> tuple[Child, Report] | None:
        """The next report. Raises CanthusError if a child that has never worked says why."""
        if time.monotonic() >= self._checked_s + _CHECK_S:
            self._check()
        try:
            child, report = self._inbox.get(timeout=timeout_s)
        except Empty:
            return None
        if isinstance(report, Logged):
            self._log_filter.log(report.text, report.level)
        elif isinstance(report, Exited):
            self._plan_restart(child, report.cause)
        return child, report

    def _plan_restart(self, child: Child, cause: str) -> None:
        if child.failure and not child.has_worked:
            raise CanthusError(child.failure)
        now_s = time.monotonic()
        child.failures = 0 if now_s > child.started_s + STABLE_S else child.failures + 1
        child.due_s = now_s + RESTART_S[min(child.failures, len(RESTART_S) - 1)]
        child.process, child.ready = None, None
        if not (self._quiet or child.is_retired):
            self._log_filter.log(f"the {child.name} {cause}; starting it again")

    def _check(self) -> None:
        now_s = time.monotonic()
        # Time for which this process was itself held up does not count against its children.
        elapsed_s, self._checked_s = min(now_s - self._checked_s, 1.0), now_s
        for child in list(self.children):
            if child.process:
                child.silent_s = 0.0 if child.has_stirred() else child.silent_s + elapsed_s
                if child.silent_s > self._stuck_after_s:
                    log.warning("the %s has been stuck for %.0f s", child.name, child.silent_s)
                    child.kill()
                    child.silent_s = 0.0
            elif child.is_retired:
                self.children.remove(child)
            elif now_s >= child.due_s:
                self._start(child)

    def _start(self, child: Child) -> None:
        try:
            child.start()
        except OSError as error:  # out of memory or processes
            self._log_filter.log(f"the {child.name} cannot be started: {error.strerror}")
            child.due_s = time.monotonic() + RESTART_S[-1]

    def stop(
        self, grace_s: float = 0.0, spared: Collection[Child] = ()
    ) -> list[tuple[Child, Report]]:
        """End every child, and return their last reports. The `spared` get time to finish."""
        deadline_s, reports = time.monotonic() + grace_s, []
        for child in self.children:
            child.dismiss() if child in spared and child.ready else child.kill()
        while any(c.reader and c.reader.is_alive() for c in self.children) or self._inbox.qsize():
            for child in self.children if time.monotonic() > deadline_s else ():
                child.kill()
            with suppress(Empty):
                reports.append(self._inbox.get(timeout=0.01))
        return reports


class WorkerPool:
    """As many workers as cores, at most one a camera. A camera goes to the one with fewest."""

    def __init__(self, supervisor: Supervisor, task: WorkerTask, cameras: Sequence[Camera]) -> None:
        self._supervisor, self._task = supervisor, task
        self._numbers = itertools.count(1)
        for camera in cameras:
            self.add(camera)

    @property
    def _workers(self) -> list[Child]:
        return [child for child in list(self._supervisor.children) if child.cameras]

    def holder(self, name: str) -> Child | None:
        return next((worker for worker in self._workers if name in worker.cameras), None)

    def add(self, camera: Camera) -> None:
        if self.holder(camera.name):
            raise InputError(camera.name, "a camera has this name already", "choose another")
        camera.secret_address()  # a missing password is told now, not at every attempt
        if len(self._workers) < usable_cores():
            self._supervisor.add(f"worker {next(self._numbers)}", self._task).give(camera)
        else:
            min(self._workers, key=lambda worker: len(worker.cameras)).give(camera)

    def remove(self, name: str) -> None:
        if not (worker := self.holder(name)):
            raise InputError(name, "no camera on this host has this name", "check its spelling")
        worker.relieve(name)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
