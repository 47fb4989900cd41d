"""Real Home Assistant core, mosquitto, RTSP and `canthus run`, on synthetic people."""

import base64
import io
import signal
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import groupby

import httpx
import numpy as np
import pytest
import yaml
from camera_support import PASSWORD
from home_assistant_support import HomeAssistant
from PIL import Image
from service_support import Running, names
from stage_support import write_standing
from web_support import KEY, free_port

from canthus.app.bridges.images import BLANK
from canthus.app.synthetic.camera import Pose, Shot

DOOR, OCCUPANCY = "sensor.canthus_door", "binary_sensor.canthus_door_occupancy"
STRANGER, PICTURE = "event.canthus_door_stranger", "image.canthus_door_visitor"
DECIDED = ["arrival", "stranger"]  # whether a verdict takes over 2 s depends on the machine's load
BLUEPRINT_INPUTS = [
    {"notify_action": "notify.every", "kinds": DECIDED, "cooldown": 0},
    {"notify_action": "notify.calm", "kinds": DECIDED, "cooldown": 3600},
    {"notify_action": "notify.choosy", "kinds": ["arrival"], "people": ["Synthetic 3"]},
    {"notify_action": "notify.choosy", "cameras": ["gate"]},
    {"notify_action": "notify.default"},
]
EXPECTED_WARNINGS = ("zlib_ng", "Error returned from MQTT server")


def documented_automation(checkout):
    """The page's own trigger, for everyone's arrivals."""
    page = (checkout / "docs/home-assistant.md").read_text(encoding="utf-8")
    automation = yaml.safe_load(page.split("```yaml")[1].split("```")[0])
    (trigger,) = automation["triggers"]
    trigger["entity_id"] = [trigger["entity_id"].replace("alice", f"synthetic_{n}") for n in "123"]
    return automation | {"actions": [{"action": "notify.own"}]}


@pytest.fixture
def home(checkout, broker, tmp_path):
    if not (python := checkout / "build/home-assistant/bin/python").exists():
        pytest.skip("needs Home Assistant; .ci/home-assistant installs it")
    blueprint = checkout / "deploy/home-assistant/notify.yaml"
    automations = [
        {"use_blueprint": {"path": blueprint.name, "input": i}} for i in BLUEPRINT_INPUTS
    ]
    automations.append(documented_automation(checkout))
    with HomeAssistant(python, tmp_path / "home", blueprint, broker.port, automations) as home:
        yield home


@pytest.fixture
def side_on_video(tmp_path):
    """A stranger who stands too far off and too far turned for a verdict."""
    return write_standing(tmp_path / "side-on.mp4", {9: Shot((320, 140), 24, Pose(55, 0))})


class Site:
    """`canthus run`, with one camera whose scene the test chooses."""

    def __init__(self, stack, gallery, media_server, broker, config):
        self._stack, self._config, self.show = stack, config, media_server.show
        address = f"127.0.0.1:{free_port()}"
        config.write_text(
            f'gallery = "{gallery}"\nhttp = "{address}"\n'
            f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\npictures = true\n'
            f'[[cameras]]\nname = "door"\naddress = "{media_server.url(password=None)}"\n'
            'username = "cam"\npassword_env = "PW"\n'
        )
        api = f"http://{address}/api/v1"
        self.api = httpx.Client(base_url=api, headers={"x-api-key": KEY}, timeout=60)
        stack.enter_context(self.api)

    def start(self):
        secrets = {"PW": PASSWORD, "CANTHUS_API_KEY": KEY}
        command = Running("run", "--config", self._config, env=secrets)
        self.service = self._stack.enter_context(command)
        self._stack.callback(lambda: print(*command.notes, sep="\n"))


@pytest.fixture
def site(enrolled, media_server, broker, tmp_path):
    with ExitStack() as stack:
        yield Site(stack, enrolled, media_server, broker, tmp_path / "canthus.toml")


def messages(home, phone):
    return [one["message"] for one in home.notifications(phone)]


def picture_in(home, notification):
    jpeg = home.fetch(notification["data"]["image"])
    assert np.asarray(Image.open(io.BytesIO(jpeg))).std() > 10  # and so not the blank
    return jpeg


def is_showing_both(home):
    now = home.states().get(OCCUPANCY, {"state": None, "attributes": {}})
    counts = [now["attributes"].get(key) for key in ("people", "strangers")]
    is_up = home.state(DOOR) in ("Synthetic 1", "stranger")
    return is_up and now["state"] == "on" and counts == [["Synthetic 1"], 1]


def check_someone_undecided(home, site, video):
    site.show(video)
    home.until(lambda: home.notifications("default") and home.state(OCCUPANCY) == "on")
    assert messages(home, "default") == ["Someone is at door"]
    assert picture_in(home, *home.notifications("default"))
    home.until(lambda: home.states()[STRANGER]["attributes"]["event_type"] == "undecided")
    assert not any(event["track"] for event in site.service.events)  # so they are still there


