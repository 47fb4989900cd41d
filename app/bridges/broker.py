"""One connection to an MQTT broker, on which publishing waits for the broker's word."""

import queue
import ssl
import time
from collections.abc import Iterable

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.topics import OFFLINE, Message, Messages, Topics

ANSWER_WAIT_S = 10.0
KEEPALIVE_S = 20
_QUIET_S = 0.2
"""MQTT does not mark the last retained message, so this long a silence is taken for the end."""


class Connection:
    """It never reconnects: the client would resend old messages, which may name the forgotten."""

    def __init__(
        self,
        settings: MqttSettings,
        topics: Topics,
        password: str | None,
        tls: ssl.SSLContext | None,
    ) -> None:
        self._status = topics.status
        self._retained: queue.SimpleQueue[MQTTMessage] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, f"canthus-{topics.node}", reconnect_on_failure=False
        )
        client.on_connect = lambda _client, _data, _flags, reason, _extras: self._answers.put(
            reason
        )
        client.on_subscribe = client.on_unsubscribe = lambda *_: self._answers.put(None)
        client.on_message = lambda _client, _data, message: self._note(message)
        client.will_set(topics.status, OFFLINE, qos=1, retain=True)
        if settings.username:
            client.username_pw_set(settings.username, password)
        if tls:
            client.tls_set_context(tls)
        client.connect(settings.host, settings.port or (8883 if tls else 1883), KEEPALIVE_S)
        client.loop_start()
        try:
            if (answer := self._answer()) != "Success":
                raise ConnectionError(f"the broker did not let us in ({answer})")
        except OSError:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return self._client.is_connected()

    def publish(self, messages: Iterable[Message]) -> None:
        """Send them in order."""
        sent = [self._client.publish(topic, text, 1, retain) for topic, text, retain in messages]
        for message in sent:
            deadline = time.monotonic() + ANSWER_WAIT_S
            try:
                while not message.is_published():
                    if not self.alive or time.monotonic() > deadline:
                        raise ConnectionError("the broker stopped answering")
                    message.wait_for_publish(0.1)
            except RuntimeError, ValueError:
                raise ConnectionError("the connection to the broker was lost") from None

    def retained(self, patterns: list[str]) -> Messages:
        """What the broker holds under these patterns."""
        self._client.subscribe([(pattern, 0) for pattern in patterns])
        self._answer()
        count = -1
        while count < (count := self._retained.qsize()):
            time.sleep(_QUIET_S)
        self._client.unsubscribe(patterns)
        self._answer()
        messages = [self._retained.get() for _ in range(self._retained.qsize())]
        return {message.topic: message.payload.decode(errors="replace") for message in messages}

    def close(self) -> None:
        self._client.publish(self._status, OFFLINE, retain=True)  # a clean goodbye cancels the will
        self._client.disconnect()
        self._client.loop_stop()

    def _answer(self) -> object:
        try:
            return self._answers.get(timeout=ANSWER_WAIT_S)
        except queue.Empty:
            raise ConnectionError("the broker does not answer") from None

    def _note(self, message: MQTTMessage) -> None:
        if message.retain:
            self._retained.put(message)
