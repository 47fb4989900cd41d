"""A classifier process and worker processes, on a private bus, working through pieces."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue
from tempfile import TemporaryDirectory
from typing import Self

import psutil

from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.events import Event
from canthus.stream.processes import children
from canthus.stream.processes.children import Child, Inbox, RepeatedLogFilter
from canthus.stream.processes.control import (
    Beat,
    ClassifierTask,
    Decided,
    Drop,
    Exited,
    Finished,
    Left,
    Logged,
    Noted,
    Piece,
    Seam,
    WorkerTask,
    local_bus,
    text,
)

Item = Event | Seam | Finished
"""A piece gives events and seams, and `Finished` last."""
Advance = Callable[[Piece, float], None]
"""Told the time in its recording that a piece has reached."""


@dataclass
class Usage:
    cpu_s: float = 0.0
    """Of all the processes, this one included, with their start-up left out."""
    first_frame_s: float | None = None
    """From starting the processes until a frame had been looked at."""
    peak_mb: dict[str, float] = field(default_factory=dict)
    """Each process's greatest resident memory."""
    matcher: str | None = None


class Pipeline:
    """The processes start at once, and load while the caller plans their work."""

    def __init__(self, gallery: Path, options: Options, jobs: int = 1) -> None:
        self._started_s = time.monotonic()
        self.jobs = jobs
        self._inbox: Inbox = Queue(children.INBOX_SIZE)
        self._log_filter = RepeatedLogFilter()
        self._folder = TemporaryDirectory(prefix="canthus-", ignore_cleanup_errors=True)
        folder = Path(self._folder.name)
        self._task = WorkerTask(bus=local_bus(folder), options=options, gallery=gallery)
        task = ClassifierTask(gallery=gallery, options=options, bus_folder=folder)
        self._classifier = Child("processes.classifier_process", "classifier", task, self._inbox)
        self._workers: dict[Child, Piece | None] = {}
        self._own_cpu_s = 0.0
        self._first_frame_s: float | None = None
        self._add_worker("worker 1")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        everyone = [self._classifier, *self._workers]
        annotating = any(piece and piece.annotate for piece in self._workers.values())
        children.end(everyone, grace_s=1.0 if annotating else 0.0)
        self._folder.cleanup()

    def _add_worker(self, name: str) -> None:
        self._workers[Child("capture.replay_worker", name, self._task, self._inbox)] = None

    def run(self, pieces: Sequence[Piece], advance: Advance) -> Iterator[tuple[int, Item]]:
        """Each piece's number and items, as they come."""
        while len(self._workers) < min(self.jobs, len(pieces)):
            self._add_worker(f"worker {len(self._workers) + 1}")
        waiting, crashed = deque(pieces), dict[str, Finished]()
        while waiting or crashed or any(self._workers.values()):
            for worker, piece in self._workers.items():
                if piece is None and waiting:
                    worker.send(waiting[0])
                    self._workers[worker] = waiting.popleft()
            child, report = self._inbox.get()
            match report:
                case Decided(camera=number, events=events):
                    yield from ((int(number), event) for event in events)
                case Noted(camera=number, note=Seam() as seam):
                    yield int(number), seam
                case Noted(camera=number, note=Finished() as finished):
                    for worker, piece in self._workers.items():
                        if piece and piece.number == int(number):
                            self._workers[worker] = None
                    crashed.pop(number, None)
                    yield int(number), finished
                case Left(camera=number) if number in crashed:
                    yield int(number), crashed.pop(number)
                case Beat(time_s=float(time_s)) if piece := self._workers.get(child):
                    self._note_first_frame()
                    advance(piece, time_s)
                case Logged():
                    self._log_filter.forward(report)
                case Exited():
                    crashed |= self._replace(child)

    def _note_first_frame(self) -> None:
        if self._first_frame_s is None:
            self._first_frame_s = time.monotonic() - self._started_s
            self._own_cpu_s = time.process_time()

    def _replace(self, child: Child) -> dict[str, Finished]:
        """A file that crashes its worker is one bad file. Anything else ends the replay."""
        if self._classifier.process.poll() is not None:
            child = self._classifier
        if child.failure or child is self._classifier or not child.ready:
            raise CanthusError(child.failure or f"the {child.name} {child.exit_cause()}")
        piece = self._workers.pop(child)
        self._add_worker(child.name)
        if piece is None:
            return {}
        self._classifier.send(Drop(camera=str(piece.number)))
        failure = (
            text(piece.path),
            f"its worker {child.exit_cause()}",
            "replay it again by itself",
        )
        return {str(piece.number): Finished(failure=failure)}

    def usage(self) -> Usage:
        usage = Usage(first_frame_s=self._first_frame_s)
        if self._first_frame_s is not None:
            usage.cpu_s = time.process_time() - self._own_cpu_s
        for child in (self._classifier, *self._workers):
            if child.ready and child.process.returncode is None:
                process = psutil.Process(child.process.pid)
                usage.cpu_s += max(0.0, sum(process.cpu_times()[:2]) - child.ready.cpu_s)
                usage.peak_mb[child.name] = peak_mb(process)
                usage.matcher = child.ready.matcher
        usage.peak_mb["parent"] = peak_mb(psutil.Process())
        return usage


def peak_mb(process: psutil.Process) -> float:
    """Linux keeps the high-water mark. Elsewhere the present size has to do."""
    status = Path(f"/proc/{process.pid}/status")
    for line in status.read_text().splitlines() if status.exists() else ():
        if line.startswith("VmHWM:"):
            return round(int(line.split()[1]) * 1024 / 1e6, 1)
    return round(process.memory_info().rss / 1e6, 1)
