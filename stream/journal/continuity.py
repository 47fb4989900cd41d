"""What must outlive the loss of either database: the forgotten, retention and the last number.

The first two are kept in both databases, and the last number in a small file beside them. These
facts say what belongs together:

    gallery  In both. Files with the same one know of everyone whom that gallery has forgotten.
    series   In the journal and the small file. Within one series no number is given out twice.
    file     In the journal. It changes when a lost journal is made anew.
"""

import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from canthus.gallery.records import Action, new_id
from canthus.gallery.store import erasure
from canthus.gallery.store.database import Database, StorageError, set_fact, share_owner
from canthus.gallery.store.people_rows import log
from canthus.gallery.store.store import Store

_log = logging.getLogger(__name__)

MARK_FILE = "last-event"
LAST_SEQ = "SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence"
_MARK_BYTES = 100
"""Always the same, so that writing it needs no room on the disk and falls within one sector."""


class Mark(NamedTuple):
    series: str
    last_seq: int


def read_mark(folder: Path) -> Mark | None:
    try:
        last_seq, series = (folder / MARK_FILE).read_text("ascii").strip().split(" ", 1)
        return Mark(series, int(last_seq))
    except OSError, ValueError:
        return None


def note_last(journal: Database) -> None:
    """Call it after a commit. It cannot fail, since the events are recorded by then."""
    with suppress(OSError, StorageError), journal.transaction() as connection:
        (last_seq,) = connection.execute(LAST_SEQ).fetchone()
        text = f"{last_seq} {journal.fact('series')}".ljust(_MARK_BYTES - 1) + "\n"
        descriptor = os.open(journal.path.with_name(MARK_FILE), os.O_WRONLY | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "wb", buffering=0) as file:
            file.write(text.encode())
            os.fsync(descriptor)
        share_owner(journal.path.with_name(MARK_FILE))


def skip_to(connection: sqlite3.Connection, seq: int) -> bool:
    """Never give out the numbers up to `seq`. Returns whether any of them were still to come."""
    (last_seq,) = connection.execute(LAST_SEQ).fetchone()
    if seq > last_seq:
        connection.execute("INSERT OR IGNORE INTO main.breaks (seq) VALUES (?)", [last_seq])
        connection.execute("DELETE FROM main.sqlite_sequence")
        connection.execute("INSERT INTO main.sqlite_sequence VALUES ('events', ?)", [seq])
    return bool(seq > last_seq)


def join(journal: Database, store: Store) -> None:
    """Have a database that is new take up what the rest of its folder remembers."""
    if journal.fact("gallery") != store.database.fact("gallery"):
        _share(journal, store)
    mark, series = read_mark(store.folder), journal.fact("series")
    if mark == (series, journal.rows(LAST_SEQ)[0][0]):
        return
    if series is None or (mark and mark.last_seq > journal.rows(LAST_SEQ)[0][0]):
        with journal.transaction() as connection:
            if journal.fact("series") is None:
                set_fact(connection, "series", _first_series(journal, mark))
            if mark and skip_to(connection, mark.last_seq):
                text = "%s has lost events up to number %d; `canthus restore` puts back a backup's"
                _log.warning(text, journal.path, mark.last_seq)
    note_last(journal)


def _first_series(journal: Database, mark: Mark | None) -> str:
    if mark:
        return mark.series
    # Format 1 had no series, so its journals and their backups go by their gallery.
    return str(journal.fact("gallery")) if journal.fact("file") == "format 1" else new_id()


def _share(journal: Database, store: Store) -> None:
    """The id is passed on last, or with the lists, so that it never vouches for a short one."""
    with journal.transaction() as events:
        with store.database.transaction() as people:
            ours = set(people.execute("SELECT id FROM forgotten"))
            theirs = set(events.execute("SELECT id FROM forgotten"))
            if news := [id for (id,) in theirs - ours]:
                erasure.remove(people, news)
                log(people, Action.RESTORED, None)
            facts = {
                key: journal.fact(key) or store.database.fact(key)
                for key in ("gallery", "retention_days")
            }
            for key in filter(facts.get, facts):
                set_fact(people, key, facts[key])
                set_fact(events, key, facts[key])
        events.executemany("REPLACE INTO forgotten (id) VALUES (?)", ours - theirs)
