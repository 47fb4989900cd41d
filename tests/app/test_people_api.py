"""Views, merges, exports and sittings, and the slips that a page can make while enrolling."""

import io
import json
import socket
import threading
import zipfile
from fractions import Fraction

import av
import httpx
import numpy as np
import pytest
from PIL import Image, ImageFilter
from store_support import visit
from web_support import KEY, eventually

from canthus.gallery import Gallery
from canthus.gallery.enrol.enrolment import Enroller
from canthus.gallery.records import CancelledError
from canthus.models.options import MatcherName, Options
from canthus.stream.capture.encoding import Encoder

PEOPLE = "/api/v1/people"


def uploads(*paths):
    return [("files", (path.name, path.read_bytes())) for path in paths]


def ids(web):
    return [person["id"] for person in web.get(PEOPLE).json()]


def video_of(path, photos):
    with Encoder(path, Fraction(1, 5)) as encoder:
        for number, photo in enumerate(photos):
            encoder.write(np.asarray(Image.open(photo).convert("RGB")), number / 5)
    return path


@pytest.fixture
def gallery(tmp_path):
    with Gallery(tmp_path / "gallery", Options(MatcherName.RGD)) as gallery:
        yield gallery


def test_someone_new_takes_no_name_in_use_and_no_face_by_chance(web, cast):
    right, wrong = [cast.photo(9), cast.photo(9, 15)], cast.photo(4)
    form = {"name": "Synthetic 1", "new": "true", "consent": "another's"}
    taken = web.post(PEOPLE, data=form, files=uploads(right[0]))
    assert (taken.status_code, taken.json()["person"]["id"]) == (409, ids(web)[0])
    assert web.get(PEOPLE).json()[0]["consent"] is None

    form["name"] = "Nine"
    open_ = web.post(PEOPLE, data=form, files=uploads(wrong, right[0])).json()
    assert open_["person"] is None and len(ids(web)) == 3
    assert [(v["reason"], v["group"]) for v in open_["verdicts"]] == [
        ("ambiguous", 1),
        ("ambiguous", 2),
    ]
    outvoted = web.post(PEOPLE, data=form, files=uploads(wrong, *right)).json()
    assert [v["status"] for v in outvoted["verdicts"]] == ["refused", "added", "added"]


def test_a_stale_page_adds_to_the_same_person_or_to_nobody(web, cast):
    one, two, _ = ids(web)
    web.patch(f"{PEOPLE}/{one}", json={"name": "Renamed", "consent": "asked"})
    person = web.post(f"{PEOPLE}/{one}/files", files=uploads(cast.photo(1, 15))).json()["person"]
    assert (person["name"], person["consent"], person["views"]) == ("Renamed", "asked", 2)
    web.delete(f"{PEOPLE}/{two}")
    assert web.post(f"{PEOPLE}/{two}/files", files=uploads(cast.photo(2))).status_code == 404
    assert len(ids(web)) == 2


