"""`canthus doctor` finds what is wrong, and says what to change."""

import cv2
import numpy as np
import pytest
from service_support import finished

from canthus.app.doctor import examine
from canthus.app.settings import Settings
from canthus.app.view_check import judge
from canthus.gallery.describe.describer import Describer
from canthus.gallery.media.photos import read_photo
from canthus.models.face.frames import Still
from canthus.models.options import MatcherName, Options
from canthus.stream.capture.cameras import Scope


def test_each_camera_is_checked_and_one_that_fails_fails_the_command(
    media_server, enrolled, standing_video
):
    media_server.show(standing_video).live.wait(30)
    cameras = (f"gate={media_server.url(password='wr0ngpass')}", f"door={media_server.url()}")
    run = finished("doctor", *cameras, "--gallery", enrolled, "--seconds", 0.5)
    assert run.status == 1
    assert [(finding["check"], finding["status"]) for finding in run.events] == [
        ("weights", "warning"),
        ("install", "ok"),
        ("gallery", "ok"),
        ("camera gate", "error"),
        ("camera door", "ok"),
        ("camera door", "ok"),
    ]
    said = f"{run.events}{run.notes}"
    assert "password was refused" in said and "640x360" in said and "wr0ng" not in said


def test_a_damaged_or_exposed_gallery_is_found(enrolled):
    def findings():
        return [f for f in examine(Settings(gallery=enrolled), 1) if f.check == "gallery"]

    path = enrolled / "gallery.sqlite"
    path.chmod(0o644)
    assert "other users can read" in findings()[0].text
    data = path.read_bytes()
    path.write_bytes(data[:8192] + bytes(16384) + data[8192 + 16384 :])
    (finding,) = findings()
    assert finding.status == "error" and "canthus restore" in finding.fix


@pytest.mark.parametrize(
    ("pupils_px", "scope", "text"),
    [
        (40, {}, "between the pupils"),
        (13, {}, "too small at this resolution"),
        (40, {"min_face_px": 200}, "all are passed over"),
        (40, {"ignore_zones": [[(0, 0), (0.9, 0), (0, 1)]]}, "the zones leave them out"),
        (25, {"require_live": True}, "told from a flat picture"),
        (0, {}, "nearly black"),
    ],
)
def test_a_view_is_judged_by_its_faces(cast, weights, pupils_px, scope, text):
    picture = np.zeros((360, 640, 3), np.uint8)
    if side := 5 * pupils_px:
        portrait = read_photo(cast.photo(1))
        picture[:side, :side] = cv2.resize(portrait, (side, side), interpolation=cv2.INTER_AREA)
    describer = Describer.load(Options(MatcherName.FUSED))
    (remark,) = judge([Still.from_rgb(picture)], describer, Scope(**scope))
    assert remark.text.endswith(text)
    assert (remark.status == "ok") == (remark.fix is None) == (text == "between the pupils")


@pytest.mark.parametrize("matcher", [MatcherName.FUSED, MatcherName.RGD])
def test_a_camera_that_is_turned_or_squeezed_is_given_its_setting(cast, weights, matcher):
    describer = Describer.load(Options(matcher))
    room = np.full((270, 480, 3), 190, np.uint8)
    room[30:230, 60:260] = read_photo(cast.photo(2, yaw=10, pupils_px=40))
    cases = [
        (room, {}, {}),
        (np.rot90(room), {}, {"rotate": 90}),
        (np.rot90(room, 2), {}, {"rotate": 180}),
        (np.rot90(room, 3), {}, {"rotate": 270}),
        (np.rot90(room), {"rotate": 270}, {"rotate": 90}),
        (room, {"rotate": 180}, {"rotate": 0}),
        (room[:, ::2], {}, {"aspect": "16:9"}),
        (room[:, :360:2], {}, {"aspect": "4:3"}),
        (room[:, ::2], {"aspect": "16:9"}, {}),
        (room[::2], {}, {"aspect": "16:9"}),
        (np.rot90(room)[::2], {}, {"rotate": 90, "aspect": "9:16"}),
        (np.rot90(room)[::2], {"rotate": 90}, {"aspect": "9:16"}),
        (np.full((720, 640, 3), 190, np.uint8), {}, {"aspect": "16:9"}),  # an empty room at 720N
    ]
    for number, (sent, settings, wanted) in enumerate(cases):
        scope = Scope(**settings)
        frame = Still.from_rgb(scope.mounting.apply(np.ascontiguousarray(sent)))
        remarks = judge([frame], describer, scope)
        assert {k: v for remark in remarks for k, v in remark.settings.items()} == wanted, number
