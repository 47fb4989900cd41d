"""The time from a frame's arrival over RTSP to its event at a subscriber in another process.

A frame has arrived when FFmpeg's demuxer hands it over, which for H.264 is as the next one begins.
"""

import signal
import time
from datetime import UTC, datetime

import live_rig as rig
from service_support import Running

from canthus.stream import subscribe

parser = rig.scene_parser(__doc__)
parser.add_argument("--cameras", type=int, default=4)
parser.add_argument("--seconds", type=float, default=35)
arguments = parser.parse_args()

with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
    sources = rig.staggered(server, arguments.scene / "scene.mp4", arguments.cameras)
    with Running("run", *sources, "--gallery", folder / "gallery") as run:
        for source in sources:
            run.expect("camera_up", camera=source.partition("=")[0])
        time.sleep(2)
        heard, end_s = [], time.monotonic() + arguments.seconds
        with subscribe(gallery=folder / "gallery") as events:
            while time.monotonic() < end_s:
                events.fetch()
                now = datetime.now(UTC)
                heard += [(next(events), now) for _ in range(events.pending)]
        stop_s = time.monotonic()
        run.finish(signal.SIGTERM)
        stop_s = time.monotonic() - stop_s

# `departed`, and an `unknown` said at departure, carry the time of the last sighting. They wait
# on purpose for the face to stay away, so they are left out.
left = {event.track: at for event, at in heard if event.type == "departed"}
delays_s = [
    (at - event.time).total_seconds()
    for event, at in heard
    if event.type == "identified" or (event.type == "unknown" and left.get(event.track) != at)
]
rig.report(
    cameras=arguments.cameras,
    matcher=next(event.matcher for event, _ in heard if event.matcher),
    frame_to_subscriber_ms=rig.milliseconds(delays_s),
    sigterm_to_exit_s=round(stop_s, 2),
)
