"""`canthus eval PATH`: enrols what has to be, recalibrates if asked to, and runs the trials."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from canthus.app import output
from canthus.app.evaluation import folder, video
from canthus.app.evaluation.labels import labels_beside, read_labels
from canthus.app.evaluation.trials import FALSE_ALARMS, Results
from canthus.app.fitting.site import Probes, calibrate, check_enough
from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer, calibration_key
from canthus.gallery.media.folders import people_in
from canthus.gallery.media.photos import PHOTO_SUFFIXES
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.models.options import Options


@dataclass(frozen=True)
class Evaluation:
    gallery: Store
    """The user's. Its calibration is used, and only `recalibrate` changes anything in it."""
    describer: Describer
    options: Options
    recalibrate: bool
    on_error: Callable[[InputError], None]

    @property
    def false_alarms(self) -> list[float]:
        return sorted({*FALSE_ALARMS, self.options.false_alarm}, reverse=True)

    def on_folder(self, path: Path, enrolled_from: int) -> Results:
        people, describer = people_in(path, PHOTO_SUFFIXES), self.describer
        if self.recalibrate:
            check_enough(sum(len(photos) > enrolled_from for photos in people.values()))
        with folder.throwaway_store() as store:
            probes = self._enrol(store, people, enrolled_from)
            if self.recalibrate:
                looks = ((name, folder.looks_in(describer, own)) for name, own in probes.items())
                self._calibrate(store, looks)
            with output.progress("Trying photos", sum(map(len, probes.values()))) as advance:
                return folder.try_photos(
                    store,
                    describer,
                    self.options,
                    self.false_alarms,
                    probes,
                    self.on_error,
                    advance,
                )

    def on_video(self, path: Path, labels_path: Path | None, people: Path | None) -> Results:
        path.stat()
        labels, store = read_labels(labels_path or labels_beside(path)), self.gallery
        with ExitStack() as stack:
            if people:
                store = stack.enter_context(folder.throwaway_store())
                self._enrol(store, people_in(people, PHOTO_SUFFIXES), None)
            if self.recalibrate:
                check_enough(sum(bool(store.person(name)) for name in {v.person for v in labels}))
                with output.progress("Gathering looks", 1.0) as advance:
                    looks = video.looks_in(self.describer, path, labels, advance)
                self._calibrate(store, looks.items())
            with output.progress("Watching", 1.0) as advance:
                return video.try_video(
                    store, self.describer, self.options, self.false_alarms, path, labels, advance
                )

    @property
    def _key(self) -> str:
        return calibration_key(self.describer, self.options.evidence)

    def _enrol(self, store: Store, people: folder.People, count: int | None) -> folder.People:
        if calibration := self.gallery.setting(self._key):
            store.put_setting(self._key, calibration)
        if not self.recalibrate:
            Recognizer(store, self.describer, self.options)  # refuses an uncalibrated embedder now
        with output.progress("Enrolling", len(people)) as advance:
            return folder.enrol_first(store, self.describer, people, count, advance)

    def _calibrate(self, store: Store, looks: Iterable[tuple[str, Probes]]) -> None:
        with output.progress("Calibrating", None):
            calibration, people = calibrate(store, self.describer, self.options.evidence, looks)
        for target in {store, self.gallery}:
            target.put_setting(self._key, calibration.arrays())
        output.note(
            f"{self.gallery.folder} is now calibrated on {people} people; `canthus eval reset` "
            "undoes that. The figures below are on the same people, so check them on others."
        )
