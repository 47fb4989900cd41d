"""Secrets that are made on first use and kept in the gallery's folder."""

from contextlib import suppress
from pathlib import Path


def kept_secret(path: Path, fresh: str) -> str:
    """The secret in the file, where `fresh` is put first if there is none."""
    with suppress(FileNotFoundError):
        if secret := path.read_text("utf-8-sig", "replace").strip():
            return secret
    path.touch(0o600)
    path.write_text(f"{fresh}\n")
    return fresh
