"""Pictures over MQTT: the last of each person, of each camera, and of its strangers.

A broker writes what it retains to its disk, so only a blank is retained, and never a face. Whoever
was away when a picture was withdrawn gets that blank on their return.
"""

import base64
import io
import time

from PIL import Image

from canthus.app.bridges.alerts import Alert
from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.topics import Message, Topics, picture_of
from canthus.stream.journal.journal import Journal
from canthus.stream.notices import Notice
from canthus.stream.service import Service


def _blank() -> str:
    Image.new("L", (16, 16), "gray").save(jpeg := io.BytesIO(), "JPEG")
    return base64.b64encode(jpeg.getvalue()).decode()


BLANK = _blank()
_LAPSE_CHECK_S = 60
"""Pictures last a day, so this is soon enough. Forgetting is followed at once."""


class Images:
    """For the relay's thread, but for `hear`."""

    def __init__(self, settings: MqttSettings, journal: Journal, service: Service) -> None:
        self._wanted, self._topics = settings.pictures, Topics(settings)
        self._journal, self._pictures = journal, service.pictures
        self._checked: tuple[int, float] | None = None
        self._shown: dict[str, tuple[str, str | None]] = {}
        """Each topic's track, and whose visit that must be if the topic is a person's."""

    def hear(self, notice: Notice) -> None:
        if notice.was:
            self._checked = None

    def topic(self, alert: Alert) -> str | None:
        """Not the camera's, or of two who come together each could be shown by the other's face."""
        return picture_of(self._subject(alert)) if self._wanted else None

    def show(self, alert: Alert) -> list[Message]:
        """A visit with no picture gets the blank, or it would go by the last visitor's face."""
        if not (own := self.topic(alert)):
            return []
        cameras, jpeg = (
            picture_of(self._topics.camera(alert.camera)),
            self._pictures.jpeg(alert.track),
        )
        self._shown[own] = (alert.track, alert.person.id if alert.person else None)
        self._shown[cameras] = (alert.track, None)
        text = base64.b64encode(jpeg).decode() if jpeg else BLANK
        return [(own, text, False), (cameras, text, False)]

    def withdrawals(self) -> list[Message]:
        """Blanks for the pictures that were erased, or were of someone else after all."""
        now = (self._journal.store.revision(), time.monotonic() // _LAPSE_CHECK_S)
        if now == self._checked:
            return []
        self._checked = now
        gone = [topic for topic, shown in self._shown.items() if not self._holds(*shown)]
        for topic in gone:
            del self._shown[topic]
        return [(topic, BLANK, False) for topic in gone]

    def _subject(self, alert: Alert) -> str:
        topics = self._topics
        return topics.person(alert.person.id) if alert.person else topics.strangers(alert.camera)

    def _holds(self, track: str, person_id: str | None) -> bool:
        named = {event.person.id for event in self._journal.visit(track) if event.person}
        return person_id in {None, *named} and self._pictures.jpeg(track) is not None
