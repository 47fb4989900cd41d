"""A real RTSP server, and videos for it to show."""

from fractions import Fraction

import pytest


@pytest.fixture
def media_server(program, tmp_path):
    from camera_support import MediaServer

    with MediaServer(program("mediamtx"), tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def blank_video(tmp_path_factory):
    from camera_support import write_blank_video

    return write_blank_video(tmp_path_factory.mktemp("blank") / "blank.mp4")


@pytest.fixture(scope="session")
def standing_video(cast, tmp_path_factory):
    """Two seconds in which person 1 and person 9 stand still.

    Streamed over and over it is one endless visit by each. Played as a file, each round is new.
    """
    from canthus.app.synthetic.camera import Pose, Shot
    from canthus.app.synthetic.film import FPS, Walk, frames
    from canthus.app.synthetic.heads import head
    from canthus.stream.capture.encoding import Encoder

    shots = {1: Shot((180, 140), 48, Pose(0, 0)), 9: Shot((460, 140), 48, Pose(0, 0))}
    visits = [Walk(cast.name(n), head(n), 0, 1, shot, shot) for n, shot in shots.items()]
    _, picture = next(frames(visits))
    path = tmp_path_factory.mktemp("standing") / "standing.mp4"
    with Encoder(path, Fraction(1, FPS)) as encoder:
        for number in range(2 * FPS):
            encoder.write(picture, number / FPS)
    return path
