"""The gallery's file: records, names, erasure, and the ways in which disks fail."""

import sqlite3
import subprocess
import sys
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as stn
from store_support import add_person, bytes_in, random_template, random_view, visit

from canthus.gallery.records import NameTakenError, NotEnrolledError, Scan
from canthus.gallery.store.blobs import pack, unpack
from canthus.gallery.store.database import StorageError
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.models.shape.surface import Surface
from canthus.stream.journal.journal import Journal

pytestmark = pytest.mark.quick

NAMES = ["Zoë", "李明", "王芳", "O'Brien", "a/b+#", "=SUM(1)", "<b>x</b>", "unknown", "Ann", "Anna"]


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "gallery") as store:
        yield store


@given(
    st.dictionaries(
        st.text(),
        stn.arrays(
            stn.floating_dtypes() | stn.integer_dtypes(),
            stn.array_shapes(min_dims=0, min_side=0, max_side=4),
        ),
        max_size=3,
    )
)
def test_arrays_come_back_exactly(arrays):
    back = unpack(pack(arrays))
    assert list(back) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(back[name].tobytes(), array.tobytes())
        assert (back[name].dtype, back[name].shape) == (array.dtype, array.shape)


def test_views_and_scans_are_kept_losslessly(store):
    view = random_view(1, side=256)
    depth = np.array([[1.5, np.nan]], np.float32)
    person = store.add("Ann", [view], [Scan("s", "d", Surface(depth, np.eye(2, 3)))], {})
    assert (person.views, person.scans) == (1, 1)
    (back,), (scan,) = store.views(person.id), store.scans(person.id)
    np.testing.assert_array_equal(back.image, view.image)
    np.testing.assert_array_equal(back.points_px, view.points_px)
    np.testing.assert_array_equal(scan.surface.depth_mm, depth)
    assert scan.surface.texture is None


def test_names_come_back_as_typed(store):
    for name in NAMES:
        add_person(store, name)
    assert [person.name for person in store.people()] == NAMES
    again = add_person(store, unicodedata.normalize("NFD", "Zoë"))
    assert (again.name, again.views, again.revision) == ("Zoë", 2, 2)


@pytest.mark.parametrize("name", ["", "  ", "x" * 201, "a\nb", "\x1b[2J", "caf\udce9"])
def test_names_that_are_not_text_are_refused(store, name):
    with pytest.raises(CanthusError, match="the name"):
        add_person(store, name)


def test_renaming_keeps_the_id_and_refuses_a_name_in_use(store):
    ann, _ = add_person(store, "Ann"), add_person(store, "Anna")
    assert store.rename(ann.id, "Annie").id == store.person("Annie").id == ann.id
    with pytest.raises(NameTakenError):
        store.rename(ann.id, "Anna")
    with pytest.raises(NotEnrolledError):
        store.rename("nobody", "Bo")
    assert [change.action for change in store.changes()] == ["enrolled", "enrolled", "renamed"]


def test_stale_templates_and_caches_are_never_stored(store):
    first = add_person(store, "Ann")
    revision = store.revision()
    store.put_cache("all", random_template(0), revision)
    assert store.cache("all") and store.template(first.id, "test")

    second = store.add("Ann", [random_view(2)], [], {"new": random_template(2)}, known=first)
    assert store.template(first.id, "new") and not store.template(first.id, "test")
    store.put_template(first, "test", random_template(0))
    store.put_cache("all", random_template(0), revision)
    assert not store.template(first.id, "test") and not store.cache("all")

    store.add("Ann", [random_view(3)], [], {"new": random_template(3)}, known=first)
    assert not store.template(second.id, "new")


def test_a_failed_enrolment_leaves_nothing(store):
    with pytest.raises(TypeError):
        store.add("Ann", [random_view(1)], [], {"test": {"objects": np.array([{}])}})
    assert (store.people(), store.revision()) == ([], 0)


def test_forgetting_leaves_no_byte_of_anyone_in_a_well_used_gallery(store):
    rng = np.random.default_rng(0)
    people = {}
    with Journal(store.folder) as journal:
        for seed in map(int, rng.permutation(150)):
            person = add_person(store, f"Name-{seed:03}-" + "x" * rng.integers(150), seed)
            people[seed] = store.set_consent(person.id, f"Form-{seed:03}")
            journal.append([visit(person)])
        store.put_cache("all", random_template(0), store.revision())
        store.add_lookalike(people[0].id, "test", random_template(0))
        for seed in range(0, 150, 2):
            store.forget(people[seed].id)
        left = bytes_in(store.folder)
    for seed in people:
        traces = [
            f"Name-{seed:03}".encode(),
            f"Form-{seed:03}".encode(),
            random_view(seed).image.tobytes()[:16],
            random_template(seed)["vector"].tobytes()[:16],
        ]
        assert [trace in left for trace in traces] == [bool(seed % 2)] * 4


