"""Turns the recordings of a replay into pieces of work."""

import itertools
import math
from collections.abc import Iterator, Sequence

import av

from canthus.stream.archive.footage import Footage
from canthus.stream.processes.control import Piece

OVERLAP_S = 5.0
"""A piece runs on for this long into the next, which by then follows everyone in view."""
SHORTEST_PIECE_S = 50.0
LONGEST_PIECE_S = 600.0
"""At most this much of a file is done again after an interruption."""


def plan(footage: Sequence[Footage], jobs: int, *, split: bool) -> list[Piece]:
    """Cut files only as far as it takes to keep `jobs` workers equally busy."""
    pieces: list[Piece] = []
    total_s = sum(item.duration_s for item in footage)
    rounds = max(1, math.ceil(total_s / (jobs * LONGEST_PIECE_S)))
    share_s = max(total_s / (jobs * rounds), SHORTEST_PIECE_S)
    for item in footage:
        count = min(math.ceil(item.duration_s / share_s - 0.2), item.duration_s // SHORTEST_PIECE_S)
        cuts = list(_cuts(item, int(count))) if split and count > 1 and item.is_seekable else []
        for start_s, end_s in itertools.pairwise([0.0, *cuts, math.inf]):
            what = Piece(number=len(pieces), path=item.path, camera=item.name, scope=item.scope)
            pieces.append(what.model_copy(update={"start_s": start_s, "end_s": end_s}))
    return pieces


def _cuts(item: Footage, count: int) -> Iterator[float]:
    """The times of the key frames that part a video about evenly."""
    options = {"protocol_whitelist": "file"}
    with av.open(str(item.path.absolute()), options=options) as video:
        stream = video.streams.video[0]
        tick_s, origin, last_s = float(stream.time_base or 0), stream.start_time or 0, 0.0
        for part in range(1, count):
            try:
                video.seek(origin + int(item.duration_s * part / count / tick_s), stream=stream)
                packet = next(video.demux(stream))
            except av.FFmpegError, StopIteration:  # cut off: the last piece will say so
                return
            if packet.pts is not None and packet.is_keyframe:
                time_s = (packet.pts - origin) * tick_s
                if time_s > last_s + 2 * OVERLAP_S:
                    yield (last_s := time_s)
