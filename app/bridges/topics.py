"""What is said over MQTT, and where. A name is only ever in a payload, never in a topic."""

import hashlib
import json
import re
from collections.abc import Iterable

from canthus.app.bridges.settings import MqttSettings
from canthus.stream.events import Event

type Messages = dict[str, str]
"""Payloads by topic. An empty payload clears a retained topic."""
type Message = tuple[str, str, bool]
"""A topic, a payload, and whether the broker is to retain it."""

MAX_PREFIX_LEVELS = 5
"""How deep a former prefix is looked for. Most have one level, and a few two or three."""
ONLINE, OFFLINE = "online", "offline"
NOBODY = "{}"
"""In place of an event. An empty payload would leave the last name showing in Home Assistant."""
_RETAINED_FOR_CAMERAS = (
    "+",
    "+/status",
    "+/occupancy",
    "+/live",
    "+/picture",
    "+/strangers/picture",
)


def slug(text: str) -> str:
    """A topic level that Home Assistant accepts. Different texts never share one."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", text) and "--" not in text:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text).strip('_')}--{digest}"


def under_any_prefix(pattern: str) -> list[str]:
    """An MQTT wildcard for several levels can only come last, so each depth has a pattern."""
    return ["+/" * depth + pattern for depth in range(1, MAX_PREFIX_LEVELS + 1)]


def picture_of(topic: str) -> str:
    """Where the picture goes that belongs to a person's, a camera's or its strangers' topic."""
    return f"{topic}/picture"


def cleared(topics: Iterable[str]) -> Messages:
    """Discovery goes first: Home Assistant logs errors if a sensor's state is emptied under it."""
    return dict.fromkeys(sorted(topics, key=lambda topic: not topic.endswith("/config")), "")


class Topics:
    def __init__(self, settings: MqttSettings) -> None:
        self._settings, self._prefix = settings, settings.prefix
        self.node = slug(settings.prefix)
        self.status = f"{self._prefix}/status"
        self.events = f"{self._prefix}/events"
        self.alerts = f"{self._prefix}/alerts"
        self.retained = [self.config("+", "+"), self.person("+"), self.last_seen("+")]
        """Patterns for all that is retained, apart from `status`."""
        self.retained.append(picture_of(self.person("+")))
        self.retained += [self._camera(level) for level in _RETAINED_FOR_CAMERAS]
        self.any_discovery = under_any_prefix(f"+/{self.node}/+/config")
        """Patterns for this prefix's entities, whatever the discovery prefix was."""

    def person(self, id: str) -> str:
        return f"{self._prefix}/people/{id}"

    def last_seen(self, id: str) -> str:
        return f"{self.person(id)}/seen"

    def arrivals(self, id: str) -> str:
        return f"{self.person(id)}/arrivals"

    def camera(self, name: str) -> str:
        return self._camera(slug(name))

    def camera_status(self, name: str) -> str:
        return f"{self.camera(name)}/status"

    def occupancy(self, camera: str) -> str:
        return f"{self.camera(camera)}/occupancy"

    def liveness(self, camera: str) -> str:
        return f"{self.camera(camera)}/live"

    def strangers(self, camera: str) -> str:
        return f"{self.camera(camera)}/strangers"

    def config(self, component: str, object_id: str) -> str:
        return f"{self._settings.discovery_prefix}/{component}/{self.node}/{object_id}/config"

    def is_former_discovery(self, topic: str) -> bool:
        """Whether this is one of our entities, under a discovery prefix that is no longer set."""
        found = re.fullmatch(rf"(.+)/\w+/{self.node}/(person|camera)_[^/]+/config", topic)
        return found is not None and found[1] != self._settings.discovery_prefix

    def onvif(self, event: Event) -> Messages:
        """The shape of ONVIF's face recognition event, which exists only for a match."""
        if not (self._settings.onvif and event.person):
            return {}
        source = slug(event.camera)
        payload = {
            "UtcTime": event.model_dump(mode="json")["time"],
            "Source": {"VideoSource": source, "Rule": "Canthus"},
            "Data": {"Likelihood": event.confidence, "EnrollmentID": event.person.id},
        }
        topic = f"{self._prefix}/onvif-ej/RuleEngine/Recognition/Face/&{source}/Canthus"
        return {topic: json.dumps(payload)}

    def _camera(self, levels: str) -> str:
        return f"{self._prefix}/cameras/{levels}"
