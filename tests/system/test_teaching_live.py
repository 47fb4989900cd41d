"""Pictures and teaching in a real service, over HTTP and from the command line."""

import io
import zipfile

import httpx
from PIL import Image
from web_support import KEY, eventually

from canthus.app.web.server import serving
from canthus.models.options import MatcherName, Options
from canthus.stream import subscribe
from canthus.stream.capture.cameras import Camera
from canthus.stream.service import Service, Site


def test_a_stranger_is_seen_named_and_known_next_time(
    enrolled, standing_video, canthus, monkeypatch, tmp_path
):
    monkeypatch.setenv("CANTHUS_API_KEY", KEY)
    monkeypatch.setenv("CANTHUS_GALLERY", str(enrolled))
    assert "no service" in canthus("teach", "any", "--stranger").errors[0]
    site = Site(enrolled, Options(MatcherName.RGD), [Camera.parse(f"door={standing_video}")])
    with (
        Service(site) as service,
        serving(service, "127.0.0.1:0") as url,
        httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1", headers={"x-api-key": KEY}, timeout=120
        ) as api,
        subscribe(gallery=enrolled, since=0, types=["identified", "unknown"]) as events,
    ):

        def next_visit(name):
            for event in events:
                assert api.get(f"/visits/{event.track}/picture").status_code == 200
                if (event.person and event.person.name) == name and not event.corrected:
                    return event
            raise AssertionError(name)

        resident, stranger = next_visit("Synthetic 1"), next_visit(None)
        visit = f"/visits/{stranger.track}"
        link = api.post(f"{visit}/link").json()["path"]
        assert (
            Image.open(io.BytesIO(httpx.get(f"{url.rstrip('/')}/{link}").content)).format == "JPEG"
        )

        tap = api.post(f"/visits/{resident.track}/person", json={"id": None})
        assert tap.status_code == 409 and "Synthetic 1" in tap.json()["warnings"][0]
        check = api.post(f"{visit}/check", json={"id": resident.person.id}).json()
        assert check["warnings"] and check["picture"] and check["enrolled_picture"]
        assert api.post(f"{visit}/person", json={}).status_code == 422
        assert api.post("/visits/none/person", json={"name": "Gran"}).status_code == 404

        taught = api.post(f"{visit}/person", json={"name": "Gran", "consent": "asked"}).json()
        assert taught["person"]["name"] == "Gran" and taught["views"]
        while next_visit("Gran").track == stranger.track:
            pass
        rows = api.get("/events.csv", params={"person": "Gran"}).text.splitlines()
        assert (rows[0].split(",")[-3], rows[1].split(",")[-3]) == ("corrected", "yes")
        assert canthus("export", "Gran", tmp_path / "gran.zip").status == 0
        with zipfile.ZipFile(tmp_path / "gran.zip") as archive:
            assert f"visits/{stranger.track}-1.jpg" in archive.namelist()
        assert api.delete(f"{visit}/person").status_code == 204
        assert len(api.get("/people").json()) == 3

        assert canthus("picture", resident.track, tmp_path / "visit.jpg").status == 0
        assert "very like" in canthus("teach", resident.track, "--stranger").errors[0]
        assert canthus("teach", resident.track, "--stranger", "--confirm").status == 0
        assert len(api.get("/lookalikes").json()) == 1
        assert canthus("teach", resident.track, "--undo").status == 0
        assert api.get("/lookalikes").json() == []
        assert canthus("teach", resident.track, "Synthetic 1").records[0]["views"]

        sitting = api.post("/sittings", json={"camera": "door"}).json()["id"]
        hint = eventually(lambda: api.post(f"/sittings/{sitting}/frames").json().get("hint"))
        assert hint == "there are 2 faces"
