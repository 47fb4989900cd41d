"""Tells the pictures and videos that Canthus drew from the user's own, which it never replaces."""

import os
from pathlib import Path

from canthus.models.errors import InputError

SIGNATURE = "Drawn by Canthus, which may replace it"
"""In the metadata of every picture and video that a command writes."""
_END_BYTES = 1 << 16
"""Each format that is written has its metadata this near to its start or its end."""


def check_output(path: Path) -> None:
    """Raise InputError unless the file can be written, and is new, empty or an earlier output."""
    try:
        if not os.path.lexists(path):
            path.touch(exist_ok=False)
            path.unlink()
        elif path.is_dir() or (path.is_file() and not _is_replaceable(path)):
            cause = "it exists, and Canthus did not write it"
            raise InputError(path, cause, "give a new file's name")
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> InputError:
    return InputError(path, str(error.strerror).lower(), "name a file that can be written")


def _is_replaceable(path: Path) -> bool:
    with path.open("r+b") as file:
        ends = file.read(_END_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return not ends or SIGNATURE.encode() in ends + file.read()
