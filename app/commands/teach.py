"""`canthus teach` and `canthus picture`, which ask the running service."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, gallery_folder, moment
from canthus.models.errors import CanthusError

Track = Annotated[str, typer.Argument(metavar="TRACK", help="The visit's `track` in its events.")]


def register(app: typer.Typer) -> None:
    for command in (teach, picture):
        app.command()(command)


def teach(
    track: Track,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Who it was.", show_default=False)
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Enrol the visitor as NAME.")] = False,
    stranger: Annotated[bool, typer.Option("--stranger", help="It was nobody enrolled.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take a correction back.")] = False,
    consent: Annotated[
        str | None, typer.Option(metavar="NOTE", help="With --new: how and when they agreed.")
    ] = None,
    expires: Annotated[
        datetime | None,
        typer.Option(parser=moment, metavar="DATE", help="With --new: when to forget them."),
    ] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Go ahead even against strong evidence.")
    ] = False,
    gallery: GalleryOption = None,
) -> None:
    """Say whose visit it was, so that Canthus learns from it.

    Look first, with `canthus picture TRACK FILE` and `canthus views NAME --save DIR`.
    """
    if (name is not None) + stranger + undo != 1 or (new and name is None):
        raise typer.BadParameter("give NAME, or NAME --new, or --stranger, or --undo")
    if (consent or expires) and not new:
        raise typer.BadParameter("--consent and --expires go with --new")
    from pydantic_core import to_jsonable_python

    from canthus.gallery import Gallery
    from canthus.stream.teaching import Claim
    from canthus.stream.teaching_socket import Call, call

    folder = gallery_folder(gallery)
    if undo:
        call(folder, Call(action="undo", track=track))
        output.result({"undone": track}, "the visit is as it was")
        return
    if new:
        claim = Claim(name=name, consent=consent, expires=expires, confirm=confirm)
    else:
        with Gallery(folder, create=False) as enrolled:
            claim = Claim(id=None if name is None else enrolled.person(name).id, confirm=confirm)
    taught = call(folder, Call(action="teach", track=track, claim=claim)).taught
    assert taught
    line = (
        f"it was {taught.person.name}; views added: {taught.views}"
        if taught.person
        else "it was a stranger"
    )
    output.result(to_jsonable_python(taught), line)
    if new and not consent:
        output.note("no consent is recorded; ask them, and note it with `canthus consent`")


def picture(
    track: Track,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new JPEG file.")],
    gallery: GalleryOption = None,
) -> None:
    """Save the picture of a visit."""
    from canthus.gallery.media.outputs import private_file
    from canthus.stream.teaching_socket import Call, call

    if (jpeg := call(gallery_folder(gallery), Call(action="picture", track=track)).jpeg) is None:
        raise CanthusError(
            f"no picture of the visit {track} is held; by default they go after a day"
        )
    with private_file(file) as target:
        target.write(jpeg)
    output.result({"track": track, "file": str(file)}, str(file))
