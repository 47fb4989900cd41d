"""Losing a database, the folder or the machine, and what a restore then does and says."""

import math
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import pytest
from camera_support import wait_until
from store_support import add_person, bytes_in, prune, random_view, visit

from canthus.gallery import Gallery
from canthus.gallery.records import NotEnrolledError
from canthus.gallery.store import copies
from canthus.gallery.store.database import GALLERY_FILE, JOURNAL_FILE, StorageError
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.stream import MissedEvents, subscribe
from canthus.stream.journal import backups, retention
from canthus.stream.journal.backups import back_up
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.publisher import JournalFeed, Publisher
from canthus.stream.journal.restoring import restore
from canthus.stream.keys import Keys
from canthus.stream.sockets import events_endpoint


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "live"


@pytest.fixture
def backup(folder, tmp_path):
    """Of two people and events 1 to 4. Events 5 to 14 come after it."""
    with Journal(folder) as journal:
        for seed, name in enumerate(["Keeper", "Leaver"]):
            journal.append([visit(add_person(journal.store, name, seed)), visit()])
        retention.set_days(journal, 365)
        back_up(folder, tmp_path / "backup.zip")
        journal.append(visit() for _ in range(10))
    return tmp_path / "backup.zip"


def days_ago(days):
    return visit(time=datetime.now(UTC) - timedelta(days=days))


@pytest.mark.parametrize("restarted_first", [False, True])
def test_a_journal_repair_reuses_no_number_and_leaves_the_people(folder, backup, restarted_first):
    with Store(folder) as store:
        store.rename(store.person("Keeper").id, "Renamed")
        store.add("Renamed", [random_view(7)], [], {})
        people = store.people()
    (folder / JOURNAL_FILE).unlink()
    if restarted_first:
        with Journal(folder) as journal:
            journal.append([visit()])
    done = restore(folder, backup)
    assert (done.events, done.skipped, done.rolled_back, done.checked) == (4, (5, 14), False, True)
    with (
        Journal(folder) as journal,
        Publisher(JournalFeed(journal), [events_endpoint(folder)], Keys(folder / "keys")),
    ):
        assert journal.store.people() == people and retention.days(journal) == 365
        journal.append(visit() for _ in range(10))
        with subscribe(gallery=folder, since=14) as events:
            assert [event.seq for event in islice(events, 10)] == list(range(15, 25))
        with subscribe(gallery=folder, since=2) as events:
            assert [event.seq for event in islice(events, 2)] == [3, 4]
            with pytest.raises(MissedEvents, match="events 5 to 14"):
                next(events)
            assert next(events).seq == 15
    done = restore(folder, backup, roll_back=True)
    assert (done.names_undone, done.views_removed) == (1, 1)


def test_an_old_copy_of_the_journal_put_back_by_hand_reuses_no_number(folder, backup):
    with zipfile.ZipFile(backup) as archive:
        archive.extract(JOURNAL_FILE, folder)
    with Journal(folder) as journal:
        assert journal.append([visit()])[0].seq == 15


def test_a_new_machine_that_has_recorded_an_event_admits_that_it_cannot_check(folder, backup):
    shutil.rmtree(folder)
    with Journal(folder) as journal:
        journal.append([visit()])
        done = restore(folder, backup)
        assert (done.checked, done.events, done.events_left_out) == (False, None, 4)
        (first,) = journal.append([visit()])
        assert first.seq > 14 and retention.days(journal) == 365
        assert not restore(folder, backup).checked
        assert journal.append([visit()])[0].seq == first.seq + 1


def test_a_backup_from_before_the_upgrade_is_known_for_the_gallerys_own(checkout, tmp_path):
    released = checkout / "tests/data/format-1.zip"
    with zipfile.ZipFile(released) as archive:
        archive.extractall(tmp_path)
    done = restore(tmp_path, released)
    assert (done.checked, done.rolled_back, done.skipped) == (True, True, None)


def test_people_missing_from_the_backup_leave_no_visits_and_can_be_forgotten(folder, backup):
    with Journal(folder) as journal:
        late, asked = (add_person(journal.store, name, 5) for name in ("Late", "Asked"))
        journal.append([visit(late, "late-door"), visit(asked, "asked-door")])
    back_up(folder, newer := backup.with_name("newer.zip"))
    (folder / GALLERY_FILE).unlink()
    assert restore(folder, backup).lost == sorted([late.id, asked.id])
    assert b"late-door" not in bytes_in(folder)
    with Gallery(folder) as gallery:
        assert gallery.forget(asked.id).id == asked.id
        with pytest.raises(NotEnrolledError):
            gallery.forget("0" * 32)
    restore(folder, newer)
    with Journal(folder) as journal:
        assert [e.person and e.person.name for e in journal.read(14)] == ["Late", None]


