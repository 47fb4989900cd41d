"""Importing many short files, and searching the visits of very many, all synthetic."""

import argparse
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from gallery_rig import command, report, timed
from recorder_support import blank, encoded, put
from store_support import add_person
from visit_support import import_stays

from canthus.stream.journal import history
from canthus.stream.journal.journal import Filters, Journal

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--files", type=int, default=2000)
parser.add_argument("--visits", type=int, default=100_000)
arguments = parser.parse_args()
START, VISITS_A_FILE = datetime(2026, 1, 1, tzinfo=UTC), 10


def fill():
    """Eight cameras' minutes. In each, one visit runs on from the last."""
    for number in range(arguments.visits // VISITS_A_FILE):
        minute, camera = divmod(number, 8)
        who = [people[(minute * 9 + camera + n) % len(people)] for n in range(VISITS_A_FILE)]
        stays = [(person, 6 * n, 6 * n + 6) for n, person in enumerate(who)]
        start = START + timedelta(minutes=minute)
        import_stays(journal, start, stays, f"cam{camera}", f"{minute}.mp4")


with tempfile.TemporaryDirectory() as scratch, Journal(Path(scratch, "gallery")) as journal:
    people = [add_person(journal.store, f"Person {n}", n) for n in range(50)]
    report("write visits", visits=arguments.visits, **timed(fill))
    where = ("--gallery", journal.store.folder)
    for what, filters in {
        "everything": Filters(),
        "one person": Filters(people=["Person 7"]),
        "no match": Filters(["cam1", "cam2"], types=["camera_down"]),
    }.items():
        found = history.latest(journal, filters, None, history.Position())
        report(f"first page, {what}", **timed(lambda found=found: list(islice(found, 100))))
    for search in (
        ["events"],
        ["visits"],
        ["visits", "--person", "Person 7"],
        ["visits", "--last", 20],
    ):
        report(" ".join(map(str, search)), **timed(command(*search, *where)))
    report("forget one person", **timed(command("forget", "Person 7", *where)))

with tempfile.TemporaryDirectory() as scratch:
    Journal(Path(scratch, "gallery")).close()
    video = encoded(blank(1))
    for number in range(arguments.files):
        time = START + timedelta(seconds=number)
        put(Path(scratch, "nvr", f"{time:%Y-%m-%d/%H/door/%M.%S}.mp4"), video)
    run = command(
        "import", Path(scratch, "nvr"), "--gallery", Path(scratch, "gallery"), "--jobs", 1
    )
    report("import files of one empty second", files=arguments.files, **timed(run))
    report("import them again", files=arguments.files, **timed(run))
