"""Makes one visit of what neighbouring or overlapping recordings of a camera saw of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from canthus.stream.events import Event, EventType, liveness_of

LONGEST_UNSEEN_S = 2.0
"""As long as the tracker waits for a face that was on the move."""
LONGEST_BREAK_S = 5.0
"""What a recorder loses between two files, or repeats, with the rounding of their names."""
REACH_S = LONGEST_UNSEEN_S + LONGEST_BREAK_S
_IN_VIEW_S = 0.6
"""A face that is in view is seen this often. With longer, the next in a queue takes its place."""
_SAME_MOMENT_S = 1.5
"""How far two recordings of one visit may differ on when it began and ended."""
_WIDTHS_A_SECOND = 2.0
"""How fast a face that comes towards a camera moves across its picture, in its own widths."""
_STRANGER = ""


@dataclass(frozen=True, eq=False)
class Part:
    """A visit as one recording shows it. Its times are in seconds since 1970."""

    events: Sequence[Event]
    """They hold no person, and the last is `departed`."""
    track: str
    recording_id: str
    recording_start_s: float
    recording_end_s: float
    arrived_s: float
    left_s: float
    person_id: str | None

    @property
    def verdict(self) -> str | None:
        """Whose it is: a person's id, `_STRANGER`, or None if undecided."""
        return self.person_id or (None if self.events[-1].reason else _STRANGER)


def joined(parts: Sequence[Part], settled: Sequence[Sequence[Part]] = ()) -> list[list[Part]]:
    """One camera's parts, by visit and in the order of arrival.

    Each of `settled` holds more parts, which are known to be of one visit.
    """
    visit_of = {part: [part] for part in parts}
    for group in map(list, settled):
        visit_of |= dict.fromkeys(group, group)
    for _, one, other in sorted(_links(list(visit_of)), key=lambda link: link[0]):
        small, large = sorted((visit_of[one], visit_of[other]), key=len)
        if small is not large and _may_be_one(small, large):
            large += small
            visit_of.update(dict.fromkeys(small, large))
    visits = {id(visit): visit for visit in visit_of.values()}.values()
    return [sorted(visit, key=lambda part: (part.arrived_s, part.track)) for visit in visits]


def events_of(visit: Sequence[Part]) -> Iterator[tuple[Event, str | None]]:
    """The events that one unbroken recording would have given, each with its person's id."""
    first, last = visit[0], max(visit, key=lambda part: part.left_s)
    said: set[EventType] = set()
    for part in visit:
        for event in part.events[:-1]:
            if not said & {event.type, EventType.IDENTIFIED}:
                said.add(event.type)
                person_id = part.person_id if event.type is EventType.IDENTIFIED else None
                yield event.model_copy(update={"track": first.track}), person_id
    decided = next((part for part in visit if part.verdict is not None), last)
    ending = {name: getattr(last.events[-1], name) for name in ("time", "media_time", "box")}
    ending |= {"recording": last.events[-1].recording, "track": first.track}
    ending["duration"] = round(last.left_s - first.arrived_s, 3)
    ending["live"] = liveness_of(part.events[-1] for part in visit)
    yield decided.events[-1].model_copy(update=ending), decided.person_id


def _links(parts: Sequence[Part]) -> Iterator[tuple[float, Part, Part]]:
    """Pairs that may be one visit, with a cost that is lower the surer it is."""
    recent: list[Part] = []
    for later in sorted(parts, key=lambda part: (part.arrived_s, part.track)):
        recent = [part for part in recent if later.arrived_s <= part.left_s + REACH_S]
        for earlier in recent:
            if earlier.recording_id != later.recording_id and (cost := _cost(earlier, later)) <= 1:
                yield cost, earlier, later
        recent.append(later)


def _cost(earlier: Part, later: Part) -> float:
    """Above 1, they are two visits."""
    break_s = later.recording_start_s - earlier.recording_end_s
    unseen_s = later.arrived_s - earlier.left_s - max(break_s, 0)
    if break_s > LONGEST_BREAK_S or unseen_s > LONGEST_UNSEEN_S:
        return math.inf
    if earlier.person_id and earlier.person_id == later.person_id:
        return -1.0
    return min(_cost_across_cut(earlier, later), _cost_as_repeat(earlier, later))


def _cost_as_repeat(one: Part, other: Part) -> float:
    """The same footage may be there in two sizes, so only the times in it are compared."""
    start_s = max(one.recording_start_s, other.recording_start_s)
    end_s = min(one.recording_end_s, other.recording_end_s)
    arrivals_s = [max(part.arrived_s, start_s) for part in (one, other)]
    leavings_s = [min(part.left_s, end_s) for part in (one, other)]
    if end_s - start_s <= _SAME_MOMENT_S or max(arrivals_s) > min(leavings_s):
        return math.inf
    apart_s = max(abs(first - second) for first, second in (arrivals_s, leavings_s))
    return apart_s / _SAME_MOMENT_S


def _cost_across_cut(earlier: Part, later: Part) -> float:
    """With no name to go by, the face must be in view on both sides, in about the same place."""
    edges_s = earlier.recording_end_s - earlier.left_s, later.arrived_s - later.recording_start_s
    if max(edges_s) > _IN_VIEW_S:
        return math.inf
    before, after = earlier.events[-1], later.events[0]
    if not (before.box and after.box and before.time and after.time):
        return math.inf
    centres = [(x + w / 2, y + h / 2) for x, y, w, h in (before.box, after.box)]
    widths = 1 + _WIDTHS_A_SECOND * abs((after.time - before.time).total_seconds())
    return math.dist(*centres) / (widths * max(before.box[2], after.box[2], 1))


def _may_be_one(some: list[Part], others: list[Part]) -> bool:
    """A stranger's part never takes a name, nor do two faces of one picture become one."""
    verdicts = [next((p.verdict for p in v if p.verdict is not None), None) for v in (some, others)]
    if None not in verdicts and verdicts[0] != verdicts[1]:
        return False
    recordings = {part.recording_id for part in some}
    return all(verdicts) or not any(part.recording_id in recordings for part in others)
