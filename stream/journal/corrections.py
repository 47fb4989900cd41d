"""A person's word on whose visit it was. It is written into the visit's events, and can be undone.

No event is added, so programs that follow the stream meet nothing that they do not know.
"""

import json
import sqlite3
import time
from dataclasses import dataclass

from canthus.gallery.store.database import Database, insert
from canthus.stream.events import Event, EventType
from canthus.stream.journal.schema import OF_TRACK, REDACT

_AS_SAID = f"""SELECT seq, person FROM originals WHERE track = ?1 UNION ALL
    SELECT seq, person FROM events WHERE {OF_TRACK} = ?1
    AND seq NOT IN (SELECT seq FROM originals)"""


@dataclass(frozen=True)
class Correction:
    track: str
    person_id: str | None
    """None for a stranger."""
    view_ids: tuple[str, ...] = ()
    lookalike_id: str | None = None
    enrolled: bool = False
    """Whether it enrolled its person."""


def find(journal: Database, track: str) -> Correction | None:
    query = "SELECT person, views, lookalike, enrolled FROM corrections WHERE track = ?"
    for person_id, views, lookalike_id, enrolled in journal.rows(query, track):
        return Correction(track, person_id, tuple(json.loads(views)), lookalike_id, bool(enrolled))
    return None


def put(
    connection: sqlite3.Connection, track: str, correction: Correction | None, first_seq: int
) -> None:
    """In place of any earlier one. Events from `first_seq` on may already show what it taught.

    With none, the events are as Canthus said them, or redacted if it named someone now forgotten.
    """
    connection.execute(
        """UPDATE events SET type = said.type, person = said.person, body = said.body
        FROM originals AS said WHERE said.track = ? AND said.seq = events.seq""",
        [track],
    )
    connection.execute("DELETE FROM corrections WHERE track = ?", [track])
    if correction is None:
        is_forgotten = "person IN (SELECT id FROM forgotten)"
        connection.execute(f"{REDACT} WHERE {OF_TRACK} = ? AND {is_forgotten}", [track])
        return
    insert(
        connection,
        "corrections",
        track=correction.track,
        time=time.time(),
        person=correction.person_id,
        views=json.dumps(correction.view_ids),
        lookalike=correction.lookalike_id,
        enrolled=correction.enrolled,
    )
    follow(connection, track, first_seq)


def _apply(connection: sqlite3.Connection, track: str) -> None:
    """Rewrite those of a corrected visit's events that are still as Canthus said them."""
    query = f"""SELECT seq, body, corrections.person FROM corrections CROSS JOIN events
        WHERE track = ?1 AND {OF_TRACK} = ?1 AND seq NOT IN (SELECT seq FROM originals)"""
    for seq, body, person_id in connection.execute(query, [track]).fetchall():
        query = "INSERT INTO originals SELECT seq, ?, type, person, body FROM events WHERE seq = ?"
        connection.execute(query, [track, seq])
        event = Event.model_validate_json(body)
        verdict = EventType.IDENTIFIED if person_id else EventType.UNKNOWN
        kind = event.type if event.type is EventType.DEPARTED else verdict
        changes: dict[str, object] = {
            "type": kind,
            "confidence": None,
            "reason": None,
            "evidence": {},
        }
        body = event.model_copy(update=changes | {"corrected": True}).model_dump_json()
        query = "UPDATE events SET type = ?, person = ?, body = ? WHERE seq = ?"
        connection.execute(query, [kind, person_id, body, seq])


def follow(connection: sqlite3.Connection, track: str, first_seq: int) -> None:
    """Correct a visit's events, if it has a correction. Those from `first_seq` on came after it.

    A name that Canthus gives only once it has been taught it is not its own word, and so does not
    outlast the correction.
    """
    if not connection.execute("SELECT 1 FROM corrections WHERE track = ?", [track]).fetchone():
        return
    nameless = "iif(type = 'departed', type, 'unknown')"
    connection.execute(
        f"""UPDATE events SET person = NULL, type = {nameless},
        body = json_set(body, '$.confidence', NULL, '$.type', {nameless})
        WHERE {OF_TRACK} = ?1 AND seq >= ?2
        AND person = (SELECT person FROM corrections WHERE track = ?1)
        AND person NOT IN (SELECT person FROM ({_AS_SAID}) WHERE seq < ?2 AND person NOT NULL)""",
        [track, first_seq],
    )
    _apply(connection, track)


def named_id(journal: Database, track: str) -> str | None:
    """Whom Canthus itself named in a visit, whatever has been corrected since."""
    return next((person_id for _, person_id in journal.rows(_AS_SAID, track) if person_id), None)
