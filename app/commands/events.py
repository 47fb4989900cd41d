"""`canthus events`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, gallery_folder, moment
from canthus.gallery.location import existing_or_empty, require_gallery

ImportedOption = Annotated[
    bool | None,
    typer.Option("--imported/--not-imported", help="Only from recordings, or only from cameras."),
]


def register(app: typer.Typer) -> None:
    app.command()(events)


def refuse_imported_since(imported: bool | None, since: int | None) -> None:
    if imported and since is not None:
        raise typer.BadParameter("imported events have no numbers; give --from, not --since")


def events(
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this camera.")
    ] = None,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this name or id.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE", help="Only this type, such as identified."),
    ] = None,
    start: Annotated[
        datetime | None,
        typer.Option("--from", parser=moment, metavar="TIME", help="From this date or time."),
    ] = None,
    end: Annotated[
        datetime | None,
        typer.Option(
            "--until", parser=moment, metavar="TIME", help="Up to, not including, this one."
        ),
    ] = None,
    since: Annotated[
        int | None, typer.Option(min=0, metavar="SEQ", help="After this number; none imported.")
    ] = None,
    imported: ImportedOption = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write CSV for a spreadsheet.")] = False,
    gallery: GalleryOption = None,
) -> None:
    """Search past events, and export them as JSON Lines or CSV.

    --camera, --person and --type may each be given several times.
    """
    from canthus.app.spreadsheet import csv_chunks
    from canthus.gallery import Gallery
    from canthus.stream.events import EventType
    from canthus.stream.journal import history
    from canthus.stream.journal.journal import Entry, Filters, Journal

    if wrong := set(kind or ()) - set(EventType):
        raise typer.BadParameter(f"{wrong.pop()!r} is not one of {', '.join(EventType)}")
    refuse_imported_since(imported, since)
    folder = gallery_folder(gallery)
    with (
        existing_or_empty(folder) as present,
        Gallery(present) as enrolled,
        Journal(present) as journal,
    ):
        if person:
            require_gallery(folder)
        ids = [enrolled.person(name).id for name in person or ()]
        filters = Filters(camera or (), ids, [EventType(one) for one in kind or ()], start, end)
        found: Iterator[Entry]
        if last:
            imported = imported if since is None else False
            newest = islice(history.latest(journal, filters, imported, history.Position()), last)
            found = reversed([one for one, _ in newest if since is None or one.seq > since])
        elif since is None:
            found = history.search(journal, filters, imported)
        else:
            found = journal.search(filters, since)
        first = next(found, None)
        entries = chain([first] if first else [], found)
        if csv:
            sys.stdout.writelines(csv_chunks(entries))
        else:
            output.entries(entries)
        sys.stdout.flush()
        if first is None:
            held = history.count(journal)
            why = (
                f"none of the {held} events matches" if held else "`canthus run` has recorded none"
            )
            where = folder if present == folder else f"{folder}, which holds no gallery"
            output.note(f"no events from {where}: {why}")
