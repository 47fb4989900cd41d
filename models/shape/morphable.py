"""A small deformable face, whose fit to a scan places the fiducials, even unseen ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.shape.meshes import Similarity

IDENTITY_MODES, EXPRESSION_MODES = 50, 20
SAMPLE_MM = 2.0
"""The spacing of the scan points that `fit_face` expects."""
FIELD_STEP_MM = 4.0
FIELD_CORNER_MM = np.array([-88.0, -96.0, -104.0])
FIELD_SHAPE = (45, 47, 34)
CORE_MM = 68.0
"""The nose, eyes, cheeks and mouth lie within this distance of the nose tip."""

_TOLERANCES_MM = (6.0, 3.0, 1.6, 0.9)
_LEAST_SEEN = 0.3
_MOST_STRANGENESS = 1.9  # root mean square of the identity weights: people have under 1
_UNUSUAL, _OTHER_START_MM, _CLEARLY_MORE = 1.15, 5.0, 1.05
_ROUNDS = 8  # at each tolerance, unless the fit comes to rest sooner
_AT_REST = 0.06  # as a share of the tolerance


@dataclass(frozen=True)
class FaceModel:
    """The mean face and the ways in which identity and expression bend it, in the face frame.

    The first three vertices are the nose tip and the viewer's left and right endocanthion.
    """

    mean_mm: Floats
    """(vertices, 3)."""
    normals: Floats
    triangles: Ints
    modes_mm: Floats
    """(modes, vertices, 3), each for one standard deviation; identity comes first."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> FaceModel:
        modes = arrays["modes"] * arrays["mode_steps_mm"][:, None, None]
        mean, normals = arrays["mean_mm"].astype("f8"), arrays["normals"].astype("f8")
        return cls(mean, normals, arrays["triangles"].astype("i8"), modes.astype("f4"))

    @cached_property
    def nearest_vertex(self) -> Ints:
        """The mean face's nearest vertex to each cell of a box around it."""
        cells = np.rint((self.mean_mm - FIELD_CORNER_MM) / FIELD_STEP_MM).astype(int)
        owner = np.full(FIELD_SHAPE, -1, np.int64)
        owner[tuple(cells.T)] = np.arange(len(cells))
        nearest = distance_transform_edt(owner < 0, return_distances=False, return_indices=True)
        return np.asarray(owner[tuple(nearest)])

    @cached_property
    def normal_modes_mm(self) -> Floats:
        """(vertices, modes): how far each mode lifts each vertex off the surface."""
        return np.asarray(np.einsum("mvc,vc->vm", self.modes_mm, self.normals))


@dataclass(frozen=True)
class Fit:
    """The model, laid on a scan."""

    to_model: Similarity
    """From the scan to the model's frame, in which every face has the mean size."""
    vertices_mm: Floats
    strangeness: float
    on_surface: float
    """The share of the vertices that lie on the scan."""


def fit_face(model: FaceModel, points_mm: Floats) -> Fit | None:
    """Bend and move the model onto points that are already roughly in the face frame.

    None if too little of a face is there, or if no person has that shape.
    """
    tree = KDTree(points_mm, balanced_tree=False, compact_nodes=False)
    fit = _fit_from(model, tree, 0.0)
    if fit is None or fit.strangeness < _UNUSUAL or fit.on_surface < _LEAST_SEEN:
        return fit
    # An unusual face can come to rest with one lip on the other, so it gets two more starts.
    for rise_mm in (-_OTHER_START_MM, _OTHER_START_MM):
        other = _fit_from(model, tree, rise_mm)
        if other and other.on_surface > _CLEARLY_MORE * fit.on_surface:
            fit = other
    return fit


def _fit_from(model: FaceModel, tree: KDTree, rise_mm: float) -> Fit | None:
    """Each round pairs every vertex with its nearest point, and takes one Gauss-Newton step on the
    distances along the normals. Outliers count for less as the tolerance narrows."""
    modes = model.modes_mm.reshape(len(model.modes_mm), -1)
    to_model = Similarity(np.eye(3), np.array([0, rise_mm, 0]))
    vertices, weights = model.mean_mm, np.zeros(len(modes))
    prior = np.concatenate([[10.0] * 3, [0.01] * 3, [30.0], np.ones(len(modes))])
    for tolerance in _TOLERANCES_MM:
        for _ in range(_ROUNDS):
            targets, gaps, seen = _pair(tree, to_model, vertices, model.normals, 3 * tolerance + 2)
            trust = seen / np.hypot(tolerance, gaps) / np.hypot(1, gaps / (3 * tolerance))
            lever = np.sum(targets * model.normals, axis=1, keepdims=True)
            slopes = np.hstack(
                [np.cross(targets, model.normals), model.normals, lever, -model.normal_modes_mm]
            )
            weighted = slopes * trust[:, None]
            pull = weighted.T @ (gaps * trust) + np.concatenate([np.zeros(7), weights])
            step = -np.linalg.solve(weighted.T @ weighted + np.diag(prior), pull)
            turn = Rotation.from_rotvec(step[:3]).as_matrix()
            to_model = to_model.then(Similarity(turn, step[3:6], float(np.exp(step[6]))))
            weights = weights + step[7:]
            vertices = model.mean_mm + (weights.astype("f4") @ modes).reshape(-1, 3)
            if np.std(slopes @ step * seen) < _AT_REST * tolerance:
                break
        strangeness = np.sqrt(np.mean(weights[:IDENTITY_MODES] ** 2))
        if seen.mean() < _LEAST_SEEN or strangeness > _MOST_STRANGENESS:
            return None
    return Fit(to_model, vertices, float(strangeness), float(np.mean(seen * (np.abs(gaps) < 1))))


def _pair(
    tree: KDTree, to_model: Similarity, vertices: Floats, normals: Floats, reach_mm: float
) -> tuple[Floats, Floats, Floats]:
    """Each vertex's nearest scan point, its height above the vertex, and whether it counts.

    A point that lies off to the side is the rim of a hole, and does not.
    """
    distances, nearest = tree.query(to_model.inverse()(vertices), distance_upper_bound=reach_mm)
    found = np.isfinite(distances)
    targets = to_model(tree.data[np.where(found, nearest, 0)])
    offsets = targets - vertices
    gaps = np.sum(offsets * normals, axis=1)
    aside = np.sqrt(np.maximum(np.sum(offsets**2, axis=1) - gaps**2, 0))
    return targets, gaps, found & (aside < SAMPLE_MM + np.abs(gaps))
