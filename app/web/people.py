"""/people: enrol, list, change, picture and forget."""

import io
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Response, UploadFile
from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict

from canthus.app.results import PersonResult, VerdictResult
from canthus.app.web.context import MAX_ENROLMENT_BYTES, Shared, received
from canthus.app.web.face_model import FaceModel, face_model
from canthus.app.web.permissions import for_viewers
from canthus.gallery.records import Change, View, checked_consent, checked_expiry
from canthus.stream.journal.journal import MAX_SEQ

MAX_FILES = 100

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


@router.post("/people", max_body_size=MAX_ENROLMENT_BYTES, form_limits={"max_files": MAX_FILES})
async def enrol(
    shared: Shared,
    name: Annotated[str, Form()],
    files: list[UploadFile],
    consent: Annotated[str | None, Form()] = None,
    expires: Annotated[datetime | None, Form()] = None,
) -> Enrolment:
    """Enrol someone from photos, a scan or a short video, or add to them. Each file is judged."""
    uploads = [await received(file) for file in files]

    def work() -> Enrolment:
        verdicts = shared.gallery.enroll(name, *uploads, consent=consent, expires=expires)
        person = shared.store.person(name)
        results = [VerdictResult.of(verdict) for verdict in verdicts]
        return Enrolment(PersonResult.of(person) if person else None, results)

    return await shared.in_turn(work)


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


@router.get("/people/{id}/picture", response_class=Response)
@for_viewers
def picture(shared: Shared, id: str) -> Response:
    """The first face that they were enrolled from, as a JPEG."""
    views = shared.store.views(shared.person(id).id)
    if not views:
        raise HTTPException(404, "this person has no picture")
    return jpeg(views[0])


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


def jpeg(view: View) -> Response:
    buffer = io.BytesIO()
    Pillow.fromarray(view.image).save(buffer, "JPEG", quality=92)
    return Response(buffer.getvalue(), media_type="image/jpeg")
