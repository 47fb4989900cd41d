"""`canthus visits` and its routes, on a journal that the test writes."""

import csv
import io
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from store_support import add_person, visit
from visit_support import stay

from canthus.stream.journal import visits as log
from canthus.stream.journal.journal import Journal

NOON = datetime(2026, 10, 20, 12, tzinfo=UTC)


def at(text):
    return datetime.fromisoformat(text)


@pytest.fixture
def journal(tmp_path, monkeypatch):
    """The command's own, on a machine in Paris."""
    with monkeypatch.context() as patch, Journal(tmp_path / "gallery") as journal:
        patch.setenv("TZ", "Europe/Paris")
        time.tzset()
        yield journal
    time.tzset()


def columns(records, *fields):
    flat = [one | {"name": one["person"] and one["person"]["name"]} for one in records]
    return [tuple(one[field] for field in fields) for one in flat]


def test_each_kind_of_visit_is_one_row_in_order_of_arrival(canthus, journal):
    ann, leaver = add_person(journal.store, "Ann"), add_person(journal.store, "Leaver")
    minute = timedelta(minutes=1)
    named_late = stay(ann, NOON, 600)
    cut_off = visit(ann, time=NOON + 3 * minute)
    restart = {"time": NOON + 500 * minute, "detail": "Canthus was interrupted"}
    journal.append(
        [
            visit(track=named_late[0].track, time=NOON),
            *stay(None, NOON + minute, 5, "hall"),
            stay(None, NOON + 2 * minute, 3, reason="turned_away")[-1],
            *stay(leaver, NOON + 2 * minute, 4),
            cut_off,
            *named_late,
            visit(ann, type="departed", track=cut_off.track, **restart),
            visit(ann, time=NOON + 501 * minute),
            visit(type="camera_down", track=None),
        ]
    )
    journal.store.forget(leaver.id)
    fields = "outcome", "name", "arrived", "left", "detail"
    rows = canthus("visits").records
    assert columns(rows, *fields) == [
        ("identified", "Ann", "2026-10-20T14:00:00+02:00", "2026-10-20T14:10:00+02:00", None),
        ("unknown", None, "2026-10-20T14:01:00+02:00", "2026-10-20T14:01:05+02:00", None),
        ("undecided", None, "2026-10-20T14:02:00+02:00", "2026-10-20T14:02:03+02:00", None),
        ("identified", "Ann", "2026-10-20T14:03:00+02:00", None, "Canthus was interrupted"),
        ("identified", "Ann", "2026-10-20T22:21:00+02:00", None, None),
    ]
    for options, wanted in {
        "--person Ann": [0, 3, 4],
        "--camera hall": [1],
        "--outcome unknown --type undecided": [1, 2],
        "--from 2026-10-20T14:01 --until 2026-10-20T14:03": [1, 2],
        "--person Ann --last 2": [3, 4],
        f"--since {rows[0]['seq']}": [3, 4],
    }.items():
        assert canthus("visits", *options.split()).records == [rows[i] for i in wanted], options
    (day,) = canthus("visits", "--days").records
    assert (day["first_in"], day["last_out"], day["visits"]) == (rows[0]["arrived"], None, 3)
    assert "none matches" in canthus("visits", "--camera", "roof").errors[0]
    assert canthus("visits", "--outcome", "departed").status == 2
    assert canthus("visits", "--person", "Leaver").status == 1


def test_days_are_local_across_midnight_and_the_hour_that_repeats(canthus, journal):
    ann, bo = add_person(journal.store, "Ann"), add_person(journal.store, "bo")
    for person, arrived, seconds in [
        (ann, "2026-10-24T23:59:50+02:00", 20),
        (ann, "2026-10-25T00:30:00+02:00", 5),  # still the 24th in UTC
        (bo, "2026-10-25T02:40:00+02:00", 5),
        (bo, "2026-10-25T02:10:00+01:00", 5),  # half an hour later
        (ann, "2026-10-25T23:30:00+01:00", 5),  # the day has 25 hours
        (None, "2026-10-26T09:00:00+01:00", 5),
    ]:
        journal.append(stay(person, at(arrived), seconds))
    found = canthus("visits", "--days").records
    assert columns(found, "day", "name", "first_in", "last_out", "visits") == [
        ("2026-10-24", "Ann", "2026-10-24T23:59:50+02:00", "2026-10-25T00:00:10+02:00", 1),
        ("2026-10-25", "Ann", "2026-10-25T00:30:00+02:00", "2026-10-25T23:30:05+01:00", 2),
        ("2026-10-25", "bo", "2026-10-25T02:40:00+02:00", "2026-10-25T02:10:05+01:00", 2),
    ]
    assert canthus("visits", "--days", "--last", 2).records == found[1:]


