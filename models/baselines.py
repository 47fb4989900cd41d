"""The two methods that the papers compare theirs with: ICP, and rotation-compensated PCA."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from canthus.models.arrays import Floats
from canthus.models.shape.depth_maps import fill_holes
from canthus.models.shape.surface import GRID, Surface

ICP_POINTS, ICP_ROUNDS, ICP_REACH_MM = 200, 8, 80.0
_WINDOW = np.s_[GRID // 2 - 66 : GRID // 2 + 54 : 2, GRID // 2 - 56 : GRID // 2 + 57 : 2]


def surface_points(surface: Surface, reach_mm: float) -> Floats:
    """(points, 3): the cells within a distance of the nose tip."""
    rows, columns = np.nonzero(np.isfinite(surface.depth_mm))
    depths = surface.depth_mm[rows, columns]
    points = np.column_stack([columns - GRID // 2, GRID // 2 - rows, depths])
    return np.asarray(points[np.linalg.norm(points, axis=1) < reach_mm], "f8")


def icp_distances(models: Sequence[Surface], probes: Sequence[Surface]) -> Floats:
    """(probes, models) root mean square gaps in mm after Besl and McKay's iterative closest point.

    It starts from the alignment by fiducials. All probes are moved onto one model at once.
    """
    rng = np.random.default_rng(0)
    start = np.array([rng.choice(surface_points(p, ICP_REACH_MM), ICP_POINTS) for p in probes])
    distances = []
    for model in models:
        tree, points = KDTree(surface_points(model, ICP_REACH_MM + 15)), start
        for _ in range(ICP_ROUNDS):
            points = _moved_onto(points, tree.data[tree.query(points)[1]])
        distances.append(np.sqrt(np.mean(tree.query(points)[0] ** 2, axis=1)))
    return np.column_stack(distances)


def _moved_onto(points: Floats, targets: Floats) -> Floats:
    """Each of (sets, points, 3) after the rigid motion that brings it nearest its targets."""
    centred, middle = points - points.mean(axis=1, keepdims=True), targets.mean(axis=1)[:, None]
    u, _, vt = np.linalg.svd(centred.mT @ (targets - middle))
    u[:, :, 2] *= np.sign(np.linalg.det(u @ vt))[:, None]
    return np.asarray(centred @ u @ vt + middle)


class Eigenfaces:
    """The second paper's scenario 3: PCA of the frontal depth and of the frontal colours, side by
    side. The surfaces come with their rotation undone."""

    def __init__(self, models: Sequence[Surface]) -> None:
        self._with_colour = all(model.texture is not None for model in models)
        self._spaces = []
        pictures = [self._pictures(model) for model in models]
        for rows in map(np.array, zip(*pictures, strict=True)):
            mean = rows.mean(axis=0)
            _, sizes, axes = np.linalg.svd(rows - mean, full_matrices=False)
            # Millimetres and grey levels are given the same spread over the gallery.
            self._spaces.append((mean, axes[: len(rows) - 1] / max(np.linalg.norm(sizes), 1e-9)))
        self._models = np.array([self._vector(one) for one in pictures])

    def distances(self, probe: Surface) -> Floats:
        vector = self._vector(self._pictures(probe))
        return np.asarray(np.linalg.norm(self._models - vector, axis=1))

    def _vector(self, pictures: list[Floats]) -> Floats:
        pairs = zip(pictures, self._spaces, strict=True)
        return np.concatenate([axes @ (picture - mean) for picture, (mean, axes) in pairs])

    def _pictures(self, surface: Surface) -> list[Floats]:
        depth = surface.depth_mm[_WINDOW]
        pictures, unseen = [fill_holes(depth, np.isnan(depth))], np.isnan(depth)
        if self._with_colour and surface.texture is not None:
            planes = np.where(unseen, np.nan, np.moveaxis(surface.texture[_WINDOW], 2, 0))
            pictures.append(np.array([fill_holes(plane, unseen) for plane in planes]))
        return [np.nan_to_num(picture).ravel() for picture in pictures]
