"""Imported visits in the journal: joined, searched, erased, retained, backed up and restored."""

import itertools
import json
import random
import time
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from store_support import add_person, bytes_in, prune, visit
from visit_support import import_stays

from canthus.gallery.store.merging import merge
from canthus.models.errors import InputError
from canthus.stream.events import Event
from canthus.stream.journal import history, imports, rejoining
from canthus.stream.journal.backups import back_up
from canthus.stream.journal.joining import Part, events_of
from canthus.stream.journal.journal import EVERYTHING, Filters, Journal
from canthus.stream.journal.restoring import restore
from canthus.stream.journal.visits import VisitFilters, visits

pytestmark = pytest.mark.quick

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
HERE, THERE = (100, 100, 50, 50), (500, 100, 50, 50)


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "gallery") as journal:
        add_person(journal.store, "Ann", 1), add_person(journal.store, "Ben", 2)
        yield journal


def add(journal, start_s, *stays, **about):
    """A minute's recording. Each stay is who, from when to when in it, and perhaps where."""
    import_stays(journal, LONG_AGO + timedelta(seconds=start_s), stays, **about)


def seen(journal):
    return [
        (v.person.name if v.person else v.outcome, (v.arrived - LONG_AGO).seconds, v.duration)
        for v in visits(journal, VisitFilters(imported=True))
    ]


