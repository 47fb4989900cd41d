"""The gallery's tables, as migrations. A released one is never edited: add the next.

Times are seconds since 1970, and `arrays` are blobs.py's.
"""

import sqlite3

from canthus.gallery.store.blobs import unpack
from canthus.gallery.store.database import Migration
from canthus.models.face.sides import sides_of

_OWNER = "person TEXT NOT NULL REFERENCES people ON DELETE CASCADE"

_FORMAT_1 = (
    """CREATE TABLE people (
        id TEXT PRIMARY KEY, revision INTEGER NOT NULL, enrolled_at REAL NOT NULL, expires REAL)""",
    "CREATE INDEX people_by_expiry ON people (expires) WHERE expires IS NOT NULL",
    # All the text about a person is in this one small table, so that erasure can write it afresh.
    """CREATE TABLE names (
        person TEXT PRIMARY KEY, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE, consent TEXT)""",
    f"""CREATE TABLE views (
        id TEXT PRIMARY KEY, {_OWNER}, digest TEXT NOT NULL, kind TEXT NOT NULL,
        arrays BLOB NOT NULL)""",
    "CREATE INDEX views_by_person ON views (person)",
    f"""CREATE TABLE scans (
        id TEXT PRIMARY KEY, {_OWNER}, digest TEXT NOT NULL, arrays BLOB NOT NULL)""",
    "CREATE INDEX scans_by_person ON scans (person)",
    f"""CREATE TABLE lookalikes (
        id TEXT PRIMARY KEY, {_OWNER}, key TEXT NOT NULL, added_at REAL NOT NULL,
        arrays BLOB NOT NULL)""",
    "CREATE TABLE settings (key TEXT PRIMARY KEY, arrays BLOB NOT NULL)",
    # Templates and caches are derived from the above, and are rebuilt when missing.
    f"""CREATE TABLE templates (
        {_OWNER}, key TEXT NOT NULL, arrays BLOB NOT NULL, PRIMARY KEY (person, key))""",
    "CREATE TABLE caches (key TEXT PRIMARY KEY, arrays BLOB NOT NULL)",
    """CREATE TABLE changes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, action TEXT NOT NULL,
        person TEXT)""",
    # Ids that may never come back. `erased` is set once no trace is left in any file.
    "CREATE TABLE forgotten (id TEXT PRIMARY KEY, erased INTEGER NOT NULL DEFAULT 0)",
    "CREATE INDEX forgotten_unfinished ON forgotten (id) WHERE NOT erased",
)
# A template was one vector for all poses, under one key for all channels.
_TEMPLATES_BY_CHANNEL = ("DELETE FROM templates", "DELETE FROM caches")


def _tell_sides(connection: sqlite3.Connection) -> None:
    """From each view's points. A scan of this format can be rendered as far as a half turn."""
    for id, kind in connection.execute("SELECT id, kind FROM views").fetchall():
        from canthus.models.face.pose import Face  # a new gallery does not wait for NumPy

        (blob,) = connection.execute("SELECT arrays FROM views WHERE id = ?", [id]).fetchone()
        sides = sides_of(Face(unpack(blob)["points_px"]).yaw_deg)
        words = "front left right" if kind == "texture" else " ".join(sides)
        connection.execute("UPDATE views SET sides = ? WHERE id = ?", [words, id])


_SIDES: Migration = (
    "ALTER TABLE views ADD COLUMN sides TEXT NOT NULL DEFAULT ''",
    _tell_sides,
    # Only a video gave several views with one digest.
    """UPDATE views SET kind = 'frame' WHERE kind = 'photo' AND (person, digest) IN
        (SELECT person, digest FROM views GROUP BY person, digest HAVING count(*) > 1)""",
    # `sides` lies behind the picture, so listing people reads it from the index.
    "DROP INDEX views_by_person",
    "CREATE INDEX views_by_person ON views (person, sides)",
)

_FACTS = (
    "CREATE TABLE facts (key TEXT PRIMARY KEY, value NOT NULL)",
    # The id tells a gallery's own backups from another's. One that has a history takes it from
    # its first change, so that the backups that were made before this format get the same one.
    """INSERT INTO facts (key, value) VALUES ('gallery', coalesce(
        (SELECT printf('%.6f %s', time, person) FROM changes ORDER BY seq LIMIT 1),
        hex(randomblob(16))))""",
)

# Someone who was merged into another is also in `forgotten`. Their heir has their visits.
_MERGES = ("CREATE TABLE merged (id TEXT PRIMARY KEY, heir TEXT NOT NULL)",)

MIGRATIONS = (_FORMAT_1, _TEMPLATES_BY_CHANNEL, _SIDES, _FACTS, _MERGES)
