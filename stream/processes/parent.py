"""A child process's view of its parent: orders in, reports out."""

import logging
import os
import shutil
import sys
import threading
import time
from queue import SimpleQueue
from typing import NoReturn

from canthus.stream.bell import Bell
from canthus.stream.processes.control import ORDERS, Beat, Logged, Order, Task, text
from canthus.stream.processes.turn_marker import TurnMarker
from canthus.stream.record import Record

BEAT_S = 0.5
GRACE_S = 1.0


class Parent(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._reports = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # whatever a library prints must not be taken for a report
        self._beat_s = -BEAT_S
        self._last_beat: Beat | None = None
        self.orders: SimpleQueue[Order] = SimpleQueue()
        self.bell = Bell()
        """Rings for each order."""
        self.marker = TurnMarker(int(sys.argv[1]))
        self.gone = threading.Event()
        """Set when the parent has dismissed this process, or has died."""
        self.task = Task.model_validate_json(sys.stdin.buffer.readline() or os._exit(0))
        threading.Thread(target=self._listen, name="lifeline", daemon=True).start()

    def _listen(self) -> None:
        try:
            for line in sys.stdin.buffer:
                self.orders.put(ORDERS.validate_json(line))
                self.bell.ring()
        finally:
            self.gone.set()
            self.bell.ring()
            time.sleep(GRACE_S if self._last_beat else 0)
            self.exit(0)

    def exit(self, status: int) -> NoReturn:
        if self.gone.is_set() and self.task.bus_folder:  # a parent that was killed could not
            shutil.rmtree(self.task.bus_folder, ignore_errors=True)
        os._exit(status)  # at once, whatever the other threads are blocked in

    def report(self, report: Record) -> None:
        assert self.lock
        with self.lock:
            try:
                self._reports.write(report.encode() + b"\n")
                self._reports.flush()
            except OSError:
                self.gone.set()

    def beat(self, matcher: str, time_s: float | None = None) -> None:
        """Call it at every turn of the main loop. A piece's first frame is told at once."""
        is_first = time_s is not None and self._last_beat and self._last_beat.time_s is None
        if is_first or time.monotonic() >= self._beat_s + BEAT_S:
            self._beat_s = time.monotonic()
            self._last_beat = Beat(cpu_s=time.process_time(), matcher=matcher, time_s=time_s)
            self.report(self._last_beat)

    def emit(self, record: logging.LogRecord) -> None:
        self.report(Logged(level=record.levelno, text=text(self.format(record))))
