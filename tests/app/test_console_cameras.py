"""Setting cameras up in real Chromium, with a real RTSP server."""

import signal
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from camera_support import PASSWORD
from playwright.sync_api import expect
from service_support import Running
from web_browser import fits, go, log_in, new_tab, press
from web_support import KEY, eventually, free_port

from canthus.app.synthetic.film import FPS, frames, one_by_one
from canthus.app.synthetic.heads import head
from canthus.stream import Scope, replay
from canthus.stream.capture import added_cameras
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.encoding import Encoder

NOWHERE = "rtsp://127.0.0.1:9/stream"


@pytest.fixture(scope="module")
def lounge(cast, tmp_path_factory):
    """From a camera on its side: person 1 walks up, and a television shows person 9."""
    resident, actor = one_by_one([(cast.name(n), head(n), n == 1) for n in (1, 9)])
    path = tmp_path_factory.mktemp("lounge") / "lounge.mp4"
    with Encoder(path, Fraction(1, FPS)) as encoder:
        for time_s, picture in frames([resident, replace(actor, start_s=resident.start_s)]):
            picture[:, 330:340] = picture[:, 630:] = picture[:10, 330:] = picture[300:, 330:] = 10
            encoder.write(np.ascontiguousarray(np.rot90(picture)), time_s)
    return path


def drag(page, start, end):
    """Over the camera's picture, in shares of its sides."""
    picture = page.get_by_alt_text("The camera's picture")
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    points = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)]
    page.mouse.move(*points[0])
    page.mouse.down()
    page.mouse.move(*points[1], steps=3)
    page.mouse.up()


def open_settings(page, name):
    press(page.get_by_role("region", name=name), "Settings")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("form")).not_to_have_attribute("inert", "")
    return dialog


def test_set_upright_and_unmasked_the_lounge_shows_the_actor_too(lounge, enrolled):
    events = list(replay(lounge, enrolled, scope=Scope(rotate=90)))
    visits = {(e.box[0] > 320, e.person and e.person.name) for e in events if e.type == "departed"}
    assert visits == {(False, "Synthetic 1"), (True, None)}


def test_from_an_empty_gallery_to_a_name_with_no_file_touched_and_after_a_restart(
    page, media_server, lounge, cast, tmp_path
):
    address = f"127.0.0.1:{free_port()}"
    command = ("run", "--gallery", tmp_path / "new", "--http", address, "--matcher", "rgd")
    dialog, arrivals = page.get_by_role("dialog"), page.get_by_role("list", name="Events")
    media_server.show(lounge).live.wait(30)

    def names_only_the_resident(service):
        named = service.expect("identified", name="Ann", camera="lounge")
        service.expect("departed", named["seq"])
        service.expect("departed", service.expect("identified", service.last_seq)["seq"])
        expect(arrivals.get_by_role("link", name="Ann").first).to_be_visible()
        expect(page.get_by_alt_text("Live picture from lounge")).to_be_visible()
        assert service.finish(signal.SIGTERM) == 0
        assert max(event["box"][0] for event in service.events if event["box"]) < 320
        assert PASSWORD not in str(service.notes) and "Traceback" not in str(service.notes)

    with Running(*command, env={"CANTHUS_API_KEY": KEY}) as service:
        service.expect_note("console is at")
        log_in(page, f"http://{address}")
        press(page, "Add a camera")
        dialog.get_by_label("Name", exact=True).fill("lounge")
        dialog.get_by_label("Address").first.fill(media_server.url(password=None))
        dialog.get_by_label("User name").fill("cam")
        dialog.get_by_label("Password", exact=True).fill("a slip")
        press(dialog, "Add")
        expect(dialog).to_contain_text("password was refused")
        dialog.get_by_label("Password", exact=True).fill(PASSWORD)
        press(dialog, "Add")
        expect(dialog).to_contain_text("the picture is on its side")
        press(dialog, "Turn it")
        expect(dialog).to_contain_text("pictures of 640x360")
        drag(page, (0.52, 0.02), (1.05, 0.85))
        press(dialog, "Add")
        expect(page.get_by_role("region", name="lounge").locator(".pill")).to_have_text("Up")

        go(page, "People")
        press(page, "Enrol a person")
        dialog.get_by_label("Name").fill("Ann")
        dialog.get_by_label("Drop photos").set_input_files([cast.photo(1)])
        press(dialog, "Enrol")
        press(dialog, "Done")
        go(page, "Cameras")
        names_only_the_resident(service)

    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    with Running(*command, env={"CANTHUS_API_KEY": KEY}) as service:
        expect(page.locator("#trouble")).to_be_empty()
        open_settings(page, "lounge")
        expect(dialog.get_by_alt_text("The camera's picture")).to_be_visible()
        expect(dialog.get_by_role("list", name="Zones")).to_contain_text("Zone 1: ignore")
        expect(dialog.get_by_role("combobox", name="Turn").first).to_have_value("90")
        expect(dialog.get_by_label("Password", exact=True)).to_have_value("")
        press(dialog, "Cancel")
        names_only_the_resident(service)