def check_restarts(home, site, broker):
    """Two people stand at the door throughout."""

    def restart_canthus():
        assert site.service.finish(signal.SIGTERM) == 0
        home.until(lambda: home.state(DOOR) == "unavailable")
        site.start()

    def restart_broker():
        broker.stop()
        home.until(lambda: home.state(DOOR) == "unavailable")
        broker.start()

    rung = {
        entity: home.state(entity) for entity in (STRANGER, "event.canthus_synthetic_1_arrival")
    }
    for restart in (restart_canthus, restart_broker, home.restart):
        seen = len(home.history(DOOR))
        restart()
        home.until(lambda: is_showing_both(home))
        away = [key for key, _ in groupby(s == "unavailable" for s in home.history(DOOR)[seen:])]
        assert away[-1:] == [False] and away.count(True) == 1, home.history(DOOR)[seen:]
        home.until(lambda: all(home.state(e) not in (None, "unavailable") for e in rung))
        assert {entity: home.state(entity) for entity in rung} == rung


def check_a_correction_and_its_undoing(home, site):
    track = site.service.expect("unknown")["track"]
    site.service.expect("departed", track=track)
    seen, where = "sensor.canthus_synthetic_2_last_seen", "sensor.canthus_synthetic_2"
    gran = next(one for one in site.api.get("/people").json() if one["name"] == "Synthetic 2")
    assert home.state(seen) == home.state(where) == "unknown"
    said = {"id": gran["id"], "confirm": True}
    site.api.post(f"/visits/{track}/person", json=said).raise_for_status()
    home.until(lambda: home.state(where) == "door" and home.state(seen) != "unknown")
    home.until(lambda: all(home.states()[e]["attributes"].get("corrected") for e in (seen, where)))
    site.api.delete(f"/visits/{track}/person").raise_for_status()
    home.until(lambda: home.state(seen) == home.state(where) == "unknown")


def check_forgetting(home, site, broker, visit):
    """The last visitor, whose picture is the one that is showing."""
    person, slug = visit["person"], visit["person"]["name"].lower().replace(" ", "_")
    last_seen = datetime.fromisoformat(home.state(f"sensor.canthus_{slug}_last_seen"))
    assert abs(last_seen - datetime.now(UTC)) < timedelta(minutes=2)
    assert shown_picture(home) == picture_in(home, home.notifications("every")[-1])

    def traces():
        everything = str([home.states(), broker.retained()])
        return [word for word in (*person.values(), slug) if word in everything]

    assert len(traces()) == 3
    site.api.delete(f"/people/{person['id']}").raise_for_status()
    home.until(lambda: not traces() and shown_picture(home) == base64.b64decode(BLANK))


def shown_picture(home):
    return home.fetch(home.states()[PICTURE]["attributes"]["entity_picture"])


def test_one_notification_for_each_arrival_none_at_a_restart_and_no_trace_of_the_forgotten(
    home, site, broker, cast, standing_video, side_on_video, blank_video
):
    site.show(blank_video)
    site.start()
    walkers = cast.video(2, 3)
    home.until(lambda: home.said("started") and home.state(OCCUPANCY) == "off")
    check_someone_undecided(home, site, side_on_video)

    site.show(standing_video)
    first = ["A stranger is at door", "Synthetic 1 is at door"]
    phones = ("every", "calm", "default")
    home.until(lambda: all(set(first) <= set(messages(home, phone)) for phone in phones))
    home.until(lambda: is_showing_both(home))
    assert sorted(messages(home, "every")) == first
    assert len({picture_in(home, one) for one in home.notifications("every")}) == 2
    told = home.said("notification")
    check_restarts(home, site, broker)
    assert home.said("notification") == told
    site.show(blank_video)
    check_a_correction_and_its_undoing(home, site)
    home.until(lambda: home.state(OCCUPANCY) == "off")

    since = site.service.last_seq

    def arrivals():
        kinds = ("identified", "unknown")
        return [e for e in site.service.events if e["seq"] > since and e["type"] in kinds]

    site.show(walkers)
    home.until(lambda: len(names(arrivals())) >= 3)  # so one of the two has come twice
    site.show(blank_video)
    home.until(lambda: site.api.get("/cameras").json()[0]["width"] == 320)  # the blank one's
    home.until(lambda: home.state(OCCUPANCY) == "off")
    tags = [f"canthus-{event['track']}" for event in arrivals()]
    home.until(lambda: tags[-1] in str(home.notifications("every")))

    # These came after whatever the restarts and the correction could have raised.
    assert [one["data"]["tag"] for one in home.notifications("every")[2:]] == tags
    assert messages(home, "every")[2:] == [f"{name} is at door" for name in names(arrivals())]
    assert sorted(messages(home, "calm")) == [
        *first,
        *(f"Synthetic {n} is at door" for n in (2, 3)),
    ]
    assert messages(home, "choosy") == ["Synthetic 3 is at door"]
    assert all(picture_in(home, one) for one in home.notifications("every")[2:])

    check_forgetting(home, site, broker, arrivals()[-1])
    assert len(home.notifications("own")) == 1 + len(tags)
    warnings = [one["text"] for one in home.said("warning")]
    assert [text for text in warnings if not text.startswith(EXPECTED_WARNINGS)] == []
