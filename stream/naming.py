"""Brings events that were held in memory up to date with the gallery."""

from collections.abc import Sequence

from canthus.gallery.store.store import Store
from canthus.stream.events import Event, EventPerson, EventType


def as_of_now(store: Store, events: Sequence[Event]) -> list[Event]:
    """With today's names, and redacted if their person has been forgotten."""
    now_ids = store.present_ids({event.person.id for event in events if event.person})
    names = store.names(now_ids.values())

    def current(event: Event) -> Event:
        if event.person is None:
            return event
        if (name := names.get(id := now_ids.get(event.person.id, ""))) is None:
            return Event(id=event.id, seq=event.seq, type=EventType.REDACTED, camera="")
        return event.model_copy(update={"person": EventPerson(id=id, name=name)})

    return [current(event) for event in events]
