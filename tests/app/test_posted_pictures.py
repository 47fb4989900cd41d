"""Another program's snapshots, posted with a camera's name."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from PIL import Image
from web_support import KEY, eventually

from canthus.app.api_keys import ApiKeys, Role
from canthus.app.integrations import attached
from canthus.app.web.server import serving
from canthus.models.options import MatcherName, Options
from canthus.stream import Event, subscribe
from canthus.stream.capture.cameras import Camera
from canthus.stream.service import Service, Site

ROUTE = "/api/v1/pictures"


def post(client, data, headers=None, **fields):
    files = {"file": ("snapshot.jpg", data)}
    return client.post(ROUTE, files=files, data={"camera": "porch"} | fields, headers=headers)


def side_by_side(*paths):
    picture = Image.new("RGB", (350 * len(paths), 350))
    for place, path in enumerate(paths):
        with Image.open(path) as photo:
            picture.paste(photo, (350 * place, 0))
    picture.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def story(events):
    return [(event["type"], event["person"] and event["person"]["name"]) for event in events]


@pytest.fixture
def resident(cast):
    return cast.photo(1, 15).read_bytes()


def test_each_face_is_a_visit_and_the_same_picture_adds_nothing(web, cast):
    both = side_by_side(cast.photo(1, 15), cast.photo(9))
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: post(web, both).json(), range(3)))
    assert sorted(answer["added"] for answer in answers) == [0, 0, 4]
    events = web.get("/api/v1/events", params={"since": 0}).json()["events"]
    assert all(answer["events"] == events for answer in answers)
    assert [event["seq"] for event in events] == [1, 2, 3, 4]
    assert set(story(events)) == {
        *(("identified", cast.name(1)), ("departed", cast.name(1))),
        *(("unknown", None), ("departed", None)),
    }
    assert web.service.journal.open_visits() == []
    for visit in (visits := web.get("/api/v1/visits").json()["visits"]):
        assert (visit["camera"], visit["duration"]) == ("porch", 0)
        assert web.get(f"/api/v1/visits/{visit['track']}/picture").status_code == 200
    assert len(visits) == 2
    assert post(web, both, camera="yard").json()["added"] == 4


def test_one_occasion_tells_of_each_person_once(web, cast, resident):
    taken_s = round(time.time() - 90)
    first = post(web, resident, occasion="1717.5-abc", time=f"{taken_s}.0").json()
    assert web.service.journal.read()[0].time.timestamp() == taken_s
    again = post(web, cast.photo(1, -15).read_bytes(), occasion="1717.5-abc").json()
    assert (first["added"], again["added"], again["events"]) == (2, 0, first["events"])
    assert post(web, cast.photo(2).read_bytes(), occasion="1717.5-abc").json()["added"] == 2
    assert post(web, resident, occasion="1718.5-def").json()["added"] == 2


def test_what_cannot_be_entered_leaves_the_journal_alone(web, resident):
    Image.new("RGB", (320, 240)).save(empty := io.BytesIO(), "JPEG")
    assert post(web, empty.getvalue()).json() == {"events": [], "added": 0}
    assert post(web, resident[:2000]).status_code == 400
    for fields, status in (
        ({"camera": ""}, 422),
        ({"camera": "a\nb"}, 422),
        ({"time": "2020-01-01T00:00:00"}, 422),
        ({"time": "2020-01-01T00:00:00Z"}, 400),
        ({"time": "9999-12-31T23:59:59-10:00"}, 400),
    ):
        answer = post(web, resident, **fields)
        assert answer.status_code == status and next(iter(fields)) in answer.json()["message"]
    assert web.service.journal.last_seq() == 0


def test_a_camera_that_wants_live_faces_takes_no_picture(web, resident):
    lock = Camera(name="porch", address="rtsp://127.0.0.1:9/", require_live=True)
    web.service.registry.give([lock])
    assert "require_live" in post(web, resident).json()["message"]
    assert web.service.journal.last_seq() == 0


def test_only_admins_and_posters_make_events(web, resident):
    keys = ApiKeys(web.service.gallery)
    headers = {role: {"x-api-key": keys.create(role, role)} for role in Role}
    allowed = {role for role in Role if post(web, resident, headers[role]).status_code == 200}
    assert allowed == {Role.ADMIN, Role.POST_ONLY}
    assert web.get("/api/v1/events", headers=headers[Role.POST_ONLY]).status_code == 403


def test_it_can_be_corrected_and_forgotten(web, cast, resident):
    named = post(web, resident).json()["events"][0]
    visit = f"/api/v1/visits/{named['track']}"
    assert web.post(f"{visit}/person", json={"id": None, "confirm": True}).status_code == 200
    assert len(web.service.journal.store.lookalikes()) == 1
    assert web.delete(f"{visit}/person").is_success
    assert web.delete(f"/api/v1/people/{named['person']['id']}").is_success
    assert [event.type for event in web.service.journal.read()] == ["redacted"] * 2
    assert web.get(f"{visit}/picture").status_code == 404


def test_home_assistant_hears_of_the_camera_before_its_alert(web, broker, resident):
    journal, status = web.service.journal, "canthus/cameras/{}/status".format
    journal.append([Event(type="camera_down", camera="removed")])
    with broker.listening() as heard, attached(web.service, mqtt=broker.settings):
        eventually(lambda: "canthus/status" in [one.topic for one in heard])
        post(web, resident)
        eventually(lambda: broker.retained().get(status("porch")) == "online")
        assert broker.retained()[status("removed")] == "offline"
        topics = [one.topic for one in heard]
    assert any("camera_porch" in topic for topic in topics[: topics.index("canthus/alerts")])


def test_a_running_service_publishes_it_and_heeds_pictures_off(enrolled, resident, monkeypatch):
    monkeypatch.setenv("CANTHUS_API_KEY", KEY)
    with (
        Service(Site(enrolled, Options(MatcherName.RGD), pictures="off")) as service,
        serving(service, "127.0.0.1:0") as url,
        httpx.Client(base_url=url, headers={"x-api-key": KEY}, timeout=120) as client,
        subscribe(gallery=enrolled, since=0) as events,
    ):
        posted = post(client, resident).json()["events"]
        assert service.wait_for_events(1, 0)
        assert [next(events).model_dump(mode="json") for _ in range(2)] == posted
        assert service.pictures.jpeg(posted[0]["track"]) is None
