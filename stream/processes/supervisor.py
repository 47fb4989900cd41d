"""Keeps child processes running, and shares live cameras among workers."""

import itertools
import logging
import math
import os
import shutil
import signal
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from tempfile import mkdtemp

from canthus.models.errors import CanthusError, InputError
from canthus.stream.capture.cameras import Camera
from canthus.stream.processes.children import INBOX_SIZE, Child, RepeatedLogFilter
from canthus.stream.processes.control import Drop, Exited, Loads, Logged, Quit, Report, Rezone, Task
from canthus.stream.processes.load import best_move
from canthus.stream.sockets import check_platform

log = logging.getLogger(__name__)

STUCK_AFTER_S = 20.0
RESTART_S = (0.0, 0.0, 0.0, 1.0, 2.0, 5.0, 10.0)
"""The waits before each restart in a row."""
STABLE_S = 10.0
"""A child that lived this long is not failing in a row."""
HUNG_S = 5.0
"""No turn takes this long. A worker that has other cameras to serve is not given longer."""
MOST_QUARANTINES = 2
"""Workers beyond one a core, for cameras that are suspected of stopping theirs."""
QUARANTINE_S = 600.0
"""A suspect whose own worker has run for this long goes back among the others."""
BALANCE_S = 15.0
"""Between moves of a camera: time for the last one to show in the loads."""
NEW_CAMERA_LOAD = 0.05
"""What a camera is taken to cost until its worker says."""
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
        self._checked_s = self._balanced_s = time.monotonic()
        self._placing = threading.RLock()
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

    @property
    def _workers(self) -> list[Child]:
        return [child for child in list(self.children) if child.cameras]

    def add_camera(self, camera: Camera) -> None:
        camera.check()  # a missing password is told now, not at every attempt
        with self._placing:
            if self.holder(camera.name):
                raise InputError(camera.name, "a camera has this name already", "choose another")
            self._least_laden().give(camera)

    def _least_laden(self) -> Child:
        """There are as many workers as cores, and at most one a camera."""
        workers = [worker for worker in self._workers if not worker.is_quarantine]
        if len(workers) < usable_cores():
            return self.add_worker()
        return min(workers, key=lambda worker: sum(_loads(worker).values()))

    def remove_camera(self, name: str) -> None:
        with self._placing:
            if not (worker := self.holder(name)):
                fix = "check its spelling"
                raise InputError(name, "no camera on this host has this name", fix)
            worker.relieve(name)
            for child in list(self.children):  # one may still be handing it over
                if child is not worker and name in child.loads.loads:
                    child.send(Drop(camera=name))

    def rezone(self, camera: Camera) -> None:
        """Give a camera its new zones, with its visits going on."""
        with self._placing:
            if worker := self.holder(camera.name):
                worker.cameras[camera.name] = camera
            for child in list(self.children):  # one may still be handing it over
                if child is worker or camera.name in child.loads.loads:
                    child.send(Rezone(camera=camera))

    def renew(self, child: Child) -> None:
        """Have its process finish what it is doing, and another take its place."""
        child.is_renewing = True
        child.send(Quit())

    def holder(self, camera: str) -> Child | None:
        return next((child for child in list(self.children) if camera in child.cameras), None)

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
            self._plan_restart(child, report.cause)
        return child, report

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
                self._quarantine(child)

    def _quarantine(self, worker: Child) -> None:
        """Part the camera whose turn it was from the rest. Failing that, halve them."""
        with self._placing:
            names = list(worker.cameras)
            halves = names[1::2] if worker.failures else []
            suspects = [worker.marker.camera] if worker.marker.camera in names else halves
            wards = [child for child in self._workers if child.is_quarantine]
            if not suspects or (worker in wards and len(wards) >= MOST_QUARANTINES):
                return
            ward = wards[-1] if len(wards) >= MOST_QUARANTINES else self.add_worker()
            ward.is_quarantine = True
            for name in suspects:
                log.warning("camera %s may have stopped its worker, and gets another", name)
                self._tell_stopped(name)
                ward.give(worker.cameras.pop(name))

    def _tell_stopped(self, camera: str) -> None:
        if not self._task.connect:
            self.classifier.send(Drop(camera=camera))

    def _balance(self) -> None:
        """Move one camera at most: out of quarantine, or to a worker with less to do."""
        for ward in self._workers:
            if (
                ward.is_quarantine
                and ward.ready
                and self._checked_s > ward.started_s + QUARANTINE_S
            ):
                for name in ward.cameras.keys() & ward.loads.movable:
                    return self._move(name, ward, self._least_laden())
        workers = [worker for worker in self._workers if not worker.is_quarantine]
        loads = [_loads(worker) for worker in workers] + [{}] * (len(workers) < usable_cores())
        movable = [name for worker in workers if worker.ready for name in worker.loads.movable]
        if (move := best_move(loads, movable)) and (holder := self.holder(move.camera)):
            taker = workers[move.worker] if move.worker < len(workers) else self.add_worker()
            self._move(move.camera, holder, taker)
        return None

    def _move(self, name: str, holder: Child, taker: Child) -> None:
        taker.give(holder.cameras[name])
        holder.relieve(name, is_handover=True)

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
        if self._task.live and now_s >= self._balanced_s + BALANCE_S:
            self._balanced_s = now_s
            with self._placing:
                self._balance()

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


def _loads(worker: Child) -> dict[str, float]:
    return {name: worker.loads.loads.get(name, NEW_CAMERA_LOAD) for name in list(worker.cameras)}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
