"""How many cameras showing a scene over RTSP this machine holds without falling behind.

A count is held if every camera stays up, no frame is done with more than a second after its
arrival, and each worker takes at least ten frames a second, which is more than tracking asks for.
The RTSP server and the streams into it run on the same cores.
"""

import time

import live_rig as rig
import psutil
from camera_support import wait_until

from canthus.stream.archive.pipeline import peak_mb
from canthus.stream.capture.cameras import with_sources
from canthus.stream.service import Service, Site

parser = rig.scene_parser(__doc__)
parser.add_argument("--cameras", type=int, nargs="+", default=[6])
parser.add_argument("--seconds", type=float, default=25)
arguments = parser.parse_args()


def measure(service, count):
    wait_until(lambda: all(health.up for health in service.health()), 180)
    time.sleep(3)
    children = [
        p
        for p in psutil.Process().children()
        if "canthus.stream.processes.child_main" in p.cmdline()
    ]
    cpu_s, before = sum(sum(p.cpu_times()[:2]) for p in children), service.health()
    samples, began_s = [], time.monotonic()
    while (elapsed_s := time.monotonic() - began_s) < arguments.seconds:
        time.sleep(0.25)
        samples += service.health()
    pairs = list(zip(before, service.health(), strict=True))
    least_fps = min(new.frames - old.frames for old, new in pairs) / elapsed_s
    dropped = sum(new.dropped - old.dropped for old, new in pairs)
    delays_s = [health.delay_s for health in samples]
    rig.report(
        cameras=count,
        matcher=service.matcher_name,
        held=all(health.up for health in samples) and max(delays_s) < 1 and least_fps >= 10,
        least_frames_per_s=round(least_fps, 1),
        dropped_per_camera_s=round(dropped / count / elapsed_s, 1),
        worst_delay_of_each_half_second_ms=rig.milliseconds(delays_s),
        cores_used=round((sum(sum(p.cpu_times()[:2]) for p in children) - cpu_s) / elapsed_s, 2),
        largest_process_mb=max(map(peak_mb, children)),
    )


with rig.workspace(arguments) as folder:
    for count in arguments.cameras:
        with rig.media_server(folder) as server:
            cameras = with_sources([], rig.staggered(server, arguments.scene / "scene.mp4", count))
            with Service(Site(folder / "gallery", cameras=cameras)) as service:
                measure(service, count)
