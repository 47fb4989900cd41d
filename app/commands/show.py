"""`canthus show`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption
from canthus.models.errors import InputError

if TYPE_CHECKING:
    from canthus.gallery.records import View
    from canthus.models.shape.surface import Surface


def register(app: typer.Typer) -> None:
    app.command()(show)


def show(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    out: Annotated[Path, typer.Argument(metavar="OUT.png")],
    gallery: GalleryOption = None,
) -> None:
    """Draw someone's aligned model, with its fiducials, rays and polar maps."""
    from canthus.gallery import Gallery

    if out.suffix.lower() != ".png":
        raise InputError(out, "the picture is a PNG", "give a name that ends in .png")
    with Gallery(gallery, create=False) as enrolled:
        person = enrolled.person(name)
        scans, views = enrolled.store.scans(person.id), enrolled.store.views(person.id)
    if not (scans or views):
        raise InputError(person.name, "they have no scan or photo left", "enrol one")
    from canthus.app.portrait import draw_model

    draw_model(scans[-1].surface if scans else _on_mean_shape(views), out, not scans)
    output.result({"person": {"id": person.id, "name": person.name}, "file": str(out)}, str(out))


def _on_mean_shape(views: list[View]) -> Surface:
    """The mean shape, wearing the most frontal of the photos."""
    import cv2
    import numpy as np

    from canthus.gallery import parameters
    from canthus.models.face.pose import Face
    from canthus.models.shape.surface import GRID

    mean, view = parameters.mean_surface(), min(views, key=lambda v: Face(v.points_px).turn_deg)
    steps = np.arange(GRID) - GRID // 2
    points = np.dstack([*np.meshgrid(steps, -steps), mean.depth_mm]).astype(float)
    at = np.nan_to_num(Face(view.points_px).project(points), nan=-2).astype(np.float32)
    return replace(mean, texture=cv2.remap(view.image, at[..., 0], at[..., 1], cv2.INTER_LINEAR))
