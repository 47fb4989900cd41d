"""A visit's states and hand-overs, by tables. A fake tally knows each face by a number."""

from types import SimpleNamespace

import numpy as np
import pytest

from canthus.gallery.match.verdict import Candidate, Comparison
from canthus.models.errors import Reason
from canthus.models.scoring.decision import Standing
from canthus.models.scoring.evidence import Doubt
from canthus.stream.camera_visits import MOST_VISITS, Visits
from canthus.stream.messages import Moment, TellDeparture, TellLook
from canthus.stream.visit import State

pytestmark = pytest.mark.quick

PEOPLE = {name: SimpleNamespace(id=name, name=name) for name in ("Ann", "Bob")}
SCORES = {"Ann": 9.0, "Bob": 9.0, "ann": 5.2, "stranger": 0.0, "blur": 3.0}
"""Against a threshold of 5. `ann` is a poor look at Ann, and a `blur` could be anyone."""
FACES = list(SCORES)


class FakeTally:
    matcher = "fake"

    def __init__(self, sensor):
        self.looks, self._face = 0, "blur"

    def add(self, look, errors, doubt):
        face = FACES[int(look["face"][0])]
        if len({face.title(), self._face.title()} & PEOPLE.keys()) == 2:
            return False
        self.looks, self._face = self.looks + 1, self._face if face == "blur" else face
        return True

    def compare(self, pupils_px):
        standing = Standing(SCORES[self._face], 0.0, 5.0, 2.0, 9.0, 1.0)
        nearest = PEOPLE.get(self._face.title(), PEOPLE["Ann"])
        weakness = Reason.TOO_SMALL if pupils_px < 20 else None
        return Comparison(standing, [Candidate(nearest, 0.99, {})], self.looks, weakness)


class Camera:
    """Plays steps, a second apart: `TRACK FACE [crossed] [after-TRACK] [unsure] [required]
    [live|flat] [far]`, `TRACK ends`, `TRACK ends REASON`, `forget NAME` and `close`."""

    def __init__(self, script):
        self.visits, self.events, self._started_s = Visits("door", FakeTally), [], {}
        for time_s, step in enumerate(script.split(", ")):
            self.play(time_s, *step.split())

    def play(self, time_s, track, what=None, *more):
        box = (0, 0, 36, 48) if "far" in more else (0, 0, 90, 120)
        moment = Moment(media_time=time_s, time=None, box=box)
        started_s = self._started_s.setdefault(track, time_s)
        about = {"track": track, "started_s": started_s, "moment": moment}
        if track == "close":
            self.events += self.visits.close()
        elif track == "forget":
            self.visits.follow_gallery({id: one for id, one in PEOPLE.items() if id != what})
        elif what == "ends":
            reason = Reason(more[0]) if more else None
            self.events += self.visits.depart(TellDeparture(**about, reason=reason))
        else:
            look = TellLook(
                **about,
                lacks_proof="required" in more and "live" not in more,
                live=True if "live" in more else False if "flat" in more else None,
                is_real="unsure" not in more,
                doubt=Doubt.CROSSED if "crossed" in more else Doubt.NONE,
                gone_before=[word[6:] for word in more if word.startswith("after-")],
                look={"face": np.array([FACES.index(what)])},
                errors={},
            )
            self.advice, events = self.visits.look(look)
            self.events += events

    @property
    def story(self):
        """Visits are numbered in the order of their first events."""
        ids = list(dict.fromkeys(event.track for event in self.events))
        lines = [
            (e.type, ids.index(e.track) + 1, e.person and e.person.name, e.reason, e.duration)
            for e in self.events
        ]
        words = [[f"{w:g}s" if isinstance(w, float) else w for w in line] for line in lines]
        return ", ".join(" ".join(str(w) for w in line if w is not None) for line in words)


