"""A depth camera's pictures: read, identified, enrolled and replayed."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from scan_support import LENS, room, write_camera, write_depth
from service_support import assert_story_is_straight, finished

from canthus.gallery import Gallery
from canthus.gallery.describe.scans import scanned_faces
from canthus.gallery.media.depth_frames import (
    DepthRecording,
    colour_pictures,
    depth_pictures,
    is_depth_picture,
    read_camera,
    read_depth_picture,
)
from canthus.gallery.media.mesh_files import read_mesh
from canthus.gallery.media.photos import read_photo
from canthus.models.errors import InputError, Reason
from canthus.models.shape.depth_camera import DepthFrame
from canthus.models.shape.scan_alignment import head_mesh
from canthus.stream import Scope
from canthus.stream.classifier import Classifier
from canthus.stream.messages import REQUESTS, Moment, TellLook, settle
from canthus.stream.sensors.depth import DepthPicture, DepthSensor
from canthus.stream.watcher import Watcher

WALL = np.full((240, 320), 900)
NUMBERS = "380,380,159.5,119.5"


def visitor(kit, number, yaw_deg=0, shift_mm=(0, 0, 0)):
    head = kit.pulling(kit.head(number), "rest", np.random.default_rng(number))
    return head, head.vertices[kit.fiducials[0]], yaw_deg, shift_mm


@pytest.mark.parametrize(
    "fields",
    [
        {"fx": 380, "fy": 381, "cx": 160, "cy": 120},
        {"fx": "380", "fy": 381, "ppx": 160, "ppy": 120, "model": "Brown Conrady"},
        {"intrinsic_matrix": [380, 0, 0, 0, 381, 0, 160, 120, 1]},
        {"K": [[380, 0, 160], [0, 381, 120], [0, 0, 1]]},
    ],
    ids=["ours", "RealSense", "Open3D", "ROS"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_intrinsics_as_libraries_write_them(tmp_path, fields, encoding):
    (tmp_path / "intrinsics.json").write_text(json.dumps(fields), encoding)
    assert read_camera(tmp_path / "1.png").lens_px == (380, 381, 160, 120)


@pytest.mark.parametrize("scale", [5000, 0.0002])
def test_the_depth_scale_and_the_picture_size_are_followed(tmp_path, scale):
    write_camera(tmp_path, depth_scale=scale, width=320, height=240)
    frame = read_depth_picture(write_depth(WALL[::2, ::2] * 5, tmp_path / "1.png"))
    assert frame.depth_mm[0, 0] == pytest.approx(900)
    assert vars(frame.intrinsics) == {"fx": 190, "fy": 190, "cx": 79.5, "cy": 59.5}


@pytest.mark.parametrize(
    ("intrinsics", "cause"),
    [
        (None, "needs its camera's intrinsics"),
        ("380,380,160", "not a camera's intrinsics"),
        ("380,-380,160,120", "not a camera's intrinsics"),
        ("900,900,640,360", "do not suit 320x240"),
        ("absent.json", "no such file"),
        (b'{"fx": 380,}', "line 1 is not JSON"),
        (b"[380, 380, 160, 120]", "does not hold"),
        (b'{"fx": 380, "fy": 380, "cx": 160, "cy": 120, "depth_scale": 0}', "does not hold"),
        (b'{"fx": NaN, "fy": 380, "cx": 160, "cy": 120}', "out of range"),
        (b'{"fx": 380, "fy": 380, "cx": 160, "cy": 120, "depthscale": 5000}', '"depthscale"'),
    ],
)
def test_wrong_intrinsics_are_refused_with_the_cause(tmp_path, intrinsics, cause):
    if isinstance(intrinsics, bytes):
        (tmp_path / "intrinsics.json").write_bytes(intrinsics)
        intrinsics = None
    with pytest.raises(InputError, match=cause):
        read_depth_picture(write_depth(WALL, tmp_path / "depth.png"), None, intrinsics)


def test_wrong_pictures_are_refused_with_the_cause(tmp_path):
    good = write_depth(WALL, tmp_path / "good.png")
    Image.new("L", (320, 240)).save(tmp_path / "8-bit.png")
    Image.new("RGB", (320, 180)).save(tmp_path / "wide.jpg")
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:100])
    write_depth(np.zeros((2100, 2100)), tmp_path / "huge.png")
    causes = {
        "8-bit": "must be a 16-bit",
        "cut": "damaged",
        "huge": "over 4,194,304",
        "no": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.png: .*{cause}"):
            read_depth_picture(tmp_path / f"{name}.png", None, NUMBERS)
    with pytest.raises(InputError, match="align depth and colour"):
        read_depth_picture(good, tmp_path / "wide.jpg", NUMBERS)


@pytest.mark.parametrize(
    ("depth", "colour"),
    [
        ("{}.png", "{}.jpg"),
        ("depth_{}.png", "color_{}.png"),
        ("frame-{}.depth.png", "frame-{}.color.jpg"),
        ("depth/{}.png", "rgb/{}.png"),
    ],
)
def test_folders_as_cameras_lay_them_out(tmp_path, depth, colour):
    write_camera(tmp_path, fps=30)
    (tmp_path / "rgb").mkdir()
    for number in (1, 2, 10):
        write_depth(WALL + number, tmp_path / depth.format(number))
        Image.new("RGB", (640, 480), (20 * number,) * 3).save(tmp_path / colour.format(number))
    recording = DepthRecording(tmp_path)
    frames = [recording.frame(index) for index in range(len(recording))]
    assert [frame.depth_mm[0, 0] for frame in frames] == [901, 902, 910]
    assert [frame.colour[239, 319, 0] for frame in frames] == [20, 40, 200]
    assert recording.fps == 30


def test_a_16_bit_photo_is_no_depth_picture(tmp_path):
    photo = write_depth(WALL, tmp_path / "portrait.png")
    assert not is_depth_picture(photo)
    assert depth_pictures(tmp_path) == []
    assert colour_pictures([photo]) == {}


@pytest.mark.parametrize("yaw_deg", [0, -45])
def test_a_depth_picture_is_identified_with_its_box(kit, crowd, tmp_path, yaw_deg):
    depth, _ = room(visitor(kit, 5, yaw_deg, (100, 0, 0)))
    (sighting,) = crowd.identify(write_depth(depth, tmp_path / "1.png"), intrinsics=NUMBERS)
    assert sighting.person.name == "head 5"
    nose_px = LENS.project(np.array([[100.0, 0, -600]]))[0]
    assert np.linalg.norm(sighting.points_px[2] - nose_px) < 6
    x, y, width, height = sighting.box
    assert x < nose_px[0] < x + width and y < nose_px[1] < y + height


def test_two_faces_are_found_in_a_noisy_cluttered_room(kit, crowd, tmp_path):
    visitors = visitor(kit, 5, 20, (-130, 0, 0)), visitor(kit, 6, -10, (140, 20, -60))
    depth, _ = room(*visitors, noise_mm=0.8)
    furniture, rng = np.zeros_like(depth), np.random.default_rng(0)
    for top, left, height, width in rng.integers(10, (220, 300, 80, 80), (30, 4)):
        furniture[top : top + height, left : left + width] = rng.uniform(0, 350)
    depth -= furniture * (depth > 1300)
    sightings = crowd.identify(write_depth(depth, tmp_path / "1.png"), intrinsics=NUMBERS)
    assert [sighting.person.name for sighting in sightings] == ["head 5", "head 6"]


def test_a_far_stranger_is_undecided_and_a_wall_has_no_face(kit, crowd, tmp_path):
    write_camera(tmp_path)
    far = write_depth(room(visitor(kit, 300, 0, (0, 0, -350)))[0], tmp_path / "far.png")
    (sighting,) = crowd.identify(far)
    assert (sighting.person, sighting.reason) == (None, Reason.TOO_SMALL)
    with pytest.raises(InputError, match="no face was found in the depth picture"):
        crowd.identify(write_depth(room()[0], tmp_path / "wall.png"))


def test_a_real_face_enrols_from_one_frame_and_is_known_in_another(shared, weights, tmp_path):
    scan = shared / "data/scans/menpo-james/james.obj"
    head = head_mesh(read_mesh(scan)[0], scanned_faces(scan)[0].to_face)
    write_camera(tmp_path)
    for name, yaw_deg in (("first", 0), ("second", 25)):
        depth, colour = room((head, np.zeros(3), yaw_deg, (0, 0, 100)), seed=yaw_deg)
        write_depth(depth, tmp_path / f"{name}.png")
        Image.fromarray(colour).save(tmp_path / f"{name}.jpg")
    with Gallery(tmp_path / "gallery") as gallery:
        assert [v.status for v in gallery.enroll("James", tmp_path / "first.png")] == ["added"]
        (sighting,) = gallery.identify(tmp_path / "second.png")
    assert sighting.person.name == "James"
    evidence = sighting.candidates[0].evidence
    assert (
        min(evidence[kind] for kind in ("shape", "polar_depth", "polar_colour", "appearance")) > 0
    )


def test_a_folder_replays_to_the_same_events_as_video_does(kit, crowd_folder, tmp_path):
    """One enrolled head, an empty room with a damaged frame, then a stranger."""
    folder, rooms = tmp_path / "door", []
    rooms += [[visitor(kit, 5, 6 * step - 20, (10 * step, 0, 0))] for step in range(5)]
    rooms += [[]] * 14 + [[visitor(kit, 300, 5 * step, (-10 * step, 0, 0))] for step in range(6)]
    write_camera(folder, fps=5)
    for number, visitors in enumerate(rooms):
        write_depth(room(*visitors, seed=number)[0], folder / f"depth/{number}.png")
    (folder / "depth/9.png").write_bytes((folder / "depth/9.png").read_bytes()[:200])
    run = finished("replay", folder, "--gallery", crowd_folder, "--annotate", tmp_path / "out.mp4")
    story = [(e["type"], e["person"] and e["person"]["name"]) for e in run.events]
    assert story == [
        *(("identified", "head 5"), ("departed", "head 5")),
        *(("unknown", None), ("departed", None)),
    ]
    assert_story_is_straight(run.events)
    assert {(event["camera"], event["matcher"]) for event in run.events} == {("door", "3d")}
    assert [run.events[0]["media_time"], run.events[1]["duration"]] == [0, 0.8]
    assert run.status == 1
    assert "9.png: the file is damaged" in run.notes[-1]
    assert (tmp_path / "out.mp4").stat().st_size > 1000


class Watching:
    """A depth watcher and a classifier, with the bus's encoding between them."""

    def __init__(self, gallery, scope=None):
        recognizer, self.events, self._time_s = gallery.recognizer(), [], 0.0
        self.recognizer, self.classifier = recognizer, Classifier(recognizer)
        self.watcher = Watcher(DepthSensor(recognizer.describer, scope))

    def ask(self, request):
        self.recognizer.refresh()
        reply, events = self.classifier.handle("door", REQUESTS.validate_json(request.encode()))
        self.events += events
        return reply

    def see(self, *visitors):
        self._time_s += 1
        depth, _ = room(*visitors, seed=int(self._time_s))
        settle(self.watcher.see(DepthPicture.of(DepthFrame(depth, LENS), self._time_s)), self.ask)

    @property
    def story(self):
        return [(event.type, event.person and event.person.name) for event in self.events]


