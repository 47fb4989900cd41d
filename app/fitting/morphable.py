"""The small deformable face that is fitted to scans, condensed from ICT-FaceKit."""

from pathlib import Path

import numpy as np
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from canthus.app.synthetic.facekit import EXPRESSIONS, FILE, FaceKit
from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.shape.morphable import EXPRESSION_MODES, IDENTITY_MODES
from canthus.models.shape.raster import rasterise
from canthus.models.shape.surface import GRID, to_grid

VERTICES = 1000


def fit_face_model(data: Path) -> Arrays:
    """What `canthus.models.shape.morphable.FaceModel` is made from."""
    kit = FaceKit.load(data / FILE)
    neutral = kit.neutral - kit.neutral[kit.fiducials[0]]
    chosen = model_vertices(kit)
    mean = neutral[chosen]
    identity = kit.identity_modes.reshape(-1, len(neutral), 3)[:, chosen].reshape(-1, mean.size)
    # Without pose and size in the modes, a fit's pose is the best alignment to the mean face.
    motions = [np.cross(axis, mean) for axis in np.eye(3)]
    motions += [np.broadcast_to(axis, mean.shape) for axis in np.eye(3)]
    rigid = np.linalg.qr(np.reshape([*motions, mean], (7, -1)).T)[0]
    identity = identity - identity @ rigid @ rigid.T
    rng = np.random.default_rng(0)
    kinds = [*EXPRESSIONS, "random", "rest", "rest"] * 100
    moves = np.array([kit.movement(kind, rng)[chosen].ravel() for kind in kinds])
    modes = np.vstack(
        [
            principal_modes(identity, IDENTITY_MODES),
            principal_modes(moves / np.sqrt(len(moves)), EXPRESSION_MODES),
        ]
    )
    steps = np.abs(modes).max(axis=1) / 127
    return {
        "mean_mm": mean.astype(np.float32),
        "normals": _normals(neutral, kit.triangles)[chosen].astype(np.float16),
        "triangles": Delaunay(mean[:, :2]).simplices.astype(np.int16),
        "modes": np.rint(modes / steps[:, None]).astype(np.int8).reshape(len(modes), -1, 3),
        "mode_steps_mm": steps.astype(np.float32),
    }


def principal_modes(rows: Floats, count: int) -> Floats:
    """The `count` rows whose Gram matrix over columns comes nearest to that of `rows`."""
    directions = np.linalg.eigh(rows @ rows.T)[1][:, ::-1][:, :count]
    return np.asarray(directions.T @ rows)


def model_vertices(kit: FaceKit) -> Ints:
    """The fiducials, then vertices that a scanner can see, closest around the nose and eyes."""
    neutral = kit.neutral - kit.neutral[kit.fiducials[0]]
    views = np.zeros(len(neutral), int)
    for turn in [(0, 0), (0, 30), (0, -30), (25, 0), (-25, 0)]:
        turned = Rotation.from_euler("xy", turn, degrees=True).apply(neutral)
        cells = 3 * to_grid(turned)
        raster = rasterise(np.column_stack([cells, turned[:, 2]]), kit.triangles, *[3 * GRID] * 2)
        depth = raster.interpolate(turned[:, 2:], kit.triangles)[..., 0]
        column, row = np.rint(cells).astype(int).clip(0, 3 * GRID - 1).T
        views += np.abs(depth[row, column] - turned[:, 2]) < 0.6
    x, y, z = neutral.T
    inside = (np.abs(x / 64) ** 2.6 + np.abs((y + 2) / 76) ** 2.6 < 1) & (z > -80)
    pool = np.flatnonzero(inside & (views >= 2))
    density = 1 + np.exp(-((x[pool] / 35) ** 2) - ((y[pool] - 14) / 35) ** 2) * 0.7
    chosen = list(kit.fiducials)
    apart = np.linalg.norm(neutral[pool, None] - neutral[chosen], axis=2).min(axis=1)
    while len(chosen) < VERTICES:
        chosen.append(pool[np.argmax(apart * density)])
        apart = np.minimum(apart, np.linalg.norm(neutral[pool] - neutral[chosen[-1]], axis=1))
    return np.array(chosen)


def _normals(vertices: Floats, triangles: Ints) -> Floats:
    a, b, c = vertices[triangles.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, triangles, np.cross(b - a, c - a)[:, None])
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))
