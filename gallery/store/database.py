"""An SQLite file as Canthus keeps one: private, versioned, durable, and erased on deletion."""

import os
import sqlite3
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from canthus.models.errors import CanthusError

GALLERY_FILE = "gallery.sqlite"
JOURNAL_FILE = "journal.sqlite"
FORMAT = 1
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


class StorageError(CanthusError):
    """The disk or a database file failed, through no fault of the request."""


class Database:
    """Safe to share between threads: each use borrows a connection of its own."""

    def __init__(self, path: Path, schema: Sequence[str] = ()) -> None:
        """Open the file, and run the statements of `schema` if it is new."""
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
        if (found := self.format()) > FORMAT:
            self.close()
            raise StorageError(
                f"{path}: the file has format {found} and this release reads up to {FORMAT}; "
                "upgrade Canthus"
            )
        if schema and not found:
            self._create(schema)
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

    def _create(self, schema: Sequence[str]) -> None:
        with self.transaction() as connection:
            if connection.execute("PRAGMA user_version").fetchone()[0]:
                return  # another process got there first
            if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise StorageError(f"{self.path}: {_DAMAGED}")
            for statement in schema:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {FORMAT}")