CUTS = {
    "the same person": ([("Ann", 50, 60)], [("Ann", 0, 5, THERE)], [("Ann", 50, 15)]),
    "a glimpse first": ([("undecided", 59, 60)], [("Ann", 0, 5)], [("Ann", 59, 6)]),
    "a glimpse last": ([("Ann", 50, 60)], [("undecided", 0, 1)], [("Ann", 50, 11)]),
    "a stranger": ([("unknown", 50, 60)], [("unknown", 0, 5)], [("unknown", 50, 15)]),
    "a stranger elsewhere": (
        [("unknown", 50, 60)],
        [("unknown", 0, 5, THERE)],
        [("unknown", 50, 10), ("unknown", 60, 5)],
    ),
    "the next in a queue": (
        [("unknown", 50, 59)],
        [("unknown", 0, 5)],
        [("unknown", 50, 9), ("unknown", 60, 5)],
    ),
    "a stranger in her place": (
        [("Ann", 50, 60)],
        [("unknown", 0, 5)],
        [("Ann", 50, 10), ("unknown", 60, 5)],
    ),
    "someone else": ([("Ann", 50, 60)], [("Ben", 0, 5)], [("Ann", 50, 10), ("Ben", 60, 5)]),
    "out and in again": ([("Ann", 50, 57)], [("Ann", 2, 5)], [("Ann", 50, 7), ("Ann", 62, 3)]),
    "two side by side": (
        [("Ann", 50, 60, HERE), ("unknown", 55, 60, THERE)],
        [("undecided", 0, 1, THERE), ("undecided", 0, 2, HERE)],
        [("Ann", 50, 12), ("unknown", 55, 6)],
    ),
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("order", [1, -1], ids=["in order", "the later file first"])
def test_a_visit_across_two_files_is_one(journal, cut, order):
    *files, expected = CUTS[cut]
    for start_s, stays in list(zip((0, 60), files, strict=True))[::order]:
        add(journal, start_s, *stays)
    assert seen(journal) == expected
    verdicts = list(history.search(journal, Filters(types=["identified", "unknown"])))
    assert len(verdicts) == len(expected)


def test_nothing_is_joined_across_cameras_or_a_break(journal):
    add(journal, 0, ("Ann", 50, 60))
    add(journal, 60, ("Ann", 0, 5), camera="yard")
    add(journal, 70, ("Ann", 0, 5))
    assert seen(journal) == [("Ann", 50, 10), ("Ann", 60, 5), ("Ann", 70, 5)]


def test_the_same_footage_in_two_files_counts_once(journal):
    add(journal, 0, ("Ann", 10, 15), ("unknown", 30, 35, HERE), name="main")
    add(journal, 0, ("Ann", 11, 14), ("unknown", 30, 34, THERE), name="sub")
    assert seen(journal) == [("Ann", 10, 5), ("unknown", 30, 5)]


def test_a_visit_that_ends_in_what_the_next_file_repeats_is_one(journal):
    add(journal, 0, ("unknown", 50, 58))
    add(journal, 56, ("undecided", 0, 2))
    assert seen(journal) == [("unknown", 50, 8)]


def test_a_long_visit_is_the_same_in_any_order_and_parts_where_a_file_is_removed(journal):
    for minute in random.Random(0).sample(range(6), 6):
        add(journal, 60 * minute, ("Ann" if minute in (1, 4) else "undecided", 0, 60))
    assert seen(journal) == [("Ann", 0, 360)]
    assert imports.remove(journal, [Path("/door/0002.mp4"), Path("/doo")]) == 1
    assert seen(journal) == [("Ann", 0, 120), ("Ann", 180, 180)]
    assert imports.remove(journal, [Path("/door")]) == 5
    assert history.count(journal) == 0


def test_a_file_is_joined_to_a_long_visit_without_reading_it_all(journal, monkeypatch):
    sizes, joined = [], rejoining.joined
    monkeypatch.setattr(
        rejoining, "joined", lambda *a: sizes.append(sum(map(len, v := joined(*a)))) or v
    )
    for minute in [*range(60), 0, 30, 59]:
        add(journal, 60 * minute, ("Ann" if minute == 20 else "undecided", 0, 60))
    assert seen(journal) == [("Ann", 0, 3600)] and max(sizes) < 25
    add(journal, 60 * 40)  # watched again, it shows nobody
    assert seen(journal) == [("Ann", 0, 2400), ("undecided", 2460, 1140)]


@pytest.mark.parametrize("seed", range(5))
def test_joining_file_by_file_gives_what_joining_all_at_once_does(journal, seed):
    dice = random.Random(seed)
    for minute in dice.choices(range(25), k=70):
        stays = [(dice.choice(["Ann", "undecided", "undecided"]), 0, 60, HERE)]
        stays += [(dice.choice(["unknown", "undecided"]), dice.choice([0, 0, 0, 30]), 60, THERE)]
        add(journal, 60 * minute, *[stay for stay in stays if dice.random() < 0.95])

    def state():
        events = "SELECT visit, type, time, person, body FROM imported_events ORDER BY 1, 2"
        return journal.database.rows(events), journal.database.rows("SELECT * FROM visit_parts")

    before = state()
    with journal.database.transaction() as connection:
        rejoining.rejoin(connection, {visit for _, _, visit, *_ in before[1]})
    assert state() == before


def test_they_take_no_number_and_reach_no_reader_of_the_stream(journal):
    journal.append([visit()])
    add(journal, 0, ("Ann", 1, 5), camera="yard")
    journal.append([visit()])
    assert [event.seq for event in journal.read()] == [1, 2]
    assert (journal.run_after(0), journal.cameras()) == (range(1, 3), ["door"])
    assert len(journal.open_visits()) == 2
    assert [entry.seq for entry in history.search(journal, EVERYTHING)] == [0, 0, 1, 2]
    assert [one.seq for one in visits(journal, VisitFilters(since=0))] == [1, 2]


@pytest.mark.parametrize("size", [1, 7, 200])
def test_pages_hold_each_event_once_although_live_times_are_out_of_order(journal, size):
    dice = random.Random(0)
    for minute in range(15):
        add(journal, 60 * minute, *[("Ann", 10, 20), ("unknown", 10, 20, THERE)] * 3)
    moments_s = (6 * number + dice.uniform(-30, 30) for number in range(150))
    journal.append(visit(time=LONG_AGO + timedelta(seconds=at_s)) for at_s in moments_s)
    paged, position = [], history.Position()
    while page := list(itertools.islice(history.latest(journal, EVERYTHING, None, position), size)):
        paged, position = paged + [entry for entry, _ in page], page[-1][1]
    assert len(paged) == 330 and sorted(paged) == sorted(history.search(journal, EVERYTHING))
    assert [entry.seq for entry in paged if entry.seq] == list(range(150, 0, -1))
    assert all(new.time_s > old.time_s - 60 for new, old in itertools.pairwise(paged))


def test_filters_apply(journal):
    add(journal, 0, ("Ann", 1, 5), ("Ben", 10, 15))
    add(journal, 0, ("Ann", 20, 25), camera="yard")

    def found(*choices, **span_s):
        span = {end: LONG_AGO + timedelta(seconds=at_s) for end, at_s in span_s.items()}
        entries = history.search(journal, Filters(*choices, **span))
        return [entry.time_s - LONG_AGO.timestamp() for entry in entries]

    assert found([], ["Ann"]) == [1, 5, 20, 25]
    assert found(["door"], [], ["departed"]) == [5, 15]
    assert found(["door", "yard"], start=5, end=20) == [5, 10, 15]
    assert found([], ["Nobody"]) == []


def test_erasure_leaves_no_byte_of_their_visits_and_a_merge_moves_them(journal):
    add(journal, 0, ("undecided", 59, 60, (7771, 100, 50, 50)), ("Ben", 10, 15))
    add(journal, 60, ("Ann", 0, 5, (7771, 100, 50, 50)))
    assert b"[7771," in bytes_in(journal.store.folder)
    journal.store.forget(journal.store.id_of("Ann"))
    assert b"[7771," not in bytes_in(journal.store.folder)
    merge(journal.store, add_person(journal.store, "Cy", 3).id, journal.store.id_of("Ben"))
    assert seen(journal) == [("Cy", 10, 5)]
    add(journal, 60, name="rejoins it")
    assert seen(journal) == [("Cy", 10, 5)]


def test_someone_forgotten_during_an_import_is_not_written(journal):
    ann = journal.store.person("Ann")
    journal.store.forget(ann.id)
    add(journal, 0, (ann, 1, 5), ("Ben", 10, 15))
    assert journal.database.rows("SELECT count(*) FROM visit_parts") == [(1,)]


def test_retention_counts_from_the_import_and_holds_against_a_restore(
    journal, tmp_path, monkeypatch
):
    add(journal, 0, ("Ann", 1, 5))
    back_up(journal.store.folder, tmp_path / "backup.zip")
    prune(journal, 30)
    assert seen(journal) == [("Ann", 1, 4)]
    later_s = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later_s)
    add(journal, 120, ("Ben", 1, 5))
    prune(journal, 30)
    assert restore(journal.store.folder, tmp_path / "backup.zip").imported_visits == 0
    assert seen(journal) == [("Ben", 121, 4)]
    assert imports.is_unchanged(journal, Path("/door/0000.mp4"), "stamp")


