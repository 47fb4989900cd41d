"""`Feed`: a program's own frames to events, in its own process and with no sockets."""

import logging
import os
from contextlib import ExitStack
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import TypeAdapter, ValidationError

from canthus.gallery.describe.describer import Describer
from canthus.gallery.location import default_folder
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.media.given_frames import as_frame
from canthus.gallery.store import calibrations
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import Options
from canthus.stream.capture.cameras import MAX_NAME_LENGTH, CameraName, Scope
from canthus.stream.classifier import Classifier
from canthus.stream.events import Event
from canthus.stream.messages import Moment, Reply, Request, settle
from canthus.stream.naming import as_of_now
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

if TYPE_CHECKING:
    from canthus.gallery.media.given_frames import GivenFrame

log = logging.getLogger(__name__)


class Feed:
    """One camera, whose frames the caller supplies. Use it from one thread at a time.

    It runs the watcher and the classifier that `replay` does. Events are numbered from 1, and
    neither the journal nor any bridge hears of them. Changes to the gallery apply at once.

    Args:
        gallery: Its folder, or a `Gallery`.
        scope: How the picture is set upright, and which of its faces count.
        camera: The name in its events.
    """

    def __init__(
        self,
        gallery: str | os.PathLike[str] | None = None,
        options: Options | None = None,
        *,
        scope: Scope | None = None,
        camera: str = "feed",
    ) -> None:
        try:
            self._camera = TypeAdapter(CameraName).validate_python(camera)
        except ValidationError:
            fix = f"give 1 to {MAX_NAME_LENGTH} printable characters"
            raise InputError("camera", f"{camera!r} cannot be a name", fix) from None
        options, scope = options or Options(), scope or Scope()
        describer = Describer.load(options)
        with ExitStack() as on_failure:
            self._store = on_failure.enter_context(Store(Path(gallery or default_folder())))
            if remark := calibrations.outdated(self._store, describer.key):
                log.warning("%s", remark)
            self._recognizer = Recognizer(self._store, describer, options)
            if not self._recognizer.people:
                log.warning("nobody is enrolled in %s; see `canthus enroll`", self._store.folder)
            describer.warm_up()
            self._recognizer.warm_up()
            on_failure.pop_all()
        self._classifier = Classifier(self._recognizer)
        self._watcher = Watcher(ColourSensor(describer, scope))
        self._mounting = scope.mounting
        self._time_s: float | None = None
        self._seq, self._is_closed = 0, False
        self._said: list[Event] = []
        """By the classifier, and not yet numbered."""
        self._last_events: list[Event] = []
        """Those that leaving the `with` block brought about, until `close` is asked for them."""

    def push(self, frame: GivenFrame, time_s: float, time: datetime | None = None) -> list[Event]:
        """The events that this frame brings about. A frame that is refused changes nothing.

        Args:
            frame: An RGB array, a Pillow image or a PyAV frame. It is neither kept nor changed.
            time_s: Seconds on any clock that never goes back. It becomes `media_time`.
            time: The same moment by the calendar, for the events' `time`.
        """
        if self._is_closed:
            raise CanthusError("this feed is closed; make a new one")
        time_s = self._checked_time_s(time_s, time)
        picture, self._time_s = as_frame(frame, time_s, self._mounting), time_s
        self._follow_gallery()
        settle(self._watcher.see(picture, time), self._ask)
        return self._numbered()

    def close(self) -> list[Event]:
        """End every visit, and return the events of that, once. It also works after `with`."""
        if self._is_closed:
            events, self._last_events = self._last_events, []
            return events
        self._is_closed = True
        with self._store:
            self._follow_gallery()
            settle(self._watcher.close(), self._ask)
            self._said += self._classifier.close_camera(self._camera)
            return self._numbered()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._last_events = self.close()

    def _checked_time_s(self, time_s: object, time: datetime | None) -> float:
        if not isinstance(time_s, Real):
            raise InputError("time_s", f"it is a {type(time_s).__name__}", "give seconds")
        seconds = float(time_s)
        try:
            Moment(media_time=seconds, time=time, box=(0, 0, 0, 0))
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("time",):
                fix = "give a datetime with a time zone, such as datetime.now(UTC)"
                raise InputError("time", f"{time!r} is not a known moment", fix) from None
            raise InputError("time_s", f"{seconds:g} is out of range", "give seconds") from None
        if self._time_s is not None and seconds <= self._time_s:
            cause = f"{seconds} is not after the last frame's {self._time_s}"
            fix = "use a clock that only goes forward, or a new feed for a new source"
            raise InputError("time_s", cause, fix)
        return seconds

    def _follow_gallery(self) -> None:
        before = self._recognizer.revision
        self._recognizer.refresh()
        if self._recognizer.revision != before:
            self._watcher.reconsider()

    def _ask(self, request: Request) -> Reply:
        reply, events = self._classifier.handle(self._camera, request)
        self._said += events
        return reply

    def _numbered(self) -> list[Event]:
        if not self._said:
            return []
        numbered = [
            event.model_copy(update={"seq": seq})
            for seq, event in enumerate(self._said, start=self._seq + 1)
        ]
        events = as_of_now(self._store, numbered)
        self._seq, self._said = events[-1].seq, []
        return events
