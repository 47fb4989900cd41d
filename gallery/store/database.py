"""An SQLite file as Canthus keeps one: private, versioned, durable, and erased on deletion."""

import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from canthus.models.errors import CanthusError

GALLERY_FILE = "gallery.sqlite"
JOURNAL_FILE = "journal.sqlite"
LOCK_WAIT_S = 30.0

_CREATION_LOCK = "creation.lock"

_FULL = "the disk is full or failing, and nothing was changed; free some space and try again"
_DAMAGED = "the file is damaged or is not Canthus's; move it aside and run `canthus restore`"
_EMPTIED = "the file is damaged: it has been emptied; move it aside and run `canthus restore`"
_GONE = (
    "the file was deleted or replaced while in use, so nothing can be kept; "
    "put it back or run `canthus restore`, then start Canthus again"
)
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

type Migration = Sequence[str | Callable[[sqlite3.Connection], None]]
"""The steps from one format to the next. A file in format N has had the first N migrations."""


class StorageError(CanthusError):
    """The disk or a database file failed, through no fault of the request."""


class NoGalleryError(CanthusError):
    """A gallery is needed, and the folder holds none."""


class Database:
    """Safe to share between threads: each use borrows a connection of its own."""

    def __init__(self, path: Path, migrations: Sequence[Migration] = ()) -> None:
        """Open the file. With `migrations`, make it if it is missing, and bring it up to date."""
        self.path = path = path.absolute()  # a program may change its working folder
        self._idle: deque[sqlite3.Connection] = deque()
        try:
            if migrations and not path.exists():
                _create(path, migrations)
        except OSError as error:
            raise StorageError(
                f"{path.parent}: the gallery cannot be kept here ({error.strerror}); "
                "give a writable folder with --gallery"
            ) from None
        self._file = self._stat()
        try:
            if migrations and self.format() != len(migrations):
                with self.transaction() as connection:
                    _migrate(connection, path, migrations)
        except BaseException:
            self.close()
            raise
        # The switch does not wait for locks. If another opener is in the way, that one makes it.
        with suppress(StorageError):
            self.rows("PRAGMA journal_mode = WAL")
        self.format()  # the first read makes the side files, which a full disk would refuse later

    def format(self) -> int:
        """Zero in a file that is not Canthus's."""
        return int(self.rows("PRAGMA user_version")[0][0])

    def check_in_place(self) -> None:
        """SQLite goes on writing to a file that has been deleted, and all of that is lost."""
        if not os.path.samestat(self._stat(), self._file):
            raise StorageError(f"{self.path}: {_GONE}")

    def fact(self, key: str) -> Any:
        """A value from the table of single values that both databases have, or None."""
        return next(
            (row[0] for row in self.rows("SELECT value FROM facts WHERE key = ?", key)), None
        )

    def set_fact(self, key: str, value: object) -> None:
        with self.transaction() as connection:
            set_fact(connection, key, value)

    def check_whole(self) -> None:
        """Read all of the file, and raise StorageError if any of it is damaged."""
        if not self.format() or self.rows("PRAGMA quick_check(1)") != [("ok",)]:
            raise StorageError(f"{self.path}: {_DAMAGED}")

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        self.check_in_place()
        with _explained(self.path):
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                connection.rollback()
                self._idle.append(connection)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the file's one write lock. All of it is on the disk at the end, or none."""
        with self.connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()
        self.check_in_place()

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
        address = f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(
            address, uri=True, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;"
            "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16000000"
        )
        return connection

    def _stat(self) -> os.stat_result:
        try:
            found = self.path.stat()
        except PermissionError:
            raise StorageError(f"{self.path}: {_CLOSED}") from None
        except OSError:
            raise StorageError(f"{self.path}: {_GONE}") from None
        if not found.st_size:  # SQLite would take it for a new one, and delete its log
            raise StorageError(f"{self.path}: {_EMPTIED}")
        return found


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        explanation = _EXPLANATIONS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if explanation is None:
            raise
        raise StorageError(f"{path}: {explanation}") from error


def _create(path: Path, migrations: Sequence[Migration]) -> None:
    """The file appears with its tables, so that one without them can only be damaged."""
    from filelock import FileLock  # slow to import, and seldom needed

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_name(_CREATION_LOCK), mode=0o600):
        share_owner(path.with_name(_CREATION_LOCK))
        if path.exists():
            return
        # SQLite would apply the log of a file that was moved aside to the new one.
        for leftover in ("-wal", "-shm", "-journal", "-new", "-new-journal"):
            Path(f"{path}{leftover}").unlink(missing_ok=True)
        draft = Path(f"{path}-new")
        draft.touch(0o600)  # SQLite gives its side files the same permissions
        share_owner(draft)
        with _explained(path), closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.execute("BEGIN")
            _apply(connection, migrations, 0)
            connection.commit()
        draft.replace(path)


def _migrate(connection: sqlite3.Connection, path: Path, migrations: Sequence[Migration]) -> None:
    # Read again under the lock, since another process may have got there first.
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    if found > len(migrations):
        raise StorageError(
            f"{path}: the file has format {found} and this release reads up to "
            f"{len(migrations)}; upgrade Canthus"
        )
    if found < 1:
        raise StorageError(f"{path}: {_DAMAGED}")
    _apply(connection, migrations, found)


def _apply(connection: sqlite3.Connection, migrations: Sequence[Migration], done: int) -> None:
    """In one transaction with the format's number, so that a kill leaves the file as it was."""
    for step in chain.from_iterable(migrations[done:]):
        connection.execute(step) if isinstance(step, str) else step(connection)
    connection.execute(f"PRAGMA user_version = {len(migrations)}")


def share_owner(path: Path) -> None:
    """Give a file to the gallery's owner, or one command under sudo would shut them out."""
    with suppress(OSError):
        if (owner := path.with_name(GALLERY_FILE).stat().st_uid) != path.lstat().st_uid:
            os.lchown(path, owner, -1)


def set_fact(connection: sqlite3.Connection, key: str, value: object) -> None:
    connection.execute("REPLACE INTO main.facts (key, value) VALUES (?, ?)", [key, value])


def insert(connection: sqlite3.Connection, table: str, **columns: object) -> int:
    """Add a row, and return its number."""
    query = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return connection.execute(query, list(columns.values())).lastrowid or 0
