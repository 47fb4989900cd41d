"""One POST for each event, signed as the Standard Webhooks specification describes."""

import base64
import hashlib
import hmac
import secrets
import time

import httpx

from canthus.app.bridges.settings import WebhookSettings
from canthus.app.kept_secrets import kept_secret
from canthus.gallery.records import checked_name
from canthus.models.errors import InputError
from canthus.stream.capture.secrets import read_secret
from canthus.stream.events import Event
from canthus.stream.journal.journal import Filters, Journal

SECRET_FILE = "webhook.secret"
ANSWER_WAIT_S = 10.0
_PREFIX = "whsec_"


class Webhook:
    """A relay's destination. Only a 2xx answer counts as delivered."""

    batch = 1

    def __init__(self, settings: WebhookSettings, journal: Journal) -> None:
        self._url = str(settings.url)
        # The path of a webhook's URL is often its only secret, so messages leave it out.
        digest = hashlib.sha256(self._url.encode()).hexdigest()
        self.name = f"webhook {settings.name or f'{settings.url.host} ({digest[:8]})'}"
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
        self._client = httpx.Client(timeout=ANSWER_WAIT_S, headers={"user-agent": "canthus"})

    def prepare(self, position: int) -> None:
        """There is no connection to keep up."""

    def deliver(self, events: list[Event]) -> None:
        for event in events:
            body, now = event.model_dump_json().encode(), str(int(time.time()))
            signature = hmac.digest(self._key, f"{event.id}.{now}.".encode() + body, "sha256")
            headers = {
                "content-type": "application/json",
                "webhook-id": event.id,
                "webhook-timestamp": now,
                "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
            }
            try:
                # As a stream, so that an answer of any length is left unread.
                with self._client.stream(
                    "POST", self._url, content=body, headers=headers
                ) as answer:
                    if not answer.is_success:
                        raise ConnectionError(f"it answered {answer.status_code}")
            except httpx.HTTPError as error:
                raise ConnectionError(f"it cannot be reached ({type(error).__name__})") from None

    def close(self) -> None:
        self._client.close()


def _signing_key(secret: str) -> bytes:
    if not secret.startswith(_PREFIX):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix(_PREFIX) + "==")
    except ValueError:
        return b""
