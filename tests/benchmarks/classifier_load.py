"""How many cameras one classifier serves over CURVE.

Stand-ins repeat what a real worker sent while watching the scene, each from its own place in it.
A count is served if 95% of requests have their answer within 100 ms of being due.
"""

import time

import live_rig as rig
import psutil
from camera_support import free_port
from service_support import Running

from canthus.stream.keys import Keys

RECORDED_S = 60

parser = rig.scene_parser(__doc__)
parser.add_argument("--cameras", type=int, nargs="+", default=[25, 50, 100, 150, 200, 300])
parser.add_argument("--seconds", type=float, default=5)
arguments = parser.parse_args()

with rig.workspace(arguments) as folder:
    said = rig.conversation(folder / "gallery", arguments.scene / "scene.mp4", RECORDED_S)
    length_s = said[-1][0]
    sent = sum(len(message) for _, message in said)
    rig.report(messages_per_s=round(len(said) / length_s, 1), kb_per_s=round(sent / length_s / 1e3))
    endpoint, keys = f"tcp://127.0.0.1:{free_port()}", Keys(folder / "keys")
    options = ("--listen", endpoint, "--keys", keys.folder, "--gallery", folder / "gallery")
    with Running("classifier", *options) as run:
        first = rig.Parrot("first", endpoint, keys, said, speed=30)
        first.start()
        run.expect("identified")
        time.sleep(2)
        first.stopping.set()
        first.join()
        processes = [run.child("classifier"), psutil.Process(run.process.pid)]
        for count in arguments.cameras:
            parrots = [
                rig.Parrot(f"{n} of {count}", endpoint, keys, said, length_s * n / count)
                for n in range(count)
            ]
            for parrot in parrots:
                parrot.start()
            time.sleep(2)
            cpu_s = [sum(process.cpu_times()[:2]) for process in processes]
            for parrot in parrots:
                parrot.late_s.clear()
            time.sleep(arguments.seconds)
            late = rig.milliseconds([late_s for parrot in parrots for late_s in parrot.late_s])
            classifier, parent = (
                round((sum(process.cpu_times()[:2]) - before_s) / arguments.seconds, 2)
                for process, before_s in zip(processes, cpu_s, strict=True)
            )
            served = all(parrot.is_alive() for parrot in parrots) and late["p95"] < 100
            for parrot in parrots:
                parrot.stopping.set()
            for parrot in parrots:
                parrot.join()
            rig.report(
                cameras=count,
                served=bool(served),
                answered_after_ms=late,
                classifier_cores=classifier,
                parent_cores=parent,
            )
            if not served:
                break
