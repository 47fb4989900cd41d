"""Alerts, occupancy, last-seen times and pictures, against a real mosquitto."""

import base64
import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from store_support import add_person, visit
from visit_support import stay
from web_support import Cameraless, eventually, free_port

from canthus.app.bridges import alerts
from canthus.app.bridges.images import BLANK
from canthus.app.integrations import WebhookSettings, attached
from canthus.gallery.store.merging import merge
from canthus.stream.events import EventPerson
from canthus.stream.journal import corrections
from canthus.stream.notices import Notice
from canthus.stream.pictures.snapshots import Snapshot
from canthus.stream.processes.control import CameraHealth


@pytest.fixture
def service(tmp_path):
    service = Cameraless(tmp_path / "gallery")
    with service.journal:
        service.ann, service.bo = (add_person(service.journal.store, n) for n in ("Ann", "Bo"))
        yield service


@contextmanager
def bridged(broker, service, **more):
    """Yields what the broker passes on, once Canthus is online."""
    mqtt = broker.settings.model_copy(update={"pictures": more.pop("pictures", False)})
    with broker.listening() as heard, attached(service, mqtt=mqtt, **more):
        eventually(lambda: b"online" in payloads(heard, "canthus/status"))
        yield heard


def payloads(heard, topic):
    return [one.payload for one in heard if one.topic == topic]


def raised(heard):
    return [json.loads(text) for text in payloads(heard, "canthus/alerts")]


def held(broker, topic):
    return json.loads(broker.retained().get(f"canthus/{topic}", "{}"))


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def undecided(track, camera="door"):
    return Notice(kind="undecided", track=track, camera=camera, time=ago(0))


def camera(state, seconds_ago):
    return visit(type=f"camera_{state}", track=None, time=ago(seconds_ago))


def photograph(service, event):
    jpeg = b"the picture of " + event.track.encode()
    snapshot = Snapshot(jpeg=jpeg, points_px=[(0, 0)] * 5, yaw_deg=0, worth=1)
    service.pictures.keep(event.track, [snapshot], event.person and event.person.id)
    return jpeg


def test_someone_undecided_is_told_of_and_counted_while_they_are_there(broker, service):
    def occupancy():
        return tuple(held(broker, "cameras/door/occupancy").values())

    service.cameras = [CameraHealth(name="door", up=True, tracks=1)]
    with bridged(broker, service) as heard:
        assert occupancy() == (False, [], 0, 0)
        service.notices.tell(undecided("first"))
        eventually(lambda: occupancy() == (True, [], 0, 1) and raised(heard))
        verdict, departure = stay(service.ann, ago(0), 1, track="first")
        service.journal.append([verdict])
        eventually(lambda: occupancy() == (True, ["Ann"], 0, 0))
        service.journal.append([departure])
        eventually(lambda: occupancy() == (False, [], 0, 0))
        service.notices.tell(undecided("first"))  # overtaken by its events
        service.notices.tell(undecided("second"))
        eventually(lambda: occupancy() == (True, [], 0, 1))
        service.cameras = [CameraHealth(name="door", up=True)]  # gone, with no event
        eventually(lambda: occupancy() == (False, [], 0, 0))
        service.journal.append([visit(service.bo), visit(service.ann), visit(service.ann, "hall")])
        eventually(lambda: len(raised(heard)) == 6)
    told = [(one["event_type"], one["quiet_s"] is None) for one in raised(heard)]
    # Ann was the first to be undecided, so the second is news. Only her return to the door is not.
    assert told[:3] == [("undecided", True), ("arrival", True), ("undecided", True)]
    assert told[3:] == [("arrival", True), ("arrival", False), ("arrival", True)]
    assert len(payloads(heard, "canthus/cameras/door/strangers")) == 2
    arrivals = payloads(heard, f"canthus/people/{service.ann.id}/arrivals")
    assert len(arrivals) == 3 and not any(b"Ann" in text for text in arrivals)


def test_what_an_outage_held_up_is_sent_and_raises_no_alert(broker, service, monkeypatch):
    journal = service.journal
    with bridged(broker, service):
        pass
    journal.append([visit(service.ann)])
    with bridged(broker, service) as heard:
        journal.append([visit(service.bo, time=ago(3600))])  # from a worker whose clock is slow
        eventually(lambda: raised(heard))
    assert len(payloads(heard, "canthus/events")) == 2
    assert [one["person"]["name"] for one in raised(heard)] == ["Bo"]

    waiting = alerts.Alerts(journal)
    (event,) = journal.append([visit()])
    waiting.hear(undecided("late"))
    waiting.age()
    assert waiting.of(event) and not waiting.of(event.model_copy(update={"corrected": True}))
    monkeypatch.setattr(alerts, "FRESH_S", 0)
    waiting.age()
    assert not waiting.of(event) and not list(waiting.of_the_undecided())


@pytest.mark.parametrize(
    ("before", "left_s", "down_s", "up_s", "after", "is_news"),
    [
        ("ann", 25, 20, 2, "ann", False),
        (None, 25, 20, 2, None, False),
        ("ann", 25, 20, 2, "bo", True),
        ("ann", 25, 20, 2, None, True),
        ("ann", 60, 20, 2, "ann", True),  # she had left before the restart
        ("ann", 25, 20, 15, "ann", True),  # the camera came back without her
        ("ann", 605, 600, 2, "ann", True),  # it was down for long
    ],
)
def test_whoever_stood_there_through_a_restart_has_not_arrived(
    service, before, left_s, down_s, up_s, after, is_news
):
    journal, people = service.journal, {"ann": service.ann, "bo": service.bo, None: None}
    journal.append([*stay(people[before], ago(left_s + 5), 5), camera("down", down_s)])
    watching = alerts.Alerts(journal)
    _, verdict = journal.append([camera("up", up_s), visit(people[after])])
    assert bool(watching.of(verdict)) == is_news
    journal.append([visit(people[after], type="departed", track=verdict.track, duration=1)])
    assert watching.of(*journal.append([visit(people[after])]))  # going and coming back is news


