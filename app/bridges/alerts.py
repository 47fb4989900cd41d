"""Which events are worth a notification: news of someone who has only just come."""

import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from canthus.stream.attention import LONGEST_PAUSE_S
from canthus.stream.events import Event, EventPerson, EventType
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.notices import Notice

FRESH_S = 30.0
"""What an outage has held up for longer is history, and rings no bell."""
RESUME_S = 10.0
"""Whoever is in view when a camera comes up has a verdict or a notice well within this."""
OUTAGE_S = 120.0
"""A restart takes less. After a longer break, someone at the door is news again."""
_REMEMBERED = 1000
"""Alerts for `quiet_s` to look back on, and notices that may wait for the broker."""
_IN_VIEW_S = LONGEST_PAUSE_S + 2
"""A visit that a stop cuts short ends at its last look, which is at most this long before."""
_LOOKED_BACK = 100
"""Events of one camera: enough for a crowd to have left and come back."""

type _Kind = Literal["arrival", "stranger", "undecided"]


class Alert(BaseModel):
    event_type: _Kind
    camera: str
    track: str
    time: AwareDatetime
    person: EventPerson | None
    live: bool | None = None
    """As its event has it."""
    quiet_s: float | None
    """Since the last alert of this type, person and camera, if there was one."""
    picture: str | None = None
    picture_topic: str | None = None
    """Where the picture was sent, if pictures are."""


class Alerts:
    """For the relay's thread, but for `hear`."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._stale_seq = journal.last_seq()
        """Events up to this one are old. Their own times will not do: a worker's clock set them."""
        self._marks: deque[tuple[float, int]] = deque()
        """When the journal was seen to have reached each number."""
        self._undecided: deque[tuple[float, Notice]] = deque(maxlen=_REMEMBERED)
        self._raised: deque[tuple[float, Alert]] = deque(maxlen=_REMEMBERED)
        self._there_at_start: deque[str | None] = deque(maxlen=_REMEMBERED)
        """Tracks that were in view as their camera came up. A verdict may come much later."""

    def hear(self, notice: Notice) -> None:
        if notice.kind == "undecided":
            self._undecided.append((time.monotonic(), notice))

    def age(self) -> None:
        """Call it often, also while nothing can be delivered."""
        self._marks.append((now_s := time.monotonic(), self._journal.last_seq()))
        while self._marks[0][0] < now_s - FRESH_S:
            self._stale_seq = self._marks.popleft()[1]

    def of(self, event: Event) -> Alert | None:
        """A corrected verdict is the word of someone who has seen the visit already."""
        is_verdict = event.type in (EventType.IDENTIFIED, EventType.UNKNOWN)
        if not is_verdict or event.corrected or event.seq <= self._stale_seq:
            return None
        return self._raise("arrival" if event.person else "stranger", event)

    def of_the_undecided(self) -> Iterator[Alert]:
        """Only of those who are still there, and still without a verdict."""
        while self._undecided:
            heard_s, notice = self._undecided.popleft()
            is_news = time.monotonic() < heard_s + FRESH_S and not self._journal.visit(notice.track)
            if is_news and (alert := self._raise("undecided", notice)):
                yield alert

    def _raise(self, kind: _Kind, news: Event | Notice) -> Alert | None:
        if not news.track or self._was_there_before(kind, news):
            return None
        alert = Alert(
            event_type=kind,
            camera=news.camera,
            track=news.track,
            time=news.time or datetime.now(UTC),
            person=news.person,
            live=news.live if isinstance(news, Event) else None,
            quiet_s=self._quiet_s(kind, news),
        )
        self._raised.append((time.monotonic(), alert))
        return alert

    def _quiet_s(self, kind: _Kind, news: Event | Notice) -> float | None:
        """A visit counts as what it last was, so a resident never mutes the stranger behind."""
        passed = {news.track}
        for raised_s, alert in reversed(self._raised):
            is_alike = (alert.event_type, alert.camera) == (kind, news.camera)
            if is_alike and alert.track not in passed and _id(alert.person) == _id(news.person):
                return round(time.monotonic() - raised_s, 1)
            if alert.person:
                passed.add(alert.track)
        return None

    def _was_there_before(self, kind: _Kind, news: Event | Notice) -> bool:
        """A restart ends the visits in view, and new ones begin when the camera is back."""
        journal, camera = self._journal, [news.camera]
        ups = journal.latest(limit=1, filters=Filters(camera, types=[EventType.CAMERA_UP]))
        if ups and _seconds(ups[0], news) <= RESUME_S:
            self._there_at_start.append(news.track)
        if news.track not in self._there_at_start:
            return False
        down = None
        for earlier in journal.latest(limit=_LOOKED_BACK, filters=Filters(camera)):
            if earlier.type is EventType.CAMERA_DOWN:
                down = earlier
            elif earlier.type is EventType.DEPARTED and _could_be(earlier, kind, news):
                was_cut_short = down is not None and _seconds(earlier, down) <= _IN_VIEW_S
                return was_cut_short and _seconds(earlier, news) < OUTAGE_S
        return False


def _could_be(departure: Event, kind: _Kind, news: Event | Notice) -> bool:
    """The undecided may be anyone. Their verdict, when it comes, is judged on its own."""
    is_alike = _id(departure.person) == _id(news.person) and not departure.reason
    return kind == "undecided" or is_alike


def _id(person: EventPerson | None) -> str | None:
    return person.id if person else None


def _seconds(earlier: Event, later: Event | Notice) -> float:
    return (later.time - earlier.time).total_seconds() if earlier.time and later.time else 0.0
