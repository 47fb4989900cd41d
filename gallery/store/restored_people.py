"""Copies people from a backup's gallery, whose tables are attached under the name `backup`."""

import sqlite3
import time
from dataclasses import dataclass, field
from itertools import count

from canthus.gallery.records import MAX_NAME_LENGTH, Action, name_key
from canthus.gallery.store import erasure
from canthus.gallery.store.database import insert
from canthus.gallery.store.people_rows import log


@dataclass(kw_only=True)
class RestoredPeople:
    people: int = 0
    forgotten: int = 0
    """People in the backup who were left out, having been forgotten since."""
    expired: int = 0
    """People in the backup who were left out, since their expiry has passed."""
    renamed: list[str] = field(default_factory=list)
    """The names given to people whose own is now someone else's."""
    names_undone: int = 0
    """People who had been renamed since, and have their old name again."""
    views_left_out: int = 0
    """Pictures and scans in the backup that have been erased since."""
    views_removed: int = 0
    """Pictures and scans that had been added since."""
    terms_kept: int = 0
    """People whose consent note or expiry is today's, and not the backup's."""


def restore_people(
    connection: sqlite3.Connection, barred: list[str], roll_back: bool
) -> RestoredPeople:
    """Add what is missing, except `barred` ids. With `roll_back`, undo renames and additions."""

    def column(query: str, *values: object) -> list[str]:
        return [value for (value,) in connection.execute(query, values)]

    if not column("SELECT 1 FROM changes WHERE person NOT NULL LIMIT 1"):
        history = "SELECT time, action, person FROM backup.changes ORDER BY seq"
        connection.execute(f"INSERT INTO main.changes (time, action, person) {history}")
    present = dict(connection.execute("SELECT person, name FROM main.names"))
    saved = column("SELECT id FROM backup.people ORDER BY rowid")
    gone = {*barred, *column("SELECT id FROM forgotten UNION SELECT id FROM backup.forgotten")}
    due = column("SELECT id FROM backup.people WHERE expires <= ?", time.time())
    expired = set(due) - gone - present.keys()  # not barred: a newer backup may extend their stay
    for id in gone.intersection(present):
        log(connection, Action.FORGOTTEN, id)
    erasure.remove(connection, gone)
    returning = [id for id in saved if id not in gone and id not in expired]
    done = RestoredPeople(
        people=len(returning), forgotten=len(gone.intersection(saved)), expired=len(expired)
    )
    for id in returning:
        _restore_faces(connection, id, roll_back, done)
    _restore_names(connection, [id for id in returning if roll_back or id not in present], done)
    now = dict(connection.execute("SELECT person, name FROM main.names"))
    done.names_undone = sum(now[id] != present[id] for id in returning if id in present)
    terms = "SELECT id, consent, expires FROM {0}.people JOIN {0}.names ON person = id"
    changed = connection.execute(f"{terms.format('backup')} EXCEPT {terms.format('main')}")
    done.terms_kept = sum(id in now for id, _, _ in changed)
    conflict = "REPLACE" if roll_back else "IGNORE"
    connection.execute(f"INSERT OR {conflict} INTO main.settings SELECT * FROM backup.settings")
    log(connection, Action.RESTORED, None)
    return done


def _restore_faces(
    connection: sqlite3.Connection, id: str, roll_back: bool, done: RestoredPeople
) -> None:
    """Templates are kept or copied where they still hold, since rebuilding many takes minutes."""

    def sources(database: str) -> set[str]:
        query = f"""SELECT id FROM {database}.views WHERE person = ?1
            UNION SELECT id FROM {database}.scans WHERE person = ?1"""
        return {source for (source,) in connection.execute(query, [id])}

    # Today's expiry holds, and so does a correction made since.
    query = "INSERT OR IGNORE INTO people SELECT * FROM backup.people WHERE id = ?"
    is_new = connection.execute(query, [id]).rowcount
    before, saved = sources("main"), sources("backup")
    for table in ("views", "scans") if roll_back else ():
        connection.executemany(f"DELETE FROM main.{table} WHERE id = ?", zip(before - saved))
    for table in ("lookalikes", "views", "scans"):
        connection.execute(
            f"""INSERT OR IGNORE INTO main.{table} SELECT * FROM backup.{table}
            WHERE person = ? AND id NOT IN (SELECT id FROM main.forgotten) ORDER BY rowid""",
            [id],
        )
    after = sources("main")
    done.views_left_out += len(saved - after)
    done.views_removed += len(before - after)
    if after == before:
        return
    connection.execute("DELETE FROM main.templates WHERE person = ?", [id])
    if after == saved:
        query = "INSERT INTO main.templates SELECT * FROM backup.templates WHERE person = ?"
        connection.execute(query, [id])
    if not is_new:  # so that a running service reads them again
        connection.execute("UPDATE people SET revision = revision + 1 WHERE id = ?", [id])


def _restore_names(connection: sqlite3.Connection, ids: list[str], done: RestoredPeople) -> None:
    """Today's consent note holds."""
    consents = dict(connection.execute("SELECT person, consent FROM main.names"))
    connection.executemany("DELETE FROM main.names WHERE person = ?", zip(ids))
    for id in ids:
        query = "SELECT name, consent FROM backup.names WHERE person = ?"
        own, consent = connection.execute(query, [id]).fetchone()
        name, numbers = own, count(2)
        while connection.execute("SELECT 1 FROM names WHERE key = ?", [name_key(name)]).fetchone():
            name = f"{own[: MAX_NAME_LENGTH - 10]} ({next(numbers)})"
        consent = consents.get(id, consent)
        insert(connection, "names", person=id, name=name, key=name_key(name), consent=consent)
        if name != own:
            done.renamed.append(name)
