"""Turns the files and folders of a replay into pieces of work."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av

from canthus.gallery.media.depth_frames import DepthRecording, depth_pictures
from canthus.gallery.media.folders import usable_files
from canthus.gallery.media.video import VIDEO_SUFFIXES, Recording
from canthus.models.errors import InputError
from canthus.stream.processes.control import Piece, text

OVERLAP_S = 5.0
"""A piece runs on for this long into the next, which by then follows everyone in view."""
SHORTEST_PIECE_S = 50.0
LONGEST_PIECE_S = 600.0
"""At most this much of a file is done again after an interruption."""
_SEEKABLE = {"mp4", "matroska", "avi"}
"""Containers whose clock can be trusted. A transport stream's may start again anywhere."""


@dataclass(frozen=True)
class Footage:
    path: Path
    camera: str
    duration_s: float
    """Zero if it is not known."""


def find_footage(sources: Sequence[Path], refuse: Callable[[InputError], None]) -> list[Footage]:
    """A folder with videos anywhere under it is an archive. Any other holds one video's frames."""
    named: dict[Path, tuple[Path, str]] = {}
    for source in sources:
        try:
            videos = usable_files(source, VIDEO_SUFFIXES, nested=True) if source.is_dir() else []
        except InputError as error:
            refuse(error)
            continue
        for path in videos or [source]:
            camera = path.relative_to(source).as_posix() if videos else path.absolute().name
            named.setdefault(path.resolve(), (path, camera))
    uses = Counter(camera for _, camera in named.values())
    footage = []
    for path, camera in named.values():
        try:
            name = text(camera if uses[camera] == 1 else path)
            if depth_pictures(path):
                frames = DepthRecording(path)
                footage.append(Footage(path, name, len(frames) / frames.fps))
                continue
            with Recording(path) as recording:
                footage.append(Footage(path, name, recording.duration_s or 0.0))
        except InputError as error:
            refuse(error)
    return footage


def plan(footage: Sequence[Footage], jobs: int, *, split: bool) -> list[Piece]:
    """Cut files only as far as it takes to keep `jobs` workers equally busy."""
    pieces: list[Piece] = []
    total_s = sum(item.duration_s for item in footage)
    rounds = max(1, math.ceil(total_s / (jobs * LONGEST_PIECE_S)))
    share_s = max(total_s / (jobs * rounds), SHORTEST_PIECE_S)
    for item in footage:
        count = min(math.ceil(item.duration_s / share_s - 0.2), item.duration_s // SHORTEST_PIECE_S)
        cuts = list(_cuts(item, int(count))) if split and count > 1 and item.path.is_file() else []
        for start_s, end_s in itertools.pairwise([0.0, *cuts, math.inf]):
            number, path, camera = len(pieces), item.path, item.camera
            pieces.append(
                Piece(number=number, path=path, camera=camera, start_s=start_s, end_s=end_s)
            )
    return pieces


def _cuts(item: Footage, count: int) -> Iterator[float]:
    """The times of the key frames that part a video about evenly."""
    options = {"protocol_whitelist": "file"}
    with av.open(str(item.path.absolute()), options=options) as video:
        stream = video.streams.video[0]
        if not stream.time_base or not _SEEKABLE & set(video.format.name.split(",")):
            return
        tick_s, origin, last_s = float(stream.time_base), stream.start_time or 0, 0.0
        for part in range(1, count):
            try:
                video.seek(origin + int(item.duration_s * part / count / tick_s), stream=stream)
                packet = next(video.demux(stream))
            except (av.FFmpegError, StopIteration):  # cut off: the last piece will say so
                return
            if packet.pts is not None and packet.is_keyframe:
                time_s = (packet.pts - origin) * tick_s
                if time_s > last_s + 2 * OVERLAP_S:
                    yield (last_s := time_s)
