"""Recordings to events, as fast as the machine allows and the same on every run."""

import itertools
import logging
import os
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from canthus.gallery.location import default_folder
from canthus.models.errors import CanthusError, InputError, Reason
from canthus.models.options import Options
from canthus.stream.archive.pipeline import Item, Pipeline, Usage
from canthus.stream.archive.stitching import Stitcher
from canthus.stream.capture.cameras import Scope
from canthus.stream.events import Event, EventType
from canthus.stream.processes.control import Finished, Piece, Seam
from canthus.stream.processes.supervisor import usable_cores

if TYPE_CHECKING:
    from canthus.gallery.store.store import Store
    from canthus.stream.archive.checkpoints import Checkpoints
    from canthus.stream.archive.cluster import Cluster

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


@dataclass
class Summary(Usage):
    frames: int = 0
    video_s: float = 0.0
    skipped: Counter[Reason] = field(default_factory=Counter)
    """Sightings of faces that were passed over."""
    undecided: Counter[Reason] = field(default_factory=Counter)
    """Visits that got no verdict."""
    events: Counter[EventType] = field(default_factory=Counter)
    pieces: int = 0
    resumed: int = 0
    """Pieces that an earlier run had finished."""

    def why_nobody(self) -> str:
        """For a replay that named nobody although people are enrolled."""
        parts = [f"{n} {reason.replace('_', ' ')}" for reason, n in self.undecided.most_common()]
        if self.events[EventType.UNKNOWN]:
            parts.insert(0, f"{self.events[EventType.UNKNOWN]} unknown")
        if parts:
            return f"nobody was named; the visits were: {', '.join(parts)}"
        if self.skipped:
            reason = self.skipped.most_common(1)[0][0].replace("_", " ")
            return f"nobody was named; faces were only glimpsed, mostly {reason}"
        return f"no face was found in {self.frames} frames"


@dataclass(eq=False)
class Replay:
    """Iterate over it for the events. Leaving early, or `close`, ends its processes."""

    sources: Sequence[Path]
    gallery: Path
    options: Options
    scope: Scope
    jobs: int
    annotate: Path | None
    checkpoint: Path | None
    dask: str | None
    on_error: Callable[[InputError], None] | None
    on_progress: Callable[[float], None] | None
    summary: Summary = field(default_factory=Summary)
    """Complete once the last event has been taken."""
    _errors: list[InputError] = field(default_factory=list, repr=False)
    _running: "weakref.WeakSet[Generator[Event, None, None]]" = field(
        default_factory=weakref.WeakSet, repr=False
    )

    def __iter__(self) -> Iterator[Event]:
        self.summary, self._errors = Summary(), []
        events = self._run()
        self._running.add(events)
        return events

    def close(self) -> None:
        for events in list(self._running):
            events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> Generator[Event, None, None]:
        with ExitStack() as stack:
            runner = self._runner()
            stack.enter_context(runner)
            # Only now, so that these load while the children do.
            from canthus.gallery.store.store import Store

            store = stack.enter_context(Store(self.gallery))
            pieces, duration_s = self._plan(runner.jobs)
            enrolled = bool(store.people())
            if pieces and not enrolled:
                log.warning("nobody is enrolled in %s; see `canthus enroll`", self.gallery)
            results = _InOrder(self._results(runner, store, pieces, duration_s))
            for seq, event in enumerate(self._stitched(pieces, results), start=1):
                self.summary.events[event.type] += 1
                if event.type is EventType.DEPARTED and event.reason:
                    self.summary.undecided[event.reason] += 1
                yield event.model_copy(update={"seq": seq})
            vars(self.summary).update(vars(runner.usage()))
        named, seen = (self.summary.events[EventType.IDENTIFIED], self.summary.events.total())
        if self.summary.frames and not named and (enrolled or not seen):
            log.warning("%s", self.summary.why_nobody())
        if self._errors:
            for other in self._errors[1:]:
                self._errors[0].add_note(f"also {other}")
            raise self._errors[0]

    def _runner(self) -> "Pipeline | Cluster":
        if self.dask is None:
            return Pipeline(self.gallery, self.options, self.jobs)
        from canthus.stream.archive.cluster import Cluster

        return Cluster(self.dask, self.gallery, self.options)

    def _refuse(self, error: InputError) -> None:
        (self.on_error or self._errors.append)(error)

    def _plan(self, jobs: int) -> tuple[list[Piece], float]:
        from canthus.stream.archive.pieces import find_footage, plan

        footage = find_footage(self.sources, self._refuse)
        pieces = plan(footage, jobs, split=not self.annotate)
        if self.annotate and pieces:
            if len(pieces) > 1:
                raise InputError(self.annotate, "it can show one video", "replay one at a time")
            if self.annotate.exists() and self.annotate.samefile(pieces[0].path):
                raise InputError(self.annotate, "this is the video itself", "choose another name")
        pieces = [
            p.model_copy(update={"annotate": self.annotate, "scope": self.scope}) for p in pieces
        ]
        self.summary.pieces = len(pieces)
        return pieces, sum(item.duration_s for item in footage)

    def _results(
        self, runner: "Pipeline | Cluster", store: "Store", pieces: list[Piece], duration_s: float
    ) -> Iterator[tuple[int, Item]]:
        """What an earlier run kept, then the rest as it is done."""
        progress = _Progress(duration_s, self.on_progress)
        checkpoints, left = self._checkpoints(store), []
        for piece in pieces:
            if checkpoints and (kept := checkpoints.load(piece)):
                self.summary.resumed += 1
                progress.finish(piece, kept[-1])
                yield from ((piece.number, item) for item in kept)
            else:
                left.append(piece)
        unsaved: dict[int, list[Item]] = defaultdict(list)
        for number, item in runner.run(left, progress.advance):
            if checkpoints:
                unsaved[number].append(item)
            if isinstance(item, Finished):
                items = unsaved.pop(number, [])
                if checkpoints and not item.failure:
                    checkpoints.save(pieces[number], items)
                progress.finish(pieces[number], item)
            yield number, item

    def _checkpoints(self, store: "Store") -> "Checkpoints | None":
        if self.checkpoint is None or self.annotate:
            return None
        from canthus.stream.archive.checkpoints import Checkpoints

        return Checkpoints(self.checkpoint, store, self.options)

    def _stitched(self, pieces: list[Piece], results: "_InOrder") -> Iterator[Event]:
        for camera, parts in itertools.groupby(pieces, key=lambda piece: piece.camera):
            stitcher, failure = Stitcher(), None
            for piece in parts:
                for event in stitcher.join(results.items(piece.number), first=not piece.start_s):
                    yield event.model_copy(update={"camera": camera})
                finished = results.finished.pop(piece.number)
                self.summary.frames += finished.frames
                self.summary.video_s += finished.video_s
                self.summary.skipped += Counter(finished.skipped)
                failure = failure or finished.failure
            if failure:
                self._refuse(InputError(*failure))


