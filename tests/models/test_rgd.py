"""Radial geodesic distances, against the paper's equations and against known shapes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from rgd_support import plain_error_vector, random_case

from canthus.gallery.parameters import mean_surface
from canthus.models import rgd
from canthus.models.face.pose import similarity, transform
from canthus.models.shape.surface import GRID, Surface

pytestmark = pytest.mark.quick

ENDOCANTHIONS_MM = np.array([[-16.0, 30, -30], [16, 30, -30]])
ROWS, COLUMNS = np.mgrid[:GRID, :GRID] - GRID // 2


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_error_vector_is_equation_1(seed):
    face, model = random_case(seed)
    gaps = np.abs(rgd.error_vector(face, model) - plain_error_vector(face, model)).max(axis=1)
    # Single precision may put a point on the other side of a pixel's edge.
    assert (gaps > 0.01).sum() <= 1


def test_rays_that_leave_the_picture_read_its_edge():
    face, model = random_case(0)
    face = replace(face, endocanthions_px=face.endocanthions_px - 95)
    gaps = np.abs(rgd.error_vector(face, model) - plain_error_vector(face, model)).max(axis=1)
    assert (gaps > 0.01).sum() <= 1


def test_a_flat_picture_of_a_flat_surface_has_no_error():
    face, _ = random_case(1)
    face = replace(face, grey=np.full_like(face.grey, 90))
    flat = Surface(np.zeros((GRID, GRID), np.float32), ENDOCANTHIONS_MM)
    assert np.abs(rgd.error_vector(face, rgd.fit_model(flat, flat, face))).max() < 1e-4


@pytest.mark.parametrize("slope", [0.3, 1.0, 2.0])
def test_a_geodesic_down_a_cone_is_its_slant(slope):
    cone = Surface(-slope * np.hypot(ROWS, COLUMNS), ENDOCANTHIONS_MM)
    expected = np.arange(1, rgd.POINTS + 1) * np.hypot(1, slope)
    lengths = rgd.geodesics_3d(cone)
    assert lengths.shape == (72, 50)
    assert np.abs(lengths - expected).max() < 0.3


def test_rays_start_along_x_and_turn_toward_y():
    slope_along_y = Surface(ROWS.astype(float), ENDOCANTHIONS_MM)
    lengths = rgd.geodesics_3d(slope_along_y)[:, -1]
    assert lengths[[0, 18, 36, 54]] == pytest.approx([50, 70.7, 50, 70.7], abs=0.1)


def test_a_hole_in_the_surface_leaves_every_length_finite():
    depth = mean_surface().depth_mm.copy()
    depth[(np.abs(ROWS - 20) < 4) & (np.abs(COLUMNS) < 30)] = np.nan
    whole, holed = (
        rgd.geodesics_3d(Surface(d, ENDOCANTHIONS_MM)) for d in (mean_surface().depth_mm, depth)
    )
    assert np.abs(holed - whole).max() < 10


@pytest.mark.parametrize("seed", range(4))
def test_equation_2_recovers_distances_that_some_exponents_gave(seed):
    rng = np.random.default_rng(seed)
    differences = rng.integers(0, 30, (rgd.RAYS, rgd.POINTS)).astype(np.uint8)
    w = rng.uniform(0.1, 1.2, (rgd.RAYS, 1))
    lengths = np.cumsum(np.sqrt(1 + differences.astype(float) ** w), axis=1)
    assert np.abs(rgd.fit_exponents(differences, lengths, (-2, 3)) - w).mean() < 0.02
    limited = np.clip(w, *rgd.EXPONENT_RANGE)
    assert np.abs(rgd.fit_exponents(differences, lengths) - limited).mean() < 0.02


def test_the_rays_land_on_the_same_spots_however_the_face_is_framed():
    face, model = random_case(2)
    matrix = similarity(1.7 * np.exp(0.3j), 60 - 20j)
    moved = rgd.RayFace(
        cv2.warpAffine(face.grey, matrix, (600, 700)), transform(face.endocanthions_px, matrix)
    )
    before, after = (rgd.ray_pixels(one, model.endocanthions_mm) for one in (face, moved))
    assert after == pytest.approx(transform(before, matrix), abs=1e-3)
