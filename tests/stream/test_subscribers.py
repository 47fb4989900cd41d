"""The publisher and its subscribers, over real sockets and a real journal."""

import asyncio
import json
import stat
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import pytest
import zmq
from camera_support import free_port, wait_until
from store_support import add_person, visit

from canthus.gallery.records import NotEnrolledError
from canthus.models.errors import CanthusError, InputError
from canthus.stream import Event, MissedEvents, subscribe
from canthus.stream.journal import retention
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.publisher import JournalFeed, Publisher, ReplayFeed
from canthus.stream.journal.subscriber import MAX_PULL_BYTES
from canthus.stream.keys import Keys, Role
from canthus.stream.sockets import KeyRefused, Line, events_endpoint


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "gallery") as journal:
        yield journal


@pytest.fixture
def keys(tmp_path):
    return Keys(tmp_path / "server-keys")


@contextmanager
def publishing(journal, keys, *endpoints):
    local = events_endpoint(journal.store.folder)
    with Publisher(JournalFeed(journal), [local, *endpoints], keys) as publisher:
        yield publisher


def strangers(count, camera="door", **fields):
    return [Event(type="unknown", camera=camera, **fields) for _ in range(count)]


def numbers(events, count):
    return [event.seq for event in islice(events, count)]


def test_a_subscriber_that_is_late_stalls_and_loses_its_server_sees_each_once(journal, keys):
    journal.append(strangers(2500))
    with subscribe(gallery=journal.store.folder, since=7) as events:
        with publishing(journal, keys) as publisher:
            seen = numbers(events, 1200)
            journal.append(strangers(3000))
            publisher.wake()
        journal.append(strangers(10))
        assert events.position == 1207
        with publishing(journal, keys):
            seen += numbers(events, 5510 - 1207)
    assert seen == list(range(8, 5511))


def test_without_since_only_new_events_come(journal, keys):
    journal.append(strangers(3))
    with publishing(journal, keys) as publisher, subscribe(gallery=journal.store.folder) as events:
        events.fetch()
        (new,) = journal.append(strangers(1))
        publisher.wake()
        assert next(events) == new


@pytest.mark.parametrize("replayed", [False, True])
@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"cameras": "cam1"}, [1, 3]),
        ({"people": "Zoe\u0308"}, [3, 4]),
        ({"types": ["unknown"], "cameras": ["cam10", "hall"]}, [2]),
    ],
)
def test_filters(journal, keys, replayed, wanted, expected):
    person = journal.store.add("Zoë", [], [], {})
    zoe = {"type": "identified", "person": {"id": person.id, "name": person.name}}
    named = [Event(camera=camera, **zoe) for camera in ("cam1", "hall")]
    feed = ReplayFeed(journal.store) if replayed else JournalFeed(journal)
    for event in journal.append([*strangers(1, "cam1"), *strangers(1, "cam10"), *named]):
        if replayed:
            feed.add(event)
    endpoint = events_endpoint(journal.store.folder)
    with Publisher(feed, [endpoint], keys), subscribe(endpoint, since=0, **wanted) as events:
        assert numbers(events, len(expected)) == expected
        assert (events.pending, events.position) == (0, 4)


def test_a_subscriber_is_told_what_retention_took_and_goes_on(journal, keys):
    journal.append(strangers(5, time=datetime.now(UTC) - timedelta(days=40)))
    journal.append(strangers(2))
    retention.prune(journal)
    with publishing(journal, keys), subscribe(gallery=journal.store.folder, since=2) as events:
        with pytest.raises(MissedEvents, match="events 3 to 5"):
            next(events)
        assert numbers(events, 2) == [6, 7]


def test_a_position_from_another_journal_is_refused(journal, keys):
    with publishing(journal, keys), pytest.raises(CanthusError, match="beyond this journal's last"):
        next(subscribe(gallery=journal.store.folder, since=99))


def test_asyncio_loses_nothing_to_cancelled_waits(journal, keys):
    async def listen(publisher):
        seen = []
        async with subscribe(gallery=journal.store.folder, since=0) as events:
            while len(seen) < 20:
                try:
                    seen.append((await asyncio.wait_for(anext(events), 0.002)).seq)
                except TimeoutError:
                    journal.append(strangers(1))
                    publisher.wake()
        return seen

    with publishing(journal, keys) as publisher:
        assert asyncio.run(listen(publisher)) == list(range(1, 21))


def test_malformed_requests_are_counted_and_others_are_still_served(journal, keys):
    journal.append(strangers(1))
    junk = [[b""], [b"{}"], [b"", b"\xff"], [b"", b'{"v": 2}'], [b"", b'{"since": -1}']]
    with (
        publishing(journal, keys) as publisher,
        zmq.Context() as context,
        context.socket(zmq.DEALER) as client,
    ):
        client.connect(events_endpoint(journal.store.folder))
        for parts in junk:
            client.send_multipart(parts)
            assert "malformed" in json.loads(client.recv_multipart()[1])["error"]
        assert publisher.malformed == len(junk)
        with client.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hung_up:
            client.send_multipart([b"", b'{"since": 0}'.ljust(MAX_PULL_BYTES + 1)])
            assert hung_up.poll(60_000) and not client.poll(0)
        assert next(subscribe(gallery=journal.store.folder, since=0)).seq == 1


