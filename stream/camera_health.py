"""How each of a service's cameras is doing, whichever host watches it."""

import threading
from typing import Any

from canthus.stream.processes.control import CameraHealth

MAX_CAMERAS_SHOWN = 2000
_KEPT_WHEN_DOWN = {"frames", "dropped", "skipped"}
"""Counts go on across an outage. All other figures are of the present, and so are cleared."""


class HealthTable:
    """Any thread may use it. Cameras keep the order in which they came."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._health: dict[str, CameraHealth] = {}

    def all(self) -> list[CameraHealth]:
        with self._lock:
            return list(self._health.values())

    def names(self) -> set[str]:
        with self._lock:
            return set(self._health)

    def start(self, name: str) -> None:
        """The camera is about to be tried."""
        with self._lock:
            self._health[name] = CameraHealth(name=name)

    def drop(self, name: str) -> None:
        with self._lock:
            self._health.pop(name, None)

    def set_state(self, name: str, up: bool, detail: str | None) -> None:
        """This is how another host's camera first shows."""
        with self._lock:
            if name in self._health or len(self._health) < MAX_CAMERAS_SHOWN:
                before = self._health.get(name) or CameraHealth(name=name)
                kept: dict[str, Any] = before.model_dump(include=None if up else _KEPT_WHEN_DOWN)
                kept.update(name=name, up=up, detail=detail)
                self._health[name] = CameraHealth(**kept)

    def set_figures(self, name: str, figures: CameraHealth) -> None:
        """Whether it is up stays as the classifier has said."""
        with self._lock:
            if before := self._health.get(name):
                state = {"name": name, "up": before.up, "detail": before.detail}
                self._health[name] = figures.model_copy(update=state)
