"""Home Assistant core in a process of its own, watched from outside."""

import json
import shutil
import signal
from pathlib import Path

import httpx
from service_support import Running
from web_support import free_port

MAIN = Path(__file__).with_name("home_assistant_main.py")


class HomeAssistant:
    def __init__(self, python, folder, blueprint, broker_port, automations):
        self._program, self._arguments = [python, "-I", MAIN], (folder, broker_port)
        self._port, self._earlier = free_port(), []
        (blueprints := folder / "blueprints/automation").mkdir(parents=True)
        shutil.copy(blueprint, blueprints)
        settings = {
            "homeassistant": {"time_zone": "Europe/Paris", "country": "FR"},
            "http": {"server_host": "127.0.0.1", "server_port": self._port},
            "automation": [{"id": str(n), **one} for n, one in enumerate(automations)],
        }
        (folder / "configuration.yaml").write_text(json.dumps(settings))

    def __enter__(self):
        self._running = Running(*self._arguments, program=self._program)
        return self

    def __exit__(self, kind, *rest):
        self._running.__exit__(kind, *rest)
        # A fixture is not told of its test's failure, and pytest shows this only after one.
        said = [*self._running.notes, *self.said("warning"), *self.said("notification")]
        print(*said, *self.states().items(), sep="\n")

    def restart(self):
        assert self._running.finish(signal.SIGTERM) == 0
        self._earlier += [*self._running.events, {"type": "stopped"}]
        self.__enter__()

    def until(self, condition):
        return self._running.until(condition)

    def said(self, kind):
        return [line for line in [*self._earlier, *self._running.events] if line["type"] == kind]

    def states(self):
        """Each entity's state and attributes, in the process that is running now."""
        changes = (line for line in list(self._running.events) if line["type"] == "state")
        latest = {change["entity"]: change["now"] for change in changes}
        return {entity: now for entity, now in latest.items() if now}

    def state(self, entity):
        return self.states().get(entity, {}).get("state")

    def history(self, entity):
        changes = (line for line in self.said("state") if line["entity"] == entity)
        return [change["now"]["state"] for change in changes if change["now"]]

    def notifications(self, phone):
        return [line for line in self.said("notification") if line["phone"] == phone]

    def fetch(self, path):
        """As a phone does, with no login."""
        answer = httpx.get(f"http://127.0.0.1:{self._port}{path}", trust_env=False, timeout=60)
        return answer.raise_for_status().content
