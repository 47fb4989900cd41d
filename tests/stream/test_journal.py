"""The journal: numbering, names, search, retention and redaction."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from store_support import add_person, bytes_in, prune, visit

from canthus.gallery.store.store import Store
from canthus.stream.journal import retention
from canthus.stream.journal.journal import Filters, Journal

pytestmark = pytest.mark.quick

NOW = datetime.now(UTC).replace(microsecond=0)


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path) as journal:
        yield journal


def test_events_are_numbered_and_come_back_the_same(journal):
    person = add_person(journal.store, 'Zoë "seq":0')
    events = [visit(person, '"person":null', time=NOW, evidence={"seq": 0}), visit(time=NOW)]
    expected = [event.model_copy(update={"seq": n}) for n, event in enumerate(events, 1)]
    assert (journal.first_seq(), journal.last_seq()) == (1, 0)
    assert journal.append(events) == journal.read() == expected
    assert [entry.json for entry in journal.search()] == [e.model_dump_json() for e in expected]
    assert journal.read(since=1) == journal.latest(limit=1) == expected[1:]


def test_names_are_looked_up_and_not_stored(journal):
    person = add_person(journal.store, "Before")
    journal.append([visit(person)])
    journal.store.rename(person.id, "After")
    assert journal.read()[0].person.name == "After"
    assert "Before" not in str(journal.database.rows("SELECT * FROM events"))


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (Filters(cameras=["cam1"]), [1, 3]),
        (Filters(cameras=["cam1", "cam10"], types=["unknown"]), [3, 4]),
        (Filters(people=["Ann"]), [1]),
        (Filters(people=["Ann", "Anna"], cameras=["cam10"]), [2]),
        (Filters(people=["nobody"]), []),
        (Filters(start=NOW - timedelta(hours=2), end=NOW), [2, 4]),
        (Filters(start=NOW + timedelta(hours=1)), []),
    ],
)
def test_search(journal, filters, expected):
    ann, anna = add_person(journal.store, "Ann"), add_person(journal.store, "Anna")
    rows = [(ann, "cam1", 3), (anna, "cam10", 2), (None, "cam1", 0), (None, "cam10", 1)]
    journal.append(visit(who, where, time=NOW - timedelta(hours=h)) for who, where, h in rows)
    assert [entry.seq for entry in journal.search(filters)] == expected
    assert [event.seq for event in journal.latest(filters=filters)] == expected[::-1]


def test_retention_opens_no_gap_and_reuses_no_number(journal):
    journal.append(visit(time=NOW - timedelta(days=days)) for days in (40, 31, 29, 9000, 1))
    assert retention.prune(journal) == 2
    assert [event.seq for event in journal.read()] == [3, 4, 5]
    assert prune(journal, days=0.5) == 3
    assert (journal.first_seq(), journal.last_seq(), journal.open_visits()) == (6, 5, [])
    assert journal.append([visit()])[0].seq == 6


def test_open_visits_and_positions_survive_a_restart(journal, tmp_path):
    gone, staying = visit(), visit()
    journal.append([gone, staying, visit(type="departed", track=gone.track)])
    journal.set_position("mqtt", 2)
    with Journal(tmp_path) as again:
        assert [event.id for event in again.open_visits()] == [staying.id]
        assert again.positions() == {"mqtt": 2}


def test_forgetting_redacts_events_that_are_being_appended(journal, tmp_path):
    person, other = add_person(journal.store, "Leaver"), add_person(journal.store, "Stayer")
    (first,) = journal.append([visit(person, "their-door")])
    started, forgotten = threading.Event(), threading.Event()

    def keep_appending():
        while not forgotten.wait(0.002):
            journal.append([visit(person, "their-door"), visit(other)])
            started.set()

    thread = threading.Thread(target=keep_appending)
    thread.start()
    assert started.wait(60)
    with Store(tmp_path) as store:
        store.forget(person.id)
    forgotten.set()
    thread.join()
    (late,) = journal.append([visit(person, "their-door")])

    events = journal.read(limit=10**6)
    assert [event.seq for event in events] == list(range(1, late.seq + 1))
    assert (late.type, late.person, late.time, late.box) == ("redacted", None, None, None)
    assert (events[0].type, events[0].id) == ("redacted", first.id)
    assert {event.person and event.person.name for event in events} == {None, "Stayer"}
    assert journal.database.rows("SELECT 1 FROM events WHERE person = ?", person.id) == []
    assert b"Leaver" not in bytes_in(tmp_path)
