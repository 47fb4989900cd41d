"""From a scan in any unit and pose to the aligned surface of each face in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

from canthus.models.arrays import Floats, Image
from canthus.models.shape.depth_camera import DepthFrame
from canthus.models.shape.depth_heads import HEAD_MM, head_cutouts
from canthus.models.shape.depth_maps import fill_holes, painted, small_holes, smoothed
from canthus.models.shape.meshes import (
    Mesh,
    Similarity,
    even_points,
    longest_edges,
    scaling,
    thin,
    without_spikes,
)
from canthus.models.shape.morphable import CORE_MM, SAMPLE_MM, FaceModel, fit_face
from canthus.models.shape.noses import SEARCH_MM, SIZE_SLACK, guess_faces
from canthus.models.shape.raster import Raster, rasterise
from canthus.models.shape.surface import GRID, Surface, to_grid
from canthus.models.shape.whole_head import with_whole_head

UNITS_MM = (1.0, 1000.0, 10.0, 25.4, 100.0, 0.001)
"""Millimetres, metres, centimetres, inches, decimetres and microns."""
EXTENT_MM = (110.0, 2600.0)
"""The diagonal of a scan whose unit is none of those: from a bare face to a standing person."""

_ROOM_MM = 8000.0
_TRIES = 4  # failed fits at one size, before the next is tried
_SURE_MATCH = 0.58  # what a guess needs once a first face has been found
_LEAST_DEPTH_MATCH = 0.53  # a camera's frames come often, so a long shot is not worth its time
_SKULL_MM = np.array([0, 0, -60.0])
_FAR_OFF_MM = 10.0
_HEAD_BOX_MM = np.array([[-140, -140, -130], [140, 140, 40]])
_FACE_BOX_MM = np.array([[-85, -105, -105], [85, 90, 25]])
_CLOUD_MM = 1.2
_ON_SURFACE_MM, _LEAST_ON_SURFACE = 1.5, 0.7
_LEAST_EYE_ON_SURFACE = 0.6  # lashes, brows and the wet eye scan badly
_LEAST_RELIEF_AGREEMENT = 0.6
_FOREIGN_MM = 8.0  # further off the fitted face than this is hair, a hand or the inside of a mouth
_PINHOLE_CELLS = 40


@dataclass(frozen=True)
class ScannedFace:
    """A face that was found in a scan."""

    surface: Surface
    to_face: Similarity
    """From the scan's coordinates to the face frame."""
    scan: Mesh
    """What it was found in, in the scan's coordinates."""

    def with_head(self) -> Surface:
        """The surface as it is enrolled: with the whole head, if the scan has colour."""
        if self.surface.texture is None:
            return self.surface
        return with_whole_head(
            self.surface, self.scan.with_vertices(self.to_face(self.scan.vertices))
        )

    @property
    def fiducials(self) -> Floats:
        """The nose tip and both endocanthions, in the scan's coordinates."""
        return self.to_face.inverse()(np.vstack([np.zeros(3), self.surface.endocanthions_mm]))


