"""What the broker should retain, and the messages that bring it there from what it has."""

import json
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import replace

from canthus.app.bridges.discovery import Discovery
from canthus.app.bridges.images import BLANK
from canthus.app.bridges.settings import MqttSettings
from canthus.app.bridges.topics import NOBODY, OFFLINE, ONLINE, Message, Messages, Topics, cleared
from canthus.stream.events import Event, EventPerson, EventType
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.notices import Notice
from canthus.stream.processes.control import REMOVED, CameraHealth
from canthus.stream.service import Service

_CAMERA_STATES = (EventType.CAMERA_UP, EventType.CAMERA_DOWN)
_VERDICTS = (EventType.IDENTIFIED, EventType.UNKNOWN)
_OF_VISITS = (*_VERDICTS, EventType.DEPARTED)
_MOST_NOTICES = 1000
"""More than this only wait during an outage, after which everything is read afresh."""
_MOST_INTERRUPTED = 10
"""How far to look for a sighting, past departures whose time is only that of a restart."""


class States:
    """For the relay's thread, but for `hear`. After a failure to publish, `start_from` again."""

    def __init__(self, settings: MqttSettings, journal: Journal, service: Service) -> None:
        self._journal, self._service = journal, service
        self._topics, self._discovery = Topics(settings), Discovery(settings)
        self._notices: deque[Notice] = deque(maxlen=_MOST_NOTICES)
        self._undecided: dict[str, str] = {}
        """The camera of each track that is in view without a verdict."""
        self._retained: Messages = {}
        self._names: dict[str, str] = {}
        """Of the people whose topics are up to date."""
        self._known_cameras: dict[str, bool] = {}
        """Those in the journal, and whether each is known only by posted pictures."""
        self._basis: object = None
        """What the topics were last worked out from."""
        self._first_seq = 0

    def hear(self, notice: Notice) -> None:
        self._notices.append(notice)

    def start_from(self, held: Messages) -> None:
        """What is still true is not sent again, which Home Assistant would take for news.

        The blank pictures are, since a face that has been forgotten meanwhile may be showing.
        """
        self._retained = {topic: "" if text == BLANK else text for topic, text in held.items()}
        self._names, self._basis = {}, None
        names = [name for name in self._journal.cameras() if not self._is_removed(name)]
        self._known_cameras = {name: self._is_posted(name) for name in names}

    def changes(self, position: int) -> list[Message]:
        """As of the last event that was delivered, but occupancy as of now."""
        self._take_notices()
        if (first_seq := self._journal.first_seq()) != self._first_seq:
            # Retention has passed, and the broker should keep no event longer than we do.
            self._first_seq, self._names, self._basis = first_seq, {}, None
        health = {name: CameraHealth(name=name, up=up) for name, up in self._known_cameras.items()}
        health |= {camera.name: camera for camera in self._service.health()}
        cameras = {name: camera.up for name, camera in health.items()}
        wanted = dict(self._occupancy(health.values()))
        stale: Messages = {}
        if (basis := (self._journal.store.revision(), cameras)) != self._basis:
            wanted |= self._people(position) | self._cameras(cameras, position)
            stale, self._basis = cleared(self._retained.keys() - wanted.keys()), basis
        changed = {t: text for t, text in wanted.items() if text != self._retained.get(t)}
        self._retained |= changed
        for topic in stale:
            del self._retained[topic]
        return [(topic, text, True) for topic, text in (changed | stale).items()]

    def after(self, event: Event) -> list[Message]:
        topics = self._topics
        changed: Messages = {}
        if event.type is EventType.CAMERA_DOWN and event.detail == REMOVED:
            self._known_cameras.pop(event.camera, None)
        elif event.type in _CAMERA_STATES:
            self._known_cameras[event.camera] = False
        elif event.camera and event.camera not in self._known_cameras:
            self._known_cameras[event.camera] = self._is_posted(event.camera)
            entities = self._discovery.camera(event.camera)  # ahead of its first alert
            changed |= {t: text for t, text in entities.items() if t not in self._retained}
        if event.type in _VERDICTS:
            changed[topics.camera(event.camera)] = event.model_dump_json()
            if event.person:
                changed[topics.person(event.person.id)] = event.model_dump_json()
        elif event.corrected:  # it may stand in for a verdict that never came
            self._read_again(event.person)
        if event.type in _OF_VISITS:
            changed[topics.liveness(event.camera)] = _liveness(event)
        if event.person and _is_sighting(event):
            changed[topics.last_seen(event.person.id)] = _sighting(event)
        self._retained |= changed
        return [(topic, text, True) for topic, text in changed.items()]

    def _is_removed(self, camera: str) -> bool:
        last = self._journal.latest(limit=1, filters=Filters([camera]))
        return any(
            event.type is EventType.CAMERA_DOWN and event.detail == REMOVED for event in last
        )

    def _is_posted(self, camera: str) -> bool:
        """Such a camera is never up or down, and counts as online."""
        return not self._journal.latest(limit=1, filters=Filters([camera], types=_CAMERA_STATES))

    def _take_notices(self) -> None:
        while self._notices:
            notice = self._notices.popleft()
            if notice.kind == "undecided":
                self._undecided[notice.track] = notice.camera
            else:
                self._read_again(notice.person, notice.was)

    def _read_again(self, *people: EventPerson | None) -> None:
        """Have the next `changes` read these people's visits afresh, and every camera's."""
        self._basis = None
        self._names |= {person.id: "" for person in people if person}

    def _people(self, position: int) -> Messages:
        topics = self._topics
        wanted: Messages = {}
        names = {person.id: person.name for person in self._journal.store.people()}
        if self._names.keys() - names.keys():  # perhaps by a merge, so another has their visits
            self._names = {}
        for id, name in names.items():
            wanted |= self._discovery.person(id, name)
            if self._names.get(id) == name:
                wanted |= {t: self._retained[t] for t in (topics.person(id), topics.last_seen(id))}
                continue
            theirs = Filters(people=[id])
            latest = self._journal.latest(position + 1, _MOST_INTERRUPTED, theirs)
            wanted[topics.last_seen(id)] = next(
                map(_sighting, filter(_is_sighting, latest)), NOBODY
            )
            wanted[topics.person(id)] = self._last_arrival(theirs, position) if latest else NOBODY
        self._names = names
        return wanted

    def _cameras(self, cameras: dict[str, bool], position: int) -> Messages:
        topics = self._topics
        wanted: Messages = {}
        for name, up in cameras.items():
            wanted |= self._discovery.camera(name)
            wanted[topics.camera(name)] = self._last_arrival(Filters(cameras=[name]), position)
            last = self._journal.latest(position + 1, 1, Filters([name], types=_OF_VISITS))
            wanted[topics.liveness(name)] = _liveness(last[0]) if last else NOBODY
            wanted[topics.camera_status(name)] = ONLINE if up else OFFLINE
        return wanted

    def _last_arrival(self, filters: Filters, position: int) -> str:
        """The last verdict. An undecided visit has none, so once corrected its end stands in."""
        journal = self._journal
        verdicts = journal.latest(position + 1, 1, replace(filters, types=_VERDICTS))
        last, since = (verdicts[0].model_dump_json(), verdicts[0].seq) if verdicts else (NOBODY, 0)
        for entry in journal.search(replace(filters, types=[EventType.DEPARTED]), since):
            if entry.seq <= position and (end := json.loads(entry.json))["corrected"]:
                last = entry.json if len(journal.visit(end["track"])) == 1 else last
        return last

    def _occupancy(self, cameras: Collection[CameraHealth]) -> Iterator[tuple[str, str]]:
        # An undecided visit can end with no event, as when it turns out to be another's.
        watching = {camera.name for camera in cameras if camera.tracks}
        self._undecided = {
            track: camera
            for track, camera in self._undecided.items()
            if camera in watching and not self._journal.visit(track)
        }
        decided, undecided = self._journal.open_visits(), list(self._undecided.values())
        for name in (camera.name for camera in cameras):
            here = [event.person for event in decided if event.camera == name]
            state = {
                "occupied": bool(here) or name in undecided,
                "people": sorted({person.name for person in here if person}),
                "strangers": here.count(None),
                "undecided": undecided.count(name),
            }
            yield self._topics.occupancy(name), json.dumps(state, ensure_ascii=False)


def _is_sighting(event: Event) -> bool:
    return event.type is not EventType.DEPARTED or event.duration is not None


def _liveness(event: Event) -> str:
    return event.model_dump_json(include={"time", "track", "live", "reason"})


def _sighting(event: Event) -> str:
    return event.model_dump_json(include={"time", "camera", "track", "corrected", "live"})
