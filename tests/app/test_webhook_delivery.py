"""Webhooks on a bad day: edited settings, slow or unwilling receivers, and a stop."""

import hashlib
import json
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from store_support import visit
from web_support import Cameraless, eventually

from canthus.app.bridges import webhook
from canthus.app.integrations import WebhookSettings, attached
from canthus.gallery.store.database import StorageError
from canthus.stream.journal.backups import back_up
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restoring import restore


@pytest.fixture
def service(tmp_path):
    service = Cameraless(tmp_path / "gallery")
    with service.journal:
        yield service


def sending(service, *urls, **settings):
    return attached(service, webhooks=[WebhookSettings(url=url, **settings) for url in urls])


def numbers(requests):
    return [json.loads(body)["seq"] for body, _ in requests]


@pytest.mark.parametrize("name", [None, "given at the same time"])
def test_a_mended_token_keeps_the_pending_events(service, endpoint, name):
    endpoint.status = lambda _, path: 204 if path.endswith("right") else 401
    with sending(service, f"{endpoint.url}?token=wrong"):
        service.journal.append([visit(), visit()])
    assert numbers(endpoint.refused)[0] == 1
    with sending(service, f"{endpoint.url}?token=right", name=name):
        eventually(lambda: numbers(endpoint.accepted) == [1, 2])
    assert list(service.journal.positions().values()) == [2]


def test_positions_in_format_1_carry_over_and_go_to_no_other_host(service, endpoint, caplog):
    journal, urls = service.journal, [f"{endpoint.url}/{path}" for path in ("kept", "mended")]
    journal.append(visit() for _ in range(4))
    for url, position in ((urls[0], 3), ("mistyped", 2), ("dropped long ago", 0)):
        digest = hashlib.sha256(url.encode()).hexdigest()[:8]
        journal.set_position(f"webhook 127.0.0.1 ({digest})", position)
    with sending(service, *urls):
        eventually(lambda: sorted(numbers(endpoint.accepted)) == [3, 4, 4])
    journal.append([visit()])
    with sending(service, endpoint.url.replace("127.0.0.1", "localhost")):
        pass
    assert len(endpoint.accepted) == 3 and 'takes over with name = "127.0.0.1 (' in caplog.text


def test_a_receiver_slower_than_the_wait_still_gets_every_event(service, endpoint, monkeypatch):
    monkeypatch.setattr(webhook, "ANSWER_WAIT_S", 0.1)
    endpoint.status = lambda *_: time.sleep(0.3) or 204
    with sending(service, endpoint.url):
        service.journal.append([visit(), visit()])
        eventually(lambda: list(service.journal.positions().values()) == [2])


@pytest.mark.parametrize("pause", [lambda: "2", lambda: formatdate(time.time() + 4, usegmt=True)])
def test_retry_after_is_heeded(service, endpoint, pause):
    endpoint.status = lambda *_: 204 if endpoint.refused else 429
    with sending(service, endpoint.url):
        endpoint.headers = {"retry-after": pause()}
        service.journal.append([visit()])
        eventually(lambda: endpoint.accepted)
    assert endpoint.times_s[1] - endpoint.times_s[0] >= 2


def test_410_ends_the_sending_and_keeps_the_events(service, endpoint, caplog):
    endpoint.status = 410
    with sending(service, endpoint.url):
        service.journal.append([visit(), visit()])
        eventually(lambda: "answered 410, so nothing more is sent" in caplog.text)
    assert numbers(endpoint.refused) == [1]
    endpoint.status = 204
    with sending(service, endpoint.url):
        eventually(lambda: numbers(endpoint.accepted) == [1, 2])


def test_an_unwanted_event_holds_up_no_other_and_a_wrong_secret_loses_none(
    service, endpoint, caplog
):
    endpoint.status = lambda event, _: 422 if event["camera"] == "unwanted" else 204
    with sending(service, endpoint.url):
        service.journal.append(visit(camera=c) for c in ("unwanted", "unwanted", "door", "door"))
        eventually(lambda: numbers(endpoint.accepted) == [3, 4])
        assert caplog.text.count("passed over") == 2
        endpoint.status = 400
        service.journal.append(visit() for _ in range(3))
        eventually(lambda: 7 in numbers(endpoint.refused))
        endpoint.status = 204
        eventually(lambda: numbers(endpoint.accepted) == [3, 4, 5, 6, 7])


def test_a_position_that_cannot_be_saved_repeats_no_event(service, endpoint, monkeypatch):
    def full(*_):
        raise StorageError("the disk is full")

    with sending(service, endpoint.url):
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "set_position", full)
            service.journal.append([visit(), visit()])
            eventually(lambda: len(endpoint.accepted) >= 2)
        eventually(lambda: list(service.journal.positions().values()) == [2])
    assert numbers(endpoint.accepted) == [1, 2]


def test_a_stop_delivers_its_closing_events(endpoint, cast, tmp_path):
    def kinds():
        return [json.loads(body)["type"] for body, _ in endpoint.accepted]

    settings = tmp_path / "canthus.toml"
    settings.write_text(f'[[webhooks]]\nurl = "{endpoint.url}"\n')
    command = [sys.executable, "-m", "canthus.app", "run", f"hall={cast.video(1)}", "--quiet"]
    command += ["--gallery", tmp_path / "gallery", "--matcher", "rgd", "--config", settings]
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: "camera_up" in kinds(), 200)
        finally:
            process.terminate()
    assert process.returncode == 0 and kinds()[-1] == "camera_down"


def test_a_journal_repair_sends_no_number_for_a_second_event(endpoint, tmp_path, caplog):
    folder, backup = tmp_path / "gallery", tmp_path / "backup.zip"
    service = Cameraless(folder)
    with service.journal, sending(service, endpoint.url):
        service.journal.append([visit(), visit()])
        eventually(lambda: list(service.journal.positions().values()) == [2])
        back_up(folder, backup)
        service.journal.append([visit(), visit()])
    (folder / "journal.sqlite").unlink()
    restore(folder, backup)
    service = Cameraless(folder)
    with service.journal, sending(service, endpoint.url):
        service.journal.append([visit()])
    assert numbers(endpoint.accepted) == [1, 2, 3, 4, 5]
    assert "events 3 to 4 are gone" in caplog.text


def test_a_filter_for_nobody_is_logged(service, endpoint, caplog):
    with sending(service, endpoint.url, people=["dad"]):
        eventually(lambda: "one of its `people` is not enrolled" in caplog.text)
