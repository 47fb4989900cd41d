"""Keeps a wrong password from locking this host out of a camera.

Hikvision shuts a host out for 30 minutes after five refusals, and counts those of all a recorder's
channels together. So refusals are noted in a file that all of this user's processes share, which
also outlasts a restart. Another password has another file, and is tried at once.
"""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from urllib.parse import urlsplit

import av
from filelock import FileLock

from canthus.stream.sockets import private_temp_folder

REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)
WINDOW_S = 31 * 60.0
"""A little longer than cameras count refusals for."""
MOST_FOR_A_LOGIN = 3
"""In that time. It leaves the owner two tries of their own."""
MOST_FOR_A_STREAM = 2
"""Fewer, so that one channel that this user may not see does not hold the others up."""
SECOND_TRY_S = 20.0
"""A camera that is starting up may refuse the right password for a moment."""
_TRUSTED_S = 60.0
"""For this long after a login has worked, other channels need not wait for their turn."""


class Withheld(Exception):
    """The password was not sent, since it has been refused too often."""


@contextmanager
def logging_in(address: str, *, insist: bool) -> Iterator[None]:
    """Open the camera inside it. Raises Withheld if that must wait, unless one `insist`s."""
    parts = urlsplit(address)
    # A password may be in the path or the query, so without a user the whole address stands for it.
    login = _short_digest(parts.netloc if parts.username else address)
    place = hashlib.sha256(parts.netloc.rpartition("@")[2].encode()).hexdigest()[:16]
    path, stream = private_temp_folder() / f"login-{place}-{login}", _short_digest(address)

    def read() -> tuple[float, list[tuple[float, str]]]:
        """When it last worked, and the recent refusals with their streams."""
        try:
            worked_at, refusals = json.loads(path.read_bytes())
        except OSError, ValueError:
            return 0.0, []
        return worked_at, [(at, of) for at, of in refusals if abs(time.time() - at) < WINDOW_S]

    def write(worked_at: float, refusals: list[tuple[float, str]]) -> None:
        with suppress(OSError):
            path.write_text(json.dumps([worked_at, refusals]))

    is_trusted = insist or abs(time.time() - read()[0]) < _TRUSTED_S
    with nullcontext() if is_trusted else FileLock(f"{path}.lock", mode=0o600):
        refusals = read()[1]
        own = [at for at, of in refusals if of == stream]
        is_spent = len(refusals) >= MOST_FOR_A_LOGIN or len(own) >= MOST_FOR_A_STREAM
        if not insist and (is_spent or any(abs(time.time() - at) < SECOND_TRY_S for at in own)):
            raise Withheld
        try:
            yield
        except REFUSALS:
            write(0.0, [*read()[1], (time.time(), stream)])
            raise
        write(time.time(), [])  # the camera's own count starts again too


def _short_digest(secret: str) -> str:
    """Three bytes are enough to tell a mended password, and give little of it away."""
    return hashlib.sha256(secret.encode()).hexdigest()[:6]
