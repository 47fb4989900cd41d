"""The mathematics of 3D matching, against shapes whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from scan_support import aligned
from scipy.stats import norm

from canthus.app.synthetic.sensors import any_motion
from canthus.gallery import parameters
from canthus.gallery.describe.scans import shape_model
from canthus.models import polar, zernike
from canthus.models.baselines import Eigenfaces, icp_distances, surface_points
from canthus.models.rgd import geodesics_3d
from canthus.models.scan_matching import false_alarm, ray_distances, threshold
from canthus.models.shape.depth_camera import Intrinsics, photograph
from canthus.models.shape.meshes import (
    Mesh,
    Similarity,
    best_similarity,
    grid_triangles,
    without_spikes,
)
from canthus.models.shape.photometric import heights, light_direction
from canthus.models.shape.scan_alignment import frontal_surface
from canthus.models.shape.shape_evidence import CELLS_MM, at_mean_size, cell_depths_mm
from canthus.models.shape.surface import GRID, Surface

X, Y = np.meshgrid(np.arange(GRID) - GRID // 2, GRID // 2 - np.arange(GRID))
RADIUS = np.hypot(X, Y)


@pytest.fixture(scope="module")
def mean():
    return parameters.mean_surface()


def as_mesh(surface):
    present = np.isfinite(surface.depth_mm)
    return Mesh(np.dstack([X, Y, surface.depth_mm])[present], grid_triangles(present))


def with_bump(surface, x, y, height_mm=4):
    bump = height_mm * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / 200)
    return replace(surface, depth_mm=(surface.depth_mm + bump).astype("f4"))


def test_the_pseudo_zernike_polynomials_are_orthogonal():
    nodes, weights = np.polynomial.legendre.leggauss(12)
    radius, angle = np.meshgrid((nodes + 1) / 2, np.linspace(0, 2 * np.pi, 32, endpoint=False))
    areas = (weights / 2 * radius * 2 * np.pi / 32).ravel()
    orders = [(n, m) for n in range(zernike.ORDER + 1) for m in range(-n, n + 1)]
    x, y = (radius * np.cos(angle)).ravel(), (radius * np.sin(angle)).ravel()
    basis = np.array([zernike.polynomial(n, m, x, y) for n, m in orders])
    expected = np.diag([np.pi / (n + 1) for n, _ in orders])
    np.testing.assert_allclose((basis * areas) @ basis.conj().T, expected, atol=1e-9)


def test_a_crop_has_100_patches_of_21_magnitudes_that_ignore_rotation():
    picture = np.random.default_rng(0).uniform(0, 255, (160, 160))
    turned = picture.copy()
    turned[16:32, 32:48] = np.rot90(picture[16:32, 32:48])
    moments = zernike.patch_moments(picture)
    assert moments.shape == (100, 21)
    np.testing.assert_allclose(zernike.patch_moments(turned), moments, atol=1e-2)
    turned[16:32, 32:48] += 50
    changed = np.abs(zernike.patch_moments(turned) - moments).max(axis=1) > 0.1
    assert np.flatnonzero(changed).tolist() == [12]


def test_an_occluded_patch_adds_nothing_to_the_distance():
    squares = zernike.patch_squares(np.array([[[3.0, 4], [9, 9]]]), np.zeros((2, 2)))
    assert zernike.weighted_distances(squares, np.array([0.5, 0])) == pytest.approx([2.5])
    assert zernike.robust_distances(squares, np.array([[0.5, 0]])) == pytest.approx([5])


@pytest.mark.parametrize("seed", range(5))
def test_a_known_motion_and_unit_are_recovered(seed):
    rng = np.random.default_rng(seed)
    points, motion = rng.normal(0, 50, (20, 3)), any_motion(rng, 10 ** rng.uniform(-3, 3))
    found = best_similarity(points, motion(points))
    assert found.scale == pytest.approx(motion.scale)
    np.testing.assert_allclose(motion.then(found.inverse())(points), points, atol=1e-6)


def test_geodesics_on_a_sphere_are_arcs():
    depth = np.where(RADIUS < 60, np.sqrt(np.maximum(80**2 - RADIUS**2, 0)) - 80, np.nan)
    mesh = as_mesh(Surface(depth, np.zeros((2, 3))))
    arcs = 80 * np.arcsin(np.hypot(*mesh.vertices.T[:2]) / 80)
    np.testing.assert_allclose(polar.geodesic_distances(mesh), arcs, rtol=0.03, atol=1)


def test_the_ray_distance_between_two_cones():
    flat, cone = (geodesics_3d(Surface(-slope * RADIUS, np.zeros((2, 3)))) for slope in (0, 0.75))
    expected = np.sqrt(72 * np.sum((0.25 * np.arange(1, 51)) ** 2))
    assert ray_distances(np.array([flat, cone]), cone) == pytest.approx([expected, 0], rel=0.03)


@pytest.mark.parametrize("direction", range(8))
def test_the_eight_masks_measure_a_slope_in_any_direction(direction):
    angle = direction * np.pi / 4
    ramp = (2 * (X * np.cos(angle) + Y * np.sin(angle))).astype("f4")
    assert polar.compass_gradient(ramp)[100, 100] == pytest.approx(2, rel=0.06)


def test_the_reference_plane_holds_the_nose_and_both_eyes(mean):
    eyes = polar.eye_centres_mm(mean)
    plane = polar.reference_plane(eyes)
    np.testing.assert_allclose(plane @ plane.T, np.eye(3), atol=1e-6)
    np.testing.assert_allclose(eyes @ plane[2], 0, atol=1e-4)


@pytest.mark.parametrize("bridged", [False, True])
def test_the_eyes_are_mapped_80_pixels_apart(mean, bridged):
    texture = np.full((GRID, GRID, 3), 50, np.uint8)
    for channel, (x, y, _) in enumerate(polar.eye_centres_mm(mean)):
        texture[np.hypot(X - x, Y - y) < 3, channel] = 255
    painted = replace(mean, texture=texture)
    maps = polar.bridged_maps(painted, mean) if bridged else polar.published_maps(painted)
    left, right = (np.argwhere(maps.colour[..., c] > 150).mean(axis=0) for c in (0, 1))
    assert maps.depth_mm.shape == (160, 160)
    assert right[1] - left[1] == pytest.approx(80, abs=6)
    assert (left[1] + right[1]) / 2 == pytest.approx(80, abs=2)
    assert left[0] < 70


def test_a_hole_masks_the_sector_behind_it_unless_it_is_bridged(mean):
    hole = (np.abs(X - 22) < 7) & (np.abs(Y - 5) < 24)
    holed = replace(mean, depth_mm=np.where(hole, np.nan, mean.depth_mm))
    behind, opposite = np.s_[45:65, 130:145], np.s_[45:65, 15:30]
    whole, published = polar.published_maps(mean), polar.published_maps(holed)
    assert whole.valid[behind].mean() > 0.9
    assert published.valid[behind].mean() < 0.1
    assert published.valid[opposite].mean() > 0.9
    bridged, unharmed = (polar.bridged_maps(surface, mean) for surface in (holed, mean))
    assert bridged.valid[behind].mean() > 0.9
    assert bridged.valid.sum() < unharmed.valid.sum() - 500
    assert np.abs(bridged.depth_mm - unharmed.depth_mm)[behind].max() < 1


def test_levelled_colours_ignore_exposure_and_white_balance(mean):
    texture = np.dstack([140 + 60 * np.sin(X / 4) * np.cos(Y / 7)] * 3)
    bright, dim = (
        polar.bridged_maps(replace(mean, texture=(texture * gains).astype("u1")), mean).levelled()
        for gains in ((1, 1, 1), (0.7, 0.5, 0.4))
    )
    assert bright.colour.std() > 10
    assert np.abs(bright.colour - dim.colour).mean() < 1.5


def test_icp_undoes_a_small_motion_and_keeps_a_real_difference(mean):
    mesh, turn = as_mesh(mean), np.radians(3)
    tilt = np.array([[1, 0, 0], [0, np.cos(turn), -np.sin(turn)], [0, np.sin(turn), np.cos(turn)]])
    moved = Similarity(tilt, np.array([1.0, 0, 4]))(mesh.vertices)
    probe = frontal_surface(mesh.with_vertices(moved), mean.endocanthions_mm)
    assert len(surface_points(probe, 80)) > 5000
    ((own, other),) = icp_distances([mean, with_bump(mean, 30, -10, 15)], [probe])
    assert own < 0.9 < 1.2 < other


def test_eigenfaces_find_the_same_bump(mean):
    places = [(-30, 0), (30, 0), (0, 50), (0, -40)]
    eigenfaces = Eigenfaces([with_bump(mean, *place) for place in places])
    found = [eigenfaces.distances(with_bump(mean, *place, 3)).argmin() for place in places]
    assert found == [0, 1, 2, 3]


def test_photometric_stereo_recovers_a_hill_whatever_its_paint():
    hill = 20 * np.exp(-((X - 20) ** 2 + (Y - 30) ** 2) / 1500)
    down, across = np.gradient(hill)
    normals = np.dstack([-across, down, np.ones_like(hill)])
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    lights = np.array([light_direction(a, e) for a in (-30, 0, 30) for e in (-20, 20)])
    paint = np.random.default_rng(0).uniform(80, 200, hill.shape)
    found = heights(np.moveaxis(normals @ lights.T, 2, 0) * paint, lights)
    np.testing.assert_allclose(found - found.mean(), hill - hill.mean(), atol=0.1)


def test_a_depth_picture_of_a_mesh_gives_the_mesh_back():
    ramp = as_mesh(Surface(0.3 * X - 0.2 * Y - 600.0, np.zeros((2, 3))))
    x, y, z = photograph(ramp, Intrinsics(300, 310, 70, 55), 120, 160).mesh().vertices.T
    assert len(z) > 10_000
    np.testing.assert_allclose(z, 0.3 * x - 0.2 * y - 600, atol=0.01)


def test_spikes_are_flattened_and_the_rest_stays():
    flat = as_mesh(Surface(0.5 * X, np.zeros((2, 3))))
    spiked = flat.vertices.copy()
    spiked[[1000, 30_100], 2] += (40, -15)
    np.testing.assert_allclose(without_spikes(flat.with_vertices(spiked)).vertices, flat.vertices)


@pytest.mark.parametrize("view", ["whole", "half"])
def test_strangers_of_one_population_score_no_higher_than_normal(kit, view):
    model = shape_model()
    metric = model.metric(CELLS_MM[:, 0] < (np.inf if view == "whole" else 0))
    scores = []
    for population in range(3):
        heads = (aligned(kit, 50 * population + n, population) for n in range(50))
        cells = np.array([model.complete(cell_depths_mm(at_mean_size(h)))[0] for h in heads])
        faces = metric.directions(cells - model.mean_mm)
        scores.append(model.scores(metric, faces, faces)[np.triu_indices(50, 1)])
    for share in (0.1, 0.01, 0.003):
        assert norm.isf(share) - 1 < np.quantile(scores, 1 - share) < norm.isf(share)


def test_the_threshold_follows_the_size_of_the_gallery():
    assert threshold(0.003, 1) == pytest.approx(norm.isf(0.003))
    assert threshold(0.003, 500) == pytest.approx(norm.isf(0.003 / 500), abs=0.001)
    assert false_alarm(threshold(0.01, 70), 70) == pytest.approx(0.01)
