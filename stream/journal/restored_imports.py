"""Puts a backup's imported visits back. The backup's tables are under `backup`."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import closing

from canthus.gallery.store.database import Database
from canthus.gallery.store.store import Store
from canthus.stream.journal.rejoining import parts_near, rejoin

_LACKING = """FROM backup.recordings AS old WHERE id NOT IN (SELECT id FROM main.recordings)
    AND NOT EXISTS (SELECT 1 FROM main.recordings AS new WHERE state != 'removed'
        AND new.path = old.path AND (new.content = old.content OR new.start_s = old.start_s))
    AND NOT EXISTS (SELECT 1 FROM main.recordings AS new WHERE state != 'removed'
        AND (new.content, new.start_s, new.camera) = (old.content, old.start_s, old.camera))"""
"""Recordings that the journal has never had, nor imported again since it lost them."""


def restore_imports(connection: sqlite3.Connection, store: Store) -> int:
    """Nothing that was removed, has expired or is of someone missing. Returns how many visits."""
    connection.execute(f"INSERT INTO main.recordings SELECT * {_LACKING}")
    query = "SELECT DISTINCT person FROM backup.visit_parts WHERE person NOT NULL"
    now_ids = store.present_ids([id for (id,) in connection.execute(query)])
    wanted = """FROM backup.visit_parts WHERE track NOT IN (SELECT track FROM main.visit_parts)
        AND recording IN (SELECT id FROM main.recordings WHERE state = 'held')
        AND visit NOT IN (SELECT visit FROM backup.visit_parts
            WHERE person NOT NULL AND person NOT IN (SELECT key FROM json_each(?1)))"""
    values = [json.dumps(now_ids)]
    back = connection.execute(f"SELECT recording, visit {wanted}", values).fetchall()
    connection.execute(
        f"""INSERT INTO main.visit_parts SELECT track, recording, visit, arrived_s, left_s,
        person, events {wanted}""",
        values,
    )
    merged = [(heir, id) for id, heir in now_ids.items() if heir != id]
    connection.executemany("UPDATE main.visit_parts SET person = ? WHERE person = ?", merged)
    recordings = {recording_id for recording_id, _ in back}
    rejoin(connection, {v for id in recordings for v in parts_near(connection, id).values()})
    return len({visit for _, visit in back})


def delete_visits_of(connection: sqlite3.Connection, person_ids: Collection[str]) -> None:
    """Unlike an erasure, it leaves a newer backup free to bring them back."""
    theirs = "SELECT visit FROM main.visit_parts WHERE person = ?"
    for table in ("imported_events", "visit_parts"):
        query = f"DELETE FROM main.{table} WHERE visit IN ({theirs})"
        connection.executemany(query, [(id,) for id in person_ids])


def lacks_imports(journal: Database, backup: Database) -> bool:
    """Whether the backup holds visits of a recording that the journal has lost."""
    with closing(Database(journal.path)) as own, own.connection() as connection:
        connection.execute("ATTACH ? AS backup", [str(backup.path)])
        query = f"SELECT 1 {_LACKING} AND id IN (SELECT recording FROM backup.visit_parts) LIMIT 1"
        return bool(connection.execute(query).fetchall())
