"""Portraits give no event, and people who look as still as one soon do."""

import math

import cv2
import numpy as np
import pytest
from print_support import through_h264
from stage_support import FPS, HEIGHT, WIDTH, Stage, photo, wall

from canthus.app.synthetic.camera import Pose, Shot, paint
from canthus.app.synthetic.heads import head

ONE_VISIT = ["identified 1", "departed 1"]
_GRAIN = (
    np.random.default_rng(0).normal(0, 3, (HEIGHT + 40, WIDTH + 40, 1)).astype("i1").repeat(3, 2)
)
_BOOKS = np.random.default_rng(1).integers(60, 220, (12, 7, 3), np.uint8)


def portrait(number=1, pupils_px=32):
    return cv2.copyMakeBorder(photo(number, pupils_px), 8, 8, 8, 8, 0, value=(70, 45, 25))


def furnished(*pasted):
    shelves = cv2.resize(_BOOKS, (170, HEIGHT), interpolation=cv2.INTER_NEAREST)
    return wall((shelves, 85, 180), (shelves[::-1], WIDTH - 85, 180), *pasted)


def coat(x, width=150):
    """Someone who passes with their back to the camera."""
    return np.full((HEIGHT, width, 3), (40, 50, 90), np.uint8), x, 180


def lit(picture, gain):
    return np.clip(picture * gain, 0, 255).astype(np.uint8)


def lamp(time_s):
    """Comes on at one second, beside the portrait."""
    pool = np.exp(-(((np.arange(WIDTH) - 260) / 110) ** 2))[:, None]
    return 0.04 + (time_s >= 1) * pool


def filmed(stage, picture_at, seconds):
    """With a sensor's noise, and through a camera's encoder."""
    pictures = (
        cv2.add(picture_at(n / FPS), _GRAIN[n * 7 % 40 :, n * 13 % 40 :][:HEIGHT, :WIDTH], dtype=0)
        for n in range(round(seconds * FPS))
    )
    stage.show(through_h264(pictures, FPS))
    return stage


HUNG = portrait(), 320, 150
SCENERY = {
    "a resident": lambda t: wall(HUNG),
    "a stranger": lambda t: wall((portrait(9), 320, 150)),
    "a small one": lambda t: wall((portrait(1, 15), 320, 150)),
    "the light comes on": lambda t: lit(wall(HUNG), 0.01 if t < 1 else 1),
    "it goes off and on": lambda t: lit(wall(HUNG), 0.01 if 1 <= t < 2 else 1),
    "dawn": lambda t: lit(wall(HUNG), t / 3),
    "a lamp comes on": lambda t: lit(wall(HUNG), lamp(t)),
    "someone walks past": lambda t: wall(HUNG, coat(400 * t - 200)),
    "someone ambles past": lambda t: wall(HUNG, coat(120 * t + 120, 60)),
    "someone steps aside": lambda t: wall(HUNG, coat(320 + 300 * max(0, t - 1))),
    "the camera sways": lambda t: np.roll(furnished(HUNG), round(5 * math.sin(3 * t)), axis=1),
}


@pytest.mark.parametrize("picture_at", SCENERY.values(), ids=SCENERY)
def test_a_portrait_is_no_arrival(residents, picture_at):
    stage = filmed(Stage(residents, is_live=True), picture_at, 3.5)
    (overlay,) = stage.watcher.scenery_overlays()
    assert overlay.box[0] < 320 < overlay.box[0] + overlay.box[2]
    assert not stage.watcher.has_visits and stage.close() == stage.notices == []


def test_a_portrait_comes_to_rest_and_a_sitter_who_stirs_at_last_is_named(residents):
    stage = Stage(residents)
    stage.play_until_rest(lambda _: wall(HUNG), 9)
    assert stage.time_s > 5 and not stage.watcher.boxes
    stage.wait(600)
    stage.play(lambda t: wall((portrait(), 320 + 30 * t, 150)), 1)
    assert stage.close() == ONE_VISIT


def test_a_passing_face_and_a_portrait_keep_apart(residents):
    def picture_at(time_s):
        picture = wall(HUNG)
        if time_s > 0.5:
            paint(picture, head(2), Shot((180 * time_s - 20, 150), 34))
        return picture

    assert filmed(Stage(residents), picture_at, 4).close() == ["identified 2", "departed 2"]


SITTERS = {
    "sways by a pixel": lambda t: Shot((320 + 1.2 * math.sin(2 * t), 150), 32),
    "turns a little": lambda t: Shot((320, 150), 32, Pose(5 * math.sin(2 * t))),
    "leans forward": lambda t: Shot((320, 150), 32 * (1 + 0.06 * t)),
}


@pytest.mark.parametrize("shot_at", SITTERS.values(), ids=SITTERS)
def test_someone_who_sits_in_view_from_the_start_is_soon_named(residents, shot_at):
    def picture_at(time_s):
        paint(picture := furnished(), head(1), shot_at(time_s))
        return picture

    stage = filmed(Stage(residents), picture_at, 1.6)
    assert stage.close() == ONE_VISIT
    assert stage.events[-1].duration == pytest.approx(stage.events[-1].media_time, abs=0.5)


def test_whoever_comes_in_is_named_at_first_sight(residents):
    stage = Stage(residents)
    stage.play(lambda _: furnished(), 1)
    stage.play(lambda _: furnished((photo(1), 320, 150)), 1 / FPS)
    assert stage.story == ["identified 1"]


@pytest.mark.parametrize(
    ("people", "story"),
    [
        ((1, 1), ONE_VISIT),
        ((9, 9), ["unknown", "departed"]),
        ((9, 4), ["unknown"] * 2 + ["departed"] * 2),
    ],
    ids=["a resident", "a stranger", "two strangers"],
)
def test_someone_beside_their_mirror_image_arrives_once(residents, people, story):
    def picture_at(time_s):
        first, second = photo(people[0], 44, yaw=12), photo(people[1], 36, yaw=-6)[:, ::-1]
        return wall((first, 160 + 10 * time_s, 170), (second, 480 - 10 * time_s, 170))

    assert filmed(Stage(residents), picture_at, 3).close() == story
