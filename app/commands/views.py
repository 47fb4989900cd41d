"""`canthus views`, `merge` and `export`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption
from canthus.app.commands.people import Name, show_people


def register(app: typer.Typer) -> None:
    for command in (views, merge, export):
        app.command()(command)


def views(
    name: Name,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Erase this view or scan. Repeatable.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each one's picture there, as ID.png.")
    ] = None,
    gallery: GalleryOption = None,
) -> None:
    """Show someone's views and scans, or remove some."""
    from PIL import Image as Pillow

    from canthus.gallery import Gallery
    from canthus.gallery.holdings import card, holdings, remove_holding
    from canthus.gallery.media.outputs import private_file

    with Gallery(gallery, create=False) as enrolled, output.Failures() as failures:
        person = enrolled.person(name)
        for id in remove or ():
            with failures.caught():
                remove_holding(enrolled.store, person, id)
        for one in holdings(enrolled.store, person):
            if save and one.view and not (path := save / f"{one.id}.png").exists():
                save.mkdir(0o700, parents=True, exist_ok=True)
                with private_file(path) as file:
                    Pillow.fromarray(card(one.view)).save(file, "PNG")
            line = f"{one.id}  {one.kind:7}  {', '.join(one.sides)}"
            output.result({"id": one.id, "kind": one.kind, "sides": one.sides}, line)


def merge(
    name: Name,
    into: Annotated[str, typer.Option(metavar="NAME", help="The one who stays.")],
    gallery: GalleryOption = None,
) -> None:
    """Make one person of two. Views, scans and visits follow, and there is no undoing it."""
    from canthus.gallery import Gallery

    with Gallery(gallery, create=False) as enrolled:
        show_people(enrolled.merge(name, into=into))


def export(
    name: Name,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A new ZIP file. Default: canthus-ID.zip."),
    ] = None,
    gallery: GalleryOption = None,
) -> None:
    """Write all that is held about someone, to hand to them."""
    from canthus.app.export import export as write
    from canthus.gallery import Gallery
    from canthus.gallery.media.outputs import private_file
    from canthus.stream.journal.journal import Journal
    from canthus.stream.teaching_socket import Call, NoServiceError, call

    with Gallery(gallery, create=False) as enrolled:
        person, folder = enrolled.person(name), enrolled.store.folder

    def held_jpeg(track: str) -> bytes | None:
        with suppress(NoServiceError):
            return call(folder, Call(action="picture", track=track)).jpeg
        return None

    file = file or Path(f"canthus-{person.id}.zip")
    with Journal(folder, create=False) as journal, private_file(file) as target:
        write(journal, person, target, held_jpeg)
    output.result({"person": {"id": person.id, "name": person.name}, "file": str(file)}, str(file))
