"""How long `canthus --help` and `canthus list` take, warm. The people are random numbers."""

import tempfile

from gallery_rig import command, report, timed
from store_support import add_person

from canthus.gallery.store.store import Store

report("--help", **timed(command("--help"), 7))
with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
    store.database.rows("PRAGMA synchronous = OFF")  # only to fill it sooner
    enrolled = 0
    for people in (50, 10_000):
        for number in range(enrolled, enrolled := people):
            add_person(store, f"Person {number}", number)
        report("list", people=people, **timed(command("list", "--gallery", folder), 7))
