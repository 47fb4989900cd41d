"""/visits/{track}: a visit's picture, and a person's word on whose visit it was."""

from dataclasses import dataclass
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response

from canthus.app.results import stamp
from canthus.app.web.context import Shared
from canthus.app.web.permissions import for_signed_links, for_viewers
from canthus.stream.teaching import Claim, Taught

router = APIRouter(tags=["visits"])
links = APIRouter(tags=["visits"])
"""At the root, and open to whoever has a link."""

_NO_PICTURE = "no picture of this visit is held; by default they go after a day, or at a restart"


@dataclass(frozen=True)
class LinkResult:
    path: str
    """From the console's root. It shows this one picture, and needs no key."""
    expires: str


@dataclass(frozen=True)
class CheckResult:
    warnings: list[str]
    """The strong evidence against the claim."""
    picture: str | None
    """The visit's, from the console's root."""
    enrolled_picture: str | None
    """That of the person claimed, or else of the one whose visit it now is."""


@router.post("/visits/{track}/check")
async def check_claim(shared: Shared, track: str, claim: Claim) -> CheckResult:
    """Both faces, and what speaks against a claim. Nothing changes."""

    def work() -> CheckResult:
        check = shared.service.teacher.check(shared.gallery, track, claim)
        other = shared.store.person_by_id(check.other_id or "")
        is_pictured = shared.service.pictures.jpeg(track) is not None
        return CheckResult(
            check.warnings,
            f"api/v1/visits/{quote(track, safe='')}/picture" if is_pictured else None,
            f"api/v1/people/{other.id}/picture" if other and other.views else None,
        )

    return await shared.in_turn(work)


@router.post("/visits/{track}/person")
async def teach(shared: Shared, track: str, claim: Claim) -> Taught:
    """Say whose visit it was. Its best looks become their views, or a stranger's a look-alike."""
    return await shared.in_turn(lambda: shared.service.teacher.teach(shared.gallery, track, claim))


@router.delete("/visits/{track}/person", status_code=204)
def undo_teaching(shared: Shared, track: str) -> None:
    """Take back the visit's correction, and all that was learnt from it."""
    shared.service.teacher.undo(track)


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
