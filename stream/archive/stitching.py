"""Joins the events of a recording's pieces, so that a visit across a cut is reported once.

Two neighbouring pieces both watch the few seconds before their seam. The earlier speaks for all
that ended by then. A face in view at the seam has a track in each, and they are made one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from canthus.stream.events import Event, EventType, liveness_of
from canthus.stream.processes.control import Box, Seam

SAME_FACE_OVERLAP = 0.3
LATE_S = 3.0
"""How long after a face was last seen the later piece may still take up its visit."""

type Visits = dict[str | None, list[Event]]
"""Events by track."""


class Stitcher:
    """Give it one recording's pieces in order."""

    def __init__(self) -> None:
        self._said: dict[str | None, EventType] = {}
        """The verdict so far on each open visit."""
        self._cut_short: Visits = defaultdict(list)
        """What the last piece said only because its video ran out. Each ends in `departed`."""
        self._continues: Visits = {}
        """Those, by the track of this piece that carries each on."""
        self._unclaimed: Visits = {}
        """Those that no track carried on at the seam."""

    def join(self, items: Iterable[Event | Seam], *, first: bool) -> Iterator[Event]:
        for event in self._join(iter(items), first):
            if event.type is EventType.DEPARTED:
                self._said.pop(event.track, None)
            else:
                self._said[event.track] = event.type
            yield event

    def _join(self, items: Iterator[Event | Seam], first: bool) -> Iterator[Event]:
        unproven: Visits = {}
        seam_s = float("-inf")
        if not first:
            unproven, seam = _lead_in(items)
            seam_s = seam.time_s
            yield from self._hand_over(unproven, seam.boxes)
        past_tail = False
        for item in items:
            if isinstance(item, Seam):
                past_tail = True
                continue
            # A face that left before the seam can linger in this piece's tracker alone.
            if (item.media_time or 0) < seam_s and item.track not in self._continues:
                unproven.setdefault(item.track, []).append(item)
                continue
            yield from self._claim(item)
            for own in (*unproven.pop(item.track, ()), item):
                for event in self._continued(own):
                    if past_tail and event.type is not EventType.IDENTIFIED:
                        self._cut_short[event.track].append(event)
                    else:
                        yield event
        # These are left if their tracks were too slight to have an ending of their own.
        for visits in (self._unclaimed, self._continues):
            while visits:
                yield from visits.popitem()[1]

    def _hand_over(self, lead_in: Visits, boxes: dict[str, Box]) -> Iterator[Event]:
        earlier, self._cut_short = self._cut_short, defaultdict(list)
        pairs = []
        for old, (*_, ending) in earlier.items():
            for new in dict.fromkeys([*boxes, *lead_in]):
                verdict = lead_in[new][-1] if new in lead_in else None
                box = boxes.get(str(new)) or (verdict.box if verdict else None)
                overlap = _overlap(ending.box, box)
                if verdict and verdict.person and ending.person:  # faces may be crossing
                    pairs += [(1 + overlap, old, new)] * (verdict.person == ending.person)
                elif overlap >= SAME_FACE_OVERLAP:
                    pairs.append((overlap, old, new))
        for _, old, new in sorted(pairs, key=lambda pair: -pair[0]):
            if old in earlier and new not in self._continues:
                self._continues[new] = earlier.pop(old)
        self._unclaimed = earlier
        for new in list(self._continues):
            for event in lead_in.pop(new, ()):
                yield from self._continued(event)

    def _claim(self, event: Event) -> Iterator[Event]:
        """A face that came just before the seam may get its track in this piece just after it."""
        for old, (*_, ending) in list(self._unclaimed.items()):
            if (event.media_time or 0) > (ending.media_time or 0) + LATE_S:
                yield from self._unclaimed.pop(old)
            elif event.track not in self._continues and event.track not in self._said:
                near = _overlap(ending.box, event.box) >= SAME_FACE_OVERLAP
                if event.person == ending.person if ending.person else near:
                    self._continues[event.track] = self._unclaimed.pop(old)

    def _continued(self, event: Event) -> Iterator[Event]:
        """The event as part of the visit that its track carries on, if it says anything new."""
        if event.track not in self._continues:
            yield event
            return
        ending = self._continues[event.track][-1]
        said = self._said.get(ending.track)
        if event.person and ending.person and event.person != ending.person:
            yield from (*self._continues.pop(event.track), event)  # someone else after all
        elif event.type is EventType.DEPARTED:
            del self._continues[event.track]
            yield _merged(ending, event, verdict=ending if said and not event.person else event)
        elif said not in (event.type, EventType.IDENTIFIED):
            yield event.model_copy(update={"track": ending.track})


def _lead_in(items: Iterator[Event | Seam]) -> tuple[Visits, Seam]:
    """Read up to the seam, and keep what was said of the visits that are still open there."""
    visits: Visits = {}
    for item in items:
        if isinstance(item, Seam):
            return visits, item
        if item.type is EventType.DEPARTED:
            visits.pop(item.track, None)
        else:
            visits.setdefault(item.track, []).append(item)
    return {}, Seam(time_s=float("inf"))  # the video broke off


def _merged(earlier: Event, later: Event, verdict: Event) -> Event:
    """One `departed` for both parts of a visit."""
    began_s = (earlier.media_time or 0) - (earlier.duration or 0)
    last = max(later, earlier, key=lambda event: event.media_time or 0)
    where = {"time": last.time, "media_time": last.media_time, "box": last.box}
    duration = round((last.media_time or 0) - began_s, 3)
    whole = {"track": earlier.track, "duration": duration, "live": liveness_of([earlier, later])}
    return verdict.model_copy(update=whole | where)


def _overlap(a: Box | None, b: Box | None) -> float:
    """Intersection over union."""
    if not (a and b):
        return 0.0
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    shared = max(width, 0) * max(height, 0)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared or 1)