def test_a_restore_brings_back_the_lost_but_not_the_forgotten_or_removed(journal, tmp_path):
    folder, backup = journal.store.folder, tmp_path / "backup.zip"
    add(journal, 0, ("Ann", 50, 60), ("Ben", 1, 5))
    add(journal, 60, ("undecided", 0, 1))
    add(journal, 180, ("unknown", 1, 5))
    whole = seen(journal)
    back_up(folder, backup)
    assert restore(tmp_path / "new", backup).imported_visits == 3
    with Journal(tmp_path / "new") as new:
        assert seen(new) == whole
    journal.store.forget(journal.store.id_of("Ben"))
    imports.remove(journal, [Path("/door/0003.mp4")])
    assert restore(folder, backup).imported_visits == 0
    assert seen(journal) == [("Ann", 50, 11)]

    journal.close()
    (folder / "journal.sqlite").unlink()
    with Journal(folder) as empty:
        with pytest.raises(InputError, match="lacks the imported visits in this backup"):
            back_up(folder, backup)
        add(empty, 180, ("unknown", 1, 5))
        restore(folder, backup)
        assert seen(empty) == [("Ann", 50, 11), ("unknown", 181, 4)]
        back_up(folder, backup)


def test_visits_of_someone_lost_with_the_gallery_go_until_a_newer_backup_has_them(
    journal, tmp_path
):
    folder = journal.store.folder
    back_up(folder, tmp_path / "old.zip")
    late = add_person(journal.store, "Cy", 3)
    add(journal, 0, ("Cy", 1, 5))
    back_up(folder, tmp_path / "new.zip")
    journal.close()
    (folder / "gallery.sqlite").unlink()
    assert restore(folder, tmp_path / "old.zip").lost == [late.id]
    with Journal(folder) as repaired:
        assert history.count(repaired) == 0
        restore(folder, tmp_path / "new.zip")
        assert seen(repaired) == [("Cy", 1, 4)]


def test_a_journal_in_format_1_takes_imports_and_keeps_its_events(tmp_path, checkout):
    with zipfile.ZipFile(checkout / "tests/data/format-1.zip") as archive:
        archive.extractall(tmp_path)
    with Journal(tmp_path) as journal:
        add(journal, 0, ("Synthetic 1", 1, 5))
        events = [json.loads(entry.json) for entry in history.search(journal, EVERYTHING)]
    assert [event["seq"] for event in events] == [0, 0, *range(1, 9)]
    assert all(event.keys() == events[0].keys() for event in events)


@pytest.mark.parametrize(
    ("lives", "whole"), [((None, True), True), ((True, False), True), ((None, False), False)]
)
def test_life_in_either_file_is_the_visit_s(lives, whole):
    parts = [
        Part([Event(type="departed", camera="door", live=live)], "t", "r", 0, 9, n, n + 1, "ann")
        for n, live in enumerate(lives)
    ]
    ((departed, _),) = events_of(parts)
    assert departed.live is whole
