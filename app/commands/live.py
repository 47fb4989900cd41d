"""`canthus run`, its two halves `classifier` and `worker`, and `doctor`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.arguments import (
    DEFAULTS,
    ConfigOption,
    GalleryOption,
    MatcherOption,
    matching,
    was_typed,
)
from canthus.app.commands.keys import KeysOption
from canthus.models.errors import CanthusError, InputError

if TYPE_CHECKING:
    from canthus.app.settings import Settings
    from canthus.stream.capture.cameras import Camera

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[[NAME=]SOURCE]...",
        help="An rtsp:// or http:// address, a USB camera's number, or a video to play in a loop.",
    ),
]
HttpOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Serve the console and the API there.")
]
PublishOption = Annotated[
    str | None,
    typer.Option(metavar="ENDPOINT", help="Serve events there too, such as tcp://0.0.0.0:7742."),
]
ListenOption = Annotated[
    str | None,
    typer.Option(metavar="ENDPOINT", help="Take workers there, such as tcp://0.0.0.0:7741."),
]
QuietOption = Annotated[
    bool, typer.Option("--quiet", help="Print no events, so that no log keeps names.")
]


def register(app: typer.Typer) -> None:
    for command in (run, classifier, worker, doctor):
        app.command()(command)


def settings_of(context: typer.Context, config: Path | None, sources: list[str] | None) -> Settings:
    """The file's settings, under whatever options were given."""
    from canthus.app.settings import Settings, read_settings
    from canthus.stream.capture.cameras import with_sources

    settings = read_settings(config) if config else Settings()
    given = {
        name: value
        for name, value in context.params.items()
        if name in Settings.model_fields and was_typed(context, name)
    }
    cameras = with_sources(settings.cameras, sources or [])
    return Settings.model_validate({**vars(settings), **given, "cameras": cameras})


def camera_named(name: str, settings: Settings) -> Camera:
    from canthus.app.settings import known_cameras

    known = {camera.name: camera for camera in known_cameras(settings)}
    if name not in known:
        fix = f"choose from {', '.join(known)}" if known else "name its settings with --config"
        raise InputError(name, "no camera has this name", fix)
    return known[name]


@matching
def run(
    context: typer.Context,
    sources: Sources = None,
    config: ConfigOption = None,
    gallery: GalleryOption = None,
    http: HttpOption = None,
    publish: PublishOption = None,
    listen: ListenOption = None,
    keys: KeysOption = None,
    quiet: QuietOption = False,
) -> None:
    """Watch live cameras, and print and keep their events."""
    from canthus.app.serving import serve
    from canthus.app.settings import known_cameras

    settings = settings_of(context, config, sources)
    if not (settings.http or settings.listen or known_cameras(settings)):
        raise CanthusError("no camera is named; give its address, or a settings file with --config")
    reread = partial(settings_of, context, config, sources) if config else None
    serve(settings, reread, typed=len(sources or ()), quiet=quiet)


@matching
def classifier(
    context: typer.Context,
    config: ConfigOption = None,
    gallery: GalleryOption = None,
    listen: ListenOption = None,
    http: HttpOption = None,
    publish: PublishOption = None,
    keys: KeysOption = None,
    quiet: QuietOption = False,
) -> None:
    """Run the half that holds the gallery, for workers on other hosts."""
    from canthus.app.serving import serve

    def read() -> Settings:
        return settings_of(context, config, None).model_copy(update={"cameras": []})

    if not (settings := read()).listen:
        raise CanthusError("workers have nowhere to connect; give --listen tcp://0.0.0.0:7741")
    serve(settings, read if config else None, quiet=quiet)


def worker(
    context: typer.Context,
    sources: Sources = None,
    connect: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="The classifier: tcp://HOST:7741.")
    ] = None,
    config: ConfigOption = None,
    camera: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Watch only this camera of the settings. Repeatable."),
    ] = None,
    keys: KeysOption = None,
    gallery: Annotated[Path | None, typer.Option(hidden=True)] = None,  # as every command takes
) -> None:
    """Run the half that watches cameras, for a classifier on another host."""
    from canthus.app.serving import work

    def read() -> Settings:
        settings = settings_of(context, config, sources)
        chosen = [camera_named(name, settings) for name in dict.fromkeys(camera or ())]
        return settings.model_copy(update={"cameras": chosen or settings.cameras})

    work(read(), read if config else None)


def doctor(
    context: typer.Context,
    sources: Sources = None,
    config: ConfigOption = None,
    gallery: GalleryOption = None,
    keys: KeysOption = None,
    matcher: MatcherOption = DEFAULTS.matcher,
    seconds: Annotated[
        float, typer.Option(min=0.5, help="How long to watch each camera. Walk past it meanwhile.")
    ] = 8.0,
) -> None:
    """Check the install, the weights, the gallery and each camera."""
    from dataclasses import asdict

    from canthus.app.doctor import examine

    failed = False
    for finding in examine(settings_of(context, config, sources), seconds):
        advice = f"; {finding.fix}" if finding.fix else ""
        output.result(asdict(finding), f"{finding.status:8}{finding.check}: {finding.text}{advice}")
        failed |= finding.status == "error"
    if failed:
        raise typer.Exit(1)
