"""A real mosquitto, which keeps what it retains across its restarts."""

import os
import pwd
import socket
import subprocess
import threading
from contextlib import contextmanager

from paho.mqtt.client import CallbackAPIVersion, Client
from web_support import eventually, free_port

from canthus.app.integrations import MqttSettings


class Broker:
    def __init__(self, program, folder):
        self.port, self._program, self._config = free_port(), program, folder / "mosquitto.conf"
        self.settings = MqttSettings(host="127.0.0.1", port=self.port, onvif=True)
        self._lines = [
            f"user {pwd.getpwuid(os.getuid()).pw_name}",
            f"listener {self.port} 127.0.0.1",
            "persistence true",
            f"persistence_location {folder}/",
        ]

    def start(self, access="allow_anonymous true"):
        self._config.write_text("\n".join([*self._lines, access, ""]))
        command = [self._program, "-c", self._config]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        eventually(self._is_listening)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextmanager
    def listening(self, session=""):
        """Yields the list of messages so far, starting with all the retained ones."""
        heard, caught_up = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
        client.on_message = lambda _client, _data, message: heard.append(message)
        client.on_unsubscribe = lambda *_: caught_up.set()
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1 if session else 0)
        client.unsubscribe("nothing")  # its answer comes after the retained messages
        client.loop_start()
        try:
            assert caught_up.wait(60)
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        with self.listening() as heard:
            return {message.topic: message.payload.decode() for message in heard if message.retain}
