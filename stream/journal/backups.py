"""Backups of the gallery and the journal, made while a service uses them.

A backup is a ZIP file holding a snapshot of each database. restoring.py puts one back.
"""

import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from canthus.gallery.store import copies, schema
from canthus.gallery.store.database import GALLERY_FILE, JOURNAL_FILE, Database, StorageError
from canthus.models.errors import CanthusError, InputError
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restored_imports import lacks_imports
from canthus.stream.journal.schema import MIGRATIONS as JOURNAL_MIGRATIONS

FILES = {GALLERY_FILE: schema.MIGRATIONS, JOURNAL_FILE: JOURNAL_MIGRATIONS}
ATTEMPTS = 10
_CHUNK_BYTES = 1 << 23
"""An erasure waits for about this much to be compressed, which takes a fraction of a second."""
_GIVE_A_BACKUP = "give a whole file that `canthus backup` wrote"


class DamagedBackup(InputError):
    """The file cannot be restored, so replacing it loses nothing."""


class _Outdated(Exception):
    """Someone has been forgotten since the snapshots were begun."""


@dataclass(frozen=True)
class Unpacked:
    """A backup's databases, in today's format."""

    gallery: Database
    journal: Database
    origin: Path | None
    """The folder that it was made from."""


def back_up(folder: Path, target: Path) -> None:
    """Write `target`, readable by its owner only. It appears whole or not at all.

    If someone is forgotten meanwhile it starts again, so that it does not hold them.
    """
    with Journal(folder, create=False) as journal:
        if target.exists() and not is_backup(target):
            raise InputError(target, "it exists and is not a backup", "give a new file's name")
        for database in (journal.store.database, journal.database):
            database.check_whole()
        for _ in range(ATTEMPTS):
            journal.store.finish_erasure()
            try:
                with copies.scratch(folder, target.parent) as scratch:
                    if target.exists():
                        _check_replaceable(journal, target, scratch)
                    _write(journal, target, scratch)
                return
            except _Outdated:
                continue
            except OSError as error:
                cause = str(error.strerror).lower()
                raise InputError(target, cause, "choose another place") from None
    raise CanthusError(f"{folder}: people keep being forgotten; back it up when that is done")


def _write(journal: Journal, target: Path, scratch: Path) -> None:
    gallery, draft = journal.store.database, scratch / "backup.zip"
    erased = gallery.rows("SELECT count(*) FROM forgotten WHERE erased")

    def check_current() -> None:
        if gallery.rows("SELECT count(*) FROM forgotten") != erased:
            raise _Outdated

    draft.touch(0o600)
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = os.fsencode(journal.store.folder.resolve())
        # The journal first, so that the gallery knows everyone whom its events name.
        for database in (journal.database, gallery):
            snapshot = scratch / database.path.name
            try:
                database.rows("VACUUM INTO ?", str(snapshot))
            except StorageError as error:  # not the database's fault, which has been read whole
                database.check_in_place()
                raise InputError(target, "cannot be written", "free some space") from error
            if database is journal.database:  # a picture must not outlive its retention
                with closing(Database(snapshot)) as copy:
                    copy.rows("DELETE FROM pictures")
            _move_into(archive, snapshot, check_current)
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    check_current()
    draft.replace(target)


def _move_into(archive: zipfile.ZipFile, path: Path, between_chunks: Callable[[], None]) -> None:
    with path.open("rb") as file, archive.open(path.name, "w", force_zip64=True) as entry:
        while chunk := file.read(_CHUNK_BYTES):
            between_chunks()
            entry.write(chunk)
    path.unlink()


def _check_replaceable(journal: Journal, target: Path, scratch: Path) -> None:
    """Refuse to replace the only copy of people or events that this folder lacks."""
    try:
        with unpacked(target, scratch) as old:
            saved = old.gallery.rows("SELECT id FROM people")
            newest = old.journal.rows("SELECT seq FROM events ORDER BY seq DESC LIMIT 1")
            are_imports_lost = lacks_imports(journal.database, old.journal)
    except DamagedBackup:
        return
    known = journal.store.database.rows("SELECT id FROM people UNION SELECT id FROM forgotten")
    if missing := len(set(saved) - set(known)):
        what = f"{missing} of the people in this backup"
    elif any(
        seq > journal.database.fact("pruned") and seq not in journal.run_after(seq - 1)
        for (seq,) in newest
    ):
        what = "the events in this backup"
    elif are_imports_lost:
        what = "the imported visits in this backup"
    else:
        return
    cause = f"{journal.store.folder} lacks {what}, so it is not replaced"
    raise InputError(target, cause, "check --gallery, restore it first, or give a new file's name")


def is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return set(archive.namelist()) == set(FILES)
    except zipfile.BadZipFile, OSError:
        return False


@contextmanager
def opened(source: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as archive:
            yield archive
    except zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError:
        cause = "the file is not a backup, or is damaged"
        raise DamagedBackup(source, cause, _GIVE_A_BACKUP) from None
    except OSError as error:
        raise InputError(source, str(error.strerror).lower(), _GIVE_A_BACKUP) from None


@contextmanager
def unpacked(source: Path, scratch: Path) -> Iterator[Unpacked]:
    folder = scratch / "unpacked"
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with opened(source) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            if size > shutil.disk_usage(scratch).free:
                raise InputError(source, "there is no room to unpack it", "free some space")
            paths = [Path(archive.extract(name, folder)) for name in FILES]
            origin = Path(os.fsdecode(archive.comment)) if archive.comment else None
        gallery, journal = (stack.enter_context(closing(_checked(source, p))) for p in paths)
        yield Unpacked(gallery, journal, origin)


def _checked(source: Path, path: Path) -> Database:
    try:
        with closing(Database(path)) as database:
            database.check_whole()
    except StorageError:
        raise DamagedBackup(source, "the backup is damaged", _GIVE_A_BACKUP) from None
    try:
        return Database(path, FILES[path.name])
    except StorageError as error:
        cause = str(error).removeprefix(f"{path.parent}{os.sep}")
        raise StorageError(f"{source}: {cause}") from None
