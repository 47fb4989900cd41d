"""The live service, against a real RTSP server."""

import os
import re
import signal
import sys
import time
from ast import literal_eval
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
import zmq
from camera_support import PASSWORD, free_port, wait_until, write_blank_video
from service_support import (
    Running,
    assert_story_is_straight,
    children_of,
    finished,
    kill_at_random,
    names,
)
from store_support import bytes_in, prune

from canthus.gallery import Gallery
from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.models.options import MatcherName, Options
from canthus.stream import Event, subscribe
from canthus.stream.capture.cameras import Camera
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.journal.recorder import Recorder
from canthus.stream.keys import Keys, Role
from canthus.stream.messages import MAX_MESSAGE_BYTES, REPLIES, Hello, Status
from canthus.stream.processes import placement
from canthus.stream.processes.control import WORKER_STOPPED
from canthus.stream.processes.switchboard import Switchboard
from canthus.stream.service import Service, Site
from canthus.stream.sockets import KeyRefused, Line, Listener


@pytest.fixture
def video(standing_video):
    return standing_video


def test_cameras_fail_apart_and_come_back(
    media_server, enrolled, video, tmp_path, tmp_path_factory, checkout
):
    config = tmp_path / "canthus.toml"
    config.write_text(
        f'gallery = "{enrolled}"\n[[cameras]]\nname = "door"\n'
        f'address = "{media_server.url(password=None)}"\nusername = "cam"\npassword_env = "PW"\n'
        "ignore_zones = [[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]]  # where the stranger stands"
    )
    wrong = f"gate={media_server.url(password='wr0ngpass')}"
    scratch = tmp_path_factory.mktemp("t")
    env = {"PW": PASSWORD, "TMPDIR": str(scratch)}
    with Running("run", wrong, "--config", config, env=env) as run:
        assert "no stream at that path" in run.expect("camera_down", camera="door")["detail"]
        assert "password was refused" in run.expect("camera_down", camera="gate")["detail"]
        media_server.show(video)
        visit = run.expect("identified", name="Synthetic 1")
        assert visit["seq"] > run.expect("camera_up", camera="door")["seq"]

        media_server.freeze()
        down = run.expect("camera_down", visit["seq"], camera="door")
        assert run.expect("departed", track=visit["track"])["seq"] < down["seq"]
        media_server.thaw()
        up = run.expect("camera_up", down["seq"])
        media_server.kill()
        down = run.expect("camera_down", up["seq"])
        media_server.show(write_blank_video(tmp_path / "small.mp4", size=(352, 288)))
        media_server.start()
        run.expect("camera_up", down["seq"])

        page = (checkout / "docs/events.md").read_text()
        example = re.search(r"```py\n(import zmq.*?)```", page, re.DOTALL)[1]
        example = example.replace("/path/to/gallery", str(enrolled))
        assert len(example.strip().splitlines()) <= 10
        with Running("-u", "-c", example, program=[sys.executable], parse=literal_eval) as plain:
            plain.until(lambda: len(plain.events) >= down["seq"])
        assert plain.events[: down["seq"]] == run.events[: down["seq"]]

        bus = next(scratch.glob("canthus-*/bus"))
        assert (bus.stat().st_mode & 0o777, bus.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        second = finished("run", "0", "--gallery", enrolled)
        assert second.status == 1 and "a service is already using it" in second.notes[0]
        arguments = [" ".join(child.cmdline()) for child in run.children().values()]
        assert run.finish(signal.SIGTERM) == 0
        assert len(arguments) == 1 + min(2, placement.usable_cores()) and not run.survivors()
    assert sum("using the rgd matcher" in note for note in run.notes) == 1
    assert_story_is_straight(run.events)
    assert all(event["box"][0] < 320 for event in run.events if event["box"])
    assert (run.events[-1]["type"], run.events[-1]["detail"]) == (
        "camera_down",
        "Canthus was stopped",
    )
    told = f"{run.events}{run.notes}{arguments}".encode() + bytes_in(enrolled)
    assert b"wr0ngpass" not in told and b"S3cr" not in told
    assert [path.name for path in enrolled.iterdir() if path.stat().st_mode & 0o077] == []


def test_stuck_children_are_replaced_and_their_visits_closed(enrolled, video, tmp_path):
    (tmp_path / "canthus.toml").write_text("stuck_after_s = 4")
    settings = ("--config", tmp_path / "canthus.toml", "--gallery", enrolled)
    with Running("run", f"door={video}", *settings) as run:
        for name in ("worker 1", "classifier"):
            visit = run.expect("identified", run.last_seq)
            stuck = run.child(name)
            stuck.suspend()
            run.expect_note(f"the {name} has been stuck")
            down = run.expect("camera_down", visit["seq"])
            assert run.expect("departed", track=visit["track"])["seq"] < down["seq"]
            run.expect("camera_up", down["seq"])
            assert not stuck.is_running()
        run.expect("identified", run.last_seq)
        assert run.finish(signal.SIGINT) == 0
    assert_story_is_straight(run.events)


def test_nothing_published_is_lost_or_repeated_when_parts_are_killed(enrolled, video, cast):
    events, kills = kill_at_random(enrolled, video, cast.people(4, 5, 6), kills=5)
    assert set(kills.values()) == {1} and set(names(events)) == {"Synthetic 1"}


def test_the_gallery_can_be_changed_in_the_middle_of_a_visit(media_server, enrolled, video, cast):
    media_server.show(video)
    site = Site(enrolled, cameras=[Camera.parse(f"door={media_server.url()}")])
    with (
        Gallery(enrolled) as gallery,
        Service(site) as service,
        subscribe(gallery=enrolled, since=0, types="identified") as events,
    ):
        journal, visit = service.journal, next(events)
        assert visit.person.name == "Synthetic 1"
        (health,) = service.health()
        assert service.healthy and service.matcher_name == "rgd"
        assert (health.name, health.up, health.width, health.height) == ("door", True, 640, 360)
        jpeg = wait_until(lambda: service.preview("door"))
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).shape == (360, 640, 3)
        with pytest.raises(CanthusError):
            service.correct("no such visit")

        (stranger,) = wait_until(lambda: journal.read(filters=Filters(types=["unknown"])))
        gallery.rename("Synthetic 1", "Zoë Quixote")
        gallery.enroll("Newcomer", cast.photo(9))
        newcomer = next(events)
        assert (newcomer.person.name, newcomer.track) == ("Newcomer", stranger.track)
        assert journal.read(visit.seq - 1)[0].person.name == "Zoë Quixote"

        gallery.forget("Zoë Quixote")
        gallery.set_expiry("Newcomer", datetime.now(UTC) + timedelta(seconds=0.3))
        wait_until(lambda: not journal.read(newcomer.seq - 1)[0].person)
        media_server.kill()
        wait_until(lambda: journal.read()[-1].type == "camera_down")
        kept = journal.read()
        assert not any(event.person for event in kept)
        assert [kept[event.seq - 1].type for event in (visit, newcomer)] == ["redacted"] * 2
        assert [event.seq for event in kept] == list(range(1, len(kept) + 1))
        files = bytes_in(enrolled)
        assert b"Quixote" not in files and b"Newcomer" not in files


