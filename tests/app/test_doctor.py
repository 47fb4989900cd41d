"""`canthus doctor` finds what is wrong, and says what to change."""

import cv2
import numpy as np
import pytest
from service_support import finished

from canthus.app.doctor import examine, judge_view
from canthus.app.settings import Settings
from canthus.gallery.describe.describer import Describer
from canthus.gallery.media.photos import read_photo
from canthus.models.face.frames import Still
from canthus.models.options import MatcherName, Options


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
    ("pupils_px", "min_face_px", "text"),
    [
        (40, 0, "between the pupils"),
        (13, 0, "too small at this resolution"),
        (40, 200, "all are passed over"),
        (0, 0, "nearly black"),
    ],
)
def test_a_view_is_judged_by_its_faces(cast, weights, pupils_px, min_face_px, text):
    picture = np.zeros((360, 640, 3), np.uint8)
    if side := 5 * pupils_px:
        portrait = read_photo(cast.photo(1))
        picture[:side, :side] = cv2.resize(portrait, (side, side), interpolation=cv2.INTER_AREA)
    describer = Describer.load(Options(MatcherName.FUSED))
    status, said, fix = judge_view([Still.from_rgb(picture)], describer, min_face_px)
    assert said.endswith(text)
    assert (status == "ok") == (fix is None) == (text == "between the pupils")
