"""`canthus events`."""

import sys
from datetime import datetime
from itertools import chain
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, gallery_folder, moment
from canthus.gallery.location import existing_or_empty, require_gallery


def register(app: typer.Typer) -> None:
    app.command()(events)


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
    since: Annotated[int, typer.Option(min=0, metavar="SEQ", help="After this number.")] = 0,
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
    from canthus.stream.journal.journal import Filters, Journal

    if wrong := set(kind or ()) - set(EventType):
        raise typer.BadParameter(f"{wrong.pop()!r} is not one of {', '.join(EventType)}")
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
        if last and (newest := journal.latest(limit=last, filters=filters)):
            since = max(since, newest[-1].seq - 1)
        found = journal.search(filters, since)
        first = next(found, None)
        entries = chain([first] if first else [], found)
        if csv:
            sys.stdout.writelines(csv_chunks(entries))
        else:
            output.entries(entries)
        sys.stdout.flush()
        if first is None:
            held = journal.count()
            why = (
                f"none of the {held} events matches" if held else "`canthus run` has recorded none"
            )
            where = folder if present == folder else f"{folder}, which holds no gallery"
            output.note(f"no events from {where}: {why}")
