"""Workers that share cameras: one camera's fault, and a camera's move to another worker."""

import time

import pytest
from camera_support import wait_until

from canthus.stream.capture.cameras import Camera
from canthus.stream.journal.journal import Filters
from canthus.stream.processes import placement
from canthus.stream.service import Service, Site

FAULTY_DECODER = """
import os, sys, time
if "worker" in sys.orig_argv[-1]:
    from canthus.stream.capture.sources import LiveSource
    decode = LiveSource._decode
    def faulty(source, arrival):
        if source.camera.name == "bad" and source.decoded > 10:
            {fault}
        return decode(source, arrival)
    LiveSource._decode = faulty
"""


def states(service, camera):
    events = service.journal.search(Filters(cameras=[camera]))
    return [event.type.removeprefix("camera_") for event in events]


@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), 15)", "time.sleep(999)"])
def test_a_stream_that_stops_its_worker_takes_its_neighbours_down_once(
    enrolled, blank_video, tmp_path, monkeypatch, fault
):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_DECODER.format(fault=fault))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(placement, "usable_cores", lambda: 1)
    cameras = [Camera(name=name, address=str(blank_video)) for name in ("a", "bad", "c")]
    with Service(Site(enrolled, cameras=cameras, stuck_after_s=8)) as service:
        wait_until(lambda: states(service, "bad").count("down") >= 2)
        wait_until(lambda: all(states(service, name)[-1] == "up" for name in "ac"))
        assert all(states(service, name).count("down") == 1 for name in "ac")


def test_a_laden_worker_hands_a_camera_over_without_its_going_down(
    enrolled, media_server, blank_video, monkeypatch
):
    media_server.show(blank_video).live.wait(30)
    monkeypatch.setattr(placement, "usable_cores", lambda: 1)
    monkeypatch.setattr(placement, "BALANCE_S", 1.0)
    cameras = [Camera(name=name, address=media_server.url()) for name in "ab"]
    with Service(Site(enrolled, cameras=cameras)) as service:
        holder = service._supervisor.placement.holder
        first = holder("a")
        wait_until(lambda: len(first.loads.movable) == 2)
        monkeypatch.setattr(placement, "usable_cores", lambda: 2)
        monkeypatch.setattr(placement, "_loads", lambda w: dict.fromkeys(w.cameras, 0.4))
        wait_until(lambda: holder("a") is not holder("b"))
        wait_until(lambda: len(first.loads.loads) == 1)
        frames = {health.name: health.frames for health in service.health()}
        time.sleep(1)
        wait_until(lambda: all(h.frames != frames[h.name] and h.up for h in service.health()))
        assert states(service, "a") == states(service, "b") == ["up"]
