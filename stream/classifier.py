"""What the classifier does with requests: adds up each visit's evidence, and decides."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.verdict import FINAL_DEVIATIONS, Comparison
from canthus.models.errors import CanthusError, Reason
from canthus.models.face.pose import BOX_PUPILS
from canthus.models.scoring.decision import Outcome
from canthus.models.scoring.evidence import Evidence, Look, weakness
from canthus.models.scoring.scorer import is_someone_else
from canthus.stream.events import Event, EventPerson, EventType
from canthus.stream.messages import (
    Advice,
    AskModels,
    AskShortlist,
    Models,
    Moment,
    Refusal,
    Reply,
    Request,
    Shortlist,
    TellDeparture,
    TellLook,
    TellScan,
)

if TYPE_CHECKING:
    from canthus.stream.depth_visits import DepthVisits

MOST_VISITS = 256
"""Open at once on one camera. A worker has fewer tracks, so only a faulty one reaches this."""
CORRECTABLE_VISITS = 500
FIRST_LOOK_MARGIN = 0.5
"""A single look names someone only by this much more, so that one fluke does not."""
EARLY_DEVIATIONS, EARLY_RESERVE, EARLY_LOOKS, EARLY_S = 3.0, 0.5, 2, 0.8
"""`unknown` is said during a visit only on this much evidence. A better view may yet come."""


@dataclass
class Visit:
    camera: str
    track: str
    """Its id in events, which it keeps when another of the worker's tracks carries it on."""
    started_s: float
    moment: Moment
    """Of the newest look."""
    evidence: Evidence = field(default_factory=Evidence)
    ray_sums: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each person lately shortlisted: their weighted SVM scores, and the weights."""
    best_look: Look | None = None
    comparison: Comparison | None = None
    person_id: str | None = None
    confidence: float | None = None
    said_unknown: bool = False
    in_doubt: bool = False
    """Its track has been near enough to another to have taken its face."""
    displaced: bool = False
    """Its track has passed to someone else."""
    vacated_by: str | None = None
    """The person who is on another track now, so it ends in silence unless it shows a new one."""
    taken_from: str | None = None
    """The worker's track whose visit this has just become, until the worker has been told."""

    def add(self, look: Look, ray_scores: dict[str, float]) -> None:
        self.evidence.add(look)
        if self.best_look is None or look.weight > self.best_look.weight:
            self.best_look = look
        before = self.ray_sums
        self.ray_sums = {
            id: (total + look.weight * score, weight + look.weight)
            for id, score in ray_scores.items()
            for total, weight in [before.get(id, (0.0, 0.0))]
        }

    @property
    def ray_scores(self) -> dict[str, float]:
        return {id: total / weight for id, (total, weight) in self.ray_sums.items()}


