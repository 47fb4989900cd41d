"""`canthus list`, `rename`, `forget`, `consent` and `changes`."""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, moment
from canthus.gallery.store.database import NoGalleryError

if TYPE_CHECKING:
    from canthus.gallery.records import Person

Name = Annotated[str, typer.Argument(metavar="NAME", help="A name, or an id from `canthus list`.")]


def register(app: typer.Typer) -> None:
    app.command("list")(list_people)
    for command in (rename, forget, consent, changes):
        app.command()(command)


def list_people(gallery: GalleryOption = None) -> None:
    """Show who is enrolled."""
    from canthus.gallery import Gallery

    with output.noting(NoGalleryError), Gallery(gallery, create=False) as enrolled:
        if not (people := sorted(enrolled.people(), key=lambda person: person.name.casefold())):
            output.note(
                f"nobody is enrolled in {enrolled.store.folder}; start with `canthus enroll`"
            )
        show_people(*people)


def rename(
    old: Name, new: Annotated[str, typer.Argument(metavar="NEW")], gallery: GalleryOption = None
) -> None:
    """Change someone's name, in past events too."""
    from canthus.gallery import Gallery

    with Gallery(gallery, create=False) as enrolled:
        show_people(enrolled.rename(old, new))


def forget(
    names: Annotated[list[str], typer.Argument(metavar="NAME")], gallery: GalleryOption = None
) -> None:
    """Erase someone for good.

    Their name, pictures and templates go, and their events are redacted. Restoring a backup does
    not bring them back.
    """
    from canthus.gallery import Gallery

    with Gallery(gallery, create=False) as enrolled, output.Failures() as failures:
        for name in names:
            with failures.caught():
                person = enrolled.forget(name)
                output.result({"forgotten": person.id}, f"{person.name} is forgotten")


def consent(
    name: Name,
    note: Annotated[
        str | None, typer.Argument(metavar="NOTE", help='How and when they agreed. "" clears it.')
    ] = None,
    expires: Annotated[
        datetime | None, typer.Option(parser=moment, metavar="DATE", help="When to forget them.")
    ] = None,
    no_expiry: Annotated[
        bool, typer.Option("--no-expiry", help="Keep them until further notice.")
    ] = False,
    gallery: GalleryOption = None,
) -> None:
    """Record someone's consent, and when it runs out."""
    from canthus.gallery import Gallery
    from canthus.gallery.records import checked_consent

    if expires and no_expiry:
        raise typer.BadParameter("give --expires or --no-expiry, not both")
    checked_consent(note)
    with Gallery(gallery, create=False) as enrolled:
        if expires or no_expiry:
            enrolled.set_expiry(name, expires)
        if note is not None:
            enrolled.set_consent(name, note)
        show_people(enrolled.person(name))


def changes(gallery: GalleryOption = None) -> None:
    """Show the log of changes to the gallery, by id."""
    from canthus.app.results import stamp
    from canthus.gallery import Gallery

    log = []
    with output.noting(NoGalleryError), Gallery(gallery, create=False) as enrolled:
        if not (log := enrolled.store.changes()):
            output.note(f"nothing has been changed in {enrolled.store.folder}")
    for change in log:
        when = f"{change.time.astimezone():%Y-%m-%d %H:%M:%S}"
        line = f"{when}  {change.action:16}  {change.person_id or ''}"
        output.result(vars(change) | {"time": stamp(change.time)}, line)


def show_people(*people: Person) -> None:
    from canthus.app.results import PersonResult

    if sys.stdout.isatty():
        width = min(max((len(person.name) for person in people), default=0), 32)
        output.lines(output.printable(f"{one.name:{width}}  {_facts(one)}") for one in people)
    else:
        output.lines(output.as_json(vars(PersonResult.of(person))) for person in people)


def _facts(person: Person) -> str:
    held = [(person.scans, "scan"), (person.views, "view")]
    facts = [f"{count} {noun}{'s' * (count != 1)}" for count, noun in held if count]
    for verb, sides in (("has", person.sides), ("lacks", person.missing_sides)):
        if sides:
            facts.append(f"{verb} {' / '.join(side.replace('_', ' ') for side in sides)}")
    facts.append(f"enrolled {person.enrolled_at.astimezone():%Y-%m-%d}")
    if person.expires:
        facts.append(f"expires {person.expires.astimezone():%Y-%m-%d %H:%M}")
    if person.consent:
        facts.append(f"consent: {person.consent}")
    return ", ".join(facts)
