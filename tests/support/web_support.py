"""What the tests of the web and the bridges share."""

import socket
import time
from pathlib import Path

from canthus.models.options import MatcherName, Options
from canthus.stream.camera_registry import CameraRegistry
from canthus.stream.journal.journal import Journal
from canthus.stream.notices import Notices
from canthus.stream.pictures.album import Album
from canthus.stream.processes.control import CameraHealth
from canthus.stream.teaching import Teacher

KEY = "a key that is long enough"


class Cameraless:
    """In place of the service where no camera is needed: the test writes the journal itself."""

    healthy = alive = True
    malformed_messages, options = 0, Options(MatcherName.RGD)

    def __init__(self, gallery):
        self.gallery, self.journal = gallery, Journal(gallery)
        self.pictures, self.notices = Album(self.journal), Notices()
        self.teacher = Teacher(self.journal, self.pictures, self.notices, self)
        self.cameras = [CameraHealth(name="door", up=True, fps=15, skipped={"too_small": 3})]
        self.registry = CameraRegistry(
            Path(gallery), self._swap, lambda: [c.name for c in self.cameras]
        )
        self.registry.give([])

    def _swap(self, swap):
        kept = [camera for camera in self.cameras if camera.name not in swap.gone]
        self.cameras = kept + [CameraHealth(name=camera.name) for camera in swap.fresh]

    def health(self):
        return self.cameras

    def preview(self, camera, is_clean=False):
        return None

    def correct(self, track):
        """The real service's own is tested through the console."""

    def unname(self, track):
        """No visit is under way."""

    def announce(self, seq):
        """Whoever waits for events here polls the journal."""

    def wait_for_events(self, since, timeout_s):
        time.sleep(min(timeout_s, 0.05))
        return self.journal.last_seq() > since


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
