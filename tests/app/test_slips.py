"""A mistyped folder, a misplaced address or an output with the wrong name does no harm."""

import platform
import shutil
import signal
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import typer
from matplotlib.figure import Figure
from store_support import add_person, visit

from canthus.app import cli
from canthus.app.figures import save_figure
from canthus.gallery import Gallery
from canthus.gallery.media.outputs import check_output
from canthus.models.errors import InputError
from canthus.stream import replay
from canthus.stream.capture.encoding import Encoder
from canthus.stream.journal.journal import Journal

ADDRESSES = [
    "rtsp://admin:hunter2@camera.example/stream",
    "door=rtsp://admin:it's hunter2/@camera.example",
    "http://camera.example/video?user=admin&password=hunter2",
    "rtsp://camera.example/user=admin_password=hunter2.sdp",
    "admin:hunter2@camera.example/stream",
]
STOPPED_WITH_A_COPY = """
import os, sys
from canthus.app import cli
from canthus.stream.journal import backups, restoring
number = int(sys.argv.pop(1))
backups._move_into = restoring._restore = lambda *_: os.kill(os.getpid(), number)
cli.main()
"""


@pytest.fixture
def site(tmp_path):
    with Journal(tmp_path / "site") as journal:
        journal.append([visit(add_person(journal.store, "Ann"))])
    return tmp_path / "site"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        *((command, 0) for command in ("list", "changes", "events", "doctor --matcher rgd")),
        ("identify --matcher rgd PHOTO", 0),
        *((command, 1) for command in ("forget Ann", "rename Ann Bo", "consent Ann yes")),
        *((command, 1) for command in ("show Ann a.png", "backup a.zip", "restore a.zip")),
        *((command, 1) for command in ("eval reset", "eval a.mp4", "replay a.mp4")),
    ],
)
def test_a_command_that_adds_nothing_makes_no_gallery(
    canthus, cast, tmp_path, monkeypatch, command, status
):
    monkeypatch.chdir(tmp_path)
    words = [cast.photo(1) if word == "PHOTO" else word for word in command.split()]
    assert canthus(*words, "--gallery", "mistyped").status == status
    assert list(tmp_path.iterdir()) == []


def test_every_command_with_a_gallery_takes_the_settings(canthus, site, tmp_path, monkeypatch):
    def commands(group):
        for name, command in group.commands.items():
            yield from commands(command) if hasattr(command, "commands") else [(name, command)]

    for name, command in commands(typer.main.get_command(cli.build())):
        options = {parameter.name for parameter in command.params}
        assert ("config" in options) == ("gallery" in options and name != "demo"), name
    (config := tmp_path / "canthus.toml").write_text('gallery = "site"\nkeys = "keys"')
    assert canthus("list", "--config", config).records[0]["name"] == "Ann"
    monkeypatch.setenv("CANTHUS_CONFIG", str(config))
    assert canthus("list", "--gallery", tmp_path / "other").records == []
    assert canthus("keys", "show").status == 0 and (tmp_path / "keys").is_dir()
    assert len(canthus("events").records) == 1
    assert canthus("backup", tmp_path / "saved.zip").status == canthus("forget", "Ann").status == 0
    assert not (tmp_path / "gallery").exists()


def test_an_emptied_gallery_is_damage_and_spoils_no_backup(canthus, site, tmp_path):
    canthus("backup", backup := tmp_path / "saved.zip", "--gallery", site)
    good = backup.read_bytes()
    (site / "gallery.sqlite").write_bytes(b"")
    for command in (["list"], ["backup", backup], ["forget", "Ann"]):
        done = canthus(*command, "--gallery", site)
        assert done.status == 1 and "has been emptied" in done.errors[0]
    (site / "gallery.sqlite").unlink()
    assert "is missing; run `canthus restore`" in canthus("list", "--gallery", site).errors[0]
    assert backup.read_bytes() == good
    assert canthus("restore", backup, "--gallery", site).records[0]["people"] == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("command", ["backup", "restore"])
