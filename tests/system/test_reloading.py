"""SIGHUP has a running service read its cameras again."""

import os
import pty
import signal
import subprocess

from camera_support import wait_until
from service_support import CANTHUS, Running, assert_story_is_straight

from canthus.stream.service_lock import LOCK_FILE


def test_sighup_changes_only_the_cameras_that_differ_and_a_mistake_changes_none(
    enrolled, blank_video, tmp_path
):
    def write(*cameras, top=""):
        tables = (f"[[cameras]]\naddress = '{blank_video}'\n{camera}\n" for camera in cameras)
        config.write_text(f"matcher = 'rgd'\n{top}\n{''.join(tables)}")

    config = tmp_path / "canthus.toml"
    write("name = 'same'", "name = 'turned'", "name = 'old'")
    with Running("run", f"typed={blank_video}", "--config", config, "--gallery", enrolled) as run:
        since = max(
            run.expect("camera_up", camera=n)["seq"] for n in ("same", "turned", "old", "typed")
        )
        for mistake, cause in (
            ("rotate = 45", "rotate is wrong"),
            ("password_env = 'UNSET'", "not set"),
        ):
            write("name = 'new'", f"name = 'same'\nsub_address = 'rtsp://127.0.0.1:9'\n{mistake}")
            run.process.send_signal(signal.SIGHUP)
            assert run.expect_note(cause).endswith("The settings stay as they were.")
        write(
            "name = 'new'", "name = 'same'", "name = 'turned'\nrotate = 90", top="svm = 'pairwise'"
        )
        run.process.send_signal(signal.SIGHUP)
        run.expect_note("a restart is needed for the change to svm")
        for name in ("new", "turned"):
            run.expect("camera_up", since, camera=name)
        run.expect("camera_down", camera="old")
        downs = {e["camera"]: e["detail"] for e in run.events if e["type"] == "camera_down"}
        assert downs == {"old": "it was removed", "turned": "its settings were changed"}
        assert run.finish(signal.SIGTERM) == 0
    assert_story_is_straight(run.events)


def test_a_worker_and_a_classifier_heed_sighup_and_new_zones_take_no_camera_down(
    enrolled, standing_video, blank_video, tmp_path
):
    def write(door, other):
        config.write_text(
            f"listen = '{bus}'\nconnect = '{bus}'\nstuck_after_s = 600\n"
            f"[[cameras]]\nname = 'door'\naddress = '{standing_video}'\n{door}\n"
            f"[[cameras]]\nname = '{other}'\naddress = '{blank_video}'\n"
        )

    config, bus = tmp_path / "canthus.toml", f"ipc://{tmp_path}/bus"
    write("ignore_zones = [[[0, 0], [1, 0], [1, 1], [0, 1]]]", "old")
    with (
        Running("classifier", "--config", config, "--gallery", enrolled) as hub,
        Running("worker", "--config", config) as host,
    ):
        hub.expect("camera_up", camera="old")
        hub.expect("camera_up", camera="door")
        write("min_face_px = 20", "new")
        for each in (host, hub):
            each.process.send_signal(signal.SIGHUP)
            each.expect_note("the settings were read again")
        hub.expect("camera_up", camera="new")
        assert hub.expect("camera_down", camera="old")["detail"] == "it was removed"
        hub.expect("identified", camera="door")
        assert [e["camera"] for e in hub.events if e["type"] == "camera_down"] == ["old"]
        assert sorted(hub.children()) == ["classifier"]

        for worker in host.children().values():  # one that hangs is missed before it is replaced
            worker.suspend()
        assert hub.expect("camera_down", camera="door")["detail"] == "its worker does not answer"


def test_closing_its_terminal_still_stops_it(enrolled, program):
    ours, theirs = pty.openpty()
    command = [program("setsid"), "--ctty", "env", "--default-signal=HUP", *CANTHUS, "run"]
    command += ["--gallery", enrolled, "--matcher", "rgd", "--listen", f"ipc://{enrolled}/bus"]
    with subprocess.Popen(command, stdin=theirs, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until((enrolled / LOCK_FILE).exists)
            process.send_signal(signal.SIGHUP)
            assert any("no file was given" in line for line in process.stderr)
            os.close(ours)
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(theirs)
