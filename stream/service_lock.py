"""One service at a time uses a gallery, and others can tell that it does."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from canthus.models.errors import InputError
from canthus.stream.journal.journal import Journal

LOCK_FILE = "service.lock"
_MATCHER_FACT = "matcher"
"""Where the journal says which matcher the service uses, for `canthus doctor` to read."""


@contextmanager
def hold_gallery(gallery: Path) -> Iterator[None]:
    lock = FileLock(gallery / LOCK_FILE, timeout=1, mode=0o600)
    try:
        held = lock.acquire()
    except Timeout:
        fix = "stop it, or give it all the cameras"
        raise InputError(gallery, "a service is already using it", fix) from None
    with held:
        yield


def note_matcher(journal: Journal, matcher: str | None) -> None:
    if (matcher or "") != journal.database.fact(_MATCHER_FACT):
        journal.database.set_fact(_MATCHER_FACT, matcher or "")


def running_matcher(gallery: Path) -> str | None:
    """What the service that is using this gallery matches with, if there is one."""
    if not (gallery / LOCK_FILE).exists():
        return None
    try:
        with FileLock(gallery / LOCK_FILE, timeout=0, mode=0o600):
            return None
    except Timeout:
        with Journal(gallery, create=False) as journal:
            return journal.database.fact(_MATCHER_FACT) or None
