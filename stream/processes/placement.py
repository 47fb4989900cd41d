"""Which worker has which live camera. There is a worker for each core, and at most one a camera."""

import logging
import os
import threading
from collections.abc import Callable

from canthus.models.errors import InputError
from canthus.stream.capture.cameras import Camera
from canthus.stream.processes.children import Child
from canthus.stream.processes.control import Drop, Rezone
from canthus.stream.processes.load import best_move

log = logging.getLogger(__name__)

MOST_QUARANTINES = 2
"""Workers beyond one a core, for cameras that are suspected of stopping theirs."""
QUARANTINE_S = 600.0
"""A suspect whose own worker has run for this long goes back among the others."""
BALANCE_S = 15.0
"""Between moves of a camera: time for the last one to show in the loads."""
NEW_CAMERA_LOAD = 0.05
"""What a camera is taken to cost until its worker says."""


class Placement:
    """Any thread may use it. `children` is the live list that `add_worker` adds to."""

    def __init__(self, children: list[Child], add_worker: Callable[[], Child]) -> None:
        self._children, self._add_worker = children, add_worker
        self._balanced_s = 0.0
        self._lock = threading.RLock()

    @property
    def cameras(self) -> dict[str, Camera]:
        held = [one for child in list(self._children) for one in child.cameras.values()]
        return {one.name: one for one in held if isinstance(one, Camera)}

    def holder(self, name: str) -> Child | None:
        return next((child for child in list(self._children) if name in child.cameras), None)

    def add(self, camera: Camera) -> None:
        camera.check()  # a missing password is told now, not at every attempt
        with self._lock:
            if self.holder(camera.name):
                raise InputError(camera.name, "a camera has this name already", "choose another")
            self._least_laden().give(camera)

    def remove(self, name: str) -> None:
        with self._lock:
            if not (holder := self.holder(name)):
                raise InputError(name, "no camera on this host has this name", "check its spelling")
            for worker in self._handing_over(name):
                worker.send(Drop(camera=name))
            holder.relieve(name)

    def rezone(self, camera: Camera) -> None:
        """Give a camera its new zones, with its visits going on."""
        with self._lock:
            if holder := self.holder(camera.name):
                holder.cameras[camera.name] = camera
                for worker in (holder, *self._handing_over(camera.name)):
                    worker.send(Rezone(camera=camera))

    def quarantine(self, worker: Child) -> None:
        """Part the camera whose turn it was from the rest. Failing that, halve them."""
        with self._lock:
            names, wards = list(worker.cameras), self._workers(is_quarantine=True)
            halves = names[1::2] if worker.failures else []
            suspects = [worker.marker.camera] if worker.marker.camera in names else halves
            if not suspects or (worker in wards and len(wards) >= MOST_QUARANTINES):
                return
            ward = wards[-1] if len(wards) >= MOST_QUARANTINES else self._add_worker()
            ward.is_quarantine = True
            for name in suspects:
                log.warning("camera %s may have stopped its worker, and gets another", name)
                ward.give(worker.cameras.pop(name))

    def balance(self, now_s: float) -> None:
        """Now and then, move one camera: out of quarantine, or to a worker with less to do."""
        if now_s >= self._balanced_s + BALANCE_S:
            self._balanced_s = now_s
            with self._lock:
                if not self._release(now_s):
                    self._even_out()

    def _release(self, now_s: float) -> bool:
        for ward in self._workers(is_quarantine=True):
            if ward.ready and now_s > ward.started_s + QUARANTINE_S:
                for name in ward.cameras.keys() & ward.loads.movable:
                    _move(name, ward, self._least_laden())
                    return True
        return False

    def _even_out(self) -> None:
        workers = self._workers()
        loads = [_loads(worker) for worker in workers] + [{}] * (len(workers) < usable_cores())
        movable = [name for worker in workers if worker.ready for name in worker.loads.movable]
        if (move := best_move(loads, movable)) and (holder := self.holder(move.camera)):
            taker = workers[move.worker] if move.worker < len(workers) else self._add_worker()
            _move(move.camera, holder, taker)

    def _workers(self, *, is_quarantine: bool = False) -> list[Child]:
        return [c for c in list(self._children) if c.cameras and c.is_quarantine == is_quarantine]

    def _handing_over(self, name: str) -> list[Child]:
        """Workers that have been relieved of a camera, and may be watching it still."""
        return [c for c in list(self._children) if name in c.loads.loads and name not in c.cameras]

    def _least_laden(self) -> Child:
        if len(workers := self._workers()) < usable_cores():
            return self._add_worker()
        return min(workers, key=lambda worker: sum(_loads(worker).values()))


def _move(name: str, holder: Child, taker: Child) -> None:
    taker.give(holder.cameras[name])
    holder.relieve(name, is_handover=True)


def _loads(worker: Child) -> dict[str, float]:
    return {name: worker.loads.loads.get(name, NEW_CAMERA_LOAD) for name in list(worker.cameras)}


def usable_cores() -> int:
    return os.process_cpu_count() or 1
