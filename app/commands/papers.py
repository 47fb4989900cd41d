"""`canthus eval 2d-3d`, `3d-3d` and `poses`: the experiments of the two papers."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.commands.evaluate import group
from canthus.gallery.media.outputs import check_output
from canthus.models.errors import InputError

if TYPE_CHECKING:
    from canthus.app.papers.poses import Subject

DataArgument = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A folder of scans, or ict_facekit.npz to simulate them."),
]
PeopleOption = Annotated[
    int | None, typer.Option(min=2, metavar="N", help="How many people. Default: as in the paper.")
]


def register(app: typer.Typer) -> None:
    """They belong to `canthus eval`, whose group takes them as this module loads."""


@group.command("2d-3d")
def photos_against_scans(
    folder: Annotated[
        Path, typer.Argument(help="A folder for each person: a scan and photos, or Cropped Yale.")
    ],
    people: PeopleOption = None,
) -> None:
    """The radial-geodesic paper's Table 2: photos against 3D models."""
    from canthus.app.papers.photos import Cell, paper_cells, product_cell
    from canthus.app.papers.sitters import read_sitter
    from canthus.gallery.describe.describer import Describer
    from canthus.gallery.describe.scans import SCAN_SUFFIXES
    from canthus.gallery.media.folders import people_in
    from canthus.gallery.media.photos import PHOTO_SUFFIXES

    def show(cell: Cell) -> None:
        line = (
            f"{cell.experiment} {cell.embedding or '':10} claims right {cell.claims_right:5} "
            f"(refusing all: {cell.refuse_everything})  rank-1 {cell.rank_1:5}"
        )
        output.result({"people": len(sitters), **asdict(cell)}, line)

    found = list(people_in(folder, PHOTO_SUFFIXES | SCAN_SUFFIXES).items())[:people]
    describer, sitters = Describer(None), []
    with output.Failures() as failures, output.progress("Measuring", 2) as advance:
        for name, files in found:
            with failures.caught():
                sitters.append(read_sitter(folder / name, files, describer))
            advance(1 / len(found))
        if len(sitters) < 2:
            raise InputError(folder, "it has fewer than two usable people", "add some")
        for photos in sorted({1, min(len(sitter.references) for sitter in sitters)}):
            show(product_cell(sitters, describer, photos))
        for cell in paper_cells(sitters, advance):
            show(cell)


@group.command("3d-3d")
def scans_against_scans(
    data: DataArgument,
    people: PeopleOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the sweep's CMC curves.")
    ] = None,
) -> None:
    """The radial-geodesic paper's Table 1 and Figure 5: scans against scans."""
    from canthus.app.papers import scans as protocol
    from canthus.app.synthetic.facekit import FaceKit

    if plot and not plot.parent.is_dir():
        raise InputError(plot, "its folder does not exist", "make it first")
    if plot:
        check_output(plot)
    sessions = []
    with output.Failures() as failures, output.progress("Measuring", 2) as advance:
        if data.is_dir():
            for files in (everyone := protocol.session_files(data)[:people]):
                sessions.append(protocol.read_session(files, failures.add))
                advance(1 / len(everyone))
        else:
            kit = FaceKit.load(data)
            for number in range(count := people or 61):
                sessions.append(protocol.synthetic_session(kit, number))
                advance(1 / count)
        if (trial := protocol.ScanTrial(sessions)).is_empty:
            raise InputError(data, "nobody has two scans with a face in them", "add some")
        sweep = list(trial.sweep())
        output.note(f"{_source(data)}; per cent of {', '.join(protocol.KINDS)} probes")
        for row in (*trial.table(advance), *sweep):
            record = {"data": _source(data), "people": len(sessions), **asdict(row)}
            output.result(record, f"{row.method:40}{_columns(row.percent.values())}")
        if plot:
            protocol.draw_sweep(sweep, plot)


@group.command()
def poses(
    data: DataArgument,
    people: PeopleOption = None,
    probes: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Probe with the first N people only."),
    ] = None,
    wearing: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Colour the simulated heads with this London set."),
    ] = None,
) -> None:
    """The polar-mapping paper's Tables 1 to 3: depth-camera views in twelve poses."""
    from canthus.app.papers.poses import POSES, PoseTrial, table

    with output.Failures() as failures:
        subjects = _subjects(data, people, wearing, failures)
        probed, outcomes = len(subjects[:probes]), []
        with output.progress("Measuring", len(subjects) + len(POSES) * probed) as advance:
            # The fused matcher was calibrated on the London photographs, so it sits that one out.
            trial = PoseTrial(subjects, wearing is None, advance)
            for number in range(probed):
                outcomes.append(trial.outcomes(number))
                advance(len(POSES))
        output.note(f"{_source(data)}, simulated views; per cent at {', '.join(POSES)} degrees")
        counts = {"data": _source(data), "people": len(subjects), "probed": probed}
        for row, percents in table(outcomes).items():
            masked = ", no occlusion map" if row.occlusion_map is False else ""
            name = f"{row.method} ({row.evidence}, {row.fiducials} fiducials{masked})"
            record = counts | row._asdict() | {"percent": percents}
            output.result(record, f"{name:66}{_columns(percents.values())}")


def _subjects(
    data: Path, people: int | None, wearing: Path | None, failures: output.Failures
) -> list[Subject]:
    from canthus.app.papers.poses import scanned_subject, synthetic_subject
    from canthus.app.synthetic.facekit import FaceKit
    from canthus.app.synthetic.worn_photos import sitters
    from canthus.gallery.describe.scans import SCAN_SUFFIXES
    from canthus.gallery.media.folders import usable_files

    if not data.is_dir():
        kit = FaceKit.load(data)
        worn = sitters(wearing)[:people] if wearing else [None] * (people or 500)
        return [synthetic_subject(kit, number, sitter) for number, sitter in enumerate(worn)]
    if wearing:
        raise typer.BadParameter("--wearing is for simulated heads; scans bring their own colours")
    subjects = []
    for path in usable_files(data, SCAN_SUFFIXES, nested=True)[:people]:
        with failures.caught():
            subjects.append(scanned_subject(path))
    if len(subjects) < 2:
        raise InputError(data, "it has fewer than two scans of faces", "put in one of each person")
    return subjects


def _source(data: Path) -> str:
    return "your scans" if data.is_dir() else "synthetic heads"


def _columns(percents: Iterable[float | None]) -> str:
    return "".join(f"{'-' if value is None else value:>6}" for value in percents)
