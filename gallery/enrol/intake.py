"""Turns what a caller hands over into what enrolment and identification read."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image as Pillow

from canthus.gallery.describe.scans import SCAN_SUFFIXES
from canthus.gallery.enrol.enrolment import FileVerdict
from canthus.gallery.enrol.sources import Source
from canthus.gallery.enrol.sweeps import Sweep
from canthus.gallery.enrol.views import Offer
from canthus.gallery.media.depth_frames import is_depth_picture
from canthus.gallery.media.folders import belongings, usable_files
from canthus.gallery.media.photos import IN_MEMORY, PHOTO_SUFFIXES, as_upload
from canthus.gallery.media.video_kinds import VIDEO_SUFFIXES
from canthus.gallery.records import Upload
from canthus.gallery.store.copies import TemporaryFaces
from canthus.models.arrays import Image
from canthus.models.errors import InputError
from canthus.models.face.frames import Frame

type File = (
    str
    | os.PathLike[str]
    | Upload
    | bytes
    | bytearray
    | memoryview
    | io.IOBase
    | Image
    | Pillow.Image
)
"""A path, a named file's bytes, a photo's bytes or open file, or a picture in memory."""
type Given = File | Iterable[File] | Iterable[Frame] | Sweep | Offer

SUFFIXES = PHOTO_SUFFIXES | SCAN_SUFFIXES | VIDEO_SUFFIXES
_READ_FROM_DISK = (SUFFIXES - PHOTO_SUFFIXES) | {".mtl"}
_BYTES, _PICTURES = (bytes, bytearray, memoryview), (np.ndarray, Pillow.Image)
_FILE_TYPES = (str, os.PathLike, Upload, io.IOBase, *_BYTES, *_PICTURES)


def has_depth(file: Path | Upload) -> bool:
    return _suffix(file) in SCAN_SUFFIXES or (isinstance(file, Path) and is_depth_picture(file))


def one_file(file: File) -> Path | Upload:
    if isinstance(file, str | os.PathLike):
        return Path(file)
    if isinstance(file, _PICTURES):
        return as_upload(file)
    if isinstance(file, io.BufferedIOBase | io.RawIOBase) and not file.closed:
        file = file.read() or b""
    if isinstance(file, _BYTES):
        return Upload(IN_MEMORY, bytes(file))
    if isinstance(file, Upload):
        return file
    fix = "give a path, bytes, a file that is open for reading bytes, an array or a Pillow image"
    raise InputError(IN_MEMORY, f"this {type(file).__name__} cannot be read", fix)


def is_video(file: Path | Upload) -> bool:
    return _suffix(file) in VIDEO_SUFFIXES


def _suffix(file: Path | Upload) -> str:
    return Path(file.name).suffix.lower()


class Intake:
    """Keeps uploaded scans and videos in a private folder while they are read."""

    def __init__(self) -> None:
        self._refused: list[FileVerdict] = []
        self._scratch: TemporaryFaces | None = None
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

    def sources(self, given: Iterable[Given]) -> list[Source]:
        """Folders are listed, and a scan's materials and textures are left for it to find."""
        found = [source for one in given for source in self._listed(one)]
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
        self._scratch = self._scratch or TemporaryFaces()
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

    def completed(self, verdicts: list[FileVerdict]) -> list[FileVerdict]:
        """With those on unusable folders, and each upload's name in place of its passing path."""
        return self._refused + [
            replace(verdict, source=self._names.get(verdict.source, verdict.source))
            for verdict in verdicts
        ]

    def _listed(self, given: Given) -> list[Source]:
        if isinstance(given, Sweep | Offer):
            return [given]
        if isinstance(given, Iterable) and not isinstance(given, _FILE_TYPES):
            rest: Iterator[Any] = iter(given)
            first = list(islice(rest, 1))
            if first and isinstance(first[0], _FILE_TYPES):
                return [source for file in chain(first, rest) for source in self._listed(file)]
            return [chain(first, rest)] if first else []
        try:
            file = one_file(given)
            if isinstance(file, Upload) or not os.path.isdir(file):  # noqa: PTH112 (never raises)
                return [file]
            if not (files := usable_files(file, SUFFIXES, nested=True)):
                raise InputError(file, "the folder has no photo, scan or video", "put some in")
            return list(files)
        except InputError as error:
            self._refused.append(
                FileVerdict(error.source, "refused", f"{error.cause}; {error.fix}")
            )
            return []
