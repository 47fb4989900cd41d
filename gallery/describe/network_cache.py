"""Keeps compiled networks in the user's cache folder, since compiling is half of a start."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from canthus.models.arrays import Image

_DIGEST_BYTES = 32


def folder() -> Path:
    return platformdirs.user_cache_path("canthus", False) / "compiled"


def load(name: str, key: bytes) -> Image | None:
    """What was stored under this key, unless it is damaged. Processes share its memory."""
    try:
        stored = np.memmap(folder() / name, np.uint8, "c")
    except OSError, ValueError:
        return None
    blob, digest = stored[:-_DIGEST_BYTES], stored[-_DIGEST_BYTES:]
    return blob if digest.tobytes() == _digest(key, blob.data) else None


def store(name: str, key: bytes, blob: memoryview) -> None:
    """It replaces what had this name. Where nothing can be written, nothing is kept."""
    with suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder()) as scratch:
            Path(scratch, name).write_bytes(bytes(blob) + _digest(key, blob))
            Path(scratch, name).replace(folder() / name)


def _digest(key: bytes, blob: memoryview) -> bytes:
    digest = hashlib.sha256(key)
    digest.update(blob)
    return digest.digest()
