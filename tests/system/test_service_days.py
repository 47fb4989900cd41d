"""A service whose weights arrive late, whose settings are left off, or whose folder goes."""

import shutil
import signal
from datetime import UTC, datetime, timedelta

import httpx
from camera_support import free_port, wait_until
from service_support import Running, assert_story_is_straight
from store_support import visit

from canthus.app.doctor import examine
from canthus.app.settings import Settings
from canthus.gallery.describe.weights import OPTIONAL, REQUIRED
from canthus.gallery.store.store import Store
from canthus.stream.journal.journal import Journal


def matcher_findings(gallery):
    return [
        (f.status, f.text) for f in examine(Settings(gallery=gallery), 1) if f.check == "matcher"
    ]


def test_it_switches_by_itself_as_the_weights_arrive(weights, enrolled, standing_video, tmp_path):
    (late := tmp_path / "late").mkdir()
    source, env = f"door={standing_video}", {"CANTHUS_MODELS": str(late)}
    with Running("run", source, "--gallery", enrolled, env=env) as run:
        run.expect("identified", matcher="rgd")
        stale = [("warning", "the running service uses the rgd matcher, not fused")]
        wait_until(lambda: matcher_findings(enrolled) == stale)
        for networks in (REQUIRED, OPTIONAL):
            since = run.last_seq
            for network in networks:
                shutil.copy(weights / network.file, late)
            changing = run.expect("camera_down", since, detail="the matcher is changing")
            run.expect("identified", changing["seq"], matcher="fused", name="Synthetic 1")
        assert matcher_findings(enrolled) == [("ok", "the running service uses the fused matcher")]
        assert run.finish(signal.SIGTERM) == 0
    assert not [note for note in run.notes if "stopped" in note]
    assert_story_is_straight(run.events)


def test_a_calibration_for_other_weights_is_pointed_out_and_can_be_reset(canthus, enrolled):
    with Store(enrolled) as store:
        store.put_setting("rgd-0123/calibration/all", {})
    ((status, text),) = matcher_findings(enrolled)
    assert status == "warning" and "is not used" in text
    assert canthus("eval", "reset", "--matcher", "rgd", "--gallery", enrolled).status == 0
    assert matcher_findings(enrolled) == []


def test_retention_holds_until_someone_says_otherwise(tmp_path):
    def run_until(first_seq, settings):
        (config := tmp_path / "canthus.toml").write_text(settings)
        options = ("--listen", f"ipc://{tmp_path}/bus", "--matcher", "rgd", "--config", config)
        with Running("classifier", *options, "--gallery", tmp_path) as run:
            run.until(lambda: journal.first_seq() >= first_seq)
        assert journal.first_seq() == first_seq

    def days_ago(*days):
        return [visit(time=datetime.now(UTC) - timedelta(days=n), track=None) for n in days]

    with Journal(tmp_path) as journal:
        journal.append(days_ago(400))
        run_until(2, "retention_days = 365")
        journal.append(days_ago(400, 100, 1))
        run_until(3, "")
        run_until(4, "retention_days = 30")


def test_with_its_folder_deleted_it_is_not_healthy_and_adds_nobody(cast, tmp_path):
    folder, address = tmp_path / "gallery", f"127.0.0.1:{free_port()}"
    with (
        Running("run", "--http", address, "--gallery", folder, "--matcher", "rgd") as run,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=120) as client,
    ):
        run.expect_note("nobody is enrolled yet")
        client.headers["authorization"] = f"Bearer {(folder / 'api.key').read_text().strip()}"

        def enrol():
            files = {"files": ("a.jpg", cast.photo(1).read_bytes())}
            return client.post("/api/v1/people", data={"name": "Ann"}, files=files)

        run.until(lambda: client.get("/healthz").is_success)
        assert enrol().is_success
        shutil.rmtree(folder)
        assert client.get("/healthz").status_code == 503
        assert enrol().status_code == 503
        run.expect_note("deleted or replaced")
        assert not folder.exists()


def test_a_worker_with_more_weights_follows_its_classifier(
    weights, enrolled, standing_video, tmp_path
):
    (fewer := tmp_path / "fewer").mkdir()
    for network in REQUIRED:
        shutil.copy(weights / network.file, fewer)
    bus, env = f"ipc://{tmp_path}/bus", {"CANTHUS_MODELS": str(fewer)}
    with (
        Running("classifier", "--listen", bus, "--gallery", enrolled, env=env) as classifier,
        Running("worker", standing_video, "--connect", bus),
    ):
        classifier.expect("identified", matcher="fused", name="Synthetic 1")
