"""What the benchmarks of the gallery's commands and of the API share."""

import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

CANTHUS = [sys.executable, "-m", "canthus.app"]


def cpu_s():
    """Of this process and of the children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work, repeats=1):
    """The median time of `work()`, on the clock and on the CPU."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_s()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_s() - cpu)
    return {
        "wall_s": round(statistics.median(walls), 4),
        "cpu_s": round(statistics.median(cpus), 4),
    }


def command(*arguments):
    """A function that runs `canthus` and drops its output."""

    def run():
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        done = subprocess.run([*CANTHUS, *map(str, arguments)], **pipes)
        assert done.returncode == 0, done.stderr

    return run


def report(what, **figures):
    print(json.dumps({"what": what, **figures}), flush=True)


def portrait(number, yaw=0):
    """A synthetic person, as a Pillow image of 350 pixels square."""
    from PIL import Image

    from canthus.app.synthetic.camera import Light, Pose, photograph
    from canthus.app.synthetic.heads import head

    return Image.fromarray(photograph(head(number), Pose(yaw, 0, 0), Light(), 70))
