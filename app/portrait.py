"""Draws an enrolled person's model: its shape, fiducials, rays and polar maps."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LightSource
from matplotlib.figure import Figure

from canthus.app.figures import save_figure
from canthus.gallery import parameters
from canthus.models.arrays import Floats
from canthus.models.polar import bridged_maps
from canthus.models.rgd import geodesics_3d, ray_points_mm
from canthus.models.scan_matching import whole
from canthus.models.shape.shape_evidence import at_mean_size
from canthus.models.shape.surface import GRID, Surface

_EXTENT_MM = (-GRID / 2 - 0.5, GRID / 2 - 0.5, -GRID / 2 + 0.5, GRID / 2 + 0.5)


def draw_model(surface: Surface, path: Path, is_mean_shape: bool) -> None:
    """The name is left out: the picture may be passed on, and fonts lack many scripts."""
    mean = parameters.mean_surface()
    maps = bridged_maps(at_mean_size(surface), mean)
    figure = Figure((12, 6.6), dpi=100, layout="constrained")
    shape, texture, rays, lengths, *polar = figure.subplots(2, 4).flat
    title = "The mean shape: no scan is enrolled" if is_mean_shape else "The aligned scan"
    figure.suptitle(f"{title}; endocanthions {surface.endocanthion_distance_mm:.1f} mm apart")

    shaded = LightSource(315, 60).hillshade(np.nan_to_num(surface.depth_mm, nan=-130))
    shaded = np.where(np.isnan(surface.depth_mm), np.nan, shaded)
    _frontal(shape, shaded, "Shape and fiducials (mm)")
    shape.plot(0, 0, "r+", *surface.endocanthions_mm[:, :2].T, "r+", markersize=9)
    _frontal(texture, surface.texture, "Texture")
    _frontal(rays, shaded, "The 72 rays")
    rays.plot(*ray_points_mm().T, color="tab:cyan", linewidth=0.5)
    geodesics = geodesics_3d(whole(surface, mean))
    drawn = lengths.imshow(geodesics, extent=(0, 50, 0, 360), origin="lower", aspect="auto")
    lengths.set(title="3D radial geodesic distances (mm)", xlabel="radius (mm)", ylabel="degrees")
    figure.colorbar(drawn)

    panels = {
        "Geodesic distance map": maps.geodesic_map_mm,
        "Polar depth": maps.depth_mm,
        "Polar colour": None if maps.colour is None else maps.colour.clip(0, 255) / 255,
        "Self-occlusion map": np.dstack([maps.valid] * 3).astype(float),
    }
    for panel, (name, picture) in zip(polar, panels.items(), strict=True):
        panel.set(title=name, xticks=[], yticks=[])
        _picture(panel, picture)
    save_figure(figure, path, "png")


def _frontal(panel: Axes, picture: Floats | None, title: str) -> None:
    _picture(panel, picture, _EXTENT_MM)
    panel.set(title=title, xlim=(-90, 90), ylim=(-100, 100))


def _picture(
    panel: Axes, picture: Floats | None, extent: tuple[float, float, float, float] | None = None
) -> None:
    if picture is None:
        panel.text(0.5, 0.5, "no colour", ha="center", transform=panel.transAxes)
        panel.set_axis_off()
    else:
        panel.imshow(picture, cmap="gray", extent=extent)
