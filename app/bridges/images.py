"""Each camera's last visitor, as a picture over MQTT.

A broker writes what it retains to its disk, so only a blank is retained, and never a face. Whoever
was away when a picture was withdrawn gets that blank on their return.
"""

import base64
import io
import time

from PIL import Image

from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.topics import Message, Topics
from canthus.stream.journal.journal import Journal
from canthus.stream.service import Service


def _blank() -> str:
    Image.new("L", (16, 16), "gray").save(jpeg := io.BytesIO(), "JPEG")
    return base64.b64encode(jpeg.getvalue()).decode()


BLANK = _blank()
_LAPSE_CHECK_S = 60
"""Pictures last a day, so this is soon enough. Forgetting is followed at once."""


class Images:
    def __init__(self, settings: MqttSettings, journal: Journal, service: Service) -> None:
        self._wanted, self._topics = settings.pictures, Topics(settings)
        self._pictures, self._store = service.pictures, journal.store
        self._checked: tuple[int, float] | None = None
        self._shown: dict[str, str] = {}
        """The track of each camera's picture."""

    def show(self, camera: str, track: str) -> list[Message]:
        """A visit with no picture gets the blank, or it would go by the last visitor's face."""
        if not self._wanted:
            return []
        self._shown[camera], jpeg = track, self._pictures.jpeg(track)
        text = base64.b64encode(jpeg).decode() if jpeg else BLANK
        return [(self._topics.picture(camera), text, False)]

    def withdrawals(self) -> list[Message]:
        """Blanks for the pictures that Canthus holds no longer: forgotten, or lapsed."""
        now = (self._store.revision(), time.monotonic() // _LAPSE_CHECK_S)
        if now == self._checked:
            return []
        self._checked = now
        gone = [camera for camera, track in self._shown.items() if not self._pictures.jpeg(track)]
        for camera in gone:
            del self._shown[camera]
        return [(self._topics.picture(camera), BLANK, False) for camera in gone]
