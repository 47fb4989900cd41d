"""What every test gets: a sealed environment, the test data, and the programs that tests start.

Fixtures in support/*_fixtures.py are loaded for all tests. Its other modules are imported by name.
"""

import os
import shutil
import signal
import tempfile
from pathlib import Path

# Before NumPy is imported, and inherited by every process that a test starts.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

TESTS = Path(__file__).resolve().parent
CHECKOUT = TESTS.parent

pytest_plugins = ["pytester", *sorted(path.stem for path in TESTS.glob("support/*_fixtures.py"))]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep every test away from the user's gallery, settings and caches, and from the model hub."""
    # A shell's background jobs ignore Ctrl-C, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    home = tempfile.TemporaryDirectory(prefix="canthus-tests-")
    config.add_cleanup(home.cleanup)
    for name in [name for name in os.environ if name.startswith(("CANTHUS_", "HF_"))]:
        del os.environ[name]
    for kind in ("DATA", "CONFIG", "CACHE", "STATE"):
        os.environ[f"XDG_{kind}_HOME"] = str(Path(home.name, kind.lower()))
    os.environ["HF_HOME"] = str(Path(home.name, "hub"))
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["MPLCONFIGDIR"] = str(CHECKOUT / "build/matplotlib")  # its font list is slow to make
    os.environ["PATH"] += f"{os.pathsep}{CHECKOUT / 'build/tools/bin'}{os.pathsep}/usr/sbin"


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        cause = getattr(report, "wasxfail", None) or report.longrepr[2]
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI. {cause}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


@pytest.fixture(autouse=True)
def _own_default_gallery(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))


@pytest.fixture(scope="session")
def checkout():
    return CHECKOUT


@pytest.fixture(scope="session")
def shared():
    """The folder of real faces, scans, videos and weights, which is not part of the project."""
    folder = CHECKOUT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the test data in ../shared, beside the checkout")
    return folder


@pytest.fixture
def weights(shared, monkeypatch):
    """Puts the networks at hand, so that `auto` means `fused`. Otherwise it means `rgd`."""
    monkeypatch.setenv("CANTHUS_MODELS", str(shared / "models"))
    return shared / "models"


@pytest.fixture(scope="session")
def program():
    """Finds a program by name, or skips the test. .ci/run installs all that the tests use."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"needs {name} on PATH; .ci/run installs it")

    return find
