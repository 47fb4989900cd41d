"""Whole visits, for tests that write the journal themselves."""

from datetime import timedelta
from pathlib import Path

from store_support import visit

from canthus.gallery.records import new_id
from canthus.stream.journal import imports


def stay(person, arrived, seconds, camera="door", **fields):
    """The verdict at `arrived`, and the `departed` that follows."""
    verdict = visit(person, camera, time=arrived, **fields)
    end = {
        "track": verdict.track,
        "time": arrived + timedelta(seconds=seconds),
        "duration": seconds,
    }
    return [verdict, visit(person, camera, type="departed", **fields | end)]


def import_stays(journal, start, stays, camera="door", name=None):
    """Import a minute's recording in which each stay is who, from when to when, and perhaps where.

    Who is a person, a name, `unknown` or `undecided`.
    """
    path = Path("/", camera, name or f"{start:%H%M}{start.second or ''}.mp4")
    events = []
    for who, first_s, last_s, *box in stays:
        person = journal.store.person(who) if isinstance(who, str) else who
        about = {"track": new_id(), "box": (*box, (100, 100, 50, 50))[0], "recording": path.name}
        moments = [
            {"time": start + timedelta(seconds=s), "media_time": s} for s in (first_s, last_s)
        ]
        reason = "weak_evidence" if who == "undecided" else None
        ending = {"type": "departed", "duration": last_s - first_s, "reason": reason}
        events += [visit(person, camera, **about, **moments[0])] * (reason is None)
        events.append(visit(person, camera, **about, **moments[1], **ending))
    recording = imports.Imported(path, "stamp", str(path), camera, start.timestamp())
    imports.add(journal, recording, start.timestamp() + 60, events)
