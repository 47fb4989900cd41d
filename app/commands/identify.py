"""`canthus identify`."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.arguments import (
    DEFAULTS,
    GalleryOption,
    gallery_folder,
    matching,
)
from canthus.gallery.location import existing_or_empty
from canthus.models.errors import InputError, Reason
from canthus.models.options import Options

if TYPE_CHECKING:
    from canthus.gallery import Gallery
    from canthus.gallery.match.verdict import Sighting


def register(app: typer.Typer) -> None:
    app.command()(identify)


@matching
def identify(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Photos, scans, depth pictures or folders."),
    ],
    explain: Annotated[
        Path | None,
        typer.Option(metavar="OUT.png", help="Draw why one photo was or was not named."),
    ] = None,
    intrinsics: Annotated[
        str | None,
        typer.Option(
            metavar="FX,FY,CX,CY", help="The camera of a depth picture, or a JSON file of it."
        ),
    ] = None,
    colour: Annotated[
        Path | None,
        typer.Option(
            "--colour", "--color", metavar="FILE", help="The colour image of one depth picture."
        ),
    ] = None,
    gallery: GalleryOption = None,
    options: Options = DEFAULTS,
) -> None:
    """Say who is in photos or scans, a line for each face."""
    if (explain or colour) and (len(files) > 1 or files[0].is_dir()):
        raise typer.BadParameter("--explain and --colour go with one file")
    from canthus.gallery import Gallery

    folder = gallery_folder(gallery)
    with (
        existing_or_empty(folder) as present,
        Gallery(present, options) as enrolled,
        output.Failures() as failures,
    ):
        if not enrolled.people():
            output.note(f"nobody is enrolled in {folder}, so nobody can be named")
        paths = []
        for file in files:
            with failures.caught():
                paths += _listed(file)
        with output.progress("Identifying", len(paths)) as advance:
            for path in paths:
                with failures.caught():
                    if explain:
                        sightings = _explained(enrolled, path, explain)
                    else:
                        sightings = enrolled.identify(path, colour, intrinsics)
                    if not sightings:
                        fix = "give a picture with a larger, clearer face"
                        raise InputError(path, "no face was found", fix, Reason.NO_FACE)
                    for sighting in sightings:
                        _show(path, sighting)
                advance(1)


def _listed(path: Path) -> list[Path]:
    from canthus.gallery.describe.scans import SCAN_SUFFIXES
    from canthus.gallery.media.depth_frames import colour_pictures, is_depth_picture
    from canthus.gallery.media.folders import belongings, usable_files
    from canthus.gallery.media.photos import PHOTO_SUFFIXES

    if not path.is_dir():
        return [path]
    if not (files := usable_files(path, PHOTO_SUFFIXES | SCAN_SUFFIXES, nested=True)):
        raise InputError(
            path, "the folder has no photo or scan", "for videos, use `canthus replay`"
        )
    parts = belongings(files)
    for _, depths in groupby(filter(is_depth_picture, files), key=lambda file: file.parent):
        parts.update(colour_pictures(list(depths)).values())
    return [file for file in files if file not in parts]


def _explained(gallery: Gallery, path: Path, target: Path) -> list[Sighting]:
    from canthus.app.explain import explain
    from canthus.gallery.enrol.intake import has_depth
    from canthus.gallery.media.photos import read_photo

    if has_depth(path):
        raise InputError(
            path, "--explain draws photos only", "`canthus show` draws an enrolled scan"
        )
    if target.resolve() == path.resolve():
        raise InputError(target, "this is the photo itself", "give --explain a new file's name")
    image, recognizer = read_photo(path), gallery.recognizer()
    if sightings := recognizer.identify(image):
        explain(recognizer, image, sightings, target)
    return sightings


def _show(path: Path, sighting: Sighting) -> None:
    from canthus.app.results import FaceResult

    face = FaceResult.of(sighting)
    if face.person:
        verdict = f"{face.person.name} (confidence {face.score:.4f})"
    elif face.reason:
        verdict = f"undecided: {face.reason.replace('_', ' ')}"
    else:
        verdict = "a stranger"
    place = "  at {},{} {}x{}".format(*face.box) if face.box else ""
    output.result({"file": str(path), **asdict(face)}, f"{path}{place}  {verdict}")
