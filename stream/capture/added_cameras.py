"""The file in the gallery's folder that keeps the cameras added in the console, with passwords."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from canthus.gallery.media.outputs import private_file
from canthus.gallery.store.database import StorageError
from canthus.models.errors import InputError
from canthus.stream.capture.cameras import Camera

FILE = "cameras.json"


class _Contents(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    format: Literal[1]
    cameras: list[Camera]


def read(gallery: Path) -> list[Camera]:
    path = gallery / FILE
    try:
        return _Contents.model_validate_json(path.read_bytes()).cameras
    except FileNotFoundError, NotADirectoryError:
        return []
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), "let Canthus's user read it") from None
    except ValueError:
        fix = "put a copy in its place, or move it away and add the cameras again"
        raise InputError(path, "it is damaged, or from a later release", fix) from None


def write(gallery: Path, cameras: Iterable[Camera]) -> None:
    """For its owner alone. After a crash or on a full disk, the old file is whole."""
    contents = _Contents(format=1, cameras=list(cameras))
    draft = gallery / f"{FILE}.new"
    try:
        draft.unlink(missing_ok=True)
        with private_file(draft) as file:
            file.write(contents.model_dump_json(exclude_defaults=True, indent=1).encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(gallery / FILE)
    except (OSError, InputError) as error:
        with suppress(OSError):
            draft.unlink()
        cause = error.cause if isinstance(error, InputError) else str(error.strerror).lower()
        fix = "check the gallery's folder and its disk"
        raise StorageError(f"{FILE} cannot be written ({cause}); {fix}") from None
