"""The rules that keep the four packages apart."""

import ast
from graphlib import TopologicalSorter

import pytest

pytestmark = pytest.mark.quick

LAYERS = ["models", "gallery", "stream", "app"]
INPUT_AND_OUTPUT = {
    *("av", "datetime", "huggingface_hub", "os", "pathlib", "shutil", "socket", "sqlite3"),
    *("subprocess", "tempfile", "time", "urllib", "zmq"),
}


def imports(source):
    """Every dotted name that a module imports, also inside its functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def importers(folder, forbidden):
    modules = sorted(folder.rglob("*.py"))
    assert modules
    return [
        f"{path.name} imports {name}"
        for path in modules
        for name in imports(path.read_text(encoding="utf-8"))
        if any(f"{name}.".startswith(f"{prefix}.") for prefix in forbidden)
    ]


def test_every_way_to_import_is_seen(tmp_path):
    source = "import canthus.app.cli\nimport canthus.apple\ndef f():\n from canthus import app"
    (tmp_path / "m.py").write_text(source)
    found = importers(tmp_path, ["canthus.app"])
    assert found == ["m.py imports canthus.app.cli", "m.py imports canthus.app"]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(checkout, layer):
    above = [f"canthus.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]]
    assert importers(checkout / layer, above) == []


def test_no_modules_import_each_other_in_a_circle(checkout):
    """Imports inside functions, and those for types alone, count too."""
    sources = {
        ".".join(["canthus", *path.relative_to(checkout).with_suffix("").parts]): path.read_text()
        for layer in LAYERS
        for path in (checkout / layer).rglob("*.py")
    }
    needs = {
        module: {name if name in sources else name.rpartition(".")[0] for name in imports(source)}
        for module, source in sources.items()
    }
    assert "canthus.models.face.pose" in needs["canthus.models.face.frames"]
    TopologicalSorter(needs).prepare()


def test_the_mathematics_has_no_files_sockets_or_clocks(checkout):
    assert importers(checkout / "models", INPUT_AND_OUTPUT) == []


@pytest.mark.parametrize("layer", LAYERS)
def test_nothing_is_pickled(checkout, layer):
    assert importers(checkout / layer, ["pickle", "joblib", "shelve", "marshal"]) == []


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", {"skipped": 2}), ("true", {"failed": 1, "errors": 1})]
)
def test_a_skip_fails_in_ci_only(checkout, pytester, monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    (pytester.path / "tests").mkdir()
    pytester.makepyfile(
        **{
            "tests/conftest": (checkout / "tests/conftest.py").read_text(),
            "tests/test_one": "def test_it(program): program('no-such-program')",
            "tests/test_all": "import pytest; pytest.importorskip('no_such_module')",
        }
    )
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    result = pytester.runpytest_subprocess("tests", "--continue-on-collection-errors")
    result.assert_outcomes(**outcome)
