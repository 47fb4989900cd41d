"""Replays a folder of depth frames, as one piece."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from canthus.gallery.describe.describer import Describer
from canthus.gallery.media.depth_frames import DepthRecording
from canthus.models.errors import InputError
from canthus.models.face.frames import Still
from canthus.models.shape.depth_camera import DepthFrame
from canthus.stream.bus import Link
from canthus.stream.depth_watcher import DepthWatcher
from canthus.stream.processes.control import Finished, Piece, text

if TYPE_CHECKING:
    from canthus.stream.processes.child_main import Parent


def watch_depth(piece: Piece, describer: Describer, link: Link, parent: "Parent") -> Finished:
    """A frame that cannot be read is reported at the end, and the others are still used."""
    watcher, problems, frames, period_s = DepthWatcher(describer, link.ask), [], 0, 0.0
    try:
        with ExitStack() as stack:
            recording = DepthRecording(piece.path)
            annotator, period_s = None, 1 / recording.fps
            if piece.annotate:
                from canthus.stream.capture.annotation import Annotator

                annotator = stack.enter_context(Annotator(piece.annotate))
            for number in range(len(recording)):
                if parent.gone.is_set():
                    break
                time_s, frames = number * period_s, frames + 1
                parent.beat(time_s)
                if not (annotator or watcher.wants(time_s)):
                    continue
                try:
                    frame = recording.frame(number)
                except InputError as error:
                    problems.append(error)
                    continue
                if watcher.wants(time_s):
                    watcher.see(frame, time_s)
                if annotator:
                    annotator.write(_picture(frame, time_s), watcher.overlays())
    except InputError as error:
        problems.append(error)
    watcher.close()
    failures = [(text(error.source), text(error.cause), text(error.fix)) for error in problems[:1]]
    return Finished(frames=frames, video_s=frames * period_s, failure=next(iter(failures), None))


def _picture(frame: DepthFrame, time_s: float) -> Still:
    """Without colour, what is nearer is brighter."""
    if frame.colour is not None:
        return Still.from_rgb(frame.colour, time_s)
    grey = np.interp(frame.depth_mm, [0, 1, 400, 2000], [0, 255, 255, 40]).astype(np.uint8)
    return Still.from_rgb(np.dstack([grey] * 3), time_s)
