"""/visits/{track}: a visit's picture, and a person's word on whose visit it was."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response

from canthus.app.results import stamp
from canthus.app.web.context import Shared
from canthus.app.web.permissions import for_signed_links, for_viewers

router = APIRouter(tags=["visits"])
links = APIRouter(tags=["visits"])
"""At the root, and open to whoever has a link."""

_NO_PICTURE = "no picture of this visit is held; by default they go after a day, or at a restart"


@dataclass(frozen=True)
class LinkResult:
    path: str
    """From the console's root. It shows this one picture, and needs no key."""
    expires: str


@router.get("/visits/{track}/picture", response_class=Response)
@for_viewers
def visit_picture(shared: Shared, track: str) -> Response:
    """The visit's best look, as a JPEG."""
    return _picture(shared.service.pictures.jpeg(track))


@router.post("/visits/{track}/link")
@for_viewers
def link_to_picture(shared: Shared, track: str) -> LinkResult:
    """A link for a notification."""
    if (link := shared.service.pictures.link(track)) is None:
        raise HTTPException(404, _NO_PICTURE)
    return LinkResult(link.path, stamp(link.expires))


@links.get("/pictures/{token}.jpg", response_class=Response)
@for_signed_links
def linked_picture(shared: Shared, token: str) -> Response:
    return _picture(shared.service.pictures.linked_jpeg(token))


def _picture(jpeg: bytes | None) -> Response:
    if jpeg is None:
        raise HTTPException(404, _NO_PICTURE)
    return Response(jpeg, media_type="image/jpeg")
