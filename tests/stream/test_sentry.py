"""What wakes a resting camera, and what does not."""

import cv2
import numpy as np
import pytest
from quiet_support import room
from stage_support import HEIGHT, WIDTH, photo

from canthus.gallery.describe.describer import Describer
from canthus.models.face.frames import Still
from canthus.models.face.regions import Region
from canthus.stream.capture.cameras import Scope
from canthus.stream.capture.scout import show_one_view
from canthus.stream.sentry import Sentry

LEAVES = cv2.resize(np.random.default_rng(0).integers(20, 200, (24, 40, 3), np.uint8), (480, 288))


def stirs(picture_at, seconds, step_s=0.2, scope=None, faces=()):
    """The times at which it is stirred, after its first look."""
    sentry = Sentry(Describer(None), scope or Scope())
    frames = (Still.from_rgb(picture_at(t), t) for t in np.arange(0, seconds, step_s))
    return [frame.time_s for frame in frames if sentry.is_stirred(frame, faces)][1:]


def tree(time_s):
    picture, sway = room(), round(60 + 50 * np.sin(2.3 * time_s))
    picture[:260, :320] = LEAVES[:260, sway : sway + 320]
    return picture


def clock(time_s):
    text = f"12:00:{int(time_s) % 10:02}"
    return cv2.putText(room(), text, (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 4)


def dusk(time_s):
    noise = np.random.default_rng(round(time_s * 10)).normal(0, 6, (HEIGHT, WIDTH, 1))
    return np.clip(room() * (1 - 0.009 * time_s) + noise, 0, 255).astype(np.uint8)


@pytest.mark.parametrize("step_s", [0.2, 2.0], ids=["sub stream", "key frames"])
@pytest.mark.parametrize("scene", [tree, clock, dusk])
def test_what_never_holds_still_is_learned(scene, step_s):
    learned_s = 10 + 4 * step_s
    assert max(stirs(scene, 2 * learned_s, step_s), default=0) <= learned_s


@pytest.mark.parametrize("x", [160, 480], ids=["before the tree", "beside it"])
def test_someone_is_noticed_at_once_wherever_a_tree_sways(x):
    def picture_at(time_s):
        picture = tree(time_s)
        if time_s >= 14:
            picture[20:220, x - 100 : x + 100] = photo(1)
        return picture

    assert next(time_s for time_s in stirs(picture_at, 15) if time_s > 12) == pytest.approx(14)


def test_people_who_pass_now_and_then_never_become_part_of_the_scene():
    def picture_at(time_s):  # a coat, and no face to find
        picture, passed_s = room(), time_s % 30 - 2
        if 0 <= passed_s < 3:
            picture[60:220, (x := round(200 + 40 * passed_s)) : x + 70] = 30
        return picture

    assert {2, 32, 62, 92} <= {round(time_s, 1) for time_s in stirs(picture_at, 95)}


def test_an_ignored_zone_stirs_nothing():
    scope = Scope(ignore_zones=[[[0, 0], [0.52, 0], [0.52, 0.75], [0, 0.75]]])
    assert stirs(tree, 3) and not stirs(tree, 3, scope=scope)


def test_a_known_face_may_blink_and_not_leave():
    def picture_at(time_s):
        picture = room((photo(1), 320 + 40 * (time_s >= 3), 140))
        if 1 <= time_s < 1.3:
            picture[127:139, 290:350] = 255
        return picture

    box = Region(274 / WIDTH, 90 / HEIGHT, 366 / WIDTH, 206 / HEIGHT)
    assert stirs(picture_at, 3.1)[0] == pytest.approx(1)
    assert stirs(picture_at, 3.1, faces=[box]) == [pytest.approx(3)]


def test_two_streams_show_one_view_whatever_their_shape_but_not_if_cropped_or_swapped():
    large = cv2.cvtColor(room(), cv2.COLOR_RGB2GRAY)
    assert show_one_view(large, cv2.resize(large, (176, 144)) // 8 * 7 + 16)
    assert not show_one_view(large, large[:, 80:-80])
    assert not show_one_view(large, cv2.cvtColor(room(seed=1), cv2.COLOR_RGB2GRAY))
