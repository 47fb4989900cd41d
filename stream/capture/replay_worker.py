"""A replay's worker process: looks at every frame of each piece that it is sent."""

import math
import os
from contextlib import ExitStack
from datetime import timedelta
from queue import Empty
from typing import TYPE_CHECKING

from canthus.gallery.describe.describer import Describer
from canthus.gallery.media.depth_frames import depth_pictures
from canthus.gallery.media.video import Recording
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.stream.archive.pieces import OVERLAP_S
from canthus.stream.bus import Link
from canthus.stream.keys import Keys
from canthus.stream.processes.control import Finished, Piece, Seam, WorkerTask, text
from canthus.stream.watcher import Watcher

if TYPE_CHECKING:
    from canthus.stream.processes.child_main import Parent


def main(parent: "Parent") -> None:
    task = WorkerTask.model_validate_json(parent.task)
    describer = Describer.load(task.options, Store(task.gallery) if task.gallery else None)
    describer.warm_up()
    link = Link(task.bus, Keys(), timeout_s=None)
    link.open(f"idle {os.getpid()}")  # waits for the classifier
    parent.ready(describer.name)
    while not parent.gone.is_set():
        try:
            piece = parent.orders.get(timeout=0.1)
        except Empty:
            continue
        assert isinstance(piece, Piece)
        link.open(str(piece.number))
        if depth_pictures(piece.path):
            from canthus.stream.depth_replay import watch_depth

            link.tell(watch_depth(piece, describer, link, parent))
        else:
            link.tell(_Showing(piece, link, parent).watch(describer))


class _Showing:
    def __init__(self, piece: Piece, link: Link, parent: "Parent") -> None:
        self._piece, self._link, self._parent = piece, link, parent
        self._frames = 0
        self._first_s = self._last_s = 0.0

    def watch(self, describer: Describer) -> Finished:
        watcher, failure = Watcher(describer, self._link.ask), None
        try:
            with Recording(self._piece.path) as recording:
                self._show(recording, watcher)
        except InputError as error:
            failure = (text(error.source), text(error.cause), text(error.fix))
        watcher.close()
        period_s = (self._last_s - self._first_s) / max(self._frames - 1, 1)
        return Finished(
            frames=self._frames,
            video_s=period_s * self._frames,
            skipped=dict(watcher.skipped),
            failure=failure,
        )

    def _show(self, recording: Recording, watcher: Watcher) -> None:
        piece, started_at = self._piece, recording.started_at
        head_s = piece.start_s + OVERLAP_S if piece.start_s else math.inf
        with ExitStack() as stack:
            annotator = None
            if piece.annotate:
                from canthus.stream.capture.annotation import Annotator

                annotator = stack.enter_context(Annotator(piece.annotate))
            for frame in recording.frames(piece.start_s, piece.end_s + OVERLAP_S):
                if self._parent.gone.is_set():
                    return
                if frame.time_s >= head_s:
                    self._link.tell(_seam(watcher, head_s))
                    head_s = math.inf
                watcher.see(frame, started_at and started_at + timedelta(seconds=frame.time_s))
                if annotator:
                    annotator.write(frame, watcher.overlays())
                if frame.time_s < piece.end_s:
                    self._count(frame.time_s)
        if piece.end_s < math.inf == head_s:
            self._link.tell(_seam(watcher, piece.end_s + OVERLAP_S))

    def _count(self, time_s: float) -> None:
        if not self._frames:
            self._first_s = time_s
        self._frames, self._last_s = self._frames + 1, time_s
        self._parent.beat(time_s)


def _seam(watcher: Watcher, time_s: float) -> Seam:
    return Seam(time_s=time_s, boxes={o.track: o.box for o in watcher.overlays()})
