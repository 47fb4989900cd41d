"""Turns what a caller hands over into what enrolment and identification read."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from canthus.gallery.depth_frames import is_depth_picture
from canthus.gallery.enrolment import Verdict
from canthus.gallery.folders import belongings, usable_files
from canthus.gallery.photos import PHOTO_SUFFIXES
from canthus.gallery.records import Upload
from canthus.gallery.scans import SCAN_SUFFIXES
from canthus.gallery.video import VIDEO_SUFFIXES
from canthus.gallery.views import Source
from canthus.models.errors import InputError

SUFFIXES = PHOTO_SUFFIXES | SCAN_SUFFIXES | VIDEO_SUFFIXES
_READ_FROM_DISK = (SUFFIXES - PHOTO_SUFFIXES) | {".mtl"}


def has_depth(file: Path | Upload) -> bool:
    return _suffix(file) in SCAN_SUFFIXES or (isinstance(file, Path) and is_depth_picture(file))


def _suffix(file: Path | Upload) -> str:
    return Path(file.name).suffix.lower()


class Intake:
    """Keeps uploaded scans and videos in a private folder while they are read."""

    def __init__(self) -> None:
        self._scratch: TemporaryDirectory[str] | None = None
        self._names: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._scratch:
            self._scratch.cleanup()
        if isinstance(error, InputError) and error.source in self._names:
            raise InputError(
                self._names[error.source], error.cause, error.fix, error.reason
            ) from None

    def sources(self, given: Iterable[str | os.PathLike[str] | Source]) -> list[Source]:
        """Folders are listed, and a scan's materials and textures are left for it to find."""
        found: list[Source] = []
        for source in given:
            if not isinstance(source, str | os.PathLike):
                found.append(source)
            elif not Path(source).is_dir():
                found.append(Path(source))
            elif files := usable_files(Path(source), SUFFIXES, nested=True):
                found += files
            else:
                raise InputError(source, "the folder has no photo, scan or video", "put some in")
        on_disk = any(isinstance(s, Upload) and _suffix(s) in _READ_FROM_DISK for s in found)
        paths = [self.path(s) if on_disk and isinstance(s, Upload) else s for s in found]
        parts = belongings([path for path in paths if isinstance(path, Path)])
        return [
            source
            if isinstance(source, Upload) and _suffix(source) not in _READ_FROM_DISK
            else path
            for source, path in zip(found, paths, strict=True)
            if not (isinstance(path, Path) and path in parts)
        ]

    def path(self, file: Path | Upload) -> Path:
        """Uploads lie side by side under their own names, which is how an OBJ finds its texture."""
        if isinstance(file, Path):
            return file
        self._scratch = self._scratch or TemporaryDirectory(prefix="canthus-upload-")
        try:
            path = Path(self._scratch.name, Path(file.name).name)
            if path.exists():
                path = Path(self._scratch.name, f"{len(self._names)}{_suffix(file)}")
            with path.open("xb") as copy:
                copy.write(file.data)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "the name cannot be used").lower()
            raise InputError(file, cause, "check its name, and the free space in TMPDIR") from None
        self._names[str(path)] = file.name
        return path

    def renamed(self, verdict: Verdict) -> Verdict:
        """With an upload's own name in place of its passing path."""
        return replace(verdict, source=self._names.get(verdict.source, verdict.source))
