"""A classifier process and worker processes, on a private bus, working through pieces."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.stream.events import Event, EventType
from canthus.stream.processes import control
from canthus.stream.processes.control import Finished, Piece, Seam, text
from canthus.stream.processes.supervisor import Supervisor

Item = Event | Seam | Finished
"""A piece gives events and seams, and `Finished` last."""
type Advance = Callable[[Piece, float], None]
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
        self.jobs, self._started_s = jobs, time.monotonic()
        self._supervisor = Supervisor(control.Task(gallery=gallery, options=options, live=False))
        self._workers = [self._supervisor.add_worker()]
        self._annotating, self._usage = False, Usage()

    def close(self) -> None:
        self._supervisor.stop(1.0, self._workers if self._annotating else [])  # to close the video

    def run(self, pieces: Sequence[Piece], advance: Advance) -> Iterator[tuple[int, Item]]:
        """Each piece's number and items, as they come."""
        workers, self._annotating = self._workers, any(piece.annotate for piece in pieces)
        while len(workers) < min(self.jobs, len(pieces)):
            workers.append(self._supervisor.add_worker())
        waiting, unfinished = deque(pieces), {piece.name: piece for piece in pieces}
        crashes: dict[str, Finished] = {}
        while unfinished:
            for worker in workers:
                if waiting and not worker.cameras.keys() & unfinished.keys():
                    worker.cameras.clear()
                    worker.give(waiting.popleft())
            match self._supervisor.turn():
                case _, control.Output(camera=name, items=items) if name in unfinished:
                    if isinstance(items[0], Event) and items[0].type is EventType.CAMERA_DOWN:
                        items = [crashes[name]]  # only now have its visits been closed
                    if isinstance(items[0], Finished):
                        del unfinished[name]
                    yield from ((int(name), item) for item in items if isinstance(item, Item))
                case worker, control.Beat(time_s=float(time_s)):
                    if self._usage.first_frame_s is None:
                        self._usage = Usage(
                            -time.process_time(), time.monotonic() - self._started_s
                        )
                    for name in worker.cameras.keys() & unfinished.keys():
                        advance(unfinished[name], time_s)
                case child, control.Exited(cause=cause):
                    # A file that crashes its worker is one bad file. Anything else ends the replay.
                    if child.failure or child not in workers or not child.has_worked:
                        raise CanthusError(child.failure or f"the {child.name} {cause}")
                    for name in child.cameras.keys() & unfinished.keys():
                        path, fix = text(unfinished[name].path), "replay it again by itself"
                        crashes[name] = Finished(failure=(path, f"its worker {cause}", fix))
                    child.cameras.clear()

    def usage(self) -> Usage:
        """Call it once, after the last piece."""
        usage = self._usage
        usage.cpu_s += time.process_time() if usage.first_frame_s else 0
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