def test_an_erasure_that_was_killed_halfway_is_finished_by_an_open_store(store):
    with Journal(store.folder) as journal:
        person = add_person(store, "Halfway")
        journal.append([visit(person, camera="porch-light")])
        script = f"""
import os
from canthus.gallery.store import erasure
from canthus.gallery.store import store
opened = store.Store({str(store.folder)!r})
erasure.finish = lambda *_: os.kill(os.getpid(), 9)
opened.forget({person.id!r})"""
        assert subprocess.run([sys.executable, "-c", script]).returncode == -9
        assert b"Halfway" in bytes_in(store.folder)
        assert [event.type for event in journal.read()] == ["redacted"]
        store.revision()
        left = bytes_in(store.folder)
    assert b"Halfway" not in left and b"porch-light" not in left


def test_people_are_forgotten_when_they_expire(store):
    person = add_person(store, "Visitor")
    with pytest.raises(CanthusError, match="past"):
        store.set_expiry(person.id, datetime.now(UTC) - timedelta(days=1))
    store.set_expiry(person.id, datetime.now(UTC) + timedelta(seconds=1))
    time.sleep(1)
    assert store.people() == []
    assert (store.changes()[-1].action, store.changes()[-1].person_id) == ("expired", person.id)
    assert b"Visitor" not in bytes_in(store.folder)


def test_views_and_lookalikes_can_be_erased_singly(store):
    views = [random_view(1), random_view(2)]
    person = store.add("Ann", views, [], {"test": random_template(1)})
    lookalike = store.add_lookalike(person.id, "test", random_template(5))
    assert [found.id for found in store.lookalikes()] == [lookalike.id]
    store.remove_views([views[0].id])
    store.erase_lookalike(lookalike.id)
    assert store.view_owners() == {views[1].id: person.id}
    assert not store.template(person.id, "test")
    left = bytes_in(store.folder)
    assert views[0].image.tobytes()[:16] not in left
    assert lookalike.arrays["vector"].tobytes()[:16] not in left


def test_only_the_owner_can_read_the_files(store):
    with Journal(store.folder) as journal:
        journal.append([visit(add_person(store, "Ann"))])
        paths = [store.folder, *store.folder.iterdir()]
        assert len(paths) >= 8
        assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_many_can_create_and_fill_one_gallery_at_once(tmp_path):
    def enrol(number):
        with Journal(tmp_path) as journal:
            journal.append([visit(add_person(journal.store, f"P{number % 4}", number))])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(enrol, range(16)))
    with Journal(tmp_path) as journal:
        assert [person.views for person in journal.store.people()] == [4] * 4
        assert journal.last_seq() == 16


def test_newer_and_foreign_files_are_refused_untouched(tmp_path):
    path = tmp_path / "gallery.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(StorageError, match=r"format 99 .* upgrade"):
        Store(tmp_path)
    assert path.read_bytes() == before
    path.write_bytes(b"not a database, " * 100)
    with pytest.raises(StorageError, match="damaged"):
        Store(tmp_path)


def test_a_full_disk_gives_a_clear_error_and_damages_nothing(tmp_path):
    script = f"""
import sys; sys.path[:0] = {sys.path!r}
from store_support import *
from canthus.models.errors import CanthusError
from canthus.stream.journal.journal import Journal
journal = Journal({str(tmp_path)!r})
people = events = 0
try:
    while True:
        journal.store.add(str(people), [random_view(people, 256)], [], {{}})
        people += 1
except CanthusError as error:
    print(error)
try:
    while True:
        events += len(journal.append([visit()]))
except CanthusError as error:
    print(error)
assert len(journal.store.people()) == people > 0 and journal.last_seq() == events
for database in journal.database, journal.store.database:
    assert database.rows("PRAGMA integrity_check") == [("ok",)]"""
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    mount = 'mount -t tmpfs -o size=2m none "$0" && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", mount, tmp_path, sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("the disk is full") == 2
