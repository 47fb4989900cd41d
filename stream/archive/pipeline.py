"""A classifier process and worker processes, on a private bus, working through pieces."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import psutil

from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.events import Event, EventType
from canthus.stream.processes import control
from canthus.stream.processes.children import Child
from canthus.stream.processes.control import Finished, Piece, Seam, text
from canthus.stream.processes.supervisor import Supervisor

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
        self._supervisor = Supervisor(quiet=True)
        self._folder = TemporaryDirectory(prefix="canthus-", ignore_cleanup_errors=True)
        folder = Path(self._folder.name)
        task = control.ClassifierTask(gallery=gallery, options=options, bus_folder=folder)
        self._classifier = self._supervisor.add("classifier", task)
        bus = control.local_bus(folder)
        self._task = control.WorkerTask(bus=bus, options=options, gallery=gallery)
        self._workers = [self._supervisor.add("worker 1", self._task)]
        self._annotating = False
        self._own_cpu_s = 0.0
        self._first_frame_s: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.stop(1.0, self._workers if self._annotating else [])  # to close the video
        self._folder.cleanup()

    def run(self, pieces: Sequence[Piece], advance: Advance) -> Iterator[tuple[int, Item]]:
        """Each piece's number and items, as they come."""
        workers, self._annotating = self._workers, any(piece.annotate for piece in pieces)
        while len(workers) < min(self.jobs, len(pieces)):
            workers.append(self._supervisor.add(f"worker {len(workers) + 1}", self._task))
        waiting, unfinished = deque(pieces), {piece.name: piece for piece in pieces}
        crashes: dict[str, Finished] = {}
        while unfinished:
            for worker in workers:
                if waiting and not worker.cameras:
                    worker.give(waiting.popleft())
            match self._supervisor.turn():
                case _, control.Output(camera=name, items=[*_, last] as items) if (
                    name in unfinished
                ):
                    if isinstance(last, Event) and last.type is EventType.CAMERA_DOWN:
                        items = [crashes[name]]  # only now have its visits been closed
                    if isinstance(items[-1], Finished):
                        del unfinished[name]
                        for worker in workers:
                            worker.cameras.pop(name, None)
                    yield from ((int(name), item) for item in items if isinstance(item, Item))
                case worker, control.Beat(time_s=float(time_s)):
                    self._note_first_frame()
                    for name in worker.cameras:
                        advance(unfinished[name], time_s)
                case child, control.Exited(cause=cause):
                    self._check_survivable(child, cause)
                    for name in child.cameras:
                        self._classifier.send(control.Drop(camera=name))
                        path, fix = text(unfinished[name].path), "replay it again by itself"
                        crashes[name] = Finished(failure=(path, f"its worker {cause}", fix))
                    child.cameras.clear()

    def _note_first_frame(self) -> None:
        if self._first_frame_s is None:
            self._first_frame_s = time.monotonic() - self._started_s
            self._own_cpu_s = time.process_time()

    def _check_survivable(self, child: Child, cause: str) -> None:
        """A file that crashes its worker is one bad file. Anything else ends the replay."""
        if child.failure or child is self._classifier or not child.has_worked:
            raise CanthusError(child.failure or f"the {child.name} {cause}")

    def usage(self) -> Usage:
        usage = Usage(first_frame_s=self._first_frame_s)
        if self._first_frame_s is not None:
            usage.cpu_s = time.process_time() - self._own_cpu_s
        for child in self._supervisor.children:
            if child.ready and child.process and child.process.returncode is None:
                usage.cpu_s += max(0.0, child.cpu_s() - child.ready.cpu_s)
                usage.peak_mb[child.name] = peak_mb(psutil.Process(child.process.pid))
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
