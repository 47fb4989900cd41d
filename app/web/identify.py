"""/identify and /pictures: who is in a photo, as an answer alone or as events in the journal."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Form, UploadFile
from pydantic import AwareDatetime

from canthus.app.results import FaceResult
from canthus.app.web.context import MAX_PHOTO_BYTES, Shared, received
from canthus.app.web.permissions import for_identifiers, for_posters
from canthus.models.errors import InputError
from canthus.stream.capture.cameras import CameraName
from canthus.stream.pictures.posted import Entered, PostedPicture, enter

OLDEST_PICTURE = timedelta(hours=1)
"""Its events ring doorbells, so it has to be news."""
CLOCK_SLACK = timedelta(minutes=1)

router = APIRouter(tags=["identify"])


@dataclass(frozen=True)
class Identification:
    faces: list[FaceResult]


@router.post("/identify", max_body_size=MAX_PHOTO_BYTES)
@for_identifiers
async def identify(shared: Shared, file: UploadFile) -> Identification:
    """Every face in a photo, or the face in a scan. Nothing is kept, and no event is made."""
    upload = await received(file)
    sightings = await shared.in_turn(lambda: shared.gallery.identify(upload))
    return Identification([FaceResult.of(sighting) for sighting in sightings])


@router.post("/pictures", max_body_size=MAX_PHOTO_BYTES)
@for_posters
async def post_picture(
    shared: Shared,
    file: UploadFile,
    camera: Annotated[CameraName, Form()],
    time: Annotated[AwareDatetime | None, Form(description="When it was taken.")] = None,
    occasion: Annotated[
        str | None, Form(max_length=200, description="Shared by pictures of one happening.")
    ] = None,
) -> Entered:
    """Enter each face in a camera's picture in the journal. Posting it again adds nothing."""
    now = datetime.now(UTC)
    if time and not now - OLDEST_PICTURE <= time <= now + CLOCK_SLACK:
        fix = "check the sender's clock, or leave it out"
        raise InputError("time", f"{time.isoformat()} is not within the last hour", fix)
    if (entry := shared.service.registry.entries.get(camera)) and entry.camera.require_live:
        cause = "this camera has require_live, which one picture cannot meet"
        raise InputError(camera, cause, "post it under another name")
    picture = PostedPicture(await received(file), camera, min(time or now, now), occasion)

    def work() -> Entered:
        entered = enter(picture, shared.gallery, shared.journal, shared.service.pictures)
        shared.service.announce(shared.journal.last_seq())
        return entered

    return await shared.in_turn(work)
