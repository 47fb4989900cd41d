"""Backing up and restoring, beside a journal that is in use."""

import shutil
import threading
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from store_support import add_person, bytes_in, random_view, visit

from canthus.models.errors import CanthusError
from canthus.stream.journal.backups import back_up
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restoring import restore


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "live") as journal:
        for seed, name in enumerate(["Keeper", "Leaver"]):
            journal.append([visit(add_person(journal.store, name, seed))])
        journal.set_position("mqtt", 1)
        back_up(journal.store.folder, tmp_path / "backup.zip")
        yield journal


def names(journal):
    return [person.name for person in journal.store.people()]


def test_a_backup_restores_whole_into_an_empty_folder(journal, tmp_path):
    assert (tmp_path / "backup.zip").stat().st_mode & 0o077 == 0
    done = restore(tmp_path / "new", tmp_path / "backup.zip")
    assert (done.people, done.forgotten, done.events) == (2, 0, 2)
    with Journal(tmp_path / "new") as new:
        assert (new.store.people(), new.read()) == (journal.store.people(), journal.read())
        assert new.store.view_owners() == journal.store.view_owners()
        assert new.positions() == {"mqtt": 1}
        assert new.append([visit()])[0].seq == 3


def test_restoring_undoes_changes_but_not_forgetting(journal, tmp_path):
    store = journal.store
    keeper, leaver = store.people()
    store.forget(leaver.id)
    store.rename(keeper.id, "Renamed")
    changed = store.add("Renamed", [random_view(7)], [], {})
    expires = store.set_expiry(keeper.id, datetime.now(UTC) + timedelta(days=1)).expires
    add_person(store, "Newcomer", 8)
    journal.append([visit()])
    revision = store.revision()

    done = restore(store.folder, tmp_path / "backup.zip")
    assert (done.people, done.forgotten, done.events) == (1, 1, None)
    assert names(journal) == ["Keeper", "Newcomer"]
    back = store.person("Keeper")
    assert (back.views, back.expires) == (1, expires)
    assert back.revision > changed.revision and store.revision() > revision
    assert [event.type for event in journal.read()] == ["identified", "redacted", "unknown"]
    assert b"Leaver" not in bytes_in(store.folder)


@pytest.mark.parametrize("lost", ["gallery.sqlite", "journal.sqlite"])
def test_the_forgotten_stay_so_when_either_file_is_lost(journal, tmp_path, lost):
    folder = journal.store.folder
    journal.store.forget(journal.store.person("Leaver").id)
    journal.close()
    (folder / lost).unlink()
    restore(folder, tmp_path / "backup.zip")
    with Journal(folder) as again:
        assert names(again) == ["Keeper"]
        assert again.database.rows("SELECT type FROM events") == [("identified",), ("redacted",)]


def test_a_restore_elsewhere_asks_the_folder_that_was_backed_up(journal, tmp_path):
    journal.store.forget(journal.store.person("Leaver").id)
    done = restore(tmp_path / "new", tmp_path / "backup.zip")
    assert (done.people, done.forgotten, done.checked) == (1, 1, True)
    assert b"Leaver" not in bytes_in(tmp_path / "new")
    journal.close()
    shutil.rmtree(journal.store.folder)
    assert not restore(tmp_path / "blind", tmp_path / "backup.zip").checked


def test_restoring_leaves_nobody_to_be_rebuilt(journal, tmp_path):
    store = journal.store
    keeper, leaver = store.people()
    store.add("Leaver", [random_view(7)], [], {})
    for folder in (store.folder, tmp_path / "new"):
        restore(folder, tmp_path / "backup.zip")
        with Journal(folder) as restored:
            assert restored.store.template_owners("test") == {keeper.id, leaver.id}
            assert restored.store.person("Keeper") == keeper


def test_a_newer_backup_carries_its_forgetting_with_it(journal, tmp_path):
    journal.store.forget(journal.store.person("Leaver").id)
    back_up(journal.store.folder, tmp_path / "newer.zip")
    journal.close()
    shutil.rmtree(journal.store.folder)
    for name in ("backup.zip", "newer.zip", "backup.zip"):
        restore(tmp_path / "new", tmp_path / name)
    with Journal(tmp_path / "new") as new:
        assert names(new) == ["Keeper"]


def test_a_name_that_is_now_someone_elses_is_numbered(journal, tmp_path):
    with Journal(tmp_path / "new") as new:
        add_person(new.store, "Keeper")
        assert restore(tmp_path / "new", tmp_path / "backup.zip").renamed == ["Keeper (2)"]
        assert names(new) == ["Keeper", "Keeper (2)", "Leaver"]


def test_both_are_safe_while_events_arrive(journal, tmp_path):
    person, done = journal.store.person("Keeper"), threading.Event()

    def keep_appending():
        while not done.wait(0.002):
            journal.append([visit(person)])

    thread = threading.Thread(target=keep_appending)
    thread.start()
    for _ in range(3):
        back_up(journal.store.folder, tmp_path / "backup.zip")
        restore(journal.store.folder, tmp_path / "backup.zip")
    done.set()
    thread.join()
    events = journal.read(limit=10**6)
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert len(events) > 2 and all(event.person for event in events)


def test_bad_files_are_refused_and_nothing_is_overwritten(journal, tmp_path):
    folder, whole = journal.store.folder, (tmp_path / "backup.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[: len(whole) // 2])
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("gallery.sqlite", "not a database " * 100)
    for name in ("cut.zip", "other.zip", "missing.zip"):
        with pytest.raises(CanthusError, match=name):
            restore(folder, tmp_path / name)
    with pytest.raises(CanthusError, match="not a backup"):
        back_up(folder, folder / "gallery.sqlite")
    assert names(journal) == ["Keeper", "Leaver"]
