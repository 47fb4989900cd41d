"""One POST for each event, signed as the Standard Webhooks specification describes."""

import base64
import hashlib
import hmac
import logging
import secrets
import time
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

import httpx

from canthus.app.bridges.links import PictureLinks
from canthus.app.bridges.relay import BusyError, GoneError
from canthus.app.bridges.settings import WebhookSettings
from canthus.app.kept_secrets import kept_secret
from canthus.gallery.records import checked_name
from canthus.models.errors import InputError
from canthus.stream.capture.secrets import read_secret
from canthus.stream.events import Event
from canthus.stream.journal.journal import Filters, Journal

SECRET_FILE = "webhook.secret"
CONNECT_WAIT_S = 10.0
ANSWER_WAIT_S, LONGEST_ANSWER_WAIT_S = 30.0, 240.0
"""The most that the specification advises. It doubles after each timeout, or a receiver that is
slower still would get the same event for ever."""
LONGEST_PAUSE_S = 3600.0
"""A Retry-After beyond this is more likely a wrong clock than a wish."""
MAX_REJECTED_RUN = 200
"""How far to look past rejected events for one that the receiver accepts."""
_REJECTIONS = {400, 413, 422}
"""Answers that may find fault with one event, where all others concern the receiver."""
_PREFIX = "whsec_"

_log = logging.getLogger(__name__)


class _RejectedError(ConnectionError):
    """The receiver found fault with the request."""


class Webhook:
    """A relay's destination. Only a 2xx answer counts as delivered."""

    def __init__(self, settings: WebhookSettings, journal: Journal, links: PictureLinks) -> None:
        self._links = links
        self._url, self.host = str(settings.url), str(settings.url.host)
        self.batch, self._answer_wait_s = 1, ANSWER_WAIT_S
        # The path of a webhook's URL is often its only secret, so messages leave it out.
        digest = hashlib.sha256(self._url.encode()).hexdigest()
        self.name = f"webhook {settings.name or f'{self.host} ({digest[:8]})'}"
        people = [checked_name(name) for name in settings.people]
        self.filters = Filters(settings.cameras, people, settings.types)
        secret = read_secret(self.name, settings.secret_env, settings.secret_file)
        if secret is None:
            fresh = _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
            secret = kept_secret(journal.store.folder / SECRET_FILE, fresh)
        self._key = _signing_key(secret)
        if not self._key:
            fix = f"give some text, or {_PREFIX} followed by base64"
            raise InputError(self.name, "its secret is empty or malformed", fix)
        self._client = httpx.Client(headers={"user-agent": "canthus"})

    def prepare(self, position: int) -> None:
        """There is no connection to keep up."""

    def deliver(self, events: list[Event]) -> int:
        """Sends the first. While that is rejected, each attempt also tries one further on.

        A wrong secret gets every event rejected, and none may be dropped for that. Only a receiver
        that takes a later event has shown that it does not want the earlier ones.
        """
        self.batch = 1
        try:
            self._post(events[0])
            return events[0].seq
        except _RejectedError:
            self.batch = len(events) % MAX_REJECTED_RUN + 1
            if len(events) == 1:
                raise
        self._post(events[-1])
        self.batch = 1
        for event in events[:-1]:
            try:
                self._post(event)  # once more, since the receiver may have just been mended
            except _RejectedError as error:
                text = "%s: %s to event %d and takes later ones, so that one is passed over"
                _log.warning(text, self.name, error, event.seq)
        return events[-1].seq

    def close(self) -> None:
        self._client.close()

    def _post(self, event: Event) -> None:
        body, now = self._links.event_json(event).encode(), str(int(time.time()))
        signature = hmac.digest(self._key, f"{event.id}.{now}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        wait_s = self._answer_wait_s
        timeout = httpx.Timeout(CONNECT_WAIT_S, read=wait_s)
        try:
            # As a stream, so that an answer of any length is left unread.
            with self._client.stream(
                "POST", self._url, content=body, headers=headers, timeout=timeout
            ) as answer:
                _check(answer)
        except httpx.ReadTimeout:
            self._answer_wait_s = min(2 * wait_s, LONGEST_ANSWER_WAIT_S)
            raise ConnectionError(f"it did not answer within {wait_s:g} s") from None
        except httpx.HTTPError as error:
            raise ConnectionError(f"it cannot be reached ({type(error).__name__})") from None
        if answer.elapsed.total_seconds() < ANSWER_WAIT_S / 2:
            self._answer_wait_s = ANSWER_WAIT_S


def _check(answer: httpx.Response) -> None:
    if answer.is_success:
        return
    message = f"it answered {answer.status_code}"
    if answer.status_code == HTTPStatus.GONE:
        raise GoneError(message)
    if (pause_s := _pause_s(answer.headers.get("retry-after", ""))) > 0:
        raise BusyError(message, min(pause_s, LONGEST_PAUSE_S))
    raise _RejectedError(message) if answer.status_code in _REJECTIONS else ConnectionError(message)


def _pause_s(retry_after: str) -> float:
    """Retry-After is a number of seconds or a date. Anything else asks for no pause."""
    try:
        date = parsedate_tz(retry_after)
        return mktime_tz(date) - time.time() if date else float(retry_after)
    except ValueError, OverflowError:
        return 0


def _signing_key(secret: str) -> bytes:
    if not secret.startswith(_PREFIX):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix(_PREFIX) + "==")
    except ValueError:
        return b""
