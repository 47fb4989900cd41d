"""Recordings to events, as fast as the machine allows and the same on every run."""

import itertools
import logging
import os
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Self

from canthus.gallery.addresses import refuse_address
from canthus.gallery.location import default_folder, existing_or_empty
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import Options
from canthus.stream.archive.pipeline import Item, Pipeline
from canthus.stream.archive.stitching import Stitcher
from canthus.stream.archive.summary import Summary
from canthus.stream.capture.cameras import Scope
from canthus.stream.events import Event, EventType
from canthus.stream.naming import as_of_now
from canthus.stream.processes.control import Finished, Piece, Seam
from canthus.stream.processes.placement import usable_cores

if TYPE_CHECKING:
    from canthus.stream.archive.cluster import Cluster
    from canthus.stream.archive.footage import Footage
    from canthus.stream.archive.wall_clock import WallClock

log = logging.getLogger(__name__)

type PathLike = str | os.PathLike[str]


@dataclass(eq=False)
class Replay:
    """The events of videos, folders of frames and folders of videos, numbered from 1.

    Iterate over it. Leaving early, or `close`, ends its processes. Neither the journal nor any
    bridge hears of the events.

    Args:
        scope: How the picture is set upright, and which faces count.
        start: When the first recording began, in place of what it says itself.
        zone: That of times with no offset. Default: the local one.
        skim: Decode only key frames, and all frames around each change.
        jobs: How many workers share the work. Default: one for each core.
        annotate: A video to write, with the tracks and names drawn.
        checkpoint: A folder in which finished pieces are kept, and looked for.
        dask: The address of a Dask scheduler to run on.
        on_error: Told of each file that cannot be used. Without it, the first such error is
            raised once the other files are done.
        on_progress: Told the share of the video that has been watched, from 0 to 1.
    """

    sources: PathLike | Iterable[PathLike]
    gallery: PathLike | None = None
    options: Options | None = None
    _: KW_ONLY
    scope: Scope | None = None
    start: datetime | None = None
    zone: tzinfo | None = None
    skim: bool = False
    jobs: int | None = None
    annotate: PathLike | None = None
    checkpoint: PathLike | None = None
    dask: str | None = None
    on_error: Callable[[InputError], None] | None = None
    on_progress: Callable[[float], None] | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise CanthusError(f"jobs is {self.jobs}; give 1 or more")
        paths = [self.sources] if isinstance(self.sources, str | os.PathLike) else self.sources
        self._paths = [Path(path) for path in paths]
        for path in self._paths:
            refuse_address(path)
        self._folder = Path(self.gallery or default_folder())
        self._options = self.options or Options()
        self._running: weakref.WeakSet[Generator[Event]] = weakref.WeakSet()
        self.summary = Summary()
        """Complete once the last event has been taken."""

    def __iter__(self) -> Iterator[Event]:
        self.summary, self._errors = Summary(), list[InputError]()
        self._running.add(events := self._run())
        return events

    def close(self) -> None:
        for events in list(self._running):
            events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> Generator[Event]:
        with (
            existing_or_empty(self._folder) as folder,
            Store(folder) as store,
            closing(self._runner(folder)) as runner,
        ):
            footage = self._footage()
            self.summary.starts = {item.name: item.start for item in footage}
            pieces, duration_s = (
                self._plan(footage, runner.jobs),
                sum(f.duration_s for f in footage),
            )
            enrolled = bool(store.people())
            if pieces and not enrolled:
                log.warning("nobody is enrolled in %s; see `canthus enroll`", self._folder)
            results = _in_order(self._results(runner, store, pieces, duration_s))
            for seq, event in enumerate(self._stitched(footage, pieces, results), start=1):
                self.summary.events[event.type] += 1
                if event.type is EventType.DEPARTED and event.reason:
                    self.summary.undecided[event.reason] += 1
                yield from as_of_now(store, [event.model_copy(update={"seq": seq})])
            vars(self.summary).update(vars(runner.usage()))
        named, seen = (self.summary.events[EventType.IDENTIFIED], self.summary.events.total())
        # Of a damaged video it is not known whether anyone was there.
        if self.summary.frames and not named and (enrolled if seen else not self.summary.failed):
            log.warning("%s", self.summary.why_nobody())
        if self._errors:
            for other in self._errors[1:]:
                self._errors[0].add_note(f"also {other}")
            raise self._errors[0]

    def _runner(self, folder: Path) -> Pipeline | Cluster:
        if self.dask is None:
            return Pipeline(folder, self._options, self.jobs or usable_cores())
        from canthus.stream.archive.cluster import Cluster

        return Cluster(self.dask, folder, self._options)

    def _refuse(self, error: InputError) -> None:
        (self.on_error or self._errors.append)(error)

    def _footage(self) -> list[Footage]:
        # Imported here, while the children load.
        from canthus.stream.archive.footage import find_recordings, open_footage
        from canthus.stream.archive.wall_clock import with_starts

        footage = open_footage(find_recordings(self._paths, self._refuse), self._refuse)
        dated = with_starts(footage, self.start, self.zone)
        return [replace(item, scope=self.scope or Scope()) for item in dated]

    def _on_watched(
        self,
        item: Footage,
        clock: WallClock | None,
        video_s: float,
        failures: Sequence[InputError],
    ) -> None:
        """Called once a recording's last event has been taken."""
        if failures:
            self.summary.failed += 1
            self._refuse(failures[0])

    def _plan(self, footage: list[Footage], jobs: int) -> list[Piece]:
        from canthus.stream.archive.pieces import plan
        from canthus.stream.capture.encoding import check_video_path

        pieces = plan(footage, jobs, split=not self.annotate)
        if (annotate := Path(self.annotate) if self.annotate else None) and pieces:
            if len(pieces) > 1:
                raise InputError(annotate, "it can show one video", "replay one at a time")
            if annotate.exists() and annotate.samefile(pieces[0].path):
                raise InputError(annotate, "this is the video itself", "choose another name")
            check_video_path(annotate)
        self.summary.pieces = len(pieces)
        how = {"annotate": annotate, "skim": self.skim}
        return [p.model_copy(update=how) for p in pieces]

    def _results(
        self, runner: Pipeline | Cluster, store: Store, pieces: list[Piece], duration_s: float
    ) -> Iterator[tuple[int, Item]]:
        """What an earlier run kept, then the rest as it is done."""
        watched_s, total_s = defaultdict[int, float](float), 0.0

        def advance(piece: Piece, time_s: float) -> None:
            nonlocal total_s
            total_s += time_s - piece.start_s - watched_s[piece.number]
            watched_s[piece.number] = time_s - piece.start_s
            if self.on_progress and duration_s:
                self.on_progress(min(1.0, total_s / duration_s))

        results = runner.run(pieces, advance)
        if self.checkpoint and not self.annotate:
            from canthus.stream.archive.checkpoints import Checkpoints

            kept = Checkpoints(Path(self.checkpoint), store, self._options)
            done = {piece.number: items for piece in pieces if (items := kept.load(piece))}
            self.summary.resumed = len(done)
            results = itertools.chain(
                ((number, item) for number, items in done.items() for item in items),
                kept.saving(
                    pieces, runner.run([p for p in pieces if p.number not in done], advance)
                ),
            )
        for number, item in results:
            if isinstance(item, Finished):
                advance(pieces[number], pieces[number].start_s + item.video_s)
            yield number, item

    def _stitched(
        self, footage: list[Footage], pieces: list[Piece], results: Iterator[Item]
    ) -> Iterator[Event]:
        from canthus.stream.archive.wall_clock import WallClock

        def next_piece() -> Iterator[Event | Seam]:
            while not isinstance(last := next(results), Finished):
                yield last
            self.summary.frames += last.frames
            self.summary.video_s += last.video_s
            self.summary.skipped += Counter(last.skipped)
            failures.extend([InputError(*last.failure)] if last.failure else [])

        by_recording = itertools.groupby(pieces, key=lambda piece: piece.camera)
        for item, (_, parts) in zip(footage, by_recording, strict=True):
            stitcher, failures = Stitcher(), list[InputError]()
            clock = WallClock(item, item.start, self.zone) if item.start else None
            before_s = self.summary.video_s
            for piece in parts:
                for event in stitcher.join(next_piece(), first=not piece.start_s):
                    time = clock.at(event.media_time or 0) if clock else None
                    yield event.model_copy(update={"camera": item.name, "time": time})
            self._on_watched(item, clock, self.summary.video_s - before_s, failures)


replay = Replay
"""Its public name, which reads as the call that it is."""


def _in_order(results: Iterator[tuple[int, Item]]) -> Iterator[Item]:
    """Pieces finish in any order. What a later one gives waits here for its turn."""
    waiting, turn = defaultdict[int, deque[Item]](deque), 0
    for number, item in results:
        waiting[number].append(item)
        while waiting[turn]:
            yield (item := waiting[turn].popleft())
            turn += isinstance(item, Finished)
