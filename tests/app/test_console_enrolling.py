"""Enrolling and changing people in real Chromium, with the slips that users make."""

import base64
import shutil
import threading
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import av
import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import expect
from web_browser import drop, go, log_in, press
from web_support import eventually

from canthus.gallery.enrol import enrolment

MARKUP = "<b>Zoë</b>"
WEBCAM = """() => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 350, height: 350 });
  const picture = new Image();
  setInterval(() => picture.complete && canvas.getContext("2d").drawImage(picture, 0, 0), 100);
  navigator.mediaDevices.getUserMedia = async () => (window.lent = canvas.captureStream());
  window.pose = (jpeg) => (picture.src = `data:image/jpeg;base64,${jpeg}`);
}"""


@pytest.fixture
def store(web):
    return web.service.journal.store


@pytest.fixture
def dialog(page, web):
    log_in(page, web.base_url, "people")
    return page.get_by_role("dialog")


def offer(page, name, *files):
    press(page, "Enrol a person")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill(name)
    dialog.get_by_label("Drop photos").set_input_files(files)


def verdicts(dialog):
    return dialog.locator(".verdicts li")


def test_terms_typed_after_the_verdicts_are_saved_and_not_inherited(
    page, dialog, store, cast, tmp_path
):
    (tmp_path / "notes.jpg").write_text("not a picture")
    offer(page, MARKUP, cast.photo(9), tmp_path / "notes.jpg")
    today = datetime.now(ZoneInfo("Pacific/Auckland"))
    dialog.get_by_label("Forget on").fill(f"{today:%Y-%m-%d}")
    press(dialog, "Enrol")
    expect(dialog.get_by_role("alert")).to_contain_text(f"{today.day} {today:%b}")
    dialog.get_by_label("Forget on").fill("")
    press(dialog, "Enrol")
    expect(verdicts(dialog)).to_contain_text(["Added", "not a picture"])
    expect(dialog.get_by_label("Name")).not_to_be_editable()
    dialog.get_by_label("Consent").fill("signed the form")
    dialog.get_by_label("Forget on").fill("2999-06-30")
    press(dialog, "Enrol another")
    expect(dialog.get_by_label("Name")).to_have_value("")
    dialog.get_by_label("Name").fill("Next")
    dialog.get_by_label("Drop photos").set_input_files(cast.photo(5))
    press(dialog, "Enrol")
    expect(verdicts(dialog)).to_contain_text(["Added"])
    first, second = store.person(MARKUP), store.person("Next")
    assert (first.consent, first.expires.year) == ("signed the form", 2999)
    assert (second.consent, second.expires) == (None, None)
    dialog.get_by_label("Consent").fill("said so")
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    assert store.person("Next").consent == "said so"
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()


def test_a_name_in_use_is_asked_about_and_keeps_its_terms(page, dialog, store, cast):
    person = store.set_consent(store.person(cast.name(1)).id, "the first note")
    offer(page, person.name, cast.photo(1, yaw=10))
    dialog.get_by_label("Consent").fill("another note")
    press(dialog, "Enrol")
    expect(dialog).to_contain_text("Is this the same person?")
    assert store.person(person.name) == person
    press(dialog, "Yes, add to them")
    expect(verdicts(dialog)).to_contain_text(["Added"])
    press(dialog, "Done")
    expect(dialog).to_have_count(0)
    assert (store.person(person.name).consent, store.person(person.name).views) == (
        "the first note",
        2,
    )


def test_drops_add_up_a_folder_is_opened_and_two_faces_are_a_choice(
    page, dialog, store, cast, tmp_path
):
    (folder := tmp_path / "folder" / "inner").mkdir(parents=True)
    shutil.copy(cast.photo(9), folder / "right.jpg")
    (folder / ".DS_Store").write_text("")
    drop(page, page.locator("main h1"), cast.photo(1))
    expect(dialog).to_contain_text("synthetic-1.jpg")
    drop(page, dialog.locator(".drop"), folder.parent)
    chosen = dialog.get_by_role("list", name="Chosen files").locator("span")
    expect(chosen).to_have_text(["synthetic-1.jpg", "right.jpg"])
    dialog.get_by_label("Name").fill("Nine")
    press(dialog, "Enrol")
    expect(dialog).to_contain_text("show different people")
    assert store.person("Nine") is None
    press(dialog, "right.jpg")
    expect(verdicts(dialog)).to_contain_text(["Addedright.jpg"])
    assert store.person("Nine").views == 1


def test_a_blurred_photo_and_a_cut_off_or_shared_video_are_refused(
    page, dialog, store, cast, tmp_path
):
    blurred, cut = tmp_path / "blurred.jpg", tmp_path / "cut.mp4"
    Image.open(cast.photo(9)).filter(ImageFilter.GaussianBlur(9)).save(blurred)
    with (
        av.open(cast.video(9)) as whole,
        av.open(cut, "w", options={"movflags": "faststart"}) as sink,
    ):
        copy = sink.add_stream_from_template(whole.streams.video[0])
        for packet in filter(lambda packet: packet.size, whole.demux(video=0)):
            packet.stream = copy
            sink.mux(packet)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    offer(page, "Nine", blurred, cut, cast.video(1, 9))
    press(dialog, "Enrol")
    expect(verdicts(dialog)).to_contain_text(["Refusedblurred", "Refusedcut", "Refusedhall"])
    expect(verdicts(dialog).nth(1)).to_contain_text("cut off")
    assert store.person("Nine") is None


