"""Saves Matplotlib figures, signed so that a later one replaces nothing but an earlier one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from canthus.gallery.media.outputs import SIGNATURE, check_output, unwritable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(figure: Figure, path: Path, kind: str | None = None) -> None:
    """`kind` is a format's name, such as "png". By default it is the path's suffix."""
    check_output(path)
    kind = kind or path.suffix[1:].lower()
    signed: dict[str, Any] = {"metadata": {"Creator": SIGNATURE}}
    if kind in ("jpg", "jpeg"):
        signed = {"pil_kwargs": {"comment": SIGNATURE}}
    try:
        figure.savefig(path, format=kind, **signed)
    except OSError as error:
        raise unwritable(path, error) from None