def test_nor_have_they_if_their_verdict_takes_a_while(service):
    journal = service.journal
    journal.append([*stay(service.ann, ago(50), 5), camera("down", 40), camera("up", 30)])
    watching = alerts.Alerts(journal)
    watching.hear(undecided("slow").model_copy(update={"time": ago(28)}))
    assert not list(watching.of_the_undecided())
    assert not watching.of(*journal.append([visit(service.ann, track="slow")]))


def test_a_restart_sends_nothing_again_and_shows_no_camera_before_it_is_up(broker, service):
    with bridged(broker, service):
        service.journal.append(stay(service.ann, ago(0), 1))
    service.cameras = [CameraHealth(name="door")]
    with bridged(broker, service) as heard:
        sent = [(one.topic, one.payload) for one in heard if not one.retain]
    assert sent == [("canthus/cameras/door/status", b"offline"), ("canthus/status", b"online")]


def test_last_seen_is_the_last_sighting_and_not_the_restart_that_ended_it(broker, service):
    topic = f"people/{service.ann.id}/seen"
    with bridged(broker, service):
        _, left = service.journal.append(stay(service.ann, ago(90), 30, "hall"))
        service.journal.append([visit(service.ann, type="departed", detail="interrupted")])
    live = held(broker, topic)
    assert (datetime.fromisoformat(live["time"]), live["camera"]) == (left.time, "hall")
    with bridged(broker, service):
        assert held(broker, topic) == live


def test_pictures_go_to_the_broker_only_if_asked_and_no_face_is_retained(broker, service):
    topic = "canthus/cameras/door/picture"
    for wanted in (True, False):
        with bridged(broker, service, pictures=wanted) as heard:
            person = add_person(service.journal.store, "Cy")
            jpeg = base64.b64encode(photograph(service, event := visit(person)))
            service.journal.append([event])
            eventually(lambda heard=heard: raised(heard))
            assert (jpeg in payloads(heard, topic)) == wanted
            pictured = {t: text for t, text in broker.retained().items() if "image/" in t + text}
            assert bool(pictured) == wanted and jpeg.decode() not in str(broker.retained())
            service.journal.store.forget(person.id)
            last = BLANK.encode() if wanted else b""
            eventually(lambda heard=heard, last=last: payloads(heard, topic)[-1] == last)


@pytest.mark.parametrize("public_url", [None, "https://home.example/faces/"])
def test_events_carry_a_link_that_needs_no_key(broker, service, endpoint, public_url):
    address, hooks = f"127.0.0.1:{free_port()}", [WebhookSettings(url=endpoint.url)]
    with bridged(broker, service, http=address, webhooks=hooks, public_url=public_url) as heard:
        jpeg = photograph(service, event := visit())
        service.journal.append([event, visit()])
        eventually(lambda: len(endpoint.accepted) == len(raised(heard)) == 2)
        hooked = [json.loads(body) for body, _ in endpoint.accepted]
        assert hooked == [json.loads(text) for text in payloads(heard, "canthus/events")]
        assert [one["picture"] for one in raised(heard)] == [hooked[0]["picture"], None]
        assert "picture" not in hooked[1] and "pictures/" not in str(broker.retained())
        path = hooked[0]["picture"].removeprefix(public_url or f"http://{address}/")
        assert httpx.get(f"http://{address}/{path}", trust_env=False).content == jpeg


def test_corrections_and_merges_move_a_visit_between_people_and_raise_no_alert(broker, service):
    journal, ann, bo = service.journal, service.ann, service.bo

    def correct(track, person, was=None):
        with journal.database.transaction() as connection:
            correction = person and corrections.Correction(track, person.id)
            corrections.put(connection, track, correction, journal.last_seq() + 1)
        now, was = (one and EventPerson(id=one.id, name=one.name) for one in (person, was))
        change = {"kind": "corrected" if person else "uncorrected", "person": now, "was": was}
        service.notices.tell(undecided(track).model_copy(update=change))

    def tracks(person):
        topics = (f"people/{person.id}", f"people/{person.id}/seen", "cameras/door")
        return [held(broker, topic).get("track") for topic in topics]

    with bridged(broker, service, pictures=True) as heard:
        named = stay(ann, ago(9), 1, track="named")
        photograph(service, named[0])
        journal.append([*named, stay(None, ago(5), 1, track="unsure", reason="turned_away")[-1]])
        eventually(lambda: tracks(ann) == ["named"] * 3)
        correct("unsure", bo)
        eventually(lambda: tracks(bo) == ["unsure"] * 3)
        correct("unsure", None, was=bo)
        eventually(lambda: tracks(bo) == [None, None, "named"])

        pictures = f"canthus/people/{ann.id}/picture"
        assert payloads(heard, pictures)[-1] != BLANK.encode()
        correct("named", bo, was=ann)
        eventually(lambda: tracks(bo) == ["named"] * 3 and tracks(ann) == [None, None, "named"])
        eventually(lambda: payloads(heard, pictures)[-1] == BLANK.encode())
        merge(journal.store, ann.id, bo.id)
        eventually(lambda: tracks(ann) == ["named"] * 3 and bo.id not in str(broker.retained()))
    assert len(raised(heard)) == 1
