"""Whether a scene streamed over RTSP names the same people as its replay.

It takes as long as the scene does.
"""

import signal
from collections import Counter

import live_rig as rig
from service_support import Running, finished, names

arguments = rig.scene_parser(__doc__).parse_args()
video = arguments.scene / "scene.mp4"

with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
    gallery = ("--gallery", folder / "gallery")
    replayed = Counter(names(finished("replay", video, *gallery, "--jobs", 1).events))
    with Running("run", server.url(), *gallery) as run:
        run.expect("camera_down")
        stream = server.show(video)
        run.until(lambda: stream.rounds, timeout_s=3600)
        run.finish(signal.SIGTERM)
    live = Counter(names(run.events))
    rig.report(
        replayed=replayed.total(),
        live=live.total(),
        only_replayed=list((replayed - live).elements()),
        only_live=list((live - replayed).elements()),
    )
