"""Options that several commands share."""

import inspect
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from canthus.gallery.addresses import refuse_address
from canthus.gallery.location import default_folder
from canthus.models.options import MatcherName, Options

DEFAULTS = Options()

GalleryOption = Annotated[
    Path | None,
    typer.Option(
        "--gallery",
        metavar="DIR",
        help="The folder of people and events. Default: CANTHUS_GALLERY, else your data folder.",
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", envvar="CANTHUS_CONFIG", help="TOML settings. Options here outrank them."
    ),
]
MatcherOption = Annotated[
    MatcherName,
    typer.Option(
        "--matcher", help="rgd needs no download; fused adds 14 MB of weights; auto prefers fused."
    ),
]
_MATCHING = {
    "false_alarm": typer.Option(
        metavar="SHARE",
        help="The share of strangers' visits that may get a name. Lower names fewer people.",
    ),
    "embedding": typer.Option(help="How error vectors are reduced for the SVMs."),
    "svm": typer.Option(help="How the SVMs are arranged."),
    "evidence": typer.Option(help="Everything, or the radial geodesic error vector alone."),
}


def matching(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command an option for each field of `Options`, and passes them as its `options`."""
    own, fields = inspect.signature(command).parameters, inspect.signature(Options).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        options = Options(**{name: given.pop(name) for name in fields})
        command(**given, **({"options": options} if "options" in own else {}))

    kinds = {name: Annotated[fields[name].annotation, said] for name, said in _MATCHING.items()}
    added = [field.replace(annotation=kinds.get(n, MatcherOption)) for n, field in fields.items()]
    parameters = [*(one for name, one in own.items() if name != "options"), *added]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command that has --gallery a --config too, whose settings fill in its options.

    Every command passes through here, so that none can work on another gallery than the service.
    """
    own = inspect.signature(command).parameters
    if "config" in own or "gallery" not in own or own["gallery"].annotation is not GalleryOption:
        return command

    @wraps(command)
    def run(context: typer.Context, config: Path | None, **given: Any) -> None:
        if config:
            from canthus.app.settings import read_settings

            settings = read_settings(config)
            for name in settings.model_fields_set & given.keys():
                if not was_typed(context, name):
                    given[name] = getattr(settings, name)
        command(**given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter("config", keyword, default=None, annotation=ConfigOption),
        inspect.Parameter("context", keyword, annotation=typer.Context),
    ]
    vars(run)["__signature__"] = inspect.Signature([*own.values(), *added])
    return run


def was_typed(context: typer.Context, option: str) -> bool:
    return getattr(context.get_parameter_source(option), "name", None) == "COMMANDLINE"


def without_addresses(command: Callable[..., None]) -> Callable[..., None]:
    """Refuses a camera's address wherever a file or folder goes, before any work is done."""

    @wraps(command)
    def run(**given: Any) -> None:
        for value in given.values():
            for one in value if isinstance(value, list) else [value]:
                if isinstance(one, Path):
                    refuse_address(one)
        command(**given)

    return run


def gallery_folder(option: Path | None) -> Path:
    return option or default_folder()


def moment(text: str) -> datetime:
    """A `parser` for dates and times. They are local unless they carry an offset."""
    try:
        return datetime.fromisoformat(text).astimezone()
    except ValueError, OverflowError:
        raise typer.BadParameter(f"write {text!r} like 2031-06-30 or 2031-06-30T18:00") from None
