"""What a request can show to get in: a key, or the cookie of a console session."""

import hmac
import json
import logging
import os
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request

from canthus.app.api_keys import ApiKeys, Role, digest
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


@dataclass(frozen=True)
class Holder:
    """Whoever has shown a key. The main key's holder has neither name nor digest."""

    name: str | None
    role: Role
    digest: str = ""


MAIN_HOLDER = Holder(None, Role.ADMIN)


class Key:
    """The main key: CANTHUS_API_KEY, or else what the gallery's folder holds at this moment."""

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
    """The console's logins. They outlast a restart, and end with the key that began them.

    The file holds each cookie, joined to its key's digest, as signed with the main key. None of
    the three can be recovered from that, and a new main key ends every login.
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

    def begin(self, holder: Holder) -> str:
        """Returns the cookie's value."""
        token = secrets.token_urlsafe(32)
        with self._changing:
            self._keep(self._ends_s | {self._id(token, holder): time.time() + SESSION_S})
        return token

    def end(self, request: Request, holder: Holder) -> None:
        ended = self._id(request.cookies.get(self.cookie_name, ""), holder)
        with self._changing:
            self._keep({id: end_s for id, end_s in self._ends_s.items() if id != ended})

    def includes(self, request: Request, holder: Holder) -> bool:
        token = request.cookies.get(self.cookie_name, "")
        return self._ends_s.get(self._id(token, holder), 0) > time.time()

    def _id(self, token: str, holder: Holder) -> str:
        return self._key.sign(f"{holder.digest} {token}" if holder.digest else token)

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
        self._named = ApiKeys(folder)

    def holder_of(self, secret: bytes) -> Holder | None:
        if self.key.matches(secret):
            return MAIN_HOLDER
        offered = digest(secret.strip())
        return next((one for one in self._named_holders() if one.digest == offered), None)

    def holder(self, request: Request) -> Holder | None:
        """Whose key the request shows at this moment. Raises NoKeyError if none may get in."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        offers = [request.headers.get("x-api-key", ""), token if scheme.lower() == "bearer" else ""]
        for offer in filter(None, offers):
            # Headers are decoded as Latin-1, so this gives back the bytes that were sent.
            if holder := self.holder_of(offer.encode("latin-1")):
                return holder
        holders = [MAIN_HOLDER, *self._named_holders()]
        return next((one for one in holders if self.sessions.includes(request, one)), None)

    def _named_holders(self) -> list[Holder]:
        return [Holder(key.name, key.role, key.digest) for key in self._named.all()]
