"""The entities that Home Assistant is told of, for each person and each camera."""

import json
from collections.abc import Mapping

from canthus.app.bridges.images import BLANK
from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.topics import Messages, Topics, picture_of, slug


class Discovery:
    """Events and last-seen times stay true while Canthus is down, so they stay available.

    A restart then changes nothing that an automation could take for an arrival.
    """

    def __init__(self, settings: MqttSettings) -> None:
        self._settings, self._topics = settings, Topics(settings)

    def person(self, id: str, name: str) -> Messages:
        topics = self._topics
        whereabouts = _state(topics.person(id), "value_json.camera") | _up(topics.status)
        whereabouts |= {"icon": "mdi:account", "force_update": True}  # the same door is news again
        seen = _state(topics.last_seen(id), "value_json.time") | {"device_class": "timestamp"}
        arrival = {"state_topic": topics.arrivals(id), "event_types": ["arrival"]}
        return (
            self._entity("sensor", f"person_{id}", name, whereabouts)
            | self._entity("sensor", f"person_{id}_seen", f"{name} last seen", seen)
            | self._entity("event", f"person_{id}", f"{name} arrival", arrival)
            | self._image(f"person_{id}", name, topics.person(id), topics.person(id))
        )

    def camera(self, name: str) -> Messages:
        topics, id = self._topics, f"camera_{slug(name)}"
        up = _up(topics.status, topics.camera_status(name))
        # Home Assistant keeps the word "unknown" for itself.
        who = "value_json.person.name if value_json.person else 'stranger'"
        visitor = _state(topics.camera(name), who) | up | {"icon": "mdi:cctv", "force_update": True}
        occupancy = _state(topics.occupancy(name), "'ON' if value_json.occupied else 'OFF'")
        occupancy |= up | {"device_class": "occupancy"}
        life = "'live' if value_json.live else 'unproven' if value_json.live is none else 'flat'"
        liveness = _state(topics.liveness(name), life) | up | {"icon": "mdi:face-recognition"}
        liveness |= {"device_class": "enum", "options": ["live", "flat", "unproven"]}
        stranger = {"state_topic": topics.strangers(name), "event_types": ["stranger", "undecided"]}
        return (
            self._entity("sensor", id, name, visitor)
            | self._entity("binary_sensor", id, f"{name} occupancy", occupancy)
            | self._entity("sensor", f"{id}--live", f"{name} liveness", liveness)
            | self._entity("event", id, f"{name} stranger", stranger)
            | self._image(id, f"{name} visitor", topics.camera(name), topics.camera(name))
            | self._image(
                f"{id}--stranger", f"{name} stranger", topics.strangers(name), topics.camera(name)
            )
        )

    def _image(self, object_id: str, name: str, subject: str, retained: str) -> Messages:
        """The entity, and the blank that it starts from. `retained` is any topic that is."""
        topic = picture_of(subject)
        fields = {
            "image_topic": topic,
            "image_encoding": "b64",
            "content_type": "image/jpeg",
            # By this attribute the blueprint finds the entity, whatever it has been renamed to.
            "json_attributes_topic": retained,
            "json_attributes_template": json.dumps({"canthus_topic": topic}),
        }
        wanted = self._entity("image", object_id, name, fields) | {topic: BLANK}
        return wanted if self._settings.pictures else {}

    def _entity(
        self, component: str, object_id: str, name: str, fields: Mapping[str, object]
    ) -> Messages:
        node = self._topics.node
        config = {
            "name": name,
            "unique_id": f"{node}_{object_id}",
            **fields,
            "device": {"identifiers": [node], "name": "Canthus"},
            "origin": {"name": "Canthus"},
        }
        topic = self._topics.config(component, object_id)
        return {topic: json.dumps(config, ensure_ascii=False)} if self._settings.discovery else {}


def _state(topic: str, expression: str) -> dict[str, object]:
    template = f"{{{{ ({expression}) if value_json else None }}}}"
    return {"state_topic": topic, "value_template": template, "json_attributes_topic": topic}


def _up(*statuses: str) -> dict[str, object]:
    return {"availability": [{"topic": topic} for topic in statuses], "availability_mode": "all"}
