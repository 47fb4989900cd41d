"""What is kept of a coloured scan besides its face: the whole head, as coloured points.

Points suit meshes, clouds and depth pictures alike, and their number is easy to bound.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import label
from scipy.spatial import KDTree

from canthus.models.arrays import Floats, Mask
from canthus.models.shape.depth_maps import looked_up
from canthus.models.shape.meshes import Mesh, longest_edges, scattered_paint, thin, without_spikes
from canthus.models.shape.surface import Surface

MOST_POINTS = 90_000
"""At 11 bytes each they stay under a megabyte."""
FINE_MM, COARSE_MM = 0.9, 2.0
"""The points' spacing on the face and ears, where a pixel of a view is 1 mm, and on the rest."""

# Rounded boxes in the face frame, each as its centre and its half sides.
_HEAD_MM = np.array([[0, 20, -108], [118, 160, 145]])  # with hair, and the neck to the collar
_FACE_MM = np.array([[0, 0, 0], [130, 100, 145]])  # from chin to hairline, and back to the ears
_SAMPLES_EACH = 5  # of a mesh, for each point; with fewer, some cubes stay empty
_GAP_MM = 6.0  # what lies twice this far from every part of the head is something else
_NOSE_MM = 40.0
_STRAY_MM = 6.0  # a point with no neighbours this near is a scanner's error
_ROW = 1024  # OpenCV looks colours up for a picture, whose sides must be under 32,767


def with_whole_head(surface: Surface, scan: Mesh) -> Surface:
    """Add the head around a face, from a painted scan that is in the face frame."""
    scan = without_spikes(scan.with_only(_within(scan.vertices, _HEAD_MM * 1.1)))
    rows = _coloured_points(scan)
    rows = rows[_within(rows, _HEAD_MM)]
    rows = _bounded(rows[_joined_to_nose(rows[:, :3])])
    # On an even grid, the fourth nearest point is one step away.
    spacing = KDTree(rows[:, :3], balanced_tree=False).query(rows[:, :3], [5])[0][:, 0]
    belongs = spacing < _STRAY_MM
    return replace(
        surface,
        head_mm=np.column_stack([rows[:, :3], spacing])[belongs].astype(np.float16),
        head_colours=rows[belongs, 3:].round().clip(0, 255).astype(np.uint8),
    )


def _within(points_mm: Floats, box_mm: Floats) -> Mask:
    centre, half_sides = box_mm
    shares = np.abs(points_mm[:, :3] - centre) / half_sides
    return np.asarray(np.einsum("pc,pc,pc->p", shares, shares, shares) < 1)


def _coloured_points(scan: Mesh) -> Floats:
    """Rows of X, Y, Z, red, green and blue. A mesh gives several for each point that is kept."""
    assert scan.paint is not None
    if scan.is_cloud:
        rows, step_px = np.hstack([scan.vertices, scan.paint]), 1.0
    else:
        rows = scattered_paint(scan, FINE_MM**2 / _SAMPLES_EACH)
        flat = scan.with_vertices(np.pad(scan.paint, ((0, 0), (0, 1))))
        texels_per_mm = np.median(longest_edges(flat)) / np.median(longest_edges(scan))
        step_px = float(texels_per_mm) * FINE_MM / _SAMPLES_EACH**0.5
    if scan.picture is None:
        return rows
    places = np.resize(rows[:, 3:], (len(rows) // _ROW + 1, _ROW, 2))
    colours = looked_up(scan.picture, places, step_px).reshape(-1, 3)
    return np.hstack([rows[:, :3], colours[: len(rows)]])


def _joined_to_nose(points_mm: Floats) -> Mask:
    """Which points are of one piece with the face, unlike a wall or a neighbour's shoulder."""
    centre, half_sides = _HEAD_MM
    cells = tuple(((points_mm - centre + half_sides) / _GAP_MM).astype(int).T)
    filled = np.zeros((2 * half_sides / _GAP_MM).astype(int) + 1, bool)
    filled[cells] = True
    pieces = label(filled, np.ones((3, 3, 3)))[0][cells]
    return np.isin(pieces, np.unique(pieces[np.linalg.norm(points_mm, axis=1) < _NOSE_MM]))


def _bounded(rows: Floats) -> Floats:
    """Thinned as little as keeps them within MOST_POINTS."""
    on_face, coarsening = _within(rows, _FACE_MM), 1.0
    parts = (rows[on_face], FINE_MM), (rows[~on_face], COARSE_MM)
    while True:
        kept = np.vstack([thin(part, coarsening * spacing) for part, spacing in parts])
        if len(kept) <= MOST_POINTS:
            return kept
        coarsening *= 1.02 * (len(kept) / MOST_POINTS) ** 0.5
