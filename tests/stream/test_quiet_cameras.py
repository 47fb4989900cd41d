"""Live cameras that rest while nothing happens, and that last through failures of a stream."""

import time

import numpy as np
import pytest
from quiet_support import FPS, Driven, room, visits, write
from stage_support import photo

from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.store.store import Store
from canthus.models.options import Options
from canthus.stream.capture import live_camera
from canthus.stream.capture.cameras import Camera

SUB = {"size": (352, 288), "fps": 5, "g": 13}
"""Another shape and rate, with key frames at other moments."""


@pytest.fixture
def driven(enrolled, weights):
    with Store(enrolled) as store:
        recognizer = Recognizer(store, Describer.load(Options()), Options())
        yield lambda main, sub=None: Driven(
            Camera(name="door", address=str(main), sub_address=sub and str(sub)), recognizer
        )


@pytest.mark.parametrize("lag_s", [-0.8, 0, 0.8], ids=["ahead", "level", "behind"])
def test_a_visit_of_a_second_is_read_at_full_size_from_a_stream_that_was_resting(
    driven, tmp_path, lag_s
):
    scene = visits((1, 9.2, 10.2))  # a key frame of the main stream falls inside it
    main = write(tmp_path / "main.mp4", scene, 30)
    sub = write(tmp_path / "sub.mp4", lambda time_s: scene(time_s - lag_s), 30, **SUB)
    with driven(main, sub) as run:
        run.until(lambda: "departed 1" in run.story)
        assert run.story == ["identified 1", "departed 1"] and run.events[0].box[2] > 80
        assert run.events[0].media_time == pytest.approx(9.4, abs=0.5)
        assert (run.health.watching, run.health.warning) == ("sub_stream", None)
        assert run.streams.skimmer.is_resting
        assert run.streams.main.decoded < 0.8 * run.streams.main.received


def test_someone_who_sits_still_lets_the_main_stream_rest_and_stays_one_visit(driven, tmp_path):
    scene = visits((1, 1, 12))
    main, sub = write(tmp_path / "a.mp4", scene, 30), write(tmp_path / "b.mp4", scene, 30, **SUB)
    with driven(main, sub) as run:
        run.until(lambda: run.story and run.streams.skimmer.is_resting)
        decoded = run.streams.main.decoded
        run.until(lambda: run.streams.main.now_s > 11)
        assert run.streams.main.decoded <= decoded + 1  # a spot check
        assert run.story == ["identified 1"]
        run.until(lambda: len(run.story) == 2)
        assert run.events[1].duration == pytest.approx(11, abs=1)


def test_a_sub_stream_of_another_view_is_not_relied_on(driven, tmp_path):
    main = write(tmp_path / "main.mp4", visits((1, 6.3, 7.5)), 30)
    with driven(main, write(tmp_path / "sub.mp4", visits(seed=1), 30, **SUB)) as run:
        run.until(lambda: run.story)
        assert run.health.watching == "all_frames" and "another view" in run.health.warning


def test_without_room_key_frames_find_a_visit_and_it_is_read_from_its_start(driven, tmp_path):
    with driven(write(tmp_path / "main.mp4", visits((1, 8.4, 10.5)), 30)) as run:
        run.camera.has_room = False
        run.until(lambda: "departed 1" in run.story)
        assert run.events[0].media_time == pytest.approx(8.6, abs=0.5)
        assert (run.health.watching, run.health.dropped) == ("key_frames", 0)
        assert run.streams.main.decoded < 0.8 * run.streams.main.received


def test_either_stream_does_the_whole_job_while_the_other_is_down(driven, media_server, tmp_path):
    scene = visits((1, 1, 3))
    main, sub = write(tmp_path / "a.mp4", scene, 8), write(tmp_path / "b.mp4", scene, 8, (480, 270))
    stream = media_server.show(sub, "sub")
    with driven(media_server.url("main"), media_server.url("sub")) as run:
        run.until(lambda: "departed 1" in run.story)
        assert run.health.width == 480 and "no stream at that path" in run.health.warning
        media_server.show(main, "main")
        run.until(lambda: run.health.width == 640)
        stream.stop()
        run.until(lambda: "sub stream has failed" in (run.health.warning or ""))
        run.events.clear()
        run.until(lambda: "identified 1" in run.story)
        assert run.health.watching == "all_frames" and run.states in ([True], [False, True])


