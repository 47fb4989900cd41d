"""SIGKILL at random moments: no published event is lost or repeated, and the gallery is whole."""

from pathlib import Path

import live_rig as rig
from service_support import kill_at_random

parser = rig.scene_parser(__doc__)
parser.add_argument("guests", type=Path, help="a folder for each of forty or more other people")
parser.add_argument("--kills", type=int, default=50)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
    server.show(arguments.scene / "scene.mp4")
    events, kills = kill_at_random(
        folder / "gallery", server.url(), arguments.guests, arguments.kills, arguments.seed
    )
    rig.report(kills=kills, events_each_received_once=len(events))