def test_a_scan_offered_again_with_its_texture_is_added(page, dialog, store, cast):
    scan = cast.scan(5)
    offer(page, "Five", scan)
    press(dialog, "Enrol")
    expect(verdicts(dialog)).to_contain_text(["Added"])
    dialog.get_by_label("Drop photos").set_input_files(sorted(scan.parent.iterdir()))
    press(dialog, "Add")
    expect(dialog.get_by_role("button", name="Done")).to_be_enabled()
    expect(verdicts(dialog)).to_contain_text(["Added"])
    assert (store.person("Five").scans, store.person("Five").views) == (1, 1)


def test_cancel_while_working_stores_nothing_and_back_closes(
    page, dialog, web, store, cast, monkeypatch
):
    reading, cancelled, read_offer = threading.Event(), threading.Event(), enrolment.read_offer

    def slowly(*arguments):
        reading.set()
        cancelled.wait(60)
        return read_offer(*arguments)

    monkeypatch.setattr(enrolment, "read_offer", slowly)
    offer(page, "Nine", cast.photo(9))
    press(dialog, "Enrol")
    expect(dialog).to_contain_text("Working")
    assert reading.wait(60)
    with page.expect_event("requestfailed"):
        press(dialog, "Cancel")
    go(page, "Events")
    cancelled.set()
    web.post("/api/v1/identify", files={"file": cast.photo(9).read_bytes()})  # waits its turn
    assert store.person("Nine") is None

    go(page, "People")
    press(page, "Enrol a person")
    page.go_back()
    expect(dialog).to_have_count(0)


def test_a_page_left_open_changes_only_what_was_typed(page, dialog, store, cast):
    id = store.person(cast.name(1)).id
    page.get_by_role("link", name=cast.name(1)).click()
    page.get_by_label("Forget on").fill("2999-06-30")
    page.route("**/status", lambda route: route.abort())  # so that the page hears of no change
    store.rename(id, "李明")
    store.set_consent(id, "from another tab")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    person = store.person_by_id(id)
    assert (person.name, person.consent, person.expires.year) == ("李明", "from another tab", 2999)

    page.get_by_label("Consent").fill("not saved yet")
    press(page, "Add files")
    dialog.get_by_label("Drop photos").set_input_files(cast.photo(1, yaw=10))
    press(dialog, "Add")
    press(dialog, "Done")
    page.unroute("**/status")
    expect(page.get_by_text("2 views")).to_be_visible()
    expect(page.get_by_label("Consent")).to_have_value("not saved yet")
    assert len(store.people()) == 3

    page.route("**/status", lambda route: route.abort())
    expect(page.locator("#trouble")).not_to_be_empty()
    store.forget(id)
    press(page, "Add files")
    dialog.get_by_label("Drop photos").set_input_files(cast.photo(1))
    press(dialog, "Add")
    expect(dialog.get_by_role("alert")).to_contain_text("Nobody has the id")
    assert len(store.people()) == 2


def test_merge_remove_a_view_and_forget(page, dialog, web, store, cast):
    web.post(
        "/api/v1/people",
        data={"name": "Twice"},
        files={"files": cast.photo(1, yaw=10).read_bytes()},
    )
    store.set_expiry(store.person("Twice").id, datetime(2999, 6, 30, tzinfo=UTC))
    expect(page.get_by_text("until 30 Jun 2999")).to_be_visible()
    page.get_by_role("link", name=cast.name(1)).click()
    press(page, "Merge…")
    dialog.get_by_role("button", name="Twice").click()
    expect(dialog.locator(".faces img")).to_have_count(2)
    expect(dialog).to_contain_text(f"{cast.name(1)} will be forgotten on 30 Jun 2999")
    press(dialog, "Merge")
    views = page.get_by_role("list", name="Views").get_by_role("listitem")
    expect(views).to_have_count(2)
    assert store.person("Twice") is None
    kept = store.views(store.person(cast.name(1)).id)[1]
    press(views, "Remove")
    press(dialog, "Remove")
    expect(views).to_have_count(1)
    assert [view.id for view in store.views(store.person(cast.name(1)).id)] == [kept.id]
    press(page, "Forget…")
    press(dialog, "Forget")
    expect(page.locator(".people h2")).to_have_text([cast.name(2), cast.name(3)])


def test_turning_before_the_browsers_camera(page, dialog, store, cast):
    """The camera is a canvas that shows a synthetic head."""
    page.evaluate(WEBCAM)
    press(page, "Use a camera")
    dialog.get_by_label("Name").fill("Nine")
    done = dialog.locator(".sides .done")
    for count, yaw in enumerate((0, 30), 1):
        page.evaluate(
            "jpeg => pose(jpeg)", base64.b64encode(cast.photo(9, yaw=yaw).read_bytes()).decode()
        )
        if count == 1:
            press(dialog, "Start")
        expect(done).to_have_count(count)
    assert store.person("Nine") is None
    press(dialog, "Enrol")
    expect(dialog).to_have_count(0)
    assert len(store.person("Nine").sides) == 2
    eventually(lambda: page.evaluate("!lent.active"))
