"""Cameras over the API: what is stored, what is never sent back, and what a client cannot do."""

import base64
import io
import json
from urllib.parse import quote

import pytest
from camera_support import PASSWORD
from PIL import Image

from canthus.app.settings import Settings, known_cameras
from canthus.models.errors import InputError
from canthus.stream.capture import added_cameras
from canthus.stream.capture.cameras import Camera
from canthus.stream.journal.backups import back_up

CAMERAS = "/api/v1/cameras"
YARD = {
    "name": "yard/東",
    "address": "rtsp://cam:hunter%402@127.0.0.1:9/main?token=s3same",
    "sub_address": "rtsp://127.0.0.1:9/tiny",
}
AT_YARD = f"{CAMERAS}/{quote(YARD['name'], safe='')}"
CORNER = [[[0, 0], [0.5, 0], [0, 0.25]]]


def stored(web):
    return added_cameras.read(web.service.gallery)


def test_a_camera_is_added_changed_and_removed_and_its_secrets_stay_with_the_owner(web, tmp_path):
    answers = [web.post(CAMERAS, json=YARD | {"ignore_zones": CORNER})]
    assert answers[0].status_code == 201 and web.post(CAMERAS, json=YARD).status_code == 409
    assert web.post(CAMERAS, json=YARD | {"name": "door"}).status_code == 409  # another host's
    answers += [web.patch(AT_YARD, json={"rotate": 90}), web.get(AT_YARD), web.get(CAMERAS)]
    answers += [web.get("/api/v1/status"), web.post(CAMERAS, json=YARD | {"rotate": 1})]
    for secret in ("hunter", "s3same", "tiny"):
        assert not any(secret in answer.text for answer in answers)
    shown = answers[2].json()
    assert (shown["username"], shown["has_password"], shown["rotate"]) == ("cam", True, 90)
    assert shown["ignore_zones"] == [[[1, 0], [1, 0.5], [0.75, 0]]]  # turned with the picture
    assert shown["revision"] != answers[0].json()["revision"]
    assert [camera["origin"] for camera in answers[3].json()] == ["worker", "console"]

    (camera,) = known_cameras(Settings(gallery=web.service.gallery))
    assert camera.secret_address() == YARD["address"]
    assert camera.sub_camera().secret_address() == "rtsp://cam:hunter%402@127.0.0.1:9/tiny"
    file = web.service.gallery / added_cameras.FILE
    assert file.stat().st_mode & 0o777 == 0o600
    back_up(web.service.gallery, tmp_path / "backup.zip")
    assert added_cameras.FILE.encode() not in (tmp_path / "backup.zip").read_bytes()

    assert web.patch(AT_YARD, json={"name": "garden"}).json()["has_password"]
    assert web.delete(AT_YARD).status_code == 404
    assert web.delete(f"{CAMERAS}/garden").status_code == 204
    assert json.loads(file.read_bytes())["cameras"] == [] and len(web.get(CAMERAS).json()) == 1


def test_a_client_reaches_no_file_device_or_variable(web, blank_video):
    wrong = [
        {"address": a} for a in (str(blank_video), "0", "/dev/video0", f"file://{blank_video}")
    ]
    wrong += [{"sub_address": str(blank_video)}, {"address": "http://127.0.0.1:9/a\r\nHost: b"}]
    wrong += [{key: "HOME"} for key in ("password_env", "password_file", "certificate_file")]
    wrong += [{"name": ".."}, {"name": "a/preview"}, {"min_face_px": 10**400}]
    for fields in wrong:
        for path in (CAMERAS, f"{CAMERAS}/check"):
            assert web.post(path, json=YARD | fields).status_code == 422, fields
    for fields in ({"name": None}, {"address": " "}, {"address": "rtsp://127.0.0.1:99999/"}):
        assert web.post(CAMERAS, json=YARD | fields).status_code == 400, fields
    assert stored(web) == []


def test_a_stored_password_goes_nowhere_new_until_it_is_given_again(web):
    web.post(CAMERAS, json=YARD)
    before = stored(web)
    for changes in (
        {"address": "rtsp://127.0.0.2:9/main"},
        {"address": "rtsp://127.0.0.1:10/main"},
        {"address": "http://127.0.0.1:9/main"},
        {"address": "rtsp://127.0.0.1:9/forward/{password}"},
        {"sub_address": "rtsp://127.0.0.2:9/tiny"},
        {"certificate": "ab" * 32},
    ):
        for answer in (
            web.patch(AT_YARD, json=changes),
            web.post(f"{AT_YARD}/check", json=changes),
        ):
            assert "give the password again" in answer.json()["message"], changes
    assert stored(web) == before
    web.patch(AT_YARD, json={"address": "rtsp://127.0.0.1:9/other?a=@127.0.0.2"})
    assert stored(web)[0].secret_address() == "rtsp://cam:hunter%402@127.0.0.1:9/other?a=@127.0.0.2"
    web.patch(AT_YARD, json={"address": "rtsp://127.0.0.2:9/a", "password": "new"})
    assert stored(web)[0].secret_address() == "rtsp://cam:new@127.0.0.2:9/a"
    assert not web.patch(AT_YARD, json={"password": None}).json()["has_password"]


def test_a_camera_of_the_settings_is_tried_but_not_changed(web, blank_video):
    web.post(CAMERAS, json=YARD | {"name": "hall"})
    web.service.registry.give([Camera(name="hall", address=str(blank_video))])
    hall = f"{CAMERAS}/hall"
    assert web.get(hall).json()["origin"] == "settings"
    elsewhere = {"address": "rtsp://127.0.0.1:9/"}
    for refused in (
        web.delete(hall),
        web.patch(hall, json={}),
        web.post(f"{hall}/check", json=elsewhere),
    ):
        assert refused.status_code == 409 and "settings file" in refused.text
    tried = web.post(f"{hall}/check?seconds=0", json={"rotate": 90}).json()
    jpeg = base64.b64decode(tried["picture"].partition(",")[2])
    assert Image.open(io.BytesIO(jpeg)).size == (180, 320)
    web.service.registry.give([])
    assert web.get(hall).json()["origin"] == "console"  # it was kept meanwhile


def test_a_check_says_what_is_wrong_with_either_stream_and_stores_nothing(
    web, media_server, blank_video, standing_video
):
    def check(**fields):
        camera = {"address": media_server.url(password=None), "username": "cam"} | fields
        findings = web.post(f"{CAMERAS}/check?seconds=0", json=camera).json()["findings"]
        return " ".join(f"{finding['status']}: {finding['text']}" for finding in findings)

    media_server.show(blank_video).live.wait(30)
    assert "password was refused" in check(password="wr0ng")
    said = check(password=PASSWORD, sub_address=media_server.url("none", password=None))
    assert "pictures of 320x180" in said and "error: its sub stream fails" in said
    media_server.show(standing_video, "hall").live.wait(30)
    hall, door = (media_server.url(path, password=None) for path in ("hall", "door"))
    assert "another view" in check(password=PASSWORD, address=hall, sub_address=door)
    assert "no smaller" in check(password=PASSWORD, address=door, sub_address=hall)
    assert stored(web) == []


def test_a_change_that_cannot_be_stored_is_not_made_and_damage_is_named(web):
    web.post(CAMERAS, json=YARD)
    (web.service.gallery / f"{added_cameras.FILE}.new").mkdir()
    assert web.delete(AT_YARD).status_code == 503
    assert web.get(AT_YARD).status_code == 200 and len(stored(web)) == 1
    file = web.service.gallery / added_cameras.FILE
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged") as caught:
        stored(web)
    assert "hunter" not in str(caught.value)
