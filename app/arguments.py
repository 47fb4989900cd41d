"""Options that several commands share. Use them as annotations, with these defaults:

def command(gallery: GalleryOption = None, matcher: MatcherOption = DEFAULTS.matcher): ...
"""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from canthus.gallery.location import default_folder
from canthus.models.options import EmbeddingName, EvidenceName, MatcherName, Options, SvmName

DEFAULTS = Options()

GalleryOption = Annotated[
    Path | None,
    typer.Option(
        "--gallery",
        metavar="DIR",
        help="The folder of people and events. Default: CANTHUS_GALLERY, else your data folder.",
    ),
]
MatcherOption = Annotated[
    MatcherName,
    typer.Option(
        "--matcher", help="rgd needs no download; fused adds 11 MB of weights; auto prefers fused."
    ),
]
FalseAlarmOption = Annotated[
    float,
    typer.Option(
        "--false-alarm",
        metavar="SHARE",
        help="The share of strangers' visits that may get a name. Lower names fewer people.",
    ),
]
EmbeddingOption = Annotated[
    EmbeddingName, typer.Option("--embedding", help="How error vectors are reduced for the SVMs.")
]
SvmOption = Annotated[SvmName, typer.Option("--svm", help="How the SVMs are arranged.")]
EvidenceOption = Annotated[
    EvidenceName,
    typer.Option("--evidence", help="Everything, or the radial geodesic error vector alone."),
]


def gallery_folder(option: Path | None) -> Path:
    return option or default_folder()


def moment(text: str) -> datetime:
    """A `parser` for dates and times. They are local unless they carry an offset."""
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"write {text!r} like 2031-06-30 or 2031-06-30T18:00") from None
