"""The wheel, built from the sdist, holds the whole product and nothing else."""

import shutil
import subprocess
import sys
import zipfile

PACKAGES = ["app", "gallery", "models", "stream"]


def test_the_wheel_holds_every_module_and_data_file(checkout, tmp_path):
    source = tmp_path / "source"
    for package in PACKAGES:
        litter = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(checkout / package, source / package, ignore=litter)
    wanted = {
        f"canthus/{path.relative_to(source).as_posix()}"
        for path in source.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(checkout / name, source)
    build = subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source],
        capture_output=True,
        text=True,
    )
    assert build.returncode == 0, build.stderr

    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        sizes = {file.filename: file.file_size for file in archive.infolist()}
    assert {name for name in sizes if ".dist-info/" not in name} == wanted
    assert sum(size for name, size in sizes.items() if "/fitted/" in name) < 5_000_000
