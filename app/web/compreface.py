"""CompreFace's recognize, faces and subjects calls, for programs that already speak them.

A subject is a person, and a face is one of their views.
"""

import base64
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.datastructures import UploadFile

from canthus.app.web.access import problem
from canthus.app.web.context import MAX_PHOTO_BYTES, Context, Shared
from canthus.app.web.permissions import for_identifiers, for_viewers
from canthus.app.web.views import jpeg
from canthus.gallery.records import Person, Upload, name_key
from canthus.gallery.store.merging import merge
from canthus.models.errors import InputError, Reason

BAD_FILE, BAD_PARAMETER, NO_FACE, SEVERAL_FACES = 21, 26, 28, 31
NO_SUCH_FACE, NO_SUCH_SUBJECT, SUBJECT_EXISTS = 41, 42, 43
# Double Take matches from 0.6 and shows a name from 0.4; Viseron matches from 0.5.
NAMED_FROM, UNNAMED_UP_TO = 0.8, 0.39

_FILE = {"type": "object", "properties": {"file": {"type": "string"}}, "required": ["file"]}
_BINARY_FILE = _FILE | {"properties": {"file": {"type": "string", "format": "binary"}}}
_CONTENT = {"multipart/form-data": {"schema": _BINARY_FILE}, "application/json": {"schema": _FILE}}
_TAKES_A_PHOTO: dict[str, Any] = {
    "max_body_size": MAX_PHOTO_BYTES,
    "openapi_extra": {"requestBody": {"required": True, "content": _CONTENT}},
}

router = APIRouter(tags=["CompreFace"])


