"""Records of random numbers, for testing storage without faces."""

import subprocess
from datetime import UTC, datetime

import numpy as np

from canthus.gallery.records import View, new_id
from canthus.stream.events import Event, EventPerson
from canthus.stream.journal import retention


def random_view(seed, side=32):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (side, side, 3), np.uint8)
    return View(new_id(), f"digest-{seed}", image, rng.random((5, 2), np.float32))


def random_template(seed):
    return {"vector": np.random.default_rng([seed, 1]).random(128, np.float32)}


def add_person(store, name, seed=0):
    return store.add(name, [random_view(seed)], [], {"test": random_template(seed)})


def visit(person=None, camera="door", **fields):
    """The event that opens a visit: `identified` with a person, else `unknown`."""
    defaults = {
        "type": "identified" if person else "unknown",
        "track": new_id(),
        "time": datetime.now(UTC),
        "box": (10, 20, 30, 40),
        "person": person and EventPerson(id=person.id, name=person.name),
        "confidence": person and 0.999,
    }
    return Event(camera=camera, **defaults | fields)


def bytes_in(folder):
    """Read by another process: closing a database file here would drop this one's locks."""
    files = [path for path in folder.iterdir() if path.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def prune(journal, days):
    retention.set_days(journal, days)
    return retention.prune(journal)