def test_names_stay_text_and_corrections_are_marked(canthus, journal, monkeypatch):
    journal.append(stay(add_person(journal.store, "=1+1"), NOON, 2, "@door", corrected=True))
    journal.append(stay(add_person(journal.store, "李明"), NOON + timedelta(days=1), 2, "\x1b[2J"))
    for options in ([], ["--days"]):
        text = canthus("visits", "--csv", *options).out
        rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
        assert [(r["name"], r["corrected"]) for r in rows] == [("'=1+1", "yes"), ("李明", "")]
        assert text[0] == "\ufeff" and ",@door" not in text
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in (table := canthus("visits").out) and table.count("corrected") == 1
    assert canthus("visits", "--days").out.splitlines() == [
        "day         who   first in        last out        visits",
        "2026-10-20  =1+1  14:00:00+02:00  14:00:02+02:00  1       corrected",
        "2026-10-21  李明  14:00:00+02:00  14:00:02+02:00  1",
    ]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 4), st.none() | st.integers(0, 9)), max_size=12))
def test_batches_neither_skip_nor_repeat_visits_that_begin_together(tmp_path_factory, stays):
    with Journal(tmp_path_factory.mktemp("tied")) as journal, pytest.MonkeyPatch.context() as patch:
        patch.setattr(log, "_BATCH", 2)
        made = [(stay(None, NOON + timedelta(seconds=s), n or 0), n) for s, n in stays]
        journal.append(e for events, n in made for e in (events[:1] if n is None else events))
        wanted = [events[0].track for events, _ in sorted(made, key=lambda one: one[0][0].time)]
        for backwards in (False, True):
            found = log.visits(journal, log.VisitFilters(), newest_first=backwards)
            assert [one.track for one in found] == wanted[:: -1 if backwards else 1]


def test_a_page_takes_no_more_work_in_a_long_journal(journal):
    def steps():
        counted = []
        with journal.database.connection() as connection:  # the next query gets the same one
            connection.set_progress_handler(lambda: counted.append(1), 100)
        for filters in (log.VisitFilters(), log.VisitFilters(start=NOON - timedelta(hours=1))):
            for backwards in (False, True):
                assert next(log.visits(journal, filters, newest_first=backwards))
        return len(counted)

    def add(minutes):
        journal.append(stay(None, NOON - timedelta(minutes=n), 5)[-1] for n in minutes)

    add(range(1100))
    before = steps()
    add(range(1100, 4400))
    assert 0 < steps() < 1.05 * before


def test_the_routes_page_steadily_in_the_zone_that_is_asked_for(web):
    journal = web.service.journal
    person = journal.store.people()[0]
    for hour in range(5):
        journal.append(stay(person, NOON + timedelta(hours=hour, microseconds=123_456), 1.337))
    hours, query = [], {"zone": "Asia/Tokyo", "limit": 2}
    while query.get("before", "") is not None:
        page = web.get("/api/v1/visits", params=query).json()
        hours += [one["arrived"][8:] for one in page["visits"]]
        query["before"] = page["next"]
        journal.append(stay(None, datetime.now(UTC), 0))
    assert hours == [f"{h}:00:00+09:00" for h in ("21T01", "21T00", "20T23", "20T22", "20T21")]

    query = {"zone": "Asia/Tokyo", "person": person.name}
    answer = web.get("/api/v1/attendance", params=query | {"limit": 1}).json()
    assert answer["more"] and columns(answer["days"], "day", "visits") == [("2026-10-21", 2)]
    for route, rows in (("visits", 3), ("attendance", 1)):
        text = web.get(f"/api/v1/{route}.csv", params=query | {"end": "2026-10-21"}).text
        assert len(text.splitlines()) == 1 + rows
    for bad in ("zone=Europe", "zone=../etc", "before=nan_1", "outcome=x", "start=0001-01-01"):
        assert web.get(f"/api/v1/visits?{bad}").status_code == 422, bad
