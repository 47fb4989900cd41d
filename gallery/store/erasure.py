"""Forgetting, in two steps, so that a crash between them leaves nothing behind for long.

`remove` deletes a person and notes the id as unfinished, in one transaction. From then on nobody
can read their name, and the journal refuses new events about them. `finish` redacts their old
events, empties both write-ahead logs, and sees to the copies that a backup or a restore has made.
It runs again whenever it finds an unfinished id.
"""

import sqlite3
from collections.abc import Collection
from contextlib import closing

from canthus.gallery.store import copies
from canthus.gallery.store.database import JOURNAL_FILE, Database

_UNFINISHED_MERGES = "SELECT id, heir FROM merged JOIN forgotten USING (id) WHERE NOT erased"


def remove(connection: sqlite3.Connection, ids: Collection[str]) -> None:
    """Delete everything about these ids, which need not be people's, and bar their return."""
    rows = [(id,) for id in ids]
    connection.executemany("DELETE FROM people WHERE id = ?", rows)
    connection.executemany("DELETE FROM names WHERE person = ?", rows)
    connection.executemany("DELETE FROM views WHERE id = ?", rows)
    connection.executemany("DELETE FROM scans WHERE id = ?", rows)
    connection.executemany("DELETE FROM lookalikes WHERE id = ?", rows)
    connection.executemany("REPLACE INTO forgotten (id) VALUES (?)", rows)
    connection.execute("DELETE FROM caches")
    # Rebalancing leaves stale copies of rows in the slack of live pages, where `secure_delete`
    # does not reach. Emptying the table zeroes all of its pages.
    kept = connection.execute("SELECT person, name, key, consent FROM names").fetchall()
    connection.execute("DELETE FROM names")
    connection.executemany("INSERT INTO names (person, name, key, consent) VALUES (?,?,?,?)", kept)


def is_in_journal(gallery: Database, id: str) -> bool:
    """Whether events hold this id, as they do when their gallery has been lost."""
    path = gallery.path.with_name(JOURNAL_FILE)
    if not path.exists():
        return False
    with closing(Database(path)) as journal:
        # An older format has only the first.
        tables = journal.rows(
            "SELECT name FROM sqlite_master WHERE name IN ('events', 'visit_parts')"
        )
        return any(
            journal.rows(f"SELECT 1 FROM {t} WHERE person = ? LIMIT 1", id) for (t,) in tables
        )


def finish(gallery: Database, wait_s: float) -> bool:
    """False if a log or a copy stayed in use for longer than `wait_s`."""
    unfinished = gallery.rows("SELECT id FROM forgotten WHERE NOT erased")
    if not unfinished:
        return True
    path = gallery.path.with_name(JOURNAL_FILE)
    if path.exists():
        with closing(Database(path)) as journal:
            if journal.format():
                with journal.transaction() as connection:
                    # The journal's own triggers move or redact the events of ids that are put here.
                    if merged := gallery.rows(_UNFINISHED_MERGES):
                        connection.executemany("REPLACE INTO merged VALUES (?, ?)", merged)
                    connection.executemany("REPLACE INTO forgotten (id) VALUES (?)", unfinished)
            if not journal.empty_log(wait_s):
                return False
    copies.clear_temporary()
    if not (copies.clear(path.parent, wait_s) and gallery.empty_log(wait_s)):
        return False
    with gallery.transaction() as connection:
        connection.executemany("UPDATE forgotten SET erased = 1 WHERE id = ?", unfinished)
    return True
