"""Five points to a head pose, and resampling through similarities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canthus.gallery.parameters import mean_surface
from canthus.models.face.frames import Still, warp
from canthus.models.face.frontal import Frontaliser, to_frontal
from canthus.models.face.pose import (
    POINTS_MM,
    Face,
    average_face,
    fit_similarity,
    invert,
    similarity,
    transform,
)
from canthus.models.face.regions import merge_faces

pytestmark = pytest.mark.quick

similarities = st.builds(
    lambda scale, angle, x, y: similarity(scale * np.exp(1j * angle), complex(x, y)),
    st.floats(0.2, 5),
    st.floats(-3, 3),
    st.floats(-500, 500),
    st.floats(-500, 500),
)


@given(st.floats(-80, 80), st.floats(8, 300), similarities)
def test_size_and_yaw_are_recovered_at_any_roll(yaw_deg, pupils_px, matrix):
    face = average_face(np.array([300.0, 200]), pupils_px, yaw_deg).moved(matrix)
    assert face.yaw_deg == pytest.approx(yaw_deg, abs=1e-4)
    assert face.turn_deg == pytest.approx(abs(yaw_deg), abs=1e-3)
    assert face.pupils_px == pytest.approx(pupils_px * np.hypot(*matrix[0, :2]))
    assert face.project(POINTS_MM) == pytest.approx(face.points_px, abs=1e-6)


@given(similarities)
def test_a_similarity_is_recovered_and_undone(matrix):
    points = np.random.default_rng(0).normal(0, 50, (5, 2))
    assert fit_similarity(points, transform(points, matrix)) == pytest.approx(matrix, abs=1e-6)
    assert transform(transform(points, matrix), invert(matrix)) == pytest.approx(points, abs=1e-6)


@given(st.floats(0.1, 2), st.floats(-3, 3))
def test_warp_puts_a_spot_where_the_matrix_says_at_any_scale(scale, angle):
    rows, columns = np.mgrid[:700, :700]
    spot = 250 * np.exp(-((columns - 353.3) ** 2 + (rows - 341.6) ** 2) * scale**2 / 18)
    frame = Still.from_rgb(np.dstack([spot.astype(np.uint8)] * 3))
    turn = scale * np.exp(1j * angle)
    picture = warp(frame, similarity(turn, 20 + 15j - turn * (353.3 + 341.6j)), 40, 32)
    down, across = np.mgrid[:32, :40]
    centre = [np.average(axis, weights=picture) for axis in (across, down)]
    assert centre == pytest.approx([20, 15], abs=0.1)


@given(similarities)
def test_warp_beyond_the_frame_repeats_its_edge(matrix):
    frame = Still.from_rgb(np.full((9, 14, 3), 77, np.uint8))
    assert (warp(frame, matrix, 24, 24, colour=True) == 77).all()


@pytest.mark.parametrize("yaw_deg", [-20, 0, 20])
def test_the_frontal_picture_maps_back_to_the_frame(yaw_deg):
    face = average_face(np.array([100.0, 110]), 40, yaw_deg)
    frontal = Frontaliser(mean_surface())(Still.from_rgb(np.zeros((220, 200, 3), np.uint8)), face)
    marks = to_frontal(POINTS_MM)
    assert frontal.to_frame(marks) == pytest.approx(face.points_px, abs=2.5)
    assert frontal.from_frame(frontal.to_frame(marks[:2])) == pytest.approx(marks[:2], abs=0.2)


def test_finds_of_one_face_merge_and_neighbours_stay_apart():
    finds = [Face(average_face(np.array([x, 50.0]), 20).points_px, 0.9) for x in (50, 52, 95)]
    assert [face.centre_px[0] for face in merge_faces(finds)] == pytest.approx([51, 95])
