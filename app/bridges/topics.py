"""What is said over MQTT, and where. A name is only ever in a payload, never in a topic."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import TypeAlias

from canthus.app.bridges.settings import MqttSettings
from canthus.stream.events import Event

Messages: TypeAlias = dict[str, str]
"""Payloads by topic. An empty payload clears a retained topic."""

MAX_PREFIX_LEVELS = 5
"""How deep a former prefix is looked for. Most have one level, and a few two or three."""
ONLINE, OFFLINE = "online", "offline"
NOBODY = "{}"
"""In place of an event. An empty payload would leave the last name showing in Home Assistant."""


def slug(text: str) -> str:
    """A topic level that Home Assistant accepts. Different texts never share one."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", text) and "--" not in text:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text).strip('_')}--{digest}"


def under_any_prefix(pattern: str) -> list[str]:
    """An MQTT wildcard for several levels can only come last, so each depth has a pattern."""
    return ["+/" * depth + pattern for depth in range(1, MAX_PREFIX_LEVELS + 1)]


def cleared(topics: Iterable[str]) -> Messages:
    """Discovery goes first: Home Assistant logs errors if a sensor's state is emptied under it."""
    return dict.fromkeys(sorted(topics, key=lambda topic: not topic.endswith("/config")), "")


class Topics:
    def __init__(self, settings: MqttSettings) -> None:
        self._settings, self._prefix = settings, settings.prefix
        self.node = slug(settings.prefix)
        self.status = f"{self._prefix}/status"
        self.events = f"{self._prefix}/events"
        self.retained = [self._config("+"), self.person("+"), self._camera("+")]
        """Patterns for all that is retained, apart from `status`."""
        self.retained.append(f"{self._camera('+')}/status")
        self.any_discovery = under_any_prefix(f"sensor/{self.node}/+/config")
        """Patterns for this prefix's sensors, whatever the discovery prefix was."""

    def person(self, id: str) -> str:
        return f"{self._prefix}/people/{id}"

    def camera(self, name: str) -> str:
        return self._camera(slug(name))

    def camera_status(self, name: str) -> str:
        return f"{self.camera(name)}/status"

    def is_former_discovery(self, topic: str) -> bool:
        """Whether this is one of our sensors, under a discovery prefix that is no longer set."""
        found = re.fullmatch(rf"(.+)/sensor/{self.node}/(person|camera)_[^/]+/config", topic)
        return found is not None and found[1] != self._settings.discovery_prefix

    def person_sensor(self, id: str, name: str) -> Messages:
        """Its state is the camera that last saw the person."""
        template = "{{ value_json.camera if value_json else None }}"
        state = {"state_topic": self.person(id), "value_template": template}
        return self._sensor(f"person_{id}", name, "mdi:account", state, [self.status])

    def camera_sensor(self, name: str) -> Messages:
        """Its state is whoever last arrived. Home Assistant keeps the word "unknown" for itself."""
        who = "value_json.person.name if value_json.person else 'stranger'"
        template = f"{{{{ ({who}) if value_json else None }}}}"
        state = {"state_topic": self.camera(name), "value_template": template}
        statuses = [self.status, self.camera_status(name)]
        return self._sensor(f"camera_{slug(name)}", name, "mdi:cctv", state, statuses)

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

    def _camera(self, level: str) -> str:
        return f"{self._prefix}/cameras/{level}"

    def _config(self, object_id: str) -> str:
        return f"{self._settings.discovery_prefix}/sensor/{self.node}/{object_id}/config"

    def _sensor(
        self, object_id: str, name: str, icon: str, state: dict[str, str], statuses: list[str]
    ) -> Messages:
        config = {
            "name": name,
            "unique_id": f"{self.node}_{object_id}",
            "icon": icon,
            **state,
            "force_update": True,  # the same person at the same door is news again
            "json_attributes_topic": state["state_topic"],
            "availability": [{"topic": topic} for topic in statuses],
            "availability_mode": "all",
            "device": {"identifiers": [self.node], "name": "Canthus"},
            "origin": {"name": "Canthus"},
        }
        payload = json.dumps(config, ensure_ascii=False)
        return {self._config(object_id): payload} if self._settings.discovery else {}
