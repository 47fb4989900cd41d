"""People from every side, covered and upturned, on real faces."""

import shutil

import cv2
import numpy as np
import pytest

from canthus.gallery import Gallery
from canthus.gallery.describe.weights import DETECTOR, EMBEDDER
from canthus.gallery.media.photos import read_photo
from canthus.models.face.frames import Still
from canthus.models.face.sides import Side
from canthus.models.options import MatcherName, Options
from canthus.stream.capture.encoding import Encoder

LEVEL = ("front", "left", "right", "left_profile", "right_profile")


@pytest.fixture
def gallery(weights, tmp_path):
    with Gallery(tmp_path / "gallery") as gallery:
        yield gallery


@pytest.fixture
def london(shared):
    return lambda person, view: shared / f"data/london/{person}/{person}_{view:02}.jpg"


@pytest.fixture
def pointing(shared):
    def photo(person, series, tilt, pan):
        folder = shared / f"data/pointing04/Person{person:02}"
        return next(folder.glob(f"person??{series}??{tilt:+}{pan:+}.jpg"))

    return photo


def best_score(gallery, photo):
    return gallery.identify(photo)[0].candidates[0].evidence["score"]


def test_profiles_join_their_person_and_nobody_else(gallery, london):
    gallery.enroll("A", london("001", 3))
    assert gallery.person("A").missing_sides == tuple(Side)[1:]
    verdicts = gallery.enroll("A", london("012", 1), *(london("001", n) for n in (1, 5, 2, 4)))
    assert [verdict.reason for verdict in verdicts] == ["someone_else", None, None, None, None]
    assert gallery.person("A").sides == LEVEL


def test_enrolled_profiles_raise_the_score_of_another_profile(gallery, london):
    gains = []
    for who in ("001", "002", "003", "004", "005"):
        gallery.enroll(who, london(who, 3))
        before = best_score(gallery, london(who, 6))
        gallery.enroll(who, *(london(who, n) for n in (1, 5, 2, 4)))
        gains.append(best_score(gallery, london(who, 6)) - before)
        gallery.forget(who)
    assert min(gains) > 0.5 and np.mean(gains) > 1.5


def test_a_profile_cannot_stand_alone(gallery, london):
    assert [verdict.reason for verdict in gallery.enroll("A", london("001", 1))] == ["turned_away"]
    assert gallery.people() == []


def test_a_gallery_with_profiles_works_under_rgd(gallery, london):
    gallery.enroll("A", *(london("001", view) for view in range(1, 6)))
    with Gallery(gallery, Options(MatcherName.RGD)) as plain:
        assert plain.identify(london("001", 8))[0].person.name == "A"


def test_a_video_of_a_turning_head_gives_every_side(gallery, pointing, tmp_path):
    poses = [(0, pan) for pan in range(-90, 91, 15)] + [(-30, pan) for pan in (30, 0, -30)]
    with Encoder(tmp_path / "turn.mp4") as video:
        for number, pose in enumerate(np.repeat(poses, 2, axis=0).tolist()):
            video.write(read_photo(pointing(3, 1, *pose)), number / 6)
    assert [verdict.status for verdict in gallery.enroll("A", tmp_path / "turn.mp4")] == ["added"]
    assert gallery.person("A").missing_sides == ()


def test_a_textured_scan_gives_every_side(gallery, shared):
    gallery.enroll("A", next(shared.glob("data/scans/menpo-james/*.obj")))
    assert gallery.person("A").missing_sides == ()


def masked(picture, face):
    middle, size = face.points_px[3:].mean(axis=0), face.pupils_px
    return cv2.ellipse(picture, (middle.tolist(), (2.1 * size, 1.6 * size), 0), (235,) * 3, -1)


def in_sunglasses(picture, face):
    for eye in face.points_px[:2].astype(int).tolist():
        cv2.circle(picture, eye, round(0.42 * face.pupils_px), (15, 15, 25), -1)
    return picture


def upside_down(picture, face):
    return picture[::-1, ::-1].copy()


@pytest.mark.parametrize(
    ("spoil", "reason"), [(masked, "covered"), (in_sunglasses, "covered"), (upside_down, "tilted")]
)
def test_a_resident_who_is_covered_or_upturned_is_no_stranger(gallery, pointing, spoil, reason):
    reasons = []
    for person in range(1, 9):
        gallery.enroll(str(person), pointing(person, 1, 0, 0))
    for person in range(1, 9):
        picture = read_photo(pointing(person, 2, 0, 0))
        face = gallery.recognizer().describer.faces(Still.from_rgb(picture))[0]
        for found in gallery.identify(spoil(picture, face))[:1]:
            assert found.reason or (found.person and found.person.name == str(person))
            reasons.append(found.reason)
    assert reason in reasons
    (stranger,) = gallery.identify(pointing(12, 2, 0, 0))
    assert (stranger.person, stranger.reason) == (None, None)