def faces_in_any_unit(
    model: FaceModel, mesh: Mesh, units_mm: Sequence[float] = UNITS_MM
) -> list[ScannedFace]:
    """The faces in a scan of unknown unit, best first.

    A face keeps its true size if one of `units_mm` makes it human. Otherwise it gets the mean size.
    """
    if len(mesh.vertices) < 100:
        return []
    low, high = np.percentile(mesh.vertices[:: len(mesh.vertices) // 20_000 + 1], [1, 99], axis=0)
    extent = float(np.linalg.norm(high - low))
    if not 0 < extent < np.inf:
        return []
    likely = [unit for unit in units_mm if EXTENT_MM[0] < unit * extent < _ROOM_MM]
    ladder = (
        np.exp(np.arange(np.log(EXTENT_MM[0]), np.log(EXTENT_MM[1]), np.log(SIZE_SLACK))) / extent
    )
    small = sorted(unit for unit in likely if unit * extent < EXTENT_MM[1])
    for unit in [*small, *ladder, *(unit for unit in likely if unit not in small)]:
        if found := _faces(model, mesh, unit, units_mm):
            return found
    return []


def faces_in_mm(model: FaceModel, mesh: Mesh) -> list[ScannedFace]:
    """The faces in a scan that is known to be in millimetres, best first."""
    return _faces(model, mesh, 1.0, [1.0])


def faces_in_depth(model: FaceModel, frame: DepthFrame) -> list[ScannedFace]:
    """The faces in a depth camera's picture, nearest first."""
    faces: list[ScannedFace] = []
    for peak_mm, cutout in head_cutouts(frame):
        if any(np.linalg.norm(face.to_face(peak_mm) - _SKULL_MM) < 1.1 * HEAD_MM for face in faces):
            continue
        for face in _faces(model, cutout.mesh(), 1.0, [1.0], _LEAST_DEPTH_MATCH):
            if all(np.linalg.norm(face.to_face(f.fiducials[0])) > 1.5 * CORE_MM for f in faces):
                faces.append(face)
    return faces


def head_mesh(mesh: Mesh, to_face: Similarity) -> Mesh:
    """The part of a scan around a face, in the face frame, with triangles and without spikes."""
    head = _within(mesh.with_vertices(to_face(mesh.vertices)), _HEAD_BOX_MM)
    return without_spikes(_skin(head) if mesh.is_cloud else head)


def frontal_surface(mesh: Mesh, endocanthions_mm: Floats) -> Surface:
    """Draw a mesh that is in the face frame, closing pinholes but no more."""
    raster = _frontal_raster(mesh)
    depth = raster.interpolate(mesh.vertices[:, 2:], mesh.triangles)[..., 0]
    depth[depth < _HEAD_BOX_MM[0, 2]] = np.nan
    depth = fill_holes(depth, small_holes(np.isnan(depth), _PINHOLE_CELLS))
    return Surface(depth, endocanthions_mm.astype(np.float32), _texture(mesh, raster))


def _faces(
    model: FaceModel, mesh: Mesh, unit_mm: float, units_mm: Sequence[float], least_match: float = 0
) -> list[ScannedFace]:
    """The faces that are near human size if the scan's unit is `unit_mm`."""
    faces: list[ScannedFace] = []
    failures = 0
    for guess in guess_faces(model, even_points(mesh, SEARCH_MM / unit_mm) * unit_mm):
        if failures == _TRIES or guess.match < (_SURE_MATCH if faces else least_match):
            break
        rough = scaling(unit_mm).then(guess.to_face)
        if any(np.linalg.norm(rough(face.fiducials[0])) < 1.5 * CORE_MM for face in faces):
            continue
        if face := _face_at(model, mesh, rough, units_mm):
            faces.append(face)
        else:
            failures += 1
    return faces


def _face_at(
    model: FaceModel, mesh: Mesh, rough: Similarity, units_mm: Sequence[float]
) -> ScannedFace | None:
    """The face that `rough` brings near the face frame, if the surface there really is one."""
    for again in (True, False):
        head = head_mesh(mesh, rough)
        samples = even_points(_within(head, _FACE_BOX_MM), SAMPLE_MM)
        if len(samples) < 500 or (fit := fit_face(model, samples)) is None:
            return None
        moved_mm = np.linalg.norm(fit.to_model(model.mean_mm) - model.mean_mm, axis=1).mean()
        if not again or moved_mm < _FAR_OFF_MM:
            break
        rough = rough.then(fit.to_model)  # the head was cut out at the wrong place or size
    assert fit is not None
    mean_unit = rough.scale * fit.to_model.scale
    unit = min(units_mm, key=lambda unit: abs(np.log(unit / mean_unit)))
    size = unit / mean_unit if abs(np.log(unit / mean_unit)) < np.log(SIZE_SLACK) else 1.0
    to_face = Similarity(np.eye(3), -size * fit.vertices_mm[0], size)
    fitted = Mesh(to_face(fit.vertices_mm), model.triangles)
    exact = fit.to_model.then(to_face)
    surface = frontal_surface(head.with_vertices(exact(head.vertices)), fitted.vertices[1:3])
    expected = _frontal_raster(fitted).interpolate(fitted.vertices[:, 2:], fitted.triangles)[..., 0]
    gaps = np.abs(surface.depth_mm - expected) / np.hypot(1, np.hypot(*np.gradient(expected)))
    surface.depth_mm[gaps > _FOREIGN_MM] = np.nan
    if not _is_face(gaps / size, surface.endocanthions_mm):
        return None
    if _relief_agreement(surface.depth_mm, expected) < _LEAST_RELIEF_AGREEMENT:
        return None
    return ScannedFace(surface, rough.then(exact), mesh)


def _is_face(gaps_mm: Floats, endocanthions_mm: Floats) -> bool:
    """Is enough there of the face, the nose and one eye, and does it lie on the fitted face?"""

    def holds(
        centre_mm: Floats,
        radius_mm: float,
        least_seen: float,
        least_close: float = _LEAST_ON_SURFACE,
    ) -> bool:
        column, row = to_grid(centre_mm)
        rows, columns = np.ogrid[:GRID, :GRID]
        gaps = gaps_mm[(rows - row) ** 2 + (columns - column) ** 2 < radius_mm**2]
        seen, close = np.isfinite(gaps).sum(), np.sum(gaps < _ON_SURFACE_MM)
        return bool(seen >= least_seen * len(gaps) and close >= least_close * seen)

    nose = np.array([0.0, 4.0])
    eyes = (holds(eye, 18, 0.25, _LEAST_EYE_ON_SURFACE) for eye in endocanthions_mm)
    return holds(nose, 58, 0.4) and holds(nose, 22, 0.05) and any(eyes)


def _relief_agreement(depth_mm: Floats, expected_mm: Floats) -> float:
    """The correlation of two surfaces' fine relief: eyelids, nostrils and lips.

    A deformable face can be laid on a teapot, but the teapot has none of those.
    """
    seen = np.isfinite(depth_mm + expected_mm)
    inside = seen & (cv2.GaussianBlur(seen.astype(np.float32), (0, 0), 3) > 0.9)
    if inside.sum() < 1000:
        return 0.0
    maps = [np.where(seen, depth, np.nan) for depth in (depth_mm, expected_mm)]
    reliefs = [(smoothed(depth, 1.5) - smoothed(depth, 3.5))[inside] for depth in maps]
    return float(np.asarray(np.corrcoef(np.array(reliefs, np.float64)))[0, 1])


def _within(mesh: Mesh, box: Floats) -> Mesh:
    """The part of a mesh that reaches into a box."""
    x, y, z = ((mesh.vertices > box[0]) & (mesh.vertices < box[1])).T
    keep = x & y & z
    a, b, c = mesh.triangles.T
    keep[mesh.triangles[keep[a] | keep[b] | keep[c]]] = True
    return mesh.with_only(keep)


def _skin(cloud: Mesh) -> Mesh:
    """Join up the points that can be seen from the front."""
    columns = [cloud.vertices] if cloud.paint is None else [cloud.vertices, cloud.paint]
    rows = thin(np.hstack(columns), _CLOUD_MM)
    if len(rows) < 100:
        return cloud
    distances, neighbours = KDTree(rows[:, :3]).query(rows[:, :3], 7)
    spacing = distances[:, 1:].mean(axis=1)
    belongs = spacing < 2.5 * np.median(spacing[neighbours[:, 1:]], axis=1)
    rows, spacing = rows[belongs], spacing[belongs]
    aside, neighbours = KDTree(rows[:, :2]).query(rows[:, :2], 16)
    visible = np.all(rows[neighbours, 2] - rows[:, 2:3] < 3 * aside + 3, axis=1)
    rows, spacing = rows[visible], spacing[visible]
    try:
        triangles = Delaunay(rows[:, :2]).simplices
    except QhullError:  # the points are on one line
        return cloud
    mesh = Mesh(rows[:, :3], triangles, None if cloud.paint is None else rows[:, 3:])
    longest = np.maximum(3 * spacing[triangles].max(axis=1), 6)
    return replace(mesh, triangles=triangles[longest_edges(mesh) < longest])


def _frontal_raster(mesh: Mesh) -> Raster:
    points = np.column_stack([to_grid(mesh.vertices), mesh.vertices[:, 2]])
    return rasterise(points, mesh.triangles, GRID, GRID)


def _texture(mesh: Mesh, raster: Raster) -> Image | None:
    """The frontal colours, unless they are all one: many tools paint a bare scan grey."""
    colours, covered = painted(mesh, raster), raster.triangle >= 0
    if colours is None or not covered.any() or colours[covered].std(axis=0).max() < 1:
        return None
    holes = small_holes(~covered, _PINHOLE_CELLS).astype(np.uint8)
    return cv2.inpaint(colours, holes, 2, cv2.INPAINT_TELEA) if holes.any() else colours