class Refusal(Exception):
    def __init__(self, code: int, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status


async def refused(_: Request, refusal: Refusal) -> Response:
    return problem(refusal.status, str(refusal), code=refusal.code)


@dataclass(frozen=True)
class Subject:
    subject: str


@dataclass(frozen=True)
class StoredFace:
    image_id: UUID
    subject: str


async def _photo(request: Request) -> Upload:
    """The multipart field `file`, or JSON with the same in base64."""
    if request.headers.get("content-type", "").startswith("application/json"):
        try:
            return Upload("file", base64.b64decode((await request.json())["file"].split(",")[-1]))
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise Refusal(BAD_PARAMETER, "`file` must hold a picture in base64") from None
    async with request.form(max_files=1) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise Refusal(BAD_PARAMETER, "send the picture in the field `file`")
        return Upload("file", await file.read())


Photo = Annotated[Upload, Depends(_photo)]


def similarity(confidence: float, named: bool, false_alarm: float) -> float:
    """Our confidence on a scale where every client's default threshold agrees with our decision."""
    rarity = math.log(max(1 - confidence, 1e-12)) / math.log(false_alarm)  # 1 at our threshold
    if named:
        return round(1 - (1 - NAMED_FROM) / max(rarity, 1), 5)
    return round(UNNAMED_UP_TO * min(abs(rarity), 1), 5)


@router.post("/recognize", **_TAKES_A_PHOTO)
@router.post("/recognize/", include_in_schema=False, **_TAKES_A_PHOTO)
@for_identifiers
async def recognize(
    shared: Shared,
    photo: Photo,
    limit: Annotated[int, Query(ge=0)] = 0,
    prediction_count: int = 1,
    face_plugins: str = "",
    status: bool = False,
) -> dict[str, Any]:
    """`det_prob_threshold` is accepted and has no effect: Canthus's finders keep their own."""

    def subjects(similarities: dict[str, float]) -> dict[str, Any]:
        ranked = sorted(similarities, key=lambda name: -similarities[name])
        best = ranked[:prediction_count] if prediction_count > 0 else ranked
        return {"subjects": [{"subject": name, "similarity": similarities[name]} for name in best]}

    return await _answer(shared, photo, subjects, limit, face_plugins, status)


@router.post("/faces/{image_id}/verify", **_TAKES_A_PHOTO)
@for_identifiers
async def verify(
    shared: Shared,
    photo: Photo,
    image_id: UUID,
    limit: Annotated[int, Query(ge=0)] = 0,
    face_plugins: str = "",
    status: bool = False,
) -> dict[str, Any]:
    """Compares with the face's subject as a whole, and not with that one picture."""
    owner = shared.store.view_owners().get(image_id.hex)
    if owner is None:
        raise Refusal(NO_SUCH_FACE, f"Image {image_id} not found", 404)
    name = shared.person(owner).name

    def subject(similarities: dict[str, float]) -> dict[str, Any]:
        return {"subject": name, "similarity": similarities.get(name, 0.0)}

    return await _answer(shared, photo, subject, limit, face_plugins, status)


async def _answer(
    context: Context,
    photo: Upload,
    fields: Callable[[dict[str, float]], dict[str, Any]],
    limit: int,
    face_plugins: str,
    status: bool,
) -> dict[str, Any]:
    """`fields` makes a face's own part of the answer from its similarity to each name."""
    started = time.monotonic()
    try:
        sightings = await context.in_turn(lambda: context.gallery.identify(photo))
    except InputError as error:
        raise Refusal(BAD_FILE, str(error)) from None
    if not sightings:
        raise Refusal(NO_FACE, "No face is found in the given image")
    result, false_alarm = [], context.service.options.false_alarm
    for sighting in sightings[: limit or None]:
        assert sighting.box and sighting.points_px is not None  # only scans have none
        x, y, width, height = sighting.box
        corners = {"x_min": max(x, 0), "y_min": max(y, 0), "x_max": x + width, "y_max": y + height}
        probability = min(round(float(sighting.detection_score), 5), 1.0)
        similarities = {
            one.person.name: similarity(one.score, one.person == sighting.person, false_alarm)
            for one in sighting.candidates
        }
        face = {"box": {"probability": probability, **corners}, **fields(similarities)}
        if "landmarks" in face_plugins.split(","):
            face["landmarks"] = sighting.points_px.round().astype(int).tolist()
        if status:
            face["execution_time"] = {"detector": round(1000 * (time.monotonic() - started))}
        result.append(face)
    if not status:
        return {"result": result}
    versions = dict.fromkeys(["detector", "calculator"], f"canthus {version('canthus')}")
    return {"result": result, "plugins_versions": versions}


@router.post("/faces", status_code=201, **_TAKES_A_PHOTO)
@router.post("/faces/", status_code=201, include_in_schema=False, **_TAKES_A_PHOTO)
async def add_face(shared: Shared, photo: Photo, subject: str) -> StoredFace:
    def work() -> StoredFace:
        person = _find(shared, subject)
        name = person.name if person else subject
        (verdict, *_) = shared.gallery.enroll(name, photo)
        if verdict.status == "refused":
            codes = {None: BAD_FILE, Reason.SEVERAL_FACES: SEVERAL_FACES}
            raise Refusal(codes.get(verdict.reason, NO_FACE), verdict.message)
        return StoredFace(UUID(verdict.view_ids[0]), name)

    return await shared.in_turn(work)


@router.get("/faces")
@router.get("/faces/", include_in_schema=False)
@for_viewers
def list_faces(
    shared: Shared,
    page: Annotated[int, Query(ge=0)] = 0,
    size: Annotated[int, Query(ge=1)] = 20,
    subject: str = "",
) -> dict[str, Any]:
    faces = _faces(shared, subject or None)
    return {
        "faces": faces[page * size : (page + 1) * size],
        "page_number": page,
        "page_size": size,
        "total_pages": -(-len(faces) // size),
        "total_elements": len(faces),
    }


@router.delete("/faces")
def delete_faces(shared: Shared, subject: str = "") -> dict[str, int]:
    """The subject, which must be given, stays with their events."""
    if not subject:
        raise Refusal(BAD_PARAMETER, "`subject` is missing; say whose faces to delete")
    faces = _faces(shared, subject)
    shared.store.remove_views([face.image_id.hex for face in faces])
    return {"deleted": len(faces)}


@router.delete("/faces/", include_in_schema=False)
def delete_no_face() -> None:
    raise Refusal(BAD_PARAMETER, "the image id after /faces/ is empty; nothing was deleted")


@router.post("/faces/delete")
def delete_listed_faces(shared: Shared, ids: list[UUID]) -> list[StoredFace]:
    faces = [face for face in _faces(shared, None) if face.image_id in ids]
    shared.store.remove_views([face.image_id.hex for face in faces])
    return faces


@router.delete("/faces/{image_id}")
def delete_face(shared: Shared, image_id: UUID) -> StoredFace:
    if not (faces := delete_listed_faces(shared, [image_id])):
        raise Refusal(NO_SUCH_FACE, f"Image {image_id} not found", 404)
    return faces[0]


@router.get("/faces/{image_id}/img", response_class=Response)
@for_viewers
def face_picture(shared: Shared, image_id: UUID) -> Response:
    if (view := shared.store.view(image_id.hex)) is None:
        raise Refusal(NO_SUCH_FACE, f"Image {image_id} not found", 404)
    return jpeg(view.image)


@router.get("/subjects")
@router.get("/subjects/", include_in_schema=False)
@for_viewers
def list_subjects(shared: Shared) -> dict[str, list[str]]:
    return {"subjects": [person.name for person in shared.store.people()]}


@router.post("/subjects", status_code=201)
@router.post("/subjects/", status_code=201, include_in_schema=False)
def add_subject(shared: Shared, body: Subject) -> Subject:
    if _find(shared, body.subject):
        raise Refusal(SUBJECT_EXISTS, "Subject already exists")
    return Subject(shared.store.add(body.subject, [], [], {}).name)


@router.delete("/subjects")
def forget_subjects(shared: Shared, confirm: str = "") -> dict[str, int]:
    """Forgets everyone, for good, if `confirm` is `everyone`."""
    if confirm != "everyone":
        fix = "add ?confirm=everyone if that is meant"
        raise Refusal(BAD_PARAMETER, f"this forgets everyone, and no backup undoes it; {fix}")
    ids = [person.id for person in shared.store.people()]
    shared.store.forget(*ids)
    return {"deleted": len(ids)}


@router.put("/subjects/{subject:path}")
def rename_subject(shared: Shared, subject: str, body: Subject) -> dict[str, bool]:
    """If the new name is taken, its owner gets the old subject's faces and visits."""
    store, person = shared.store, _person(shared, subject)
    other = _find(shared, body.subject)
    if other is None or other.id == person.id:
        store.rename(person.id, body.subject)
    else:
        merge(store, other.id, person.id)
    return {"updated": True}


@router.delete("/subjects/{subject:path}")
def forget_subject(shared: Shared, subject: str) -> Subject:
    person = _person(shared, subject)
    shared.store.forget(person.id)
    return Subject(person.name)


def _find(context: Context, subject: str) -> Person | None:
    """Letter case is ignored, as in CompreFace, unless it is all that tells two people apart."""
    if person := context.store.person(subject):
        return person
    folded = name_key(subject).casefold()
    alike = [one for one in context.store.people() if name_key(one.name).casefold() == folded]
    if len(alike) > 1:
        names = " or ".join(one.name for one in alike)
        raise Refusal(BAD_PARAMETER, f"{subject} could be {names}; spell it as one of them")
    return alike[0] if alike else None


def _person(context: Context, subject: str) -> Person:
    if (person := _find(context, subject)) is None:
        raise Refusal(NO_SUCH_SUBJECT, f"Subject {subject} not found", 404)
    return person


def _faces(context: Context, subject: str | None) -> list[StoredFace]:
    people = context.store.people() if subject is None else [_find(context, subject)]
    names = {person.id: person.name for person in people if person}
    owners = context.store.view_owners()
    return [StoredFace(UUID(id), names[owner]) for id, owner in owners.items() if owner in names]
