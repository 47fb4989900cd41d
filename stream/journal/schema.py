"""The journal's tables, as migrations. A released one is never edited: add the next."""

import math
import sqlite3

from canthus.gallery.store.database import Migration, set_fact
from canthus.stream.events import Event, EventType

# A redacted event keeps its number and its id. Where and when it happened go with the person.
LATER_FIELDS = ("corrected", "live", "recording")
"""Those that events have gained since format 1, which a stored body may lack."""
_BLANK = Event(id="", type=EventType.REDACTED, camera="").model_dump_json(exclude={*LATER_FIELDS})
REDACT = f"""UPDATE events SET time = NULL, type = 'redacted', camera = '', person = NULL,
    body = json_set('{_BLANK}', '$.id', json_extract(body, '$.id'))"""
_FORMAT_1 = (
    # `body` is the event's JSON with `seq` and `person` blank. The other columns are for search.
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, type TEXT NOT NULL,
        camera TEXT NOT NULL, person TEXT, body TEXT NOT NULL)""",
    "CREATE INDEX events_by_time ON events (time)",
    "CREATE INDEX events_by_type ON events (type)",
    "CREATE INDEX events_by_camera ON events (camera)",
    "CREATE INDEX events_by_person ON events (person) WHERE person IS NOT NULL",
    "CREATE TABLE open_visits (track TEXT PRIMARY KEY, seq INTEGER NOT NULL)",
    "CREATE TABLE positions (subscriber TEXT PRIMARY KEY, seq INTEGER NOT NULL)",
    # Erasure only has to put an id here, and needs to know nothing about events.
    "CREATE TABLE forgotten (id TEXT PRIMARY KEY)",
    f"CREATE TRIGGER redact AFTER INSERT ON forgotten BEGIN {REDACT} WHERE person = NEW.id; END",
)

_FORMAT_1_SPAN_S = 31 * 86_400
"""The most that a journal in format 1 spans under the default retention, with a day to spare."""


def _note_the_past(connection: sqlite3.Connection) -> None:
    """Format 1 did not say how long its events are kept, so it is read from those that it holds."""
    if connection.execute("PRAGMA user_version").fetchone() == (0,):
        return
    set_fact(connection, "file", "format 1")
    at = "SELECT time FROM events WHERE time NOT NULL ORDER BY seq"
    (span_s,) = connection.execute(f"SELECT ({at} DESC LIMIT 1) - ({at} LIMIT 1)").fetchone()
    if span_s and span_s > _FORMAT_1_SPAN_S:
        set_fact(connection, "retention_days", math.inf)
    query = (
        "SELECT coalesce((SELECT min(seq) - 1 FROM events), (SELECT seq FROM sqlite_sequence), 0)"
    )
    set_fact(connection, "pruned", connection.execute(query).fetchone()[0])


_CONTINUITY: Migration = (
    # The keys are those of continuity.py and retention.py.
    "CREATE TABLE facts (key TEXT PRIMARY KEY, value NOT NULL)",
    "INSERT INTO facts (key, value) VALUES ('file', hex(randomblob(16))), ('pruned', 0)",
    # The numbers after which the next may be missing, having been lost with a damaged journal.
    "CREATE TABLE breaks (seq INTEGER PRIMARY KEY)",
    _note_the_past,
)

OF_TRACK = "json_extract(body, '$.track')"
_VISITS = (
    f"CREATE INDEX events_by_track ON events ({OF_TRACK})",
    """CREATE INDEX visits_by_arrival ON events
        (time - json_extract(body, '$.duration'), seq, person, camera) WHERE type = 'departed'""",
    # `face` is the rest of a snapshot, as JSON.
    """CREATE TABLE pictures (
        track TEXT NOT NULL, time REAL NOT NULL, person TEXT, face TEXT NOT NULL,
        jpeg BLOB NOT NULL)""",
    "CREATE INDEX pictures_by_track ON pictures (track)",
    "CREATE INDEX pictures_by_time ON pictures (time)",
    """CREATE TABLE corrections (
        track TEXT PRIMARY KEY, time REAL NOT NULL, person TEXT, views TEXT NOT NULL,
        lookalike TEXT, enrolled INTEGER NOT NULL)""",
    # The events of corrected visits, as Canthus said them.
    """CREATE TABLE originals (
        seq INTEGER PRIMARY KEY, track TEXT NOT NULL REFERENCES corrections ON DELETE CASCADE,
        type TEXT NOT NULL, person TEXT, body TEXT NOT NULL)""",
    "CREATE INDEX originals_by_track ON originals (track)",
    """CREATE TRIGGER erase_visits AFTER INSERT ON forgotten BEGIN
        DELETE FROM pictures WHERE person = NEW.id;
        DELETE FROM corrections WHERE person = NEW.id; END""",
    # As with `forgotten`, a merge only has to put two ids here.
    "CREATE TABLE merged (id TEXT PRIMARY KEY, heir TEXT NOT NULL)",
    """CREATE TRIGGER follow_merge AFTER INSERT ON merged BEGIN
        UPDATE events SET person = NEW.heir WHERE person = NEW.id;
        UPDATE originals SET person = NEW.heir WHERE person = NEW.id;
        UPDATE pictures SET person = NEW.heir WHERE person = NEW.id;
        UPDATE corrections SET person = NEW.heir, enrolled = 0 WHERE person = NEW.id; END""",
)

IS_DECIDED = "json_extract(CAST(events AS TEXT), '$[#-1].reason') IS NULL"
# imports.py tells what these hold. Times are in seconds since 1970.
_IMPORTS = (
    """CREATE TABLE recordings (
        id TEXT PRIMARY KEY, path BLOB NOT NULL, stamp TEXT NOT NULL, content TEXT NOT NULL,
        camera TEXT NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, imported_s REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'held')""",
    "CREATE INDEX recordings_by_path ON recordings (path)",
    "CREATE INDEX recordings_by_content ON recordings (content, start_s)",
    "CREATE INDEX recordings_by_start ON recordings (camera, start_s)",
    "CREATE INDEX recordings_by_length ON recordings (end_s - start_s)",
    "CREATE INDEX recordings_by_age ON recordings (imported_s) WHERE state = 'held'",
    # `visit` is the track of the visit's first part, and `events` a JSON list.
    """CREATE TABLE visit_parts (
        track TEXT PRIMARY KEY, recording TEXT NOT NULL, visit TEXT NOT NULL,
        arrived_s REAL NOT NULL, left_s REAL NOT NULL, person TEXT, events BLOB NOT NULL)""",
    "CREATE INDEX parts_by_recording ON visit_parts (recording)",
    "CREATE INDEX parts_by_arrival ON visit_parts (visit, arrived_s)",
    "CREATE INDEX parts_by_leaving ON visit_parts (visit, left_s)",
    f"CREATE INDEX decided_parts ON visit_parts (visit, arrived_s) WHERE {IS_DECIDED}",
    "CREATE INDEX parts_by_person ON visit_parts (person) WHERE person IS NOT NULL",
    # As `events`, but `seq` only settles ties and is never shown.
    """CREATE TABLE imported_events (
        seq INTEGER PRIMARY KEY, time REAL NOT NULL, type TEXT NOT NULL, camera TEXT NOT NULL,
        person TEXT, visit TEXT NOT NULL, body TEXT NOT NULL)""",
    "CREATE INDEX imported_by_time ON imported_events (time)",
    "CREATE INDEX imported_by_camera ON imported_events (camera, time)",
    "CREATE INDEX imported_by_person ON imported_events (person, time)",
    "CREATE INDEX imported_by_visit ON imported_events (visit)",
    """CREATE INDEX imported_by_arrival ON imported_events
        (time - json_extract(body, '$.duration'), seq, person, camera) WHERE type = 'departed'""",
    "INSERT INTO facts (key, value) VALUES ('imports', 0)",
    # They have no numbers to keep, so the whole visit goes.
    """CREATE TRIGGER erase_imported AFTER INSERT ON forgotten BEGIN
        DELETE FROM imported_events WHERE visit IN (
            SELECT visit FROM visit_parts WHERE person = NEW.id);
        DELETE FROM visit_parts WHERE visit IN (
            SELECT visit FROM visit_parts WHERE person = NEW.id); END""",
    """CREATE TRIGGER merge_imported AFTER INSERT ON merged BEGIN
        UPDATE visit_parts SET person = NEW.heir WHERE person = NEW.id;
        UPDATE imported_events SET person = NEW.heir WHERE person = NEW.id; END""",
)

MIGRATIONS = (_FORMAT_1, _CONTINUITY, _VISITS, _IMPORTS)
