"""Keeps child processes running."""

import itertools
import logging
import math
import shutil
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from tempfile import mkdtemp

from canthus.models.errors import CanthusError
from canthus.stream.processes.children import INBOX_SIZE, Child, RepeatedLogFilter
from canthus.stream.processes.control import Drop, Exited, Loads, Logged, Quit, Report, Task
from canthus.stream.processes.placement import Placement
from canthus.stream.sockets import check_platform

log = logging.getLogger(__name__)

STUCK_AFTER_S = 20.0
RESTART_S = (0.0, 0.0, 0.0, 1.0, 2.0, 5.0, 10.0)
"""The waits before each restart in a row."""
STABLE_S = 10.0
"""A child that lived this long is not failing in a row."""
HUNG_S = 5.0
"""No turn takes this long. A worker that has other cameras to serve is not given longer."""
_CHECK_S = 0.25


class Supervisor:
    """Call `turn` in a loop. A child that dies, or gets stuck, is started again.

    Unless the task names a classifier to connect to, one is started at once, on a private bus.
    """

    def __init__(self, task: Task, stuck_after_s: float = math.inf) -> None:
        self.children: list[Child] = []
        self._task, self._stuck_after_s = task, stuck_after_s
        self._inbox: Queue[tuple[Child, Report]] = Queue(INBOX_SIZE)
        self._log_filter, self._numbers = RepeatedLogFilter(), itertools.count(1)
        self._checked_s = time.monotonic()
        self.placement = Placement(self.children, self.add_worker)
        check_platform()
        if not task.connect:
            self._task = task.model_copy(update={"bus_folder": Path(mkdtemp(prefix="canthus-"))})
            self.classifier = self._add("classifier")

    def add_worker(self) -> Child:
        return self._add(f"worker {next(self._numbers)}")

    def _add(self, name: str) -> Child:
        child = Child(name, self._task, self._inbox)
        self._start(child)
        self.children.append(child)
        return child

    def renew(self, child: Child) -> None:
        """Have its process finish what it is doing, and another take its place."""
        child.is_renewing = True
        child.send(Quit())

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
        elif isinstance(report, Loads):
            child.loads = report
        elif isinstance(report, Exited):
            self._close_visits(child)
            self._plan_restart(child, report.cause)
        return child, report

    def _close_visits(self, worker: Child) -> None:
        """A classifier on another host finds out by the silence."""
        for name in () if self._task.connect else list(worker.cameras):
            self.classifier.send(Drop(camera=name))

    def _plan_restart(self, child: Child, cause: str) -> None:
        if child.failure and not child.has_worked:
            raise CanthusError(child.failure)
        now_s = time.monotonic()
        child.failures = 0 if now_s > child.started_s + STABLE_S else child.failures + 1
        child.due_s = now_s + RESTART_S[min(child.failures, len(RESTART_S) - 1)]
        # One that was killed from outside, as for want of memory, tells nothing of its cameras.
        is_killed = child.process and child.process.returncode == -signal.SIGKILL
        is_at_fault = child.ready and (child.has_hung or not is_killed)
        child.process, child.ready = None, None
        # A replay tells which file was at fault.
        if self._task.live and not (child.is_retired or child.is_renewing):
            self._log_filter.log(f"the {child.name} {cause}; starting it again")
            if is_at_fault and len(child.cameras) > 1:
                self.placement.quarantine(child)

    def _check(self) -> None:
        now_s = time.monotonic()
        # Time for which this process was itself held up does not count against its children.
        elapsed_s, self._checked_s = min(now_s - self._checked_s, 1.0), now_s
        for child in list(self.children):
            if child.process:
                child.silent_s = 0.0 if child.has_stirred() else child.silent_s + elapsed_s
                is_shared = child.marker.camera and len(child.cameras) > 1
                if child.silent_s > min(self._stuck_after_s, HUNG_S if is_shared else math.inf):
                    log.warning("the %s has been stuck for %.0f s", child.name, child.silent_s)
                    child.kill()
                    child.silent_s, child.has_hung = 0.0, True
            elif child.is_retired:
                self.children.remove(child)
                child.marker.close()
            elif now_s >= child.due_s:
                self._start(child)
        if self._task.live:
            self.placement.balance(now_s)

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
            (child.dismiss if child in spared and child.ready else child.kill)()
        while any(c.reader and c.reader.is_alive() for c in self.children) or self._inbox.qsize():
            for child in self.children if time.monotonic() > deadline_s else ():
                child.kill()
            with suppress(Empty):
                reports.append(self._inbox.get(timeout=0.01))
        for child in self.children:
            child.marker.close()
        if self._task.bus_folder:
            shutil.rmtree(self._task.bus_folder, ignore_errors=True)
        return reports
