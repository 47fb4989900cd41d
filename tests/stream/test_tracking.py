"""Tracks, the motion gate and attention, all without video."""

import cv2
import numpy as np
import pytest

from canthus.models.face.pose import average_face
from canthus.models.face.regions import Region
from canthus.models.scoring.evidence import Doubt
from canthus.stream.attention import Attention
from canthus.stream.messages import Advice
from canthus.stream.motion import MotionGate
from canthus.stream.tracks import MOST_TRACKS, WALKING_S, Tracker

pytestmark = pytest.mark.quick


def face(x, y=300.0, pupils_px=30.0):
    return average_face(np.array([x, y], float), pupils_px)


@pytest.mark.parametrize("step_s", [1 / 25, 0.2, 0.4])
def test_two_people_who_cross_keep_their_tracks_and_are_checked_again(step_s):
    tracker = Tracker()
    for time_s in np.arange(0, 3, step_s):
        faces = [face(100 + 200 * time_s), face(700 - 200 * time_s, 330)]
        tracker.update(faces, list(tracker.tracks), time_s)
    rightward, leftward = tracker.tracks
    assert rightward.velocity_px[0] == pytest.approx(200, abs=1)
    assert leftward.velocity_px[0] == pytest.approx(-200, abs=1)
    assert rightward.doubt == leftward.doubt == Doubt.CROSSED


def test_people_side_by_side_are_not_in_doubt():
    tracker = Tracker()
    for time_s in np.arange(0, 2, 0.2):
        tracker.update([face(100), face(170)], list(tracker.tracks), time_s)
    assert [track.doubt for track in tracker.tracks] == [Doubt.NONE] * 2


def test_a_face_hidden_for_a_second_comes_back_to_its_track():
    tracker = Tracker()
    for time_s in np.arange(0, 3, 0.2):
        faces = [] if 1 < time_s < 2 else [face(100 + 150 * time_s)]
        tracker.update(faces, list(tracker.tracks), time_s)
        assert not tracker.tracks[0].is_over(time_s)
    (track,) = tracker.tracks
    assert track.doubt


@pytest.mark.parametrize("other", [face(600), face(100, pupils_px=90)])
def test_a_face_far_away_or_of_another_size_is_someone_else(other):
    tracker = Tracker()
    for time_s, seen in [(0, face(100)), (0.2, face(100)), (0.4, other)]:
        tracker.update([seen], list(tracker.tracks), time_s)
    first, _ = tracker.tracks
    assert not first.is_over(1) and first.is_over(6)


def test_a_track_that_was_split_takes_no_more_faces_and_ends_late():
    tracker = Tracker()
    (old,) = tracker.update([face(100)], (), 0.0)
    new = tracker.split(old)
    assert tracker.update([face(100)], [new], 0.2) == [new] and new.doubt
    assert tracker.take_ended(WALKING_S) == []
    assert tracker.take_ended(WALKING_S + 0.1) == [old] and tracker.tracks == [new]


def test_a_face_that_the_wrong_track_took_can_go_back_to_the_one_that_missed_it():
    tracker = Tracker()
    for time_s in (0.0, 0.2):
        behind, ahead, afar = tracker.update([face(100), face(140), face(600)], (), time_s)
    assert tracker.update([face(115)], list(tracker.tracks), 0.4) == [behind]
    assert tracker.rivals(behind) == [ahead] and tracker.split(behind, ahead) is ahead
    assert tracker.tracks == [ahead, afar] and not ahead.missed
    assert tracker.rivals(ahead) == [behind]


def test_a_track_gets_its_own_face_back_after_someone_passed_in_front_of_it():
    tracker = Tracker()
    (stander,) = tracker.update([face(500)], [], 0.0)
    tracker.update([face(505)], [stander], 0.2)
    blend = tracker.split(stander)
    tracker.update([face(500)], [blend], 0.4)
    assert tracker.rivals(blend) == [stander] and tracker.split(blend, stander) is stander
    assert tracker.tracks == [stander] and tracker.take_ended(3.0) == [blend]


def test_tracks_are_bounded():
    tracker = Tracker()
    tracker.update([face(100 * n) for n in range(200)], [], 0)
    assert len(tracker.tracks) == MOST_TRACKS


