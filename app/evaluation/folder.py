"""Trials from a folder per person. Each photo is tried twice: with its owner enrolled, and not."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from canthus.app.evaluation.trials import Results, Trial
from canthus.app.fitting.site import with_distant_copies
from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.enrol.enrolment import Enroller
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.verdict import Sighting
from canthus.gallery.media.photos import read_photo
from canthus.gallery.records import Person, checked_name
from canthus.gallery.store.copies import TemporaryFaces
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError, InputError
from canthus.models.face.frames import Still
from canthus.models.options import Options

type People = Mapping[str, Sequence[Path]]

_log = logging.getLogger(__name__)


class TrialStore(Store):
    """A gallery that can pretend that one of its people was never enrolled."""

    _absent: str | None = None
    _pretences = 0

    def leave_out(self, person_id: str | None) -> None:
        self._absent, self._pretences = person_id, self._pretences + 1

    def revision(self) -> int:
        return super().revision() + self._pretences

    def people(self) -> list[Person]:
        return [person for person in super().people() if person.id != self._absent]


@contextmanager
def throwaway_store() -> Iterator[TrialStore]:
    with TemporaryFaces() as folder, TrialStore(folder) as store:
        yield store


def enrol_first(
    store: Store,
    describer: Describer,
    people: People,
    count: int | None,
    advance: Callable[[float], None],
) -> People:
    """Enrol each person from the first `count` photos that enrolment takes, or from all.

    Returns the photos that are left.
    """
    enroller, others = Enroller(store, describer), {}
    for name, photos in people.items():
        used: list[Path] = []
        added = 0
        for photo in photos:
            if count is None or added < count:
                (verdict,) = enroller.enrol(name, [photo])
                added += verdict.status == "added"
                used += [photo] if verdict.status != "refused" else []
        if not used:
            _log.warning("%s: no photo could be enrolled; `canthus enroll` says why", name)
        others[name] = [photo for photo in photos if photo not in used]
        advance(1)
    return others


def try_photos(
    store: TrialStore,
    describer: Describer,
    options: Options,
    false_alarms: Sequence[float],
    probes: People,
    on_error: Callable[[InputError], None],
    advance: Callable[[float], None],
) -> Results:
    size = len(store.people())
    if size < 2 or not any(probes.values()):
        raise CanthusError(
            f"{size} could be enrolled, and {sum(map(len, probes.values()))} photos are left to "
            "try; give two or more people, and more photos of each than --enroll takes"
        )
    recognizers = {
        rate: Recognizer(store, describer, replace(options, false_alarm=rate))
        for rate in false_alarms
    }
    trials = []
    for name, photos in probes.items():
        seen = {}
        for photo in photos:
            try:
                seen[photo] = _main_face(describer, Still.from_rgb(read_photo(photo)))
            except InputError as error:
                on_error(error)
            advance(1)
        person = store.person(name)
        for enrolled in (True, False):
            store.leave_out(person.id if person and not enrolled else None)
            for recognizer in recognizers.values():
                recognizer.refresh()
            for photo, face in seen.items():
                trial = Trial(str(photo), checked_name(name), enrolled)
                if face:
                    _record(trial, face, {r: one.sight(face) for r, one in recognizers.items()})
                trials.append(trial)
    return Results(trials, size, false_alarms)


def looks_in(describer: Describer, photos: Sequence[Path]) -> Iterator[list[Observation]]:
    """To calibrate on. A photo that cannot be read is reported when it is tried."""
    rng = np.random.default_rng(0)
    for photo in photos:
        with suppress(InputError):
            frame = Still.from_rgb(read_photo(photo))
            if seen := _main_face(describer, frame):
                yield with_distant_copies(describer, frame, seen, rng)


def _main_face(describer: Describer, frame: Still) -> Observation | None:
    faces = describer.faces(frame, main_only=True)
    return describer.observe(frame, faces[0]) if faces else None


def _record(trial: Trial, seen: Observation, sightings: Mapping[float, Sighting]) -> None:
    trial.pupils_px, trial.turn_deg = seen.face.pupils_px, seen.face.turn_deg
    trial.names = {rate: {one.person.name} for rate, one in sightings.items() if one.person}
    trial.compared(sightings[min(sightings)].candidates)
