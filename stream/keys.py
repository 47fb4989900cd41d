"""A host's CURVE key, the server that it trusts, and the clients that it allows."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_config_path

from canthus.models.errors import InputError

_KEY = re.compile(r"[0-9a-f]{64}")
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Role(StrEnum):
    """What a key may do. A subscriber's key cannot feed the classifier, nor the reverse."""

    WORKER = "worker"
    SUBSCRIBER = "subscriber"


@dataclass(frozen=True)
class Allowed:
    name: str
    role: Role
    key: str


def default_folder() -> Path:
    return Path(os.environ.get("CANTHUS_KEYS") or user_config_path("canthus") / "keys")


@dataclass(frozen=True)
class Keys:
    """A flat folder: secret.key, server.pub, and NAME.worker or NAME.subscriber for each client.

    Each file holds one key as 64 hexadecimal digits, which survive any shell.
    """

    folder: Path = field(default_factory=default_folder)

    @classmethod
    def at(cls, folder: Path | str | None) -> Keys:
        return cls() if folder is None else cls(Path(folder))

    def secret(self) -> bytes:
        """This host's secret key, made on first use."""
        path = self.folder / "secret.key"
        if not os.path.lexists(path):
            self._write(path, os.urandom(32).hex(), replace=False)
        return _read(path)

    def public(self) -> bytes:
        import zmq
        from zmq.utils import z85

        return bytes(z85.decode(zmq.curve_public(z85.encode(self.secret()))))

    def server(self) -> bytes:
        """The key that a server must prove to hold: the trusted one, or else our own."""
        path = self.folder / "server.pub"
        return _read(path) if path.exists() else self.public()

    def trust(self, key: str) -> None:
        self._write(self.folder / "server.pub", _checked(key, "the key"))

    def allow(self, name: str, role: Role, key: str) -> None:
        self._write(self._entry(name, role), _checked(key, "the key"))

    def revoke(self, name: str) -> None:
        entries = [path for role in Role if (path := self._entry(name, role)).exists()]
        if not entries:
            raise InputError(name, "no key is allowed under this name", "see `canthus keys list`")
        for path in entries:
            path.unlink()

    def allowed(self) -> list[Allowed]:
        return [
            Allowed(path.stem, role, _read(path).hex())
            for role in Role
            for path in sorted(self.folder.glob(f"*.{role}"))
        ]

    def _entry(self, name: str, role: Role) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(name, "not a name for a key", "use letters, digits, '.', '-' and '_'")
        return self.folder / f"{name}.{role}"

    def _write(self, path: Path, key: str, *, replace: bool = True) -> None:
        """The file appears whole, and of two processes that make a secret at once, one wins."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile("w", dir=self.folder, delete=False) as draft:
                draft.write(f"{key}\n")
            try:
                (os.replace if replace else os.link)(draft.name, path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
        except OSError as error:
            if replace or not path.exists():
                cause = f"cannot be written ({error.strerror})"
                raise InputError(path, cause, "name a writable folder with --keys") from None


def _checked(text: str, source: object) -> str:
    key = text.strip().lower()
    if not _KEY.fullmatch(key):
        fix = "a key is the 64 hexadecimal digits that `canthus keys show` prints"
        raise InputError(source, "not a Canthus key", fix)
    return key


def _read(path: Path) -> bytes:
    try:
        return bytes.fromhex(_checked(path.read_text("utf-8-sig", errors="replace"), path))
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "check its owner") from None
