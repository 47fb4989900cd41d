"""The geometry that tells a head from a picture: known movements are applied, and recovered."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canthus.app.synthetic.camera import Pose, photograph, portrait
from canthus.app.synthetic.heads import head, landmarks_mm
from canthus.models.face.flatness import life_evidence, nose_aside, shift_fields
from canthus.models.face.frames import Still
from canthus.models.face.patches import PLACES, PUPILS_PX, Crop, find_moves
from canthus.models.face.pose import Face, average_face
from canthus.models.face.stillness import Imprint
from canthus.stream.liveness import BAR

SIZE_PX, SIDE = 40, 200


def posed(pose):
    marks = landmarks_mm(1)
    points = [marks[36:42].mean(axis=0), marks[42:48].mean(axis=0), *marks[[30, 48, 54]]]
    face = Face(portrait(pose, pupils_px=SIZE_PX).project(np.array(points))[:, :2])
    return photograph(head(1), pose, pupils_px=SIZE_PX), face


@pytest.fixture(scope="module")
def front():
    return posed(Pose())


def moves_to(front, picture, face=None):
    first, second = Still.from_rgb(front[0]), Still.from_rgb(picture)
    return find_moves(Crop.of(first, front[1]), Crop.of(second, face or front[1]))


def evidence(front, picture, face=None):
    return life_evidence(shift_fields(front[1]), moves_to(front, picture, face))


def pulled(picture, across, down):
    """Each pixel is taken from so far away."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    maps = (columns + across).astype("f4"), (rows + down).astype("f4")
    return cv2.remap(picture, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


@settings(max_examples=25)
@given(st.floats(-5, 5), st.floats(-5, 5))
def test_a_shift_is_recovered(front, x, y):
    moved = pulled(front[0], -x, -y)
    shifts_px = moves_to(front, moved).shifts_px * front[1].pupils_px / PUPILS_PX
    assert np.median(shifts_px, axis=0) == pytest.approx((x, y), abs=0.15)
    found = Imprint.of(Still.from_rgb(front[0]).grey, front[1]).find(Still.from_rgb(moved).grey)
    assert found.shift_px == pytest.approx((x, y), abs=0.3) and abs(found.growth) < 0.01


@settings(max_examples=40)
@given(st.lists(st.floats(-18, 18), min_size=8, max_size=8), st.floats(0.5, 1.1))
def test_no_homography_is_a_sign_of_life(front, nudges, gain):
    corners = np.array([(0, 0), (SIDE, 0), (SIDE, SIDE), (0, SIDE)], "f4")
    matrix = cv2.getPerspectiveTransform(corners, corners + np.array(nudges, "f4").reshape(4, 2))
    picture = cv2.warpPerspective((front[0] * gain).astype("u1"), matrix, (SIDE, SIDE))
    face = Face(cv2.perspectiveTransform(front[1].points_px[None].astype("f4"), matrix)[0])
    assert moves_to(front, picture, face).found_share > 0.8
    assert evidence(front, picture, face) < BAR


@pytest.mark.parametrize("angle", [0, 0.5, 1.57, 2.2])
def test_nor_is_a_bend(front, angle):
    rows, columns = (np.mgrid[:SIDE, :SIDE] - SIDE / 2) / SIZE_PX
    sag_px = 0.6 * (columns * np.cos(angle) + rows * np.sin(angle)) ** 2
    assert evidence(front, pulled(front[0], sag_px, sag_px / 2)) < BAR


@pytest.mark.parametrize("pose", [Pose(5), Pose(-5), Pose(0, 5), Pose(3, -3, 8)], ids=str)
def test_a_slight_turn_of_a_head_is(front, pose):
    assert evidence(front, *posed(pose)) > 2 * BAR


def test_so_is_a_jaw_that_drops_while_the_head_holds_still(front):
    (x, y), (rows, columns) = front[1].points_px[3:].mean(axis=0), np.mgrid[:SIDE, :SIDE]
    jaw = np.clip((rows - y) / 2, 0, 1) * np.exp(-(((columns - x) / 28) ** 2))
    assert evidence(front, pulled(front[0], 0, -2 * jaw)) > 2 * BAR


@pytest.mark.parametrize("centre", [(100, 100), (-500, 3000)], ids=["blank", "outside"])
def test_a_picture_of_nothing_gives_no_evidence(centre):
    blank, face = np.zeros((SIDE, SIDE, 3), "u1"), average_face(np.array(centre, float), SIZE_PX)
    assert evidence((blank, face), blank) == 0
    assert moves_to((blank, face), blank).leftover_px.shape == PLACES.shape


def test_the_nose_goes_aside_when_a_head_turns_and_not_when_its_picture_does():
    face = average_face(np.zeros(2), SIZE_PX, yaw_deg=30)
    askew = face.moved(np.array([[0.6, 0.3, 5], [-0.2, 1.1, 9]]))
    assert nose_aside(askew) == pytest.approx(nose_aside(face)) and nose_aside(face) > 0.2
