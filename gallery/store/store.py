"""The gallery's one SQLite file: people, what they were enrolled from, and their templates."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Self

from canthus.gallery.location import require_gallery
from canthus.gallery.records import (
    NO_TERMS,
    Action,
    CancelledError,
    Change,
    Enrollee,
    Lookalike,
    NameTakenError,
    NotEnrolledError,
    Person,
    Scan,
    Terms,
    View,
    checked_consent,
    checked_expiry,
    checked_name,
    name_key,
    new_id,
)
from canthus.gallery.store import copies, erasure
from canthus.gallery.store.blobs import pack, unpack
from canthus.gallery.store.database import GALLERY_FILE, LOCK_WAIT_S, Database, StorageError, insert
from canthus.gallery.store.people_rows import (
    PEOPLE,
    SET_CONSENT,
    SET_EXPIRY,
    agree,
    enrolled_person,
    found_person,
    log,
    read_person,
    read_sides,
    read_time,
    revise,
)
from canthus.gallery.store.schema import MIGRATIONS

if TYPE_CHECKING:
    from canthus.models.arrays import Arrays

_BATCH = 200
_REVISION = "SELECT coalesce(max(seq), 0) FROM changes"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Store:
    """Any number of threads and processes may use the same folder at once."""

    def __init__(self, folder: Path | str, *, create: bool = True) -> None:
        """Without `create`, raises NoGalleryError if the folder holds no gallery."""
        self.folder = Path(folder)
        copies.clear(self.folder, wait_s=0)
        if not create:
            require_gallery(self.folder)
        self.database = Database(self.folder / GALLERY_FILE, MIGRATIONS)
        self._catch_up()

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def revision(self) -> int:
        """Grows with every change. Asking also forgets anyone whose expiry has come."""
        self._catch_up()
        return int(self.database.rows(_REVISION)[0][0])

    def changes(self, since: int = 0) -> list[Change]:
        query = "SELECT seq, time, action, person FROM changes WHERE seq > ? ORDER BY seq"
        rows = self.database.rows(query, since)
        return [Change(seq, read_time(at), Action(action), id) for seq, at, action, id in rows]

    # People

    def people(self) -> list[Person]:
        """In the order of their enrolment."""
        return self._people("ORDER BY people.rowid")

    def person(self, name: str) -> Person | None:
        return next(iter(self._people("WHERE key = ?", name_key(name))), None)

    def person_by_id(self, id: str) -> Person | None:
        return next(iter(self._people("WHERE id = ?", id)), None)

    def enrolled(self, id: str) -> Person:
        """As `person_by_id`, but raises NotEnrolledError."""
        self._catch_up()
        with self.database.connection() as connection:
            return enrolled_person(connection, id)

    def find(self, who: Enrollee) -> Person | None:
        """None for someone new. Raises if they are not as `who` expects."""
        self._catch_up()
        with self.database.connection() as connection:
            return found_person(connection, who)

    def id_of(self, who: str) -> str | None:
        """The id of whoever has this name or id."""
        query = "SELECT person FROM names WHERE key = ? OR person = ?"
        return next((id for (id,) in self.database.rows(query, name_key(who), who)), None)

    def names(self, ids: Iterable[str]) -> dict[str, str]:
        """The names of those ids that are still enrolled."""
        query = f"SELECT person, name FROM names WHERE person {_AMONG}"
        return dict(self.database.rows(query, json.dumps(list(ids))))

    def present_ids(self, ids: Collection[str]) -> dict[str, str]:
        """What each id is now: itself, or its heir's after a merge. The forgotten are left out."""
        query = f"""SELECT id, id FROM people WHERE id {_AMONG} UNION ALL
            SELECT merged.id, heir FROM merged JOIN people ON people.id = heir
            WHERE merged.id {_AMONG}"""
        return dict(self.database.rows(query, *[json.dumps(list(ids))] * 2)) if ids else {}

    def add(
        self,
        name: str | Enrollee,
        views: Sequence[View],
        scans: Sequence[Scan],
        templates: Mapping[str, Arrays],
        known: Person | None = None,
        terms: Terms = NO_TERMS,
    ) -> Person:
        """Enrol a new person or add to one, replacing all of their templates.

        `known` is the person as they were when `templates` were computed. If they have changed
        since, the templates are stale: they are left out, to be rebuilt by whoever needs them.
        """
        who = Enrollee(name) if isinstance(name, str) else name
        name, key = checked_name(who.name), name_key(who.name)
        with self.database.transaction() as connection:
            if who.is_cancelled():
                raise CancelledError("the enrolment was cancelled")
            before = found_person(connection, who)
            id = before.id if before else new_id()
            if before is None:
                insert(connection, "people", id=id, revision=0, enrolled_at=time.time())
                insert(connection, "names", person=id, name=name, key=key)
            for view in views:
                blob = pack({"image": view.image, "points_px": view.points_px})
                columns = {"id": view.id, "digest": view.digest, "kind": view.kind}
                insert(
                    connection,
                    "views",
                    person=id,
                    arrays=blob,
                    sides=" ".join(view.sides),
                    **columns,
                )
            for scan in scans:  # one that comes again, with its texture, takes its own place
                query = "SELECT id FROM scans WHERE person = ? AND digest = ?"
                if bare := [old for (old,) in connection.execute(query, [id, scan.digest])]:
                    erasure.remove(connection, bare)
                blob = pack({k: v for k, v in vars(scan.surface).items() if v is not None})
                insert(connection, "scans", id=scan.id, person=id, digest=scan.digest, arrays=blob)
            revise(connection, id, Action.ENROLLED)
            agree(connection, id, terms)
            if (before and (id, before.revision)) == (known and (known.id, known.revision)):
                for key, arrays in templates.items():
                    insert(connection, "templates", person=id, key=key, arrays=pack(arrays))
            return enrolled_person(connection, id)

    def rename(self, person_id: str, name: str) -> Person:
        name, key = checked_name(name), name_key(name)
        query = "UPDATE names SET name = ?, key = ? WHERE person = ?"
        try:
            return self._update(person_id, Action.RENAMED, query, name, key)
        except sqlite3.IntegrityError:
            holder = self.person(name)
            if holder is None:  # they have given it up meanwhile
                return self.rename(person_id, name)
            raise NameTakenError(holder) from None

    def set_terms(self, person_id: str, terms: Terms) -> None:
        with self.database.transaction() as connection:
            agree(connection, person_id, terms)

    def set_consent(self, person_id: str, note: str | None) -> Person:
        return self._update(person_id, Action.CONSENT_SET, SET_CONSENT, checked_consent(note))

    def set_expiry(self, person_id: str, expires: datetime | None) -> Person:
        expires = checked_expiry(expires)
        seconds = expires.timestamp() if expires else None
        return self._update(person_id, Action.EXPIRY_SET, SET_EXPIRY, seconds)

    def forget(self, *person_ids: str) -> None:
        """Erase people's names, pictures and templates, and redact their events. No undoing."""
        with self.database.transaction() as connection:
            for id in person_ids:
                log(
                    connection,
                    Action.FORGOTTEN,
                    id if self.is_lost(id) else enrolled_person(connection, id).id,
                )
            erasure.remove(connection, person_ids)
        self.finish_erasure()

    def is_lost(self, id: str) -> bool:
        """Whether it is the id of someone who went with a damaged gallery, and was not restored.

        They can still be forgotten, so that no backup brings them back.
        """
        held = "SELECT 1 FROM people WHERE id = ?1 UNION SELECT 1 FROM forgotten WHERE id = ?1"
        return not self.database.rows(held, id) and bool(
            self.database.rows("SELECT 1 FROM changes WHERE person = ?", id)
            or erasure.is_in_journal(self.database, id)
        )

    def finish_erasure(self) -> None:
        """Wait until no trace of what was deleted is left in any file."""
        if not erasure.finish(self.database, LOCK_WAIT_S):
            raise StorageError(
                f"{self.folder}: the records are deleted, but a program that is reading the files "
                "keeps old copies alive; close it, and any canthus command will erase them"
            )

    # What they were enrolled from

    def views(self, person_id: str) -> list[View]:
        return self._views("person", person_id)

    def view(self, view_id: str) -> View | None:
        return next(iter(self._views("id", view_id)), None)

    def view_owners(self) -> dict[str, str]:
        """The person's id for every view's id, oldest first."""
        return dict(self.database.rows("SELECT id, person FROM views ORDER BY rowid"))

    def remove_views(self, view_ids: Collection[str]) -> None:
        """It takes the ids of scans too."""
        both = "SELECT id, person FROM views UNION ALL SELECT id, person FROM scans"
        query = f"SELECT id, person FROM ({both}) WHERE id {_AMONG}"
        with self.database.transaction() as connection:
            owners = dict(connection.execute(query, [json.dumps(list(view_ids))]))
            for person_id in set(owners.values()):
                revise(connection, person_id, Action.VIEWS_REMOVED)
            erasure.remove(connection, owners)
        self.finish_erasure()

    def scans(self, person_id: str) -> list[Scan]:
        from canthus.models.shape.surface import Surface

        query = "SELECT id, digest, arrays FROM scans WHERE person = ? ORDER BY rowid"
        rows = self.database.rows(query, person_id)
        return [Scan(id, digest, Surface(**unpack(blob))) for id, digest, blob in rows]

    # What is derived from that

    def template(self, person_id: str, key: str) -> Arrays | None:
        return self._arrays("templates WHERE person = ? AND key = ?", person_id, key)

    def templates(self, key: str, person_ids: Sequence[str]) -> Iterator[tuple[str, Arrays]]:
        """In batches: a slow consumer of one long query would hold erasure up."""
        query = f"SELECT person, arrays FROM templates WHERE key = ? AND person {_AMONG}"
        for batch in batched(person_ids, _BATCH, strict=False):
            rows = self.database.rows(query, key, json.dumps(batch))
            yield from ((id, unpack(blob)) for id, blob in rows)

    def template_keys(self, person_id: str) -> list[str]:
        query = "SELECT key FROM templates WHERE person = ?"
        return [key for (key,) in self.database.rows(query, person_id)]

    def template_owners(self, key: str) -> set[str]:
        query = "SELECT person FROM templates WHERE key = ?"
        return {id for (id,) in self.database.rows(query, key)}

    def put_template(self, person: Person, key: str, arrays: Arrays) -> None:
        """Ignored if the person has changed or left since they were read."""
        query = """REPLACE INTO templates (person, key, arrays)
            SELECT id, ?, ? FROM people WHERE id = ? AND revision = ?"""
        self.database.rows(query, key, pack(arrays), person.id, person.revision)

    def cache(self, key: str) -> Arrays | None:
        """Something derived from many people. Enrolling or forgetting anyone erases it."""
        return self._arrays("caches WHERE key = ?", key)

    def put_cache(self, key: str, arrays: Arrays, revision: int) -> None:
        """Ignored if the gallery has changed since `revision`."""
        query = f"REPLACE INTO caches (key, arrays) SELECT ?, ? WHERE ({_REVISION}) = ?"
        self.database.rows(query, key, pack(arrays), revision)

    # What is known about the site

    def setting(self, key: str) -> Arrays | None:
        """Such as a calibration. It outlives people, so it must hold nobody's own data."""
        return self._arrays("settings WHERE key = ?", key)

    def put_setting(self, key: str, arrays: Arrays) -> None:
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM settings WHERE key = ?", [key])
            insert(connection, "settings", key=key, arrays=pack(arrays))
            log(connection, Action.CALIBRATED, None)

    def erase_setting(self, key: str) -> bool:
        """Whether there was one."""
        with self.database.transaction() as connection:
            if found := connection.execute("DELETE FROM settings WHERE key = ?", [key]).rowcount:
                log(connection, Action.CALIBRATED, None)
        return bool(found)

    def add_lookalike(self, person_id: str, key: str, arrays: Arrays) -> Lookalike:
        id, now = new_id(), time.time()
        query = "INSERT INTO lookalikes (id, key, added_at, arrays, person) VALUES (?, ?, ?, ?, ?)"
        self._update(person_id, Action.LOOKALIKE_ADDED, query, id, key, now, pack(arrays))
        return Lookalike(id, person_id, key, arrays, read_time(now))

    def lookalikes(self) -> list[Lookalike]:
        query = "SELECT id, person, key, added_at, arrays FROM lookalikes ORDER BY rowid"
        return [
            Lookalike(id, person_id, key, unpack(blob), read_time(added_at))
            for id, person_id, key, added_at, blob in self.database.rows(query)
        ]

    def erase_lookalike(self, id: str) -> None:
        with self.database.transaction() as connection:
            row = connection.execute("SELECT person FROM lookalikes WHERE id = ?", [id]).fetchone()
            if row is None:
                raise NotEnrolledError(f"no look-alike has the id {id!r}; list them again")
            log(connection, Action.LOOKALIKE_ERASED, row[0])
            erasure.remove(connection, [id])
        self.finish_erasure()

    def _people(self, clause: str, *values: object) -> list[Person]:
        self._catch_up()
        return [read_person(row) for row in self.database.rows(f"{PEOPLE} {clause}", *values)]

    def _views(self, column: str, value: str) -> list[View]:
        query = (
            f"SELECT id, digest, kind, sides, arrays FROM views WHERE {column} = ? ORDER BY rowid"
        )
        return [
            View(id, digest, kind=kind, sides=read_sides(sides), **unpack(blob))
            for id, digest, kind, sides, blob in self.database.rows(query, value)
        ]

    def _arrays(self, source: str, *values: object) -> Arrays | None:
        rows = self.database.rows(f"SELECT arrays FROM {source}", *values)
        return unpack(rows[0][0]) if rows else None

    def _update(self, person_id: str, action: Action, query: str, *values: object) -> Person:
        """Run a query whose last parameter is the id of someone who must be enrolled."""
        with self.database.transaction() as connection:
            log(connection, action, enrolled_person(connection, person_id).id)
            connection.execute(query, [*values, person_id])
            return enrolled_person(connection, person_id)

    def _catch_up(self) -> None:
        """Forget those who have expired, and finish any erasure that was cut short."""
        due, now = "SELECT id FROM people WHERE expires <= ?", time.time()
        if self.database.rows(due, now):
            with self.database.transaction() as connection:
                ids = [id for (id,) in connection.execute(due, [now])]
                for id in ids:
                    log(connection, Action.EXPIRED, id)
                erasure.remove(connection, ids)
        erasure.finish(self.database, wait_s=0)
