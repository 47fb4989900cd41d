"""/cameras: their health, and a live picture on demand."""

from fastapi import APIRouter, HTTPException, Response

from canthus.app.web.context import Shared
from canthus.app.web.permissions import for_viewers
from canthus.stream.processes.control import CameraHealth

router = APIRouter(tags=["cameras"])


@router.get("/cameras")
@for_viewers
def list_cameras(shared: Shared) -> list[CameraHealth]:
    return shared.service.health()


@router.get("/cameras/{name:path}/preview", response_class=Response)
@for_viewers
def preview(shared: Shared, name: str) -> Response:
    """The next picture, as a JPEG with tracks and names. Pictures are made only when asked for."""
    camera = next((camera for camera in shared.service.health() if camera.name == name), None)
    if camera is None:
        raise HTTPException(404, "no camera has that name")
    picture = shared.service.preview(name) if camera.up else None
    if picture is None:
        raise HTTPException(409, "the camera is sending no picture")
    return Response(picture, media_type="image/jpeg")