def test_a_short_reconnection_is_no_new_arrival_and_a_long_one_ends_the_visit(
    driven, media_server, tmp_path, monkeypatch
):
    def picture_at(time_s):
        return visits((1, 0, 9))(abs(time_s - 1))

    media_server.show(write(tmp_path / "door.mp4", picture_at, 2, g=FPS // 2)).live.wait(30)
    with driven(media_server.url()) as run:
        run.until(lambda: run.story)
        media_server.kill()
        run.until(lambda: run.streams.trouble)
        media_server.start()
        run.until(lambda: not run.streams.trouble)
        run.run_for(2)
        assert run.story == ["identified 1"] and run.states[-1] and run.states.count(True) == 1
        monkeypatch.setattr(live_camera, "RECONNECTION_S", 1.0)
        media_server.kill()
        run.until(lambda: not run.states[-1])
        assert run.story == ["identified 1", "departed 1"]


@pytest.mark.parametrize("way", ["all_frames", "key_frames", "sub_stream"])
def test_a_camera_that_fails_with_nobody_in_view_goes_down_once_and_comes_up_once(
    driven, media_server, tmp_path, way
):
    media_server.show(write(tmp_path / "a.mp4", visits(), 8), "main").live.wait(30)
    media_server.show(write(tmp_path / "b.mp4", visits(), 8, **SUB), "sub").live.wait(30)
    sub = media_server.url("sub") if way == "sub_stream" else None
    with driven(media_server.url("main"), sub) as run:
        run.camera.has_room = way != "key_frames"
        run.until(lambda: run.states[-1:] == [True] and run.health.watching == way)
        run.run_for(1)
        run.states[:] = [True]
        media_server.kill()
        run.until(lambda: False in run.states)
        run.run_for(2.5)
        assert run.states == [True, False]
        media_server.start()
        run.until(lambda: run.states[-1])
        run.run_for(1)
        assert run.states == [True, False, True]


def test_a_reader_that_is_too_slow_drops_frames_and_counts_them(driven, blank_video):
    with driven(blank_video) as run:
        run.until(lambda: run.health.frames)
        time.sleep(2.5)
        run.until(lambda: run.health.dropped > 20)
        run.until(lambda: run.health.delay_s < 0.5)


def test_damaged_pictures_are_called_damaged(driven, tmp_path):
    whole = write(tmp_path / "door.ts", visits((1, 0, 9)), 2, crf=5).read_bytes()
    parts = [whole[at : at + 188] for at in range(0, len(whole), 188)]
    (tmp_path / "door.ts").write_bytes(b"".join(p for n, p in enumerate(parts) if n % 30 != 29))
    with driven(tmp_path / "door.ts") as run:
        run.until(lambda: "damaged" in (run.health.warning or ""))


def test_new_zones_leave_a_visit_going_and_reach_a_stream_that_rests(driven, tmp_path):
    right = {"ignore_zones": [[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]]}
    scene = room((photo(1), 160, 140), (photo(2), 480, 140))

    def picture_at(time_s):
        return np.roll(scene, round(10 * min(time_s, 2)), axis=1)

    main = write(tmp_path / "main.mp4", picture_at, 40)
    with driven(main, write(tmp_path / "sub.mp4", picture_at, 40, **SUB)) as run:
        run.until(lambda: len(run.story) == 2 and run.streams.skimmer.is_resting)
        run.camera.rezone(Camera(**dict(run.streams.camera) | right))
        run.until(lambda: len(run.story) > 2 and run.streams.skimmer.is_resting)
        assert run.story[2:] == ["departed 2"] and run.streams.main.rounds == 0
        assert run.states[run.states.index(True) :] == [True]