class Classifier:
    """Serves any number of cameras. Requests with unusable vectors raise ValueError."""

    def __init__(
        self, recognizer: Recognizer, observer: Callable[[Visit], None] | None = None
    ) -> None:
        """`observer` is shown a visit each time that it has been compared with the gallery."""
        self._recognizer, self._observer = recognizer, observer
        self._visits: dict[str, dict[str, Visit]] = defaultdict(dict)
        self._named: OrderedDict[str, tuple[str, Evidence]] = OrderedDict()
        self._revision = recognizer.roster.revision
        self._depth: DepthVisits | None = None

    def handle(self, camera: str, request: Request) -> tuple[Reply, list[Event]]:
        self._follow_gallery()
        if isinstance(request, AskShortlist):
            return self._shortlist(camera, request), []
        if isinstance(request, AskModels):
            models = {id: self._recognizer.rays.model(id) for id in request.people}
            return Models(models={id: model.arrays() for id, model in models.items() if model}), []
        if isinstance(request, TellLook):
            return self._look(camera, request)
        if isinstance(request, TellScan):
            from canthus.stream.depth_visits import DepthVisits  # only depth cameras pay for it

            self._depth = self._depth or DepthVisits(self._recognizer)
            return self._depth.look(camera, request)
        if self._depth and self._depth.holds(camera, request.track):
            return Advice(), self._depth.depart(camera, request)
        return Advice(), self._depart(camera, request)

    def close_camera(self, camera: str) -> list[Event]:
        """Its worker is gone, so its visits are over."""
        self._follow_gallery()
        visits = self._visits.pop(camera, {}).values()
        events = [event for visit in visits for event in self._close(visit, visit.moment, None)]
        return events + (self._depth.close_camera(camera) if self._depth else [])

    def correct(self, track: str) -> None:
        """The name given to this recent visit was wrong. Stores the visitor as a look-alike."""
        self._follow_gallery()
        if track not in self._named:
            raise CanthusError("this visit's face is no longer held; correct their next visit")
        self._recognizer.add_lookalike(*self._named.pop(track))

    def _follow_gallery(self) -> None:
        """Let go of everything about anyone who has been forgotten."""
        roster = self._recognizer.roster
        if roster.revision == self._revision:
            return
        self._revision = roster.revision
        for track in [track for track, (id, _) in self._named.items() if id not in roster.rows]:
            del self._named[track]
        for visits in self._visits.values():
            for track, visit in visits.items():
                visit.comparison = None
                if visit.person_id and visit.person_id not in roster.rows:
                    visits[track] = Visit(
                        visit.camera, visit.track, visit.started_s, visit.moment, said_unknown=True
                    )

    def _shortlist(self, camera: str, request: AskShortlist) -> Reply:
        recognizer = self._recognizer
        if request.matcher != recognizer.describer.key:
            return Refusal(
                cause=f"it matches with {recognizer.describer.key} and the worker with "
                f"{request.matcher}; give both the same version of Canthus and the same weights"
            )
        visit, people = self._visits[camera].get(request.track), []
        if not (visit and visit.person_id):
            look = recognizer.checked(Look(request.channels, 30, 0, 0).arrays())
            people = recognizer.shortlist(look, visit.evidence if visit else Evidence())
        return Shortlist(people=people, revision=recognizer.roster.revision)

    def _look(self, camera: str, request: TellLook) -> tuple[Advice, list[Event]]:
        recognizer, visits, events = self._recognizer, self._visits[camera], []
        look = Look(request.channels, request.detail_px, request.yaw_deg, request.turn_deg)
        recognizer.checked(look.arrays())
        ray_scores = recognizer.rays.scores(request.errors)
        visit = visits.get(request.track)
        if visit is None:
            if len(visits) >= MOST_VISITS:
                oldest = visits.pop(next(iter(visits)))
                events += self._close(oldest, oldest.moment, None)
            visit = visits[request.track] = Visit(
                camera, request.track, request.started_s, request.moment
            )
        elif len(visit.evidence) and is_someone_else(
            recognizer.calibration, Evidence([look]), visit.evidence, request.doubt
        ):
            visit.displaced = True
            return Advice(standing="someone_else"), []
        visit.add(look, ray_scores)
        visit.moment, visit.in_doubt = request.moment, visit.in_doubt or bool(request.doubt)
        if visit.person_id is None:
            events += self._decide(visit, request.is_real)
        ids, visit.taken_from = {"visit": visit.track, "recheck": visit.taken_from}, None
        return self._advice(visit).model_copy(update=ids), events

    def _advice(self, visit: Visit) -> Advice:
        if person := self._person(visit):
            return Advice(standing="named", name=person.name)
        outcome = visit.comparison and visit.comparison.standing.outcome(FINAL_DEVIATIONS)
        if outcome in (Outcome.CLOSE, Outcome.NAMED, Outcome.AMBIGUOUS):
            return Advice(standing="close")
        return Advice(standing="unknown" if visit.said_unknown else "open")

    def _decide(self, visit: Visit, is_real: bool) -> list[Event]:
        summary = visit.evidence.summary()
        visit.comparison = self._recognizer.compare(visit.evidence, visit.ray_scores)
        if self._observer:
            self._observer(visit)
        standing = visit.comparison.standing
        outcome = standing.outcome(EARLY_DEVIATIONS, EARLY_RESERVE)
        if outcome == Outcome.NAMED and (
            summary.looks > 1 or standing.best >= standing.threshold + FIRST_LOOK_MARGIN
        ):
            best = visit.comparison.candidates[0]
            if self._carries_on(visit, best.person.id):
                return []
            visit.person_id, visit.confidence = best.person.id, best.score
            self._named[visit.track] = (best.person.id, visit.evidence)
            if len(self._named) > CORRECTABLE_VISITS:
                self._named.popitem(last=False)
            return [
                self._event(EventType.IDENTIFIED, visit, visit.moment, evidence=_evidence(visit))
            ]
        long_enough = (
            summary.looks >= EARLY_LOOKS and visit.moment.media_time - visit.started_s >= EARLY_S
        )
        return (
            self._unknown(visit) if outcome == Outcome.STRANGER and long_enough and is_real else []
        )

    def _carries_on(self, visit: Visit, person_id: str) -> bool:
        """Whether this is someone who is here already, and has changed tracks in a crossing."""
        visits = self._visits[visit.camera]
        held = next((key for key, other in visits.items() if other.person_id == person_id), None)
        if held is None or visit.said_unknown:
            return False
        earlier, now = visits[held], visit.moment
        if not (earlier.displaced or (visit.in_doubt and visit.vacated_by != person_id)):
            return False
        visits[held] = Visit(visit.camera, visit.track, now.media_time, now, vacated_by=person_id)
        visit.track, visit.started_s, visit.taken_from = earlier.track, earlier.started_s, held
        visit.person_id, visit.confidence = person_id, earlier.confidence
        return True

    def _unknown(self, visit: Visit) -> list[Event]:
        if visit.said_unknown:
            return []
        visit.said_unknown = True
        return [self._event(EventType.UNKNOWN, visit, visit.moment, evidence=_evidence(visit))]

    def _depart(self, camera: str, request: TellDeparture) -> list[Event]:
        visit = self._visits[camera].pop(request.track, None)
        visit = visit or Visit(camera, request.track, request.started_s, request.moment)
        if request.reason == Reason.NO_FACE and not (visit.person_id or visit.said_unknown):
            return []
        return self._close(visit, request.moment, request.reason)

    def _close(self, visit: Visit, moment: Moment, passed_over: Reason | None) -> list[Event]:
        if visit.vacated_by and not visit.best_look:
            return []
        events, reason = [], passed_over or Reason.WEAK_EVIDENCE
        if visit.best_look and not (visit.person_id or visit.said_unknown):
            visit.comparison = self._recognizer.compare(visit.evidence, visit.ray_scores)
            outcome, look = visit.comparison.standing.outcome(FINAL_DEVIATIONS), visit.best_look
            reason = (
                weakness(moment.box[2] / BOX_PUPILS[0], look.detail_px, look.turn_deg)
                or Reason.WEAK_EVIDENCE
            )
            if outcome == Outcome.AMBIGUOUS:
                reason = Reason.AMBIGUOUS
            elif outcome == Outcome.STRANGER and len(visit.evidence) > 1:
                events += self._unknown(visit)
        decided = visit.person_id or visit.said_unknown
        duration = round(max(0.0, moment.media_time - visit.started_s), 3)
        return [
            *events,
            self._event(
                EventType.DEPARTED,
                visit,
                moment,
                duration=duration,
                reason=None if decided else reason,
            ),
        ]

    def _person(self, visit: Visit) -> EventPerson | None:
        roster = self._recognizer.roster
        if visit.person_id is None:
            return None
        return EventPerson(
            id=visit.person_id, name=roster.people[roster.rows[visit.person_id]].name
        )

    def _event(self, kind: EventType, visit: Visit, moment: Moment, **details: Any) -> Event:
        return Event(
            type=kind,
            camera=visit.camera,
            track=visit.track,
            time=moment.time,
            media_time=moment.media_time,
            box=moment.box,
            person=self._person(visit),
            confidence=visit.confidence,
            matcher=self._recognizer.describer.name,
            **details,
        )


def _evidence(visit: Visit) -> dict[str, float]:
    best = visit.comparison.candidates[:1] if visit.comparison else []
    return {"looks": len(visit.evidence)} | (best[0].evidence if best else {})
