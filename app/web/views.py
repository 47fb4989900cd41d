"""/people/{id}: what someone is enrolled from, merging, and all that is held about them."""

import io
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response
from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict, Field

from canthus.app.export import export
from canthus.app.results import PersonResult
from canthus.app.web.context import Shared
from canthus.app.web.permissions import for_viewers
from canthus.gallery.holdings import card, holding, holdings, remove_holding
from canthus.gallery.store.merging import merge
from canthus.models.arrays import Image
from canthus.models.face.sides import Side

router = APIRouter(tags=["people"])


@dataclass(frozen=True)
class ViewResult:
    id: str
    kind: str
    """photo, frame, texture or scan."""
    sides: tuple[Side, ...]
    picture: str | None
    """From the console's root. Null for a scan without a texture."""


class Merger(BaseModel):
    model_config = ConfigDict(extra="forbid")

    other: str = Field(alias="from")
    """The id of the person who is to go."""


@router.get("/people/{id}/picture", response_class=Response)
@for_viewers
def picture(shared: Shared, id: str) -> Response:
    """The first face that they were enrolled from, as a JPEG."""
    views = shared.store.views(shared.person(id).id)
    if not views:
        raise HTTPException(404, "this person has no picture")
    return jpeg(card(views[0]))


@router.get("/people/{id}/views")
@for_viewers
def list_views(shared: Shared, id: str) -> list[ViewResult]:
    """Their views and scans."""
    return [
        ViewResult(
            one.id,
            one.kind,
            one.sides,
            f"api/v1/people/{id}/views/{one.id}/picture" if one.view else None,
        )
        for one in holdings(shared.store, shared.person(id))
    ]


@router.get("/people/{id}/views/{view_id}/picture", response_class=Response)
@for_viewers
def view_picture(shared: Shared, id: str, view_id: str) -> Response:
    if (view := holding(shared.store, shared.person(id), view_id).view) is None:
        raise HTTPException(404, "this scan has no picture")
    return jpeg(card(view))


@router.delete("/people/{id}/views/{view_id}", status_code=204)
def remove_view(shared: Shared, id: str, view_id: str) -> None:
    """Erase one view or scan. Their last cannot go."""
    remove_holding(shared.store, shared.person(id), view_id)


@router.post("/people/{id}/merge")
def merge_people(shared: Shared, id: str, merger: Merger) -> PersonResult:
    """This person gets the other's views, scans and visits. There is no undoing it."""
    return PersonResult.of(merge(shared.store, id, merger.other))


@router.get("/people/{id}/export", response_class=Response)
def export_person(shared: Shared, id: str) -> Response:
    """All that is held about them, as a ZIP file."""
    export(shared.journal, shared.person(id), buffer := io.BytesIO(), shared.service.pictures.jpeg)
    headers = {"content-disposition": f'attachment; filename="canthus-{id}.zip"'}
    return Response(buffer.getvalue(), media_type="application/zip", headers=headers)


def jpeg(image: Image) -> Response:
    buffer = io.BytesIO()
    Pillow.fromarray(image).save(buffer, "JPEG", quality=92)
    return Response(buffer.getvalue(), media_type="image/jpeg")
