"""Workers on two hosts and the classifier on a third, as network namespaces joined by cables."""

import os
import signal
import subprocess
from contextlib import ExitStack

import pytest
from service_support import Running, assert_story_is_straight, finished

HOSTS = {"door": "192.0.2.1", "hall": "198.51.100.1"}
"""Each worker's host, and the classifier's address as seen from there."""


@pytest.fixture
def on(program):
    """Gives the words that run a command on a host."""
    ip = program("ip")
    spaces = {host: f"canthus-{os.getpid()}-{host}" for host in ("hub", *HOSTS)}

    def on(host):
        return [ip, "netns", "exec", spaces[host]]

    def configure(host, command):
        subprocess.run([ip, "-netns", spaces[host], *command.split()], check=True)

    on.configure = configure
    with ExitStack() as stack:
        for space in spaces.values():
            if subprocess.run([ip, "netns", "add", space], capture_output=True).returncode:
                pytest.skip("making network namespaces needs root")
            stack.callback(subprocess.run, [ip, "netns", "delete", space])
        for host, hub_address in HOSTS.items():
            configure("hub", f"link add {host} type veth peer name hub netns {spaces[host]}")
            for side, device, end in (("hub", host, "1"), (host, "hub", "2")):
                configure(side, f"address add {hub_address[:-1]}{end}/24 dev {device}")
                configure(side, f"link set {device} up")
        yield on


def test_a_cut_link_takes_one_camera_down_and_leaves_no_gap(on, enrolled, standing_video, tmp_path):
    def keys(host, *arguments):
        command = finished("keys", *arguments, "--keys", tmp_path / host, parse=str.strip)
        assert command.status == 0
        return command.events

    for host in HOSTS:
        keys("hub", "allow", host, *keys(host, "show"), "--role", "worker")
        keys(host, "trust", *keys("hub", "show"))
    with ExitStack() as stack:

        def start(host, *arguments):
            command = Running(*arguments, "--keys", tmp_path / host, under=on(host))
            return stack.enter_context(command)

        hub = start("hub", "classifier", "--listen", "tcp://0.0.0.0:7741", "--gallery", enrolled)
        door, _ = (
            start(host, "worker", f"{host}={standing_video}", "--connect", f"tcp://{at}:7741")
            for host, at in HOSTS.items()
        )
        hub.expect("identified", camera="hall", name="Synthetic 1")
        visit = hub.expect("identified", hub.last_seq, camera="door", name="Synthetic 1")
        worker, picture = door.child("worker 1"), tmp_path / "visit.jpg"
        assert finished("picture", visit["track"], picture, "--gallery", enrolled).status == 0
        assert picture.read_bytes()[:2] == b"\xff\xd8"

        on.configure("hub", "link set door down")
        down = hub.expect("camera_down", visit["seq"], camera="door")
        assert hub.expect("departed", track=visit["track"])["seq"] < down["seq"]
        hub.expect("identified", down["seq"], camera="hall")
        door.expect_note("does not answer")

        on.configure("hub", "link set door up")
        hub.expect("identified", down["seq"], camera="door", name="Synthetic 1")
        assert worker.is_running()
        assert door.finish(signal.SIGTERM) == hub.finish(signal.SIGTERM) == 0
    assert_story_is_straight(hub.events)
    assert sum(e["type"] == "camera_down" and e["camera"] == "hall" for e in hub.events) == 1
