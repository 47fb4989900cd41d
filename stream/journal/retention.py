"""How long events are kept. That belongs to the gallery, and holds until someone changes it."""

import time

from canthus.gallery.store.database import set_fact
from canthus.stream.journal import imports
from canthus.stream.journal.journal import MAX_SEQ, Journal

DEFAULT_DAYS = 30.0
_DAY_S = 86_400
_BATCH = 2000
"""Short transactions let new events in between."""
_CLOCK_SLACK_S = 60
"""An event may be this far ahead of a clock that has just been corrected."""


def days(journal: Journal) -> float:
    """Infinite if events are kept for good."""
    return float(journal.store.database.fact("retention_days") or DEFAULT_DAYS)


def set_days(journal: Journal, wanted: float) -> None:
    for database in (journal.store.database, journal.database):
        if database.fact("retention_days") != wanted:
            database.set_fact("retention_days", wanted)


def prune(journal: Journal) -> int:
    """Delete the events before the first one that is young enough. Returns how many.

    Imported visits go as well, once they have been here for as long.
    """
    # Only a run from the start goes, so no gap opens, even if the clock was once wrong. Redacted
    # events and those dated in the future have no age: they go when a later event does.
    now = time.time()
    query = """SELECT seq FROM events NOT INDEXED WHERE time < ?1 AND seq < coalesce(
        (SELECT seq FROM events NOT INDEXED WHERE time BETWEEN ?1 AND ?2 ORDER BY seq LIMIT 1), ?3)
        ORDER BY seq DESC LIMIT 1"""
    young = (now - days(journal) * _DAY_S, now + _CLOCK_SLACK_S)
    imports.expire(journal, young[0])
    expired = journal.database.rows(query, *young, MAX_SEQ)
    if not expired:
        return 0
    deleted, end = 0, int(expired[0][0])
    while journal.first_seq() <= end:
        with journal.database.transaction() as connection:
            upto = min(journal.first_seq() + _BATCH, end)
            deleted += connection.execute("DELETE FROM events WHERE seq <= ?", [upto]).rowcount
            connection.execute("DELETE FROM open_visits WHERE seq <= ?", [upto])
            connection.execute(
                """DELETE FROM corrections WHERE track IN
                (SELECT track FROM originals WHERE seq <= ?)""",
                [upto],
            )
            set_fact(connection, "pruned", upto)  # so that no restore brings them back
    journal.database.empty_log(wait_s=0)
    return deleted
