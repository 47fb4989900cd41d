"""`Feed`, beside `replay` of the same frames."""

import math
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest
import zmq
from PIL import Image

from canthus.app.synthetic.camera import BACKDROP
from canthus.gallery import Gallery
from canthus.gallery.media.video_kinds import FOLDER_FRAME_RATE
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import MatcherName, Options
from canthus.stream import Feed, Scope, replay

RGD = Options(MatcherName.RGD)


@pytest.fixture(scope="module")
def video(cast):
    return cast.video(1, 9)


@pytest.fixture(scope="module")
def frames(video):
    with av.open(video) as container:
        return [(frame, frame.time) for frame in container.decode(video=0)]


@pytest.fixture(scope="module")
def arrays(frames):
    return [(frame.to_ndarray(format="rgb24"), time_s) for frame, time_s in frames]


def fed(gallery, frames, **how):
    with Feed(gallery, RGD, **how) as feed:
        return [event for frame in frames for event in feed.push(*frame)] + feed.close()


def comparable(events):
    tracks = list(dict.fromkeys(event.track for event in events))
    return [
        event.model_dump(exclude={"id", "camera", "time"}) | {"track": tracks.index(event.track)}
        for event in events
    ]


def story(events):
    return [(event.type, event.person and event.person.name) for event in events]


def test_it_gives_the_events_of_replay(enrolled, video, frames, arrays, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number, (rgb, _) in enumerate(arrays):
        Image.fromarray(rgb).save(folder / f"{number}.bmp")
    replayed = list(replay([video, folder], enrolled, RGD, jobs=1))
    of_video = [event for event in replayed if event.camera == replayed[0].camera]
    of_folder = [
        event.model_copy(update={"seq": event.seq - len(of_video)})
        for event in replayed[len(of_video) :]
    ]
    assert ("identified", "Synthetic 1") in story(of_video) and of_folder

    def through_one_buffer():
        bgr = np.empty_like(arrays[0][0])
        for number, (rgb, _) in enumerate(arrays):
            bgr[:] = rgb[..., ::-1]
            yield bgr[..., ::-1], number / FOLDER_FRAME_RATE

    assert comparable(fed(enrolled, frames)) == comparable(of_video)
    assert comparable(fed(enrolled, through_one_buffer())) == comparable(of_folder)
    assert story(fed(enrolled, arrays)) == story(of_video)


def test_it_needs_no_socket_or_process_and_keeps_no_journal(enrolled, arrays, monkeypatch):
    for module, name in ((socket, "socket"), (zmq.Context, "socket"), (subprocess, "Popen")):
        monkeypatch.setattr(module, name, None)
    start = datetime(2027, 1, 4, tzinfo=UTC)
    with Feed(enrolled, RGD, camera="door") as feed:
        for rgb, time_s in arrays:
            if events := feed.push(rgb, time_s, start + timedelta(seconds=time_s)):
                break
    (named,), (departed,) = events, feed.close()
    assert (named.camera, named.seq, departed.seq, departed.track) == ("door", 1, 2, named.track)
    assert (named.time - start).total_seconds() == pytest.approx(named.media_time, abs=1e-3)
    assert feed.close() == []
    with pytest.raises(CanthusError, match="closed"):
        feed.push(rgb, 99)
    assert not (enrolled / "journal.sqlite").exists()


def test_it_follows_the_gallery(cast, tmp_path):
    picture, clock = Image.open(cast.photo(1, 15)), iter(np.arange(0, 99, 0.1))
    with Gallery(tmp_path, RGD) as gallery, Feed(gallery, RGD) as feed:

        def watch():
            return [event for _ in range(30) for event in feed.push(picture, next(clock))]

        assert feed.push(Image.new("RGB", picture.size, BACKDROP), next(clock)) == []
        assert story(watch()) == [("unknown", None)]
        gallery.enroll("Ann", cast.photo(1))
        assert story(watch()) == [("identified", "Ann")]
        gallery.forget("Ann")
        assert story(feed.close()) == [("departed", None)]
        picture.close()


def test_a_scope_holds(enrolled, arrays):
    everywhere = ((0, 0), (1, 0), (1, 1), (0, 1))
    assert fed(enrolled, arrays, scope=Scope(ignore_zones=[everywhere])) == []
    expected = fed(enrolled, arrays[:40])
    sideways = [(np.rot90(rgb), time_s) for rgb, time_s in arrays[:40]]
    assert comparable(fed(enrolled, sideways, scope=Scope(rotate=90))) == comparable(expected)
    squeezed = [(av.VideoFrame.from_ndarray(rgb[::2].copy()), time_s) for rgb, time_s in sideways]
    named = fed(enrolled, squeezed, scope=Scope(rotate=90, aspect="9:16"))[0]
    assert named.person == expected[0].person


def test_bad_frames_and_times_are_refused_and_change_nothing(enrolled, arrays):
    expected, events = fed(enrolled, arrays[:40]), []
    with Feed(enrolled, RGD) as feed:
        for rgb, time_s in arrays[:40]:
            events += feed.push(rgb, time_s)
            for *arguments, cause in (
                (None, 99, "frame: it is None"),
                (b"jpeg", 99, "frame: it is a bytes"),
                (rgb / 255, 99, "float64"),
                (rgb.transpose(2, 0, 1), 99, "shape"),
                (rgb[:0], 99, "shape"),
                (np.broadcast_to(rgb[:1, :1], (9000, 9000, 3)), 99, "megapixels"),
                (rgb, time_s, "not after"),
                (rgb, time_s - 1, "not after"),
                (rgb, math.nan, "out of range"),
                (rgb, 1.8e18, "out of range"),
                (rgb, None, "time_s: it is a NoneType"),
                (rgb, 99, datetime.fromisoformat("2027-01-04"), "time zone"),
            ):
                with pytest.raises(InputError, match=cause):
                    feed.push(*arguments)
    assert expected and comparable(events + feed.close()) == comparable(expected)
    with pytest.raises(InputError, match="cannot be a name"):
        Feed(enrolled, camera="")


def test_frames_may_have_any_size_and_the_clock_any_start(enrolled, arrays):
    odd = [np.zeros(shape, np.uint8) for shape in ((1, 1, 3), (3, 501), (77, 2, 4))]
    pictures = [(rgb, number - 9) for number, rgb in enumerate(odd)]
    pictures += [(rgb[1:, 1:], 1.8e9 + time_s) for rgb, time_s in arrays[:50]]
    assert story(fed(enrolled, pictures))[0] == ("identified", "Synthetic 1")
