"""Shape from photographs of a still face under known lights (Woodham's photometric stereo)."""

import numpy as np
from scipy.fft import dctn, idctn

from canthus.models.arrays import Floats

_SHADOW, _SATURATED = 0.25, 250
_STEEPEST = 4.0


def light_direction(azimuth_deg: float, elevation_deg: float) -> Floats:
    """Toward the light, in the face frame. A positive azimuth is on the viewer's left."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level = np.cos(elevation)
    return np.array([-np.sin(azimuth) * level, np.sin(elevation), np.cos(azimuth) * level])


def heights(pictures: Floats, lights: Floats) -> Floats:
    """(height, width) in pixels toward the viewer, from (n, height, width) grey levels and (n, 3)
    lights. Shadows and burnt-out pixels break Lambert's law, and are all but left out."""
    lit = (pictures > _SHADOW * np.median(pictures, axis=0)) & (pictures < _SATURATED)
    trust = np.where(lit, 1.0, 1e-3)
    system = np.einsum("nhw,ni,nj->hwij", trust, lights, lights, optimize=True)
    pull = np.einsum("nhw,ni->hwi", trust * pictures, lights)
    x, y, z = np.moveaxis(np.linalg.solve(system, pull[..., None])[..., 0], 2, 0)
    z = np.maximum(z, np.hypot(x, y) / _STEEPEST + 1e-9)
    return _integrated(-x / z, y / z)


def _integrated(across: Floats, down: Floats) -> Floats:
    """The surface whose slopes come nearest these: Poisson's equation, with free edges."""
    steps_across = np.pad((across[:, 1:] + across[:, :-1]) / 2, ((0, 0), (1, 1)))
    steps_down = np.pad((down[1:] + down[:-1]) / 2, ((1, 1), (0, 0)))
    divergence = np.diff(steps_across, axis=1) + np.diff(steps_down, axis=0)
    rows, columns = (2 * np.cos(np.pi * np.arange(size) / size) - 2 for size in across.shape)
    gains = rows[:, None] + columns
    gains[0, 0] = np.inf
    return np.asarray(idctn(dctn(divergence) / gains))
