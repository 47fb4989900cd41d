"""/sittings: enrolling by turning one's head before a camera. Until it ends, all is in memory."""

import asyncio
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, UploadFile
from pydantic import BaseModel, ConfigDict

from canthus.app.web.context import MAX_PHOTO_BYTES, Context, Shared, Sitting, received
from canthus.app.web.people import Enrolment, enrolment
from canthus.gallery.media.photos import read_photo
from canthus.gallery.records import Enrollee, Upload, new_id
from canthus.models.errors import CanthusError
from canthus.models.face.frames import Still
from canthus.models.face.sides import Side
from canthus.stream.teaching import Claim

if TYPE_CHECKING:
    from canthus.gallery.enrol.sweeps import Sweep

MOST_SITTINGS, IDLE_S = 16, 300.0

router = APIRouter(tags=["people"])


class Source(BaseModel):
    model_config = ConfigDict(extra="forbid")

    camera: str | None = None
    """One of the service's. Without it, the client sends the frames."""


@dataclass(frozen=True)
class SittingResult:
    id: str
    sides: tuple[Side, ...]
    missing_sides: tuple[Side, ...]
    views: int
    hint: str | None
    """Why the last frame was of no use, if it was not."""


@router.post("/sittings")
async def begin_sitting(shared: Shared, source: Source) -> SittingResult:
    if source.camera and source.camera not in {one.name for one in shared.service.health()}:
        raise HTTPException(404, f"no camera is named {source.camera!r}; list the cameras again")
    sweep = await shared.in_turn(_new_sweep)
    if len(shared.sittings) >= MOST_SITTINGS:
        raise HTTPException(429, "too many people are being enrolled", {"retry-after": "10"})
    sitting = shared.sittings[id := new_id()] = Sitting(source.camera, sweep)
    _drop_when_idle(shared, id)
    return _result(id, sitting, None)


@router.post("/sittings/{id}/frames", max_body_size=MAX_PHOTO_BYTES)
async def add_frame(shared: Shared, id: str, file: UploadFile | None = None) -> SittingResult:
    """The `file`, not mirrored; or without one, the next frame of the sitting's camera."""
    sitting = _sitting(shared, id)
    upload = await (received(file) if file else _next_frame(shared, sitting.camera))

    def work() -> SittingResult:
        maker = shared.gallery.template_maker()
        refusal = sitting.sweep.add(Still.from_rgb(read_photo(upload)), maker)
        return _result(id, sitting, refusal.cause if refusal else None)

    return await shared.in_turn(work)


@router.post("/sittings/{id}/person")
async def end_sitting(shared: Shared, id: str, claim: Claim) -> Enrolment:
    """Store the views, for someone enrolled (`id`) or someone new (`name`)."""
    sitting = _sitting(shared, id)
    if claim.id is None and claim.name is None:
        raise CanthusError("the views are for nobody; give an id or a name")
    who = (
        Enrollee.of(shared.person(claim.id))
        if claim.id
        else Enrollee(claim.name or "", is_new=True)
    )
    done = await shared.in_turn(
        lambda: enrolment(shared, who, [sitting.sweep], claim.consent, claim.expires)
    )
    if done.verdicts[0].status != "refused":
        shared.sittings.pop(id, None)
    return done


@router.delete("/sittings/{id}", status_code=204)
async def drop_sitting(shared: Shared, id: str) -> None:
    shared.sittings.pop(id, None)


def _new_sweep() -> Sweep:
    from canthus.gallery.enrol.sweeps import Sweep  # the matcher is loaded only when it is needed

    return Sweep("camera")


def _sitting(context: Context, id: str) -> Sitting:
    if (sitting := context.sittings.get(id)) is None:
        raise HTTPException(404, "this sitting has ended or lapsed; begin again")
    sitting.used_s = time.monotonic()
    return sitting


def _drop_when_idle(context: Context, id: str) -> None:
    if sitting := context.sittings.get(id):
        if (left_s := sitting.used_s + IDLE_S - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(left_s, _drop_when_idle, context, id)
        else:
            del context.sittings[id]


async def _next_frame(context: Context, camera: str | None) -> Upload:
    if camera is None:
        raise CanthusError("this sitting has no camera; send a frame as `file`")
    if jpeg := await asyncio.to_thread(context.service.preview, camera, is_clean=True):
        return Upload(camera, jpeg)
    raise HTTPException(409, f"the camera {camera} sends no picture; check that it is up")


def _result(id: str, sitting: Sitting, hint: str | None) -> SittingResult:
    sides = sitting.sweep.sides
    missing = tuple(side for side in Side if side not in sides)
    return SittingResult(id, sides, missing, len(sitting.sweep.chosen()), hint)