def test_a_restore_counts_what_it_leaves_out(folder, backup, tmp_path, monkeypatch):
    soon = datetime.now(UTC) + timedelta(hours=1)
    with Store(folder) as store:
        keeper, leaver = (store.set_expiry(person.id, soon) for person in store.people())
        back_up(folder, backup)
        store.set_expiry(keeper.id, None)
        store.remove_views([store.views(leaver.id)[0].id])
    done = restore(folder, backup)
    assert (done.views_left_out, done.terms_kept, done.expired) == (1, 1, 0)
    back_up(folder, tmp_path / "newer.zip")
    shutil.rmtree(folder)
    monkeypatch.setattr("time.time", lambda: soon.timestamp() + 1)
    done = restore(folder, backup)
    assert (done.people, done.expired, done.lost) == (0, 2, [])
    assert restore(folder, tmp_path / "newer.zip").people == 1


@pytest.mark.parametrize(("lost", "lacks"), [(GALLERY_FILE, "2 of the"), (JOURNAL_FILE, "events")])
def test_a_backup_is_not_replaced_by_one_that_lacks_what_it_holds(folder, backup, lost, lacks):
    good = backup.read_bytes()
    (folder / lost).unlink()
    Journal(folder).close()
    with pytest.raises(InputError, match=f"lacks .*{lacks}"):
        back_up(folder, backup)
    assert backup.read_bytes() == good
    restore(folder, backup)
    with Journal(folder) as journal:
        journal.store.forget(*(person.id for person in journal.store.people()))
        prune(journal, days=1e-9)
    back_up(folder, backup)
    assert backup.read_bytes() != good


def test_a_backup_of_a_damaged_gallery_names_the_damage(folder, backup):
    data = (path := folder / GALLERY_FILE).read_bytes()
    path.write_bytes(data[:-8192] + b"\xff" * 8192)
    with pytest.raises(StorageError, match=r"gallery\.sqlite: the file is damaged"):
        back_up(folder, backup)


def test_a_backup_under_way_does_not_hold_someone_who_is_forgotten(folder, backup, monkeypatch):
    move_into, seen = backups._move_into, []
    with Store(folder) as store:
        leaver = store.person("Leaver")

        def forget():
            store.forget(leaver.id)
            snapshots = backup.parent.glob(".canthus-*/gallery.sqlite")
            seen.append(any(b"Leaver" in path.read_bytes() for path in snapshots))

        def move_late(archive, path, check):
            if path.name == GALLERY_FILE and store.names([leaver.id]):
                thread.start()
                wait_until(lambda: not store.names([leaver.id]))
            move_into(archive, path, check)

        thread = threading.Thread(target=forget)
        monkeypatch.setattr(backups, "_move_into", move_late)
        back_up(folder, backup)
        thread.join()
    with zipfile.ZipFile(backup) as archive:
        held = archive.read(GALLERY_FILE)
    assert seen == [False] and b"Keeper" in held and b"Leaver" not in held


def test_forgetting_removes_an_abandoned_temporary_folder_and_no_other(folder, backup):
    abandoned = copies.TemporaryFaces()
    with copies.TemporaryFaces() as in_use, Gallery(folder) as gallery:
        abandoned._in_use.release()  # as a kill does
        gallery.forget("Leaver")
        assert [Path(name).exists() for name in (abandoned.name, in_use)] == [False, True]
    abandoned.cleanup()


def test_nothing_is_said_to_be_kept_in_a_deleted_folder(folder, backup):
    with Journal(folder) as journal:
        shutil.rmtree(folder)
        for _ in ("deleted", "made anew"):
            for work in (
                lambda: add_person(journal.store, "New"),
                lambda: journal.append([visit()]),
            ):
                with pytest.raises(StorageError, match="deleted or replaced"):
                    work()
            Journal(folder).close()


def test_an_event_from_the_future_does_not_stop_retention(folder):
    with Journal(folder) as journal:
        journal.append(map(days_ago, (50, -3000, 40, -3000, 2)))
        assert retention.prune(journal) == 3


def test_a_restore_does_not_undo_retention(folder, backup):
    with Journal(folder) as journal:
        assert prune(journal, days=1e-9) == 14
        restore(folder, backup)
        assert journal.read() == []


@pytest.mark.parametrize(("age_days", "kept"), [(200, math.inf), (20, 30)])
def test_an_upgrade_keeps_a_long_history_until_someone_says(checkout, tmp_path, age_days, kept):
    with zipfile.ZipFile(checkout / "tests/data/format-1.zip") as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / JOURNAL_FILE)) as connection, connection:
        connection.execute("UPDATE events SET time = time - ? WHERE seq = 1", [age_days * 86_400])
    with Journal(tmp_path) as journal:
        assert retention.days(journal) == kept


def test_a_change_of_working_folder_is_not_taken_for_a_deletion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store("gallery") as store:
        monkeypatch.chdir(store.folder)
        store.forget(add_person(store, "Ann").id)
