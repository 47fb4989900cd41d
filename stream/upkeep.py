"""What a service does to its gallery as time passes: it erases whatever has expired."""

import logging
import math
import threading
import time
from collections.abc import Callable

from canthus.gallery.store.database import StorageError
from canthus.stream.journal import retention
from canthus.stream.journal.journal import Journal
from canthus.stream.pictures.album import Album
from canthus.stream.processes.children import RepeatedLogFilter
from canthus.stream.service_lock import note_matcher

log = logging.getLogger(__name__)

_ROUND_S = 0.5
_PRUNE_S = 600.0


def settle_retention(journal: Journal, days: float | None) -> None:
    """The days become the gallery's. With None, its own hold."""
    if days is not None:
        retention.set_days(journal, days)
    elif (days := retention.days(journal)) != retention.DEFAULT_DAYS:
        kept = "for good" if math.isinf(days) else f"for {days:g} days"
        log.info("this gallery keeps events %s; `retention_days` changes that", kept)


def check_files(journal: Journal) -> None:
    """Raises StorageError if either database has been moved or deleted."""
    for database in (journal.store.database, journal.database):
        database.check_in_place()


def start(
    journal: Journal, pictures: Album, matcher: Callable[[], str | None], stopping: threading.Event
) -> None:
    """In a thread of its own, since erasing a lot must not hold up new events."""

    def run() -> None:
        log_filter, prune_at_s = RepeatedLogFilter(), 0.0
        while not stopping.is_set():
            try:
                check_files(journal)
                journal.store.revision()  # forgets whoever has expired
                pictures.tidy()
                if time.monotonic() >= prune_at_s:
                    pictures.prune()
                    retention.prune(journal)
                    prune_at_s = time.monotonic() + _PRUNE_S
                note_matcher(journal, matcher())
            except StorageError as error:
                log_filter.log(str(error), logging.ERROR)
            stopping.wait(_ROUND_S)

    threading.Thread(target=run, name="retention", daemon=True).start()
