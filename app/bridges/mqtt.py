"""Events and alerts over MQTT, and retained topics that are kept in step with the gallery."""

import ssl
from collections.abc import Iterator

from canthus.app.bridges.alerts import Alert, Alerts
from canthus.app.bridges.broker import Connection
from canthus.app.bridges.images import Images
from canthus.app.bridges.links import PictureLinks
from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.states import States
from canthus.app.bridges.topics import ONLINE, Message, Topics, cleared, under_any_prefix
from canthus.models.errors import InputError
from canthus.stream.capture.secrets import read_secret
from canthus.stream.events import Event, EventType
from canthus.stream.journal.journal import EVERYTHING, Journal
from canthus.stream.notices import Notice
from canthus.stream.service import Service


class Mqtt:
    """A relay's destination. Whatever the broker retains that is no longer true gets cleared."""

    name = "mqtt"
    filters = EVERYTHING
    batch = 50

    def __init__(
        self, settings: MqttSettings, journal: Journal, service: Service, links: PictureLinks
    ) -> None:
        self._settings, self._journal, self._links = settings, journal, links
        self._topics = Topics(settings)
        self._password = read_secret("[mqtt]", settings.password_env, settings.password_file)
        self._tls = _tls_context(settings)
        self._connection: Connection | None = None
        self._is_online = False
        self._may_search = True
        self._states = States(settings, journal, service)
        self._alerts = Alerts(journal)
        self._images = Images(settings, journal, service)
        self._stop_listening = service.notices.listen(self._hear)

    def prepare(self, position: int) -> None:
        self._alerts.age()
        if self._connection is None or not self._connection.alive:
            self._connect()
        self._publish([*self._states.changes(position), *self._images.withdrawals()])
        if not self._is_online:
            # Said last, or Home Assistant would believe what was retained before the restart.
            self._publish([(self._topics.status, ONLINE, True)])
            self._is_online = True
        for alert in self._alerts.of_the_undecided():
            self._publish(list(self._alerting(alert)))

    def deliver(self, events: list[Event]) -> int:
        self._publish([message for event in events for message in self._messages(event)])
        return events[-1].seq

    def close(self) -> None:
        self._stop_listening()
        self._disconnect()

    def _hear(self, notice: Notice) -> None:
        self._states.hear(notice)
        self._alerts.hear(notice)
        self._images.hear(notice)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._is_online = None, False

    def _connect(self) -> None:
        self._disconnect()
        self._connection = Connection(self._settings, self._topics, self._password, self._tls)
        try:
            if self._may_search:
                # A broker may drop a client that asks beyond its own prefix. After such a failure
                # the next connection goes without the search, so that events still get through.
                self._may_search = False
                self._clear_former_prefixes(self._connection)
            self._may_search = True
            self._states.start_from(self._connection.retained(self._topics.retained))
        except BaseException:
            self._disconnect()
            raise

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

    def _publish(self, messages: list[Message]) -> None:
        assert self._connection is not None
        try:
            self._connection.publish(messages)
        except OSError:
            self._disconnect()
            raise

    def _messages(self, event: Event) -> Iterator[Message]:
        yield self._topics.events, self._links.event_json(event), False
        yield from self._states.after(event)
        if event.type is EventType.IDENTIFIED:
            yield from ((topic, text, False) for topic, text in self._topics.onvif(event).items())
        if alert := self._alerts.of(event):
            yield from self._alerting(alert)

    def _alerting(self, alert: Alert) -> Iterator[Message]:
        """The picture goes first, so that it is there for whoever acts on the alert."""
        topics, camera = self._topics, alert.camera
        where = {
            "picture": self._links.url(alert.track),
            "picture_topic": self._images.topic(alert),
        }
        alert = alert.model_copy(update=where)
        yield from self._images.show(alert)
        yield topics.alerts, alert.model_dump_json(), False
        # An event entity keeps its last attributes for good, so they must name nobody.
        entity = topics.arrivals(alert.person.id) if alert.person else topics.strangers(camera)
        yield entity, alert.model_dump_json(exclude={"person"}), False


def _tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not (settings.tls or settings.ca_file):
        return None
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError:
        fix = "give the certificate of the broker's authority, as PEM"
        raise InputError(settings.ca_file, "no certificate can be read from it", fix) from None
