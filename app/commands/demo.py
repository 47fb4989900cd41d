"""`canthus demo`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The annotated video. Default: canthus-demo.mp4."),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Play the film as a live camera, with the console."),
    ] = None,
    gallery: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Enrol them there. Default: a folder that is thrown away."
        ),
    ] = None,
) -> None:
    """Enrol and recognise synthetic people. Nothing is downloaded."""
    from canthus.app.demo import show

    show(out, http, gallery)
