"""Fits live cameras to the CPU: in a worker, and between workers. Loads are shares of a core."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

REVIEW_S = 0.5
SHORT_LOAD, ROOMY_LOAD = 0.9, 0.7
"""A worker that is busier than the first saves until it expects the second, which leaves time for
someone arriving at once."""
CALM_REVIEWS = 10
"""Room is given back only if there was enough in each of so many."""
SLACK = 0.15
"""A camera moves only to a worker that will then have this much less to do than its own has now,
or it would go to and fro with every visitor."""
LADEN = 0.5
"""A worker with less to do keeps its cameras."""


class Decoding(Protocol):
    has_room: bool

    @property
    def decoding_load(self) -> float: ...
    @property
    def saving(self) -> float: ...
    @property
    def key_gap_s(self) -> float: ...


class Governor:
    """Says which of a worker's cameras have room to decode every frame while they are quiet."""

    def __init__(self) -> None:
        self._loads: deque[float] = deque(maxlen=CALM_REVIEWS)

    def review(self, load: float, cameras: Sequence[Decoding]) -> None:
        """`load` is the share of the last `REVIEW_S` for which the worker was not idle.

        Cameras whose key frames are far apart could miss most, so they keep their room longest.
        """
        self._loads.append(load)
        by_gap = sorted(cameras, key=lambda camera: round(camera.key_gap_s))
        if load > SHORT_LOAD:
            for camera in by_gap:
                if camera.has_room and load > ROOMY_LOAD:
                    camera.has_room, load = False, load - camera.saving
        elif len(self._loads) == CALM_REVIEWS:
            load = max(self._loads)
            for camera in reversed(by_gap):
                if not camera.has_room and load + camera.decoding_load < ROOMY_LOAD:
                    camera.has_room, load = True, load + camera.decoding_load
                    self._loads.clear()


class Move(NamedTuple):
    camera: str
    worker: int


def best_move(workers: Sequence[Mapping[str, float]], movable: Sequence[str]) -> Move | None:
    """The one move that most eases the busiest worker, given each worker's cameras' loads."""
    totals = [sum(loads.values()) for loads in workers]
    busiest, idlest = totals.index(max(totals)), totals.index(min(totals))
    gap = totals[busiest] - totals[idlest]
    loads = {name: load for name, load in workers[busiest].items() if name in movable}
    # Moving half of the gap would even them out.
    name = min(loads, key=lambda name: abs(loads[name] - gap / 2), default=None)
    if name is None or totals[busiest] < LADEN or not 0 < loads[name] < gap - SLACK:
        return None
    return Move(name, idlest)
