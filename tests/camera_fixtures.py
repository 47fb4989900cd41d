"""A real RTSP server, and a video with nobody in it."""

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
