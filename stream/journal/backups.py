"""Backups of the gallery and the journal, made and restored while a service uses them.

A backup is a ZIP file holding a snapshot of each database. Restoring copies rows inside a
transaction and never swaps files, so other processes carry on.
"""

import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from canthus.gallery.records import MAX_NAME_LENGTH, Action, name_key
from canthus.gallery.store import erasure, schema
from canthus.gallery.store.database import (
    GALLERY_FILE,
    JOURNAL_FILE,
    Database,
    StorageError,
    insert,
)
from canthus.gallery.store.store import log
from canthus.models.errors import InputError
from canthus.stream.journal.journal import MIGRATIONS as JOURNAL_MIGRATIONS
from canthus.stream.journal.journal import Journal

_FILES = {GALLERY_FILE: schema.MIGRATIONS, JOURNAL_FILE: JOURNAL_MIGRATIONS}


@dataclass(frozen=True)
class Restored:
    people: int
    forgotten: int
    """People in the backup who were left out, having been forgotten since."""
    renamed: list[str]
    """The names given to people whose own is now someone else's."""
    events: int | None
    """None if the journal already had events, and so was kept as it was."""
    checked: bool
    """False if neither this folder nor the backup's own could say who was forgotten since."""


def back_up(folder: Path, target: Path) -> None:
    """Write `target`, readable by its owner only. It appears whole or not at all."""
    if not (folder / GALLERY_FILE).exists():
        raise InputError(folder, "there is no gallery here", "name its folder with --gallery")
    if target.exists() and not _is_backup(target):
        raise InputError(target, "it exists and is not a backup", "give a new file's name")
    try:
        with Journal(folder) as journal, _scratch(target.parent) as scratch:
            archive_path = scratch / "backup.zip"
            archive_path.touch(0o600)
            with zipfile.ZipFile(
                archive_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1
            ) as archive:
                archive.comment = os.fsencode(folder.resolve())
                # The journal first, so that the gallery knows everyone whom its events name.
                for database in (journal.database, journal.store.database):
                    snapshot = scratch / database.path.name
                    try:
                        database.rows("VACUUM INTO ?", str(snapshot))
                    except StorageError as error:
                        raise InputError(target, "cannot be written", "free some space") from error
                    snapshot.chmod(0o600)
                    archive.write(snapshot, snapshot.name)
                    snapshot.unlink()
            with archive_path.open("rb") as file:
                os.fsync(file.fileno())
            archive_path.replace(target)
    except OSError as error:
        raise InputError(target, str(error.strerror).lower(), "choose another place") from None


def restore(folder: Path, source: Path) -> Restored:
    """Put the backup's people back as they were. Nobody forgotten since returns.

    People who were enrolled since stay, and so do today's consent notes and expiries. So does a
    journal that has events, since subscribers count on its numbers.
    """
    with Journal(folder) as journal, _scratch(folder) as scratch:
        origin = _unpack(source, scratch)
        # Each file has its own list, which outlives the other's loss. A restore into a new folder
        # must not bring anyone back either, so the folder that was backed up is asked too.
        places = [place / name for place in {folder, origin or folder} for name in _FILES]
        lists = [ids for ids in map(_forgotten_in, places) if ids is not None]
        barred = [id for ids in lists for id in ids]
        with _attached(journal.store.database, scratch / GALLERY_FILE) as connection:
            people, forgotten, renamed = _restore_people(connection, barred)
        with _attached(journal.database, scratch / JOURNAL_FILE) as connection:
            events = _restore_events(connection)
        journal.store.finish_erasure()
    return Restored(people, forgotten, renamed, events, checked=bool(lists))


def _forgotten_in(path: Path) -> list[str] | None:
    """None if the file is missing, unreadable or has never been used."""
    with suppress(OSError, StorageError, sqlite3.Error):
        if path.is_file():
            with closing(Database(path)) as database:
                ids = [id for (id,) in database.rows("SELECT id FROM forgotten")]
                return ids if ids or database.rows("SELECT 1 FROM sqlite_sequence") else None
    return None


def _restore_people(
    connection: sqlite3.Connection, barred: list[str]
) -> tuple[int, int, list[str]]:
    def column(query: str) -> list[str]:
        return [value for (value,) in connection.execute(query)]

    if not column("SELECT 1 FROM changes LIMIT 1"):
        connection.execute("INSERT INTO changes SELECT * FROM backup.changes")
    gone = {*barred, *column("SELECT id FROM forgotten UNION SELECT id FROM backup.forgotten")}
    for id in gone.intersection(column("SELECT id FROM people")):
        log(connection, Action.FORGOTTEN, id)
    saved = column("SELECT id FROM backup.people ORDER BY rowid")
    returning = [id for id in saved if id not in gone]
    consents = connection.execute("SELECT consent, person FROM names").fetchall()
    connection.executemany("DELETE FROM names WHERE person = ?", [(id,) for id in returning])
    erasure.remove(connection, gone)
    for id in returning:
        _restore_faces(connection, id)
    renamed = [name for id in returning if (name := _restore_name(connection, id))]
    connection.executemany("UPDATE names SET consent = ? WHERE person = ?", consents)
    connection.execute("REPLACE INTO settings SELECT * FROM backup.settings")
    log(connection, Action.RESTORED, None)
    return len(returning), len(saved) - len(returning), renamed


