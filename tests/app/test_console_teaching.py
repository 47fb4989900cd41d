"""Teaching the real `canthus run` from real Chromium, also through nginx with TLS."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect
from web_browser import fits, go, log_in, new_tab, press
from web_support import KEY, eventually, free_port

from canthus.gallery.store.store import Store

DEPLOYMENT = Path(__file__).parents[2] / "docs" / "deployment.md"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 320, "height": 640}


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def gallery(_three_enrolled, tmp_path_factory):
    return shutil.copytree(_three_enrolled, tmp_path_factory.mktemp("teaching") / "gallery")


@pytest.fixture(scope="module")
def direct(cast, gallery):
    """The address of a service whose camera shows person 9, a stranger, over and over."""
    address, log = f"127.0.0.1:{free_port()}", gallery.with_name("log")
    command = [sys.executable, "-m", "canthus.app", "run", f"hall={cast.video(9)}", "--quiet"]
    command += ["--gallery", gallery, "--matcher", "rgd", "--http", address]
    environment = os.environ | {"CANTHUS_API_KEY": KEY}
    with log.open("w") as errors, started(command, env=environment, stderr=errors) as process:
        eventually(lambda: "console is at" in log.read_text() or process.poll() is not None)
        yield f"http://{address}"
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def proxied(direct, program, tmp_path):
    """The same service behind the server block that the docs give, over HTTP/1.1."""
    port = free_port()
    certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout tls.key -out tls.crt"
    subprocess.run([program("openssl"), *certify.split()], cwd=tmp_path, check=True)
    server = re.search(r"```nginx\n(.*?)```", DEPLOYMENT.read_text(), re.DOTALL)[1]
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}")
    server = server.replace("http://127.0.0.1:8080", direct).replace("/etc/canthus", str(tmp_path))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
        f"http {{ access_log off; {scratch} {server} }}"
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with started([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"]):
        eventually(listens)
        yield f"https://127.0.0.1:{port}/canthus"


def visits(page):
    return page.get_by_role("list", name="Visits").get_by_role("listitem")


def shows_a_picture(image):
    image.evaluate("image => image.scrollIntoView()")  # in one step: its row may be drawn anew
    expect(image).not_to_have_js_property("naturalWidth", 0)


def enrol_a_stranger(page, name):
    """Returns the row that was corrected."""
    dialog = page.get_by_role("dialog")
    named = visits(page).filter(has_text=name).filter(has_not_text="Corrected")
    stranger = visits(page).filter(has_text="Stranger").filter(has_text="stayed").first
    shows_a_picture(stranger.get_by_alt_text("The visitor"))
    press(stranger, "Who was this?")
    shows_a_picture(dialog.get_by_alt_text("The visitor"))
    press(dialog, "Enrol this visitor")
    dialog.get_by_label("Name").fill(name)
    press(dialog, "Enrol")
    expect(dialog.locator("input:invalid")).to_have_attribute("type", "checkbox")
    dialog.get_by_label("They have agreed").check()
    assert fits(page)
    press(dialog, "Enrol")
    corrected = visits(page).filter(has_text="Corrected")
    expect(corrected).to_contain_text(name)
    expect(named.first).to_be_visible()  # their next visit
    return corrected


def undo(page, row):
    press(row, "Undo")
    press(page.get_by_role("dialog"), "Undo")
    expect(page.get_by_text("The correction is undone.")).to_be_visible()


@pytest.mark.parametrize(
    ("way", "screen", "tabs"), [("direct", PHONE, 1), ("proxied", DESKTOP, 8)], ids=["phone", "tls"]
)
def test_see_a_stranger_name_them_and_undo_it(page, gallery, request, way, screen, tabs):
    page.set_viewport_size(screen)
    log_in(page, request.getfixturevalue(way), "visits")
    paths = ["cameras", "events", "visits", "people", "events", "visits/days", "events"]
    others = [new_tab(page, path) for path in paths[: tabs - 1]]
    for tab in others[:1]:
        shows_a_picture(tab.get_by_alt_text("Live picture from hall"))
    assert [cookie["secure"] for cookie in page.context.cookies()] == [way == "proxied"]

    corrected = enrol_a_stranger(page, "Gran")
    for tab in others:
        expect(tab.get_by_role("link", name="Gran").first).to_be_visible()
    assert fits(page)
    undo(page, corrected)
    for tab in [page, *others]:
        expect(tab.locator("main")).not_to_contain_text("Gran")
    expect(corrected).to_have_count(0)
    with Store(gallery) as store:
        assert len(store.people()) == 3


def test_a_correction_against_strong_evidence_warns_first(page, direct, gallery, cast):
    dialog = page.get_by_role("dialog")
    log_in(page, direct, "visits")
    first = enrol_a_stranger(page, "Gran").filter(has_text="Gran")
    press(visits(page).filter(has_text="Gran").filter(has_text="stayed"), "Wrong name?")
    dialog.get_by_role("button", name=cast.name(2)).click()
    for image in dialog.locator(".faces img").all():
        shows_a_picture(image)
    expect(dialog.locator("figcaption")).to_have_text(
        ["This visit", f"{cast.name(2)}, as enrolled"]
    )
    expect(dialog.locator(".warning")).to_be_visible()
    press(dialog, "Back")
    press(dialog, "A stranger")
    expect(dialog).to_contain_text("must store a template")
    expect(dialog.locator(".warning")).to_contain_text("Gran")
    with Store(gallery) as store:
        assert (store.lookalikes(), store.person(cast.name(2)).views) == ([], 1)
        press(dialog, "Do it anyway")
        second = visits(page).filter(has_text="Corrected").filter(has_text="Stranger")
        expect(second).to_be_visible()
        go(page, "People")
        press(page, "Erase")
        press(dialog, "Erase")
        expect(page.get_by_role("heading", name="Look-alikes")).to_be_hidden()
        assert store.lookalikes() == []
    go(page, "Visits")
    undo(page, second)
    undo(page, first)
    expect(page.locator("main")).not_to_contain_text("Gran")


def test_turning_before_a_configured_camera_stores_nothing_if_cancelled(page, direct, gallery):
    dialog = page.get_by_role("dialog")
    log_in(page, direct, "people")
    press(page, "Use a camera")
    dialog.get_by_role("combobox").select_option("hall")
    dialog.get_by_label("Name").fill("Nine")
    press(dialog, "Start")
    shows_a_picture(dialog.get_by_alt_text("Live picture from hall"))
    expect(dialog.locator(".sides .done").first).to_contain_text("front")
    with page.expect_response(lambda answer: answer.request.method == "DELETE" and answer.ok):
        press(dialog, "Cancel")
    with Store(gallery) as store:
        assert store.person("Nine") is None
