"""A piece of a recording in a worker: each frame's requests are settled before the next."""

import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

from canthus.gallery.describe.describer import Describer
from canthus.gallery.media.depth_frames import DepthRecording, depth_pictures
from canthus.gallery.media.video import Recording
from canthus.gallery.media.video_reader import TimedPacket
from canthus.models.errors import CanthusError, InputError
from canthus.models.face.frames import Frame
from canthus.stream.archive.pieces import OVERLAP_S
from canthus.stream.capture.annotation import draw
from canthus.stream.capture.encoding import Encoder
from canthus.stream.capture.held_packets import HeldPackets
from canthus.stream.capture.skimmer import Skimmer, Unchanged
from canthus.stream.held_models import HeldModels
from canthus.stream.messages import Request, Status
from canthus.stream.processes.control import Finished, Piece, Seam, text
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.sensors.depth import DepthPicture, DepthSensor
from canthus.stream.sentry import Sentry
from canthus.stream.watcher import Watcher

LONGEST_SKIP_S = 4.0
"""Skimming passes over no longer a stretch without a key frame, since a visit could fit in it."""


class ReplayedPiece:
    has_work, spent_s = True, 0.0

    def __init__(self, piece: Piece) -> None:
        self.name, self._piece = piece.name, piece
        self.time_s: float | None = None
        """How far it has come."""
        self._frames, self._first_s = 0, 0.0
        self._failure: InputError | None = None
        self._files = ExitStack()

    def watch(self, describer: Describer, models: HeldModels) -> Generator[Request | None, Any]:
        """Yields requests, and None after each frame."""
        piece, is_depth = self._piece, bool(depth_pictures(self._piece.path))
        sensor = (DepthSensor if is_depth else ColourSensor)(describer, piece.scope)
        watcher = Watcher(sensor, models=models)
        head_s = piece.start_s + OVERLAP_S if piece.start_s else math.inf
        try:
            with self._files:
                encoder = piece.annotate and self._files.enter_context(
                    Encoder(piece.annotate, signed=True)
                )
                sights = (
                    self._depth_frames(watcher) if is_depth else self._video(watcher, describer)
                )
                for frame in sights:
                    if frame.time_s >= head_s:
                        yield _seam(watcher, head_s)
                        head_s = math.inf
                    if isinstance(frame, Unchanged):
                        yield from watcher.wait(frame.time_s)
                        yield None
                        continue
                    yield from watcher.see(frame)
                    if encoder:
                        picture = frame.rgb(0, 0, *frame.grey.shape[::-1])
                        overlays = [*watcher.scenery_overlays(), *watcher.overlays()]
                        encoder.write(draw(picture, overlays), frame.time_s)
                    yield None
            if piece.end_s < math.inf == head_s:
                yield _seam(watcher, piece.end_s + OVERLAP_S)
        except InputError as error:
            self._failure = self._failure or error
        yield from watcher.close()
        period_s = ((self.time_s or 0) - self._first_s) / max(self._frames - 1, 1)
        fault = self._failure
        finished = Finished(
            frames=self._frames,
            video_s=period_s * self._frames,
            skipped=watcher.skipped,
            failure=(text(fault.source), text(fault.cause), text(fault.fix)) if fault else None,
        )
        yield Status(note=finished, is_last=True)

    def start_afresh(self, error: CanthusError) -> bool:
        """A replay that has lost its classifier cannot give the same events, so it ends."""
        raise error

    def close(self) -> None:
        self._files.close()

    def _video(self, watcher: Watcher, describer: Describer) -> Iterator[Frame | Unchanged]:
        piece, end_s = self._piece, self._piece.end_s + OVERLAP_S
        recording = self._files.enter_context(Recording(piece.path, piece.scope.mounting))
        if not (piece.skim and recording.has_packets):
            yield from self._counted(recording.frames(piece.start_s, end_s))
            return
        held, before_s = HeldPackets[TimedPacket](recording.decode), piece.start_s - 1e-6
        skimmer = Skimmer(held, Sentry(describer, piece.scope), watcher, before_s)
        skimmer.longest_gap_s = LONGEST_SKIP_S
        sights = skimmer.skim(self._counted(recording.packets(piece.start_s, end_s)))
        yield from (sight for sight in sights if sight.time_s < end_s)
        recording.raise_damage()

    def _counted[T: (Frame, TimedPacket)](self, items: Iterator[T]) -> Iterator[T]:
        for item in items:
            if self._piece.start_s <= item.time_s < self._piece.end_s:
                self._count(item.time_s)
            yield item

    def _depth_frames(self, watcher: Watcher) -> Iterator[Frame]:
        """Only those that are worth reading. One that cannot be read is told of at the end."""
        recording = DepthRecording(self._piece.path)
        for number in range(len(recording)):
            self._count(time_s := number / recording.fps)
            try:
                if self._piece.annotate or watcher.is_search_due(time_s):
                    yield DepthPicture.of(recording.frame(number), time_s)
            except InputError as error:
                self._failure = self._failure or error

    def _count(self, time_s: float) -> None:
        if not self._frames:
            self._first_s = time_s
        self._frames, self.time_s = self._frames + 1, max(time_s, self.time_s or 0)


def _seam(watcher: Watcher, time_s: float) -> Status:
    return Status(note=Seam(time_s=time_s, boxes={o.track: o.box for o in watcher.overlays()}))
