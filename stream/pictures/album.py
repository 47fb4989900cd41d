"""Holds the pictures of recent visits in memory, and on the disk if the settings say so."""

import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from canthus.stream.journal import corrections, retention
from canthus.stream.journal.journal import Journal
from canthus.stream.pictures import on_disk
from canthus.stream.pictures.snapshots import Snapshot

Keeping = Literal["off", "memory", "enrolled", "all"]
"""The last two also write to the disk: the pictures of named visits, or those of all."""
DEFAULT_DAYS = 7.0
DAY_S = 86_400
MOST_BYTES, MOST_VISITS = 64_000_000, 10_000
"""In memory. Past either, the oldest go."""


class Link(NamedTuple):
    """Shows one visit's picture to whoever has it."""

    path: str
    """From the root of the console."""
    expires: datetime


@dataclass
class _Held:
    time_s: float
    person_id: str | None
    snapshots: Sequence[Snapshot]
    """Empty once its person is forgotten, which also bars the rest of that visit."""

    @property
    def size(self) -> int:
        return sum(len(snapshot.jpeg) for snapshot in self.snapshots)


class Album:
    """Any thread may use it."""

    def __init__(
        self, journal: Journal, keeping: Keeping = "memory", days: float = DEFAULT_DAYS
    ) -> None:
        self._journal, self._keeping, self._days = journal, keeping, days
        self._lock = threading.RLock()
        self._held: dict[str, _Held] = {}
        """By track, oldest first."""
        self._bytes, self._revision = 0, -1
        self._links: dict[str, tuple[str, float]] = {}
        """Each token's track and expiry, oldest first."""

    def keep(self, track: str, snapshots: Sequence[Snapshot], person_id: str | None) -> None:
        """In place of the visit's earlier ones. If the disk fails, they are still in memory."""
        if self._keeping == "off":
            return
        if correction := corrections.find(self._journal.database, track):
            person_id = correction.person_id
        with self._lock:
            before = self._held.get(track)
            if before and not before.snapshots:
                return
            if before and not correction:
                person_id = person_id or before.person_id
            self._hold(track, _Held(time.time(), person_id, snapshots))

    def assign(self, track: str, person_id: str | None) -> None:
        """The visit has turned out to be someone else's, and is to be forgotten with them."""
        with self._lock:
            on_disk.assign(self._journal, track, person_id, self._is_written(person_id))
            if (held := self._held.get(track)) and held.snapshots:
                self._hold(track, _Held(held.time_s, person_id, held.snapshots))

    def snapshots(self, track: str) -> Sequence[Snapshot]:
        """The best first."""
        with self._lock:
            self.tidy()
            if held := self._held.get(track):
                return held.snapshots
        return on_disk.read(self._journal, track, time.time() - self._disk_s())

    def jpeg(self, track: str) -> bytes | None:
        return next((snapshot.jpeg for snapshot in self.snapshots(track)), None)

    def link(self, track: str) -> Link | None:
        """It holds for a day, or until the picture goes or the service stops."""
        with self._lock:
            if not self.snapshots(track):
                return None
            given = (token for token, (its, _) in self._links.items() if its == track)
            token = next(given, None) or secrets.token_urlsafe(24)
            _, expires_s = self._links.setdefault(token, (track, time.time() + DAY_S))
            if len(self._links) > MOST_VISITS:
                del self._links[next(iter(self._links))]
        return Link(f"pictures/{token}.jpg", datetime.fromtimestamp(expires_s, UTC))

    def linked_jpeg(self, token: str) -> bytes | None:
        track, expires_s = self._links.get(token, ("", 0.0))
        return self.jpeg(track) if time.time() < expires_s else None

    def tidy(self) -> None:
        """Let go of what is in memory and too old, or of someone who has been forgotten."""
        with self._lock:
            now_s = time.time()
            oldest_s = now_s - min(DAY_S, self._disk_s())
            for track in [track for track, held in self._held.items() if held.time_s < oldest_s]:
                self._bytes -= self._held.pop(track).size
            self._links = {token: link for token, link in self._links.items() if link[1] > now_s}
            if self._revision != (revision := self._journal.store.revision()):
                self._follow_gallery(list(self._held.values()))
                self._revision = revision

    def prune(self) -> None:
        """Erase what is on the disk and too old."""
        on_disk.prune(self._journal, time.time() - self._disk_s())

    def _hold(self, track: str, held: _Held) -> None:
        self._bytes += held.size - (self._held[track].size if track in self._held else 0)
        self._held[track] = held
        while self._bytes > MOST_BYTES or len(self._held) > MOST_VISITS:
            self._bytes -= self._held.pop(next(iter(self._held))).size
        self._follow_gallery([held] if track in self._held else [])
        if held.snapshots and self._is_written(held.person_id):
            on_disk.write(self._journal, track, held.time_s, held.person_id, held.snapshots)

    def _follow_gallery(self, visits: list[_Held]) -> None:
        now = self._journal.store.present_ids({one.person_id for one in visits if one.person_id})
        for held in visits:
            if held.person_id in now:
                held.person_id = now[held.person_id]
            elif held.person_id:
                self._bytes -= held.size
                held.person_id, held.snapshots = None, ()

    def _is_written(self, person_id: str | None) -> bool:
        return self._keeping == "all" or (self._keeping == "enrolled" and person_id is not None)

    def _disk_s(self) -> float:
        """No picture outlives its events."""
        return min(self._days, retention.days(self._journal)) * DAY_S
