"""A video that has lost a few packets is still of use to the commands that read one."""

import shutil

import av
import pytest
from recorder_support import FPS, encoded, put


@pytest.fixture(scope="module")
def damaged(cast, tmp_path_factory):
    video = cast.video(1, fps=FPS)
    with av.open(video) as opened:
        whole = encoded([f.to_ndarray(format="rgb24") for f in opened.decode(video=0)], "mpegts")
    path = put(tmp_path_factory.mktemp("damaged") / "door.ts", whole)
    with av.open(path) as opened:
        lost = [packet.pos for packet in opened.demux()][18] + 188
    shutil.copy(video.with_suffix(".json"), path.with_suffix(".json"))
    return put(path, whole[:lost] + whole[lost + 188 :])


def test_someone_is_enrolled_from_it(canthus, damaged, tmp_path):
    outcome = canthus("enroll", "Ann", damaged, "--gallery", tmp_path / "new")
    assert (outcome.status, outcome.records[0]["status"]) == (0, "added")


@pytest.mark.parametrize("command", [["eval"], ["bench", "--only", "speed"]], ids=str)
def test_it_is_measured_with_a_warning(canthus, damaged, enrolled, command):
    outcome = canthus(*command, damaged, "--gallery", enrolled)
    assert outcome.status == 0 and outcome.records
    assert any("damaged or cut off at 1." in line for line in outcome.errors)
