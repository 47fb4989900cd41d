"""Makes one person of two who were enrolled apart."""

from canthus.gallery.records import Action, Person
from canthus.gallery.store import erasure
from canthus.gallery.store.people_rows import log, revise
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError


def merge(store: Store, heir_id: str, other_id: str) -> Person:
    """The heir keeps their id and name, and gets the other's views, scans, look-alikes and visits.

    Their own consent note holds if they have one, and so does the earlier expiry.
    """
    heir, other = store.enrolled(heir_id), store.enrolled(other_id)
    if heir.id == other.id:
        raise CanthusError(f"{heir.name} is given twice; name two people to merge")
    ids = {"heir": heir.id, "other": other.id}
    with store.database.transaction() as connection:
        if len(store.names(ids.values())) < 2:
            raise CanthusError("one of them has just been forgotten; list the people again")
        for table in ("views", "scans", "lookalikes"):
            connection.execute(f"UPDATE {table} SET person = :heir WHERE person = :other", ids)
        connection.execute(
            """UPDATE people SET (enrolled_at, expires) = (SELECT min(enrolled_at), min(expires)
            FROM people WHERE id IN (:heir, :other)) WHERE id = :heir""",
            ids,
        )
        query = "UPDATE names SET consent = coalesce(consent, ?) WHERE person = ?"
        connection.execute(query, [other.consent, heir.id])
        connection.execute("UPDATE merged SET heir = :heir WHERE heir = :other", ids)
        connection.execute("INSERT INTO merged (id, heir) VALUES (:other, :heir)", ids)
        log(connection, Action.MERGED, other.id)
        revise(connection, heir.id, Action.ENROLLED)
        erasure.remove(connection, [other.id])
    store.finish_erasure()
    return store.enrolled(heir.id)
