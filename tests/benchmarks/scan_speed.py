"""How long a 2.5D probe against 500 people takes, and enrolling a 200,000-point scan.

The gallery is of synthetic heads, and the large scan is a real textured one, subdivided.
Making the gallery takes most of the time; `--keep DIR` keeps it for the next run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "support"))

import numpy as np  # noqa: E402
import trimesh  # noqa: E402
from scan_support import aligned, enrol_surface, room, write_camera, write_depth  # noqa: E402

from canthus.app.synthetic.facekit import FILE, FaceKit  # noqa: E402
from canthus.gallery import Gallery  # noqa: E402
from canthus.models.shape.depth_camera import Intrinsics  # noqa: E402

VGA = Intrinsics(600.0, 600.0, 319.5, 239.5)


def timed(work, *arguments):
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, time.perf_counter() - wall_s, time.process_time() - cpu_s


def probes(kit, gallery, folder, people):
    for number in range(len(gallery.people()), people):
        enrol_surface(gallery.store, str(number), aligned(kit, number))
    write_camera(folder, VGA)
    runs = []
    for number, yaw_deg in enumerate((0, 0, 15, -25, 35, -45)):
        head = kit.head(number)
        depth, _ = room((head, head.vertices[kit.fiducials[0]], yaw_deg, (0, 0, 0)), lens=VGA)
        found, *seconds = timed(gallery.identify, write_depth(depth, folder / "probe.png"))
        assert found[0].person.name == str(number)
        runs.append(seconds)
    wall_s, cpu_s = np.median(runs[1:], axis=0).round(3)
    first = {"first_with_loading_s": round(runs[0][0], 2)}
    return (
        {"what": "640x480 depth PNG, file to name", "people": people}
        | first
        | {
            "median_s": wall_s,
            "median_cpu_s": cpu_s,
        }
    )


def enrolment(data, folder):
    small = data / "scans/menpo-james/james.obj"
    mesh = trimesh.load_mesh(small, process=False)
    while len(mesh.vertices) < 60_000:
        mesh = mesh.subdivide()
    while (lacking := 200_000 - len(mesh.vertices)) > 0:
        mesh = mesh.subdivide(np.arange(min(max(lacking // 3, 100), len(mesh.faces))))
    mesh.export(large := folder / "large.obj")
    with Gallery(folder / "library") as gallery:
        gallery.enroll("warm-up", small)
        (verdict,), wall_s, cpu_s = timed(gallery.enroll, "James", large)
    assert verdict.status == "added"
    command = [sys.executable, "-m", "canthus.app", "enroll", "James", large]
    command += ["--gallery", folder / "command"]
    _, command_s, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    seconds = {"library_s": wall_s, "library_cpu_s": cpu_s, "command_s": command_s}
    scan = {"what": "enrolling a textured OBJ", "points": len(mesh.vertices)}
    return scan | {name: round(value, 2) for name, value in seconds.items()}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, default=TESTS.parents[1] / "shared/data")
parser.add_argument("--people", type=int, default=500)
parser.add_argument("--keep", type=Path, metavar="DIR")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    with Gallery(options.keep or Path(scratch, "gallery")) as crowd:
        heads = FaceKit.load(options.data / FILE)
        print(json.dumps(probes(heads, crowd, Path(scratch), options.people)), flush=True)
    print(json.dumps(enrolment(options.data, Path(scratch))))
