"""/people: enrol, list, change and forget."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Form, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict

from canthus.app.results import PersonResult, VerdictResult
from canthus.app.web.context import MAX_ENROLMENT_BYTES, Context, Shared, received
from canthus.app.web.face_model import FaceModel, face_model
from canthus.app.web.permissions import for_viewers
from canthus.gallery.records import Change, Enrollee, checked_consent, checked_expiry
from canthus.stream.journal.journal import MAX_SEQ

if TYPE_CHECKING:
    from canthus.gallery.enrol.intake import Given

MAX_FILES = 100
_TAKES_FILES: dict[str, Any] = {
    "max_body_size": MAX_ENROLMENT_BYTES,
    "form_limits": {"max_files": MAX_FILES},
}

router = APIRouter(tags=["people"])


@dataclass(frozen=True)
class Enrolment:
    person: PersonResult | None
    """Null if nobody of that name was enrolled before, and every file was refused."""
    verdicts: list[VerdictResult]


class Amendment(BaseModel):
    """A field that is left out stays as it is. Null clears the consent note or the expiry."""

    model_config = ConfigDict(extra="forbid")

    name: str = ""
    consent: str | None = None
    expires: datetime | None = None


@router.get("/people")
@for_viewers
def list_people(shared: Shared) -> list[PersonResult]:
    return [PersonResult.of(person) for person in shared.store.people()]


@router.post("/people", **_TAKES_FILES)
async def enrol(
    shared: Shared,
    request: Request,
    name: Annotated[str, Form()],
    files: list[UploadFile],
    consent: Annotated[str | None, Form()] = None,
    expires: Annotated[datetime | None, Form()] = None,
    new: Annotated[bool, Form()] = False,
) -> Enrolment:
    """Enrol someone from photos, a scan or a short video, or add to them. Each file is judged.

    With `new`, a name in use is refused, and so are files that leave it open whose face it is.
    """
    return await _enrol_uploads(
        shared, request, Enrollee(name, is_new=new), files, consent, expires
    )


@router.post("/people/{id}/files", **_TAKES_FILES)
async def add_files(
    shared: Shared, request: Request, id: str, files: list[UploadFile]
) -> Enrolment:
    """Add to someone, whatever their name is by now. Nothing else about them changes."""
    return await _enrol_uploads(shared, request, Enrollee.of(shared.person(id)), files)


@router.get("/people/{id}")
@for_viewers
def get_person(shared: Shared, id: str) -> PersonResult:
    return PersonResult.of(shared.person(id))


@router.patch("/people/{id}")
def amend_person(shared: Shared, id: str, amendment: Amendment) -> PersonResult:
    """Rename someone, or set their consent note or expiry."""
    person, given = shared.person(id), amendment.model_fields_set
    consent, expires = checked_consent(amendment.consent), checked_expiry(amendment.expires)
    if "name" in given and amendment.name != person.name:
        person = shared.store.rename(id, amendment.name)
    if "consent" in given and consent != person.consent:
        person = shared.store.set_consent(id, consent)
    if "expires" in given and expires != person.expires:
        person = shared.store.set_expiry(id, expires)
    return PersonResult.of(person)


@router.delete("/people/{id}", status_code=204)
def forget_person(shared: Shared, id: str) -> None:
    """Erase someone's name, pictures and templates, and redact their events."""
    shared.store.forget(id)


@router.get("/people/{id}/model")
@for_viewers
def model(shared: Shared, id: str) -> FaceModel:
    """Their surface with its colour and rays, for drawing."""
    person = shared.person(id)
    return face_model(shared.store.views(person.id), shared.store.scans(person.id))


@router.get("/changes")
def changes(shared: Shared, since: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0) -> list[Change]:
    """The log of changes to the gallery, by id."""
    return shared.store.changes(since)


def enrolment(
    context: Context,
    who: Enrollee,
    sources: Sequence[Given],
    consent: str | None,
    expires: datetime | None,
) -> Enrolment:
    """Work for `Context.in_turn`."""
    verdicts = context.gallery.enroll(who, *sources, consent=consent, expires=expires)
    person = context.store.find(replace(who, is_new=False))
    results = [VerdictResult.of(verdict) for verdict in verdicts]
    return Enrolment(PersonResult.of(person) if person else None, results)


async def _enrol_uploads(
    context: Context,
    request: Request,
    who: Enrollee,
    files: list[UploadFile],
    consent: str | None = None,
    expires: datetime | None = None,
) -> Enrolment:
    """A client that hangs up before the end has cancelled it."""
    uploads = [await received(file) for file in files]
    hung_up = asyncio.ensure_future(request.receive())  # the body is read, so nothing else can come
    who = replace(who, is_cancelled=hung_up.done)
    try:
        return await context.in_turn(lambda: enrolment(context, who, uploads, consent, expires))
    finally:
        hung_up.cancel()