ROOM = cv2.normalize(
    cv2.GaussianBlur(np.random.default_rng(0).random((720, 1280)), (0, 0), 8),
    None,
    30,
    200,
    cv2.NORM_MINMAX,
    cv2.CV_8U,
)
PIXELS_PER_S = 100_000


def settled_gate():
    gate = MotionGate(*ROOM.shape, 0.5, PIXELS_PER_S)
    searched = np.zeros(ROOM.shape, bool)
    for time_s in np.arange(0, 20, 0.2):
        for (left, top, right, bottom), scale in gate.plan(ROOM, time_s, [], []):
            if scale > 0.37:
                searched[max(0, int(top)) : int(bottom), max(0, int(left)) : int(right)] = True
    assert searched.all(), "someone who stands still from the start must be found"
    return gate


def with_visitor():
    return cv2.circle(ROOM.copy(), (900, 200), 25, 255, -1)


@pytest.mark.parametrize(
    "change",
    [
        lambda rng: cv2.add(ROOM, rng.normal(0, 4, ROOM.shape), dtype=cv2.CV_8U),
        lambda rng: cv2.convertScaleAbs(ROOM, alpha=rng.uniform(0.85, 1.15)),
        lambda rng: cv2.warpAffine(
            ROOM,
            np.array([[1.0, 0, rng.uniform(-5, 5)], [0, 1, 0]]),
            (1280, 720),
            borderMode=cv2.BORDER_REPLICATE,
        ),
    ],
    ids=["noise", "light", "sway"],
)
def test_an_empty_room_is_not_searched(change):
    gate, rng = settled_gate(), np.random.default_rng(1)
    assert [gate.plan(change(rng), 20 + n / 5, [], []) for n in range(10)] == [[]] * 10


def test_an_arrival_is_searched_at_once_and_only_there():
    ((region, scale),) = settled_gate().plan(with_visitor(), 20, [], [])
    assert region.left < 875 and region.right > 925 and region.top < 175 and region.bottom > 225
    assert region.area < 200**2 and scale == 0.5


def test_a_tracked_face_explains_its_own_motion():
    assert settled_gate().plan(with_visitor(), 20, [Region(850, 150, 950, 250)], []) == []


def test_endless_motion_costs_no_more_than_the_allowance():
    gate, pixels = settled_gate(), 0
    for n in range(150):
        searches = gate.plan(np.roll(ROOM, 137 * (n + 1), axis=1), 20 + n / 5, [], [])
        assert searches
        pixels += sum(region.area * scale**2 for region, scale in searches)
    assert pixels <= 33 * PIXELS_PER_S


@pytest.mark.parametrize(("standing", "most"), [("named", 12), ("unknown", 12), ("open", 20)])
def test_a_minute_s_stare_gets_few_looks_but_is_still_rechecked(standing, most):
    attention = Attention()
    for time_s in np.arange(0, 60, 0.2):
        if attention.wants(face(100), time_s):
            attention.looked(face(100), time_s, Advice(standing=standing))
    assert 6 <= attention.looks <= most


@pytest.mark.parametrize(
    ("yaw_deg", "advice", "looks"),
    [
        (0, Advice(standing="close"), 4),
        (70, Advice(standing="open"), 2),
        (70, Advice(standing="close"), 12),
        (0, Advice(standing="close", awaits_look=True), 12),
    ],
)
def test_a_profile_that_is_nearly_named_and_a_match_to_confirm_get_every_look(
    yaw_deg, advice, looks
):
    attention, turned = Attention(), average_face(np.zeros(2), 30, yaw_deg)
    for time_s in np.arange(12) * 0.2:
        if attention.wants(turned, time_s):
            attention.looked(turned, time_s, advice)
    assert attention.looks == looks


def test_a_track_takes_one_face_from_a_frame_however_often_it_is_searched():
    tracker = Tracker()
    (track,) = tracker.update([face(100)], (), 0.0)
    tracker.update([face(102)], [track], 0.2)
    (neighbour,) = tracker.update([face(145)], (), 0.2)
    assert neighbour is not track and track.face.centre_px[0] == pytest.approx(102)
