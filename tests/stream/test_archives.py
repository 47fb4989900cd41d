"""Folders of videos and long videos, spread over processes or a Dask cluster."""

import shutil
import signal
import sys
from contextlib import ExitStack

import av
import pytest
from camera_support import free_port, wait_until
from service_support import Running, finished, names, repeated

from canthus.gallery.store.store import Store
from canthus.models.options import Options
from canthus.stream import Scope, replay
from canthus.stream.archive import pieces
from canthus.stream.archive.checkpoints import Checkpoints
from canthus.stream.archive.footage import Footage, find_recordings, open_footage
from canthus.stream.archive.pieces import OVERLAP_S, plan
from canthus.stream.processes.control import Finished, Piece


@pytest.fixture(scope="module")
def archive(cast, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "day 10").mkdir()
    for name in ("day 2.mp4", "day 10/a.MP4", "day 10/b.mp4"):
        shutil.copy(cast.video(1, 9), folder / name)
    for name in ("day 3.mp4", "._day 2.mp4", "notes.txt"):
        (folder / name).write_text("not a video")
    return folder


def find_footage(sources, refuse):
    return open_footage(find_recordings(sources, refuse), refuse)


CAMERAS = ["day 2.mp4", "day 10/a.MP4", "day 10/b.mp4"]


def test_an_archive_is_listed_in_natural_order_without_its_litter(archive):
    refused = []
    footage = find_footage([archive, archive / "day 2.mp4"], refused.append)
    assert [item.name for item in footage] == CAMERAS
    assert [error.source for error in refused] == [str(archive / "day 3.mp4")]


@pytest.mark.parametrize(
    ("lengths_s", "jobs", "counts"),
    [
        ([260], 1, [1]),
        ([260], 2, [2]),
        ([60], 8, [1]),
        ([260, 240], 2, [1, 1]),
        ([260, 260, 260, 260], 2, [1, 1, 1, 1]),
        ([1800], 1, [3]),
        ([1800, 20], 2, [4, 1]),
    ],
)
def test_files_are_cut_at_key_frames_and_only_when_it_helps(
    blank_video, tmp_path, lengths_s, jobs, counts
):
    footage = [
        Footage(repeated(blank_video, length // 2, tmp_path / f"{n}.mp4"), str(n), length, True)
        for n, length in enumerate(lengths_s)
    ]
    planned = plan(footage, jobs, split=True)
    for item, count in zip(footage, counts, strict=True):
        own = [piece for piece in planned if piece.camera == item.name]
        with av.open(item.path) as video:
            keys = {round(float(p.pts * p.time_base), 3) for p in video.demux() if p.is_keyframe}
        assert len(own) == count
        assert {round(piece.start_s, 3) for piece in own} <= keys
        assert [p.end_s for p in own] == [*(p.start_s for p in own[1:]), float("inf")]


def test_a_split_video_gives_the_visits_of_one_pass(cast, enrolled, tmp_path, monkeypatch):
    video = repeated(cast.video(1, 9, seconds=3.0), 4, tmp_path / "long.mp4")
    whole = list(replay(video, enrolled, jobs=1))
    monkeypatch.setattr(pieces, "SHORTEST_PIECE_S", 10)
    monkeypatch.setattr(pieces, "LONGEST_PIECE_S", 15)
    run = replay(video, enrolled, jobs=2)
    split = list(run)

    def visits(events):
        return [
            (event.person, event.media_time - event.duration, event.media_time)
            for event in events
            if event.type == "departed"
        ]

    seams = [p.end_s + OVERLAP_S for p in plan(find_footage([video], print), 2, split=True)]
    assert any(start < seam < end for seam in seams for _, start, end in visits(whole))
    assert run.summary.frames == av.open(video).streams.video[0].frames
    assert [event.seq for event in split] == list(range(1, len(split) + 1))
    named = [[e.person.name for e in run if e.type == "identified"] for run in (whole, split)]
    assert named == [["Synthetic 1"] * 4] * 2
    for (person, *span), (expected, *true_span) in zip(visits(split), visits(whole), strict=True):
        assert (person, span) == (expected, pytest.approx(true_span, abs=0.7))


def test_an_interrupted_run_resumes(archive, enrolled, tmp_path):
    kept = tmp_path / "checkpoint"
    arguments = ("replay", archive, "--gallery", enrolled, "--checkpoint", kept, "--jobs", 1)
    with Running(*arguments) as first:
        first.until(lambda: list(kept.glob("*.json")))
        first.finish(signal.SIGKILL)
    done = len(list(kept.glob("*.json")))
    second = finished(*arguments)

    assert f"{done} of 3 pieces were already done" in second.notes
    assert second.status == 1 and sum("day 3.mp4" in note for note in second.notes) == 1
    assert second.events[0] == first.events[0]
    assert [e["camera"] for e in second.events if e["type"] == "identified"] == CAMERAS
    assert names(second.events) == ["Synthetic 1"] * 3
    assert not any("Synthetic" in path.read_text() for path in kept.iterdir())


@pytest.mark.parametrize("change", [None, "frame", "embedder", "zones"])
def test_a_checkpoint_is_used_only_while_nothing_that_it_rests_on_changes(
    weights, enrolled, tmp_path, monkeypatch, change
):
    frame, embedder = tmp_path / "frames/1.png", tmp_path / "own.onnx"
    frame.parent.mkdir()
    frame.write_bytes(b"one picture")
    embedder.write_bytes(b"one network")
    monkeypatch.setenv("CANTHUS_EMBEDDER", str(embedder))
    piece, items = Piece(number=0, path=frame.parent, camera="frames"), [Finished(frames=1)]
    with Store(enrolled) as store:
        list(Checkpoints(tmp_path / "kept", store, Options()).saving([piece], [(0, items[0])]))
        if change == "zones":
            piece = piece.model_copy(update={"scope": Scope(min_face_px=30)})
        elif change:
            {"frame": frame, "embedder": embedder}[change].write_bytes(b"another one, in its place")
        kept = Checkpoints(tmp_path / "kept", store, Options()).load(piece)
    assert kept == (None if change else items)


def test_a_dask_cluster_finishes_although_a_worker_is_killed(archive, enrolled, tmp_path):
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(Running("scheduler", "--port", port, *local, program=dask))
        settings = ("--nthreads", 1, "--no-nanny", "--local-directory", tmp_path, *local)
        workers = [
            stack.enter_context(Running("worker", address, *settings, program=dask))
            for _ in range(2)
        ]
        for worker in workers:
            worker.expect_note("Registered to")
        run = stack.enter_context(
            Running("replay", archive, "--gallery", enrolled, "--dask", address)
        )
        workers[0].child("worker 1")
        workers[0].finish(signal.SIGKILL)
        wait_until(lambda: not workers[0].survivors(), 10)
        assert run.finish() == 1
    assert [e["camera"] for e in run.events if e["type"] == "identified"] == CAMERAS
    assert names(run.events) == ["Synthetic 1"] * 3
    assert sum("day 3.mp4" in note for note in run.notes) == 1
