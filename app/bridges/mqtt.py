"""Events over MQTT, and retained topics that are kept in step with the gallery."""

import ssl
from collections.abc import Iterator

from canthus.app.bridges.broker import Connection
from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.topics import (
    NOBODY,
    OFFLINE,
    ONLINE,
    Messages,
    Topics,
    cleared,
    under_any_prefix,
)
from canthus.models.errors import InputError
from canthus.stream.capture.secrets import read_secret
from canthus.stream.events import Event, EventType
from canthus.stream.journal.journal import EVERYTHING, Filters, Journal
from canthus.stream.service import Service

_ARRIVALS = (EventType.IDENTIFIED, EventType.UNKNOWN)


class Mqtt:
    """A relay's destination. Whatever the broker retains that is no longer true gets cleared."""

    name = "mqtt"
    filters = EVERYTHING
    batch = 50

    def __init__(self, settings: MqttSettings, journal: Journal, service: Service) -> None:
        self._settings, self._journal, self._service = settings, journal, service
        self._topics = Topics(settings)
        self._password = read_secret("[mqtt]", settings.password_env, settings.password_file)
        self._tls = _tls_context(settings)
        self._connection: Connection | None = None
        self._retained: Messages = {}
        self._names: dict[str, str] = {}
        self._cameras: dict[str, bool] = {}
        self._known_cameras: set[str] = set()
        self._revision: int | None = None
        self._first_seq = 0
        self._may_search = True

    def prepare(self, position: int) -> None:
        if self._connection is None or not self._connection.alive:
            self._connect()
        cameras = dict.fromkeys(self._known_cameras, False)
        cameras |= {camera.name: camera.up for camera in self._service.health()}
        revision = self._journal.store.revision()
        if (first_seq := self._journal.first_seq()) != self._first_seq:
            # Retention has passed, and the broker should keep no event longer than we do.
            self._first_seq, self._names, self._revision = first_seq, {}, None
        if (revision, cameras) != (self._revision, self._cameras):
            names = {person.id: person.name for person in self._journal.store.people()}
            wanted = self._wanted(names, cameras, position)
            changed = {t: text for t, text in wanted.items() if text != self._retained.get(t)}
            changed |= cleared(self._retained.keys() - wanted.keys())
            self._publish([(topic, text, True) for topic, text in changed.items()])
            self._retained, self._names = wanted, names
            self._revision, self._cameras = revision, cameras

    def deliver(self, events: list[Event]) -> int:
        messages = [message for event in events for message in self._messages(event)]
        self._publish(messages)
        self._known_cameras.update(event.camera for event in events if event.camera)
        self._retained |= {topic: text for topic, text, retain in messages if retain}
        return events[-1].seq

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> None:
        self.close()
        self._connection = Connection(self._settings, self._topics, self._password, self._tls)
        try:
            if self._may_search:
                # A broker may drop a client that asks beyond its own prefix. After such a failure
                # the next connection goes without the search, so that events still get through.
                self._may_search = False
                self._clear_former_prefixes(self._connection)
            self._may_search = True
            held = self._connection.retained(self._topics.retained)
        except BaseException:
            self.close()
            raise
        self._retained, self._names, self._revision = dict.fromkeys(held, ""), {}, None
        self._known_cameras = set(self._journal.cameras())

    def _clear_former_prefixes(self, connection: Connection) -> None:
        """A prefix was once ours if it has a topic for someone whom this gallery has known."""
        store, settings = self._journal.store, self._settings
        ids = {change.person_id for change in store.changes()} | {one.id for one in store.people()}
        held = connection.retained([*under_any_prefix("people/+"), *self._topics.any_discovery])
        stale = [t for t in held if self._topics.is_former_discovery(t)]
        parts = (topic.rpartition("/people/") for topic in held)
        for prefix in {prefix for prefix, _, id in parts if id in ids} - {settings.prefix}:
            former = Topics(settings.model_copy(update={"prefix": prefix}))
            left = connection.retained([*former.any_discovery, *former.retained, former.status])
            if left.get(former.status) != ONLINE:  # or a copy of this gallery is running there
                stale += left
        self._publish([(topic, text, True) for topic, text in cleared(stale).items()])

    def _publish(self, messages: list[tuple[str, str, bool]]) -> None:
        assert self._connection is not None
        try:
            self._connection.publish(messages)
        except OSError:
            self.close()
            raise

    def _messages(self, event: Event) -> Iterator[tuple[str, str, bool]]:
        text = event.model_dump_json()
        yield self._topics.events, text, False
        if event.type in _ARRIVALS:
            yield self._topics.camera(event.camera), text, True
            if event.person:
                yield self._topics.person(event.person.id), text, True
            yield from (
                (topic, shaped, False) for topic, shaped in self._topics.onvif(event).items()
            )

    def _wanted(self, names: dict[str, str], cameras: dict[str, bool], position: int) -> Messages:
        """Everything that the broker should retain, as of the last event that was delivered."""

        def last(filters: Filters) -> str:
            events = self._journal.latest(position + 1, 1, filters)
            return events[0].model_dump_json() if events else NOBODY

        topics, wanted = self._topics, Messages()
        for id, name in names.items():
            wanted |= topics.person_sensor(id, name)
            wanted[topics.person(id)] = (
                self._retained[topics.person(id)]
                if self._names.get(id) == name
                else last(Filters(people=[id], types=[EventType.IDENTIFIED]))
            )
        for camera, up in cameras.items():
            wanted |= topics.camera_sensor(camera)
            wanted[topics.camera_status(camera)] = ONLINE if up else OFFLINE
            wanted[topics.camera(camera)] = last(Filters(cameras=[camera], types=_ARRIVALS))
        return wanted


def _tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not (settings.tls or settings.ca_file):
        return None
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError:
        fix = "give the certificate of the broker's authority, as PEM"
        raise InputError(settings.ca_file, "no certificate can be read from it", fix) from None
