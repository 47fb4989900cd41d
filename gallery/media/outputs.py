"""Tells the pictures and videos that Canthus drew from the user's own, which it never replaces."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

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


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """A new file that only its owner can read. If writing fails, none is left."""
    try:
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        raise InputError(path, "it exists", "give a new file's name") from None
    except OSError as error:
        raise unwritable(path, error) from None
    try:
        with path.open("wb") as file:
            yield file
    except BaseException:
        path.unlink()
        raise


def unwritable(path: Path, error: OSError) -> InputError:
    return InputError(path, str(error.strerror).lower(), "name a file that can be written")


def _is_replaceable(path: Path) -> bool:
    with path.open("r+b") as file:
        ends = file.read(_END_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return not ends or SIGNATURE.encode() in ends + file.read()
