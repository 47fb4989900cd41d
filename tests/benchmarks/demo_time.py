"""How long `canthus demo` takes: the first time, when its kernels are compiled, and again."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time


def timed(folder):
    def cpu_s():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started_s, cpu_before_s = time.monotonic(), cpu_s()
    subprocess.run(
        [sys.executable, "-m", "canthus.app", "demo"],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": folder},
        capture_output=True,
        check=True,
    )
    wall_s = time.monotonic() - started_s
    return {"wall_s": round(wall_s, 1), "cpu_s": round(cpu_s() - cpu_before_s, 1)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({"first": timed(scratch), "again": timed(scratch)}))
