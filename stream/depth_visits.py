"""The classifier's side of a depth camera: adds up each visit's surfaces, and decides."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from canthus.gallery.describe.scan_probes import SurfaceLook
from canthus.gallery.describe.scans import shape_model
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.scan_recognizer import ScanRecognizer
from canthus.gallery.match.verdict import FINAL_DEVIATIONS, Candidate
from canthus.models.arrays import Floats
from canthus.models.errors import Reason
from canthus.models.scan_matching import ScanTable, ScanTemplate
from canthus.models.scoring.decision import Outcome
from canthus.models.scoring.evidence import Look
from canthus.models.shape.shape_evidence import LEAST_CELLS
from canthus.stream.classifier import EARLY_LOOKS, EARLY_S, FIRST_LOOK_MARGIN, MOST_VISITS
from canthus.stream.events import Event, EventPerson, EventType
from canthus.stream.messages import Advice, Moment, TellDeparture, TellScan

MATCHER = "3d"
SAME_FACE_SCORE = 1.5
"""A look whose shape scores less against the visit so far is of someone else."""


@dataclass
class _Visit:
    camera: str
    track: str
    started_s: float
    moment: Moment
    probe: SurfaceLook
    """The newest look, with each cell's mean depth over all of them: a sensor's noise cancels."""
    counts: Floats
    looks: int = 1
    outcome: Outcome = Outcome.OPEN
    best: Candidate | None = None
    named: Candidate | None = None
    said_unknown: bool = False

    def add(self, probe: SurfaceLook) -> None:
        before, new = self.probe.template.cells_mm, probe.template
        self.counts, self.looks = self.counts + new.seen, self.looks + 1
        known = before + new.seen * (new.cells_mm - before) / np.maximum(self.counts, 1)
        cells, seen, grain_mm = shape_model().complete(np.where(self.counts > 0, known, np.nan))
        mean = replace(new, cells_mm=cells, seen=seen, grain_mm=grain_mm)
        self.probe = replace(probe, template=mean)

    def is_not(self, probe: SurfaceLook) -> bool:
        if probe.weakness or self.probe.weakness:
            return False
        if np.sum(self.probe.template.seen & probe.template.seen) < 2 * LEAST_CELLS:
            return False
        so_far = ScanTable([self.probe.template], shape_model(), {})
        return so_far.shape_scores(probe.template, 1)[1][0] < SAME_FACE_SCORE


class DepthVisits:
    """Serves any number of cameras. Requests with unusable vectors raise ValueError."""

    def __init__(self, photos: Recognizer) -> None:
        self._recognizer = ScanRecognizer(photos.store, photos.options, lambda: photos)
        self._visits: dict[tuple[str, str], _Visit] = {}

    def holds(self, camera: str, track: str) -> bool:
        return (camera, track) in self._visits

    def look(self, camera: str, request: TellScan) -> tuple[Advice, list[Event]]:
        self._follow_gallery()
        look = Look(**vars(request.picture)) if request.picture else None
        probe = SurfaceLook(ScanTemplate.from_arrays(request.template), look, request.is_coarse)
        events = []
        if (visit := self._visits.get((camera, request.track))) is None:
            if len(own := self._keys(camera)) >= MOST_VISITS:
                events += self._close(self._visits.pop(own[0]))
            counts = probe.template.seen.astype(np.float32)
            visit = _Visit(camera, request.track, request.started_s, request.moment, probe, counts)
            self._visits[camera, request.track] = visit
        elif visit.is_not(probe):
            return Advice(standing="someone_else"), []
        else:
            visit.add(probe)
            visit.moment = request.moment
        if visit.named is None:
            events += self._decide(visit)
        if person := self._person(visit):
            return Advice(standing="named", name=person.name), events
        return Advice(standing="unknown" if visit.said_unknown else "open"), events

    def depart(self, camera: str, request: TellDeparture) -> list[Event]:
        self._follow_gallery()
        visit = self._visits.pop((camera, request.track))
        return self._close(visit, request.moment)

    def close_camera(self, camera: str) -> list[Event]:
        self._follow_gallery()
        return [e for key in self._keys(camera) for e in self._close(self._visits.pop(key))]

    def _keys(self, camera: str) -> list[tuple[str, str]]:
        return [key for key in self._visits if key[0] == camera]

    def _follow_gallery(self) -> None:
        """No later event may name someone who has been forgotten."""
        self._recognizer.refresh()
        for visit in self._visits.values():
            if visit.named and visit.named.person.id not in self._recognizer.people:
                visit.named, visit.best, visit.said_unknown = None, None, True

    def _decide(self, visit: _Visit) -> list[Event]:
        comparison = self._recognizer.compare(visit.probe, visit.looks)
        standing = comparison.standing
        visit.outcome = standing.outcome(FINAL_DEVIATIONS)
        visit.best = next(iter(comparison.candidates), None)
        is_sure = visit.looks > 1 or standing.best >= standing.threshold + FIRST_LOOK_MARGIN
        if visit.outcome == Outcome.NAMED and is_sure:
            visit.named = visit.best
            return [self._verdict(EventType.IDENTIFIED, visit)]
        watched_s = visit.moment.media_time - visit.started_s
        return self._unknown(visit) if visit.looks >= EARLY_LOOKS and watched_s >= EARLY_S else []

    def _unknown(self, visit: _Visit) -> list[Event]:
        if visit.outcome != Outcome.STRANGER or visit.said_unknown:
            return []
        visit.said_unknown = True
        return [self._verdict(EventType.UNKNOWN, visit)]

    def _close(self, visit: _Visit, moment: Moment | None = None) -> list[Event]:
        events = self._unknown(visit) if visit.looks > 1 else []
        visit.moment, reason = moment or visit.moment, None
        if not (visit.named or visit.said_unknown):
            reason = (
                Reason.AMBIGUOUS
                if visit.outcome == Outcome.AMBIGUOUS
                else visit.probe.weakness or Reason.WEAK_EVIDENCE
            )
        duration = round(max(0.0, visit.moment.media_time - visit.started_s), 3)
        return [*events, self._event(EventType.DEPARTED, visit, duration=duration, reason=reason)]

    def _person(self, visit: _Visit) -> EventPerson | None:
        if visit.named is None:
            return None
        person = self._recognizer.people[visit.named.person.id]
        return EventPerson(id=person.id, name=person.name)

    def _verdict(self, kind: EventType, visit: _Visit) -> Event:
        evidence = {"looks": visit.looks} | (visit.best.evidence if visit.best else {})
        return self._event(kind, visit, evidence=evidence)

    def _event(self, kind: EventType, visit: _Visit, **details: Any) -> Event:
        return Event(
            type=kind,
            camera=visit.camera,
            track=visit.track,
            person=self._person(visit),
            confidence=visit.named.score if visit.named else None,
            matcher=MATCHER,
            **vars(visit.moment),
            **details,
        )
