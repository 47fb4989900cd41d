"""MQTT against a real mosquitto, and webhooks against a real HTTP server."""

import base64
import json
import re
import subprocess
import sys

import jinja2
import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st
from store_support import add_person, prune, visit
from web_support import Cameraless, eventually

from canthus.app.bridges.topics import slug
from canthus.app.integrations import WebhookSettings, attached
from canthus.stream.journal.backups import back_up
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restoring import restore
from canthus.stream.processes.control import REMOVED, CameraHealth

NAMES = ["Zoë", "李明", "王芳", "a/b+#", "{{ 1 }}", "unknown"]


@pytest.fixture
def service(tmp_path):
    service = Cameraless(tmp_path / "gallery")
    yield service
    service.journal.close()


def sensors(retained):
    """Each person's and camera's sensor, worked out from discovery as Home Assistant does."""
    states = {}
    for topic, payload in retained.items():
        if re.fullmatch(r"homeassistant/sensor/[\w-]+/[\w-]+/config", topic, re.ASCII):
            config = json.loads(payload)
            if config.get("device_class"):
                continue
            state = retained.get(config["state_topic"])
            template = jinja2.Template(config["value_template"])
            online = all(retained.get(one["topic"]) == "online" for one in config["availability"])
            value = state and template.render(value_json=json.loads(state))
            value = None if value == "None" else value
            states[config["name"]] = value if online else "unavailable"
    return states


def numbers(heard):
    return [json.loads(one.payload)["seq"] for one in heard if one.topic == "canthus/events"]


@given(st.text(min_size=1), st.text(min_size=1))
def test_slugs_are_safe_and_distinct(one, other):
    assert re.fullmatch(r"[A-Za-z0-9_-]+", slug(one))
    assert (slug(one) == slug(other)) == (one == other)
    assert slug(slug(one)) != slug(one) or slug(one) == one


def test_discovery_events_renaming_and_forgetting(broker, service):
    journal, store = service.journal, service.journal.store
    people = {name: add_person(store, name) for name in NAMES}
    journal.append([visit()])  # from before the bridge was set up, so it is not sent
    with broker.listening() as heard, attached(service, mqtt=broker.settings):
        sent = journal.append([visit(people["李明"], "车库/+"), visit(people["Zoë"])])
        expected = dict.fromkeys(NAMES) | {"Zoë": "door", "李明": "车库/+", "door": "Zoë"}
        expected["车库/+"] = "李明"  # it was never up or down, as with posted pictures
        eventually(lambda: sensors(broker.retained()) == expected)
        eventually(lambda: numbers(heard) == [2, 3])
        events = [one.payload.decode() for one in heard if one.topic == "canthus/events"]
        assert events == [event.model_dump_json() for event in sent]
        topic = "canthus/onvif-ej/RuleEngine/Recognition/Face/&door/Canthus"
        (onvif,) = eventually(lambda: [json.loads(m.payload) for m in heard if m.topic == topic])
        assert onvif["Data"] == {"Likelihood": 0.999, "EnrollmentID": people["Zoë"].id}

        store.rename(people["Zoë"].id, "Zed")
        eventually(lambda: "Zoë" not in str(broker.retained()))
        assert sensors(broker.retained()).items() >= {"Zed": "door", "door": "Zed"}.items()
        store.forget(people["Zoë"].id)
        eventually(lambda: not re.search(f"Zed|{people['Zoë'].id}", str(broker.retained())))
        assert sensors(broker.retained())["door"] == "stranger"
    eventually(lambda: set(sensors(broker.retained()).values()) == {"unavailable"})

    store.forget(people["李明"].id)  # while the service is stopped
    service.cameras.append(CameraHealth(name="车库/+", up=True))
    with attached(service, mqtt=broker.settings):
        eventually(lambda: "李明" not in str(broker.retained()))
        assert "王芳" in sensors(broker.retained())
        # Their camera has no other arrival. Home Assistant would ignore an empty payload.
        eventually(lambda: broker.retained().get(f"canthus/cameras/{slug('车库/+')}") == "{}")
        eventually(lambda: broker.retained().get("canthus/status") == "online")  # it is said last
        assert sensors(broker.retained())["车库/+"] is None
        prune(journal, days=1e-9)
        eventually(lambda: sensors(broker.retained())["door"] is None)


