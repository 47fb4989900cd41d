"""Searching a journal of made-up events through the library, the command line and HTTP."""

import argparse
import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from gallery_rig import command, report, timed
from store_support import add_person, visit
from web_support import KEY, Cameraless

from canthus.app.web.server import serving
from canthus.stream.journal.journal import Filters

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--events", type=int, default=1_000_000)
count = parser.parse_args().events
MONTH_S, ROUND = 29 * 86_400, 1000


def fill(journal):
    """One round goes in as the service writes it, and is then copied, spread over a month."""
    people = [add_person(journal.store, f"Person {n}", n) for n in range(50)] + [None] * 51
    journal.append(
        visit(people[n // 2 % 101], f"cam{n // 2 % 8}", **({"type": "departed"} if n % 2 else {}))
        for n in range(ROUND)
    )
    first_s, step_s = time.time() - MONTH_S, MONTH_S / count
    with journal.database.transaction() as connection:
        connection.execute("UPDATE events SET time = ? + seq * ?", [first_s, step_s])
        connection.executemany(
            f"""INSERT INTO events SELECT NULL, time + ?, type, camera, person, body
            FROM events WHERE seq <= {ROUND}""",
            [[start * step_s] for start in range(ROUND, count, ROUND)],
        )


def search(what, filters, options, query):
    found = []
    library = timed(lambda: found.append(sum(1 for _ in service.journal.search(filters))))
    report(
        what,
        events=count,
        found=found[0],
        library=library,
        command=timed(command("events", "--gallery", folder, *options)),
        http_first_page=timed(lambda: web.get("events", params=query).raise_for_status(), 3),
    )


os.environ["CANTHUS_API_KEY"] = KEY
with tempfile.TemporaryDirectory() as folder:
    service = Cameraless(Path(folder))
    fill(service.journal)
    day = datetime.now(UTC) - timedelta(days=15), datetime.now(UTC) - timedelta(days=14)
    start, end = (moment.isoformat() for moment in day)
    with serving(service, "127.0.0.1:0") as url:
        web = httpx.Client(base_url=f"{url}/api/v1", headers={"x-api-key": KEY}, timeout=600)
        person = "Person 7"
        search("one person", Filters(people=[person]), ["--person", person], {"person": person})
        search(
            "one camera on one day",
            Filters(["cam3"], start=day[0], end=day[1]),
            ["--camera", "cam3", "--from", start, "--until", end],
            {"camera": "cam3", "start": start, "end": end},
        )
        search(
            "no match",
            Filters(["cam3"], types=["camera_down"]),
            ["--camera", "cam3", "--type", "camera_down"],
            {"camera": "cam3", "type": "camera_down"},
        )
        search("everything", Filters(), [], {})
        arrivals = {"type": ["identified", "unknown"], "start": "2001-01-01T00:00Z"}
        report("arrivals, first page", **timed(lambda: web.get("events", params=arrivals), 3))
    report("everything as CSV", **timed(command("events", "--csv", "--gallery", folder)))
    report("forget one person", **timed(command("forget", person, "--gallery", folder)))
