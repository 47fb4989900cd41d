"""The papers' protocols, on a few people. docs/papers.md has them at full size."""

import json
import shutil

import numpy as np
import pytest
from scan_support import write_scan
from typer.testing import CliRunner

from canthus.app import cli
from canthus.app.papers.scans import ScanTrial, session_files
from canthus.app.papers.scores import rank
from canthus.app.synthetic.facekit import FILE
from canthus.gallery import parameters
from canthus.models.errors import InputError


def evaluated(*arguments, status=0):
    result = CliRunner().invoke(cli.build(), ["eval", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_tie_counts_against_the_probe():
    assert [rank(np.array([1.0, 1, 0, 2]), own) for own in range(4)] == [3, 3, 1, 4]


def test_a_scan_with_no_face_counts_as_a_miss():
    mean, kind = parameters.mean_surface(), "neutral frontal"
    trial = ScanTrial([[(kind, mean), (kind, mean), (kind, None)], [(kind, None), (kind, mean)]])
    assert next(trial.sweep()).percent[kind] == 33.3


def test_gavabdb_is_read_by_its_file_names(tmp_path):
    for person in ("cara1", "cara10"):
        for what in "abajo arriba derecha frontal1 frontal2 gesto izquierda risa sonrisa".split():  # noqa: SIM905
            (tmp_path / f"{person}_{what}.wrl").touch()
    first, _ = session_files(tmp_path)
    assert [(kind, path.stem[6:]) for kind, path in first] == [
        *(("neutral frontal", name) for name in ("frontal1", "frontal2")),
        *(("neutral turned", name) for name in ("abajo", "arriba")),
        *(("expression", name) for name in ("gesto", "risa", "sonrisa")),
    ]


def test_scans_against_scans_on_synthetic_heads(shared, tmp_path):
    plot = tmp_path / "cmc.png"
    rows = evaluated("3d-3d", shared / "data" / FILE, "--people", 3, "--plot", plot)
    by_method = {row["method"]: row for row in rows}
    assert {row["data"] for row in rows} == {"synthetic heads"}
    for method in ("3D-RGD", "ICP", "fused"):
        assert by_method[method]["percent"]["neutral frontal"] == 100
    assert by_method["fused"]["percent"]["expression"] == 100
    assert set(by_method["fused, strangers named"]["percent"].values()) == {0}
    assert by_method["3D-RGD, K=72 N=50"]["cmc"] == by_method["3D-RGD"]["cmc"]
    assert sum("K=" in method for method in by_method) == 15
    assert plot.stat().st_size > 10_000


def test_scans_against_scans_on_a_users_folder(kit, tmp_path):
    rng = np.random.default_rng(0)
    for number in (0, 1):
        (folder := tmp_path / f"person {number}").mkdir()
        write_scan(kit.head(number), folder / "frontal.ply")
        write_scan(kit.pulling(kit.head(number), "smile", rng), folder / "smile.ply")
    (folder / "laugh.ply").touch()
    fused = next(row for row in evaluated("3d-3d", tmp_path, status=1) if row["method"] == "fused")
    assert fused["percent"] == {"neutral frontal": None, "neutral turned": None, "expression": 66.7}


def test_poses_on_heads_that_wear_photographs(shared):
    data = shared / "data"
    arguments = "--wearing", data / "london", "--people", 4, "--probes", 1
    rows = evaluated("poses", data / FILE, *arguments)
    ours = [row for row in rows if row["method"] == "polar" and row["occlusion_map"]]
    assert {(row["evidence"], row["fiducials"]) for row in ours} == {
        (evidence, found) for evidence in ("depth", "colour") for found in ("true", "detected")
    }
    assert all(list(row["percent"].values()) == [100] * 12 for row in ours)
    assert {row["method"] for row in rows} == {"polar", "polar, as published", "PCA"}


def test_poses_on_real_scans(shared, tmp_path):
    for file in ("lee-perry-smith/LeePerrySmith.glb", "meshmonk-demoface/DemoFace_vrml1.wrl"):
        shutil.copy(shared / "data/scans" / file, tmp_path)
    by_method = {row["method"]: row["percent"] for row in evaluated("poses", tmp_path)}
    assert list(by_method["fused, named"].values()) == [100] * 12
    assert list(by_method["fused, strangers named"].values()) == [0] * 12


def test_photos_against_shapes_from_photometric_stereo(shared):
    rows = evaluated("2d-3d", shared / "data/yaleb", "--people", 4)
    cells = {(row["experiment"], row["embedding"]): row for row in rows if row["embedding"]}
    assert len(cells) == 15
    assert {row["refuse_everything"] for row in rows} == {75}
    assert cells["Exp. 3", "pca"]["rank_1"] > 60
    assert (rows[0]["rank_1"], rows[0]["others_accepted"]) == (100, 0)


def test_photos_against_a_users_own_scans(cast, tmp_path):
    for number in (1, 2):
        folder = shutil.copytree(cast.scan(number).parent, tmp_path / cast.name(number))
        for index, azimuth in enumerate((0, -10, 10, 20)):
            shutil.copy(cast.photo(number, azimuth=azimuth), folder / f"photo {index}.jpg")
    rows = evaluated("2d-3d", tmp_path)
    assert len(rows) == 16
    assert rows[0]["rank_1"] == 100


@pytest.mark.parametrize("protocol", ["2d-3d", "3d-3d", "poses"])
@pytest.mark.parametrize("name", ["", "absent.npz"])
def test_data_that_cannot_be_used_is_refused(tmp_path, protocol, name):
    with pytest.raises(InputError) as refusal:
        evaluated(protocol, tmp_path / name)
    assert refusal.value.source == str(tmp_path / name)
