"""Triangle meshes and point clouds, and the operations that turn them into even samples."""

from dataclasses import dataclass, replace

import numpy as np

from canthus.models.arrays import Floats, Image, Ints, Mask
from canthus.models.compiled import compiled

MOST_SAMPLES = 400_000
SPIKE_RATIO = 1.3
"""A spike stands this many times further from its neighbours' centre than they do themselves."""
_R2 = np.array([0.7548776662466927, 0.5698402909980532])  # steps of a low-discrepancy sequence


@dataclass(frozen=True)
class Mesh:
    """A scan in any unit and pose. A point cloud is a mesh with no triangles."""

    vertices: Floats
    """(vertices, 3)."""
    triangles: Ints
    """(triangles, 3)."""
    paint: Floats | None = None
    """(vertices, 3) RGB from 0 to 255, or (vertices, 2) column and row in `picture`."""
    picture: Image | None = None

    @classmethod
    def from_points(cls, points: Floats, colours: Floats | None = None) -> Mesh:
        return cls(points, np.empty((0, 3), np.int64), colours)

    @property
    def is_cloud(self) -> bool:
        return len(self.triangles) == 0

    def with_vertices(self, vertices: Floats) -> Mesh:
        return replace(self, vertices=vertices)

    def with_only(self, keep: Mask) -> Mesh:
        """The kept vertices, and the triangles that have all three corners among them."""
        if keep.all():
            return self
        a, b, c = self.triangles.T
        triangles = (np.cumsum(keep) - 1)[self.triangles[keep[a] & keep[b] & keep[c]]]
        paint = None if self.paint is None else self.paint[keep]
        return Mesh(self.vertices[keep], triangles, paint, self.picture)


@dataclass(frozen=True)
class Similarity:
    """The map from p to scale * rotation @ p + shift."""

    rotation: Floats
    shift: Floats
    scale: float = 1.0

    def __call__(self, points: Floats) -> Floats:
        return np.asarray(points @ (self.scale * self.rotation.T) + self.shift)

    def inverse(self) -> Similarity:
        back = self.rotation.T
        return Similarity(back, -back @ self.shift / self.scale, 1 / self.scale)

    def then(self, other: Similarity) -> Similarity:
        rotation = other.rotation @ self.rotation
        return Similarity(rotation, other(self.shift), other.scale * self.scale)


def scaling(scale: float) -> Similarity:
    return Similarity(np.eye(3), np.zeros(3), scale)


def best_similarity(source: Floats, target: Floats, rescale: bool = True) -> Similarity:
    """The least-squares map of (points, 3) `source` onto `target`, after Umeyama."""
    source_mean, target_mean = source.mean(axis=0), target.mean(axis=0)
    u, spread, vt = np.linalg.svd((target - target_mean).T @ (source - source_mean))
    signs = np.array([1, 1, np.sign(np.linalg.det(u @ vt))])
    rotation = (u * signs) @ vt
    scale = float(spread @ signs / np.sum((source - source_mean) ** 2)) if rescale else 1.0
    return Similarity(rotation, target_mean - scale * rotation @ source_mean, scale)


def even_points(mesh: Mesh, spacing: float) -> Floats:
    """Points about `spacing` apart all over the surface, however finely it is divided."""
    if mesh.is_cloud:
        return thin(mesh.vertices, spacing)
    return thin(_scatter(*kernel_arrays(mesh), spacing**2 / 3), spacing)


def scattered_paint(mesh: Mesh, area_each: float) -> Floats:
    """Rows of X, Y, Z and paint, one to each `area_each` of a painted mesh's triangles."""
    assert mesh.paint is not None
    rows = mesh.with_vertices(np.hstack([mesh.vertices, mesh.paint]))
    return _scatter(*kernel_arrays(rows), area_each)


def thin(points: Floats, spacing: float) -> Floats:
    """The mean of the rows whose first three columns share a cube of side `spacing`."""
    return _cube_means(np.array(points, "f8", order="C"), float(spacing))


def without_spikes(mesh: Mesh) -> Mesh:
    """Put each vertex that stands far out from its neighbours back among them."""
    return mesh.with_vertices(_flatten_spikes(*kernel_arrays(mesh)))


def grid_triangles(present: Mask) -> Ints:
    """Two triangles for each square of present cells, indexing the present cells in row order."""
    index = np.cumsum(present).reshape(present.shape) - 1
    whole = present[:-1, :-1] & present[:-1, 1:] & present[1:, :-1] & present[1:, 1:]
    a, b = index[:-1, :-1][whole], index[:-1, 1:][whole]
    c, d = index[1:, :-1][whole], index[1:, 1:][whole]
    return np.stack([a, c, b, b, c, d], axis=1).reshape(-1, 3)


