"""Scans as people have them: enrolled, and identified among fifty synthetic heads."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scan_support import aligned, bare, enrol_surface, write_scan
from typer.testing import CliRunner

from canthus.app import cli
from canthus.app.synthetic.sensors import any_motion, before_camera, sense
from canthus.gallery import Gallery
from canthus.gallery.describe.scan_probes import FoundSurface
from canthus.gallery.describe.scans import (
    SCAN_SUFFIXES,
    face_model,
    read_scan,
    scanned_faces,
    template_key,
)
from canthus.gallery.match.scan_recognizer import ScanRecognizer
from canthus.gallery.media.mesh_files import read_mesh
from canthus.models.errors import InputError, Reason
from canthus.models.options import EvidenceName, Options
from canthus.models.shape.depth_maps import smoothed
from canthus.models.shape.meshes import Mesh
from canthus.models.shape.scan_alignment import faces_in_any_unit, head_mesh

REAL = {
    "james": "menpo-james/james.obj",
    "lee": "lee-perry-smith/head.obj",
    "meshmonk": "meshmonk-demoface/DemoFace_10K.obj",
    "mannequin": "iphone-mannequin/sven_pointcloud.ply",
}
ALSO = [
    ("lee", "lee-perry-smith/LeePerrySmith.glb"),
    ("meshmonk", "meshmonk-demoface/DemoFace_1K.obj"),
    ("meshmonk", "meshmonk-demoface/DemoFace_vrml1.wrl"),
]
EVERY_FILE = [*REAL.items(), *ALSO]


@pytest.fixture(scope="module")
def scans(shared):
    return shared / "data/scans"


@pytest.fixture(scope="module")
def everyone(scans, crowd_folder, tmp_path_factory):
    folder = shutil.copytree(crowd_folder, tmp_path_factory.mktemp("everyone") / "gallery")
    with Gallery(folder) as gallery:
        for name, file in REAL.items():
            assert [v.status for v in gallery.enroll(name, scans / file)] == ["added"]
        yield gallery


def named(sightings):
    (sighting,) = sightings
    return sighting.person and sighting.person.name


def test_fiducials_are_within_4_mm_of_the_published_ones(scans):
    (group,) = json.loads((scans / "menpo-james/james.ljson").read_text())["groups"].values()
    masks = {label["label"]: label["mask"] for label in group["labels"]}
    james = np.array(group["landmarks"]["points"])
    james = james[[masks["nose"][3], masks["leye"][3], masks["reye"][0]]]
    meshmonk = np.loadtxt(scans / "meshmonk-demoface/DemoFaceLandmarks.csv", delimiter=",")
    published = {"james": james, "meshmonk": meshmonk[[2, 0, 1]]}
    for name, points in published.items():
        (face,) = scanned_faces(scans / REAL[name])
        assert np.linalg.norm(face.fiducials - points, axis=1).max() < 4


@pytest.mark.parametrize(("name", "file"), EVERY_FILE)
def test_a_real_scan_is_identified_after_any_motion_and_unit(everyone, scans, tmp_path, name, file):
    seed = EVERY_FILE.index((name, file))
    mesh = read_mesh(scans / file)[0]
    motion = any_motion(np.random.default_rng(seed), (0.001, 0.1, 1000, 0.037)[seed % 4])
    path = write_scan(mesh.with_vertices(motion(mesh.vertices)), tmp_path / "moved.ply")
    assert named(everyone.identify(path)) == name


@pytest.mark.parametrize(("name", "file"), EVERY_FILE)
def test_a_real_scan_is_identified_from_30_degree_views(everyone, scans, tmp_path, name, file):
    (face,) = scanned_faces(scans / file)
    head, rng = head_mesh(read_mesh(scans / file)[0], face.to_face), np.random.default_rng(0)
    for angles in ((30, 0), (-30, 0), (0, 30), (0, -30)):
        placed = head.with_vertices(before_camera(np.zeros(3), *angles)(head.vertices))
        view = write_scan(sense(bare(placed), rng).mesh(), tmp_path / "view.ply")
        assert named(everyone.identify(view)) == name, angles


@pytest.mark.parametrize("name", REAL)
def test_a_real_strangers_scan_is_nobody(everyone, scans, tmp_path, name):
    with Gallery(tmp_path / "others") as others:
        for other in REAL.keys() - {name}:
            (scan,) = everyone.store.scans(everyone.person(other).id)
            enrol_surface(others.store, other, scan.surface)
        (sighting,) = others.identify(scans / REAL[name])
    assert (sighting.person, sighting.reason) == (None, None)


def test_everything_that_is_not_a_face_loads_and_is_refused(scans):
    files = [f for f in (scans / "not-faces").iterdir() if f.suffix.lower() in SCAN_SUFFIXES]
    assert len(files) == 15
    for file in files:
        with pytest.raises(InputError) as refusal:
            read_scan(file)
        assert refusal.value.reason == Reason.NO_FACE, file


@pytest.mark.parametrize("seed", range(4))
def test_fiducials_move_with_the_scan(kit, seed):
    head, unit = kit.head(100 + seed), (1, 0.1, 0.001, 1 / 25.4)[seed]
    moved = head.with_vertices(any_motion(np.random.default_rng(seed), unit)(head.vertices))
    (face,) = faces_in_any_unit(face_model(), moved)
    errors_mm = np.linalg.norm(face.fiducials - moved.vertices[kit.fiducials], axis=1) / unit
    assert errors_mm.max() < 3
    assert face.to_face.scale == pytest.approx(1 / unit)


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb", ".stl", ".off", ".xyz"])
def test_holes_spikes_and_strays_leave_the_same_person(kit, crowd, tmp_path, suffix):
    rng = np.random.default_rng(len(suffix) + ord(suffix[1]))
    head = kit.pulling(kit.head(7), "rest", rng)
    vertices, nose = head.vertices.copy(), head.vertices[kit.fiducials[0]]
    vertices[rng.choice(len(vertices), 60), 2] += rng.uniform(-30, 30, 60)
    keep = np.ones(len(vertices), bool)
    for hole in ((35, -10, -35), (-20, 60, -25), (0, -60, -20)):
        keep &= np.linalg.norm(head.vertices - nose - hole, axis=1) > 13
    mesh = head.with_vertices(vertices).with_only(keep)
    if suffix == ".xyz":
        mesh = Mesh.from_points(np.vstack([mesh.vertices, nose + rng.normal(0, 150, (300, 3))]))
    mesh = mesh.with_vertices(any_motion(rng, 0.001)(mesh.vertices))
    assert named(crowd.identify(write_scan(mesh, tmp_path / f"scan{suffix}"))) == "head 7"


def test_forty_synthetic_strangers_are_nobody(kit, crowd):
    recognizer = ScanRecognizer(crowd.store, Options())
    sightings = [recognizer.sight(FoundSurface(aligned(kit, n))) for n in range(200, 240)]
    assert [sighting.person for sighting in sightings] == [None] * 40
    assert sum(sighting.reason is None for sighting in sightings) >= 36


def test_grainy_scans_name_their_owners_and_no_stranger(kit, crowd):
    recognizer, rng = ScanRecognizer(crowd.store, Options()), np.random.default_rng(0)
    found = {}
    for number in (*range(5), *range(200, 215)):
        surface, noise = aligned(kit, number), smoothed(rng.standard_normal((256, 256)), 1.5)
        grainy = replace(surface, depth_mm=surface.depth_mm + noise / noise.std())
        if name := named([recognizer.sight(FoundSurface(grainy))]):
            found[number] = name
    assert found == {number: f"head {number}" for number in range(5)}


def test_twins_are_undecided_until_one_is_forgotten(kit, crowd):
    recognizer, probe = ScanRecognizer(crowd.store, Options()), FoundSurface(aligned(kit, 3))
    enrol_surface(crowd.store, "twin", probe.surface)
    sighting = recognizer.sight(probe)
    assert (sighting.person, sighting.reason) == (None, Reason.AMBIGUOUS)
    crowd.forget("head 3")
    assert recognizer.sight(probe).person.name == "twin"


def test_the_first_papers_distance_can_be_used_alone(kit, crowd):
    recognizer = ScanRecognizer(crowd.store, Options(evidence=EvidenceName.RAYS))
    sighting = recognizer.sight(FoundSurface(aligned(kit, 3)))
    assert sighting.person.name == "head 3"
    assert sighting.candidates[0].evidence.keys() == {"score", "threshold", "rays"}


def test_a_sliver_of_a_face_is_undecided(kit, crowd):
    surface = aligned(kit, 3)
    depth = np.where(np.abs(np.arange(256) - 128) < 6, surface.depth_mm, np.nan)
    probe = FoundSurface(replace(surface, depth_mm=depth))
    sighting = ScanRecognizer(crowd.store, Options()).sight(probe)
    assert (sighting.person, sighting.reason) == (None, Reason.TURNED_AWAY)


def test_templates_are_stored_at_enrolment_and_rebuilt_when_missing(everyone, kit, crowd):
    assert everyone.store.template(everyone.person("james").id, template_key())
    person = crowd.person("head 3")
    crowd.store.database.rows("DELETE FROM templates WHERE person = ?", person.id)
    sighting = ScanRecognizer(crowd.store, Options()).sight(FoundSurface(aligned(kit, 3)))
    assert sighting.person == person
    assert crowd.store.template(person.id, template_key())


def test_two_heads_in_one_scan_are_both_identified_and_neither_enrolled(kit, crowd, tmp_path):
    first, second = kit.head(1), kit.head(2)
    vertices = np.vstack([first.vertices, second.vertices + (320, 0, 0)])
    pair = Mesh(vertices, np.vstack([kit.triangles, kit.triangles + len(first.vertices)]))
    path = write_scan(pair, tmp_path / "pair.ply")
    assert {sighting.person.name for sighting in crowd.identify(path)} == {"head 1", "head 2"}
    assert [verdict.reason for verdict in crowd.enroll("Ann", path)] == [Reason.SEVERAL_FACES]


def test_a_textured_scan_finds_someone_enrolled_from_a_photo(cast, enrolled):
    with Gallery(enrolled) as gallery:
        assert named(gallery.identify(cast.scan(2))) == cast.name(2)
        assert named(gallery.identify(cast.scan(9))) is None


def test_show_draws_a_scan_and_a_photo(everyone, cast, enrolled, tmp_path):
    for name, folder in (("lee", everyone.store.folder), (cast.name(1), enrolled)):
        arguments = ["show", name, str(tmp_path / "out.png"), "--gallery", str(folder)]
        result = CliRunner().invoke(cli.build(), arguments, catch_exceptions=False)
        assert json.loads(result.stdout)["person"]["name"] == name
        red, green, blue = np.asarray(Image.open(tmp_path / "out.png").convert("RGB"), int).T
        assert np.sum((red > 240) & (green < 30)) > 20, "the fiducials"
        assert np.sum((red > green + 15) & (green > blue)) > 20_000, "skin"
