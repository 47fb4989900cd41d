"""`canthus bench`."""

import tempfile
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import DEFAULTS, GalleryOption, MatcherOption, gallery_folder
from canthus.gallery.location import require_gallery
from canthus.models.options import Options

Measure = StrEnum("Measure", ["speed", "stages", "empty", "start", "cores", "live", "galleries"])
GALLERY_SIZES = [10, 100, 1000, 10000]


def register(app: typer.Typer) -> None:
    app.command()(bench)


def bench(
    video: Annotated[
        Path | None,
        typer.Argument(
            help="Your own recording, watched with your gallery. Default: a synthetic one."
        ),
    ] = None,
    gallery: GalleryOption = None,
    matcher: MatcherOption = DEFAULTS.matcher,
    only: Annotated[
        list[Measure] | None, typer.Option(help="Take just this measure. May be repeated.")
    ] = None,
    people: Annotated[
        list[int], typer.Option(min=1, help="A gallery size to try. May be repeated.")
    ] = GALLERY_SIZES,
    cameras: Annotated[int, typer.Option(min=1, help="How many live cameras to try.")] = 4,
) -> None:
    """Measure how many cameras this machine can watch, and what each stage costs.

    All the measures take a few minutes. Run it while the machine is otherwise idle.
    """
    import cv2
    from threadpoolctl import threadpool_limits

    from canthus.app.benchmark.measures import measures
    from canthus.app.benchmark.scene import Scene

    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory(prefix="canthus-bench-") as scratch, threadpool_limits(1):
        own_gallery = gallery_folder(gallery) if video or gallery else None
        if video:
            video.stat()  # a mistyped video is the likelier slip, so it is told first
        if own_gallery:
            require_gallery(own_gallery)
        scene = Scene(Path(scratch), Options(matcher), video, own_gallery)
        watched = video or "a synthetic 720p video"
        output.note(f"Watching {watched} with the {scene.describer.name} matcher")
        for measure in dict.fromkeys(only or Measure):
            if measure == Measure.galleries:
                output.note("Filling galleries with synthetic people")
            for figure in measures(people, cameras)[measure](scene):
                value = float(f"{figure.value:.3g}") if figure.value < 100 else round(figure.value)
                line = f"{figure.name:<42}{value:>8g} {figure.unit}"
                output.result({"measure": measure} | asdict(figure) | {"value": value}, line)