def longest_edges(mesh: Mesh) -> Floats:
    """(triangles,) lengths."""
    return _longest_edges(*kernel_arrays(mesh))


def kernel_arrays(mesh: Mesh) -> tuple[Floats, Ints]:
    """Vertices and triangles in the one layout that the kernels are compiled for."""
    vertices = np.require(mesh.vertices, "f8", ["C", "W", "E"])
    return vertices, np.require(mesh.triangles, "i8", ["C", "W", "E"])


@compiled
def _longest_edges(vertices: Floats, triangles: Ints) -> Floats:
    longest = np.zeros(len(triangles))
    for index in range(len(triangles)):
        for corner in range(3):
            a, b = triangles[index, corner], triangles[index, corner - 1]
            square = 0.0
            for axis in range(3):
                square += (vertices[a, axis] - vertices[b, axis]) ** 2
            longest[index] = max(longest[index], square)
    return np.sqrt(longest)


@compiled
def _scatter(vertices: Floats, triangles: Ints, area_each: float) -> Floats:
    areas = np.empty(len(triangles))
    for index in range(len(triangles)):
        ax, ay, az = vertices[triangles[index, 0], :3]
        bx, by, bz = vertices[triangles[index, 1], :3]
        cx, cy, cz = vertices[triangles[index, 2], :3]
        bx, by, bz, cx, cy, cz = bx - ax, by - ay, bz - az, cx - ax, cy - ay, cz - az
        square = (by * cz - bz * cy) ** 2 + (bz * cx - bx * cz) ** 2 + (bx * cy - by * cx) ** 2
        areas[index] = np.sqrt(square) / 2
    area_each = max(area_each, areas.sum() / MOST_SAMPLES)
    points = np.empty((MOST_SAMPLES, vertices.shape[1]))
    count, owed = 0, 0.0
    for index in range(len(triangles)):
        owed += areas[index] / area_each
        a, b, c = triangles[index]
        while owed >= 1 and count < MOST_SAMPLES:
            u, v = count * _R2[0] % 1, count * _R2[1] % 1
            if u + v > 1:
                u, v = 1 - u, 1 - v
            for axis in range(vertices.shape[1]):
                points[count, axis] = (
                    (1 - u - v) * vertices[a, axis] + u * vertices[b, axis] + v * vertices[c, axis]
                )
            count, owed = count + 1, owed - 1
    return points[:count]


@compiled
def _cube_means(points: Floats, spacing: float) -> Floats:
    slots = np.full(2 * len(points) + 1, -1, np.int32)  # an open-addressed table of cubes
    keys, counts = np.empty(len(points), np.int64), np.zeros(len(points))
    sums = np.zeros(points.shape)
    cubes = 0
    for index in range(len(points)):
        key = 0
        for axis in range(3):
            key = key << 21 | int(np.floor(points[index, axis] / spacing)) & 0x1FFFFF
        slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 20) % len(slots)
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot], keys[cubes] = cubes, key
            cubes += 1
        counts[slots[slot]] += 1
        for column in range(points.shape[1]):
            sums[slots[slot], column] += points[index, column]
    return sums[:cubes] / counts[:cubes].reshape(-1, 1)


@compiled
def _flatten_spikes(vertices: Floats, triangles: Ints) -> Floats:
    offsets = np.zeros(vertices.shape)
    squares, counts = np.zeros(len(vertices)), np.zeros(len(vertices))
    for index in range(len(triangles)):
        for corner in range(3):
            vertex = triangles[index, corner]
            counts[vertex] += 2
            for axis in range(3):
                for other in (triangles[index, corner - 1], triangles[index, corner - 2]):
                    step = vertices[other, axis] - vertices[vertex, axis]
                    offsets[vertex, axis] += step
                    squares[vertex] += step * step
    flattened = vertices.copy()
    for vertex in range(len(vertices)):
        if counts[vertex] < 6:  # a corner of the mesh's edge always stands apart
            continue
        x, y, z = offsets[vertex]
        away = (x * x + y * y + z * z) / counts[vertex] ** 2
        if away > SPIKE_RATIO**2 * (squares[vertex] / counts[vertex] - away):
            flattened[vertex] += offsets[vertex] / counts[vertex]
    return flattened
