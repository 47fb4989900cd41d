"""Whether memory, threads and descriptors level off.

One camera shows the scene over RTSP and is cut off every two minutes, another is never there, a
subscriber has stalled, and a stand-in worker adds about ten thousand short visits.
"""

import signal
import time

import live_rig as rig
import psutil
from camera_support import free_port
from service_support import Running, assert_story_is_straight

from canthus.stream.keys import Keys

VISITS = 11_000
SAMPLES = 20

parser = rig.scene_parser(__doc__)
parser.add_argument("--minutes", type=float, default=20)
arguments = parser.parse_args()
video, seconds = arguments.scene / "scene.mp4", arguments.minutes * 60


def one_short_visit(gallery):
    """The first look and the departure of a real one, over and over."""
    asked = [message for _, message in rig.conversation(gallery, video, 15)]
    look = next(message for message in asked if b'"kind":"look"' in message)
    track = look.partition(b'"track":')[2].partition(b",")[0]
    departure = next(m for m in asked if b'"kind":"departure"' in m and track in m)
    return [(0.0, look), (seconds / VISITS, departure)]


with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
    gallery, keys = ("--gallery", folder / "gallery"), Keys(folder / "keys")
    endpoint, said = f"tcp://127.0.0.1:{free_port()}", one_short_visit(folder / "gallery")
    server.show(video)
    sources = (f"door={server.url()}", f"absent={server.url('absent')}")
    with (
        Running("run", *sources, *gallery, "--listen", endpoint, "--keys", keys.folder) as run,
        Running("subscribe", "--since", 0, *gallery) as stalled,
    ):
        run.expect("camera_up")
        stalled.until(lambda: stalled.events)
        stalled.process.send_signal(signal.SIGSTOP)
        crowd = rig.Parrot("crowd", endpoint, keys, said)
        crowd.start()
        processes = {"parent": psutil.Process(run.process.pid), **run.children()}
        for sample in range(1, SAMPLES + 1):
            time.sleep(seconds / SAMPLES)
            rig.report(
                minute=round(sample * arguments.minutes / SAMPLES, 1),
                visits=sum(event["type"] == "departed" for event in run.events),
                mb_threads_descriptors={
                    name: [round(p.memory_info().rss / 1e6, 1), p.num_threads(), p.num_fds()]
                    for name, p in processes.items()
                },
            )
            if sample % 2:
                server.kill()
                server.start()
        crowd.stopping.set()
        stalled.process.send_signal(signal.SIGCONT)
        last = run.last_seq
        stalled.until(lambda: stalled.last_seq >= last)
        assert run.finish(signal.SIGTERM) == 0
    assert stalled.events[:last] == run.events[:last]
    assert_story_is_straight(run.events)
    rig.report(events_that_the_stalled_subscriber_caught_up_on=last, notes=run.notes)
