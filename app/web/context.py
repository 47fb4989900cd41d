"""What the routes share: the service, the gallery, the journal and one thread for faces."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import cv2
from fastapi import Depends, HTTPException, Request, UploadFile

from canthus.app.web.credentials import Credentials
from canthus.gallery import Gallery
from canthus.gallery.describe import weights
from canthus.gallery.records import Person, Upload
from canthus.stream.journal.journal import Journal
from canthus.stream.service import Service

if TYPE_CHECKING:  # the matcher is loaded by the first call that needs it
    from canthus.gallery.enrol.sweeps import Sweep


MAX_JSON_BYTES = 100_000
MAX_PHOTO_BYTES = 32_000_000
MAX_ENROLMENT_BYTES = 200_000_000
MAX_WAITING = 32


@dataclass
class Sitting:
    """Someone who is turning their head before a camera, to be enrolled."""

    camera: str | None
    sweep: Sweep
    used_s: float = field(default_factory=time.monotonic)


class Context:
    def __init__(self, service: Service, credentials: Credentials) -> None:
        self.service, self.credentials = service, credentials
        self.journal = Journal(service.gallery, create=False)
        self.store = self.journal.store
        self._weights = weights.on_disk()
        self.gallery = self._open_gallery()
        """Only for work that is given to `in_turn`, since it is replaced between jobs."""
        self.sittings: dict[str, Sitting] = {}
        self.stopping = threading.Event()
        self._faces = ThreadPoolExecutor(1, "web faces", cv2.setNumThreads, (1,))
        self._waiting = 0

    async def in_turn[T](self, work: Callable[[], T]) -> T:
        """Run face work one job at a time, so that clients never take more than one core."""
        if self._waiting >= MAX_WAITING:
            raise HTTPException(429, "too many pictures are waiting", {"retry-after": "1"})
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._faces.submit(self._with_current_weights, work))
        finally:
            self._waiting -= 1

    def person(self, id: str) -> Person:
        return self.store.enrolled(id)

    def close(self) -> None:
        self._faces.shutdown(wait=False, cancel_futures=True)
        self.journal.close()
        self.gallery.close()

    def _with_current_weights[T](self, work: Callable[[], T]) -> T:
        if (found := weights.on_disk()) != self._weights:
            outdated, self.gallery, self._weights = self.gallery, self._open_gallery(), found
            outdated.close()
        return work()

    def _open_gallery(self) -> Gallery:
        """A download would hold up every request, so fetching is left to the service."""
        return Gallery(
            self.service.gallery, self.service.options, fetch_weights=False, create=False
        )


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Shared = Annotated[Context, Depends(_context)]


async def received(file: UploadFile) -> Upload:
    return Upload(file.filename or "upload", await file.read())
