"""Visits through a change of the frames' size, a gap in them, and a rest from them."""

import math

import cv2
import pytest
from stage_support import Stage, photo, wall

ONE_VISIT = ["identified 1", "departed 1"]


def swaying(number, x=320, size=None, pupils_px=40):
    def picture_at(time_s):
        picture = wall((photo(number, pupils_px), x + 15 * math.sin(3 * time_s), 180))
        return cv2.resize(picture, size, interpolation=cv2.INTER_AREA) if size else picture

    return picture_at


@pytest.mark.parametrize("size", [(1280, 720), (480, 270), (480, 360)], ids=str)
def test_a_change_of_size_is_no_new_arrival(residents, size):
    stage = Stage(residents)
    for each in (None, size, None, size):
        stage.play(swaying(1, 480, each), 1.5)
    assert stage.close() == ONE_VISIT
    assert stage.events[-1].duration > 5
    assert stage.events[-1].box[0] / size[0] == pytest.approx(0.68, abs=0.05)


def test_someone_else_after_a_change_of_size_gets_a_visit_of_their_own(residents):
    stage = Stage(residents)
    stage.play(swaying(1), 1.5)
    stage.play(swaying(2, size=(960, 540)), 1.5)
    assert sorted(stage.close()) == ["departed 1", "departed 2", "identified 1", "identified 2"]


@pytest.mark.parametrize("gap_s", [2, 10])
@pytest.mark.parametrize("x", [150, 500], ids=["in place", "across the room"])
def test_a_gap_in_the_frames_is_no_new_arrival(residents, gap_s, x):
    stage = Stage(residents)
    stage.play(swaying(1, 150), 1.5)
    stage.time_s += gap_s
    stage.play(swaying(1, x), 7)
    assert stage.close() == ONE_VISIT
    assert stage.events[-1].duration > gap_s + 7


def test_a_stranger_in_the_same_place_after_a_gap_does_not_inherit_the_name(residents):
    stage = Stage(residents)
    stage.play(swaying(1), 1.5)
    stage.time_s += 5
    stage.play(swaying(9), 3)
    stage.close()
    assert [event.media_time < 1.5 for event in stage.events if event.person] == [True, True]
    assert len({event.track for event in stage.events}) == 2


def test_a_long_gap_ends_the_visit(residents):
    stage = Stage(residents)
    stage.play(swaying(1), 1.5)
    stage.time_s += 600
    stage.play(swaying(1), 1.5)
    assert stage.close() == ONE_VISIT * 2


def test_someone_who_holds_still_through_a_rest_stays_and_then_leaves_once(residents):
    stage = Stage(residents)
    assert not stage.watcher.is_at_rest
    stage.play(swaying(1), 1)
    stage.play_until_rest(lambda _: swaying(1)(1), 5)
    assert stage.story == ["identified 1"] and len(stage.watcher.boxes) == 1
    stage.wait(300)
    stage.play(lambda time_s: swaying(1)(1 + time_s), 1)
    stage.play(lambda _: wall(), 0.5)
    stage.play_until_rest(lambda _: wall(), 3)
    assert stage.watcher.has_visits and not stage.watcher.boxes
    stage.wait(6)
    assert stage.story == ONE_VISIT and not stage.watcher.has_visits
    assert stage.events[-1].duration > 301


def test_someone_who_stays_undecided_comes_to_rest(residents):
    def side_on(time_s):
        return wall((photo(9, 18, yaw=65), 300 + 20 * min(time_s, 1), 180))

    stage = Stage(residents)
    stage.play_until_rest(side_on, 10)
    assert stage.watcher.has_visits and stage.story == []
