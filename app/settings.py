"""The settings of a service, as canthus.toml gives them."""

import difflib
import json
import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, ValidationError, field_validator
from pydantic_core import ErrorDetails

from canthus.app.integrations import MqttSettings, WebhookSettings
from canthus.models.errors import InputError
from canthus.models.options import (
    FALSE_ALARM_RANGE,
    EmbeddingName,
    EvidenceName,
    MatcherName,
    Options,
    SvmName,
)
from canthus.stream.capture.cameras import Camera
from canthus.stream.pictures import album
from canthus.stream.processes.supervisor import STUCK_AFTER_S

MAX_SETTINGS_BYTES = 1_000_000
type Place = Sequence[int | str]
_LOW, _HIGH = FALSE_ALARM_RANGE


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    gallery: Path | None = None
    keys: Path | None = None
    matcher: MatcherName = Options.matcher
    false_alarm: Annotated[float, Field(ge=_LOW, le=_HIGH)] = Options.false_alarm
    embedding: EmbeddingName = Options.embedding
    svm: SvmName = Options.svm
    evidence: EvidenceName = Options.evidence
    retention_days: Annotated[float, Field(gt=0)] | None = None
    pictures: album.Keeping = "memory"
    picture_days: Annotated[float, Field(gt=0)] = album.DEFAULT_DAYS
    stuck_after_s: Annotated[float, Field(ge=2)] = STUCK_AFTER_S
    publish: str | None = None
    listen: str | None = None
    connect: str | None = None
    http: str | None = None
    public_url: HttpUrl | None = None
    cameras: list[Camera] = []
    mqtt: MqttSettings | None = None
    webhooks: list[WebhookSettings] = []

    @field_validator("cameras")
    @classmethod
    def _distinct(cls, cameras: list[Camera]) -> list[Camera]:
        for name, count in Counter(camera.name for camera in cameras).items():
            if count > 1:
                raise ValueError(f"two are named {name}")
        return cameras

    @property
    def options(self) -> Options:
        return Options(self.matcher, self.false_alarm, self.embedding, self.svm, self.evidence)


def known_cameras(settings: Settings) -> list[Camera]:
    """Those of the settings, and then those that were added in the console."""
    from canthus.gallery.location import default_folder
    from canthus.stream.capture import added_cameras

    names = {camera.name for camera in settings.cameras}
    added = added_cameras.read(settings.gallery or default_folder())
    return [*settings.cameras, *(camera for camera in added if camera.name not in names)]


def read_settings(path: Path) -> Settings:
    """Paths in the file are taken from its own folder."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise InputError(path, "too large to be settings", "name a TOML file of under 1 MB")
        table = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), "check the path") from None
    except UnicodeError:
        raise InputError(path, "the text is not UTF-8", "save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        fix = "text goes in straight quotes, and in single ones if it has backslashes"
        raise InputError(path, f"not valid TOML: {error}", fix) from None
    try:
        settings = Settings.model_validate(table)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the more telling of the two.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(path, *_explained(first)) from None
    for place in _misplaced_booleans(table, settings.model_dump(), ()):
        raise InputError(path, f"{_place(place)} is wrong", "give a number, not true or false")
    return _anchored(settings, path.parent)


def _misplaced_booleans(given: Any, read: Any, place: Place) -> Iterator[Place]:
    """Pydantic takes `true` for 1."""
    if isinstance(given, dict | list):
        for key in given if isinstance(given, dict) else range(len(given)):
            yield from _misplaced_booleans(given[key], read[key], (*place, key))
    elif isinstance(given, bool) and not isinstance(read, bool):
        yield place


def _place(steps: Place) -> str:
    return "".join(f" {step + 1}" if isinstance(step, int) else f", {step}" for step in steps)[2:]


def _explained(problem: ErrorDetails) -> tuple[str, str]:
    """Never quotes a value, which could be a password."""
    if problem["type"] == "extra_forbidden":
        *tables, key = problem["loc"]
        place = f" in {_place(tables)}" if tables else ""
        return f'there is no setting "{key}"{place}', _advice(str(key), _model_at(tables))
    place = _place(problem["loc"])
    if problem["type"] == "missing":
        return f"{place} is missing", "add it"
    if problem["type"] == "list_type" and place in ("cameras", "webhooks"):
        return f"{place} is a list", f"begin each with [[{place}]], in double brackets"
    message = problem["msg"].removeprefix("Value error, ").replace("Input", "it")
    return f"{place} is wrong", message[:1].lower() + message[1:]


def _model_at(tables: list[int | str]) -> type[BaseModel]:
    model: type[BaseModel] = Settings
    for step in tables:
        if isinstance(step, str):
            model = get_args(model.model_fields[step].annotation)[0]
    return model


def _advice(key: str, model: type[BaseModel]) -> str:
    if model is not Settings and key in Settings.model_fields:
        return "move it to the top of the file, above the first line in brackets"
    if close := difflib.get_close_matches(key.lower(), model.model_fields, n=1, cutoff=0.6):
        return f'did you mean "{close[0]}"?'
    return f"the settings there are {', '.join(model.model_fields)}"


def _anchored[Model: BaseModel](model: Model, folder: Path) -> Model:
    def anchor(value: Any) -> Any:
        if isinstance(value, Path):
            return folder / os.path.expanduser(value)  # noqa: PTH111 (it raises for an unknown user)
        if isinstance(value, BaseModel):
            return _anchored(value, folder)
        return [anchor(item) for item in value] if isinstance(value, list) else value

    changes = {name: anchor(value) for name, value in model}
    if isinstance(model, Camera):
        for key, stream in (("address", model), ("sub_address", model.sub_camera())):
            if stream and stream.is_file:
                changes[key] = str(folder / stream.address)
    return model.model_copy(update=changes)
