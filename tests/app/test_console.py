"""The console in real Chromium, in front of the real `canthus run`."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright
from store_support import visit
from web_support import KEY, eventually, free_port

from canthus.gallery import Gallery
from canthus.gallery.records import new_id
from canthus.stream.journal.journal import Filters, Journal

MARKUP = "<b>Zoë</b>"
DROPPED = """bytes => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([new Uint8Array(bytes)], "dropped.jpg"));
  return transfer;
}"""


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu"]
        )


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a request to any other site."""
    faults, page = [], browser.new_context().new_page()
    page.set_default_timeout(90_000)
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda r: re.match(r"(blob:)?http://127\.0\.0\.1:", r.url) or faults.append(r)
    )
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    page.context.close()
    assert faults == []


@pytest.fixture
def running(cast, tmp_path):
    """The address of a service with an empty gallery, whose camera shows person 1 over and over."""
    address, log = f"127.0.0.1:{free_port()}", tmp_path / "log"
    command = [sys.executable, "-m", "canthus.app", "run", f"hall={cast.video(1)}", "--quiet"]
    command += ["--gallery", tmp_path / "gallery", "--matcher", "rgd", "--http", address]
    environment = os.environ | {"CANTHUS_API_KEY": KEY}
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=environment, stderr=errors) as process,
    ):
        try:
            eventually(lambda: "console is at" in log.read_text() or process.poll() is not None)
            yield f"http://{address}"
        finally:
            process.terminate()
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


def log_in(page, url):
    page.goto(str(url))
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Cameras", exact=True)).to_be_visible()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def test_log_in_enrol_see_the_event_correct_rename_and_forget(page, running, cast, tmp_path):
    dialog, events = page.get_by_role("dialog"), page.get_by_role("list", name="Events")
    log_in(page, running)
    expect(page.get_by_alt_text("Live picture from hall")).to_have_js_property("naturalWidth", 640)

    go(page, "People")
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    press(page, "Enrol a person")
    dialog.get_by_label("Name").fill(MARKUP)
    dialog.get_by_label("Consent").fill("signed the form")
    (tmp_path / "notes.jpg").write_text("not a picture")
    photos = [cast.photo(1), cast.photo(1, yaw=10), tmp_path / "notes.jpg"]
    dialog.get_by_label("Drop photos").set_input_files(photos)
    press(dialog, "Enrol")
    expect(dialog.get_by_role("listitem")).to_contain_text(["Added", "Added", "not a picture"])
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()

    go(page, "Events")
    page.get_by_label("Kind").select_option("Named arrivals")
    expect(page.get_by_role("link", name="Export CSV")).to_have_attribute(
        "href", re.compile("=identified")
    )
    expect(events).not_to_contain_text("Camera up")
    arrivals = events.get_by_role("link", name=MARKUP)
    expect(arrivals.nth(arrivals.count())).to_be_visible()  # one more, with no reload
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert f",identified,hall,{MARKUP}," in download.value.path().read_text("utf-8-sig")

    press(events, "Wrong name?")
    expect(dialog).to_contain_text("must store a template")
    press(dialog, "Store the correction")
    expect(page.get_by_text("The correction is stored.")).to_be_visible()
    with Journal(tmp_path / "gallery") as journal:
        since = journal.last_seq()
        eventually(lambda: journal.read(since, filters=Filters(types=["unknown"])))
    go(page, "People")
    press(page, "Erase")
    press(dialog, "Erase")
    expect(page.get_by_role("heading", name="Look-alikes")).to_be_hidden()

    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("button", name="Add files")).to_be_visible()
    dropped = page.evaluate_handle(DROPPED, list(cast.photo(1).read_bytes()))
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    press(dialog, "Add")
    expect(dialog.get_by_role("listitem")).to_contain_text(["Repeatdropped.jpg"])
    stale = page.query_selector("canvas")
    press(dialog, "Done")
    stale.wait_for_element_state("hidden")  # the page is drawn afresh
    model = page.get_by_role("img", name="in 3D")
    before = model.evaluate("canvas => canvas.toDataURL()")
    model.press("ArrowLeft")
    eventually(lambda: model.evaluate("canvas => canvas.toDataURL()") != before)
    page.get_by_label("Name").fill("李明")
    page.get_by_label("Forget on").fill("2999-06-30")
    press(page, "Save")
    expect(page.get_by_role("heading", name="李明")).to_be_visible()
    with Gallery(tmp_path / "gallery") as gallery:
        (person,) = gallery.people()
        assert (person.name, person.consent, person.expires.year) == (
            "李明",
            "signed the form",
            2999,
        )
        press(page, "Forget…")
        press(dialog, "Forget")
        expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
        assert (gallery.people(), gallery.store.lookalikes()) == ([], [])
    go(page, "Events")
    expect(events).to_contain_text("this person was forgotten")
    expect(events).not_to_contain_text("李明")


def test_a_phone_in_the_dark_and_a_name_that_is_withdrawn_live(page, web):
    journal = web.service.journal
    person = journal.store.rename(journal.store.people()[0].id, "W" * 200)
    journal.append([visit(person, "c" * 100)])
    page.set_viewport_size({"width": 320, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(str(web.base_url))
    page.get_by_label("Key").fill("a guess")
    press(page, "Log in")
    expect(page.get_by_role("alert")).to_have_text("That is not the key.")
    log_in(page, web.base_url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 21)")
    for name in ("Cameras", "People", "Events"):
        go(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.get_by_text("confidence").bounding_box()["width"] > 100  # not squeezed by buttons

    expect(page.get_by_text("Live")).to_be_visible()
    journal.store.forget(person.id)
    expect(page.get_by_role("list", name="Events")).to_contain_text("Erased")
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(other_tab.get_by_text("Live")).to_be_visible()
    press(page, "Log out")
    expect(other_tab.get_by_label("Key")).to_be_visible()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.goto(str(web.base_url)).status == 401


def test_the_sides_that_a_person_has_and_lacks(page, web):
    store = web.service.journal.store
    (view, *_) = store.views(store.people()[0].id)
    for name, sides in (("Few", "front left"), ("Most", "front left right above")):
        store.add(name, [replace(view, id=new_id(), sides=tuple(sides.split()))], [], {})
    log_in(page, web.base_url)
    go(page, "People")
    expect(page.get_by_role("link", name="Most")).to_contain_text(
        "lacks left profile, right profile"
    )
    page.get_by_role("link", name=re.compile("Few.*front, left only")).click()
    card = page.get_by_role("region", name="Sides")
    expect(card).to_contain_text("Has front, left")
    expect(card).to_contain_text("Lacks right, left profile, right profile, above")
    expect(card).to_contain_text("half turned, showing their right cheek")
