"""`canthus enroll`."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.arguments import DEFAULTS, ConfigOption, GalleryOption, MatcherOption, moment
from canthus.models.errors import InputError
from canthus.models.options import Options

if TYPE_CHECKING:
    from canthus.gallery import Gallery
    from canthus.gallery.enrol.enrolment import FileVerdict
    from canthus.gallery.enrol.intake import Given
    from canthus.gallery.enrol.sweeps import Sweep
    from canthus.models.face.frames import Frame
    from canthus.stream.capture.cameras import Camera


def register(app: typer.Typer) -> None:
    app.command()(enroll)


def enroll(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Who it is.", show_default=False)
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE", help="Photos, scans, videos or folders.", show_default=False
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="A folder of files or folders named for people."
        ),
    ] = None,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="A camera's name in the settings, its address, or a USB camera's number.",
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=30, help="How long to watch the camera.")
    ] = 5,
    consent: Annotated[
        str | None, typer.Option(metavar="NOTE", help="How and when they agreed.")
    ] = None,
    expires: Annotated[
        datetime | None, typer.Option(parser=moment, metavar="DATE", help="When to forget them.")
    ] = None,
    config: ConfigOption = None,
    gallery: GalleryOption = None,
    matcher: MatcherOption = DEFAULTS.matcher,
) -> None:
    """Enrol someone from photos, scans, a short video or a camera.

    Running it again adds to the same person, and skips files that they already have.
    """
    if (name or camera) if folder else not (name and (files or camera)):
        raise typer.BadParameter("give NAME FILE..., or NAME --camera SOURCE, or --from DIR alone")
    from canthus.app.commands.live import settings_of
    from canthus.app.settings import known_cameras
    from canthus.gallery import Gallery
    from canthus.gallery.enrol.intake import SUFFIXES
    from canthus.gallery.media.folders import entries
    from canthus.gallery.records import checked_consent, checked_expiry

    if name and Path(name).suffix.lower() in SUFFIXES and Path(name).is_file():
        raise InputError(name, "this is a file, not a name", "put the person's name first")
    consent, expires = checked_consent(consent), checked_expiry(expires)
    work: dict[str, list[Given]] = {name or "": list(files or ())}
    if folder:
        entries(folder)  # a wrong folder is told of before any gallery is made
    tally, people = Counter[str](), 0
    settings = settings_of(context, config, None)
    with (
        Gallery(settings.gallery, Options(settings.matcher)) as enrolled,
        output.Failures() as failures,
    ):
        if name and camera:
            source = next((one for one in known_cameras(settings) if one.name == camera), camera)
            work[name].append(_sweep(enrolled, source, seconds))
        if folder:
            work = _people_in(enrolled, folder, failures)
        with output.progress("Enrolling", len(work) if folder else None) as advance:
            for who, sources in work.items():
                with failures.caught():
                    verdicts = enrolled.enroll(who, *sources, consent=consent, expires=expires)
                    for verdict in verdicts:
                        _report(who, verdict, failures)
                    tally.update(verdict.status for verdict in verdicts)
                    people += any(verdict.status != "refused" for verdict in verdicts)
                advance(1)
        if folder:
            counts = (
                f"{tally['added']} added, {tally['repeat']} repeated, {tally['refused']} refused"
            )
            output.note(f"{people} of {len(work)} people are enrolled; files: {counts}")


def _people_in(gallery: Gallery, folder: Path, failures: output.Failures) -> dict[str, list[Given]]:
    layout = gallery.layout_of(folder)
    for stray in layout.strays:
        output.note(f"{stray} is passed over; move it into the folder of the person it shows")
    for problem in layout.refused:
        failures.add(problem)
    return {name: [*paths] for name, paths in layout.people.items()}


def _sweep(gallery: Gallery, camera: Camera | str, seconds: float) -> Sweep:
    """Watch someone turn their head, and tell them of each side as it is done."""
    from canthus.gallery.enrol.sweeps import Sweep
    from canthus.models.face.sides import Side
    from canthus.stream.capture.sources import camera_frames

    sweep, maker = Sweep("camera"), gallery.template_maker()
    maker.describer.warm_up()

    def add(frame: Frame) -> None:
        before = sweep.sides
        sweep.add(frame, maker)
        if sweep.sides != before:
            done, left = sweep.sides, [side for side in Side if side not in sweep.sides]
            text = f"done: {', '.join(done)}; to go: {', '.join(left) or 'none'}"
            output.note(text.replace("_", " "))

    output.note(f"look at the camera, then turn slowly to each side, within {seconds:g} s")
    camera_frames(camera, seconds, on_frame=add)
    return sweep


def _report(name: str, verdict: FileVerdict, failures: output.Failures) -> None:
    from canthus.app.results import VerdictResult

    line = f"{verdict.source}: {verdict.message}"
    if verdict.status == "refused":
        failures.add(line)
    else:
        output.result({"name": name, **vars(VerdictResult.of(verdict))}, f"{name}  {line}")
