"""/status: all that an open console has to keep up with, in one small answer."""

from dataclasses import dataclass

from fastapi import APIRouter, Request

from canthus.app.api_keys import Role
from canthus.app.web.cameras import CameraState, camera_states
from canthus.app.web.context import Shared
from canthus.app.web.permissions import for_viewers
from canthus.stream.journal import imports
from canthus.stream.notices import Notice

router = APIRouter(tags=["monitoring"])


@dataclass(frozen=True)
class Status:
    role: Role
    """That of the key which asked."""
    healthy: bool
    """As `/healthz` says."""
    cameras: list[CameraState]
    last_seq: int
    """The newest event's number."""
    revision: int
    """Changes when someone is enrolled, changed or forgotten."""
    notices: int
    """Changes when a visit is corrected, which rewrites its events and adds none."""
    imports: int
    """Changes when imported visits come or go."""


@dataclass
class NoticeCount:
    count: int = 0

    def add(self, _: Notice) -> None:
        self.count += 1


@router.get("/status")
@for_viewers
def status(request: Request, shared: Shared) -> Status:
    """For polling. Unlike a stream, that takes none of a browser's six connections for long."""
    service, role = shared.service, request.state.holder.role
    last_seq, revision = shared.journal.last_seq(), shared.store.revision()
    notices = request.app.state.notices.count
    cameras, imported = camera_states(service), imports.revision(shared.journal)
    return Status(role, service.healthy, cameras, last_seq, revision, notices, imported)
