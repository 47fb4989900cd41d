"""What a request can show to get in: the API key, or the cookie of a console session."""

import hmac
import json
import logging
import os
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request

from canthus.app.kept_secrets import kept_secret, read_kept_secret
from canthus.models.errors import CanthusError, InputError

KEY_FILE, SESSIONS_FILE = "api.key", "sessions.json"
SESSION_S = 14 * 86_400
MAX_SESSIONS = 1000
"""Past this the oldest ends, so a script that logs in for every call cannot fill the disk."""
SHORT_KEY = 16

_log = logging.getLogger(__name__)


class NoKeyError(CanthusError):
    """The key's file has become unusable, and nobody gets in until it is mended."""


class Key:
    """CANTHUS_API_KEY, or else the key in the gallery's folder as it is at this moment."""

    def __init__(self, folder: Path) -> None:
        self._fixed = os.environ.get("CANTHUS_API_KEY", "").strip()
        self.file = None if self._fixed else folder / KEY_FILE
        self._complaint: str | None = None
        secret = kept_secret(self.file, secrets.token_urlsafe(24)) if self.file else self._fixed
        if len(secret) < SHORT_KEY:
            place = self.file or "CANTHUS_API_KEY"
            _log.warning("%s is easy to guess; use %d characters or more", place, SHORT_KEY)

    def secret(self) -> str:
        if self.file is None:
            return self._fixed
        try:
            # No new key is made here: whoever emptied the file may be about to write to it.
            if not (secret := read_kept_secret(self.file)):
                fix = "put a key in it, or restart Canthus to have one made"
                raise InputError(self.file, "it is empty or missing", fix)
        except InputError as error:
            if str(error) != self._complaint:
                _log.error("nobody can use the console or the API. %s", error)
            self._complaint = str(error)
            raise NoKeyError(f"{KEY_FILE}: {error.cause}; {error.fix}") from None
        self._complaint = None
        return secret

    def matches(self, offered: bytes) -> bool:
        return hmac.compare_digest(offered.strip(), self.secret().encode(errors="surrogateescape"))

    def sign(self, text: str) -> str:
        secret = self.secret().encode(errors="surrogateescape")
        return hmac.digest(secret, f"session {text}".encode(), "sha256").hex()


class Sessions:
    """The console's logins. They outlast a restart, and end when the key changes.

    The file holds each cookie as signed with the key, from which neither can be recovered.
    """

    def __init__(self, folder: Path, key: Key) -> None:
        self._file, self._key = folder / SESSIONS_FILE, key
        self._changing = threading.Lock()
        self._ends_s: dict[str, float] = {}
        with suppress(OSError, ValueError, TypeError):  # people then log in again
            self._ends_s = {id: float(end) for id, end in json.loads(self._file.read_bytes())}

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, so two services on one host need two names."""
        return f"canthus_{self._key.sign('cookie')[:8]}"

    def begin(self) -> str:
        """Returns the cookie's value."""
        token = secrets.token_urlsafe(32)
        with self._changing:
            self._keep(self._ends_s | {self._key.sign(token): time.time() + SESSION_S})
        return token

    def end(self, request: Request) -> None:
        ended = self._id(request)
        with self._changing:
            self._keep({id: end_s for id, end_s in self._ends_s.items() if id != ended})

    def includes(self, request: Request) -> bool:
        return self._ends_s.get(self._id(request), 0) > time.time()

    def _id(self, request: Request) -> str:
        return self._key.sign(request.cookies.get(self.cookie_name, ""))

    def _keep(self, ends_s: dict[str, float]) -> None:
        current = [(id, end_s) for id, end_s in ends_s.items() if end_s > time.time()]
        self._ends_s = dict(current[-MAX_SESSIONS:])
        # The old list goes first, so that on a full disk a restart revives no ended session.
        with suppress(OSError):
            self._file.unlink(missing_ok=True)
            self._file.touch(0o600)
            self._file.write_text(json.dumps(list(self._ends_s.items())))


class Credentials:
    def __init__(self, folder: Path) -> None:
        self.key = Key(folder)
        self.sessions = Sessions(folder, self.key)

    def admit(self, request: Request) -> bool:
        """Whether the request may be answered now. Raises NoKeyError if none may."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        offers = [request.headers.get("x-api-key", ""), token if scheme.lower() == "bearer" else ""]
        # Headers are decoded as Latin-1, so this gives back the bytes that were sent.
        has_key = any(self.key.matches(offer.encode("latin-1")) for offer in offers if offer)
        return has_key or self.sessions.includes(request)
