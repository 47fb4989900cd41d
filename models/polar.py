"""Geodesic polar mapping, and its self-occlusion map: the second paper's section 2.1.

A point's radius is its geodesic distance from the nose tip, and its angle is measured in a
reference plane. Neither changes when the head turns.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import potpourri3d

from canthus.models.arrays import Floats, Image, Ints, Mask
from canthus.models.shape.depth_maps import bridged, fill_holes, small_holes, smoothed
from canthus.models.shape.meshes import Mesh, grid_triangles, longest_edges
from canthus.models.shape.raster import rasterise
from canthus.models.shape.surface import GRID, Surface, to_grid
from canthus.models.zernike import patch_moments, patches

SIDE, NOSE_PX, EYES_APART_PX = 160, (80, 90), 80
"""The crop: 80 pixels each side of the nose tip, 90 above and 70 below."""
CELL_MM = 3
"""The mesh on which geodesics are solved. Values are still read from the full-size maps."""
GDM_SIDE = 72
"""The geodesic distance map has one pixel for each CELL_MM, around the nose tip."""
ABRUPT_MM = 3.0
"""A detour that grows by this much from one of its pixels to the next marks an occlusion."""

_FLOOR_MM = 150  # heights are made positive, since a magnitude forgets its sign
_REACH_MM = 96
_EYE_SPREAD, _EYE_RISE_MM = 1.71, np.array([0, 1.5, 4.0])  # from endocanthions to eyes; mean face
_EYE_DETOUR = 1.1  # the way to an eye over the mean face, against the straight line
_LONGEST_SIDE_PX = 28
_HOLE_MM2 = 150  # a smaller hole bends no geodesic enough to matter
_SECTORS = 72
_AROUND_PX = 20


@dataclass(frozen=True)
class PolarMaps:
    """A face on the polar plane. Pictures are (SIDE, SIDE)."""

    depth_mm: Floats
    """Height above the reference plane."""
    colour: Floats | None
    valid: Mask
    """The self-occlusion map: false where a pixel is unseen or its distance is wrong."""
    geodesic_map_mm: Floats
    """(GDM_SIDE, GDM_SIDE) distances from the nose tip, projected on the reference plane."""

    @property
    def depth_moments(self) -> Floats:
        return patch_moments(self.depth_mm + _FLOOR_MM)

    @property
    def colour_moments(self) -> Floats | None:
        return None if self.colour is None else patch_moments(self.colour)

    @property
    def patch_weights(self) -> Floats:
        return np.asarray(patches(self.valid.astype(np.float32)).mean(axis=(1, 2)))

    def levelled(self) -> PolarMaps:
        """Each map against its own surroundings, so that a slightly tilted plane, the exposure
        and the white balance all drop out."""
        depth = self.depth_mm - _surroundings(self.depth_mm)
        if self.colour is None:
            return replace(self, depth_mm=depth)
        counts = np.where(self.valid, np.float32(1), np.float32(1e-3))
        usual = _surroundings(self.colour * counts[..., None]) / _surroundings(counts)[..., None]
        return replace(self, depth_mm=depth, colour=100 * self.colour / (usual + 1))


def _surroundings(picture: Floats) -> Floats:
    small = cv2.resize(picture, (SIDE // 4, SIDE // 4), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), _AROUND_PX / 4), (SIDE, SIDE)))


def eye_centres_mm(surface: Surface) -> Floats:
    middle = surface.endocanthions_mm.mean(axis=0)
    return np.asarray(middle + _EYE_SPREAD * (surface.endocanthions_mm - middle) + _EYE_RISE_MM)


def reference_plane(eyes_mm: Floats) -> Floats:
    """Rows: right, up and the normal of the plane through the nose tip and both eyes."""
    normal = np.cross(eyes_mm[1], eyes_mm[0])
    right = eyes_mm[1] - eyes_mm[0]
    axes = np.array([right, np.cross(normal, right), normal], "f8")
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def geodesic_distances(mesh: Mesh) -> Floats:
    """From the vertex nearest the origin, by the heat method. The mesh must be in one piece."""
    solver = potpourri3d.MeshHeatMethodDistanceSolver(mesh.vertices, mesh.triangles)
    tip = int(np.argmin(np.sum(mesh.vertices**2, axis=1)))
    return np.asarray(solver.compute_distance(tip))


def published_maps(surface: Surface) -> PolarMaps:
    """As in the paper: angles in the plane of nose and eyes, and geodesics that run round holes."""
    return _polar_maps(surface, reference_plane(eye_centres_mm(surface)), None)


def bridged_maps(surface: Surface, mean: Surface) -> PolarMaps:
    """As Canthus matches: geodesics cross a hole on the mean shape, so little has to be masked.

    The plane is turned upright about the line of the eyes. The paper's leans back so far that it
    sees the mouth and chin almost edge-on. The surface must be at the mean size: the crop is
    scaled by the mean face's eyes, since a turned head's own are placed less exactly.
    """
    return _polar_maps(surface, np.eye(3), mean)


def _polar_maps(surface: Surface, plane: Floats, bridge: Surface | None) -> PolarMaps:
    depth = smoothed(surface.depth_mm, 1.0)
    missing = np.isnan(depth)
    seen = ~missing | small_holes(missing, _HOLE_MM2)
    depth = fill_holes(depth, missing) if bridge is None else bridged(depth, bridge.depth_mm)
    mesh = _face_mesh(smoothed(depth, CELL_MM / 3), seen | (bridge is not None))
    eyes = eye_centres_mm(bridge or surface)
    flat, distances = mesh.vertices @ plane.T, geodesic_distances(mesh)
    geodesic_map, trusted = self_occlusion(Mesh(flat, mesh.triangles), distances)

    # An eye is placed by its straight distance, since a turned head hides the way to it.
    mapped_eyes = _polar(eyes @ plane.T, _EYE_DETOUR * np.linalg.norm(eyes, axis=1))
    zoom = EYES_APART_PX / np.linalg.norm(mapped_eyes[1] - mapped_eyes[0])
    pixels = NOSE_PX + _polar(flat, distances) * zoom * (1, -1)
    # Where the plane's normal through the nose tip meets the face again, angles jump.
    sides = longest_edges(Mesh(np.pad(pixels, ((0, 0), (0, 1))), mesh.triangles))
    triangles = mesh.triangles[sides < _LONGEST_SIDE_PX]
    raster = rasterise(np.column_stack([pixels, flat[:, 2]]), triangles, SIDE, SIDE)
    source = raster.interpolate(np.column_stack([mesh.vertices[:, :2], trusted]), triangles)
    cells = np.nan_to_num(to_grid(source)).astype(np.float32)

    def read(picture: Image) -> Floats:
        values = picture.astype(np.float32)
        return np.asarray(cv2.remap(values, cells[..., 0], cells[..., 1], cv2.INTER_LINEAR))

    drawn = raster.triangle >= 0
    shown = drawn & (read(seen) > 0.5)
    height = np.dstack([source[..., :2], read(depth)]) @ plane[2]
    colour = None
    if surface.texture is not None:
        lit = shown & (read(~missing & surface.texture.any(axis=2)) > 0.99)
        colour = np.dstack([_filled(one, lit) for one in np.moveaxis(read(surface.texture), 2, 0)])
    return PolarMaps(_filled(height, drawn), colour, shown & (source[..., 2] > 0.5), geodesic_map)


def compass_gradient(picture: Floats) -> Floats:
    """Eq. 2 and 3: the largest response of the eight masks, as a change for each pixel."""
    ring = np.array([1, 1, 1, 0, -1, -1, -1, 0], np.float32) / 6
    mask = np.zeros((3, 3), np.float32)
    responses = []
    for turn in range(8):
        mask[[0, 0, 0, 1, 2, 2, 2, 1], [0, 1, 2, 2, 2, 1, 0, 0]] = np.roll(ring, turn)
        responses.append(np.abs(cv2.filter2D(picture, -1, mask, borderType=cv2.BORDER_REPLICATE)))
    return np.asarray(np.max(responses, axis=0))


def self_occlusion(flat: Mesh, distances: Floats) -> tuple[Floats, Mask]:
    """The geodesic distance map, and the vertices in no sector behind an abrupt change in it.

    `flat` is in the reference plane's axes. The straight distance is taken off first: it also
    changes abruptly wherever the plane sees the face edge-on.
    """
    x, y, height = flat.vertices.T
    cells = np.column_stack([GDM_SIDE // 2 + x / CELL_MM, GDM_SIDE // 2 - y / CELL_MM, height])
    raster = rasterise(cells, flat.triangles, GDM_SIDE, GDM_SIDE)
    straight = np.linalg.norm(flat.vertices, axis=1)
    maps = raster.interpolate(np.column_stack([distances, straight]), flat.triangles)
    drawn = raster.triangle >= 0
    reach = _filled(maps[..., 1], drawn)
    detour = _filled(maps[..., 0] - maps[..., 1], drawn)
    boundary = compass_gradient(detour) > np.maximum(ABRUPT_MM, compass_gradient(reach) / 2)
    rows, columns = np.nonzero(boundary)
    right, up = columns - GDM_SIDE // 2, GDM_SIDE // 2 - rows
    begins = np.full(_SECTORS, np.inf)
    for aside in (-0.4, 0, 0.4):  # near the nose, one pixel spans several sectors
        angles = np.arctan2(up, right) + aside / np.maximum(np.hypot(right, up), 1)
        np.minimum.at(begins, _sector(angles), reach[boundary])
    return maps[..., 0], straight < begins[_sector(np.arctan2(y, x))]


def _sector(angles: Floats) -> Ints:
    return np.asarray(np.rint(angles * _SECTORS / (2 * np.pi)).astype(int) % _SECTORS)


def _polar(flat: Floats, radii: Floats) -> Floats:
    angles = np.arctan2(flat[:, 1], flat[:, 0])
    return np.asarray(radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _filled(picture: Floats, known: Mask) -> Floats:
    return np.nan_to_num(fill_holes(np.where(known, picture, np.nan), ~known))


def _face_mesh(depth_mm: Floats, present: Mask) -> Mesh:
    """The piece of the surface that holds the nose tip: heat would not reach any other."""
    steps = np.arange(-_REACH_MM, _REACH_MM + 1, CELL_MM)
    x, y = np.meshgrid(steps, -steps)
    window = np.ix_(GRID // 2 + steps, GRID // 2 + steps)
    points = np.dstack([x, y, depth_mm[window]]).astype("f8")
    radius = np.linalg.norm(points, axis=2)
    usable = (present[window] & (radius < 1.15 * _REACH_MM)) | (np.hypot(x, y) < 3 * CELL_MM)
    squares = usable[:-1, :-1] & usable[:-1, 1:] & usable[1:, :-1] & usable[1:, 1:]
    labels = cv2.connectedComponents(squares.astype(np.uint8), connectivity=4)[1]
    piece = np.pad(labels == labels[len(steps) // 2, len(steps) // 2], 1)
    corners = piece[:-1, :-1] | piece[:-1, 1:] | piece[1:, :-1] | piece[1:, 1:]
    return Mesh(points[corners], grid_triangles(corners))
