"""Keeps `imported_events` in step with `visit_parts`, as recordings come and go.

Someone at a desk makes one visit of thousands of files. So a new recording is joined to what lies
near it, and of the rest of such a visit only the few parts are read that its events come from.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from canthus.gallery.store.database import insert
from canthus.stream.events import Event
from canthus.stream.journal.joining import REACH_S, Part, events_of, joined
from canthus.stream.journal.schema import IS_DECIDED

EVENTS = TypeAdapter(list[Event])
AMONG = "IN (SELECT value FROM json_each(?))"
_EDGE_PARTS = 4
"""Of a stretch, those that may meet what follows: a main and a sub stream's, of two files each."""


class _Stretch(NamedTuple):
    """The parts of a visit that lie wholly to one side of a change, and so stay together."""

    visit: str
    where: str
    """An SQL condition on a part, with `time_s` as its parameter."""
    time_s: float

    def tracks(self, connection: sqlite3.Connection, rest: str = "") -> list[str]:
        query = f"SELECT track FROM main.visit_parts WHERE visit = ? AND {self.where} {rest}"
        return [track for (track,) in connection.execute(query, [self.visit, self.time_s])]

    def telling_tracks(self, connection: sqlite3.Connection) -> set[str]:
        """Those at its two ends, and the first with a verdict."""
        rests = [f"ORDER BY {by} LIMIT {_EDGE_PARTS}" for by in ("arrived_s", "left_s DESC")]
        rests.append(f"AND {IS_DECIDED} ORDER BY arrived_s LIMIT 1")
        return {track for rest in rests for track in self.tracks(connection, rest)}


def parts_near(connection: sqlite3.Connection, recording_id: str) -> dict[str, str]:
    """The tracks of a recording's parts and of those that they may join, each with its visit."""
    query = """SELECT track, visit FROM main.recordings AS own
        CROSS JOIN main.recordings AS near INDEXED BY recordings_by_start
        CROSS JOIN main.visit_parts ON recording = near.id
        WHERE own.id = ?1 AND near.camera = own.camera
        AND near.start_s BETWEEN own.start_s - ?2 - (
            SELECT max(end_s - start_s) FROM main.recordings) AND own.end_s + ?2
        AND near.end_s >= own.start_s - ?2
        AND left_s >= own.start_s - ?2 AND arrived_s <= own.end_s + ?2"""
    return dict(connection.execute(query, [recording_id, REACH_S]))


def rejoin(connection: sqlite3.Connection, visits: Collection[str]) -> None:
    """Make these visits' events anew from all their parts."""
    by_camera = _read(connection, "visit", visits)
    _replace(connection, visits, [one for parts in by_camera.values() for one in joined(parts)])


def rejoin_around(
    connection: sqlite3.Connection, recording_ids: Sequence[str], bereft: Collection[str]
) -> None:
    """The first recording has come in place of any others, whose parts the `bereft` visits had."""
    query = f"""SELECT min(start_s), max(start_s), max(end_s), count(DISTINCT camera)
        FROM main.recordings WHERE id {AMONG}"""
    row = connection.execute(query, [json.dumps(recording_ids)]).fetchone()
    start_s, last_start_s, end_s, cameras = row
    near = {t: visit for id in recording_ids for t, visit in parts_near(connection, id).items()}
    visits = {*near.values(), *bereft}
    if cameras > 1 or start_s != last_start_s:  # its camera or its time was mended
        rejoin(connection, visits)
        return
    sides = {"left_s < ?": start_s - REACH_S, "arrived_s > ?": end_s + REACH_S}
    stretches = [_Stretch(visit, *side) for visit in sorted(visits) for side in sides.items()]
    telling = {stretch: stretch.telling_tracks(connection) for stretch in stretches}
    read = _read(connection, "track", set(near).union(*telling.values()))
    parts = {part.track: part for own in read.values() for part in own}
    settled = [[parts[track] for track in sorted(tracks)] for tracks in telling.values()]
    anew = joined([parts[track] for track in near], settled)
    visit_of = {part.track: visit[0].track for visit in anew for part in visit}
    moved = [
        (visit_of[min(tracks)], track)
        for stretch, tracks in telling.items()
        if tracks and visit_of[min(tracks)] != stretch.visit
        for track in stretch.tracks(connection)
    ]
    _move(connection, moved)
    _replace(connection, visits, anew)


def _read(
    connection: sqlite3.Connection, column: str, values: Collection[str]
) -> dict[str, list[Part]]:
    """The parts whose `column` has one of the values, by camera."""
    query = f"""SELECT camera, events, track, id, start_s, end_s, arrived_s, left_s, person
        FROM main.visit_parts CROSS JOIN main.recordings ON id = recording WHERE {column} {AMONG}"""
    by_camera = defaultdict[str, list[Part]](list)
    for camera, events, *columns in connection.execute(query, [json.dumps(list(values))]):
        by_camera[camera].append(Part(EVENTS.validate_json(events), *columns))
    return by_camera


def _move(connection: sqlite3.Connection, visits_and_tracks: Iterable[tuple[str, str]]) -> None:
    query = "UPDATE main.visit_parts SET visit = ?1 WHERE track = ?2 AND visit != ?1"
    connection.executemany(query, visits_and_tracks)


def _replace(
    connection: sqlite3.Connection, old: Collection[str], anew: Iterable[Sequence[Part]]
) -> None:
    query = f"DELETE FROM main.imported_events WHERE visit {AMONG}"
    connection.execute(query, [json.dumps(list(old))])
    for visit in anew:
        _move(connection, [(visit[0].track, part.track) for part in visit])
        for event, person_id in events_of(visit):
            assert event.time
            columns = {"time": event.time.timestamp(), "type": event.type, "camera": event.camera}
            columns |= {"person": person_id, "visit": event.track}
            insert(connection, "main.imported_events", **columns, body=event.model_dump_json())
    connection.execute("UPDATE main.facts SET value = value + 1 WHERE key = 'imports'")
