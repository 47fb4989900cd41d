"""`canthus backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption, gallery_folder

File = Annotated[Path, typer.Argument(metavar="FILE")]


def register(app: typer.Typer) -> None:
    app.command()(backup)
    app.command()(restore)


def backup(file: File, gallery: GalleryOption = None) -> None:
    """Save the people and the events to one file.

    It is safe while the service runs. The file holds faces and names, and is not encrypted.
    """
    from canthus.stream.journal.backups import back_up

    with output.progress("Backing up", None):
        back_up(gallery_folder(gallery), file)
    size = file.stat().st_size
    output.result({"file": str(file), "bytes": size}, f"wrote {file} ({size / 1e6:.1f} MB)")


def restore(file: File, gallery: GalleryOption = None) -> None:
    """Put back the people in a backup, except any forgotten since.

    It is safe while the service runs. People who were enrolled since stay. Events are put back
    only into a folder that has none.
    """
    from canthus.stream.journal import backups

    with output.progress("Restoring", None):
        done = backups.restore(gallery_folder(gallery), file)
    for name in done.renamed:
        output.note(f"someone else now has one of the names, so its owner is restored as {name}")
    if done.events is None:
        output.note("the present events are kept; to read the backup's, restore to an empty folder")
    if not done.checked:
        output.note(
            "the folder that was backed up is not here to say who has been forgotten since; "
            "check `canthus list`, and forget them again"
        )
    line = f"people restored: {done.people}, left out as forgotten: {done.forgotten}"
    output.result(vars(done), f"{line}, events restored: {done.events or 0}")