def test_no_copy_outlasts_a_signal_or_after_a_kill_a_forget(
    canthus, site, tmp_path, command, number
):
    canthus("backup", backup := tmp_path / "saved.zip", "--gallery", site)
    arguments = [str(number.value), command, backup, "--gallery", site]
    done = subprocess.run(
        [sys.executable, "-c", STOPPED_WITH_A_COPY, *arguments],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    assert done.returncode in (128 + number, -signal.SIGKILL)
    if number == signal.SIGKILL:
        assert list(tmp_path.rglob(".canthus-*/**/*.sqlite"))
        assert canthus("forget", "Ann", "--gallery", site).status == 0
    assert list(tmp_path.rglob(".canthus-*")) == []


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("a.mp4", "replay --matcher rgd --annotate OUT VIDEO"),
        ("a.mp4", "demo --out OUT"),
        ("canthus-demo.mp4", "demo"),
        ("a.png", "show ONE OUT"),
        ("a.jpg", "identify --matcher rgd PHOTO --explain OUT"),
        ("det.png", "eval . --plots ."),
        ("a.png", "eval 3d-3d . --plot OUT"),
        ("a.zip", "backup OUT"),
    ],
)
def test_no_output_replaces_the_users_file(
    canthus, cast, enrolled, tmp_path, monkeypatch, name, command
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CANTHUS_GALLERY", str(enrolled))
    shutil.copy(original := cast.video(1) if name.endswith("mp4") else cast.photo(1), name)
    words = {"OUT": name, "VIDEO": cast.video(1), "PHOTO": cast.photo(1), "ONE": cast.name(1)}
    done = canthus(*(words.get(word, word) for word in command.split()))
    assert done.status == 1 and f"{name}: it exists" in done.errors[-1]
    assert (tmp_path / name).read_bytes() == original.read_bytes()


@pytest.mark.parametrize("suffix", ["png", "jpg", "pdf", "svg", "mp4", "mov", "mkv"])
def test_an_earlier_output_is_replaced_even_if_it_was_cut_short(tmp_path, suffix):
    path, rng = tmp_path / f"out.{suffix}", np.random.default_rng(0)
    noise = rng.integers(0, 256, (40, 240, 320, 3), np.uint8)
    if suffix.startswith("m"):
        with Encoder(path, Fraction(1, 10), signed=True) as encoder:
            for number, picture in enumerate(noise):
                encoder.write(picture, number / 10)
            check_output(shutil.copy(path, path.with_stem("cut short")))
    else:
        (figure := Figure()).subplots().imshow(noise[0])
        save_figure(figure, path)
    assert path.stat().st_size > 140_000 or suffix == "jpg"
    check_output(path)


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_in_the_wrong_place_is_never_echoed(canthus, site, address):
    for command in (
        *("replay X", "enroll Ann X", "enroll --from X", "identify X", "eval X", "classifier X"),
        *("run --config X", "list --gallery X", "restore X", "forget X", "subscribe X", "X"),
        *("events --from X", "worker --camera X", "replay a.mp4 --jobs X"),
    ):
        words = [address if word == "X" else word for word in command.split()]
        done = canthus(*words, *["--gallery", site] * ("gallery" not in command))
        assert done.status and "hunter2" not in f"{done.out}{done.errors}", command
    with Gallery(site) as gallery:
        for work in (replay, gallery.identify, lambda file: gallery.enroll("Ann", [file])):
            with pytest.raises(InputError, match="camera's address") as caught:
                work(address)
            assert "hunter2" not in str(caught.value)


def test_a_password_given_as_its_files_name_is_not_echoed(canthus, tmp_path):
    camera = '[[cameras]]\nname = "a"\naddress = "rtsp://127.0.0.1:1/"\npassword_file = "hunter2"'
    (config := tmp_path / "canthus.toml").write_text(camera)
    (error,) = canthus("run", "--matcher", "rgd", "--config", config).errors
    assert "is not there" in error and "hunter2" not in error


@pytest.mark.parametrize("command", ["run 0", "worker 0", "subscribe", "replay a.mp4"])
def test_windows_is_refused_in_one_line(canthus, tmp_path, monkeypatch, command):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.delattr(signal, "SIGHUP")
    done = canthus(*command.split())
    assert done.status == 1 and len(done.errors) == 1 and "WSL" in done.errors[0]
    assert list(tmp_path.iterdir()) == []
