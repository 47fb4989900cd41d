"""The files of deploy/ pass their validators, and their commands work when run directly."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import yaml
from camera_support import free_port, wait_until
from paho.mqtt.client import CallbackAPIVersion, Client

from canthus.app.settings import Settings, read_settings
from canthus.stream.capture.cameras import Camera
from canthus.stream.journal.journal import Journal

BIN = Path(sys.executable).parent
PASSWORDS = {f"{name}_PASSWORD": f"{name} p$ss w0rd" for name in ("DOOR", "HALL", "MQTT")}


class StandIn(ExitStack):
    """This machine as the deployment's: its paths in one folder, and its hosts on loopback."""

    def __init__(self, root, gallery, video):
        super().__init__()
        self.root, self._video, self._processes = root, video, []
        self.ports = {port: free_port() for port in ("7741", "8080", "1883")}
        self.gallery = shutil.copytree(gallery, root / "var/lib/canthus/gallery")
        (root / "tmp").mkdir()

    def local(self, text):
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda m: str(self.ports[m[0]]), text)
        paths = "/etc/canthus|/keys|/var/lib/canthus|/tmp/passwords|/mosquitto/config"
        text = re.sub(rf"(?<![\w/])({paths})", rf"{self.root}\1", text)
        text = re.sub(r"rtsp://\w+\.example/stream", str(self._video), text)
        hosts = r'0\.0\.0\.0|(?<=//)(canthus-)?classifier(?=:)|(?<=host = ")mosquitto'
        return re.sub(hosts, "127.0.0.1", text).replace("/opt/canthus/bin", str(BIN))

    def put(self, path, text):
        target = Path(self.local(path))
        assert target.is_relative_to(self.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(self.local(text))
        assert not re.search(r"^[^#].*\.example", target.read_text(), re.M)

    def _arguments(self, command, variables):
        # The tests' compiled code is warm, and nothing may be fetched.
        kept = {k: self.local(v) for k, v in variables.items() if not re.search("NUMBA|MODELS", k)}
        path = os.pathsep.join(
            [str(BIN), str(Path(__file__).parents[2] / "deploy"), os.environ["PATH"]]
        )
        return {
            "args": [self.local(word) for word in command],
            "env": {**os.environ, **kept, "PATH": path},
        }

    def run(self, command, variables):
        return subprocess.run(**self._arguments(command, variables)).returncode

    def start(self, command, variables):
        process = subprocess.Popen(**self._arguments(command, variables), stdout=subprocess.PIPE)
        self._processes.append(self.enter_context(process))
        self.callback(process.terminate)

    def wait_until(self, condition):
        def alive_and_done():
            assert [process.poll() for process in self._processes] == [None] * len(self._processes)
            return condition()

        return wait_until(alive_and_done, 200)

    def wait_for_arrivals(self, cameras):
        def named():
            events = journal.read(0, 1000)
            return {e.camera for e in events if e.person and e.person.name == "Synthetic 1"}

        with Journal(self.gallery) as journal:
            self.wait_until(lambda: named() == cameras)

    def stop(self):
        """SIGTERM ends each cleanly. Returns all that they printed."""
        for process in self._processes:
            process.terminate()
        printed = b"".join(process.communicate(timeout=60)[0] for process in self._processes)
        assert {process.returncode for process in self._processes} == {0}
        return printed


@pytest.fixture
def machine(tmp_path, enrolled, cast):
    with StandIn(tmp_path / "root", enrolled, cast.video(1, 9)) as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def deploy(checkout):
    return checkout / "deploy"


@pytest.fixture(scope="module")
def image(deploy):
    """The last word of each instruction in the Dockerfile's final stage."""
    stage = (deploy / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
    image = dict(re.findall(r"^([A-Z]+) (.*)$", stage, re.M))
    image["ENV"] = dict(pair.split("=") for pair in image["ENV"].split())
    return image | {name: json.loads(image[name]) for name in ("ENTRYPOINT", "CMD")}


@pytest.fixture(scope="module")
def compose(deploy, program):
    command = [program("docker-compose"), "--file", deploy / "compose/compose.yaml", "config"]
    done = subprocess.run(
        [*command, "--format=json"], env=os.environ | PASSWORDS, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))["services"]


def test_the_annotated_settings_read_with_every_line_switched_on(deploy, tmp_path):
    assert read_settings(deploy / "canthus.toml").options == Settings().options
    everything = tmp_path / "canthus.toml"
    everything.write_text(
        re.sub(r"^#(?=\S)", "", (deploy / "canthus.toml").read_text(), flags=re.M)
    )
    assert read_settings(everything).mqtt.username == "canthus"
    shown = tomllib.loads(everything.read_text())
    for_experiments = {"embedding", "svm", "evidence", "stuck_after_s"}
    assert shown.keys() == set(Settings.model_fields) - for_experiments
    alternatives = {"password_file", "certificate_file", "stored_password"}
    assert set().union(*shown["cameras"]) == set(Camera.model_fields) - alternatives


def test_the_image_is_not_root_and_its_own_command_serves(image, machine):
    assert image["USER"] == "10001:10001"
    machine.start(image["ENTRYPOINT"] + image["CMD"], image["ENV"])
    machine.wait_until(lambda: _answers(machine.local("http://127.0.0.1:8080/healthz")))
    assert machine.stop() == b""


def _answers(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
        return True


def test_compose_asks_for_its_passwords_and_opens_no_port_to_the_network(deploy, compose, program):
    command = [program("docker-compose"), "--file", deploy / "compose/compose.yaml", "config"]
    unset = subprocess.run(command, capture_output=True, text=True)
    assert unset.returncode != 0
    assert "set it in .env" in unset.stderr
    ports = [port for service in compose.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_compose_brings_an_arrival_to_the_broker(compose, image, machine, program):
    program("mosquitto")
    for service in compose.values():
        for mount in service["volumes"]:
            if mount["type"] == "bind":
                # As root, mosquitto would become a user who cannot enter the test's folder.
                stay = "user root\n" * (mount["target"].endswith(".conf") and os.getuid() == 0)
                machine.put(mount["target"], Path(mount["source"]).read_text() + stay)

    def invocation(service):
        command = (service["entrypoint"] or image["ENTRYPOINT"]) + (service["command"] or [])
        return command, image["ENV"] | service.get("environment", {})

    assert machine.run(*invocation(compose["keys"])) == 0
    for name in compose.keys() - {"keys"}:
        machine.start(*invocation(compose[name]))
    machine.wait_for_arrivals({"door", "hall"})
    assert machine.run(compose["classifier"]["healthcheck"]["test"][1:], {}) == 0

    heard, client = [], Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set("canthus", PASSWORDS["MQTT_PASSWORD"])
    client.on_connect = lambda *_: client.subscribe("canthus/people/+")
    client.on_message = lambda _, __, message: heard.append(message.payload)
    client.connect("127.0.0.1", machine.ports["1883"])
    machine.wait_until(lambda: client.loop(0.1) == 0 and b"Synthetic 1" in b"".join(heard))
    client.disconnect()
    assert machine.stop() == b""


def test_kubernetes_accepts_the_manifests_and_would_refuse_a_misspelling(deploy, tmp_path):
    wrong = tmp_path / "wrong.yaml"
    wrong.write_text((deploy / "kubernetes.yaml").read_text().replace("startupProbe", "startProbe"))
    right, misspelt = (
        subprocess.run(
            [BIN / "kubernetes-validate", "--strict", path], capture_output=True, text=True
        )
        for path in (deploy / "kubernetes.yaml", wrong)
    )
    assert (right.returncode, right.stdout.count("passed")) == (0, 5), right.stdout
    assert misspelt.returncode != 0


def test_the_pods_find_each_other_with_the_keys_of_their_secrets(deploy, image, machine):
    objects = {o["kind"]: o for o in yaml.safe_load_all((deploy / "kubernetes.yaml").read_text())}
    machine.put("/etc/canthus/canthus.toml", objects["ConfigMap"]["data"]["canthus.toml"])
    assert machine.run(["make-keys.sh", "/keys"], {}) == 0
    pods = [objects[kind]["spec"]["template"] for kind in ("StatefulSet", "Deployment")]
    assert objects["Service"]["spec"]["selector"].items() <= pods[0]["metadata"]["labels"].items()
    classifier, worker = (pod["spec"]["containers"][0] for pod in pods)
    for container in (classifier, worker):
        secrets = {variable["name"]: "a secret of some length" for variable in container["env"]}
        machine.start(image["ENTRYPOINT"] + container["args"], image["ENV"] | secrets)
    machine.wait_for_arrivals({"door"})
    ports = {port["name"]: port["containerPort"] for port in classifier["ports"]}
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        ask = classifier[probe]["httpGet"]
        assert _answers(machine.local(f"http://127.0.0.1:{ports[ask['port']]}{ask['path']}"))
    assert machine.stop() == b""
    # /healthz fails on a full disk, while events are held in memory and workers must get through.
    assert {classifier[p]["httpGet"]["path"] for p in ("startupProbe", "livenessProbe")} == {
        "/livez"
    }
    assert objects["Service"]["spec"]["publishNotReadyAddresses"]


def test_systemd_accepts_the_unit_and_finds_it_confined(deploy, tmp_path, program):
    unit = (deploy / "systemd/canthus@.service").read_text()
    installed = tmp_path / "canthus@run.service"
    installed.write_text(unit.replace("/opt/canthus/bin", str(BIN)))
    analyze = program("systemd-analyze")
    verified = subprocess.run([analyze, "verify", installed], capture_output=True, text=True)
    assert verified.returncode == 0, verified.stderr
    assert "canthus" not in verified.stderr  # a misspelt setting is only warned of
    security = [analyze, "security", "--offline=true", "--threshold=20", installed]
    assert subprocess.run(security, capture_output=True).returncode == 0


def test_the_unit_runs_the_annotated_settings(deploy, machine):
    lines = re.findall(r"^(\w+)=(.*)$", (deploy / "systemd/canthus@.service").read_text(), re.M)
    variables = dict(
        p.split("=") for key, text in lines if key == "Environment" for p in text.split()
    )
    machine.put("/etc/canthus/canthus.toml", (deploy / "canthus.toml").read_text())
    machine.start(shlex.split(dict(lines)["ExecStart"].replace("%i", "run")), variables | PASSWORDS)
    machine.wait_for_arrivals({"door"})
    machine.stop()
    assert dict(lines)["StandardOutput"] == "null"
