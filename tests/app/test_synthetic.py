"""The synthetic people look like faces, differ as people do, and are where the labels say."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from canthus.app.fitting.heads import fit_heads
from canthus.app.synthetic import heads
from canthus.app.synthetic.camera import BACKDROP, Light, Pose, Shot, paint, photograph, portrait
from canthus.app.synthetic.film import Walk, frames
from canthus.app.synthetic.heads import head, landmarks_mm
from canthus.gallery import Gallery, parameters
from canthus.gallery.describe.scans import read_scan
from canthus.gallery.describe.weights import DETECTOR, EMBEDDER
from canthus.gallery.media.video import Recording
from canthus.models.options import MatcherName, Options

NOSE_TIP, CHIN, ENDOCANTHIONS = 30, 8, [39, 42]


def test_a_seed_always_gives_the_same_head():
    first, again, other = (head.__wrapped__(seed) for seed in (500, 500, 501))
    assert np.array_equal(first.vertices_mm, again.vertices_mm)
    assert np.array_equal(first.texture, again.texture)
    assert np.abs(first.vertices_mm - other.vertices_mm).mean() > 1


def test_heads_have_the_measures_of_adults():
    points = np.array([landmarks_mm(seed) for seed in range(200)])
    between = np.linalg.norm(points[:, 39] - points[:, 42], axis=1)
    assert 30 < between.mean() < 36
    assert 1.5 < between.std() < 4.5


@pytest.mark.parametrize(
    ("pose", "point", "direction"),
    [
        (Pose(yaw=20), NOSE_TIP, (1, 0)),
        (Pose(pitch=20), NOSE_TIP, (0, -1)),
        (Pose(roll=20), CHIN, (1, 0)),
    ],
)
def test_poses_turn_the_way_they_say(pose, point, direction):
    turned, straight = (
        Shot((0, 0), 63, p).project(landmarks_mm(1))[point, :2] for p in (pose, Pose())
    )
    assert (turned - straight) @ direction > 8


def test_the_lit_side_is_brighter():
    left, right = (
        photograph(head(2), light=Light(azimuth, ambient=0.3), pupils_px=30)
        for azimuth in (-60, 60)
    )
    assert right[70:100, 85:100].mean() > 1.3 * left[70:100, 85:100].mean()


@pytest.mark.parametrize(
    ("eyes_px", "drawn"),
    [((0, 0), True), ((99, 99), True), ((-300, 50), False), ((50, 400), False)],
)
def test_a_head_may_leave_the_picture(eyes_px, drawn):
    picture = np.full((100, 100, 3), BACKDROP, np.uint8)
    paint(picture, head(1), Shot(eyes_px, 30))
    assert (picture != BACKDROP).any() == drawn


def test_the_nearer_of_two_people_is_in_front():
    near = Shot((80, 50), 30)
    alone = Walk("near", head(1), 0, 1, near, near)
    behind = Walk("far", head(2), 0, 1, *[replace(near, pupils_px=20)] * 2)
    one, both = (next(frames(visits, (160, 120)))[1] for visits in ([alone], [alone, behind]))
    assert np.array_equal(one[40:80, 65:95], both[40:80, 65:95])


@pytest.mark.parametrize("suffix", [".obj", ".glb", ".ply", ".stl"])
def test_the_scan_reader_finds_the_face_in_every_format(cast, suffix):
    surface = read_scan(cast.scan(1, suffix))
    left, right = landmarks_mm(1)[ENDOCANTHIONS]
    assert surface.endocanthion_distance_mm == pytest.approx(np.linalg.norm(right - left), abs=5)
    assert (surface.texture is None) == (suffix == ".stl")


def test_haar_finds_each_face_where_the_labels_put_it(cast):
    video = cast.video(1, 9)
    truth = json.loads(video.with_suffix(".json").read_text())
    assert [(v["person"], v["enrolled"]) for v in truth["visits"]] == [
        ("Synthetic 1", True),
        ("Synthetic 9", False),
    ]
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    with Recording(video) as recording:
        greys = {round(frame.time_s, 3): frame.grey.copy() for frame in recording.frames()}
    assert len(greys) == truth["frames"]
    for time_s, x, y, width, height in [box for v in truth["visits"] for box in v["boxes"][::14]]:
        found = cascade.detectMultiScale(greys[time_s], 1.2, 3, minSize=(60, 60))
        centres = [(left + side / 2, top + side / 2) for left, top, side, _ in found]
        assert (
            np.linalg.norm(np.subtract(centres, (x + width / 2, y + height / 2)), axis=1).min()
            < width / 4
        )


def test_opencvs_networks_see_sixteen_different_people(weights):
    detector = cv2.FaceDetectorYN.create(str(weights / DETECTOR.file), "", (275, 275), 0.85)
    recognizer = cv2.FaceRecognizerSF.create(str(weights / EMBEDDER.file), "")
    network = cv2.dnn.readNet(str(weights / EMBEDDER.file))

    def embed(seed, pose):
        picture = photograph(head(seed), pose, Light(2 * pose.yaw), 55)[..., ::-1].copy()
        (face,) = detector.detect(picture)[1]
        nose = portrait(pose, pupils_px=55).project(landmarks_mm(seed))[NOSE_TIP, :2]
        assert np.linalg.norm(face[8:10] - nose) < 12
        # `recognizer.feature` names no input, and OpenCV 5 finds several in this file.
        crop = recognizer.alignCrop(picture, face)
        network.setInput(cv2.dnn.blobFromImage(crop, swapRB=True), "data")
        vector = network.forward()[0]
        return vector / np.linalg.norm(vector)

    vectors = np.array([embed(seed, Pose()) for seed in range(len(heads.UNLIKE))])
    between = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    assert between.mean() < 0.18
    assert between.max() < 0.363  # OpenCV's threshold
    assert min(embed(seed, Pose(15, 5)) @ vectors[seed] for seed in (1, 2, 3)) > 0.7


def test_rgd_tells_the_tests_stranger_from_anyone_enrolled_alone(cast, tmp_path):
    for number in (1, 2, 3):
        with Gallery(tmp_path / str(number), Options(MatcherName.RGD)) as gallery:
            gallery.enroll("alone", cast.photo(number))
            named = [n for n in (1, 2, 3, 9) if gallery.identify(cast.photo(n, 15))[0].person]
        assert named == [number]


def test_the_shipped_model_is_what_the_script_fits(shared):
    shipped = parameters.SHIPPED / "heads.npz"
    fitted, kept = fit_heads(shared / "data"), parameters.read(shipped)
    assert shipped.stat().st_size < 900_000
    assert fitted.keys() == kept.keys()
    assert np.array_equal(fitted["triangles"], kept["triangles"])
    assert np.abs(fitted["vertices_um"] - kept["vertices_um"]).max() <= 50
    sheets = [cv2.imdecode(arrays["colour_jpeg"], cv2.IMREAD_COLOR) for arrays in (fitted, kept)]
    assert cv2.absdiff(*sheets).mean() < 1
