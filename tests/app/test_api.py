"""The HTTP API, over real sockets."""

import base64
import csv
import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from store_support import visit
from web_support import KEY, Cameraless

from canthus.app.web.compreface import similarity
from canthus.app.web.context import MAX_JSON_BYTES
from canthus.app.web.server import serving
from canthus.models.errors import InputError
from canthus.stream.journal import retention

COMPREFACE = "/api/v1/recognition"


def upload(path, field="file"):
    return field, (path.name, path.read_bytes())


def blank(size=(200, 200)):
    buffer = io.BytesIO()
    Image.new("1", size).save(buffer, "PNG")
    return "file", ("blank.png", buffer.getvalue())


def server_sent(response):
    """Yields the fields of each message that has data."""
    fields = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        if line:
            fields[name] = value
        else:
            yield from [fields] if "data" in fields else []
            fields = {}


def test_every_route_but_the_probes_and_the_login_needs_the_key(web):
    paths = web.get("/openapi.json").json()["paths"]
    routes = [(verb, re.sub("{.*?}", "x", path)) for path in paths for verb in paths[path]]
    others = ["/", "/logout", "/openapi.json", "/static/main.js", "/docs", "/healthz/x"]
    routes += [("get", path) for path in others]
    assert len(routes) > 30
    with httpx.Client(base_url=web.base_url) as client:
        for wrong in ({}, {"x-api-key": KEY[:-1]}, {"authorization": f"Basic {KEY}"}):
            answers = {route: client.request(*route, headers=wrong).status_code for route in routes}
            let_in = {path: status for (_, path), status in answers.items() if status != 401}
            assert let_in == {"/healthz": 200, "/livez": 200, "/pictures/x.jpg": 404}
        assert client.post("/api/v1/identify", files={"file": bytes(200_000)}).status_code == 401
        assert client.get("/login").status_code == 200
        assert client.get("/metrics", headers={"authorization": f"Bearer {KEY}"}).status_code == 200


def test_a_session_works_from_this_site_only(web):
    with httpx.Client(base_url=web.base_url) as client:
        assert client.post("/login", data={"key": "a guess"}).status_code == 401
        cookie = client.post("/login", data={"key": KEY}).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie and KEY not in cookie
        path = f"/api/v1/people/{client.get('/api/v1/people').json()[0]['id']}"
        for foreign in (
            {"origin": "http://127.0.0.1:1"},
            {"origin": "null"},
            {"sec-fetch-site": "same-site"},
        ):
            assert client.delete(path, headers=foreign).status_code == 403
        assert client.delete(path, headers={"origin": str(web.base_url)}).status_code == 204
        ((name, session),) = client.cookies.items()
    assert (
        httpx.get(f"{web.base_url}/metrics", headers={"cookie": f"{name}=9{session}"}).status_code
        == 401
    )


def test_a_key_is_made_once_and_kept_private(tmp_path):
    service, keys = Cameraless(tmp_path), set()
    for _ in range(2):
        with serving(service, "127.0.0.1:0") as url:
            keys.add(key := (tmp_path / "api.key").read_text().strip())
            assert httpx.get(f"{url}/metrics", headers={"x-api-key": key}).status_code == 200
            with (
                pytest.raises(InputError, match="in use"),
                serving(service, url.removeprefix("http://")),
            ):
                pass
    assert len(keys) == 1 and len(key) >= 32
    assert (tmp_path / "api.key").stat().st_mode & 0o077 == 0


def test_enrol_identify_amend_and_forget(web, cast):
    def who():
        answer = web.post("/api/v1/identify", files=[upload(cast.photo(4, yaw=5))])
        (face,) = answer.json()["faces"]
        return face["person"] and face["person"]["name"]

    assert who() is None
    files = [upload(cast.photo(4), "files")] * 2 + [("files", ("notes.jpg", b"text"))]
    form = {"name": "a/b+#", "consent": "signed", "expires": "2999-01-01T00:00:00Z"}
    enrolment = web.post("/api/v1/people", data=form, files=files).json()
    assert [one["status"] for one in enrolment["verdicts"]] == ["added", "repeat", "refused"]
    assert enrolment["person"].items() >= form.items()
    assert who() == "a/b+#"

    path = f"/api/v1/people/{enrolment['person']['id']}"
    assert Image.open(io.BytesIO(web.get(f"{path}/picture").content)).size == (256, 256)
    assert web.patch(path, json={"name": cast.name(1)}).status_code == 409
    assert (
        web.patch(path, json={"name": "Bo", "expires": "2001-01-01T00:00:00Z"}).status_code == 400
    )
    changed = web.patch(path, json={"name": "李明", "expires": None}).json()
    assert (changed["name"], changed["consent"], changed["expires"]) == ("李明", "signed", None)
    assert who() == "李明"
    assert [web.delete(path).status_code for _ in range(2)] == [204, 404]
    assert who() is None
    assert web.get("/api/v1/changes").json()[-1]["action"] == "forgotten"


