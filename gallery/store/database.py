"""An SQLite file as Canthus keeps one: private, versioned, durable, and erased on deletion."""

import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from canthus.models.errors import CanthusError

GALLERY_FILE = "gallery.sqlite"
JOURNAL_FILE = "journal.sqlite"
LOCK_WAIT_S = 30.0

_FULL = "the disk is full or failing, and nothing was changed; free some space and try again"
_DAMAGED = "the file is damaged or is not Canthus's; move it aside and run `canthus restore`"
_CLOSED = "the file cannot be written; check its folder's owner and permissions"
_EXPLANATIONS = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: _FULL,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: _CLOSED,
    sqlite3.SQLITE_READONLY: _CLOSED,
    sqlite3.SQLITE_BUSY: "another program keeps the file locked; close it and try again",
}

Migration = Sequence[str | Callable[[sqlite3.Connection], None]]
"""The steps from one format to the next. A file in format N has had the first N migrations."""


class StorageError(CanthusError):
    """The disk or a database file failed, through no fault of the request."""


class Database:
    """Safe to share between threads: each use borrows a connection of its own."""

    def __init__(self, path: Path, migrations: Sequence[Migration] = ()) -> None:
        """Open the file, and bring it up to date with `migrations`, if any are given."""
        self.path = path
        self._idle: deque[sqlite3.Connection] = deque()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):  # SQLite gives its side files the same permissions
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        except OSError as error:
            raise StorageError(
                f"{path.parent}: the gallery cannot be kept here ({error.strerror}); "
                "give a writable folder with --gallery"
            ) from None
        try:
            if migrations and self.format() != len(migrations):
                self._migrate(migrations)
        except BaseException:
            self.close()
            raise
        # The switch does not wait for locks. If another opener is in the way, that one makes it.
        with suppress(StorageError):
            self.rows("PRAGMA journal_mode = WAL")
        self.format()  # the first read makes the side files, which a full disk would refuse later

    def format(self) -> int:
        """Zero until the tables exist."""
        return int(self.rows("PRAGMA user_version")[0][0])

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                connection.rollback()
                self._idle.append(connection)
        except sqlite3.Error as error:
            explanation = _EXPLANATIONS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if explanation is None:
                raise
            raise StorageError(f"{self.path}: {explanation}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the file's one write lock. All of it is on the disk at the end, or none."""
        with self.connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def empty_log(self, wait_s: float) -> bool:
        """Empty the write-ahead log, which holds old copies of pages. False if it stays in use."""
        deadline = time.monotonic() + wait_s
        with self.connection() as connection:
            # A checkpoint that waits for a reader shuts writers out, so try briefly and often.
            connection.execute("PRAGMA busy_timeout = 20")
            try:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() >= deadline:
                        return False
                    time.sleep(0.05)
            finally:
                connection.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_S * 1000:.0f}")
        return True

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;"
            "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16000000"
        )
        return connection

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        """In one transaction with the format's number, so that a kill leaves the file as it was."""
        with self.transaction() as connection:
            # Read again under the lock, since another process may have got there first.
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > len(migrations):
                raise StorageError(
                    f"{self.path}: the file has format {found} and this release reads up to "
                    f"{len(migrations)}; upgrade Canthus"
                )
            if found < 1 and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise StorageError(f"{self.path}: {_DAMAGED}")
            for step in chain.from_iterable(migrations[found:]):
                connection.execute(step) if isinstance(step, str) else step(connection)
            connection.execute(f"PRAGMA user_version = {len(migrations)}")


def insert(connection: sqlite3.Connection, table: str, **columns: object) -> int:
    """Add a row, and return its number."""
    query = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return connection.execute(query, list(columns.values())).lastrowid or 0
