"""What is slow to import stays off the paths where someone waits for a start."""

import subprocess
import sys

import pytest

FOR_OTHER_WORK = {
    *("sklearn", "scipy.stats", "scipy.ndimage", "trimesh", "potpourri3d", "matplotlib"),
    *("fastapi", "paho", "distributed"),
}
FOR_VIDEO = {"av", "scipy.optimize", "scipy.spatial"}
"""A worker decodes, and tracks with SciPy's assignment solver, which brings `spatial` with it."""


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    names = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "cv2" in names
    # A package that is loaded through `importlib` is not listed, but its modules are.
    return {".".join(name.split(".")[:depth]) for name in names for depth in (1, 2)}


@pytest.mark.parametrize("matcher", ["rgd", "fused"])
def test_one_photo_needs_no_library_for_video_scans_or_fitting(matcher, cast, tmp_path, request):
    if matcher == "fused":
        request.getfixturevalue("weights")
    for command in (["enroll", "Ann"], ["identify"]):
        options = "--matcher", matcher, "--gallery", tmp_path / "gallery"
        loaded = imported_by("-m", "canthus.app", *command, cast.photo(1), *options)
        assert loaded & (FOR_OTHER_WORK | FOR_VIDEO) == set()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("processes.classifier_process", FOR_OTHER_WORK | FOR_VIDEO | {"openvino"}),
        ("processes.worker_process", FOR_OTHER_WORK),
        ("feed", FOR_OTHER_WORK | {"av", "zmq"}),
    ],
)
def test_a_process_starts_with_only_what_it_uses(module, unwanted):
    assert imported_by("-c", f"import canthus.stream.{module}") & unwanted == set()
