"""Replays recordings into the journal, where they can be searched beside the live events."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from canthus.gallery.media.video import PARTLY_READ
from canthus.models.errors import InputError
from canthus.stream.archive.camera_names import camera_names
from canthus.stream.archive.dated_names import time_in_name
from canthus.stream.archive.footage import Footage, Found, find_recordings, open_footage
from canthus.stream.archive.replays import Replay
from canthus.stream.archive.wall_clock import WallClock, instants, with_starts
from canthus.stream.capture.cameras import Scope
from canthus.stream.events import Event
from canthus.stream.journal import imports
from canthus.stream.journal.imports import Imported
from canthus.stream.journal.journal import Journal
from canthus.stream.processes.control import text

_SAMPLE_BYTES = 1 << 16
"""Of a file's start, middle and end. With its size they tell it from any other recording."""
_UNDATED = (
    "nothing in it or in its name says when it was recorded",
    "give --start, or name it like door_20310630_180000.mp4",
)


@dataclass(eq=False, kw_only=True)
class Import(Replay):
    """Call `run`. Each recording is committed as it ends, so running it again resumes.

    Args:
        camera: The camera of all the recordings. Default: by their folders.
        scopes: The settings of cameras, by name.
        again: Whether to watch those that were imported before, and replace their visits.
    """

    camera: str | None = None
    scopes: Mapping[str, Scope] = field(default_factory=dict)
    again: bool = False
    on_error: Callable[[InputError], None] = field()

    def run(self) -> None:
        self.imported = Counter[str]()
        """How many recordings each camera has gained."""
        self.known = 0
        """How many had been imported before."""
        self._events = list[Event]()
        with Journal(self._folder, create=False) as self._journal:
            self._wanted = self._choose()
            if self._wanted:  # no process is started for nothing
                for event in self:
                    self._events.append(event)

    def _choose(self) -> dict[str, tuple[Footage, Imported, str]]:
        """What is to be watched, by name: also what tells it from others, and how it is shown."""
        found = find_recordings(self._paths, self._refuse)
        cameras = camera_names(found, self.scopes)
        shown = {one.path: _shown(one) for one in found}
        unseen = [one for one in found if not self._is_unchanged(one.path)]
        self.known, wanted = len(found) - len(unseen), {}
        for item in with_starts(open_footage(unseen, self._refuse), self.start, self.zone):
            if not item.start:
                self._refuse(InputError(item.path, *_UNDATED))
                continue
            camera, start_s = self.camera or cameras[item.path], item.start.time.timestamp()
            try:
                stamp, content = _stamp(item.path), _content(item.path)
            except OSError as error:  # a full recorder deletes its oldest files
                self._refuse(InputError(item.path, str(error.strerror).lower(), "check the path"))
                continue
            recording = Imported(item.path.resolve(), stamp, content, camera, start_s)
            if not self.again and imports.is_known(self._journal, recording):
                self.known += 1
                continue
            scope = self.scopes.get(camera, Scope())
            wanted[item.name] = (replace(item, scope=scope), recording, shown[item.path])
        return wanted

    def _is_unchanged(self, path: Path) -> bool:
        """False also for a file that may be needed to tell the time of others."""
        with suppress(OSError):  # opening it will tell
            stamp = _stamp(path)
            if not (self.again or self.start):
                named = time_in_name(path)
                is_sure = not named or len(instants(named.time, self.zone)) == 1
                return is_sure and imports.is_unchanged(self._journal, path.resolve(), stamp)
        return False

    def _footage(self) -> list[Footage]:
        return [item for item, *_ in self._wanted.values()]

    def _on_watched(
        self, item: Footage, clock: WallClock | None, video_s: float, failures: Sequence[InputError]
    ) -> None:
        super()._on_watched(item, clock, video_s, failures)
        _, recording, shown = self._wanted[item.name]
        changes = {"camera": recording.camera, "recording": shown}
        events, self._events = [event.model_copy(update=changes) for event in self._events], []
        if any(failure.fix != PARTLY_READ for failure in failures):
            if not events:
                return
            recording = replace(recording, stamp="", content="")
        assert clock
        # A recording with no visit joins nothing, so its clock need not be read through.
        end_s = clock.at(video_s).timestamp() if events else recording.start_s + video_s
        imports.add(self._journal, recording, end_s, events)
        self.imported[recording.camera] += 1


def _shown(found: Found) -> str:
    """Its path from the folder that was named on, which tells nothing else of this host."""
    below = found.path.relative_to(found.source)
    return text((found.source.resolve().name / below).as_posix())


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _content(path: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        digest.update(b"%d " % (size := file.stat().st_size))
        with file.open("rb") as opened:
            for at in (0, size // 2, max(0, size - _SAMPLE_BYTES)):
                opened.seek(at)
                digest.update(sample := opened.read(_SAMPLE_BYTES))
            # Some recorders make a file at its full size and then fill it, which samples miss.
            if not sample.strip(b"\0"):
                opened.seek(0)
                digest.update(hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()[:32]
