"""A visit: from a face's first look to its departure, in video and in depth alike."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from uuid import uuid4

from canthus.gallery.match.tally import Tally
from canthus.gallery.match.verdict import Candidate, Comparison
from canthus.models.face.pose import BOX_PUPILS
from canthus.stream.events import EventPerson
from canthus.stream.messages import (
    AboutTrack,
    Advice,
    Moment,
    SensorName,
    TellLook,
)
from canthus.stream.pictures.snapshots import Snapshot, best_of


class State(Enum):
    OPEN = auto()
    CROSSED = auto()
    """Open, on a track that has been near enough to another to have taken its face."""
    VACATED = auto()
    """Its person has moved to another track. With no further look, it ends in silence."""
    UNKNOWN = auto()
    """Called a stranger's. A better view, or an enrolment, may still name it."""
    NAMED = auto()


@dataclass(eq=False)
class Visit:
    """A visit as one track has it. Its state changes only by the methods here."""

    id: str
    sensor: SensorName
    started_s: float
    moment: Moment
    """Of the newest look."""
    tally: Tally
    state: State = State.OPEN
    named: Candidate | None = None
    decided_by: Moment | None = None
    comparison: Comparison | None = None
    """What the newest look led to. None if the visit had its name before."""
    snapshots: list[Snapshot] = field(default_factory=list)
    """Of its best looks, the best first."""
    live: bool | None = None
    is_held: bool = False
    """Whether its newest look would have named it, had it shown life."""

    @property
    def is_decided(self) -> bool:
        return self.state in (State.NAMED, State.UNKNOWN)

    @property
    def person(self) -> EventPerson | None:
        person = self.named.person if self.named else None
        return EventPerson(id=person.id, name=person.name) if person else None

    def advice(self, is_close: bool = False, **more: Any) -> Advice:
        if self.named:
            more |= {"standing": "named", "name": self.named.person.name}
        else:
            more["standing"] = "close" if is_close else "unknown" if self.is_decided else "open"
        return Advice(visit=self.id, is_held=self.is_held, decided_by=self.decided_by, **more)

    def add(self, look: TellLook) -> bool:
        """False, and nothing changes, if the look is of someone else."""
        if not self.tally.add(look.look, look.errors, look.doubt):
            return False
        self.moment, self.comparison, self.is_held = look.moment, None, False
        self.note_life(look.live)
        if look.snapshot:
            earlier = self.snapshots if self.tally.looks > 1 else []
            self.snapshots = best_of([*earlier, look.snapshot])
        if look.doubt and self.state is State.OPEN:
            self.state = State.CROSSED
        return True

    def note_life(self, live: bool | None) -> None:
        """Once live, always live. Once flat, flat until it is live."""
        if live is not None:
            self.live = self.live or live

    def glimpse(self, told: AboutTrack) -> None:
        """Until there is a look, the worker's best sight of the face stands for the visit."""
        self.note_life(told.live)
        if told.snapshot and not self.tally.looks:
            self.snapshots = [told.snapshot]

    def compare(self, moment: Moment) -> Comparison:
        self.comparison = self.tally.compare(moment.box[2] / BOX_PUPILS[0])
        return self.comparison

    def name(self, candidate: Candidate) -> None:
        self.state, self.named, self.decided_by = State.NAMED, candidate, self.moment

    def hold(self) -> None:
        self.is_held = True

    def call_unknown(self) -> None:
        self.state, self.decided_by = State.UNKNOWN, self.moment

    def join(self, earlier: Visit) -> None:
        """This face is someone who is here already, named or not."""
        self.state, self.named, self.decided_by = earlier.state, earlier.named, earlier.decided_by
        self.note_life(earlier.live)
        self.id, self.started_s = earlier.id, earlier.started_s
        self.snapshots = best_of([*earlier.snapshots, *self.snapshots])

    def vacate(self, now: Moment, tally: Tally) -> None:
        """Its person is on another track, so whoever this one shows next is a new arrival."""
        self.state, self.named, self.decided_by, self.tally = State.VACATED, None, None, tally
        self.id, self.started_s, self.moment = uuid4().hex, now.media_time, now
        self.snapshots, self.live = [], None

    def forget(self, tally: Tally) -> None:
        """Its person is erased, or its name taken back. It departs with nothing of them."""
        self.state, self.named, self.tally, self.snapshots = State.UNKNOWN, None, tally, []
