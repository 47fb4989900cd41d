"""python tests/benchmarks/scan_gain.py SHARED [--matcher rgd] [--looks N]

What a textured scan gives a camera beyond its own frontal picture. Two real scans and some
synthetic heads are enrolled among London portraits, once from the scan and once from a picture of
it. The probes are single degraded renders of the original meshes, at angles and in light that
enrolment does not use. They share the scan's texture and expression, so both rows are upper bounds.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from canthus.app.synthetic.camera import Light, Pose, photograph, portrait
from canthus.app.synthetic.heads import head
from canthus.app.synthetic.mesh import Mesh
from canthus.gallery import Gallery
from canthus.gallery.describe.scans import scanned_faces
from canthus.models.face.degrade import degrade
from canthus.models.face.frames import Still
from canthus.models.face.pose import POINTS_MM, Face
from canthus.models.options import MatcherName, Options

REAL = {"james": "menpo-james/james.obj", "lee": "lee-perry-smith/head.obj"}
SYNTHETIC, PORTRAITS = (1, 2, 3, 9), 44
VIEWS = {  # the ranges of yaw to either side, and of the camera's angle above the head
    "front": ((0, 15), (-8, 8)),
    "half turned": ((35, 60), (-8, 8)),
    "profile": ((70, 88), (-8, 8)),
    "from above": ((0, 50), (27, 35)),
}
PUPILS_PX = (18, 32)
EYES_MM = POINTS_MM[:2].mean(axis=0)


def original_mesh(path):
    """The whole scan as it was saved, only turned to the front."""
    (face,) = scanned_faces(path)
    scan = face.scan
    uv = (scan.paint + 0.5) / scan.picture.shape[1::-1] * (1, -1) + (0, 1)
    return Mesh(face.to_face(scan.vertices) - EYES_MM, scan.triangles, uv, scan.picture)


def probe(mesh, yaws, heights, rng):
    angles = rng.choice([-1, 1]) * rng.uniform(*yaws), rng.uniform(*heights)
    down, yaw, roll = Rotation.from_euler("yx", angles, degrees=True).as_euler("xyz", degrees=True)
    pose = Pose(yaw, -down, roll)
    light = Light(rng.uniform(-60, 60), rng.uniform(0, 50), rng.uniform(0.45, 0.7))
    face = Face(portrait(pose, light).project(POINTS_MM - EYES_MM)[:, :2])
    picture = Still.from_rgb(photograph(mesh, pose, light))
    return degrade(picture, face, rng.uniform(*PUPILS_PX), rng)[0].image


def enrol(gallery, name, source):
    (verdict,) = gallery.enroll(name, source)
    assert verdict.status == "added", verdict


def tally(gallery, probes):
    """For each probe: whether it was rightly named or wrongly, its own score, and if found."""
    results = defaultdict(list)
    for name, view, picture in probes:
        sightings = gallery.identify(picture)
        names = {sighting.person.name for sighting in sightings if sighting.person}
        candidates = [one for sighting in sightings for one in sighting.candidates]
        own = [one.evidence["score"] for one in candidates if one.person.name == name]
        results[name if name in REAL else "synthetic", view].append(
            (name in names, bool(names - {name}), max(own, default=0), bool(sightings))
        )
    return results


def main(data, options, looks, scratch):
    files = {name: data / "scans" / file for name, file in REAL.items()}
    meshes = {name: original_mesh(path) for name, path in files.items()}
    for number in SYNTHETIC:
        meshes[name := f"synthetic {number}"] = head(number)
        (scratch / name).mkdir()
        files[name] = head(number).write(scratch / name / "head.obj")
    rng = np.random.default_rng(0)
    probes = [
        (name, view, probe(mesh, *angles, rng))
        for name, mesh in meshes.items()
        for view, angles in VIEWS.items()
        for _ in range(looks if name in REAL else looks // 2)
    ]
    with Gallery(scratch / "portraits", options) as gallery:
        for path in sorted(data.glob("london/*/*_03.jpg"))[:PORTRAITS]:
            enrol(gallery, path.parent.name, path)
    results, pictures = {}, {name: photograph(mesh) for name, mesh in meshes.items()}
    for kind, sources in (("picture", pictures), ("scan", files)):
        with Gallery(shutil.copytree(scratch / "portraits", scratch / kind), options) as gallery:
            for name, source in sources.items():
                enrol(gallery, name, source)
            results[kind] = tally(gallery, probes)
    for key, rows in results["scan"].items():
        line = f"{key[0]:10}{key[1]:12}{len(rows):3} looks"
        for kind, by_key in results.items():
            named, wrong, scores, found = np.sum(by_key[key], axis=0)
            line += f" | {kind}: {found:2.0f} found, {named:2.0f} named, {wrong:.0f} wrong,"
            line += f" own score {scores / found:.1f}"
        print(line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--matcher", type=MatcherName, default=MatcherName.FUSED)
    parser.add_argument("--looks", type=int, default=20, help="for each real scan and view")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(
            arguments.shared / "data", Options(arguments.matcher), arguments.looks, Path(temporary)
        )