@pytest.mark.parametrize("matcher", [MatcherName.RGD, MatcherName.FUSED])
@pytest.mark.parametrize(("gain", "noise"), [(0.2, 6), (1, 30)])
def test_a_resident_in_a_dark_or_noisy_picture_is_no_stranger(
    weights, london, tmp_path, matcher, gain, noise
):
    people, rng = [f"00{number}" for number in range(1, 10)], np.random.default_rng(0)

    def across_the_room(who):
        return cv2.resize(read_photo(london(who, 8)), (220, 220), interpolation=cv2.INTER_AREA)

    def spoilt(picture):
        grey = gain * picture.mean(axis=2) + rng.normal(10, noise, picture.shape[:2])
        return np.clip(grey, 0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)

    with Gallery(tmp_path, Options(matcher)) as gallery:
        for who in people:
            gallery.enroll(who, london(who, 3))
        seen = [one for who in people for one in gallery.identify(spoilt(across_the_room(who)))]
        (stranger,) = gallery.identify(across_the_room("012"))
    assert len(seen) > 5 and all(one.person or one.reason for one in seen)
    assert (stranger.person, stranger.reason) == (None, None)


def cut(gallery, photo, margins):
    """To so many pupil distances beyond the five points: left, top, right and bottom."""
    picture = read_photo(photo)
    face = gallery.recognizer().describer.faces(Still.from_rgb(picture), main_only=True)[0]
    reach = np.reshape(margins, (2, 2)) * face.pupils_px
    left, top = np.maximum(face.points_px.min(axis=0) - reach[0], 0).astype(int)
    right, bottom = (face.points_px.max(axis=0) + reach[1]).astype(int)
    return picture[top:bottom, left:right].copy()


def test_a_tight_crop_is_not_covered_and_half_a_face_is_no_stranger_s(gallery, london):
    people, tight = ("001", "002", "003", "004"), (0.4, 0.5, 0.4, 0.45)
    for who in people:
        gallery.enroll(who, cut(gallery, london(who, 3), tight))
    for who in people:
        (found,) = gallery.identify(cut(gallery, london(who, 8), tight))
        assert found.person.name == who
    for who in ("005", "006", "007", "008"):
        (found,) = gallery.identify(cut(gallery, london(who, 8), tight))
        assert (found.person, found.reason) == (None, None)
    edges = (-0.15, 3, 3, 3), (3, 3, 3, -0.15)
    halves = [cut(gallery, london(who, 8), edge) for who in people for edge in edges]
    sightings = [found for half in halves for found in gallery.identify(half)]
    assert sightings and all(found.person or found.reason == "covered" for found in sightings)


@pytest.mark.parametrize("matcher", [MatcherName.RGD, MatcherName.FUSED])
def test_a_face_cut_from_brow_to_chin_is_named_and_others_cut_so_are_not(
    weights, shared, tmp_path, matcher
):
    own, *others = sorted(shared.glob("data/yaleb/*/*A+010E+00.png"))[:12]
    with Gallery(tmp_path, Options(matcher)) as gallery:
        gallery.enroll("A", next(own.parent.glob("*A+000E+00.png")))
        assert gallery.identify(own)[0].person.name == "A"
        strangers = [found for photo in others for found in gallery.identify(photo)]
    assert len(strangers) >= 10 and not any(found.person for found in strangers)


def test_with_sface_alone_fused_still_works(weights, london, tmp_path, monkeypatch):
    for network in (DETECTOR, EMBEDDER):
        shutil.copy(weights / network.file, tmp_path)
    for folder, has_second in ((weights, True), (tmp_path, False)):
        monkeypatch.setenv("CANTHUS_MODELS", str(folder))
        with Gallery(tmp_path / "gallery", Options(MatcherName.FUSED)) as gallery:
            gallery.enroll("A", london("001", 3))
            (own,), (other,) = (gallery.identify(london(who, 7)) for who in ("001", "012"))
        assert (own.person.name, other.person, other.reason) == ("A", None, None)
        assert ("second_network" in own.candidates[0].evidence) == has_second
