"""/identify: who is in a photo."""

from dataclasses import dataclass

from fastapi import APIRouter, UploadFile

from canthus.app.results import FaceResult
from canthus.app.web.context import MAX_PHOTO_BYTES, Shared, received
from canthus.app.web.permissions import for_identifiers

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