def test_cameras_share_workers_and_come_and_go_without_a_restart(enrolled, video, monkeypatch):
    monkeypatch.setattr(placement, "usable_cores", lambda: 2)
    a, b, c = (Camera(name=name, address=str(video)) for name in "abc")

    def workers():
        return {name: child for name, child in children_of(os.getpid()).items() if "worker" in name}

    def expect(kind, camera, since=0):
        wanted = Filters(cameras=[camera], types=[kind])
        return wait_until(lambda: service.journal.read(since, filters=wanted))[0]

    with Service(Site(enrolled, cameras=[a])) as service:
        expect("identified", "a")
        assert list(workers()) == ["worker 1"]
        service.add_camera(b)
        service.add_camera(c)
        with pytest.raises(CanthusError, match="has this name already"):
            service.add_camera(a)
        since = max(expect("identified", name).seq for name in "bc")
        assert sorted(workers()) == ["worker 1", "worker 2"]

        workers()["worker 1"].kill()
        for name in "ac":
            down = expect("camera_down", name, since)
            assert down.detail == WORKER_STOPPED
            expect("identified", name, expect("camera_up", name, down.seq).seq)

        for name in "bc":
            since = expect("identified", name, service.journal.last_seq()).seq
            service.remove_camera(name)
            assert expect("camera_down", name, since).detail == "it was removed"
        with pytest.raises(CanthusError, match="no camera"):
            service.remove_camera("b")
        wait_until(lambda: list(workers()) == ["worker 1"])
        expect("identified", "a", service.journal.last_seq())
        assert [health.name for health in service.health()] == ["a"]
    with Journal(enrolled) as journal:
        events = [event.model_dump(mode="json") for event in journal.read(0, 100_000)]
    assert_story_is_straight(events)
    downs = [event["camera"] for event in events if event["type"] == "camera_down"]
    assert sorted(downs) == ["a", "a", "b", "c", "c"]


