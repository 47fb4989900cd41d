"""Video to events: sources, tracks, the bus, the classifier and subscribers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from canthus.stream.archive.replays import replay
    from canthus.stream.capture.cameras import Scope
    from canthus.stream.events import Event, EventType
    from canthus.stream.feed import Feed
    from canthus.stream.journal.subscriber import MissedEvents, subscribe

__all__ = ["Event", "EventType", "Feed", "MissedEvents", "Scope", "replay", "subscribe"]

_HOMES = {
    "Event": "events",
    "EventType": "events",
    "Feed": "feed",
    "MissedEvents": "journal.subscriber",
    "Scope": "capture.cameras",
    "replay": "archive.replays",
    "subscribe": "journal.subscriber",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that a subscriber does not pay for video, nor `--help` for either."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
