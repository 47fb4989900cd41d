"""News of a visit that is no event. It is not journaled, so only those who listen hear it."""

import logging
from collections.abc import Callable
from typing import Literal

from pydantic import AwareDatetime

from canthus.stream.events import EventPerson
from canthus.stream.record import Record

log = logging.getLogger(__name__)


class Notice(Record):
    kind: Literal["undecided", "corrected", "uncorrected"]
    """`undecided` is said once in a visit, of a face that stays in view without a verdict."""
    track: str
    camera: str
    time: AwareDatetime
    person: EventPerson | None = None
    """Whose visit it is now."""
    was: EventPerson | None = None
    """Whose it was before this correction, or before its undoing."""


class Notices:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._listeners: dict[object, Callable[[Notice], object]] = {}

    def listen(self, listener: Callable[[Notice], object]) -> Callable[[], object]:
        """It is called in the service's threads, and must not wait. Returns what stops it."""
        self._listeners[key := object()] = listener
        return lambda: self._listeners.pop(key, None)

    def tell(self, notice: Notice) -> None:
        for listener in list(self._listeners.values()):
            try:
                listener(notice)
            except Exception:  # one listener's fault must not stop the cameras
                log.exception("a notice could not be passed on")
