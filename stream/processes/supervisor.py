"""Keeps child processes running: one that dies, or gets stuck, is started again."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, Queue

import psutil

from canthus.models.errors import CanthusError
from canthus.stream.processes import children
from canthus.stream.processes.children import Child, Inbox, Program, RepeatedLogFilter
from canthus.stream.processes.control import Exited, Logged, Record, Report

log = logging.getLogger(__name__)

STUCK_AFTER_S = 20.0
RESTART_S = (0.0, 0.0, 0.0, 1.0, 2.0, 5.0, 10.0)
"""The waits before each restart in a row."""
STABLE_S = 10.0
"""A child that lived this long is not failing in a row."""
_CHECK_S = 0.25


@dataclass
class ChildSlot:
    """A job that one child or another always holds."""

    program: Program
    name: str
    task: Record
    child: Child | None = None
    started_s: float = 0.0
    due_s: float = 0.0
    failures: int = 0
    has_worked: bool = False
    cpu_s: float = 0.0
    silent_s: float = 0.0
    heard_s: float = 0.0

    def send(self, order: Record) -> None:
        if child := self.child:
            child.send(order)


class Supervisor:
    """Call `turn` in a loop. `heard` gets every report, and `Exited` for every death."""

    def __init__(
        self,
        slots: list[ChildSlot],
        heard: Callable[[ChildSlot, Report], None],
        stuck_after_s: float = STUCK_AFTER_S,
    ) -> None:
        self.slots = slots
        self._heard, self._stuck_after_s = heard, stuck_after_s
        self._inbox: Inbox = Queue(children.INBOX_SIZE)
        self._log_filter = RepeatedLogFilter()
        self._checked_s = time.monotonic() - _CHECK_S
        self._stopping = False
        self._check()

    def turn(self, timeout_s: float = 0.1) -> None:
        """Raises CanthusError if a child that has never worked says why it cannot."""
        with suppress(Empty):
            self._take(*self._inbox.get(timeout=timeout_s))
        if not self._stopping and time.monotonic() >= self._checked_s + _CHECK_S:
            self._check()

    def _take(self, child: Child, report: Report) -> None:
        slot = next(slot for slot in self.slots if slot.child is child)
        slot.has_worked |= child.ready is not None
        if isinstance(report, Logged):
            self._log_filter.forward(report)
        elif isinstance(report, Exited):
            slot.child = None
            if not self._stopping:
                self._plan_restart(slot, child)
        self._heard(slot, report)

    def _plan_restart(self, slot: ChildSlot, child: Child) -> None:
        if child.failure and not slot.has_worked:
            raise CanthusError(child.failure)
        now_s = time.monotonic()
        slot.failures = 0 if now_s > slot.started_s + STABLE_S else slot.failures + 1
        slot.due_s = now_s + RESTART_S[min(slot.failures, len(RESTART_S) - 1)]
        self._log_filter.log(f"the {slot.name} {child.exit_cause()}; starting it again")

    def _check(self) -> None:
        now_s = time.monotonic()
        # Time for which this process was itself held up does not count against its children.
        elapsed_s, self._checked_s = min(now_s - self._checked_s, 1.0), now_s
        for slot in self.slots:
            if slot.child is None and now_s >= slot.due_s:
                self._start(slot, now_s)
            elif slot.child:
                slot.silent_s = 0.0 if _stirred(slot, slot.child) else slot.silent_s + elapsed_s
                if slot.silent_s > self._stuck_after_s:
                    log.warning("the %s has been stuck for %.0f s", slot.name, slot.silent_s)
                    slot.child.process.kill()
                    slot.silent_s = 0.0

    def _start(self, slot: ChildSlot, now_s: float) -> None:
        try:
            slot.child = Child(slot.program, slot.name, slot.task, self._inbox)
        except OSError as error:  # out of memory or processes
            self._log_filter.log(f"the {slot.name} cannot be started: {error.strerror}")
            slot.due_s = now_s + RESTART_S[-1]
        slot.started_s, slot.silent_s = now_s, 0.0

    def stop(self, grace_s: float) -> None:
        """Workers hold nothing of worth. The classifier gets time to close its visits."""
        self._stopping = True
        everyone = {slot.child: slot for slot in self.slots if slot.child}
        deadline_s = time.monotonic() + grace_s
        try:
            for child, slot in everyone.items():
                if slot.program == "processes.classifier_process" and child.ready:
                    child.dismiss()
                else:
                    child.process.kill()
            while any(slot.child for slot in self.slots) and time.monotonic() < deadline_s:
                self.turn(timeout_s=0.05)
        finally:
            children.end(everyone, grace_s=0)


def _stirred(slot: ChildSlot, child: Child) -> bool:
    """Whether it has spoken since the last check or, while it is still loading, computed."""
    spoke, slot.heard_s = child.heard_s != slot.heard_s, child.heard_s
    if spoke or child.ready:
        return spoke
    with suppress(psutil.Error):
        before_s, slot.cpu_s = slot.cpu_s, sum(psutil.Process(child.process.pid).cpu_times()[:2])
        return slot.cpu_s != before_s
    return False
