"""`canthus visits`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, gallery_folder, moment
from canthus.app.commands.events import ImportedOption, refuse_imported_since
from canthus.gallery.location import existing_or_empty, require_gallery

if TYPE_CHECKING:
    from canthus.app.visit_tables import Table

_Names = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this one's visits.")]


def register(app: typer.Typer) -> None:
    app.command()(visits)


def _time_option(flag: str, which: str) -> Any:
    return typer.Option(flag, parser=moment, metavar="TIME", help=f"Arrivals {which} this time.")


def visits(
    days: Annotated[
        bool, typer.Option("--days", help="First in and last out, for each person and day.")
    ] = False,
    camera: _Names = None,
    person: _Names = None,
    outcome: Annotated[
        list[str] | None,
        typer.Option(
            "--outcome", "--type", metavar="OUTCOME", help="Only identified, unknown or undecided."
        ),
    ] = None,
    start: Annotated[datetime | None, _time_option("--from", "from")] = None,
    end: Annotated[datetime | None, _time_option("--until", "before")] = None,
    since: Annotated[
        int | None,
        typer.Option(min=0, max=2**63 - 1, metavar="SEQ", help="With an event after this number."),
    ] = None,
    imported: ImportedOption = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N rows.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write CSV for a spreadsheet.")] = False,
    gallery: GalleryOption = None,
) -> None:
    """List who came and when, one row a visit, in local time.

    --camera, --person and --outcome may each be given several times.
    """
    from canthus.app.visit_tables import DAYS, VISITS
    from canthus.gallery import Gallery
    from canthus.stream.journal import history
    from canthus.stream.journal import visits as log
    from canthus.stream.journal.journal import Journal

    if wrong := set(outcome or ()) - set(log.Outcome):
        raise typer.BadParameter(f"{wrong.pop()!r} is not one of {', '.join(log.Outcome)}")
    refuse_imported_since(imported, since)
    folder = gallery_folder(gallery)
    if person:
        require_gallery(folder)
    with existing_or_empty(folder) as at, Gallery(at) as enrolled, Journal(at) as journal:
        ids = [enrolled.person(name).id for name in person or ()]
        outcomes = [log.Outcome(one) for one in outcome or ()]
        filters = log.VisitFilters(camera or (), ids, outcomes, start, end, since, imported)
        found = log.visits(journal, filters, newest_first=bool(last))
        rows: Iterator[Any] = log.days(found) if days else found
        if last:
            newest = list(islice(rows, last))
            rows = iter(sorted(newest, key=lambda row: row.day) if days else newest[::-1])
        first = list(islice(rows, 1))
        if first or csv:
            _write(DAYS if days else VISITS, chain(first, rows), csv)
        if not first:
            why = "none matches" if history.count(journal) else "`canthus run` has recorded none"
            where = folder if at == folder else f"{folder}, which holds no gallery"
            output.note(f"no visits from {where}: {why}")


def _write(table: Table[Any], rows: Iterator[Any], csv: bool) -> None:
    if csv:
        sys.stdout.writelines(table.csv_chunks(rows))
        sys.stdout.flush()
    elif sys.stdout.isatty():
        output.lines(table.lines(rows))
    else:
        output.lines(output.as_json(table.record(row)) for row in rows)
