"""Any order of ordinary changes, damage and kills holds three things.

Nobody forgotten has a byte in the folder, nobody else is lost, and no number means two events.
"""

import os
import shutil
import signal
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from store_support import add_person, random_template, random_view, visit

from canthus.gallery.store.database import GALLERY_FILE, JOURNAL_FILE, Database, StorageError
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.stream.journal.backups import back_up
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restoring import restore

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]

PICK = st.integers(0, 7)
KILL = st.none() | st.integers(0, 70)
"""How many uses of a database come before a SIGKILL, if there is one."""
DAY_S = 86_400


def run(work, kill_after):
    """Whether it finished. With `kill_after`, it is done in a process of its own."""
    if kill_after is None:
        work()
        return True
    if (pid := os.fork()) == 0:
        uses, check = count(), Database.check_in_place
        Database.check_in_place = lambda database: (
            os.kill(os.getpid(), signal.SIGKILL) if next(uses) == kill_after else check(database)
        )
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status == 0


class BadDays(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.saved = self.root / "gallery", self.root / "backups"
        self.saved.mkdir()
        self.serial, self.ahead_s, now = count(1), 0, time.time
        self.clock = mock.patch("time.time", lambda: now() + self.ahead_s)
        self.clock.start()
        self.people, self.forgotten = {}, set()
        self.traces = {}
        """The bytes of each person's names, pictures and templates."""
        self.backups, self.numbers = [], {}

    def teardown(self):
        self.clock.stop()
        shutil.rmtree(self.root)

    def someone(self, pick):
        return list(self.people)[pick % len(self.people)]

    def fresh_name(self):
        return f"Name-{next(self.serial):04}"

    def note(self, person, seed=None):
        self.people[person.id] = (person.name, person.views)
        traces = self.traces.setdefault(person.id, [])
        traces.append(person.name.encode())
        if seed:
            traces.append(random_view(seed).image.tobytes()[:16])
            traces.append(random_template(seed)["vector"].tobytes()[:16])

    def gone(self, id):
        del self.people[id]
        self.forgotten.add(id)

    @initialize()
    def start(self):
        for _ in range(2):
            self.enrol(None)
        self.record(0)
        self.backup(None, False)
        self.rename(0)  # so that every repair has something to keep, and something to miss
        self.enrol(0)
        self.enrol(None)
        self.record(2)

    @rule(pick=st.none() | PICK)
    def enrol(self, pick):
        known = pick is not None and self.people
        name = self.people[self.someone(pick)][0] if known else self.fresh_name()
        with Store(self.folder) as store:
            self.note(add_person(store, name, seed := next(self.serial)), seed)

    @precondition(lambda self: self.people)
    @rule(pick=PICK)
    def rename(self, pick):
        with Store(self.folder) as store:
            self.note(store.rename(self.someone(pick), self.fresh_name()))

    @rule(pick=PICK)
    def record(self, pick):
        with Journal(self.folder) as journal:
            person = journal.store.person_by_id(self.someone(pick)) if self.people else None
            for event in journal.append([visit(person), visit()]):
                assert event.seq > max(self.numbers, default=0)
                self.numbers[event.seq] = event.id

    @precondition(lambda self: self.people)
    @rule(pick=PICK, kill=KILL)
    def forget(self, pick, kill):
        id = self.someone(pick)

        def work():
            with Store(self.folder) as store:
                store.forget(id)

        finished = run(work, kill and kill // 3)
        with Store(self.folder) as store:  # the next command, which finishes an erasure
            if finished or not store.person_by_id(id):
                self.gone(id)

    @precondition(lambda self: self.people)
    @rule(pick=PICK)
    def expire(self, pick):
        id = self.someone(pick)
        with Store(self.folder) as store:
            store.set_expiry(id, datetime.fromtimestamp(time.time() + DAY_S, UTC))
        self.ahead_s += DAY_S + 1
        Store(self.folder).close()
        self.gone(id)

    @rule(kill=KILL, replace=st.booleans())
    def backup(self, kill, replace):
        target = self.backups[-1][0] if replace else self.saved / f"{next(self.serial)}.zip"
        before = target.exists() and target.read_bytes()
        if replace:
            try:
                back_up(self.folder, target)
            except InputError:
                assert target.read_bytes() == before
                return
            assert self.backups.pop()[1].keys() <= self.people.keys() | self.forgotten
        else:
            run(lambda: back_up(self.folder, target), kill)
        if target.exists():
            self.backups.append((target, dict(self.people)))

    @rule(pick=PICK, kill=KILL)
    def roll_back(self, pick, kill):
        source, saved = self.backups[pick % len(self.backups)]
        run(lambda: restore(self.folder, source, roll_back=True), kill)
        restore(self.folder, source, roll_back=True)
        self.people |= {id: was for id, was in saved.items() if id not in self.forgotten}

    @rule(
        name=st.sampled_from([GALLERY_FILE, JOURNAL_FILE]),
        remains=st.sampled_from([b"", b"junk" * 2000]),
        restarted=st.booleans(),
        kill=KILL,
    )
    def damage_and_repair(self, name, remains, restarted, kill):
        (self.folder / name).write_bytes(remains)
        source, saved = self.backups[-1]
        for work in (lambda: Journal(self.folder), lambda: back_up(self.folder, source)):
            with pytest.raises(StorageError, match=f"{name}: the file is damaged"):
                work()
        (self.folder / name).unlink()
        if name == GALLERY_FILE:
            self.people = {}
        if restarted:  # by its supervisor, before anyone has restored
            self.record(0)
        run(lambda: restore(self.folder, source), kill)
        restore(self.folder, source)
        for id in saved.keys() - self.forgotten:
            self.people.setdefault(id, saved[id])
        with Store(self.folder) as store:  # a repair may add pictures, and takes none away
            for person in store.people():
                assert person.views >= self.people[person.id][1]
                self.people[person.id] = (self.people[person.id][0], person.views)

    @rule()
    def lose_the_machine(self):
        self.backup(None, False)
        self.record(0)
        shutil.rmtree(self.folder)
        self.ahead_s += 60
        assert not restore(self.folder, self.backups[-1][0]).checked

    @invariant()
    def nobody_forgotten_has_a_byte(self):
        """Before any command has had a chance to tidy up."""
        files = [path for path in self.root.rglob("*") if path.parent != self.saved]
        left = b"".join(path.read_bytes() for path in files if path.is_file())
        assert not [trace for id in self.forgotten for trace in self.traces[id] if trace in left]
        with closing(Database(self.folder / JOURNAL_FILE)) as journal:
            named = {
                id for (id,) in journal.rows("SELECT person FROM events WHERE person NOT NULL")
            }
        assert named <= self.people.keys()

    @invariant()
    def nobody_else_is_lost_and_no_number_means_two_events(self):
        with Journal(self.folder) as journal:
            assert {p.id: (p.name, p.views) for p in journal.store.people()} == self.people
            events = journal.read()
            assert all(self.numbers[event.seq] == event.id for event in events)
            since, told = 0, []
            while held := journal.run_after(since):
                told += held
                since = held[-1]
            assert told == [event.seq for event in events]


TestBadDays = BadDays.TestCase
TestBadDays.settings = settings(max_examples=20, stateful_step_count=15)
