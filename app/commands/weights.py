"""`canthus models fetch`."""

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Manage the fused matcher's weights.", no_args_is_help=True)
    group.command()(fetch)
    app.add_typer(group, name="models")


def fetch(gallery: GalleryOption = None) -> None:
    """Download the weights (14 MB) and check them.

    They go to the folder in CANTHUS_MODELS, else to your cache folder, and serve every gallery.
    """
    from canthus.gallery.describe.weights import download

    for role, path in vars(download()).items():
        if path:
            output.result({"role": role, "file": str(path)}, f"{role}: {path}")
