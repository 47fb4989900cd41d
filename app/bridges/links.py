"""Links to visits' pictures, which a notification can show without holding a key."""

import json
from urllib.parse import urlsplit

from canthus.stream.events import Event
from canthus.stream.service import Service

_EVERY_ADDRESS = ("0.0.0.0", "::")


class PictureLinks:
    """It makes none until it is told where the web application is."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._site: str | None = None

    def serve_from(self, url: str) -> None:
        """A server that listens on every address does not know by which it is reached."""
        if urlsplit(url).hostname not in _EVERY_ADDRESS:
            self._site = url.rstrip("/")

    def url(self, track: str | None) -> str | None:
        link = self._service.pictures.link(track) if self._site and track else None
        return f"{self._site}/{link.path}" if link else None

    def event_json(self, event: Event) -> str:
        """The event, with one more field, `picture`, if its visit has one."""
        text, url = event.model_dump_json(), self.url(event.track)
        return f'{text[:-1]},"picture":{json.dumps(url)}}}' if url else text
