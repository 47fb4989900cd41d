"""Joining the pieces of a recording, without video. The seam is at 100 s."""

import pytest

from canthus.stream.archive.stitching import Stitcher
from canthus.stream.events import Event
from canthus.stream.processes.control import Seam

pytestmark = pytest.mark.quick

HERE, THERE = (100, 100, 50, 60), (400, 100, 50, 60)
TAIL = Seam(time_s=100)


def event(kind, track, at_s, name=None, box=HERE, duration=None):
    person = name and {"id": name, "name": name}
    where = {"camera": "c", "track": track, "media_time": at_s, "box": box}
    return Event(type=kind, person=person, duration=duration, **where)


def named(track, at_s, name, box=HERE):
    return event("identified", track, at_s, name, box)


def left(track, at_s, duration, name=None, box=HERE):
    return event("departed", track, at_s, name, box, duration)


def head(**boxes):
    return Seam(time_s=100, boxes=boxes)


def stitched(*pieces):
    stitcher = Stitcher()
    events = [e for n, piece in enumerate(pieces) for e in stitcher.join(piece, first=n == 0)]
    return [
        " ".join(str(x) for x in (e.type, e.track, e.person and e.person.name, e.duration) if x)
        for e in events
    ]


CASES = {
    "named in both": (
        [named("a", 91, "Ann"), TAIL, left("a", 99.9, 9.9, "Ann")],
        [named("b", 96, "Ann"), head(b=HERE), left("b", 104, 9, "Ann")],
        ["identified a Ann", "departed a Ann 14.0"],
    ),
    "named before, undecided after": (
        [named("a", 91, "Ann"), TAIL, left("a", 99.9, 9.9, "Ann")],
        [head(b=HERE), event("unknown", "b", 102), left("b", 104, 9)],
        ["identified a Ann", "departed a Ann 14.0"],
    ),
    "a hasty verdict at the end of the first piece is dropped": (
        [TAIL, event("unknown", "a", 99.9), left("a", 99.9, 0.9)],
        [head(b=HERE), named("b", 101, "Ann"), left("b", 104, 5, "Ann")],
        ["identified a Ann", "departed a Ann 5.0"],
    ),
    "a stranger": (
        [event("unknown", "a", 92), TAIL, left("a", 99.9, 9.9)],
        [event("unknown", "b", 97), head(b=HERE), left("b", 104, 9)],
        ["unknown a", "departed a 14.0"],
    ),
    "over before the seam": (
        [named("a", 96, "Ann"), left("a", 98, 3, "Ann"), TAIL],
        [named("b", 96, "Ann"), left("b", 98, 3, "Ann"), head()],
        ["identified a Ann", "departed a Ann 3.0"],
    ),
    "lingering in the later tracker only": (
        [named("a", 96, "Ann"), left("a", 99, 4, "Ann"), TAIL],
        [named("b", 96, "Ann"), head(b=HERE), left("b", 99, 4, "Ann")],
        ["identified a Ann", "departed a Ann 4.0"],
    ),
    "hidden at the seam": (
        [named("a", 96, "Ann"), TAIL, left("a", 99.5, 4.5, "Ann")],
        [named("b", 96, "Ann", THERE), head(), left("b", 103, 8, "Ann")],
        ["identified a Ann", "departed a Ann 8.0"],
    ),
    "missed by the later piece": (
        [named("a", 91, "Ann"), TAIL, left("a", 99.9, 9.9, "Ann")],
        [head()],
        ["identified a Ann", "departed a Ann 9.9"],
    ),
    "named in the last frame, and found only after the seam": (
        [named("a", 99.9, "Ann"), TAIL, left("a", 99.9, 0, "Ann")],
        [head(), named("b", 100.1, "Ann"), left("b", 104, 3.9, "Ann")],
        ["identified a Ann", "departed a Ann 4.1"],
    ),
    "a stranger who follows is not taken for them": (
        [named("a", 99.9, "Ann"), TAIL, left("a", 99.9, 0, "Ann")],
        [head(), event("unknown", "b", 101), left("b", 104, 3.9)],
        ["identified a Ann", "unknown b", "departed a Ann", "departed b 3.9"],
    ),
    "back again later": (
        [named("a", 91, "Ann"), TAIL, left("a", 99.9, 9.9, "Ann")],
        [head(), named("b", 110, "Ann"), left("b", 114, 4, "Ann")],
        ["identified a Ann", "departed a Ann 9.9", "identified b Ann", "departed b Ann 4.0"],
    ),
    "missed by the earlier piece": (
        [TAIL],
        [named("b", 99, "Ann"), head(b=HERE), left("b", 104, 6, "Ann")],
        ["identified b Ann", "departed b Ann 6.0"],
    ),
    "someone else in the same place": (
        [named("a", 91, "Ann"), TAIL, left("a", 99.9, 9.9, "Ann")],
        [head(b=HERE), named("b", 101, "Bo"), left("b", 104, 5, "Bo")],
        ["identified a Ann", "departed a Ann 9.9", "identified b Bo", "departed b Bo 5.0"],
    ),
    "the file breaks off in the overlap": (
        [named("a", 91, "Ann"), TAIL, left("a", 98, 8, "Ann")],
        [named("b", 96, "Ann"), left("b", 98, 3, "Ann")],
        ["identified a Ann", "departed a Ann 8.0"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_visit_at_a_cut_is_reported_once(case):
    earlier, later, expected = CASES[case]
    assert stitched(earlier, later) == expected


def test_two_who_cross_at_the_seam_keep_their_names():
    earlier = [named("a", 91, "Ann"), named("b", 92, "Bo"), TAIL]
    earlier += [left("a", 99.9, 9.9, "Ann"), left("b", 99.9, 8.9, "Bo")]
    later = [named("x", 96, "Bo"), named("y", 97, "Ann"), head(x=HERE, y=(110, 100, 50, 60))]
    later += [left("x", 102, 7, "Bo"), left("y", 103, 8, "Ann")]
    assert stitched(earlier, later)[2:] == ["departed b Bo 11.0", "departed a Ann 13.0"]


def test_a_visit_may_span_a_whole_piece():
    pieces = (
        [named("a", 91, "Ann"), TAIL, left("a", 99.9, 9.9, "Ann")],
        [head(b=HERE), Seam(time_s=200), left("b", 199.9, 104.9)],
        [named("c", 196, "Ann"), Seam(time_s=200, boxes={"c": HERE}), left("c", 210, 15, "Ann")],
    )
    assert stitched(*pieces) == ["identified a Ann", "departed a Ann 120.0"]
