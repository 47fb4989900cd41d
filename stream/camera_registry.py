"""Which cameras a service watches, and where each was set up. They change while it runs."""

import logging
import secrets
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from canthus.models.errors import CanthusError
from canthus.stream.capture import added_cameras
from canthus.stream.capture.camera_changes import CameraChanges
from canthus.stream.capture.cameras import Camera, Scope
from canthus.stream.processes.swap import Swap

log = logging.getLogger(__name__)

MAX_ADDED = 256
"""Far more than one host can watch. It stops a client that adds cameras in a loop."""


class Origin(StrEnum):
    CONSOLE = "console"
    """Added in the console or through the API, and so open to change there."""
    SETTINGS = "settings"
    COMMAND_LINE = "command_line"
    WORKER = "worker"
    """Watched by a worker on another host, which holds its settings."""


_ELSEWHERE = {
    Origin.SETTINGS: "is in the settings file; change it there, and send Canthus SIGHUP",
    Origin.COMMAND_LINE: "was given on the command line; change it there",
    Origin.WORKER: "is watched by another host; change it there",
}


class NoCameraError(CanthusError):
    def __init__(self) -> None:
        super().__init__("no camera has that name")


class CameraConflictError(CanthusError):
    """The name is in use, or the camera is set up somewhere else."""


@dataclass(frozen=True)
class Entry:
    camera: Camera
    origin: Origin
    revision: str = field(default_factory=lambda: secrets.token_hex(4), compare=False)
    """Differs after each change. It is no digest, which would give the password away."""


class CameraRegistry:
    """Any thread may use it. A change that raises has changed nothing."""

    def __init__(
        self, gallery: Path, swap: Callable[[Swap], None], watched: Callable[[], Collection[str]]
    ) -> None:
        """`watched` gives the names of all cameras, those of other hosts too."""
        self._gallery, self._swap, self._watched = gallery, swap, watched
        self._lock = threading.Lock()
        self._added = {camera.name: camera for camera in added_cameras.read(gallery)}
        self._given: dict[str, Entry] = {}
        self.entries: Mapping[str, Entry] = {}
        """Replaced at each change, so it can be read without a lock."""

    def give(self, from_settings: Sequence[Camera], typed: Sequence[Camera] = ()) -> None:
        """Watch these and the added ones, in place of those that were given before."""
        given = [Entry(camera, Origin.SETTINGS) for camera in from_settings]
        given += [Entry(camera, Origin.COMMAND_LINE) for camera in typed]
        for entry in given:
            entry.camera.check()
        if len({entry.camera.name for entry in given}) < len(given):
            raise CameraConflictError("two cameras have the same name; rename one")
        with self._lock:
            self._given = {entry.camera.name: entry for entry in given}
            for name in self._given.keys() & self._added.keys():
                log.warning(
                    "camera %s takes the place of the one that was added in the console", name
                )
            self._apply()

    def entry(self, name: str) -> Entry:
        if entry := self.entries.get(name):
            return entry
        if name in self._watched():
            raise CameraConflictError(f"camera {name} {_ELSEWHERE[Origin.WORKER]}")
        raise NoCameraError

    def add(self, changes: CameraChanges) -> Entry:
        camera = changes.applied_to(None)
        with self._lock:
            self._check_free(camera.name)
            if len(self._added) >= MAX_ADDED:
                raise CanthusError(f"{MAX_ADDED} cameras have been added; remove some")
            self._store([*self._added.values(), camera])
            return self.entries[camera.name]

    def change(self, name: str, changes: CameraChanges) -> Entry:
        with self._lock:
            camera = changes.applied_to(self._own(name))
            if camera.name != name:
                self._check_free(camera.name)
            self._store([camera if key == name else old for key, old in self._added.items()])
            return self.entries[camera.name]

    def remove(self, name: str) -> None:
        with self._lock:
            self._own(name)
            self._store([camera for key, camera in self._added.items() if key != name])

    def as_if(self, name: str, changes: CameraChanges) -> Camera:
        """The camera as it would be. One that is set up elsewhere takes only those of a Scope."""
        if changes.model_fields_set <= Scope.model_fields.keys():
            return changes.applied_to(self.entry(name).camera)
        return changes.applied_to(self._own(name))

    def _own(self, name: str) -> Camera:
        if (entry := self.entry(name)).origin is not Origin.CONSOLE:
            raise CameraConflictError(f"camera {name} {_ELSEWHERE[entry.origin]}")
        return entry.camera

    def _check_free(self, name: str) -> None:
        if name in self.entries or name in self._watched():
            raise CameraConflictError(f"a camera is named {name} already; choose another name")

    def _store(self, cameras: Sequence[Camera]) -> None:
        added_cameras.write(self._gallery, cameras)
        self._added = {camera.name: camera for camera in cameras}
        self._apply()

    def _apply(self) -> None:
        added = {name: Entry(camera, Origin.CONSOLE) for name, camera in self._added.items()}
        wanted, before = self._given | added | self._given, self.entries
        self.entries = {n: before[n] if before.get(n) == new else new for n, new in wanted.items()}
        self._swap(Swap.between(_cameras(before), _cameras(self.entries)))


def _cameras(entries: Mapping[str, Entry]) -> dict[str, Camera]:
    return {name: entry.camera for name, entry in entries.items()}
