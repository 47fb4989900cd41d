"""canthus.toml, as people write and save it."""

import pytest

from canthus.app.settings import read_settings
from canthus.models.errors import InputError

pytestmark = pytest.mark.quick

TEXT = """# Zoë's house
gallery = "state"
false_alarm = 0.001

[[cameras]]
name = "Haustür"
address = "rtsp://cam.example/live"
password_file = 'secrets/door'
watch_zones = [[[0, 0], [0.5, 0], [0.5, 1]]]

[[cameras]]
name = "clip"
address = "clip.mp4"

[mqtt]
host = "broker.example"
ca_file = "ca.pem"
"""


def read(tmp_path, data):
    (tmp_path / "canthus.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_settings(tmp_path / "canthus.toml")


def test_paths_start_from_the_files_folder(tmp_path):
    settings = read(tmp_path, TEXT)
    door, clip = settings.cameras
    assert settings.options.false_alarm == 0.001
    assert (door.name, door.address) == ("Haustür", "rtsp://cam.example/live")
    assert door.watch_zones == (((0, 0), (0.5, 0), (0.5, 1)),)
    paths = [settings.gallery, door.password_file, clip.address, settings.mqtt.ca_file]
    expected = ["state", "secrets/door", "clip.mp4", "ca.pem"]
    assert list(map(str, paths)) == [str(tmp_path / name) for name in expected]


def test_a_turn_may_be_in_quotes_like_any_number(tmp_path):
    assert read(tmp_path, TEXT.replace('"clip"', '"clip"\nrotate = "90"')).cameras[1].rotate == 90


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert read(tmp_path, TEXT.replace("\n", "\r\n").encode(encoding)) == read(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("false_alarm", "false-alarms", 'no setting "false-alarms"; did you mean "false_alarm"'),
        ('address = "clip', 'adress = "clip', '"adress" in cameras 2; did you mean "address"'),
        ("[[cameras]]", "[[camera]]", 'did you mean "cameras"'),
        ("host", "Hots", '"Hots" in mqtt; did you mean "host"'),
        ('ca_file = "ca.pem"', 'http = "h:1"', "move it to the top"),
        ("password_file = 'secrets/door'", 'password = "hunter2"', 'did you mean "password_env"'),
        ("gallery", "zzz", "the settings there are gallery, keys"),
        ('name = "clip"', "", "cameras 2, name is missing"),
        ('"clip"', '"Haustür"', "two are named Haustür"),
        ("0.5, 1]", "640, 1]", "cameras 1, watch_zones 1 3 1 is wrong; it should be less than"),
        ("0.001", "3", "false_alarm is wrong"),
        ("false_alarm = 0.001", "retention_days = true", "retention_days is wrong; give a number"),
        ("0.5, 1]", "0.5, true]", "cameras 1, watch_zones 1 3 2 is wrong; give a number"),
        ('ca_file = "ca.pem"', "port = true", "mqtt, port is wrong; give a number"),
        ("'secrets/door'", r'"C:\Users\hunter2"', "line 8.*single ones if it has backslashes"),
        ('"rtsp://cam.example/live"', '["hunter2"]', "address is wrong"),
    ],
)
def test_a_mistake_is_named_with_its_fix_and_no_value_is_echoed(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, TEXT.replace(old, new))
    assert str(caught.value).startswith(str(tmp_path / "canthus.toml"))
    assert "hunter2" not in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXT.encode("cp1252"), "save it as UTF-8"),
        (b"#" * 2_000_000, "too large"),
        (b"a = " + b"[" * 100_000, "not valid TOML"),
        (b'[cameras]\nname = "a"', "double brackets"),
    ],
    ids=["ansi", "large", "deep", "table"],
)
def test_what_is_not_settings_is_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, data)