def test_someone_who_takes_anothers_place_does_not_take_their_name(kit, crowd):
    camera = Watching(crowd)
    for number in (5, 5, 6):
        camera.see(visitor(kit, number))
    camera.events += camera.classifier.close_camera("door")
    kinds = ("identified", "departed")
    assert camera.story == [(kind, f"head {number}") for kind in kinds for number in (5, 6)]
    assert camera.events[2].media_time < camera.events[1].media_time


def test_depth_tells_a_face_from_its_picture_at_once(kit, crowd, cast):
    camera = Watching(crowd, Scope(require_live=True))
    depth, _ = room()
    colour = cv2.resize(read_photo(cast.photo(1)), depth.shape[::-1])
    printed = DepthFrame(np.full_like(depth, 600), LENS, colour)
    settle(camera.watcher.see(DepthPicture.of(printed, 0)), camera.ask)
    assert not camera.watcher.has_visits
    camera.see(visitor(kit, 5))
    assert [(event.type, event.live) for event in camera.events] == [("identified", True)]


def test_zones_apply_to_depth(kit, crowd):
    camera = Watching(crowd, Scope(ignore_zones=[[(0, 0), (0.5, 0), (0.5, 1), (0, 1)]]))
    camera.see(visitor(kit, 5, 0, (-130, 0, 0)), visitor(kit, 6, 0, (130, 0, 0)))
    assert camera.story == [("identified", "head 6")]


def test_someone_forgotten_during_their_visit_is_not_named_again(kit, crowd):
    camera = Watching(crowd)
    camera.see(visitor(kit, 5))
    crowd.forget("head 5")
    camera.see(visitor(kit, 5))
    settle(camera.watcher.close(), camera.ask)
    assert camera.story == [("identified", "head 5"), ("departed", None)]


def test_vectors_that_are_not_a_scans_are_malformed(crowd):
    moment = Moment(media_time=0, time=None, box=(0, 0, 1, 1))
    fields = {"track": "t", "started_s": 0, "moment": moment, "is_real": True, "errors": {}}
    arrays = {"seen": np.ones(3), "is_coarse": np.zeros(1)}
    with pytest.raises(ValueError, match="not of a scan"):
        Watching(crowd).ask(TellLook(sensor="depth", look=arrays, **fields))
