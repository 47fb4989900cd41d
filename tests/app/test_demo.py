"""`canthus demo`, the annotated video, and real scans that are filmed as the demo's heads are."""

import json
import signal
import urllib.request
from fractions import Fraction

import numpy as np
import pytest
import trimesh
from camera_support import free_port
from service_support import Running, finished, names

from canthus.app.synthetic.camera import Light, Pose, Shot
from canthus.app.synthetic.film import Walk, film
from canthus.app.synthetic.heads import head
from canthus.app.synthetic.mesh import Mesh
from canthus.gallery import Gallery
from canthus.gallery.media.video import Recording
from canthus.models.errors import InputError
from canthus.models.options import MatcherName, Options
from canthus.stream import replay
from canthus.stream.capture import annotation
from canthus.stream.capture.encoding import Encoder
from canthus.stream.overlay import Overlay

RESIDENTS = ["Synthetic 1", "Synthetic 2", "Synthetic 3"]


def pictures(video):
    with Recording(video) as recording:
        return {
            round(frame.time_s, 3): frame.rgb(0, 0, *frame.grey.shape[::-1])
            for frame in recording.frames()
        }


def pixels_of(colour, picture):
    return int((np.abs(picture.astype(int) - colour).max(axis=2) < 30).sum())


def test_the_demo_names_three_people_and_not_the_stranger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    demo = finished("demo")
    assert demo.status == 0, demo.notes
    verdicts = [event for event in demo.events if event["type"] != "departed"]
    assert [e["type"] for e in verdicts] == ["identified", "identified", "unknown", "identified"]
    assert names(demo.events) == RESIDENTS
    assert {event["matcher"] for event in verdicts} == {"rgd"}
    assert "synthetic" in demo.notes[0]
    assert any("canthus enroll" in note for note in demo.notes[-3:])
    assert [path.name for path in tmp_path.iterdir()] == ["canthus-demo.mp4"]

    frames = pictures(tmp_path / "canthus-demo.mp4")
    assert pixels_of(annotation.NAMED, frames[0]) == 0
    for event in verdicts:
        colour = annotation.NAMED if event["person"] else annotation.UNKNOWN
        after = (frame for time_s, frame in frames.items() if time_s > event["media_time"] + 0.7)
        assert pixels_of(colour, next(after)) > 500


def test_the_demo_serves_the_console():
    address, key = f"127.0.0.1:{free_port()}", "a key that is long enough"
    with Running("demo", "--http", address, env={"CANTHUS_API_KEY": key}) as demo:
        assert demo.expect("identified")["person"]["name"] in RESIDENTS
        demo.expect_note(address)
        request = urllib.request.Request(
            f"http://{address}/api/v1/people", None, {"x-api-key": key}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            listed = json.dumps(json.load(reply))
        assert all(name in listed for name in RESIDENTS)
        assert demo.finish(signal.SIGINT) == 0
        assert not demo.survivors()


# Only the camera is told where the eyes are, and the scale. Enrolment gets the file alone.
REAL_SCANS = {
    "James": ("menpo-james/james.obj", (-13, 10, 3), 1.0, Pose(yaw=-6)),
    "Lee": ("lee-perry-smith/head.obj", (-0.09, 1.7, 2.0), 50.0, Pose()),
}


def filmable(path, eyes, scale, to_front):
    scan = trimesh.load_mesh(path, process=False)
    texture = scan.visual.material.image.convert("RGB").resize((1024, 1024))
    vertices = (scan.vertices - eyes) * scale @ to_front.rotation.T
    return Mesh(vertices, np.asarray(scan.faces), scan.visual.uv, np.asarray(texture))


def test_real_scans_are_recognised_turned_and_under_other_light(shared, tmp_path):
    options, visits = Options(MatcherName.RGD), []
    with Gallery(tmp_path / "gallery", options) as gallery:
        for name, (file, *placing) in REAL_SCANS.items():
            path = shared / "data/scans" / file
            assert [verdict.status for verdict in gallery.enroll(name, path)] == ["added"]
            visits += [(name, filmable(path, *placing), side) for side in (-1, 1)]
    visits.append(("stranger", head(9), 1))
    walks = []  # far enough apart that each is a visit of its own
    for index, (name, mesh, side) in enumerate(visits):
        pose, light = Pose(yaw=15 * side), Light(-40 * side, 30, ambient=0.5, gain=0.9)
        ends = (Shot((x, 95), size, pose, light) for x, size in ((150, 36), (170, 44)))
        walks.append(Walk(name, mesh, 1 + 8 * index, 1.5, *ends))
    video = film(tmp_path / "hall.mp4", walks, (320, 240), fps=10)
    events = list(replay(video, tmp_path / "gallery", options, jobs=1))
    named = [
        (e.person.name, int((e.media_time - 1) // 8)) for e in events if e.type == "identified"
    ]
    assert named == [("James", 0), ("James", 1), ("Lee", 2), ("Lee", 3)]


def test_a_track_is_drawn_with_its_box_rays_corners_and_name():
    blank = np.zeros((300, 400, 3), np.uint8)
    rays = np.linspace((200, 170), (200, 220), 10)[None]
    corners = np.array([[180.0, 140], [220, 140]])
    drawn = annotation.draw(
        blank, [Overlay("t", (140, 90, 120, 150), corners, rays, "Zoë", "named")]
    )
    assert not blank.any()
    assert tuple(drawn[200, 140]) == tuple(drawn[240, 200]) == annotation.NAMED
    assert tuple(drawn[140, 180]) == tuple(drawn[140, 220]) == annotation.ENDOCANTHION
    assert drawn[200, 200, 2] > 80
    assert pixels_of((255, 255, 255), drawn[60:88, 140:190]) > 20


@pytest.mark.parametrize("label", ["李明", "a\nb", "x" * 200, None])
@pytest.mark.parametrize("box", [(-50, -50, 80, 80), (90, 90, 80, 80), (500, 500, 10, 10)])
def test_a_track_may_leave_the_picture_whatever_its_name(box, label):
    points = np.array([box[:2], box[:2]], float)
    overlay = Overlay("t", box, points, points[None], label, "unknown")
    drawn = annotation.draw(np.zeros((100, 100, 3), np.uint8), [overlay])
    assert drawn.any() == (label is not None or box[0] < 100)


def test_a_video_keeps_uneven_times_and_takes_odd_sizes(tmp_path):
    with Encoder(tmp_path / "cam1:2.mp4") as encoder:
        for time_s, shape in ((0, (75, 101, 3)), (0.04, (75, 101, 3)), (1.5, (40, 40, 3))):
            encoder.write(np.full(shape, (200, 40, 90), np.uint8), time_s)
    frames = pictures(tmp_path / "cam1:2.mp4")
    assert list(frames) == [0, 0.04, 1.5]
    assert [pixels_of((200, 40, 90), picture) for picture in frames.values()] == [74 * 100] * 3


@pytest.mark.parametrize(
    ("name", "cause"), [("out.txt", "not a video's name"), ("no/out.mp4", "no such file")]
)
def test_a_video_that_cannot_be_written_is_refused_at_once(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        Encoder(tmp_path / name, Fraction(1, 10))
    assert not any(tmp_path.iterdir())
