"""One camera's visits: what each look and each departure leads to.

A visit begins on one of a worker's tracks, and may spread to others: when faces cross, when one is
lost and found again, or in a mirror. They share its id, and the last to end says `departed`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from canthus.gallery.match.tally import Tally
from canthus.gallery.match.verdict import verdict
from canthus.gallery.records import Person
from canthus.models.errors import Reason
from canthus.models.scoring.decision import Outcome
from canthus.stream.events import Event, EventType
from canthus.stream.messages import (
    AboutTrack,
    Advice,
    Moment,
    SensorName,
    TellDeparture,
    TellLook,
    TellWaiting,
)
from canthus.stream.notices import Notice
from canthus.stream.processes.control import Pictured
from canthus.stream.visit import State, Visit

MOST_VISITS = 256
"""Open at once on one camera. A worker has fewer tracks, so only a faulty one reaches this."""
EARLY_LOOKS, EARLY_S = 2, 0.8
"""`unknown` is said during a visit only after this much. A better view may yet come."""
type Tell = Callable[[Pictured | Notice], object]
"""Takes what is said of a visit besides its events, ahead of them."""


class Visits:
    """One camera's visits, by the worker's track."""

    def __init__(
        self,
        camera: str,
        new_tally: Callable[[SensorName], Tally],
        tell: Tell = lambda _: None,
        are_alike: Callable[[Tally, Tally], bool] = lambda *_: False,
    ) -> None:
        """`are_alike` says whether two faces that nobody is enrolled as are surely one person's."""
        self._are_alike = are_alike
        self._camera, self._new_tally, self._tell = camera, new_tally, tell
        self.by_track: dict[str, Visit] = {}

    def look(self, look: TellLook) -> tuple[Advice, list[Event]]:
        visit, events = self.by_track.get(look.track) or self._begin(look), []
        if not visit.add(look):
            return Advice(standing="someone_else"), []
        self.by_track[look.track] = visit
        if len(self.by_track) > MOST_VISITS:
            events += self._end(self.by_track.pop(next(iter(self.by_track))))
        if visit.state is State.NAMED:
            return visit.advice(), events
        said = verdict(visit.compare(look.moment), final=False)
        is_long = visit.tally.looks >= EARLY_LOOKS and _length_s(visit, visit.moment) >= EARLY_S
        if said.outcome is Outcome.NAMED and said.best:
            if recheck := self._hand_over(visit, said.best.person, look.gone_before):
                return visit.advice(recheck=recheck), events
            if look.lacks_proof:
                visit.hold()
                return visit.advice(), events
            visit.name(said.best)
            events.append(self._decision(visit))
        elif said.outcome is Outcome.STRANGER and is_long and look.is_real and not visit.is_decided:
            events += self._call_unknown(visit, look.gone_before)
        return visit.advice(said.is_close, awaits_look=said.awaits_look), events

    def wait(self, waiting: TellWaiting) -> None:
        """Give notice of a face that is still in view, if it is still undecided."""
        visit = self.by_track.get(waiting.track) or self._begin(waiting)
        if visit.state not in (State.OPEN, State.CROSSED):
            return
        if len(self.by_track) < MOST_VISITS:
            self.by_track[waiting.track] = visit
        visit.glimpse(waiting)
        self._tell_snapshots(visit)
        time = waiting.moment.time or datetime.now(UTC)
        self._tell(Notice(kind="undecided", track=visit.id, camera=self._camera, time=time))

    def depart(self, departure: TellDeparture) -> list[Event]:
        visit = self.by_track.pop(departure.track, None) or self._begin(departure)
        if departure.reason is Reason.NO_FACE and not visit.is_decided:
            return []
        visit.glimpse(departure)
        return self._end(visit, departure)

    def close(self) -> list[Event]:
        """End every visit where it was last looked at."""
        return [e for track in list(self.by_track) for e in self._end(self.by_track.pop(track))]

    def follow_gallery(self, people: Mapping[str, Person]) -> None:
        """Take up new names, and let go of everything about anyone who has been forgotten."""
        for visit in self.by_track.values():
            visit.comparison = None
            if visit.named and visit.named.person.id in people:
                visit.named = replace(visit.named, person=people[visit.named.person.id])
            elif visit.named and self._partner(visit):
                visit.vacate(visit.moment, self._new_tally(visit.sensor))
            elif visit.named:
                visit.forget(self._new_tally(visit.sensor))

    def _begin(self, first: AboutTrack) -> Visit:
        tally = self._new_tally(first.sensor)
        return Visit(first.track, first.sensor, first.started_s, first.moment, tally)

    def _hand_over(self, visit: Visit, person: Person, gone: list[str]) -> dict[str, str]:
        """Join the person's visit if they have one. Returns its tracks, which may have lost them.

        Someone who went out of view and comes in elsewhere has arrived again. A visit that was
        called unknown has events of its own, and so keeps its id.
        """
        has_crossed = visit.state is State.CROSSED
        holders = {
            track: other
            for track, other in self.by_track.items()
            if other.named
            and other.named.person.id == person.id
            and (has_crossed or track not in gone)
        }
        if not holders or visit.state is State.UNKNOWN:
            return {}
        visit.join(earlier := next(iter(holders.values())))
        if has_crossed:
            earlier.vacate(visit.moment, self._new_tally(earlier.sensor))
        return {track: other.id for track, other in holders.items()}

    def _call_unknown(self, visit: Visit, gone: list[str]) -> list[Event]:
        """A stranger who is in view already, as beside a mirror, arrives no second time."""
        for track, other in self.by_track.items():
            is_beside = other.state is State.UNKNOWN and other is not visit and track not in gone
            if is_beside and other.tally.looks and self._are_alike(visit.tally, other.tally):
                visit.join(other)
                return []
        visit.call_unknown()
        return [self._decision(visit)]

    def _partner(self, visit: Visit) -> Visit | None:
        """The same visit on another track."""
        others = (other for other in self.by_track.values() if other is not visit)
        return next((other for other in others if other.id == visit.id), None)

    def _end(self, visit: Visit, departure: TellDeparture | None = None) -> list[Event]:
        last = _later(departure.moment, visit.moment) if departure else visit.moment
        if partner := self._partner(visit):
            partner.moment = _later(partner.moment, last)
            partner.note_life(visit.live)
        if partner or (visit.state is State.VACATED and not visit.tally.looks):
            return []
        events, reason = [], departure and departure.reason
        if visit.tally.looks and not visit.is_decided:
            comparison = visit.compare(last)
            said = verdict(comparison, final=True)
            reason = said.reason or comparison.weakness
            if visit.is_held:
                reason = Reason.FLAT if visit.live is False else Reason.NO_SIGN_OF_LIFE
            elif said.outcome is Outcome.STRANGER and visit.tally.looks > 1 and departure:
                # One look may be a fluke, and whoever has not left might yet give a better one.
                visit.call_unknown()
                events.append(self._decision(visit))
        reason = None if visit.is_decided else reason or Reason.WEAK_EVIDENCE
        duration = round(_length_s(visit, last), 3)
        departed = self._event(EventType.DEPARTED, visit, last, duration=duration, reason=reason)
        return [*events, departed]

    def _decision(self, visit: Visit) -> Event:
        best = visit.comparison.candidates[:1] if visit.comparison else []
        evidence = {"looks": visit.tally.looks} | (best[0].evidence if best else {})
        kind = EventType.IDENTIFIED if visit.named else EventType.UNKNOWN
        return self._event(kind, visit, visit.moment, evidence=evidence)

    def _tell_snapshots(self, visit: Visit) -> None:
        if visit.snapshots:
            person_id = visit.named.person.id if visit.named else None
            self._tell(Pictured(track=visit.id, person_id=person_id, snapshots=visit.snapshots))

    def _event(self, kind: EventType, visit: Visit, moment: Moment, **details: Any) -> Event:
        self._tell_snapshots(visit)
        return Event(
            type=kind,
            camera=self._camera,
            track=visit.id,
            person=visit.person,
            confidence=visit.named.score if visit.named else None,
            matcher=visit.tally.matcher,
            live=visit.live,
            **vars(moment),
            **details,
        )


def _later(first: Moment, second: Moment) -> Moment:
    return max(first, second, key=lambda moment: moment.media_time)


def _length_s(visit: Visit, until: Moment) -> float:
    return max(0.0, until.media_time - visit.started_s)