def test_a_scan_is_uploaded_with_its_material_and_texture(web, cast):
    scan = cast.scan(5)
    files = [upload(path, "files") for path in scan.parent.iterdir()]
    files.append(("files", ("../../empty.ply", b"")))
    enrolment = web.post("/api/v1/people", data={"name": "Scanned"}, files=files).json()
    verdicts = [(one["file"], one["status"]) for one in enrolment["verdicts"]]
    assert len(files) == 4 and verdicts == [(scan.name, "added"), ("../../empty.ply", "refused")]
    assert (enrolment["person"]["scans"], enrolment["person"]["views"] > 0) == (1, True)
    model = web.get(f"/api/v1/people/{enrolment['person']['id']}/model").json()
    assert model["scanned"] and np.shape(model["rays"]) == (72, 50, 3)


def test_uploads_are_limited(web):
    for answer in (
        web.post("/api/v1/identify", files={"file": bytes(33_000_000)}),
        web.post("/api/v1/lookalikes", content=iter([bytes(200_000)])),
    ):
        assert answer.status_code == 413 and "too large" in answer.json()["message"]
    answer = web.post("/api/v1/identify", files=[blank((8000, 7000))])
    assert answer.status_code == 400 and "over 52 megapixels" in answer.json()["message"]


def test_twenty_clients_at_once_each_get_their_own_answer(web, cast):
    photos = {number: upload(cast.photo(number)) for number in (1, 2)}

    def ask(number):
        return web.post("/api/v1/identify", files=[photos[number]]).json()["faces"][0]["person"]

    with ThreadPoolExecutor(20) as pool:
        names = [person["name"] for person in pool.map(ask, [1, 2] * 10)]
    assert names == [cast.name(1), cast.name(2)] * 10