class _InOrder:
    """Pieces finish in any order. What a later one gives waits here for its turn."""

    def __init__(self, results: Iterator[tuple[int, Item]]) -> None:
        self._results = results
        self._waiting: dict[int, deque[Event | Seam]] = defaultdict(deque)
        self.finished: dict[int, Finished] = {}

    def items(self, number: int) -> Iterator[Event | Seam]:
        while self._waiting[number] or number not in self.finished:
            if self._waiting[number]:
                yield self._waiting[number].popleft()
                continue
            owner, item = next(self._results)
            if isinstance(item, Finished):
                self.finished[owner] = item
            else:
                self._waiting[owner].append(item)
        del self._waiting[number]


class _Progress:
    def __init__(self, duration_s: float, tell: Callable[[float], None] | None) -> None:
        self._duration_s, self._tell = duration_s, tell
        self._finished_s = 0.0
        self._running_s: dict[int, float] = {}

    def advance(self, piece: Piece, time_s: float) -> None:
        self._running_s[piece.number] = time_s - piece.start_s
        self._show()

    def finish(self, piece: Piece, last: Item) -> None:
        self._running_s.pop(piece.number, None)
        self._finished_s += last.video_s if isinstance(last, Finished) else 0
        self._show()

    def _show(self) -> None:
        if self._tell and self._duration_s:
            done_s = self._finished_s + sum(self._running_s.values())
            self._tell(min(1.0, done_s / self._duration_s))


def replay(
    sources: PathLike | Iterable[PathLike],
    gallery: PathLike | None = None,
    options: Options | None = None,
    *,
    scope: Scope | None = None,
    jobs: int | None = None,
    annotate: PathLike | None = None,
    checkpoint: PathLike | None = None,
    dask: str | None = None,
    on_error: Callable[[InputError], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Replay:
    """The events of videos, folders of frames and folders of videos, numbered from 1.

    Neither the journal nor any bridge hears of them.

    Args:
        scope: The zones and the smallest face that count.
        jobs: How many workers share the work. Default: one for each core.
        annotate: A video to write, with the tracks and names drawn.
        checkpoint: A folder in which finished pieces are kept, and looked for.
        dask: The address of a Dask scheduler to run on.
        on_error: Told of each file that cannot be used. Without it, the first such error is
            raised once the other files are done.
        on_progress: Told the share of the video that has been watched, from 0 to 1.
    """
    if jobs is not None and jobs < 1:
        raise CanthusError(f"jobs is {jobs}; give 1 or more")
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    return Replay(
        sources=[Path(path) for path in paths],
        gallery=Path(gallery or default_folder()),
        options=options or Options(),
        scope=scope or Scope(),
        jobs=jobs or usable_cores(),
        annotate=None if annotate is None else Path(annotate),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        dask=dask,
        on_error=on_error,
        on_progress=on_progress,
    )
