"""What the classifier does with requests about faces: it keeps every camera's visits."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property, partial

from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.tally import ColourTally, Tally
from canthus.models.errors import CanthusError
from canthus.models.scoring.evidence import Evidence
from canthus.models.scoring.scorer import likeness
from canthus.stream.camera_visits import Visits
from canthus.stream.events import Event, EventType
from canthus.stream.messages import (
    Advice,
    AskShortlist,
    Reply,
    Request,
    SensorName,
    Shortlist,
    TellDeparture,
    TellLook,
    TellWaiting,
)
from canthus.stream.notices import Notice
from canthus.stream.processes.control import Pictured

CORRECTABLE_VISITS = 500
TWIN_SCORE, TWIN_SHARE = 6.0, 0.8
"""Two strangers in one picture are one if they score this against each other, and this share of
what one person would. It is well over what names anyone, as they share the camera and the light."""


class Classifier:
    """Serves any number of cameras. Requests with unusable vectors raise ValueError."""

    def __init__(
        self,
        recognizer: Recognizer,
        tell: Callable[[str, Pictured | Notice], object] = lambda *_: None,
    ) -> None:
        """`tell` is given a camera's name, and what is said of a visit ahead of its events."""
        self._tell = tell
        self._recognizer, self._revision = recognizer, recognizer.revision
        self.visits: dict[str, Visits] = {}
        self._named: OrderedDict[str | None, tuple[str, Evidence]] = OrderedDict()
        """Who each recent visit was taken for, and on what evidence."""

    def handle(self, camera: str, request: Request) -> tuple[Reply, list[Event]]:
        self._follow_gallery()
        visits = self.visits.setdefault(
            camera, Visits(camera, self._new_tally, partial(self._tell, camera), self._are_alike)
        )
        if isinstance(request, AskShortlist):
            return self._shortlist(visits, request), []
        if isinstance(request, TellDeparture):
            return Advice(), visits.depart(request)
        if isinstance(request, TellWaiting):
            visits.wait(request)
            return Advice(), []
        assert isinstance(request, TellLook)
        advice, events = visits.look(request)
        for event in events:
            if event.type is EventType.IDENTIFIED and event.person:
                self._remember(event.track, event.person.id, visits.by_track[request.track].tally)
        return advice, events

    def close_camera(self, camera: str) -> list[Event]:
        """Its worker is gone, so its visits are over."""
        self._follow_gallery()
        return self.visits.pop(camera).close() if camera in self.visits else []

    def correct(self, track: str) -> str:
        """This recent visit got a wrong name. Stores a look-alike of it, whose id it returns."""
        self._follow_gallery()
        if track not in self._named:
            raise CanthusError("this visit's face is no longer held; correct their next visit")
        return self._recognizer.add_lookalike(*self._named[track]).id

    def unname(self, track: str) -> None:
        """If this visit is under way and has a name, it has to earn one afresh."""
        self._named.pop(track, None)
        for visits in self.visits.values():
            for visit in visits.by_track.values():
                if visit.id == track and visit.named:
                    visit.forget(self._new_tally(visit.sensor))

    def _remember(self, track: str | None, person_id: str, tally: Tally) -> None:
        if isinstance(tally, ColourTally):
            self._named[track] = (person_id, tally.evidence)
        if len(self._named) > CORRECTABLE_VISITS:
            self._named.popitem(last=False)

    def _are_alike(self, first: Tally, second: Tally) -> bool:
        calibration = self._recognizer.calibration
        if not (isinstance(first, ColourTally) and isinstance(second, ColourTally)):
            return False
        if len(calibration.kinds) == 1:  # the error vector alone is too weak to tell
            return False
        score, expected = likeness(calibration, first.evidence, second.evidence)
        return score >= max(TWIN_SCORE, TWIN_SHARE * expected)

    def _follow_gallery(self) -> None:
        if self._revision != self._recognizer.revision:
            self._revision, people = self._recognizer.revision, self._recognizer.people
            for track in [track for track, (id, _) in self._named.items() if id not in people]:
                del self._named[track]
            for visits in self.visits.values():
                visits.follow_gallery(people)

    def _shortlist(self, visits: Visits, request: AskShortlist) -> Shortlist:
        visit, rays = visits.by_track.get(request.track), self._recognizer.rays
        tally = visit.tally if visit else self._new_tally("colour")
        people = [] if visit and visit.named else tally.shortlist(request.look)
        held = request.held if request.revision == self._revision else []
        models = {id: m.arrays() for id in people if id not in held and (m := rays.model(id))}
        return Shortlist(people=people, models=models, revision=self._revision)

    def _new_tally(self, sensor: SensorName) -> Tally:
        return self._new_depth_tally() if sensor == "depth" else ColourTally(self._recognizer)

    @cached_property
    def _new_depth_tally(self) -> Callable[[], Tally]:
        """Loaded at the first depth frame, so that only depth cameras pay for it."""
        from canthus.gallery.match.scan_recognizer import DepthTally, ScanRecognizer

        photos = self._recognizer
        scans = ScanRecognizer(photos.store, photos.options, lambda: photos)
        return lambda: DepthTally(scans)
