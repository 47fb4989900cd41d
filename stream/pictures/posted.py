"""Single pictures that another program has from its own camera, entered in the journal.

Each face is a visit of no length: its verdict, if it has one, and `departed`, written together.
A visit's track is derived from what it says, so that to say it again adds nothing.
"""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from canthus.gallery import Gallery
from canthus.gallery.records import Upload
from canthus.models.errors import InputError
from canthus.stream.events import Event, EventPerson, EventType
from canthus.stream.journal.journal import Journal
from canthus.stream.pictures import snapshots
from canthus.stream.pictures.album import Album

if TYPE_CHECKING:
    from canthus.gallery.match.verdict import Sighting

MOST_CAMERAS = 1000
"""In the journal. Each becomes a device on a broker, so a sender must not make endless ones."""


@dataclass(frozen=True)
class PostedPicture:
    file: Upload
    camera: str
    time: datetime
    occasion: str | None = None
    """Shared by the sender's pictures of one happening. Without it, each picture is its own."""


@dataclass(frozen=True)
class Entered:
    events: list[Event]
    """Of every face in the picture, largest first, whether they are new or were there before."""
    added: int


def enter(picture: PostedPicture, gallery: Gallery, journal: Journal, album: Album) -> Entered:
    """Call it from one thread at a time, or a picture that is sent twice may be entered twice."""
    from canthus.gallery.media.photos import read_photo  # only matching pays for these
    from canthus.models.face.frames import Still
    from canthus.models.face.pose import Face

    if len(cameras := journal.cameras()) >= MOST_CAMERAS and picture.camera not in cameras:
        raise InputError(picture.camera, f"there are {MOST_CAMERAS} cameras", "name one of them")
    image, recognizer = read_photo(picture.file), gallery.recognizer()
    faces = _by_track(picture, recognizer.identify(image))
    new = {track: face for track, face in faces.items() if not journal.visit(track)}
    frame, events = Still.from_rgb(image), list[Event]()
    for track, face in new.items():
        assert face.points_px is not None
        snapshot = snapshots.take(frame, Face(face.points_px, face.detection_score), worth=1.0)
        album.keep(track, [snapshot], face.person.id if face.person else None)
        events += _visit(picture, track, face, recognizer.describer.name)
    journal.append(events)
    return Entered([event for track in faces for event in journal.visit(track)], len(events))


def _by_track(picture: PostedPicture, faces: list[Sighting]) -> dict[str, Sighting]:
    """A person is one visit, even beside their reflection. The nameless are counted by kind."""
    occasion = picture.occasion or hashlib.sha256(picture.file.data).hexdigest()
    nameless = Counter[str]()
    by_track: dict[str, Sighting] = {}
    for face in faces:
        if face.person:
            who = face.person.id
        else:
            nameless[kind := "undecided" if face.reason else "unknown"] += 1
            who = f"{kind} {nameless[kind]}"
        digest = hashlib.sha256(json.dumps([picture.camera, occasion, who]).encode())
        by_track.setdefault(digest.hexdigest()[:32], face)
    return by_track


def _visit(picture: PostedPicture, track: str, face: Sighting, matcher: str) -> list[Event]:
    def event(kind: EventType, **details: object) -> Event:
        place = {"camera": picture.camera, "track": track, "time": picture.time, "box": face.box}
        if face.person:
            person = EventPerson(id=face.person.id, name=face.person.name)
            details |= {"person": person, "confidence": face.score}
        return Event.model_validate({"type": kind, "matcher": matcher, **place, **details})

    departed = event(EventType.DEPARTED, duration=0.0, reason=face.reason)
    if face.reason:
        return [departed]
    evidence = {"looks": 1.0} | (face.candidates[0].evidence if face.candidates else {})
    kind = EventType.IDENTIFIED if face.person else EventType.UNKNOWN
    return [event(kind, evidence=evidence), departed]
