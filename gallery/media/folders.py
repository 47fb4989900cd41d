"""Folders as people keep them: with the litter of file managers, and numbered without zeros."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from canthus.gallery.media.photos import PHOTO_SUFFIXES
from canthus.gallery.media.scan_assets import as_text, folded, name_pattern
from canthus.models.errors import InputError

# Beside hidden files: what archives, Windows and network drives leave among photos.
_LITTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "ehthumbs.db", "desktop.ini"}
_MAY_NAME_TEXTURES = {".obj", ".ply", ".wrl", ".vrml"}
_HEADER_BYTES = 65_536


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def entries(folder: Path) -> list[Path]:
    """The files and folders that the user put here, in natural order."""
    try:
        found = list(folder.iterdir())
    except OSError as error:
        raise InputError(folder, str(error.strerror).lower(), "give a readable folder") from None
    kept = (p for p in found if not p.name.startswith(".") and p.name.casefold() not in _LITTER)
    return sorted(kept, key=natural_order)


def usable_files(folder: Path, suffixes: Collection[str], nested: bool = False) -> list[Path]:
    """Those with one of the lower-case `suffixes`. Links to folders are not followed down."""
    files = []
    for path in entries(folder):
        if not path.is_dir():
            if path.suffix.lower() in suffixes:
                files.append(path)
        elif nested and not path.is_symlink():
            files += usable_files(path, suffixes, nested)
    return files


def person_folders(folder: Path) -> list[Path]:
    """The folder of each person. Raises InputError if there is none."""
    if not (people := [path for path in entries(folder) if path.is_dir()]):
        raise InputError(
            folder, "there is no folder in it", "put each person's files in a folder of their name"
        )
    return people


def people_in(folder: Path, suffixes: Collection[str]) -> dict[str, list[Path]]:
    """Each subfolder's name and the files under it, which may be none."""
    return {p.name: usable_files(p, suffixes, nested=True) for p in person_folders(folder)}


def belongings(paths: Collection[Path]) -> set[Path]:
    """Those of `paths` that belong to a scan among them: its materials and its textures."""
    scans = [path for path in paths if path.suffix.lower() in _MAY_NAME_TEXTURES and path.is_file()]
    folders = {scan.parent for scan in scans}
    materials = [path for folder in folders for path in usable_files(folder, {".mtl"})]
    text = ""
    for path in scans + materials:
        with suppress(OSError), path.open("rb") as file:
            text += folded(as_text(file.read(_HEADER_BYTES))) + "\n"

    def is_named(path: Path) -> bool:
        return bool(re.search(rf"""[\s"'/\\]{name_pattern(path.name)}[\s"']""", text))

    textures = {path for path in paths if path.suffix.lower() in PHOTO_SUFFIXES and is_named(path)}
    return textures | set(materials).intersection(paths)
