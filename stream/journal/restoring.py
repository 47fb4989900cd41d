"""Puts a backup back, while a service uses the folder.

It copies rows inside a transaction and never swaps files, so other processes carry on.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from canthus.gallery.records import Action
from canthus.gallery.store import copies
from canthus.gallery.store.database import LOCK_WAIT_S, Database, StorageError, set_fact
from canthus.gallery.store.people_rows import log
from canthus.gallery.store.restored_people import RestoredPeople, restore_people
from canthus.stream.journal import continuity, retention
from canthus.stream.journal.backups import FILES, Unpacked, opened, unpacked
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restored_imports import delete_visits_of, restore_imports
from canthus.stream.journal.schema import REDACT


@dataclass(kw_only=True)
class Restored(RestoredPeople):
    """What a restore did, and what it left out."""

    rolled_back: bool
    """Whether people who are still enrolled got the backup's names and pictures."""
    events: int | None
    """How many were put back. None if the journal has events of its own and lacks none."""
    imported_visits: int
    """How many were put back."""
    events_left_out: int
    """Those of another journal, whose numbers this one has used."""
    skipped: tuple[int, int] | None
    """The first and last of the numbers after the backup's that no event has any more."""
    lost: list[str]
    """The ids of people whom the journal names and no gallery holds. Their visits are redacted."""
    checked: bool
    """False if no file of the gallery that was backed up could say who was forgotten since."""


def restore(folder: Path, source: Path, *, roll_back: bool = False) -> Restored:
    """Put back the people and events that the folder lacks. Nobody forgotten since returns.

    Those who are still enrolled get the backup's names and pictures too, if `roll_back` is asked
    for or the journal is still the one that was backed up. If it is not, this is a repair.
    """
    with opened(source) as archive:  # a mistyped name makes no folder
        for name in FILES:
            archive.getinfo(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        copies.scratch(folder, folder) as scratch,
        unpacked(source, scratch) as backup,
        Journal(folder) as journal,
    ):
        done = _restore(journal, backup, roll_back)
    with Journal(folder) as journal:
        journal.store.finish_erasure()
    return done


def _restore(journal: Journal, backup: Unpacked, roll_back: bool) -> Restored:
    store, gallery_id = journal.store, backup.gallery.fact("gallery")
    series = backup.journal.fact("series") or gallery_id
    # Each file has its own list, which outlives the other's loss. A restore into a new folder
    # must not bring anyone back either, so the folder that was backed up is asked too.
    places = {store.folder, backup.origin or store.folder}
    lists = [_forgotten_in(place / name) for place in places for name in FILES]
    is_ours = journal.database.fact("series") == series
    roll_back |= is_ours and journal.database.fact("file") == backup.journal.fact("file")
    # Before the events, which a running service would otherwise prune by its default.
    days = backup.gallery.fact("retention_days") or backup.journal.fact("retention_days")
    if days and store.database.fact("retention_days") is None:
        retention.set_days(journal, days)
    with _attached(store.database, backup.gallery) as connection:
        people = restore_people(connection, [id for ids, _ in lists for id in ids], roll_back)
    enrolled = {person.id for person in store.people()}
    with _attached(journal.database, backup.journal) as connection:
        used = _last_used(connection, series, places)
        events, left_out, skipped = _restore_events(connection, is_ours, used)
        _return_visits(connection, enrolled)
        imported_visits = restore_imports(connection, store)
        lost = _redact_the_lost(connection, journal, backup)
    continuity.note_last(journal.database)
    journal.database.empty_log(LOCK_WAIT_S)
    return Restored(
        **vars(people),
        rolled_back=roll_back,
        events=events,
        imported_visits=imported_visits,
        events_left_out=left_out,
        skipped=skipped,
        lost=lost,
        checked=any(owner == gallery_id for _, owner in lists),
    )


def _forgotten_in(path: Path) -> tuple[list[str], str | None]:
    """The ids, and the gallery whose list it is. Nothing if the file is missing or unreadable."""
    ids, owner = [], None
    with suppress(StorageError, sqlite3.Error), closing(Database(path)) as database:
        ids = [id for (id,) in database.rows("SELECT id FROM forgotten")]
        owner = database.fact("gallery")
    return ids, owner


def _last_used(connection: sqlite3.Connection, series: str, places: set[Path]) -> int:
    """A number that is no lower than the last that the backup's journal went on to give out."""
    (saved,) = connection.execute("SELECT total(seq) FROM backup.sqlite_sequence").fetchone()
    marks = [m for m in map(continuity.read_mark, places) if m and m.series == series]
    key = f"follows {series}"
    if (
        marks
        or not saved
        or connection.execute("SELECT 1 FROM facts WHERE key = ?", [key]).fetchone()
    ):
        return max([int(saved), *(mark.last_seq for mark in marks)])
    # Nothing is left that knows. No service records an event in every millisecond, so the clock is
    # beyond every number in use, also after an earlier loss of this kind.
    set_fact(connection, key, 1)
    return max(int(saved), int(time.time() * 1000))