def test_events_in_pages_and_as_csv(web):
    journal = web.service.journal
    person = journal.store.rename(journal.store.people()[0].id, "=SUM(1)")
    journal.append(visit(person if n % 2 else None, "@gate, Zoë's") for n in range(7))

    def pages(cursor, start, **query):
        found, query = [], query | {"limit": 3} | start
        while True:
            page = web.get("/api/v1/events", params=query).json()
            found.append([event["seq"] for event in page["events"]])
            if page["next"] is None:
                return found
            query[cursor] = page["next"]

    assert pages("before", {}) == [[7, 6, 5], [4, 3, 2], [1]]
    assert pages("since", {"since": 1}) == [[2, 3, 4], [5, 6, 7]]
    assert pages("before", {}, person="=SUM(1)") == [[6, 4, 2]]
    text = web.get("/api/v1/events.csv?type=identified").content.decode("utf-8-sig")
    rows = [(row["seq"], row["name"], row["camera"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [(seq, "'=SUM(1)", "'@gate, Zoë's") for seq in "246"]
    for route in ("events", "events.csv", "events/stream"):
        assert web.get(f"/api/v1/{route}?person=%0A").status_code == 400


def test_the_stream_tells_of_a_filter_for_nobody(web):
    with web.stream("GET", "/api/v1/events/stream?person=dad") as live:
        assert next(server_sent(live)) == {"event": "not_enrolled", "data": '{"people": ["dad"]}'}


def test_the_stream_resumes_and_tells_of_gaps_and_changes(web):
    journal = web.service.journal
    journal.append(visit(time=f"{year}-01-01T00:00:00Z") for year in (2001, 2001, 2999, 2999))
    with web.stream("GET", "/api/v1/events/stream?since=0", headers={"last-event-id": "3"}) as live:
        messages = server_sent(live)
        assert next(messages)["id"] == "4"
        (event,) = journal.append([visit(camera="two\nlines")])
        assert next(messages) == {"id": "5", "data": event.model_dump_json()}
        journal.store.forget(journal.store.people()[0].id)
        assert next(messages)["event"] == "gallery"
    retention.prune(journal)
    with web.stream("GET", "/api/v1/events/stream?since=1") as live:
        messages = server_sent(live)
        assert json.loads(next(messages)["data"]) == {"asked": 1, "first_seq": 3}
        assert next(messages)["id"] == "3"


def test_metrics_and_health(web):
    web.service.journal.append([visit(), visit()])
    web.service.journal.set_position("mqtt", 1)
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(web.get("/metrics").text)
        for sample in family.samples
    }
    assert (
        samples.items()
        >= {
            ("canthus_people",): 3,
            ("canthus_events_total",): 2,
            ("canthus_camera_up", "door"): 1,
            ("canthus_skipped_faces_total", "door", "too_small"): 3,
            ("canthus_bridge_backlog", "mqtt"): 1,
        }.items()
    )
    web.service.healthy = False
    assert [web.get(path).status_code for path in ("/healthz", "/livez")] == [503, 200]
    web.service.alive = False
    assert web.get("/livez").status_code == 503


@pytest.mark.parametrize("confidence", [0, 0.5, 0.99, 0.997, 0.9999, 1])
def test_compreface_clients_thresholds_agree_with_the_decision(confidence):
    assert 0 <= similarity(confidence, False, 0.003) < 0.4
    assert 0.8 <= similarity(confidence, True, 0.003) <= 1


def test_the_calls_that_double_take_and_viseron_make(web, cast):
    def recognize(**body):
        query = {"face_plugins": "undefined", "det_prob_threshold": 0.8, "status": "False"}
        return web.post(f"{COMPREFACE}/recognize", params=query, **body)

    probe = cast.photo(4, yaw=5)
    assert recognize(files=[upload(probe)]).json()["result"][0]["subjects"][0]["similarity"] < 0.4
    for _ in range(2):  # they train by deleting a subject's faces and adding them again
        web.delete(f"{COMPREFACE}/faces?subject=a/b")
        added = web.post(f"{COMPREFACE}/faces?subject=a/b", files=[upload(cast.photo(4))]).json()
    assert web.get(f"{COMPREFACE}/faces?subject=a/b").json()["faces"] == [added]
    (face,) = recognize(json={"file": base64.b64encode(probe.read_bytes()).decode()}).json()[
        "result"
    ]
    (subject,), box = face["subjects"], face["box"]
    verify = f"{COMPREFACE}/faces/{added['image_id']}/verify"
    assert web.post(verify, files=[upload(probe)]).json()["result"] == [{"box": box, **subject}]
    other = web.post(verify, files=[upload(cast.photo(1))]).json()["result"][0]
    assert other["subject"] == "a/b" and other["similarity"] < 0.4
    assert subject["subject"] == "a/b" and subject["similarity"] >= 0.8
    assert 0 <= box["x_min"] < 175 < box["x_max"] and 0 <= box["y_min"] < 175 < box["y_max"]
    assert (recognize(files=[blank()]).status_code, recognize(files=[blank()]).json()["code"]) == (
        400,
        28,
    )

    assert web.delete(f"{COMPREFACE}/faces?subject=").status_code == 400  # not "everyone"
    assert web.delete(f"{COMPREFACE}/faces?subject=a/b").json() == {"deleted": 1}
    assert recognize(files=[upload(probe)]).json()["result"][0]["subjects"][0]["similarity"] < 0.4


def test_compreface_subjects(web, cast):
    subjects, one, two, three = f"{COMPREFACE}/subjects", *map(cast.name, (1, 2, 3))
    assert web.post(subjects, json={"subject": "a/b"}).json() == {"subject": "a/b"}
    assert web.post(subjects, json={"subject": "a/b"}).json()["code"] == 43
    store, expires = web.service.journal.store, datetime(2999, 1, 1, tzinfo=UTC)
    store.set_expiry(store.person(one).id, expires)
    store.add_lookalike(store.person(one).id, "key", {"vector": np.ones(3)})
    assert web.put(f"{subjects}/{one}", json={"subject": "a/b"}).json() == {"updated": True}
    assert store.person("a/b").expires == expires
    assert [kept.person_id for kept in store.lookalikes()] == [store.person("a/b").id]
    assert web.get(f"{subjects}/").json() == {"subjects": [two, three, "a/b"]}
    (face,) = web.get(f"{COMPREFACE}/faces?size=2&page=1").json()["faces"]
    assert face["subject"] == three
    (face,) = web.get(f"{COMPREFACE}/faces?size=1&page=0").json()["faces"]
    assert face["subject"] == "a/b"
    assert web.get(f"{COMPREFACE}/faces/{face['image_id']}/img").content[:2] == b"\xff\xd8"
    assert web.delete(f"{COMPREFACE}/faces/{face['image_id']}").json() == face
    assert web.delete(f"{subjects}/a%2Fb").json() == {"subject": "a/b"}
    assert web.delete(f"{subjects}/a%2Fb").json()["code"] == 42
    assert web.delete(f"{subjects}/").status_code == 400  # an empty name is not "everyone"
    assert web.delete(f"{subjects}?confirm=everyone").json() == {"deleted": 2}


def test_no_slip_in_a_delete_erases_anyone(web):
    store = web.service.journal.store
    before = store.people()
    faces = ["faces", "faces/", "faces//", "faces?subject=", "faces?subjet=a", "faces/?subject=a"]
    subjects = ["subjects", "subjects/", "subjects?subject=a", "subjects/?confirm=everyone"]
    for path in [*faces, *subjects, "subjects?confirm=", "../people", "../people/"]:
        answer = web.delete(f"{COMPREFACE}/{path}", follow_redirects=True)
        assert answer.is_client_error and not answer.history, path
    assert "confirm=everyone" in web.delete(f"{COMPREFACE}/subjects").json()["message"]
    assert store.people() == before
    assert web.get(f"{COMPREFACE}/faces/").json()["total_elements"] == 3


def test_subjects_ignore_letter_case(web, cast):
    store, subjects = web.service.journal.store, f"{COMPREFACE}/subjects"
    zoe = store.rename(store.person(cast.name(1)).id, "Zoë")
    added = web.post(f"{COMPREFACE}/faces?subject=zoë", files=[upload(cast.photo(1, yaw=10))])
    assert added.json()["subject"] == "Zoë" and len(store.people()) == 3
    assert web.get(f"{COMPREFACE}/faces?subject=ZOË").json()["total_elements"] == 2
    assert web.post(subjects, json={"subject": "zoë"}).json()["code"] == 43
    web.put(f"{subjects}/zoë", json={"subject": "ZOË"})
    assert store.person("ZOË").id == zoe.id
    other = store.rename(store.person(cast.name(2)).id, "Zoë")  # the console allows both
    assert "could be ZOË or Zoë" in web.delete(f"{subjects}/zoë").json()["message"]
    assert web.delete(f"{subjects}/Zoë").is_success and not store.person_by_id(other.id)
    assert web.delete(f"{COMPREFACE}/faces?subject=zoë").json() == {"deleted": 2}


def test_unknown_fields_and_filters_are_refused_before_anything_is_done(web, cast):
    photo, person = upload(cast.photo(4), "files"), web.get("/api/v1/people").json()[0]
    refusals = [
        (
            web.post("/api/v1/people", data={"name": "A", "expiry": "2999-01-01"}, files=[photo]),
            "'expiry'; did you mean expires?",
        ),
        (web.post("/api/v1/identify", files=[blank(), blank()]), "file is given more than once"),
        (web.post("/api/v1/lookalikes", json={"track": "a", "person": "b"}), "body.person"),
        (web.patch(f"/api/v1/people/{person['id']}", json={"expiry": None}), "body.expiry"),
        (web.delete(f"/api/v1/people/{person['id']}?dry_run=1"), "this route takes none"),
        (web.get("/api/v1/people?group=family"), "no query parameter 'group'"),
        (web.get("/api/v1/events?group=family"), "camera, person, type, start, end"),
        (web.get("/api/v1/events.csv?since=3"), "no query parameter 'since'"),
        (web.get("/api/v1/events/stream?cameras=door"), "did you mean camera?"),
    ]
    for answer, cause in refusals:
        assert answer.status_code == 422 and cause in answer.json()["message"], answer.text
    assert len(web.get("/api/v1/people").json()) == 3
    assert web.get("/api/v1/events?camera=a&camera=b&limit=1").is_success


def test_deeply_nested_json_is_refused_by_every_route_that_takes_a_body(web):
    paths = web.get("/openapi.json").json()["paths"]
    routes = [
        (verb, path) for path in paths for verb in paths[path] if verb in ("post", "put", "patch")
    ]
    assert len(routes) >= 10
    for (verb, path), depth in product(routes, (300, 900, 20_000, 45_000)):
        nested = "[" * depth + "]" * depth
        for body in (nested, f'{{"file": {nested}, "name": {nested}}}'):
            address = re.sub("{.*?}", "0" * 32, path)
            answer = web.request(
                verb, address, content=body, headers={"content-type": "application/json"}
            )
            assert answer.is_client_error and answer.json()["message"], (path, depth)
    deepest, kind = "[" * MAX_JSON_BYTES, {"content-type": "application/json"}
    assert "nested too deeply" in web.post("/api/v1/lookalikes", content=deepest, headers=kind).text


def test_a_picture_of_any_shape_gets_a_result_or_a_refusal(web):
    for size in ((1, 1), (32_000, 1), (2, 32_000)):
        assert web.post("/api/v1/identify", files=[blank(size)]).json() == {"faces": []}
    for size, route in product([(60_000, 1), (20, 33_000)], ["identify", "recognition/recognize"]):
        answer = web.post(f"/api/v1/{route}", files=[blank(size)])
        assert answer.status_code == 400 and "over 32,000 on a side" in answer.json()["message"]


def test_schemathesis_finds_no_server_error(web, tmp_path):
    web.service.journal.append([visit()])
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{web.base_url}/openapi.json", "--header", f"x-api-key: {KEY}"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "coverage,fuzzing", "--max-examples", "10", "--seed", "1"),
        *("--exclude-path", "/api/v1/events/stream"),  # it never ends
        *("--exclude-path-regex", "cameras.*/check$"),  # it connects to the address it is given
        *("--suppress-health-check", "all", "--request-timeout", "120"),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 200
