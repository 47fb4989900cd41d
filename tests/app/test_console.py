"""The console's pages in real Chromium: left open, in a second tab, and with the service away."""

import re
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from store_support import visit
from web_browser import fits, go, log_in, new_tab, press
from web_support import KEY, Cameraless, eventually, free_port

from canthus.app.api_keys import ApiKeys, Role
from canthus.app.web.server import serving
from canthus.gallery.records import new_id
from canthus.stream.processes.control import CameraHealth

NOON = datetime(2027, 1, 1, 23, tzinfo=UTC)
"""Of 2 January, in the browser's zone."""


def rows(page, name="Events"):
    return page.get_by_role("list", name=name).locator("li:not(.day)")


def test_a_phone_in_the_dark_with_a_long_name(page, web):
    journal = web.service.journal
    person = journal.store.rename(journal.store.people()[0].id, "W" * 200)
    journal.append([visit(person, "c" * 100)])
    page.set_viewport_size({"width": 320, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{web.base_url}/#/events?type=identified")
    page.get_by_label("Key").fill("a guess")
    press(page, "Log in")
    expect(page.get_by_role("alert")).to_have_text("That is not the key.")
    page.get_by_label("Key").fill(KEY)
    press(page, "Log in")
    expect(page.get_by_label("Kind")).to_have_value("identified")  # the address that was asked for
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 21)")
    assert page.get_by_text("confidence").bounding_box()["width"] > 100  # not squeezed by buttons
    assert page.get_by_role("button", name="Wrong name?").bounding_box()["height"] >= 44
    for name in ("Events", "Visits", "Cameras", "People"):
        go(page, name)
        assert fits(page), name
    heights = [card.bounding_box()["height"] for card in page.locator(".people a").all()]
    assert len(heights) == 3 and max(heights) - min(heights) < 2


def test_open_tabs_drop_a_forgotten_name_and_follow_a_logout(page, web):
    journal = web.service.journal
    person = journal.store.people()[0]
    journal.append([visit(person)])
    log_in(page, web.base_url, "events")
    paths = ("people", f"people/{person.id}", "visits/days", f"events?person={person.id}")
    tabs = [page, *(new_tab(page, path) for path in paths)]
    press(page, "Wrong name?")
    press(tabs[2], "Add files")
    for tab in tabs:
        expect(tab.locator("body")).to_contain_text(person.name)
    journal.store.forget(person.id)
    for tab in tabs:
        expect(tab.locator("body")).not_to_contain_text(person.name)
    expect(rows(page)).to_contain_text(["Erased"])
    press(page, "Log out")
    for tab in tabs:
        expect(tab.get_by_label("Key")).to_be_visible()


def test_a_viewer_sees_all_changes_nothing_and_is_put_out_when_revoked(page, web):
    journal, keys = web.service.journal, ApiKeys(web.service.gallery)
    person = journal.store.people()[0]
    journal.append([visit(person), visit()])
    refused = []
    page.on("response", lambda answer: answer.status == 403 and refused.append(answer.url))
    log_in(page, web.base_url, key=keys.create("tablet", Role.VIEWER))
    for name in ("Cameras", "Events", "Visits", "People"):
        go(page, name)
        expect(page.get_by_role("link", name=person.name).first).to_be_visible()
        expect(page.locator("main button:visible:not(.avatar)")).to_have_count(0)
    page.get_by_role("link", name=person.name).click()
    expect(rows(page, "Views")).to_have_count(1)
    expect(page.locator("main :is(button, textarea, [download])")).to_have_count(0)
    assert refused == []
    keys.revoke("tablet")
    expect(page.get_by_label("Key")).to_be_visible()


def test_a_camera_or_service_that_hangs_or_goes_is_not_shown_as_up(page, web):
    service, answering = web.service, threading.Event()
    log_in(page, web.base_url)
    state = page.locator(".camera .pill")
    expect(state).to_have_text("Stalled")  # its count of frames stands still
    expect(page.get_by_text("Frames/s")).to_be_hidden()

    def health():
        answering.wait()
        service.cameras = [
            one.model_copy(update={"frames": one.frames + 1}) for one in service.cameras
        ]
        return service.cameras

    service.health = health
    try:
        expect(state).to_have_text("Unknown")
        expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    finally:
        answering.set()
    expect(state).to_have_text("Up")
    expect(page.locator("#trouble")).to_be_empty()
    service.health, service.healthy = lambda: [CameraHealth(name="yard", detail="no answer")], False
    expect(page.locator(".camera")).to_have_text([re.compile("no answer.*yard.*Down")])
    expect(page.locator("#trouble")).to_contain_text("not being recorded")


def test_a_filter_changed_during_a_restart_and_a_removed_camera(page, enrolled):
    service, address = Cameraless(enrolled), f"127.0.0.1:{free_port()}"
    (enrolled / "api.key").write_text(KEY)
    with service.journal:
        service.journal.append([visit(camera="door"), visit(camera="shed")])
        with serving(service, address) as url:
            log_in(page, url, "events")
            expect(rows(page)).to_have_count(2)
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        page.locator("[name=camera]").select_option("shed (not watched)")
        expect(rows(page)).to_have_count(0)
        with serving(service, address):
            expect(rows(page)).to_have_text([re.compile("shed")])
            expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_rows_are_in_time_order_and_none_is_skipped(page, web):
    journal = web.service.journal

    def at(second):
        return visit(camera=f"n{second}", time=NOON + timedelta(seconds=second))

    journal.append(at(second ^ 1) for second in range(150))  # each pair is decided in reverse
    log_in(page, web.base_url, "events")
    expect(rows(page)).to_have_count(100)
    held = []
    page.route("**/events?*", lambda route: held.append(route), times=1)
    press(page, "Show older")
    journal.append([at(150), at(151)])
    eventually(lambda: page.wait_for_timeout(20) or held)[0].continue_()
    expect(rows(page)).to_have_count(152)
    shown = rows(page).locator("p.muted").all_inner_texts()
    assert shown == [f"n{second} · not enrolled" for second in reversed(range(152))]


def test_a_date_alone_means_that_whole_day(page, web):
    hours = {"before": -13, "early": -11, "late": 11, "after": 13}
    web.service.journal.append(
        visit(camera=name, time=NOON + timedelta(hours=offset)) for name, offset in hours.items()
    )
    log_in(page, web.base_url, "events")
    for end in ("From", "Until"):
        page.get_by_label(f"{end} date").fill("2027-01-02")
    expect(rows(page)).to_contain_text(["late", "early"])
    expect(rows(page)).to_have_count(2)
    page.get_by_label("From time").fill("12:00")
    page.reload()
    expect(rows(page)).to_have_text([re.compile("late")])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert re.findall("early|late|after", download.value.path().read_text("utf-8-sig")) == ["late"]


def test_visits_and_each_days_first_in_and_last_out(page, web):
    journal = web.service.journal
    person = journal.store.people()[0]
    for who, hours in ((person, -3), (None, 0), (person, 5)):
        arrival = visit(who, time=NOON + timedelta(hours=hours))
        left = arrival.time + timedelta(seconds=30)
        journal.append(
            [arrival, visit(who, type="departed", track=arrival.track, time=left, duration=30)]
        )
    log_in(page, web.base_url, "visits")
    expect(rows(page, "Visits")).to_contain_text([person.name, "Stranger", person.name])
    expect(rows(page, "Visits").first).to_contain_text("stayed 30 s")
    expect(page.locator("main img[src*=people]")).to_have_count(0)  # no enrolled face stands in
    page.get_by_role("link", name="First in, last out").click()
    expect(page.get_by_role("cell")).to_have_text(["09:00:00", "17:00:30", "2"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert "09:00:00+13:00" in download.value.path().read_text("utf-8-sig")


def test_a_visit_says_whether_its_face_was_live(page, web):
    journal = web.service.journal
    ended = {"type": "departed", "duration": 3}
    journal.append([visit(**ended), visit(**ended, live=False, reason="flat")])
    journal.append([visit(journal.store.people()[0], **ended, live=True)])
    log_in(page, web.base_url, "visits")
    for name in ("Visits", "Events"):
        go(page, name)
        flat = rows(page, name).filter(has=page.locator(".tag", has_text="Flat picture"))
        expect(flat).to_contain_text("name held back: a flat picture")
        expect(rows(page, name).locator(".tag")).to_have_text(["Live face", "Flat picture"])


def test_the_sides_that_a_person_has_and_lacks(page, web):
    store = web.service.journal.store
    (view, *_) = store.views(store.people()[0].id)
    for name, sides in (("Few", "front left"), ("Most", "front left right above")):
        store.add(name, [replace(view, id=new_id(), sides=tuple(sides.split()))], [], {})
    log_in(page, web.base_url, "people")
    expect(page.get_by_role("link", name="Most")).to_contain_text(
        "lacks left profile, right profile"
    )
    page.get_by_role("link", name=re.compile("Few.*front, left only")).click()
    card = page.get_by_role("region", name="Sides")
    expect(card).to_contain_text("Has front, left")
    expect(card).to_contain_text("Lacks right, left profile, right profile, above")
    expect(card).to_contain_text("half turned, showing their right cheek")
    model = page.get_by_role("img", name="in 3D")
    before = model.evaluate("canvas => canvas.toDataURL()")
    model.press("ArrowLeft")
    eventually(lambda: model.evaluate("canvas => canvas.toDataURL()") != before)
