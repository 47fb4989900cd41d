"""Replay through its real processes and bus."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import av
import jsonschema
import psutil
import pytest
from camera_support import free_port, wait_until
from service_support import CANTHUS, Running, finished, names, repeated

from canthus.gallery import Gallery
from canthus.models.errors import InputError
from canthus.stream import Scope, replay
from canthus.stream.events import Event


@pytest.fixture(scope="module")
def video(cast):
    return cast.video(1, 9)


@pytest.fixture(scope="module")
def long_video(video, tmp_path_factory):
    return repeated(video, 200, tmp_path_factory.mktemp("long") / "long.mp4")


def without_ids(events):
    tracks = list(dict.fromkeys(event.track for event in events))
    return [e.model_copy(update={"id": "", "track": tracks.index(e.track)}) for e in events]


def test_bad_files_get_a_line_each_and_the_good_are_still_done(enrolled, video, tmp_path, checkout):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "junk.mp4").write_bytes(random.Random(0).randbytes(5000))
    odd = tmp_path / os.fsdecode(b"cam1:\xff.mp4")
    odd.write_bytes(video.read_bytes())
    bad = [tmp_path / name for name in ("missing.mp4", "empty.mp4", "junk.mp4")]
    run = finished("replay", bad[0], odd, *bad[1:], "--gallery", enrolled, "--matcher", "rgd")

    assert run.status == 1
    assert [note.split(": ")[1] for note in run.notes] == list(map(str, bad))
    assert names(run.events) == ["Synthetic 1"]
    assert [event["seq"] for event in run.events] == list(range(1, len(run.events) + 1))
    assert {event["camera"] for event in run.events} == {"cam1:?.mp4"}
    assert not (enrolled / "journal.sqlite").exists()
    schema = json.loads((checkout / "docs/event.schema.json").read_text())
    for event in run.events:
        jsonschema.validate(event, schema)


def test_the_published_schema_is_the_events_own(checkout):
    published = json.loads((checkout / "docs/event.schema.json").read_text())
    assert published.pop("$schema").startswith("https://json-schema.org/draft/2020-12")
    assert published == Event.model_json_schema(mode="serialization")


def test_the_events_are_the_same_however_late_the_bus_answers(enrolled, video, tmp_path):
    calm = replay(video, enrolled)
    expected = without_ids(list(calm))
    assert [event.person.name for event in expected if event.type == "identified"] == [
        "Synthetic 1"
    ]
    summary = calm.summary
    assert (summary.frames, summary.matcher) == (av.open(video).streams.video[0].frames, "rgd")
    assert summary.cpu_s > 0 and summary.first_frame_s > 0
    assert set(summary.peak_mb) == {"classifier", "worker 1", "parent"}

    done, stalls, rng = threading.Event(), [], random.Random(0)

    def stall_the_classifier():
        mine = psutil.Process().children()
        (classifier,) = [child for child in mine if child.cmdline()[-1] == "classifier"]
        with suppress(psutil.NoSuchProcess):
            while not done.wait(rng.uniform(0, 0.01)):
                classifier.suspend()
                time.sleep(rng.uniform(0, 0.1))
                classifier.resume()
                stalls.append(True)

    staller = threading.Thread(target=stall_the_classifier)
    events = []
    delayed = replay(
        [tmp_path / "missing.mp4", video],
        enrolled,
        on_progress=lambda _: staller.ident or staller.start(),
    )
    with pytest.raises(InputError, match=r"missing\.mp4"):  # only after the good file is done
        events.extend(delayed)
    done.set()
    staller.join()
    assert len(stalls) >= 3
    assert without_ids(events) == expected


def test_the_library_needs_no_main_guard_and_says_why_it_found_nothing(
    enrolled, blank_video, tmp_path
):
    script = tmp_path / "script.py"
    script.write_text(
        "import asyncio, sys\n"
        "from canthus.stream import replay\n"
        "print('1')\n"
        "async def as_in_a_notebook():\n"
        "    print(list(replay(sys.argv[1], sys.argv[2])))\n"
        "asyncio.run(as_in_a_notebook())\n"
    )
    run = finished(script, blank_video, enrolled, program=[sys.executable])
    assert (run.status, run.events) == (0, [1, []])
    assert len(run.notes) == 2 and "using the rgd matcher" in run.notes[0]
    assert run.notes[1] == "no face was found in 50 frames"


def test_publishing_waits_for_a_subscriber_and_annotation_keeps_every_frame(
    enrolled, video, tmp_path
):
    endpoint, out = f"tcp://127.0.0.1:{free_port()}", tmp_path / "out.mp4"
    with Running(
        "replay", video, "--gallery", enrolled, "--publish", endpoint, "--annotate", out
    ) as run:
        run.expect_note("waiting for a subscriber")
        time.sleep(0.5)
        assert not run.children()
        subscriber = finished("subscribe", endpoint)
        assert (run.finish(), subscriber.status) == (0, 0)
    assert names(subscriber.events) == ["Synthetic 1"]
    assert subscriber.events == run.events
    with av.open(out) as marked, av.open(video) as plain:
        assert sum(1 for _ in marked.decode(video=0)) == plain.streams.video[0].frames


def test_a_cameras_zones_and_smallest_face_apply_to_its_recordings(
    enrolled, standing_video, tmp_path
):
    config = tmp_path / "canthus.toml"
    config.write_text(
        f'gallery = "{enrolled}"\n[[cameras]]\nname = "door"\naddress = "rtsp://door.example"\n'
        "ignore_zones = [[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]]  # where the stranger stands"
    )
    run = finished("replay", standing_video, "--config", config, "--camera", "door")
    assert [event["type"] for event in run.events] == ["identified", "departed"]
    assert names(run.events) == ["Synthetic 1"]
    (note,) = finished("replay", standing_video, "--config", config, "--camera", "gate").notes
    assert "gate: no camera has this name; choose from door" in note
    events = replay(standing_video, enrolled, scope=Scope(min_face_px=56))
    assert [(event.type, event.reason) for event in events] == [("departed", "too_small")] * 2


def test_the_video_is_not_overwritten_by_its_annotation(enrolled, video):
    with pytest.raises(InputError, match="this is the video itself"):
        list(replay(video, enrolled, annotate=video))


@pytest.mark.parametrize("how", ["ctrl-c", "ctrl-c while starting", "kill"])
def test_no_process_or_socket_outlives_a_replay(enrolled, long_video, tmp_path_factory, how):
    scratch = tmp_path_factory.mktemp("t")
    arguments = ("replay", long_video, "--gallery", enrolled, "--matcher", "rgd", "--jobs", 1)
    with Running(*arguments, env={"TMPDIR": str(scratch)}) as run:
        run.child("worker 1")
        if how != "ctrl-c while starting":
            run.expect("identified")
        assert run.finish(signal.SIGKILL if how == "kill" else signal.SIGINT) != 0
        wait_until(lambda: not run.survivors(), 10)
    assert run.notes == []
    assert list(scratch.iterdir()) == []


def test_a_closed_pipe_ends_a_replay_quietly(enrolled, long_video):
    arguments = ["replay", long_video, "--gallery", enrolled, "--matcher", "rgd", "--jobs", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*CANTHUS, *arguments], **pipes) as run:
        run.stdout.readline()
        children = psutil.Process(run.pid).children()
        run.stdout.close()
        assert run.stderr.read() == b""
    assert len(children) == 2 and not any(child.is_running() for child in children)


def test_a_file_that_crashes_its_worker_does_not_stop_the_next(enrolled, long_video, video):
    arguments = ("--gallery", enrolled, "--matcher", "rgd", "--jobs", 1)
    with Running(
        "replay", repeated(video, 80, long_video.with_name("a.mp4")), video, *arguments
    ) as run:
        run.expect("identified")
        run.child("worker 1").kill()
        assert run.finish() == 1
    (note,) = run.notes
    assert re.search(r"a\.mp4: its worker was killed", note)
    assert names([event for event in run.events if event["camera"] == video.name]) == [
        "Synthetic 1"
    ]


def test_nobody_is_named_once_they_have_been_forgotten(enrolled, video):
    """The second file's piece is done, or under way, by the time the first event is taken."""
    second = shutil.copy(video, enrolled / "again.mp4")
    with replay([video, second], enrolled, jobs=2) as run, Gallery(enrolled) as gallery:
        events = iter(run)
        gallery.forget(next(event for event in events if event.person).person.id)
        rest = list(events)
    assert len(rest) > 2 and not any(event.person for event in rest)