STORIES = {
    "named once": ("a Ann, a Ann, a ends", "identified 1 Ann, departed 1 Ann 2s"),
    "one poor look names nobody": ("a ann, a ends", "departed 1 weak_evidence 1s"),
    "two poor looks do": ("a ann, a ann, a ends", "identified 1 Ann, departed 1 Ann 2s"),
    "three of a distant face may be a fluke": (
        "a ann far, a ann far, a ann far, a stranger, a ends",
        "unknown 1, departed 1 4s",
    ),
    "four are not": (
        "a ann far, a ann far, a ann far, a ann far, a ends",
        "identified 1 Ann, departed 1 Ann 4s",
    ),
    "nor is one that is clear": ("a Ann far, a ends", "identified 1 Ann, departed 1 Ann 1s"),
    "unknown once": ("a stranger, a stranger, a stranger, a ends", "unknown 1, departed 1 3s"),
    "one look makes no stranger": ("a stranger, a ends", "departed 1 weak_evidence 1s"),
    "a stranger who leaves soon": (
        "a stranger unsure, a stranger unsure, a ends",
        "unknown 1, departed 1 2s",
    ),
    "and one who is cut short": (
        "a stranger unsure, a stranger unsure, close",
        "departed 1 weak_evidence 1s",
    ),
    "held until she shows life": (
        "a Ann required, a Ann required flat, a Ann required live, a ends",
        "identified 1 Ann, departed 1 Ann 3s",
    ),
    "her photo": ("a Ann required, a Ann required flat, a ends", "departed 1 flat 2s"),
    "her photo, held still": ("a Ann required, a ends", "departed 1 no_sign_of_life 1s"),
    "a live stranger, then her photo": (
        "a blur required live, a Ann required, a ends",
        "departed 1 no_sign_of_life 2s",
    ),
    "strangers are not held": (
        "a stranger required, a stranger required, a ends",
        "unknown 1, departed 1 2s",
    ),
    "unknown, then named": (
        "a stranger, a stranger, a Ann, a ends",
        "unknown 1, identified 1 Ann, departed 1 Ann 3s",
    ),
    "never looked at": ("a ends too_small", "departed 1 too_small 0s"),
    "not a face after all": ("a stranger unsure, a stranger unsure, a ends no_face", ""),
    "tracks swap": (
        "a Ann, b Bob, a Bob, c Bob crossed, b Ann, d Ann crossed, a ends, b ends, c ends, d ends",
        "identified 1 Ann, identified 2 Bob, departed 2 Bob 7s, departed 1 Ann 9s",
    ),
    "her track goes on with a newcomer": (
        "a Ann, b Ann crossed, a Bob, b ends, a ends",
        "identified 1 Ann, identified 2 Bob, departed 1 Ann 3s, departed 2 Bob 3s",
    ),
    "her track goes on with a stranger": (
        "a Ann, b Ann crossed, a stranger, a stranger, close",
        "identified 1 Ann, unknown 2, departed 2 2s, departed 1 Ann 1s",
    ),
    "lost, and found nearby": (
        "a Ann, b blur crossed, b Ann after-a, a ends, b ends",
        "identified 1 Ann, departed 1 Ann 4s",
    ),
    "gone, and in again elsewhere": (
        "a Ann, b Ann after-a, a ends, b ends",
        "identified 1 Ann, identified 2 Ann, departed 1 Ann 2s, departed 2 Ann 2s",
    ),
    "a mirror image leaves first": (
        "a Ann, b Ann, b ends, a ends",
        "identified 1 Ann, departed 1 Ann 3s",
    ),
    "a mirror image leaves last": (
        "a Ann, b Ann, a ends, b ends",
        "identified 1 Ann, departed 1 Ann 3s",
    ),
    "a mirror beside her": (
        "a Ann, b Ann crossed, a Ann crossed, b Ann crossed, b ends, a ends",
        "identified 1 Ann, departed 1 Ann 5s",
    ),
    "a mirror when the camera fails": (
        "b blur, a Ann, b Ann, a Ann, close",
        "identified 1 Ann, departed 1 Ann 2s",
    ),
    "an unknown visit keeps its own end": (
        "a Ann, b stranger, b stranger, b Ann crossed, a ends, b ends",
        "identified 1 Ann, unknown 2, identified 2 Ann, departed 1 Ann 4s, departed 2 Ann 4s",
    ),
    "forgotten": ("a Ann, forget Ann, a blur, a ends", "identified 1 Ann, departed 1 3s"),
    "forgotten in two places": (
        "a Ann, b Ann, forget Ann, a ends, b ends",
        "identified 1 Ann, departed 1 4s",
    ),
}


@pytest.mark.parametrize(("script", "story"), STORIES.values(), ids=STORIES)
def test_what_happens_to_tracks_gives_these_events(script, story):
    camera = Camera(script)
    assert camera.story == story
    assert not camera.visits.by_track


@pytest.mark.parametrize(
    ("script", "state", "standing", "decided_s"),
    [
        ("a blur", State.OPEN, "open", None),
        ("a ann", State.OPEN, "close", None),
        ("a blur crossed, a blur", State.CROSSED, "open", None),
        ("a blur, a Ann, a Ann", State.NAMED, "named", 1),
        ("a stranger, a stranger, a stranger", State.UNKNOWN, "unknown", 1),
        ("a Ann, a Bob", State.NAMED, "someone_else", None),
        ("a Ann, b Ann crossed, a blur crossed", State.VACATED, "open", None),
        ("b Ann, a Ann", State.NAMED, "named", 0),
    ],
)
def test_the_reply_says_how_a_visit_stands_and_which_look_decided(
    script, state, standing, decided_s
):
    camera = Camera(script)
    decided_by = camera.advice.decided_by
    assert (camera.visits.by_track["a"].state, camera.advice.standing) == (state, standing)
    assert (decided_by and decided_by.media_time) == decided_s


def test_a_track_that_has_lost_its_visit_is_looked_at_again_under_a_new_id():
    camera = Camera("a Ann, b Ann crossed")
    assert camera.advice.visit == "a"
    assert camera.advice.recheck == {"a": camera.visits.by_track["a"].id} != {"a": "a"}


def test_the_oldest_visit_ends_when_there_are_too_many():
    camera = Camera(", ".join(f"t{number} blur" for number in range(MOST_VISITS + 1)))
    assert [(event.type, event.track) for event in camera.events] == [("departed", "t0")]
