"""Pictures of a scanned head from the sides and from above, as a camera would take them."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Still
from canthus.models.face.pose import POINTS_MM, PUPILS_MM, Face
from canthus.models.shape.depth_maps import fill_holes, smoothed
from canthus.models.shape.meshes import Mesh, grid_triangles, longest_edges
from canthus.models.shape.splats import splat
from canthus.models.shape.surface import GRID, Surface

POSES_DEG = (
    *((yaw, 0) for yaw in (0, -25, 25, -50, 50, -75, 75, -90, 90)),
    *((yaw, 30) for yaw in (0, -40, 40)),
)
"""How far the nose points to the viewer's right, and how far above the head the camera is."""
SIDE_PX, PUPILS_PX = 384, 64.0
BACKDROP = 128
LEAST_COVERED = 0.93
"""Of the face that a pose shows. The rest is filled in, which suits a nostril and not a cheek."""

# An egg that lies just inside the mean head, as its centre and half axes.
_EGG_MM = np.array([[0, 15, -92], [64, 105, 70]])
_AROUND, _UP = np.radians(np.mgrid[-96:97:4, -36:31:3].reshape(2, -1))  # from ear to ear
_OUTWARD = np.column_stack(
    [np.sin(_AROUND) * np.cos(_UP), np.sin(_UP), np.cos(_AROUND) * np.cos(_UP)]
)
_INSIDE_MM = 25.0  # what is seen further behind the egg's skin is the inside of the far cheek
_STEEPEST_MM = 8.0  # cells of a depth map that are further apart than this lie on different things
_LAMP = np.array([0, 0.34, 0.94])  # 20 degrees above the camera
_AMBIENT = 0.75  # high, since most textures hold the light that they were scanned in


def rendered_views(surface: Surface) -> Iterator[tuple[Still, Face]]:
    """A picture at each of POSES_DEG that the scan covers, in that order. None without colour.

    The five points are the average face's, so they imply the pose exactly, and lie within a few
    pixels of this person's own.
    """
    from scipy.spatial.transform import Rotation  # here, so that photos do not wait for SciPy

    from canthus.models.shape.whole_head import with_whole_head

    if surface.texture is None:
        return
    if surface.head_mm is None:
        surface = with_whole_head(surface, _frontal_mesh(surface))
    assert surface.head_mm is not None
    assert surface.head_colours is not None
    head_mm = surface.head_mm.astype(np.float32) / surface.size
    spacing_px = head_mm[:, 3] * PUPILS_PX / PUPILS_MM
    for yaw_deg, above_deg in POSES_DEG:
        turn = Rotation.from_euler("yx", [yaw_deg, above_deg], degrees=True).as_matrix()
        points_px = np.column_stack([_projected(head_mm[:, :3], turn), spacing_px])
        colours, nearness = splat(points_px, surface.head_colours, SIDE_PX)
        if _covered(nearness, turn) >= LEAST_COVERED:
            face = Face(_projected(POINTS_MM, turn)[:, :2])
            yield Still.from_rgb(_developed(colours, nearness)), face


def _frontal_mesh(surface: Surface) -> Mesh:
    """All that there is of a head whose scan was stored with its depth map alone."""
    assert surface.texture is not None
    seen = np.isfinite(surface.depth_mm)
    rows, columns = np.nonzero(seen)
    vertices = np.column_stack([columns - GRID // 2, GRID // 2 - rows, surface.depth_mm[seen]])
    mesh = Mesh(
        vertices.astype(float), grid_triangles(seen), surface.texture[seen].astype(np.float32)
    )
    return replace(mesh, triangles=mesh.triangles[longest_edges(mesh) < _STEEPEST_MM])


def _projected(points_mm: Floats, turn: Floats) -> Floats:
    """Column, row and nearness in pixels, from far away, with the head in the middle."""
    turned = (points_mm - _EGG_MM[0]) @ (turn.T * (1, -1, 1) * PUPILS_PX / PUPILS_MM)
    return np.asarray(turned + np.array([SIDE_PX / 2, SIDE_PX / 2, 0]))


def _covered(nearness: Floats, turn: Floats) -> float:
    """The share of the face, as this pose shows it, on which the picture has the scan's skin."""
    column, row, expected = _projected(_EGG_MM[0] + _EGG_MM[1] * _OUTWARD, turn).T
    shown = nearness[row.astype(int), column.astype(int)] > expected - _INSIDE_MM
    return float(np.average(shown, weights=np.maximum(_OUTWARD @ turn[2], 0)))


def _developed(colours: Floats, nearness: Floats) -> Image:
    """With its holes closed, softly lit, and against a plain backdrop."""
    from scipy.ndimage import binary_fill_holes

    drawn = np.isfinite(nearness)
    closed = cv2.morphologyEx(drawn.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    head = binary_fill_holes(closed)
    holes = head & ~drawn
    holed = np.nan_to_num(colours).round().astype(np.uint8)
    picture = cv2.inpaint(holed, holes.astype(np.uint8), 2, cv2.INPAINT_TELEA)
    down, across = np.nan_to_num(np.gradient(smoothed(fill_holes(nearness, holes), 1.5)))
    lit = (_LAMP[1] * down + _LAMP[2]) / np.sqrt(1 + down**2 + across**2)
    shaded = picture * (_AMBIENT + (1 - _AMBIENT) * np.maximum(lit, 0))[..., None]
    opacity = np.where(head, cv2.blur(head.astype(np.float32), (3, 3)) ** 2, 0)[..., None]
    return np.asarray((BACKDROP + opacity * (shaded - BACKDROP)).round().astype(np.uint8))
