"""Named keys to the console and the API, each with a role. Only their hashes are stored."""

import hashlib
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from canthus.app.kept_secrets import read_kept_secret
from canthus.models.errors import InputError

FOLDER = "api-keys"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_SECRET_BYTES = 24
"""Too many to guess, so a plain hash protects a key as well as a slow one would."""


class Role(StrEnum):
    VIEWER = "viewer"
    """Sees cameras, events, visits and people, and changes nothing."""
    IDENTIFY_ONLY = "identify-only"
    """Asks who is in a photo, and nothing else."""
    POST_ONLY = "post-only"
    """Posts a camera's pictures, which become events, and nothing else."""
    ADMIN = "admin"


@dataclass(frozen=True)
class ApiKey:
    name: str
    role: Role
    digest: str
    made_at: datetime


class ApiKeys:
    """A file for each key, NAME.ROLE, that holds its hash.

    Nothing is cached, so a key ends with its file, and a damaged file costs only its own key.
    """

    def __init__(self, gallery: Path) -> None:
        self._folder = gallery / FOLDER

    def create(self, name: str, role: Role) -> str:
        """Returns the secret, which cannot be had again."""
        if self._files(name):
            raise InputError(name, "a key has this name already", "revoke it, or choose another")
        secret = f"canthus_{secrets.token_urlsafe(_SECRET_BYTES)}"
        self._folder.mkdir(0o700, exist_ok=True)
        file = self._folder / f"{name}.{role}"
        file.touch(0o600, exist_ok=False)
        file.write_text(f"{digest(secret.encode())}\n")
        return secret

    def revoke(self, name: str) -> None:
        if not (files := self._files(name)):
            raise InputError(name, "no key has this name", "see `canthus api-keys list`")
        for file in files:
            file.unlink()

    def all(self) -> list[ApiKey]:
        """Those that are in force, by name."""
        found = []
        for file in sorted(self._folder.glob("*")):
            with suppress(OSError, ValueError, InputError):  # just revoked, or not a key's file
                made_at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                if stored := read_kept_secret(file):
                    found.append(ApiKey(file.stem, Role(file.suffix[1:]), stored, made_at))
        return found

    def _files(self, name: str) -> list[Path]:
        if not _NAME.fullmatch(name):
            fix = "use up to 64 of A to Z, digits, '.', '-' and '_'"
            raise InputError(name, "not a name for a key", fix)
        return [file for role in Role if (file := self._folder / f"{name}.{role}").exists()]


def digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()