def test_cancel_a_second_tab_and_a_service_that_goes_away(page, web):
    def stored():
        return added_cameras.read(web.service.gallery)

    page.set_viewport_size({"width": 320, "height": 640})
    log_in(page, web.base_url)
    dialog = page.get_by_role("dialog")
    for last in ("Cancel", "Add anyway"):
        assert stored() == []
        press(page, "Add a camera")
        dialog.get_by_label("Name", exact=True).fill("<i>yard</i>")
        dialog.get_by_label("Address").first.fill(NOWHERE.replace("//", "//me:secret@"))
        press(dialog, "Add")
        expect(dialog).to_contain_text("connection was refused")
        assert fits(page)
        press(dialog, last)
        expect(dialog).to_be_hidden()

    tab = new_tab(page, "cameras")
    other, dialog = open_settings(tab, "<i>yard</i>"), open_settings(page, "<i>yard</i>")
    dialog.get_by_label("Smallest face").fill("30")
    other.get_by_label("Smallest face").fill("20")
    other.get_by_label("no flat picture").check()
    press(other, "Save")
    expect(dialog.get_by_label("no flat picture")).to_be_checked()
    expect(dialog).to_contain_text("changed elsewhere meanwhile")

    page.route("**/api/**", lambda route: route.abort())
    press(dialog, "Save")
    expect(dialog).to_contain_text("cannot be reached")
    page.unroute("**/api/**")
    press(dialog, "Save")
    expect(dialog).to_be_hidden()
    (camera,) = stored()
    assert (camera.min_face_px, camera.require_live, camera.stored_password) == (30, True, "secret")

    open_settings(page, "<i>yard</i>")
    press(open_settings(tab, "<i>yard</i>"), "Remove…")
    press(tab, "Remove")
    expect(page.locator("#toast")).to_contain_text("has been removed")
    expect(dialog).to_be_hidden()
    assert eventually(lambda: not stored())


def test_zones_are_drawn_for_a_camera_of_the_settings_as_lines_to_put_there(page, web, blank_video):
    web.service.registry.give([Camera(name="hall", address=str(blank_video))])
    log_in(page, web.base_url)
    expect(page.get_by_role("region", name="hall")).to_contain_text("From the settings file")
    expect(page.get_by_role("region", name="door").get_by_role("button")).to_have_count(0)
    dialog = open_settings(page, "hall")
    lines = dialog.locator("pre")
    press(dialog, "Test")
    expect(dialog).to_contain_text("no face was found")
    drag(page, (0.1, 0.1), (0.105, 0.5))  # a slip
    expect(lines).to_be_hidden()
    dialog.get_by_label("New zones").select_option("Watch only")
    press(dialog, "Add a zone")
    for key in ("Shift+ArrowLeft", "Tab", "Delete"):
        page.keyboard.press(key)
    expect(lines).to_have_text("watch_zones = [[[0.25, 0.35], [0.65, 0.65], [0.35, 0.65]]]")
    drag(page, (0.25, 0.35), (-0.1, -0.1))
    drag(page, (0.5, 0.65), (1.1, 1.1))  # the dot on a side
    expect(lines).to_have_text("watch_zones = [[[0, 0], [0.65, 0.65], [1, 1], [0.35, 0.65]]]")
    dialog.get_by_label("Corner 3 of zone 1").dblclick()
    dialog.get_by_role("combobox", name="Turn").first.select_option("90")
    expect(dialog).to_contain_text("pictures of 180x320")
    expect(lines).to_have_text("rotate = 90 watch_zones = [[[1, 0], [0.35, 0.65], [0.35, 0.35]]]")
    expect(dialog.get_by_role("button", name="Save")).to_have_count(0)
