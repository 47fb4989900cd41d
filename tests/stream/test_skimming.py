"""`replay --skim` gives a full replay's visits from a part of its frames."""

import cv2
import pytest
from quiet_support import story, visits, write
from service_support import finished

from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.media.video import Recording
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.models.options import Options
from canthus.stream import replay
from canthus.stream.capture.replayed_piece import ReplayedPiece
from canthus.stream.classifier import Classifier
from canthus.stream.held_models import HeldModels
from canthus.stream.messages import Status
from canthus.stream.processes.control import Piece
from canthus.stream.watcher import Watcher

SCENE = visits((1, 12.5, 16.6), (2, 27.3, 50), (3, 58.2, 60))
"""A passer-by, someone who sits still, and a visit after the last key frame."""
STORY = [f"{kind} {n}" for n in (1, 2, 3) for kind in ("identified", "departed")]


@pytest.fixture
def watch(enrolled, weights, monkeypatch):
    """A piece's events, its frame count, and how many of its packets were decoded."""
    decode, decoded = Recording.decode, []
    monkeypatch.setattr(Recording, "decode", lambda *args: decoded.append(args[1]) or decode(*args))

    def run(path, skim):
        decoded.clear()
        events, reply, classifier = [], None, Classifier(recognizer)
        piece = ReplayedPiece(Piece(number=0, path=path, camera="hall", skim=skim))
        work = piece.watch(recognizer.describer, HeldModels())
        while not isinstance(request := work.send(reply), Status):
            reply, fresh = classifier.handle("hall", request) if request else (None, [])
            events += fresh
        assert request.note.failure is None
        return events, request.note.frames, len(list(filter(None, decoded)))

    with Store(enrolled) as store:
        recognizer = Recognizer(store, Describer.load(Options()), Options())
        yield run


@pytest.mark.parametrize(
    ("name", "options", "most_decoded"),
    [
        ("plain.mp4", {}, 0.5),
        ("b-frames.mkv", {"bf": 3, "preset": "superfast"}, 0.5),
        ("h265.ts", {"codec": "libx265"}, 0.5),
        ("all-key-frames.avi", {"g": 1}, 0.5),
        ("far-apart.mp4", {"g": 100}, 1.0),
    ],
)
def test_skimming_finds_the_same_visits_at_the_same_times(
    watch, tmp_path, name, options, most_decoded
):
    path = write(tmp_path / name, SCENE, 60, **options)
    (full, frames, _), (skimmed, counted, decoded) = watch(path, False), watch(path, True)
    assert story(skimmed) == story(full) == STORY
    for ours, theirs in zip(skimmed, full, strict=True):
        assert ours.media_time == pytest.approx(theirs.media_time, abs=0.45)
    assert counted == frames == 600 and decoded <= most_decoded * frames


def test_a_skimmed_file_is_cut_into_pieces_like_any_other(enrolled, tmp_path):
    scene = visits((1, 30.5, 34), (2, 46, 62), (3, 80.5, 84))  # the cut falls in the second
    path = write(tmp_path / "day.mp4", scene, 104, fps=5)
    run = replay(path, enrolled, skim=True, jobs=2)
    assert story(run) == STORY and (run.summary.pieces, run.summary.frames) == (2, 520)


def test_the_command_skims_and_a_cut_off_file_is_still_told_of(enrolled, tmp_path):
    path = write(tmp_path / "day.ts", visits((1, 8.5, 12)), 20)
    events = finished("replay", "--skim", path, "--gallery", enrolled).events
    assert [event["type"] for event in events] == ["identified", "departed"]
    whole = write(tmp_path / "day.mkv", visits((1, 8.5, 12)), 20).read_bytes()
    (tmp_path / "day.mkv").write_bytes(whole[:700])
    with pytest.raises(InputError, match=r"day\.mkv"):
        list(replay(tmp_path / "day.mkv", enrolled, skim=True))


def test_at_a_variable_bit_rate_a_visit_between_two_key_frames_is_found(watch, tmp_path):
    events, frames, decoded = watch(write(tmp_path / "day.mp4", visits((1, 20.4, 21.4)), 40), True)
    assert story(events) == STORY[:2] and decoded < frames / 2


def test_in_a_real_clip_every_frame_in_which_someone_walks_is_shown(watch, shared, monkeypatch):
    """People come to a table one by one and stand there, with their backs to the camera.

    Walking changes over 1% of the picture. A hand that keeps turning pages changes half as much,
    and is passed over like any restless part.
    """
    path = shared / "data/video/intel/unlabelled/one-by-one-person-detection.mp4"
    walking, before = set(), None
    with Recording(path) as recording:
        for frame in recording.frames():
            if before is not None and (cv2.absdiff(frame.grey, before) > 30).mean() > 0.01:
                walking.add(frame.time_s)
            before = frame.grey
    shown, see = set(), Watcher.see
    monkeypatch.setattr(Watcher, "see", lambda *args: shown.add(args[1].time_s) or see(*args))
    events, frames, _ = watch(path, skim=True)
    assert len(walking) > 100 and walking <= shown
    assert len(shown) < frames and not events
