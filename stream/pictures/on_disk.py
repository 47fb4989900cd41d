"""Pictures in the journal's file, where forgetting erases them along with their person's events."""

import json
from collections.abc import Sequence

from canthus.gallery.store.database import insert
from canthus.stream.journal.journal import Journal
from canthus.stream.pictures.snapshots import Snapshot


def write(
    journal: Journal,
    track: str,
    time_s: float,
    person_id: str | None,
    snapshots: Sequence[Snapshot],
) -> None:
    with journal.database.transaction() as connection:
        connection.execute("DELETE FROM pictures WHERE track = ?", [track])
        # Asked under the journal's lock, as for events, so that no erasure can slip in between.
        if person_id and not journal.store.names([person_id]):
            return
        for snapshot in snapshots:
            columns = {"jpeg": snapshot.jpeg, "face": snapshot.model_dump_json(exclude={"jpeg"})}
            insert(connection, "pictures", track=track, time=time_s, person=person_id, **columns)


def read(journal: Journal, track: str, oldest_s: float) -> list[Snapshot]:
    query = "SELECT jpeg, face FROM pictures WHERE track = ? AND time >= ? ORDER BY rowid"
    rows = journal.database.rows(query, track, oldest_s)
    return [Snapshot(jpeg=jpeg, **json.loads(face)) for jpeg, face in rows]


def of_person(journal: Journal, person_id: str) -> dict[str, list[bytes]]:
    """Their JPEGs by track, each visit's best first."""
    found: dict[str, list[bytes]] = {}
    query = "SELECT track, jpeg FROM pictures WHERE person = ? ORDER BY rowid"
    for track, jpeg in journal.database.rows(query, person_id):
        found.setdefault(track, []).append(jpeg)
    return found


def assign(journal: Journal, track: str, person_id: str | None, is_kept: bool) -> None:
    if is_kept and (not person_id or journal.store.names([person_id])):
        journal.database.rows("UPDATE pictures SET person = ? WHERE track = ?", person_id, track)
    else:
        _erase(journal, "track = ?", track)


def prune(journal: Journal, oldest_s: float) -> None:
    _erase(journal, "time < ?", oldest_s)


def _erase(journal: Journal, condition: str, value: object) -> None:
    if journal.database.rows(f"DELETE FROM pictures WHERE {condition} RETURNING 1", value):
        journal.database.empty_log(wait_s=1)