def test_a_cameras_liveness_follows_its_latest_visit_and_goes_with_the_camera(broker, service):
    def state():
        retained = broker.retained()
        config = json.loads(retained["homeassistant/sensor/canthus/camera_door--live/config"])
        value = json.loads(retained[config["state_topic"]])
        return jinja2.Template(config["value_template"]).render(value_json=value)

    journal, ann = service.journal, add_person(service.journal.store, "Ann")
    service.cameras = [CameraHealth(name="door", up=True)]
    with broker.listening() as heard, attached(service, mqtt=broker.settings):
        eventually(lambda: broker.retained().get("canthus/status") == "online")
        assert state() == "None"
        journal.append([visit(ann, live=True)])
        eventually(lambda: state() == "live")
        (alert,) = eventually(lambda: [m.payload for m in heard if m.topic == "canthus/alerts"])
        assert json.loads(alert)["live"] is True
        journal.append([visit()])
        eventually(lambda: state() == "unproven")
        journal.append([visit(type="departed", live=False, reason="flat")])
        eventually(lambda: state() == "flat")
    with attached(service, mqtt=broker.settings):
        eventually(lambda: broker.retained().get("canthus/status") == "online")
        assert state() == "flat"
        service.cameras = []
        journal.append([visit(type="camera_down", track=None, detail=REMOVED)])
        eventually(lambda: not any("door" in topic for topic in broker.retained()))
    with attached(service, mqtt=broker.settings):
        eventually(lambda: broker.retained().get("canthus/status") == "online")
        assert not any("door" in topic for topic in broker.retained())


def test_nothing_is_lost_while_the_broker_or_the_service_is_away(broker, service, endpoint):
    journal, hooks = service.journal, [WebhookSettings(url=endpoint.url)]
    with broker.listening("recorder") as heard:
        with attached(service, mqtt=broker.settings, webhooks=hooks):
            journal.append([visit()])
            eventually(lambda: journal.positions()["mqtt"] == 1)
            broker.stop()
            journal.append([visit(), visit()])
            eventually(lambda: len(endpoint.accepted) == 3)  # the webhook is not held up
            broker.start()
            eventually(lambda: journal.positions()["mqtt"] == 3)
        journal.append(visit() for _ in range(120))
        with attached(service, mqtt=broker.settings):
            eventually(lambda: 123 in numbers(heard))
    assert list(dict.fromkeys(numbers(heard))) == list(range(1, 124))


def test_a_forgotten_sensor_loses_its_discovery_before_its_state(broker, service):
    store = service.journal.store
    people = [add_person(store, name) for name in NAMES]

    def assert_cleared_in_order(ids):
        eventually(lambda: not any(id in str(broker.retained()) for id in ids))
        eventually(lambda: sum(not m.payload for m in heard) == 5 * len(ids))
        for id in ids:
            emptied = [m.topic.split("/")[0] for m in heard if id in m.topic and not m.payload]
            assert emptied == 3 * ["homeassistant"] + 2 * ["canthus"]
        heard.clear()

    with broker.listening() as heard:
        with attached(service, mqtt=broker.settings):
            eventually(lambda: sensors(broker.retained()).keys() >= set(NAMES))
            store.forget(*(ids := [person.id for person in people[:3]]))
            assert_cleared_in_order(ids)
        store.forget(*(ids := [person.id for person in people[3:]]))
        with attached(service, mqtt=broker.settings):
            assert_cleared_in_order(ids)


