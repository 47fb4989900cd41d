"""The [mqtt] and [[webhooks]] tables of the settings file. Light to import."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, HttpUrl

from canthus.stream.events import EventType

_Topic = Annotated[str, Field(pattern=r"^[\w.-]+(/[\w.-]+)*$", max_length=200)]
_CONFIG = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class MqttSettings(BaseModel):
    model_config = _CONFIG

    host: str = Field(min_length=1)
    port: int | None = Field(default=None, ge=1, le=65535)
    """1883 if left out, or 8883 with TLS."""
    username: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    tls: bool = False
    ca_file: Path | None = None
    """The authority to trust in place of the system's. Giving one turns TLS on."""
    prefix: _Topic = "canthus"
    """Each service on one broker needs its own."""
    discovery: bool = True
    discovery_prefix: _Topic = "homeassistant"
    onvif: bool = False
    pictures: bool = False
    """Also send each visitor's picture, which whoever may read the broker can then see."""


class WebhookSettings(BaseModel):
    model_config = _CONFIG

    url: HttpUrl = Field(repr=False)
    name: str | None = None
    """Keeps the webhook's place in the journal when its host changes."""
    secret_env: str | None = None
    secret_file: Path | None = None
    cameras: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    types: tuple[EventType, ...] = ()
