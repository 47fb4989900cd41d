"""Both databases, from format 1 to today's and on to a next one, also when killed midway."""

import signal
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from canthus.gallery.store import schema
from canthus.gallery.store.database import GALLERY_FILE, JOURNAL_FILE, Database
from canthus.stream.journal import journal

pytestmark = pytest.mark.quick

MODULES = {GALLERY_FILE: schema, JOURNAL_FILE: journal}
KILLED_AT_THE_LAST_STEP = """
import os, pathlib, sys
from canthus.gallery.store.database import Database
from {module} import MIGRATIONS
ruin = ["PRAGMA cache_size = 1", "DROP TABLE forgotten", "CREATE TABLE t AS SELECT zeroblob(1e6)"]
Database(pathlib.Path(sys.argv[1]), [*MIGRATIONS, [*ruin, lambda _: os.kill(os.getpid(), 9)]])
"""


@pytest.fixture(params=MODULES)
def released(request, checkout, tmp_path):
    with zipfile.ZipFile(checkout / "tests/data/format-1.zip") as archive:
        archive.extract(request.param, tmp_path)
    return tmp_path / request.param


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def tables(path):
    return {line for line in contents(path)[1] if line.startswith("CREATE")}


def test_a_released_file_ends_with_the_tables_of_a_new_one(released, tmp_path):
    migrations = MODULES[released.name].MIGRATIONS
    assert contents(released)[0] == 1
    for path in (released, tmp_path / "new"):
        Database(path, migrations).close()
        assert contents(path)[0] == len(migrations)
    assert tables(released) == tables(tmp_path / "new")


def test_a_migration_runs_once(released):
    runs = []
    for _ in range(2):
        Database(released, [*MODULES[released.name].MIGRATIONS, [runs.append]]).close()
    assert len(runs) == 1


@pytest.mark.parametrize("mode", ["WAL", "DELETE"], ids=["in use", "from a backup"])
def test_a_kill_midway_leaves_the_file_as_it_was(released, mode):
    with closing(sqlite3.connect(released)) as connection:
        connection.execute(f"PRAGMA journal_mode = {mode}")
    module, before = MODULES[released.name], contents(released)
    script = KILLED_AT_THE_LAST_STEP.format(module=module.__name__)
    assert subprocess.run([sys.executable, "-c", script, released]).returncode == -signal.SIGKILL
    assert contents(released) == before
    Database(released, module.MIGRATIONS).close()
    assert contents(released)[0] == len(module.MIGRATIONS)
