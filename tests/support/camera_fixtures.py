"""A real RTSP server, and videos for it to show."""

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
def standing_video(tmp_path_factory):
    """Two seconds in which person 1 and person 9 stand, swaying a little.

    Streamed over and over it is one endless visit by each. Played as a file, each round is new.
    """
    from stage_support import write_standing

    from canthus.app.synthetic.camera import Shot

    shots = {1: Shot((180, 140), 48), 9: Shot((460, 140), 48)}
    return write_standing(tmp_path_factory.mktemp("standing") / "standing.mp4", shots)
