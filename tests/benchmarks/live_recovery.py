"""How soon `camera_down` follows an outage, and `camera_up` the return of the camera."""

import random
import time

import live_rig as rig
from service_support import Running

parser = rig.scene_parser(__doc__)
parser.add_argument("--rounds", type=int, default=2)
arguments = parser.parse_args()
rng = random.Random(0)

with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
    server.show(arguments.scene / "scene.mp4")
    with Running("run", server.url(), "--gallery", folder / "gallery") as run:
        run.expect("camera_up")
        outages = {"killed": (server.kill, server.start), "frozen": (server.freeze, server.thaw)}
        for outage, (take_away, bring_back) in outages.items():
            noticed_s, back_s = [], []
            for _ in range(arguments.rounds):
                seq, began_s = run.last_seq, time.monotonic()
                take_away()
                run.expect("camera_down", seq)
                noticed_s.append(round(time.monotonic() - began_s, 2))
                time.sleep(rng.uniform(4, 8))  # until the back-off is at its longest
                began_s = time.monotonic()
                bring_back()
                run.expect("camera_up", seq)
                back_s.append(round(time.monotonic() - began_s, 2))
            rig.report(server=outage, camera_down_after_s=noticed_s, camera_up_after_s=back_s)