@pytest.mark.parametrize("depth", [1, 30])
def test_the_local_socket_is_its_owners_alone_and_is_never_taken_over(tmp_path, keys, depth):
    with Journal(tmp_path.joinpath(*["deep"] * depth)) as journal, publishing(journal, keys):
        path = Path(events_endpoint(journal.store.folder).removeprefix("ipc://"))
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        with pytest.raises(InputError, match="another program listens"):
            Publisher(ReplayFeed(journal.store), [f"ipc://{path}"], keys)
    assert not path.exists()
    path.write_text("precious")
    with pytest.raises(InputError, match="a file is in the socket's place"):
        Publisher(ReplayFeed(journal.store), [f"ipc://{path}"], keys)
    assert path.read_text() == "precious"
    path.unlink()


@pytest.mark.parametrize("endpoint", ["7742", "tcp://host", "ipc://@open", "ipc://", "udp://h:1"])
def test_a_bad_endpoint_is_named(endpoint):
    with pytest.raises(InputError, match="not an endpoint"):
        subscribe(endpoint)


def test_over_tcp_only_listed_keys_get_events(journal, keys, tmp_path):
    journal.append(strangers(1))
    endpoint, guest = f"tcp://127.0.0.1:{free_port()}", Keys(tmp_path / "guest")
    guest.trust(keys.public().hex())

    def first_event(folder):
        with subscribe(endpoint, since=0, keys=folder) as events:
            try:
                return next(events)
            except KeyRefused:
                return None

    with publishing(journal, keys, endpoint):
        assert first_event(keys.folder).seq == 1
        assert next(subscribe(gallery=journal.store.folder, since=0)).seq == 1
        with zmq.Context() as context, context.socket(zmq.REQ) as keyless:
            keyless.linger = 0
            keyless.connect(endpoint)
            keyless.send_json({"since": 0})
            assert not keyless.poll(500)
        keys.allow("guest", Role.WORKER, guest.public().hex())
        time.sleep(1.1)
        assert first_event(guest.folder) is None

        keys.allow("guest", Role.SUBSCRIBER, guest.public().hex())
        wait_until(lambda: first_event(guest.folder))
        with subscribe(endpoint, since=0, keys=guest.folder) as connected:
            next(connected)
            keys.revoke("guest")
            time.sleep(1.1)
            journal.append(strangers(1))
            with pytest.raises(CanthusError, match="revoked"):
                next(connected)
    assert stat.S_IMODE((keys.folder / "secret.key").stat().st_mode) == 0o600


def test_a_subscriber_does_not_speak_to_a_server_that_it_does_not_trust(
    journal, keys, tmp_path, caplog
):
    journal.append(strangers(1))
    endpoint, guest = f"tcp://127.0.0.1:{free_port()}", Keys(tmp_path / "guest")
    keys.allow("guest", Role.SUBSCRIBER, guest.public().hex())
    with publishing(journal, keys, endpoint), subscribe(endpoint, since=0, keys=guest.folder) as s:
        s.fetch()
        assert s.pending == 0
    assert "canthus keys trust" in caplog.text


@pytest.mark.parametrize(
    "name", ["", " ", "a\nb", "x" * 5000], ids=["empty", "blank", "two", "long"]
)
def test_a_name_that_nobody_can_have_is_refused_at_both_ends(journal, keys, name):
    with pytest.raises(CanthusError, match="the name"):
        subscribe(gallery=journal.store.folder, people=name)
    journal.append(strangers(1))
    line = Line(events_endpoint(journal.store.folder), keys, MAX_PULL_BYTES)
    with publishing(journal, keys), closing(line):
        answer = line.call(json.dumps({"since": 0, "people": [name]}).encode(), 30)
    assert "malformed" in json.loads(answer)["error"]


@pytest.mark.parametrize("replayed", [False, True])
def test_waiting_for_someone_who_is_not_enrolled_is_told(journal, keys, caplog, replayed):
    folder, dad = journal.store.folder, add_person(journal.store, "Dad")
    feed = ReplayFeed(journal.store) if replayed else JournalFeed(journal)
    with Publisher(feed, [events_endpoint(folder)], keys):
        told = pytest.raises(NotEnrolledError, match="nobody is enrolled as dad")
        with subscribe(gallery=folder, people="dad") as events, told:
            next(events)
        with subscribe(gallery=folder, people=["Dad", "Mum"]) as events:
            events.fetch()
            journal.store.forget(dad.id)
            events.fetch()
    assert [text.split(",")[0] for text in caplog.messages] == [
        "nobody is enrolled as Mum",
        "nobody is enrolled as Dad or Mum",
    ]


def test_a_replays_feed_does_not_name_the_forgotten(journal, keys):
    feed, person = ReplayFeed(journal.store), add_person(journal.store, "Leaver")
    feed.add(visit(person, seq=1))
    journal.store.forget(person.id)
    folder = journal.store.folder
    with Publisher(feed, [events_endpoint(folder)], keys), subscribe(gallery=folder) as events:
        event = next(events)
    assert (event.seq, event.type, event.person, event.box) == (1, "redacted", None, None)
