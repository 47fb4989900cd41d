"""/cameras: their health and live pictures, and adding, trying, changing and removing them."""

import asyncio
import base64
import io
import threading
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from PIL import Image

from canthus.app import camera_check
from canthus.app.camera_check import Footage, Remark
from canthus.app.web.context import Context, Shared
from canthus.app.web.permissions import for_viewers
from canthus.models.face.frames import Frame
from canthus.stream.camera_registry import Entry, NoCameraError, Origin
from canthus.stream.capture.camera_changes import CameraChanges
from canthus.stream.capture.cameras import Camera, CameraOptions
from canthus.stream.processes.control import CameraHealth
from canthus.stream.service import Service

PICTURE_SIDE_PX = 1280
MOST_CHECKS = 4
"""At once. Each decodes a stream and holds its frames."""

router = APIRouter(tags=["cameras"])
_checks = threading.BoundedSemaphore(MOST_CHECKS)

Seconds = Annotated[float, Query(ge=0, le=20, description="How long to watch it.")]


class CameraState(CameraHealth):
    origin: Origin
    revision: str | None
    """Changes with its settings."""


class CameraSettings(CameraOptions):
    """All but its secrets, which the path and the query of an address may hold too."""

    name: str
    origin: Origin
    revision: str
    shown_address: str
    """The scheme, the host and the port."""
    shown_sub_address: str | None
    username: str | None
    has_password: bool


@dataclass(frozen=True)
class Checked:
    findings: list[Remark]
    picture: str | None
    """The last frame, upright, as the `data:` address of a JPEG."""


class _Abandoned(Exception):
    """The client has hung up, or the service is stopping."""


def camera_states(service: Service) -> list[CameraState]:
    cameras, entries = service.health(), service.registry.entries
    return [
        CameraState(
            **dict(health),
            origin=entry.origin if (entry := entries.get(health.name)) else Origin.WORKER,
            revision=entry.revision if entry else None,
        )
        for health in cameras
    ]


@router.get("/cameras")
@for_viewers
def list_cameras(shared: Shared) -> list[CameraState]:
    return camera_states(shared.service)


@router.get("/cameras/{name:path}/preview", response_class=Response)
@for_viewers
def preview(shared: Shared, name: str, clean: bool = False) -> Response:
    """The next picture as a JPEG, with tracks and names unless it is to be `clean`."""
    camera = next((camera for camera in shared.service.health() if camera.name == name), None)
    if camera is None:
        raise NoCameraError
    picture = shared.service.preview(name, is_clean=clean) if camera.up else None
    if picture is None:
        raise HTTPException(409, "the camera is sending no picture")
    return Response(picture, media_type="image/jpeg")


@router.post("/cameras", status_code=201)
def add_camera(shared: Shared, camera: CameraChanges) -> CameraSettings:
    """It is watched at once and after every restart, whether or not it answers now."""
    return _settings(shared.service.registry.add(camera))


@router.get("/cameras/{name:path}")
def camera_settings(shared: Shared, name: str) -> CameraSettings:
    return _settings(shared.service.registry.entry(name))


@router.patch("/cameras/{name:path}")
def change_camera(shared: Shared, name: str, changes: CameraChanges) -> CameraSettings:
    """Sets the fields that are given. Zones that are not given turn with the picture."""
    return _settings(shared.service.registry.change(name, changes))


@router.delete("/cameras/{name:path}", status_code=204)
def remove_camera(shared: Shared, name: str) -> None:
    """Erases its password. Its events stay."""
    shared.service.registry.remove(name)


@router.post("/cameras/check")
async def check_new_camera(
    request: Request, shared: Shared, camera: CameraChanges, seconds: Seconds = 4
) -> Checked:
    """What `canthus doctor` would say of a camera, which needs no name. Nothing is stored."""
    named = camera.model_copy(update={"name": camera.name or "camera"})
    return await _check(request, shared, named.applied_to(None), seconds)


@router.post("/cameras/{name:path}/check")
async def check_camera(
    request: Request,
    shared: Shared,
    name: str,
    changes: CameraChanges | None = None,
    seconds: Seconds = 4,
) -> Checked:
    """The same for this camera, as it would be with any changes."""
    camera = shared.service.registry.as_if(name, changes or CameraChanges())
    return await _check(request, shared, camera, seconds)


async def _check(request: Request, context: Context, camera: Camera, seconds: float) -> Checked:
    def go_on(_: Frame) -> None:
        has_left = asyncio.run_coroutine_threadsafe(request.is_disconnected(), loop).result()
        if has_left or context.stopping.is_set():
            raise _Abandoned

    loop = asyncio.get_running_loop()
    if not _checks.acquire(blocking=False):
        raise HTTPException(429, "too many cameras are being checked", {"retry-after": "5"})
    try:
        footage = await run_in_threadpool(camera_check.film, camera, seconds, go_on)
        if not footage.frames:
            return Checked(footage.remarks, None)
        return await context.in_turn(lambda: _judged(context, camera, footage))
    except _Abandoned:
        raise HTTPException(503, "the check was cut short; try again") from None
    finally:
        _checks.release()


def _judged(context: Context, camera: Camera, footage: Footage) -> Checked:
    from canthus.app import view_check  # the matcher is loaded only when it is needed

    describer, last = context.gallery.template_maker().describer, footage.frames[-1]
    picture, jpeg = Image.fromarray(last.rgb(0, 0, *last.grey.shape[::-1])), io.BytesIO()
    picture.thumbnail((PICTURE_SIDE_PX, PICTURE_SIDE_PX))
    picture.save(jpeg, "JPEG")
    findings = [*footage.remarks, *view_check.judge(footage.frames, describer, camera)]
    return Checked(findings, f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}")


def _settings(entry: Entry) -> CameraSettings:
    camera, sub = entry.camera, entry.camera.sub_camera()
    return CameraSettings(
        **{key: getattr(camera, key) for key in (*CameraOptions.model_fields, "name", "username")},
        origin=entry.origin,
        revision=entry.revision,
        shown_address=camera.shown,
        shown_sub_address=sub.shown if sub else None,
        has_password=camera.has_password,
    )
