"""`canthus backup` and `restore`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, gallery_folder

if TYPE_CHECKING:
    from canthus.stream.journal.restoring import Restored

File = Annotated[Path, typer.Argument(metavar="FILE")]


def register(app: typer.Typer) -> None:
    app.command()(backup)
    app.command()(restore)


def backup(file: File, gallery: GalleryOption = None) -> None:
    """Save the people and the events to one file.

    It is safe while the service runs. The file holds faces and names, and is not encrypted.
    """
    from canthus.stream.capture import added_cameras
    from canthus.stream.journal.backups import back_up

    with output.progress("Backing up", None):
        back_up(gallery_folder(gallery), file)
    if (cameras := gallery_folder(gallery) / added_cameras.FILE).exists():
        output.note(f"{cameras} holds cameras' passwords and is left out; copy it yourself")
    size = file.stat().st_size
    output.result({"file": str(file), "bytes": size}, f"wrote {file} ({size / 1e6:.1f} MB)")


def restore(
    file: File,
    roll_back: Annotated[
        bool,
        typer.Option("--roll-back", help="Undo renames and added pictures, also in a repair."),
    ] = False,
    gallery: GalleryOption = None,
) -> None:
    """Put back the people and events in a backup, except anyone forgotten since.

    It is safe while the service runs. People who were enrolled since stay. It says what it leaves
    out.
    """
    from canthus.stream.journal import restoring

    with output.progress("Restoring", None):
        done = restoring.restore(gallery_folder(gallery), file, roll_back=roll_back)
    for remark in _remarks(done):
        output.note(remark)
    line = f"people restored: {done.people}, left out as forgotten: {done.forgotten}"
    output.result(vars(done), f"{line}, events restored: {done.events or 0}")


def _remarks(done: Restored) -> Iterator[str]:
    counts = {
        "people left out, since their expiry has passed": done.expired,
        "pictures and scans left out, having been erased since": done.views_left_out,
        "pictures and scans removed, having been added since": done.views_removed,
        "imported visits restored": done.imported_visits,
        "renames undone": done.names_undone,
        "people who keep today's consent note and expiry, not the backup's": done.terms_kept,
        "events left out, as this journal has its own (an empty folder would take them)": (
            done.events_left_out
        ),
    }
    yield from (f"{what}: {count}" for what, count in counts.items() if count)
    for name in done.renamed:
        yield f"someone else now has one of the names, so its owner is restored as {name}"
    if not done.rolled_back:
        yield "whoever was still enrolled keeps their name and pictures; see --roll-back"
    if done.skipped:
        yield "event numbers {} to {} are passed over, so that none is used twice".format(
            *done.skipped
        )
    for id in done.lost:
        yield f"{id} is not in the backup, so their visits are redacted; enrol them again"
    if not done.checked:
        yield (
            "the gallery that was backed up is not here to say who has been forgotten since; "
            "check `canthus list`, and forget them again"
        )
