"""`canthus import`."""

from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import ConfigOption, GalleryOption, gallery_folder, matching
from canthus.app.commands.live import settings_of
from canthus.app.commands.replay import (
    DaskOption,
    JobsOption,
    SkimOption,
    StartOption,
    ZoneOption,
    showing_share,
)
from canthus.gallery.location import require_gallery


def register(app: typer.Typer) -> None:
    app.command("import")(import_recordings)


@matching
def import_recordings(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Folders of recordings, or recordings.")
    ],
    camera: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The camera of them all. Default: by their folders."),
    ] = None,
    start: StartOption = None,
    zone: ZoneOption = None,
    again: Annotated[
        bool, typer.Option("--again", help="Watch what was imported before, and replace it.")
    ] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Take out what was imported from there.")
    ] = False,
    skim: SkimOption = False,
    config: ConfigOption = None,
    gallery: GalleryOption = None,
    jobs: JobsOption = None,
    dask: DaskOption = None,
) -> None:
    """Make recordings searchable by the clock, beside the live events.

    It is safe while the service runs, and no subscriber or bridge hears of them. Run it again to
    resume, or to add what is new.
    """
    from pydantic import TypeAdapter, ValidationError

    from canthus.app.settings import known_cameras
    from canthus.stream.archive.importing import Import
    from canthus.stream.capture.cameras import CameraName

    try:
        TypeAdapter(CameraName).validate_python("camera" if camera is None else camera)
    except ValidationError as error:
        raise typer.BadParameter(str(error.errors()[0]["ctx"]["error"])) from None
    settings = settings_of(context, config, None)
    require_gallery(folder := gallery_folder(settings.gallery))
    if remove:
        _remove(folder, paths)
        return
    with output.Failures() as failures:
        with showing_share("Importing") as show:
            job = Import(
                paths,
                folder,
                settings.options,
                camera=camera,
                scopes={one.name: one for one in known_cameras(settings)},
                again=again,
                start=start,
                zone=zone,
                skim=skim,
                jobs=jobs,
                dask=dask,
                on_error=failures.add,
                on_progress=show,
            )
            with job:
                job.run()
        if whose := job.summary.whose_times():
            output.note(whose)
        cameras = ", ".join(f"{name} {count}" for name, count in job.imported.items()) or "none"
        known = f"; {job.known} were imported before (see --again)" * bool(job.known)
        record = {"imported": job.imported.total(), "known": job.known, "cameras": job.imported}
        output.result(record, f"recordings imported: {cameras}{known}")


def _remove(folder: Path, paths: list[Path]) -> None:
    from canthus.stream.journal import imports
    from canthus.stream.journal.journal import Journal

    with Journal(folder, create=False) as journal:
        count = imports.remove(journal, [path.resolve() for path in paths])
    output.result({"removed": count}, f"recordings removed: {count}")
