"""Runs `canthus` commands as a user does, and watches them from outside."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise

import av
import psutil
from camera_support import wait_until

CANTHUS = [sys.executable, "-m", "canthus.app"]


class Running:
    """A command in the background. Leaving the context ends it and all that it started."""

    def __init__(self, *arguments, under=(), env=None, program=CANTHUS, parse=json.loads):
        self._parse = parse
        self.events, self.notes, self._seen = [], [], set()
        self.process = subprocess.Popen(
            [*under, *program, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
            process_group=0,
        )
        self._readers = [
            threading.Thread(target=target, daemon=True)
            for target in (self._read, self._read_notes)
        ]
        for reader in self._readers:
            reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                if line.endswith("\n"):
                    self.events.append(self._parse(line))

    def _read_notes(self):
        with self.process.stderr as lines:
            for line in lines:
                self.notes.append(line.rstrip("\n"))

    def until(self, condition, timeout_s=120.0):
        def met():
            assert self.process.poll() is None or condition(), self.notes
            return condition()

        return wait_until(met, timeout_s)

    def expect(self, kind, since=0, **fields):
        """The first event of this type, numbered above `since`, whose fields are so."""

        def wanted(event):
            flat = event | {"name": (event.get("person") or {}).get("name")}
            fits = all(flat.get(key) == value for key, value in fields.items())
            return event["type"] == kind and event["seq"] > since and fits

        return self.until(lambda: next(filter(wanted, list(self.events)), None))

    def expect_note(self, text):
        return self.until(lambda: next((note for note in self.notes if text in note), None))

    @property
    def last_seq(self):
        return self.events[-1]["seq"] if self.events else 0

    def children(self):
        found = children_of(self.process.pid)
        self._seen |= set(found.values())
        return found

    def child(self, name):
        return self.until(lambda: self.children().get(name))

    def survivors(self):
        """Those of the children ever listed that are still running."""
        return [child for child in self._seen if _alive(child)]

    def finish(self, signal_number=None, timeout_s=600):
        if signal_number:
            self.children()
            os.killpg(self.process.pid, signal_number)
        status = self.process.wait(timeout_s)
        for reader in self._readers:
            reader.join(timeout_s)
        return status

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if self.process.poll() is None:
            self.children()
            self.process.kill()
        for child in self.survivors():
            with contextlib.suppress(psutil.Error):
                child.kill()
        self.finish()
        if kind:
            print(*self.notes, *self.events[-8:], sep="\n", file=sys.stderr)


def children_of(pid):
    """By the name that each has in the process list."""
    found = {}
    for child in psutil.Process(pid).children():
        with contextlib.suppress(psutil.Error):
            if "canthus.stream.processes.child_main" in (command := child.cmdline()):
                found[command[-1]] = child
    return found


def _alive(process):
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def finished(*arguments, **options):
    with Running(*arguments, **options) as command:
        command.status = command.finish()
    return command


def names(events):
    return [event["person"]["name"] for event in events if event["type"] == "identified"]


def assert_story_is_straight(events):
    """Numbers have no gap, visits end once and while their camera is up; states alternate."""
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert len({event["id"] for event in events}) == len(events)
    decided = {e["track"] for e in events if e["type"] in ("identified", "unknown")}
    departed = [event["track"] for event in events if event["type"] == "departed"]
    assert len(departed) == len(set(departed)) and decided <= set(departed)
    for camera in {event["camera"] for event in events}:
        states = [e["type"] for e in events if e["camera"] == camera and "camera_" in e["type"]]
        assert all(a != b for a, b in pairwise(states)), states
        is_up = not states  # a replay's camera is never said to be
        for event in (event for event in events if event["camera"] == camera):
            assert is_up or not event["track"], event
            is_up = {"camera_up": True, "camera_down": False}.get(event["type"], is_up)


def repeated(video, times, path):
    """`video` several times over, without encoding it again."""
    with av.open(str(video)) as source, av.open(str(path), "w") as sink:
        track = source.streams.video[0]
        copy = sink.add_stream_from_template(track)
        length = round(track.frames / track.guessed_rate / track.time_base)
        for round_ in range(times):
            source.seek(0)
            for packet in source.demux(track):
                if packet.size:
                    packet.pts, packet.dts = (t + round_ * length for t in (packet.pts, packet.dts))
                    packet.stream = copy
                    sink.mux(packet)
    return path


def kill_at_random(gallery, source, guests, kills, seed=0):
    """SIGKILL a live service's parts, and check that its subscriber got the whole journal once.

    `enroll` is killed while it works through the folder `guests`.
    Returns the events, and how often each part was killed.
    """
    from canthus.gallery.store.store import Store
    from canthus.stream.journal.journal import Journal

    rng, received = random.Random(seed), []
    parts = ["worker 1", "classifier", "subscriber", "enroll", "service"]
    victims = (parts * kills)[:kills]
    rng.shuffle(victims)
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            return stack.enter_context(Running(*arguments, "--gallery", gallery))

        service, subscriber = start("run", f"door={source}"), start("subscribe", "--since", 0)
        service.expect("identified")
        for victim in victims:
            if victim == "enroll":
                enrolling = start("enroll", "--from", guests)
                enrolling.until(lambda run=enrolling: '"added"' in json.dumps(run.events))
            elif rng.random() < 0.6:  # mostly in the middle of a visit, else at any moment
                service.expect("identified", service.last_seq)
            time.sleep(rng.uniform(0, 0.3 if victim == "enroll" else 1))
            if victim == "enroll":
                enrolling.process.kill()
            elif victim == "subscriber":
                subscriber.finish(signal.SIGKILL)
                received += subscriber.events
                subscriber = start("subscribe", "--since", received[-1]["seq"] if received else 0)
            elif victim == "service":
                service.finish(signal.SIGKILL)
                wait_until(lambda run=service: not run.survivors(), 10)
                service = start("run", f"door={source}")
            else:
                with contextlib.suppress(psutil.NoSuchProcess):
                    service.child(victim).kill()
        service.expect("camera_up")
        service.expect("identified", service.last_seq)
        assert service.finish(signal.SIGTERM) == 0
        with Journal(gallery) as journal:
            kept = [event.model_dump(mode="json") for event in journal.read(0, 1_000_000)]
            assert journal.database.rows("PRAGMA integrity_check") == [("ok",)]
        start("classifier", "--listen", f"ipc://{gallery}/bus")
        subscriber.until(lambda: len(received) + len(subscriber.events) >= len(kept))
        assert received + subscriber.events == kept
    assert_story_is_straight(kept)
    with Store(gallery) as store:
        assert store.database.rows("PRAGMA integrity_check") == [("ok",)]
        assert all(store.views(person.id) for person in store.people())
    return kept, {part: victims.count(part) for part in parts}