def test_hanging_up_during_the_work_stores_nothing(web, cast, monkeypatch):
    working, endings, add = threading.Event(), [], Enroller._add

    def held_up(self, who, *rest):
        working.set()
        eventually(who.is_cancelled, 10)
        try:
            return add(self, who, *rest)
        except CancelledError as error:
            endings.append(error)
            raise

    monkeypatch.setattr(Enroller, "_add", held_up)
    request = httpx.Request(
        "POST", web.base_url, data={"name": "Nine"}, files=uploads(cast.photo(9))
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((web.base_url.host, web.base_url.port)) as client:
        client.sendall(
            f"POST {PEOPLE} HTTP/1.1\r\n{head}x-api-key: {KEY}\r\n\r\n".encode() + request.read()
        )
        assert working.wait(60)
    eventually(lambda: endings)
    assert len(ids(web)) == 3


def test_views_and_scans_are_seen_and_removed_one_by_one(web, cast, canthus, enrolled, tmp_path):
    one, two, _ = ids(web)
    scan = cast.scan(1)
    web.post(f"{PEOPLE}/{one}/files", files=uploads(*scan.parent.iterdir()))
    photo, scan = web.get(f"{PEOPLE}/{one}/views").json()
    assert (photo["kind"], photo["sides"], scan["kind"]) == ("photo", ["front"], "scan")
    for view in (photo, scan):
        assert Image.open(io.BytesIO(web.get(f"/{view['picture']}").content)).format == "JPEG"
    assert web.delete(f"{PEOPLE}/{two}/views/{scan['id']}").status_code == 404
    assert web.delete(f"{PEOPLE}/{one}/views/{scan['id']}").status_code == 204
    person = web.get(f"{PEOPLE}/{one}").json()
    assert (person["views"], person["scans"]) == (1, 0)

    last = canthus(
        "views", one, "--remove", photo["id"], "--save", tmp_path / "saved", "--gallery", enrolled
    )
    assert last.status == 1 and "forget them" in last.errors[0]
    assert [path.stem for path in (tmp_path / "saved").iterdir()] == [last.records[0]["id"]]


def test_merging_and_exporting(web, canthus, enrolled, tmp_path):
    journal = web.service.journal
    one, two, three = journal.store.people()
    journal.append([visit(one), visit(two), visit(three)])
    web.patch(f"{PEOPLE}/{two.id}", json={"consent": "asked", "expires": "2099-01-01T00:00Z"})
    assert web.post(f"{PEOPLE}/{one.id}/merge", json={"from": one.id}).status_code == 400
    heir = web.post(f"{PEOPLE}/{one.id}/merge", json={"from": two.id}).json()
    assert (heir["name"], heir["views"], heir["consent"]) == (one.name, 2, "asked")
    assert heir["expires"].startswith("2099") and ids(web) == [one.id, three.id]

    file = tmp_path / "held.zip"
    assert canthus("export", one.name, file, "--gallery", enrolled).status == 0
    assert "it exists" in canthus("export", one.name, file, "--gallery", enrolled).errors[0]
    for source in (file, io.BytesIO(web.get(f"{PEOPLE}/{one.id}/export").content)):
        with zipfile.ZipFile(source) as archive:
            assert json.loads(archive.read("person.json"))["consent"] == "asked"
            events = map(json.loads, archive.read("events.jsonl").splitlines())
            assert [event["person"]["id"] for event in events] == [one.id, one.id]
            assert sum(name.startswith("views/") for name in archive.namelist()) == 2
    merged = canthus("merge", three.name, "--into", one.name, "--gallery", enrolled)
    assert merged.records[0]["views"] == 3
    assert {event.person.id for event in journal.read()} == {one.id}


def test_a_sitting_tells_the_sides_and_stores_nothing_until_its_end(web, cast):
    assert web.post("/api/v1/sittings", json={"camera": "attic"}).status_code == 404
    sitting = "/api/v1/sittings/" + web.post("/api/v1/sittings", json={}).json()["id"]
    Image.new("RGB", (320, 240)).save(blank := io.BytesIO(), "JPEG")
    frames = [blank.getvalue(), *(cast.photo(9, yaw).read_bytes() for yaw in (0, 15, 35, -15, -35))]
    told = [web.post(f"{sitting}/frames", files={"file": frame}).json() for frame in frames]
    assert (told[0]["hint"], told[0]["sides"]) == ("no face was found", [])
    assert (told[1]["hint"], told[1]["sides"]) == (None, ["front"])
    assert told[-1]["sides"] == ["front", "left", "right"] and len(ids(web)) == 3
    assert web.post(f"{sitting}/person", json={"name": "Synthetic 1"}).status_code == 409
    person = web.post(f"{sitting}/person", json={"name": "Nine", "consent": "asked"}).json()[
        "person"
    ]
    assert (person["sides"], person["consent"]) == (told[-1]["sides"], "asked")
    assert web.post(f"{sitting}/frames", files={"file": frames[1]}).status_code == 404


def test_enroll_takes_a_camera_of_the_settings_by_name(canthus, cast, tmp_path):
    video = video_of(tmp_path / "door.mp4", [cast.photo(9)] * 10)
    config = tmp_path / "canthus.toml"
    config.write_text(
        f'gallery = "own"\nmatcher = "rgd"\n[[cameras]]\nname = "door"\naddress = "{video}"'
    )
    done = canthus("enroll", "Nine", "--camera", "door", "--seconds", 1, "--config", config)
    assert done.status == 0 and any("done: front; to go: left" in line for line in done.errors)
    assert canthus("list", "--config", config).records[0]["name"] == "Nine"


def test_a_scan_that_comes_again_with_its_texture_is_no_repeat(gallery, cast, tmp_path):
    scan = cast.scan(1)
    (bare := tmp_path / "bare.obj").write_bytes(scan.read_bytes())
    statuses = [gallery.enroll("One", file)[0].status for file in (bare, scan, scan, bare)]
    assert statuses == ["added", "added", "repeat", "repeat"]
    (person,) = gallery.people()
    assert (person.scans, person.views) == (1, 1)
    assert gallery.store.scans(person.id)[0].surface.texture is not None


def test_a_cut_off_video_is_refused_as_such(gallery, cast, tmp_path):
    whole = video_of(tmp_path / "whole.mp4", [cast.photo(9, yaw) for yaw in (0, 15, -15)] * 4)

    with (
        av.open(str(whole)) as source,
        av.open(str(cut := tmp_path / "cut.mp4"), "w", options={"movflags": "faststart"}) as sink,
    ):
        copy = sink.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            packet.stream = copy
            sink.mux(packet)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    (verdict,) = gallery.enroll("Nine", cut)
    assert verdict.status == "refused" and gallery.people() == []
    assert "cut off" in verdict.message and "were used" not in verdict.message


def test_a_video_of_two_people_says_so(gallery, cast, tmp_path):
    photos = [cast.photo(9)] * 12 + [cast.photo(4, 5)] * 6
    (verdict,) = gallery.enroll("Nine", video_of(tmp_path / "two.mp4", photos))
    assert (verdict.reason, gallery.people()) == ("several_faces", [])
    photos = [cast.photo(9, yaw) for yaw in (0, 15, -15)] * 5 + [cast.photo(4, 5)] * 3
    (verdict,) = gallery.enroll("Nine", video_of(tmp_path / "late.mp4", photos))
    assert "someone else" in verdict.message
    assert gallery.identify(cast.photo(4))[0].person is None


def test_a_second_person_in_the_middle_of_a_video_is_never_enrolled(gallery, cast, tmp_path):
    photos = [cast.photo(9)] * 6 + [cast.photo(4, 5)] * 6 + [cast.photo(9)] * 6
    (verdict,) = gallery.enroll("Nine", video_of(tmp_path / "between.mp4", photos))
    assert verdict.reason == "several_faces" or "someone else" in verdict.message
    assert not any(face.person for face in gallery.identify(cast.photo(4)))


@pytest.mark.parametrize("clip", ["signer1/yes.mkv", "signer2/bird.mkv"])
def test_a_hand_that_passes_is_no_second_person(shared, tmp_path, clip):
    with Gallery(tmp_path, Options(MatcherName.RGD)) as gallery:
        (verdict,) = gallery.enroll("Signer", shared / "data/video/intel" / clip)
    assert verdict.status == "added" and "left out" in verdict.message


@pytest.mark.parametrize("matcher", ["rgd", "fused"])
def test_photos_blurred_by_nine_pixels_are_refused(shared, tmp_path, matcher, monkeypatch):
    monkeypatch.setenv("CANTHUS_MODELS", str(shared / "models"))
    with Gallery(tmp_path, Options(MatcherName(matcher))) as gallery:
        for path in sorted((shared / "data/london").glob("*/*_03.jpg"))[:4]:
            blurred = np.asarray(Image.open(path).filter(ImageFilter.GaussianBlur(9)))
            assert gallery.enroll("Anyone", blurred)[0].status == "refused"


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_compression_does_not_pass_for_detail(gallery, cast, tmp_path, quality):
    for radius, reason in ((9, "blurred"), (2, None)):
        blurred = Image.open(cast.photo(9)).filter(ImageFilter.GaussianBlur(radius))
        blurred.save(tmp_path / "photo.jpg", quality=quality)
        assert gallery.enroll("Nine", tmp_path / "photo.jpg")[0].reason == reason


def test_the_card_of_a_small_face_has_no_streaks(web, cast):
    noise = np.random.default_rng(0).normal(0, 8, (150, 150, 3))
    small = (np.asarray(Image.open(cast.photo(9, pupils_px=30))) + noise).clip(0, 255)
    Image.fromarray(small.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    person = web.post(PEOPLE, data={"name": "Nine"}, files={"files": ("a.png", file)}).json()[
        "person"
    ]
    card = Image.open(io.BytesIO(web.get(f"{PEOPLE}/{person['id']}/picture").content)).convert("L")
    for turned in (np.rot90(np.asarray(card, float), quarters) for quarters in range(4)):
        assert np.abs(turned[0] - turned[12]).mean() > 2
