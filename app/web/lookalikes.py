"""/lookalikes: corrections of wrong names. Each one is the stored template of a stranger."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from canthus.app.results import Named, stamp
from canthus.app.web.context import Shared
from canthus.models.errors import CanthusError
from canthus.stream.journal import corrections
from canthus.stream.teaching import Claim

router = APIRouter(tags=["look-alikes"])


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    track: str
    """The `track` of the event that had the wrong name."""


@dataclass(frozen=True)
class LookalikeResult:
    id: str
    mistaken_for: Named
    added_at: str


@router.get("/lookalikes")
def list_lookalikes(shared: Shared) -> list[LookalikeResult]:
    found = shared.store.lookalikes()
    names = shared.store.names(lookalike.person_id for lookalike in found)
    return [
        LookalikeResult(one.id, Named(one.person_id, names[one.person_id]), stamp(one.added_at))
        for one in found
        if one.person_id in names
    ]


@router.post("/lookalikes", status_code=204)
async def correct(shared: Shared, correction: Correction) -> None:
    """Say that a recent visit got the wrong name. This stores the visitor's face template."""
    track, stranger = correction.track, Claim(id=None, confirm=True)
    if not corrections.named_id(shared.journal.database, track):
        raise CanthusError("no visit with this track was given a name; check the event's `track`")
    await shared.in_turn(lambda: shared.service.teacher.teach(shared.gallery, track, stranger))


@router.delete("/lookalikes/{id}", status_code=204)
def erase_lookalike(shared: Shared, id: str) -> None:
    shared.store.erase_lookalike(id)
