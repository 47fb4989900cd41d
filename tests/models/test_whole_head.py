"""What is kept of a coloured scan, and the pictures that are rendered from it."""

from dataclasses import replace

import numpy as np
import pytest
from scan_support import LENS, room
from scipy.ndimage import binary_erosion

from canthus.app.synthetic.heads import head, landmarks_mm
from canthus.app.synthetic.mesh import to_texels
from canthus.gallery.describe.scans import face_model
from canthus.gallery.store.blobs import pack
from canthus.models.shape.depth_camera import DepthFrame, Intrinsics, photograph
from canthus.models.shape.meshes import Mesh, scattered_paint
from canthus.models.shape.scan_alignment import faces_in_depth, frontal_surface
from canthus.models.shape.turned_views import BACKDROP, POSES_DEG, rendered_views
from canthus.models.shape.whole_head import with_whole_head

GREEN = (0, 255, 0)


@pytest.fixture(scope="module")
def scan():
    """A synthetic head in the face frame."""
    mesh = head(1)
    paint = to_texels(mesh.uv, mesh.texture.shape)
    return Mesh(mesh.vertices_mm - landmarks_mm(1)[30], mesh.triangles, paint, mesh.texture)


@pytest.fixture(scope="module")
def front(scan):
    return frontal_surface(scan, landmarks_mm(1)[[39, 42]] - landmarks_mm(1)[30])


@pytest.fixture(scope="module")
def cloud(scan):
    rows = scattered_paint(scan, 1.5)
    column, row = rows[:, 3:].round().astype(int).clip(0, (511, 447)).T
    return Mesh.from_points(rows[:, :3], scan.picture[row, column].astype("f4"))


def by_pose(surface):
    views = {}
    for still, face in rendered_views(surface):
        above = np.degrees(np.arcsin(face.view[1]))
        yaw = np.degrees(np.arctan2(-face.view[0], face.view[2]))
        views[round(yaw), round(above)] = still, face
    return views


def is_green(colours):
    return (colours[..., 1] > 200) & (colours[..., 0] < 60)


@pytest.mark.parametrize("kind", ["scan", "cloud"])
def test_a_kept_head_is_small_and_looks_like_the_scan_from_every_side(request, kind, scan, front):
    surface = with_whole_head(front, request.getfixturevalue(kind))
    assert len(pack({"head": surface.head_mm, "colours": surface.head_colours})) < 10**6
    views = by_pose(surface)
    assert tuple(views) == POSES_DEG
    for still, face in views.values():
        assert face.pupils_px == pytest.approx(64)
        far_mm, turn = 1e6, face.camera * [[1], [-1]] * 63 / 64
        placed = scan.vertices / front.size @ np.vstack([turn, face.view]).T - (0, 0, far_mm)
        lens = Intrinsics(*[far_mm * 64 / 63] * 2, *face.project(np.zeros(3)))
        above_shoulders = scan.with_vertices(placed).with_only(scan.vertices[:, 1] > -100)
        truth = photograph(above_shoulders, lens, *still.grey.shape).colour
        x, y, width, height = face.box
        box = np.s_[y : y + height, x : x + width]
        inside = binary_erosion(truth.any(axis=2), iterations=3)[box]
        pixels = truth[box][inside].ravel(), still.image[box][inside].ravel()
        assert np.corrcoef(pixels)[0, 1] > 0.95
        assert np.all(still.image[[0, -1]] == BACKDROP)


def test_a_wall_and_a_neighbour_are_not_kept(cloud, front):
    x, y = np.mgrid[-200:200:2, -200:200:2].reshape(2, -1)
    wall = np.column_stack([x, y, np.full(len(x), cloud.vertices[:, 2].min() - 15)])
    neighbour = cloud.vertices[cloud.vertices[:, 1] > -100] + (200, 0, 0)
    others = np.vstack([wall, neighbour])
    paint = np.vstack([cloud.paint, np.tile(GREEN, (len(others), 1))])
    surface = with_whole_head(front, Mesh.from_points(np.vstack([cloud.vertices, others]), paint))
    assert not is_green(surface.head_colours).any()


def test_a_side_that_was_not_scanned_is_not_rendered(scan, front):
    views = by_pose(with_whole_head(front, scan.with_only(scan.vertices[:, 0] < 30)))
    assert {(75, 0), (90, 0)} <= views.keys()
    assert all(yaw > 0 for yaw, _ in views)


def test_a_surface_without_its_head_is_rendered_as_far_as_its_depth_map_goes(front):
    assert {(0, 0), (-25, 0), (25, 0), (0, 30)} <= by_pose(front).keys()
    mask = replace(front, depth_mm=np.where(front.depth_mm > -70, front.depth_mm, np.nan))
    assert not {(-90, 0), (90, 0)} & by_pose(mask).keys()
    assert not by_pose(replace(front, texture=None))


def test_a_depth_picture_keeps_the_head_as_far_as_it_shows(scan):
    depth, colour = room((scan, np.zeros(3), 30, 0))
    colour[depth > 1000] = GREEN
    (face,) = faces_in_depth(face_model(), DepthFrame(depth, LENS, colour))
    surface = face.with_head()
    assert not is_green(surface.head_colours).any()
    views = by_pose(surface)
    assert {(25, 0), (50, 0)} <= views.keys()
    assert (-75, 0) not in views
