"""The journal's imported recordings, and their visits.

They are kept apart from the numbered events, so that no subscriber or bridge meets them.
`visit_parts` holds each recording's own visits. `imported_events` is what searches read: it is
made from the parts, and made again wherever one comes or goes.
"""

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import batched
from pathlib import Path

from canthus.gallery.records import new_id
from canthus.gallery.store.database import LOCK_WAIT_S, insert
from canthus.stream.events import Event, EventType
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.rejoining import AMONG, EVENTS, rejoin, rejoin_around

_BATCH = 200
"""Recordings in one transaction. Short ones let live events in between."""


class State(StrEnum):
    """A recording's row outlasts its visits, so that no restore brings them back."""

    HELD = "held"
    EXPIRED = "expired"
    """Past retention. Importing the same folder every night does not bring it back either."""
    REMOVED = "removed"


@dataclass(frozen=True)
class Imported:
    """What tells a recording from any other."""

    path: Path
    """With links resolved."""
    stamp: str
    """Its size and when it was changed, which say at a glance that it is the same."""
    content: str
    """A digest of its bytes. It and `stamp` are empty if it is to be watched again."""
    camera: str
    start_s: float


def revision(journal: Journal) -> int:
    """Changes whenever imported visits come or go."""
    return int(journal.database.fact("imports") or 0)


def is_unchanged(journal: Journal, path: Path, stamp: str) -> bool:
    """Whether this very file has been imported. It need not be opened to tell."""
    query = "SELECT 1 FROM recordings WHERE path = ? AND stamp = ? AND state != 'removed'"
    return bool(journal.database.rows(query, os.fsencode(path), stamp))


def is_known(journal: Journal, recording: Imported) -> bool:
    """Whether it has been imported, from there or before it was moved or copied."""
    with journal.database.connection() as connection:
        return any(content == recording.content for _, content in _versions(connection, recording))


def add(journal: Journal, recording: Imported, end_s: float, events: Iterable[Event]) -> int:
    """Keep a recording's visits, in place of any that it gave before. Returns how many."""
    by_track = defaultdict[str, list[Event]](list)
    for event in events:
        if event.track:
            by_track[event.track].append(event)
    count = 0
    with journal.database.transaction() as connection:
        earlier = [id for id, _ in _versions(connection, recording)]
        visits = _take_out(connection, earlier, State.REMOVED)
        columns = vars(recording) | {"id": new_id(), "path": os.fsencode(recording.path)}
        insert(connection, "recordings", **columns, end_s=end_s, imported_s=time.time())
        # Asked under the journal's lock, so that no erasure can slip in between.
        named = {event.person.id for own in by_track.values() for event in own if event.person}
        now_ids = journal.store.present_ids(named)
        for own in by_track.values():
            is_forgotten = any(event.person and event.person.id not in now_ids for event in own)
            if own[-1].type is EventType.DEPARTED and not is_forgotten:
                person_id = now_ids[own[-1].person.id] if own[-1].person else None
                _insert_part(connection, str(columns["id"]), own, person_id)
                count += 1
        rejoin_around(connection, [str(columns["id"]), *earlier], visits)
    return count


def remove(journal: Journal, paths: Iterable[Path]) -> int:
    """Take out the recordings at or under these paths, which need not exist. Returns how many."""
    query = """SELECT id FROM recordings WHERE state = 'held'
        AND (path = ? OR path >= ? AND path < ?)"""
    ids = set()
    for path in map(os.fsencode, paths):
        below = path.rstrip(b"/")
        ids |= {id for (id,) in journal.database.rows(query, path, below + b"/", below + b"0")}
    _retire(journal, sorted(ids), State.REMOVED)
    journal.database.empty_log(LOCK_WAIT_S)
    return len(ids)


def expire(journal: Journal, before_s: float) -> None:
    """Take out what was imported before this time, however old or new its footage."""
    query = "SELECT id FROM recordings WHERE state = 'held' AND imported_s < ? ORDER BY imported_s"
    if ids := [id for (id,) in journal.database.rows(query, before_s)]:
        _retire(journal, ids, State.EXPIRED)
        journal.database.empty_log(wait_s=0)


def _versions(connection: sqlite3.Connection, recording: Imported) -> list[tuple[str, str]]:
    """The id and content of each earlier import of it, also from when it was shorter."""
    query = """SELECT id, content, path, camera, start_s FROM main.recordings
        WHERE state != 'removed' AND (path = ?1 OR content = ?2 AND start_s = ?3 AND ?2 != '')"""
    values = [os.fsencode(recording.path), recording.content, recording.start_s]
    found = []
    for id, content, path, camera, start_s in connection.execute(query, values):
        if path == values[0]:  # a recorder may use a name again, for other footage
            is_same = content == recording.content or start_s == recording.start_s
        else:
            is_same = camera == recording.camera or not os.path.lexists(path)
        found += [(id, content)] * is_same
    return found


def _insert_part(
    connection: sqlite3.Connection, recording_id: str, events: Sequence[Event], person: str | None
) -> None:
    first, last = events[0], events[-1]
    assert first.time and last.time
    left_s = last.time.timestamp()
    arrived_s = first.time.timestamp() if last.duration is None else left_s - last.duration
    bodies = [event.model_copy(update={"seq": 0, "person": None}) for event in events]
    columns = {"track": last.track, "visit": last.track, "recording": recording_id}
    when = {"arrived_s": arrived_s, "left_s": left_s}
    insert(
        connection,
        "visit_parts",
        **columns,
        **when,
        person=person,
        events=EVENTS.dump_json(bodies),
    )


def _retire(journal: Journal, ids: Sequence[str], state: State) -> None:
    for batch in batched(ids, _BATCH, strict=False):
        with journal.database.transaction() as connection:
            rejoin(connection, _take_out(connection, batch, state))


def _take_out(connection: sqlite3.Connection, ids: Sequence[str], state: State) -> set[str]:
    """Returns the visits that have lost a part."""
    among = json.dumps(ids)
    connection.execute(f"UPDATE recordings SET state = ? WHERE id {AMONG}", [state, among])
    parts = f"FROM visit_parts WHERE recording {AMONG}"
    visits = {visit for (visit,) in connection.execute(f"SELECT visit {parts}", [among])}
    connection.execute(f"DELETE {parts}", [among])
    return visits
