"""`live` in events, and `require_live`, on synthetic heads and simulated prints of them."""

import cv2
import numpy as np
import pytest
from print_support import Photo, Print, through_h264
from stage_support import FPS, Stage, photo, restless_head

from canthus.app.synthetic.camera import BACKDROP, Pose, Shot, paint
from canthus.app.synthetic.heads import head
from canthus.gallery.media.video import Recording
from canthus.models.face.frames import Still
from canthus.stream.capture.annotation import LEFTOVER, LIVE_LABELS, draw
from canthus.stream.capture.cameras import Scope

REQUIRED = Scope(require_live=True)


def printed(number=1, yaws=(0,), seed=0, **how):
    photos = [Photo(photo(number, 70, yaw), (175, 161), 70) for yaw in yaws]
    return Print(photos, 40, seed, **how).frames()


def watched(residents, frames, scope=None):
    stage = Stage(residents, scope)
    stage.show(frames)
    stage.close()
    return [(event.type, event.live, event.reason) for event in stage.events], stage.events


@pytest.fixture(scope="module")
def alive():
    return through_h264(restless_head(1, 40, 2), FPS)


@pytest.fixture(scope="module")
def waved():
    return printed(seed=1, glare=False)


def test_by_default_a_name_comes_first_and_the_departure_says_what_the_face_was(
    residents, alive, waved
):
    for frames, live in ((alive, True), (waved, False)):
        story, events = watched(residents, frames)
        assert story == [("identified", None, None), ("departed", live, None)]
        assert events[0].media_time < 0.5


def test_where_life_is_required_a_head_is_named_once_it_has_shown_some(residents, alive):
    story, events = watched(residents, alive, REQUIRED)
    assert story == [("identified", True, None), ("departed", True, None)]
    assert events[0].media_time < 1.5


def test_and_a_print_is_not_and_has_the_reason(residents, waved):
    story, (departed,) = watched(residents, waved, REQUIRED)
    assert story == [("departed", False, "flat")] and departed.person is None
    assert watched(residents, waved[:8], REQUIRED)[0] == [("departed", None, "no_sign_of_life")]


PRINTS = {
    "with glare": {"seed": 6},
    "bent": {"seed": 2, "bend_mm": 45},
    "behind a hand": {"seed": 3, "hand": True},
    "cut to another": {"seed": 4, "yaws": (0, 8)},
    "a slide show of a turn": {"seed": 5, "yaws": (-20, -10, 0, 10, 20)},
}


@pytest.mark.parametrize("how", PRINTS.values(), ids=PRINTS)
def test_what_is_done_with_a_print_is_no_sign_of_life(residents, how):
    story, _ = watched(residents, printed(**how), REQUIRED)
    assert story and all(kind == "departed" and not live for kind, live, _ in story)


def test_a_live_stranger_cannot_lend_their_life_to_a_photo(residents):
    def pictures():
        yield from (shown := list(restless_head(9, 40, 2)))
        picture = np.full_like(shown[0], BACKDROP)
        paint(picture, head(1), Shot((len(picture) / 2, 0.45 * len(picture)), 40))
        yield from (np.roll(picture, round(4 * np.sin(n / 3)), axis=1) for n in range(60))

    story, _ = watched(residents, through_h264(pictures(), FPS), REQUIRED)
    assert tuple(kind for kind, *_ in story) == ("unknown", "departed", "departed")
    assert ("departed", None, "no_sign_of_life") in story


def test_a_live_stranger_departs_as_live_long_after_the_proof(residents):
    shown = list(restless_head(9, 40, 1.5))
    story, _ = watched(residents, through_h264(shown + shown[-1:] * 25, FPS), REQUIRED)
    assert story[-1] == ("departed", True, None)


def test_a_quick_turn_counts_too(residents):
    def picture_at(time_s):
        picture = np.full((240, 240, 3), BACKDROP, np.uint8)
        paint(picture, head(1), Shot((120, 110), 40, Pose(55 * np.cos(3.5 * time_s))))
        return Still.from_rgb(picture, time_s)

    assert watched(residents, map(picture_at, np.arange(0, 2, 0.15)))[0][-1][1] is True


def test_someone_whose_name_waits_is_watched_for_a_while_and_then_comes_to_rest(residents):
    stage, picture = Stage(residents, REQUIRED), photo(1)
    stage.play(lambda _: np.full_like(picture, BACKDROP), 0.3)
    stage.play(lambda _: picture, 0.3)
    stage.play_until_rest(lambda _: picture, 12)
    assert stage.time_s > 8 and stage.story == []


def test_the_annotated_picture_shows_the_evidence(residents, alive, waved):
    for frames, live in ((alive, True), (waved, False)):
        stage = Stage(residents)
        stage.show(frames)
        (overlay,) = stage.watcher.overlays()
        assert (overlay.live, overlay.life >= 1) == (live, live)
        marked = draw(np.zeros((600, 600, 3), np.uint8), [overlay])
        shown = {state for state, (_, c) in LIVE_LABELS.items() if cv2.inRange(marked, c, c).any()}
        assert shown == {live} and cv2.inRange(marked, LEFTOVER, LEFTOVER).any()


def test_real_people_who_sit_in_view_from_the_start_are_live(residents, shared):
    for clip in sorted(shared.glob("data/video/intel/signer*"))[::2]:
        with Recording(min(clip.glob("*.mkv"))) as recording:
            assert watched(residents, recording.frames())[0][-1][:2] == ("departed", True)
