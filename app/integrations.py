"""Starts and stops what a running service offers besides its own bus: the web, MQTT, webhooks."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from pydantic import HttpUrl

from canthus.app.bridges.settings import MqttSettings, WebhookSettings
from canthus.models.errors import CanthusError

if TYPE_CHECKING:
    from canthus.app.bridges.links import PictureLinks
    from canthus.stream.service import Service

__all__ = ["MqttSettings", "WebhookSettings", "attached"]

_STOP_WAIT_S = 5.0
"""For the last events to be delivered. Docker and our systemd unit kill after 10 s."""


@contextmanager
def attached(
    service: Service,
    http: str | None = None,
    mqtt: MqttSettings | None = None,
    webhooks: Sequence[WebhookSettings] = (),
    public_url: HttpUrl | None = None,
) -> Iterator[None]:
    """Enter it after the service, and leave it after the service too, for the closing events."""
    from canthus.app.bridges.links import PictureLinks

    links = PictureLinks(service)
    with ExitStack() as stack:
        if mqtt or webhooks:
            stack.enter_context(_bridges(service, links, mqtt, webhooks))
        if http:
            with _needing_extra("web"):
                from canthus.app.web.server import serving
            served_url = stack.enter_context(serving(service, http))
            links.serve_from(str(public_url or served_url))
        yield


@contextmanager
def _bridges(
    service: Service,
    links: PictureLinks,
    mqtt: MqttSettings | None,
    webhooks: Sequence[WebhookSettings],
) -> Iterator[None]:
    from canthus.app.bridges.positions import carry_over
    from canthus.app.bridges.relay import Destination, Relay
    from canthus.stream.journal.journal import Journal

    with _needing_extra("bridges"):
        from canthus.app.bridges.mqtt import Mqtt
        from canthus.app.bridges.webhook import Webhook

    with Journal(service.gallery) as journal:
        hooks = [Webhook(settings, journal, links) for settings in webhooks]
        if len({hook.name for hook in hooks}) < len(hooks):
            raise CanthusError("two webhooks have the same URL or name; give each its own `name`")
        carry_over(journal, {hook.name: hook.host for hook in hooks})
        destinations: list[Destination] = [*hooks]
        if mqtt:
            destinations.append(Mqtt(mqtt, journal, service, links))
        relays = [Relay(destination, journal, service) for destination in destinations]
        for relay in relays:
            relay.start()
        try:
            yield
        finally:
            for relay in relays:
                relay.stopping.set()
            # A relay that is stuck on a slow peer is left behind: its position is already saved.
            deadline = time.monotonic() + _STOP_WAIT_S
            for relay in relays:
                relay.join(max(deadline - time.monotonic(), 0))


@contextmanager
def _needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CanthusError(
            f"{error.name} is not installed; install Canthus with its extra, as canthus[{extra}]"
        ) from None
