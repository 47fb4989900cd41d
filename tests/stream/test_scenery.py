"""Portraits give no event, and people who look as still as one soon do."""

import math
from functools import partial

import pytest
from scenery_support import SITUATIONS, filmed, framed, furnished
from stage_support import FPS, Stage, photo, wall

from canthus.app.synthetic.camera import Pose, Shot, paint
from canthus.app.synthetic.heads import head

ONE_VISIT = ["identified 1", "departed 1"]
HUNG = framed(photo(1, 32)), 320, 150
SCENERY = {name: partial(situation, HUNG) for name, situation in SITUATIONS.items()} | {
    "a stranger": lambda t: wall((framed(photo(9, 32)), 320, 150)),
    "a slow passer-by": partial(
        SITUATIONS["someone ambles past"], (framed(photo(2, 28)), 320, 170)
    ),
    "a small one": lambda t: wall((framed(photo(1, 15)), 320, 150)),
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
    stage.play(lambda t: wall((HUNG[0], 320 + 30 * t, 150)), 1)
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