def test_a_changed_prefix_leaves_nothing_behind_and_spares_other_services(
    broker, service, tmp_path
):
    def run(service, **prefixes):
        with attached(service, mqtt=broker.settings.model_copy(update=prefixes)):
            pass  # a stop waits for the broker to be brought up to date
        return broker.retained()

    neighbour = Cameraless(tmp_path / "neighbour")
    with neighbour.journal:
        add_person(neighbour.journal.store, "Neighbour")
        theirs = run(neighbour, prefix="next-door")
    zoe = add_person(service.journal.store, "Zoë")
    service.journal.append([visit(zoe)])
    assert "Zoë" in run(service, prefix="home/faces")["home/faces/cameras/door"]
    service.journal.store.forget(zoe.id)
    add_person(service.journal.store, "Bo")
    retained = run(service, discovery_prefix="ha")
    assert not re.search(f"Zoë|{zoe.id}|faces", str(retained))
    retained = run(service)
    assert not any(topic.startswith("ha/") for topic in retained) and "Bo" in sensors(retained)
    assert retained.items() >= theirs.items()


def test_a_stop_sends_what_is_left_to_the_broker(broker, service):
    with broker.listening() as heard:
        with attached(service, mqtt=broker.settings):
            service.journal.append(visit() for _ in range(3))
        eventually(lambda: numbers(heard) == [1, 2, 3])


def test_the_last_will_tells_of_a_killed_service(broker, tmp_path):
    script = f"""
import sys, time; sys.path[:0] = {sys.path!r}
from web_support import Cameraless
from canthus.app.integrations import *
settings = MqttSettings(host="127.0.0.1", port={broker.port})
with attached(Cameraless({str(tmp_path)!r}), mqtt=settings):
    time.sleep(100)"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        try:
            eventually(lambda: broker.retained().get("canthus/status") == "online")
        finally:
            process.kill()
    eventually(lambda: broker.retained()["canthus/status"] == "offline")


def test_a_password_is_used_and_never_logged(
    broker, service, program, tmp_path, monkeypatch, caplog
):
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "me", "right"], check=True
    )
    broker.stop()
    broker.start(f"password_file {tmp_path / 'users'}")
    settings = broker.settings.model_copy(update={"username": "me", "password_env": "PASSWORD"})
    monkeypatch.setenv("PASSWORD", "mistyped")
    with attached(service, mqtt=settings):
        service.journal.append([visit()])
        eventually(lambda: "Not authorized" in caplog.text)
    assert "mistyped" not in caplog.text
    monkeypatch.setenv("PASSWORD", "right")
    with attached(service, mqtt=settings):
        eventually(lambda: service.journal.positions()["mqtt"] == 1)


def test_restored_events_ring_no_doorbell(service, endpoint, tmp_path):
    with Journal(tmp_path / "old") as old:
        old.append([visit(), visit()])
    back_up(tmp_path / "old", tmp_path / "backup.zip")
    with attached(service, webhooks=[WebhookSettings(url=endpoint.url)]):
        assert restore(service.gallery, tmp_path / "backup.zip").events == 2
        service.journal.append([visit()])
        eventually(lambda: endpoint.accepted)
    assert [json.loads(body)["seq"] for body, _ in endpoint.accepted] == [3]


def test_webhooks_are_signed_filtered_and_retried_in_order(service, endpoint, caplog):
    journal, store = service.journal, service.journal.store
    zoe, leaver = add_person(store, "Zoë"), add_person(store, "Leaver")
    endpoint.status = 503
    with attached(service, webhooks=[WebhookSettings(url=endpoint.url, types=["identified"])]):
        journal.append([visit(zoe), visit(), visit(leaver), visit(zoe)])
        eventually(lambda: len(endpoint.refused) > 1)
        store.forget(leaver.id)
        endpoint.status = 204
        eventually(lambda: len(endpoint.accepted) == 2)
    secret = service.gallery / "webhook.secret"
    assert secret.stat().st_mode & 0o077 == 0
    verifier = standardwebhooks.Webhook(secret.read_text().strip())
    assert [verifier.verify(*request)["seq"] for request in endpoint.accepted] == [1, 4]
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(base64.b64encode(b"another").decode()).verify(
            *endpoint.accepted[0]
        )
    assert "answered 503" in caplog.text and "private-path" not in caplog.text