def _restore_faces(connection: sqlite3.Connection, id: str) -> None:
    """Templates are kept or copied where they still hold, since rebuilding many takes minutes."""

    def sources(database: str) -> set[str]:
        query = f"""SELECT id FROM {database}.views WHERE person = ?1
            UNION SELECT id FROM {database}.scans WHERE person = ?1"""
        return {source for (source,) in connection.execute(query, [id])}

    def copy(table: str) -> None:
        connection.execute(
            f"""INSERT OR IGNORE INTO main.{table} SELECT * FROM backup.{table}
            WHERE person = ? AND id NOT IN (SELECT id FROM main.forgotten) ORDER BY rowid""",
            [id],
        )

    # Today's expiry holds, and so does a correction made since.
    query = "INSERT OR IGNORE INTO people SELECT * FROM backup.people WHERE id = ?"
    is_new = connection.execute(query, [id]).rowcount
    copy("lookalikes")
    if sources("main") == (saved := sources("backup")):
        return
    for table in ("templates", "views", "scans"):
        connection.execute(f"DELETE FROM main.{table} WHERE person = ?", [id])
    copy("views")
    copy("scans")
    if sources("main") == saved:
        query = "INSERT INTO main.templates SELECT * FROM backup.templates WHERE person = ?"
        connection.execute(query, [id])
    if not is_new:  # so that a running service reads them again
        connection.execute("UPDATE people SET revision = revision + 1 WHERE id = ?", [id])


def _restore_name(connection: sqlite3.Connection, id: str) -> str | None:
    """Returns the person's new name, if they needed one."""
    query = "SELECT name, consent FROM backup.names WHERE person = ?"
    own, consent = connection.execute(query, [id]).fetchone()
    name, numbers = own, count(2)
    while connection.execute("SELECT 1 FROM names WHERE key = ?", [name_key(name)]).fetchone():
        name = f"{own[: MAX_NAME_LENGTH - 10]} ({next(numbers)})"
    insert(connection, "names", person=id, name=name, key=name_key(name), consent=consent)
    return None if name == own else name


def _restore_events(connection: sqlite3.Connection) -> int | None:
    if connection.execute("SELECT 1 FROM main.sqlite_sequence").fetchone():
        return None
    connection.execute("INSERT INTO main.sqlite_sequence SELECT * FROM backup.sqlite_sequence")
    events = connection.execute("INSERT INTO events SELECT * FROM backup.events").rowcount
    connection.execute("INSERT INTO open_visits SELECT * FROM backup.open_visits")
    # Old events must ring no doorbell, so a bridge that the backup does not know starts after them.
    connection.execute("UPDATE positions SET seq = (SELECT total(seq) FROM main.sqlite_sequence)")
    connection.execute("REPLACE INTO positions SELECT * FROM backup.positions")
    connection.execute("REPLACE INTO forgotten SELECT id FROM main.forgotten")  # redacts afresh
    return events


def _is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return set(archive.namelist()) == set(_FILES)


def _unpack(source: Path, scratch: Path) -> Path | None:
    """Returns the folder that the backup was made from."""
    fix = "give a whole file that `canthus backup` wrote"
    try:
        with zipfile.ZipFile(source) as archive:
            if (
                sum(entry.file_size for entry in archive.infolist())
                > shutil.disk_usage(scratch).free
            ):
                raise InputError(source, "there is no room to unpack it", "free some space")
            for name in _FILES:
                archive.extract(name, scratch)
                with closing(Database(scratch / name)) as database:
                    if not database.format() or database.rows("PRAGMA quick_check") != [("ok",)]:
                        raise InputError(source, "the backup is damaged", fix)
                Database(scratch / name, _FILES[name]).close()  # so its tables match today's
            return Path(os.fsdecode(archive.comment)) if archive.comment else None
    except StorageError as error:
        cause = str(error).removeprefix(f"{scratch}{os.sep}")
        raise StorageError(f"{source}: {cause}") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
        raise InputError(source, "the file is not a backup, or is damaged", fix) from None
    except OSError as error:
        raise InputError(source, str(error.strerror).lower(), fix) from None


@contextmanager
def _attached(database: Database, snapshot: Path) -> Iterator[sqlite3.Connection]:
    """A transaction on `database`, in which the snapshot's tables are under `backup`."""
    with closing(Database(database.path)) as own, own.connection() as connection:
        connection.execute("ATTACH ? AS backup", [str(snapshot)])
        connection.execute("BEGIN IMMEDIATE")
        yield connection
        connection.commit()


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent, prefix=".canthus-") as name:
        yield Path(name)
