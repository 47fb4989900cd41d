"""Shows the figures as tables or JSON Lines, and draws the CMC and DET curves."""

import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter
from rich import box
from rich.console import Console
from rich.table import Table
from scipy.special import ndtr, ndtri

from canthus.app import output
from canthus.app.evaluation.statistics import Share, cmc, det
from canthus.app.evaluation.trials import Figures, Results, figures
from canthus.app.figures import save_figure
from canthus.gallery.match.verdict import CANDIDATES
from canthus.gallery.media.outputs import check_output

PLOTS = ("cmc.png", "det.png")
MOST_WRONG_NAMES = 10
_DET_TICKS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9)
_DET_RANGE = (0.0005, 0.95)


def show(results: Results, matcher: str) -> None:
    rows = list(figures(results))
    known, strangers = rows[0].missed.trials, rows[0].strangers_named.trials
    output.note(
        f"{known} trials of enrolled people and {strangers} of strangers, against a gallery of "
        f"{results.gallery_size}, with the {matcher} matcher. Intervals are 95%."
    )
    if sys.stdout.isatty():
        for rate in results.false_alarms:
            Console().print(_table([row for row in rows if row.false_alarm == rate]))
    else:
        for row in rows:
            output.result({"matcher": matcher, "gallery": results.gallery_size} | _record(row), "")
    _note_wrong_names(results)
    rate = min(results.false_alarms)
    if strangers < 3 / rate:
        output.note(
            f"Confirming a false-alarm rate of {rate:g} takes {3 / rate:.0f} strangers' trials "
            "or more, so go by the interval."
        )


def _record(row: Figures) -> dict[str, object]:
    record: dict[str, object] = dict(vars(row))
    for name, share in vars(row).items():
        if isinstance(share, Share):
            numbers = {"share": share.value} | asdict(share)
            record[name] = {key: value and round(value, 5) for key, value in numbers.items()}
    return record


def _table(rows: list[Figures]) -> Table:
    everyone = rows[0]
    caption = f"Given someone else's name: {everyone.misnamed}."
    if everyone.missed_at_measured_rate:
        caption += (
            f" With the threshold set afterwards to name {everyone.false_alarm:.1%} of these "
            f"strangers, missed: {everyone.missed_at_measured_rate}."
        )
    table = Table(
        "faces",
        "rank 1",
        "missed",
        "strangers named",
        title=f"At --false-alarm {everyone.false_alarm:g}",
        caption=caption,
        box=box.SIMPLE_HEAD,
        title_justify="left",
        caption_justify="left",
    )
    if timed := everyone.median_seconds_to_name is not None:
        table.add_column("to name")
    for row in rows:
        cells = [_cell(share) for share in (row.rank_1, row.missed, row.strangers_named)]
        wait = "-" if row.median_seconds_to_name is None else f"{row.median_seconds_to_name:.2f} s"
        table.add_row(row.faces, *cells, *[wait] * timed)
    return table


def _cell(share: Share) -> str:
    if share.value is None:
        return "-"
    counted = f"[bold]{share.value:.1%}[/] {share.count}/{share.trials}"
    return f"{counted}\n[dim]{share.low:.1%}-{share.high:.1%}[/]"


def _note_wrong_names(results: Results) -> None:
    """One by one, since a wrong name is as often a wrong label."""
    rate = max(results.false_alarms)
    wrong = [trial for trial in results.trials if trial.wrong_names(rate)]
    for trial in wrong[:MOST_WRONG_NAMES]:
        who = trial.person if trial.enrolled else f"{trial.person}, as a stranger,"
        names = " and ".join(sorted(trial.wrong_names(rate)))
        output.note(f"{trial.source}: {who} was named {names} at {rate:g}")
    if len(wrong) > MOST_WRONG_NAMES:
        output.note(f"and {len(wrong) - MOST_WRONG_NAMES} more wrong names")
    for rate, count in results.names_on_nobody.items():
        if count:
            output.note(f"names given where the labels have nobody, at {rate:g}: {count}")


def check_plots(folder: Path) -> None:
    """Refuse now what `plot` would refuse only after all the work."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in PLOTS:
        check_output(folder / name)


def plot(results: Results, folder: Path) -> list[Path]:
    """Write cmc.png and det.png there."""
    paths = []
    for name, draw in zip(PLOTS, (_draw_cmc, _draw_det), strict=True):
        figure = Figure((6, 4.8), dpi=130, layout="constrained")
        axes = figure.subplots()
        axes.grid(alpha=0.3)
        draw(axes, results)
        save_figure(figure, folder / name)
        paths.append(folder / name)
    return paths


def _draw_cmc(axes: Axes, results: Results) -> None:
    ranks = [trial.rank for trial in results.trials if trial.enrolled]
    places = np.arange(1, min(CANDIDATES, results.gallery_size) + 1)
    curve = cmc(ranks, len(places))
    axes.plot(places, curve, marker="o", clip_on=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        title=f"CMC: {len(ranks)} trials against {results.gallery_size} people",
        xlabel="rank",
        ylabel="right person within this rank",
        xticks=places,
        ylim=(max(0, curve[0] - 0.05), 1),
    )


def _draw_det(axes: Axes, results: Results) -> None:
    """On normal-deviate axes, which have no zero: a rate of zero is drawn at their edge."""
    known, strangers = results.scores(enrolled=True), results.scores(enrolled=False)
    axes.set(
        title=f"DET: {len(known)} trials of enrolled people, {len(strangers)} of strangers",
        xlabel="strangers named",
        ylabel="enrolled people missed",
    )
    if not (known and strangers):
        axes.text(0.5, 0.5, "This takes trials of both kinds.", ha="center")
        return
    axes.step(
        *np.clip(det(known, strangers), *_DET_RANGE),
        where="post",
        label="any threshold",
        clip_on=False,
    )
    for row in figures(results):
        if row.faces == "all":
            point = np.clip([row.strangers_named.value or 0, row.missed.value or 0], *_DET_RANGE)
            axes.plot(*point, "o", label=f"--false-alarm {row.false_alarm:g}", clip_on=False)
    axes.set(xlim=_DET_RANGE, ylim=_DET_RANGE)
    axes.set_xscale("function", functions=(ndtri, ndtr))
    axes.set_yscale("function", functions=(ndtri, ndtr))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_DET_TICKS)
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    axes.tick_params(labelsize=8)
    axes.legend(loc="upper right")
