"""Reads and revises people's rows, on a connection that the caller holds."""

import sqlite3
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from canthus.gallery.records import (
    Action,
    Enrollee,
    NameTakenError,
    NotEnrolledError,
    Person,
    Terms,
    name_key,
)
from canthus.gallery.store.database import insert
from canthus.models.face.sides import Side

PEOPLE = """SELECT id, name, revision,
    (SELECT count(*) FROM views WHERE person = people.id),
    (SELECT count(*) FROM scans WHERE person = people.id),
    enrolled_at, consent, expires,
    (SELECT group_concat(sides, ' ') FROM views WHERE person = people.id)
    FROM people JOIN names ON names.person = people.id"""
SET_CONSENT = "UPDATE names SET consent = ? WHERE person = ?"
SET_EXPIRY = "UPDATE people SET expires = ? WHERE id = ?"


def log(connection: sqlite3.Connection, action: Action, person_id: str | None) -> None:
    """Add to the change log, which also moves the gallery's revision on."""
    insert(connection, "changes", time=time.time(), action=action, person=person_id)


def revise(connection: sqlite3.Connection, person_id: str, action: Action) -> None:
    """Their views or scans have changed, so what was derived from them goes."""
    connection.execute("UPDATE people SET revision = revision + 1 WHERE id = ?", [person_id])
    connection.execute("DELETE FROM templates WHERE person = ?", [person_id])
    connection.execute("DELETE FROM caches")
    log(connection, action, person_id)


def agree(connection: sqlite3.Connection, person_id: str, terms: Terms) -> None:
    person = enrolled_person(connection, person_id)
    if terms.consent and terms.consent != person.consent:
        connection.execute(SET_CONSENT, [terms.consent, person_id])
        log(connection, Action.CONSENT_SET, person_id)
    if terms.expires and terms.expires != person.expires:
        connection.execute(SET_EXPIRY, [terms.expires.timestamp(), person_id])
        log(connection, Action.EXPIRY_SET, person_id)


def enrolled_person(connection: sqlite3.Connection, person_id: str) -> Person:
    row = connection.execute(f"{PEOPLE} WHERE id = ?", [person_id]).fetchone()
    if row is None:
        raise NotEnrolledError(f"nobody has the id {person_id!r}; list the people again")
    return read_person(row)


def found_person(connection: sqlite3.Connection, who: Enrollee) -> Person | None:
    if who.id is not None:
        return enrolled_person(connection, who.id)
    row = connection.execute(f"{PEOPLE} WHERE key = ?", [name_key(who.name)]).fetchone()
    if row and who.is_new:
        raise NameTakenError(read_person(row))
    return read_person(row) if row else None


def read_person(row: Sequence[Any]) -> Person:
    id, name, revision, views, scans, enrolled_at, consent, expires, sides = row
    expiry = None if expires is None else read_time(expires)
    return Person(
        id, name, revision, views, scans, read_time(enrolled_at), consent, expiry, read_sides(sides)
    )


def read_sides(words: str | None) -> tuple[Side, ...]:
    given = (words or "").split()
    return tuple(side for side in Side if side in given)


def read_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