def _restore_events(
    connection: sqlite3.Connection, is_ours: bool, used: int
) -> tuple[int | None, int, tuple[int, int] | None]:
    """Returns `Restored`'s `events`, `events_left_out` and `skipped`."""

    def value(query: str, *values: object) -> int:
        return int(connection.execute(query, values).fetchone()[0])

    last, saved = value(continuity.LAST_SEQ), value("SELECT total(seq) FROM backup.sqlite_sequence")
    pruned = value("SELECT value FROM main.facts WHERE key = 'pruned'")
    is_unused = not (pruned or value("SELECT EXISTS (SELECT 1 FROM main.events)"))
    continuity.skip_to(connection, used)
    if not (is_ours or is_unused):
        left_out = value(
            """SELECT count(*) FROM backup.events AS old LEFT JOIN main.events AS new USING (seq)
            WHERE json_extract(old.body, '$.id') IS NOT json_extract(new.body, '$.id')"""
        )
        return None, left_out, (last + 1, used) if used > last else None
    query = "INSERT OR IGNORE INTO main.events SELECT * FROM backup.events WHERE seq > ?"
    if not (events := connection.execute(query, [pruned]).rowcount) and not is_unused:
        return None, 0, None
    connection.execute("INSERT OR IGNORE INTO main.breaks SELECT * FROM backup.breaks")
    connection.execute("INSERT OR IGNORE INTO main.breaks (seq) VALUES (?)", [saved])
    # Old events must ring no doorbell, so a bridge that is running starts after them.
    if is_unused:
        connection.execute(
            "INSERT OR IGNORE INTO main.open_visits SELECT * FROM backup.open_visits"
        )
        connection.execute(f"UPDATE main.positions SET seq = ({continuity.LAST_SEQ})")
        connection.execute("INSERT OR IGNORE INTO main.positions SELECT * FROM backup.positions")
    _restore_corrections(connection)
    connection.execute("REPLACE INTO main.merged SELECT * FROM main.merged ORDER BY rowid")
    connection.execute("REPLACE INTO forgotten SELECT id FROM main.forgotten")  # redacts afresh
    following = f"SELECT coalesce(min(seq) - 1, ({continuity.LAST_SEQ})) FROM main.events"
    end = value(f"{following} WHERE seq > ?", saved)
    return events, 0, (saved + 1, end) if end > saved else None


def _restore_corrections(connection: sqlite3.Connection) -> None:
    """So that the corrected visits that have come back can still be undone."""
    is_back = "seq IN (SELECT seq FROM main.events WHERE json_extract(body, '$.corrected'))"
    connection.execute(
        f"""INSERT OR IGNORE INTO main.corrections SELECT * FROM backup.corrections
        WHERE track IN (SELECT track FROM backup.originals WHERE {is_back})"""
    )
    query = f"INSERT OR IGNORE INTO main.originals SELECT * FROM backup.originals WHERE {is_back}"
    connection.execute(query)


def _return_visits(connection: sqlite3.Connection, enrolled: set[str]) -> None:
    """Someone who was missing from one backup gets their visits back from another."""
    connection.executemany(
        """REPLACE INTO main.events
        SELECT old.* FROM backup.events AS old CROSS JOIN main.events AS new USING (seq)
        WHERE old.person = ?1 AND new.type = 'redacted'
        AND json_extract(old.body, '$.id') = json_extract(new.body, '$.id')
        AND ?1 NOT IN (SELECT id FROM main.forgotten)""",
        [(id,) for id in enrolled],
    )


def _redact_the_lost(
    connection: sqlite3.Connection, journal: Journal, backup: Unpacked
) -> list[str]:
    """Their visits read as redacted, and nobody could ask to see them, so they must not stay."""
    query = """SELECT person FROM main.events WHERE person NOT NULL
        UNION SELECT person FROM main.visit_parts WHERE person NOT NULL"""
    named = {id for (id,) in connection.execute(query)}
    unnamed = named - journal.store.names(named).keys()
    forgotten = journal.store.database.rows("SELECT id FROM forgotten")
    expired = backup.gallery.rows("SELECT id FROM people")
    lost = sorted(unnamed - {id for (id,) in forgotten + expired})
    with journal.store.database.transaction() as gallery:
        for id in lost:
            log(gallery, Action.LOST, id)
    connection.executemany(f"{REDACT} WHERE person = ?", [(id,) for id in unnamed])
    delete_visits_of(connection, unnamed)
    return lost


@contextmanager
def _attached(database: Database, snapshot: Database) -> Iterator[sqlite3.Connection]:
    """A transaction on `database`, in which the snapshot's tables are under `backup`."""
    with closing(Database(database.path)) as own, own.connection() as connection:
        connection.execute("ATTACH ? AS backup", [str(snapshot.path)])
        connection.execute("BEGIN IMMEDIATE")
        yield connection
        connection.commit()
