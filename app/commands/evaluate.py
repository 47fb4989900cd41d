"""`canthus eval`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from canthus.app import output
from canthus.app.arguments import (
    DEFAULTS,
    GalleryOption,
    MatcherOption,
    gallery_folder,
    matching,
)
from canthus.gallery.location import existing_or_empty, require_gallery
from canthus.models.options import Options

DEFAULT = "site"


class _DefaultingGroup(TyperGroup):
    """Lets `canthus eval PATH` stand for `canthus eval site PATH`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = [DEFAULT, *args]
        return super().parse_args(ctx, args)


group = typer.Typer(
    cls=_DefaultingGroup,
    no_args_is_help=True,
    help="Measure accuracy. `canthus eval PATH` does it on your own labelled photos or video.",
)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="eval")


@group.command(DEFAULT)
@matching
def site(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A folder of photos per person, or a video.")
    ],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A video's visits. Default: its name, as .csv or .json."),
    ] = None,
    people: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For a video: these people, in place of the gallery's."),
    ] = None,
    enroll: Annotated[
        int, typer.Option(min=1, metavar="N", help="For a folder: how many photos enrol a person.")
    ] = 1,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write cmc.png and det.png there.")
    ] = None,
    recalibrate: Annotated[
        bool,
        typer.Option(
            "--recalibrate", help="First fit the gallery's thresholds to this data: 20+ people."
        ),
    ] = False,
    gallery: GalleryOption = None,
    options: Options = DEFAULTS,
) -> None:
    """Measure on your own labelled photos or video. The word `site` may be left out."""
    is_video = bool(labels or people) or not path.is_dir()
    if is_video and enroll != 1:
        raise typer.BadParameter("--enroll goes with a folder per person")
    from canthus.app.evaluation import report
    from canthus.app.evaluation.site import Evaluation
    from canthus.gallery.describe.describer import Describer
    from canthus.gallery.store.store import Store

    if plots:
        report.check_plots(plots)
    folder = gallery_folder(gallery)
    if is_video and not people:
        require_gallery(folder)
    with (
        output.Failures() as failures,
        nullcontext(folder) if recalibrate else existing_or_empty(folder) as present,
        Store(present) as store,
    ):
        run = Evaluation(store, Describer.load(options), options, recalibrate, failures.add)
        run.describer.warm_up()  # a bad embedder is then one error, not one for each photo
        results = run.on_video(path, labels, people) if is_video else run.on_folder(path, enroll)
        report.show(results, run.describer.name)
        if plots:
            output.note(f"Drew {' and '.join(map(str, report.plot(results, plots)))}")


@group.command()
def reset(gallery: GalleryOption = None, matcher: MatcherOption = DEFAULTS.matcher) -> None:
    """Undo --recalibrate for this matcher."""
    from canthus.gallery.describe.describer import Describer
    from canthus.gallery.store import calibrations
    from canthus.gallery.store.store import Store

    loaded = Describer.load(Options(matcher))
    with Store(gallery_folder(gallery), create=False) as store:
        erased = [store.erase_setting(key) for key in calibrations.keys(store, loaded.name)]
    state = "no longer has a" if any(erased) else "had no"
    output.note(f"{store.folder} {state} calibration of its own for the {loaded.name} matcher")