def test_a_worker_goes_on_while_one_cameras_reply_is_late(enrolled, video, tmp_path, program):
    """The classifier here is real, behind a bus that never answers the camera `slow`'s look."""
    endpoint, options, told = f"ipc://{tmp_path}/bus", Options(MatcherName.RGD), []
    one_core = [program("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    sources = (f"slow={video}", f"quick={video}")
    with (
        Store(enrolled) as store,
        Listener([endpoint], Keys(), Role.WORKER, MAX_MESSAGE_BYTES) as bus,
        Running("worker", *sources, "--connect", endpoint, under=one_core) as run,
    ):
        board = Switchboard(
            Recognizer(store, Describer.load(options), options), options, told.append
        )
        slow, unanswered = None, 0

        def serve():
            nonlocal slow, unanswered
            while bus.socket.poll(20):
                peer, message = bus.receive()
                slow = peer if b'"camera":"slow"' in message else slow
                if peer == slow and b'"kind":"look"' in message:
                    unanswered += 1
                    told.clear()
                else:
                    bus.send(peer, board.answer(peer, message, time.monotonic()).encode())
            said = [
                (o.camera, item.type) for o in told for item in o.items if isinstance(item, Event)
            ]
            return unanswered and ("quick", "identified") in said

        run.until(serve)
        assert list(run.children()) == ["worker 1"]
        assert unanswered == 1 and not any("does not answer" in note for note in run.notes)


def test_a_host_of_workers_shows_its_health_and_picture_through_the_bus(enrolled, video, tmp_path):
    endpoint = f"ipc://{tmp_path}/bus"
    with (
        Service(Site(enrolled, listen=endpoint)) as service,
        Running("worker", f"yard={video}", "--connect", endpoint) as run,
    ):
        jpeg = run.until(lambda: service.preview("yard"))
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).shape == (360, 640, 3)
        (health,) = service.health()
        assert (health.name, health.up, health.width) == ("yard", True, 640)


def test_a_full_disk_is_told_and_damages_nothing(enrolled, video, tmp_path, program):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f'mount -t tmpfs -o size=8m none {disk} && cp {enrolled}/* {disk} && exec "$@"'
    under = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    with Running("run", f"door={video}", "--gallery", disk, under=under) as run:
        run.expect("identified")
        filler = Path(f"/proc/{run.process.pid}/root{disk}/filler")
        with pytest.raises(OSError, match="No space left"):
            filler.write_bytes(bytes(9_000_000))
        assert "journal.sqlite: the disk is full" in run.expect_note("held in memory")
        published = run.last_seq
        filler.unlink()
        run.expect_note("can be written again; 0 events were lost")
        run.expect("identified", published)
        assert run.finish(signal.SIGTERM) == 0
    assert_story_is_straight(run.events)


def test_the_next_start_ends_what_a_killed_service_left_open(tmp_path):
    with Journal(tmp_path) as journal:
        killed = Recorder(journal, lambda seq: None)
        killed.camera("door", up=True)
        killed.camera("gate", up=False, detail="refused")
        killed.record([Event(type="unknown", camera="door", track="t")])
        again = Recorder(journal, lambda seq: None)
        for why in (WORKER_STOPPED, "unplugged", "still unplugged"):
            again.camera("door", up=False, detail=why)
        assert [(e.type, e.camera, e.detail) for e in journal.read(3)] == [
            ("departed", "door", "Canthus was interrupted"),
            ("camera_down", "door", "Canthus was interrupted"),
            ("camera_down", "door", "unplugged"),
        ]


def test_a_workers_clock_cannot_put_off_retention(tmp_path):
    with Journal(tmp_path) as journal:
        ahead = Event(type="unknown", camera="door", time=datetime.now(UTC) + timedelta(days=999))
        Recorder(journal, lambda seq: None).record([ahead])
        assert prune(journal, days=1e-9) == 1


def test_only_listed_workers_reach_the_classifier_and_junk_is_counted(enrolled, tmp_path):
    keys, guest = Keys(tmp_path / "keys"), Keys(tmp_path / "guest")
    guest.trust(keys.public().hex())
    keys.allow("guest", Role.SUBSCRIBER, guest.public().hex())
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    hello, up = Hello(v=2, camera="door", token="w"), Status(up=True)

    def call(line, request):
        return REPLIES.validate_json(line.call(request.encode(), 30))

    with Service(Site(enrolled, listen=endpoint, keys=keys.folder)) as service:
        wait_until(lambda: service.healthy)
        link, rival = (Line(endpoint, each, MAX_MESSAGE_BYTES) for each in (guest, keys))
        with pytest.raises(KeyRefused):
            call(link, hello)
        with zmq.Context() as context, context.socket(zmq.REQ) as keyless:
            keyless.linger = 0
            keyless.connect(endpoint)
            keyless.send(hello.encode())
            assert not keyless.poll(500)
        assert (service.health(), service.malformed_messages) == ([], 0)

        keys.allow("guest", Role.WORKER, guest.public().hex())
        time.sleep(1.1)
        assert call(link, hello).options.matcher == "rgd"
        refusal = call(rival, Hello(v=2, camera="door", token="another"))
        assert "another has a camera named door" in refusal.cause
        call(link, up)
        assert service.wait_for_events(0, 30)

        hello = Hello(v=2, camera="hall", token="w").encode()
        junk = [
            [b"\xff"],
            [hello.replace(b"2", b"1")],
            [hello, b"more"],
            [b'{"kind": "look"}'],
        ]
        with zmq.Context() as context, context.socket(zmq.REQ) as client:
            client.curve_secretkey, client.curve_publickey = guest.secret(), guest.public()
            client.curve_serverkey = keys.public()
            client.connect(endpoint)
            for parts in ([hello], *junk):
                client.send_multipart(parts)
                assert client.recv_json()["kind"] == ("ack" if parts == [hello] else "refusal")
            with client.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hung_up:
                client.linger = 0
                client.send(hello.ljust(MAX_MESSAGE_BYTES + 1))
                assert hung_up.poll(60_000) and not client.poll(0)
        wait_until(lambda: service.malformed_messages == len(junk))

        keys.revoke("guest")
        time.sleep(1.1)
        assert "revoked" in call(link, up).cause
        link.close()
        rival.close()
    with Journal(enrolled) as journal:
        assert [(e.type, e.camera) for e in journal.read()] == [
            ("camera_up", "door"),
            ("camera_down", "door"),
        ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "no camera is named"),
        (["run", "missing.mp4"], "missing.mp4: neither a camera's address nor a file"),
        (["run", "0", "--publish", "0.0.0.0:7742"], "not an endpoint"),
        (["run", "0", "--false-alarm", "2"], "give a share from"),
        (["run", "/dev/video99", "--matcher", "fused"], "canthus models fetch"),
        (["worker", "0"], "--connect"),
        (["keys", "allow", "a", "b", "--role", "worker"], "not a Canthus key"),
    ],
)
def test_a_service_that_cannot_start_says_why_in_one_line(enrolled, arguments, message):
    run = finished(*arguments, "--gallery", enrolled)
    (note,) = run.notes
    assert run.status == 1 and message in note
