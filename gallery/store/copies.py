"""Working copies of faces and names, kept where erasure finds them.

The copy that a backup or a restore makes is a hidden folder. One that lies outside the gallery's
folder has a file of the same name inside it, which holds its path. Whoever uses a copy holds a
lock, so one that is found while the lock is free was left by a process that was killed.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import TYPE_CHECKING
from uuid import uuid4

from canthus.gallery.store.database import share_owner

if TYPE_CHECKING:
    from filelock import BaseFileLock

_PREFIX = ".canthus-"
_TEMPORARY_PREFIX = "canthus-faces-"
_LOCKED_FILE = ".locked"
"""Made once the lock is held, so that a folder is not taken for abandoned just before."""
_LOCK_FILE = "copies.lock"


class TemporaryFaces(TemporaryDirectory[str]):
    """A temporary folder that, if its process is killed, goes with the next one or an erasure."""

    def __init__(self) -> None:
        clear_temporary()
        super().__init__(prefix=_TEMPORARY_PREFIX)
        self._in_use = _lock(Path(self.name), wait_s=-1)
        self._in_use.acquire()
        Path(self.name, _LOCKED_FILE).touch()

    def cleanup(self) -> None:
        Path(self.name, _LOCKED_FILE).unlink(missing_ok=True)
        self._in_use.release()
        super().cleanup()


def clear_temporary() -> None:
    for sign in Path(gettempdir()).glob(f"{_TEMPORARY_PREFIX}*/{_LOCKED_FILE}"):
        with suppress(OSError), _lock(sign.parent, wait_s=0):
            shutil.rmtree(sign.parent)


@contextmanager
def scratch(gallery: Path, parent: Path) -> Iterator[Path]:
    """A private folder in `parent`. No erasure in `gallery` counts as finished until it is gone."""
    entry = gallery / f"{_PREFIX}{uuid4().hex}"
    folder = parent.absolute() / entry.name
    with _lock(gallery, wait_s=-1):
        share_owner(gallery / _LOCK_FILE)
        try:
            if not parent.samefile(gallery):
                entry.touch(0o600)
                entry.write_bytes(os.fsencode(folder))
            folder.mkdir(0o700)
            yield folder
        finally:
            _remove(entry)


def clear(gallery: Path, wait_s: float) -> bool:
    """Remove the copies that were left behind. False if one stays in use for `wait_s`."""
    if not any(gallery.glob(f"{_PREFIX}*")):
        return True
    with suppress(OSError), _lock(gallery, wait_s):  # a timeout is an OSError too
        for entry in gallery.glob(f"{_PREFIX}*"):
            _remove(entry)
        return True
    return False


def _remove(entry: Path) -> None:
    if entry.is_dir():
        shutil.rmtree(entry)
    elif entry.is_file():
        folder = Path(os.fsdecode(entry.read_bytes()))
        if folder.name == entry.name:
            shutil.rmtree(folder, ignore_errors=True)
            if os.path.lexists(folder) or not os.path.lexists(folder.parent):
                return  # on a disk that is read-only or away, and tried again later
        entry.unlink()


def _lock(gallery: Path, wait_s: float) -> BaseFileLock:
    from filelock import FileLock  # slow to import, and seldom needed

    return FileLock(gallery / _LOCK_FILE, timeout=wait_s, mode=0o600, thread_local=False)
