"""The commands that manage a gallery, run as a user runs them, and the class behind them."""

import csv
import io
import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from store_support import add_person, visit

from canthus.gallery import Gallery
from canthus.gallery.records import NotEnrolledError
from canthus.models.errors import InputError
from canthus.models.options import MatcherName, Options
from canthus.stream.journal.journal import Journal

PROGRAM = [sys.executable, "-m", "canthus.app"]


def test_good_files_are_enrolled_beside_bad_ones(canthus, cast, tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "cut.jpg").write_bytes(cast.photo(1).read_bytes()[:2000])
    Image.new("RGB", (300, 300), "grey").save(tmp_path / "wall.png")
    (tmp_path / "bare").mkdir()
    bad = [tmp_path / n for n in ("bare", "missing.jpg", "empty.jpg", "cut.jpg", "wall.png")]
    done = canthus("enroll", "--matcher", "rgd", "Zoë", *bad, cast.photo(1), cast.photo(1))
    assert done.status == 1
    assert [line.split(": ")[:2] for line in done.errors] == [["error", str(path)] for path in bad]
    assert [record["status"] for record in done.records] == ["added", "repeat"]
    assert canthus("enroll", "--matcher", "rgd", "Nobody", *bad).status == 1
    assert "name first" in canthus("enroll", cast.photo(2), cast.photo(2, yaw=5)).errors[0]
    assert [(one["name"], one["views"]) for one in canthus("list").records] == [("Zoë", 1)]


def test_a_littered_people_folder_enrols_as_a_clean_one(canthus, cast, tmp_path):
    folder = shutil.copytree(cast.people(1, 2), tmp_path / "people")
    (folder / cast.name(1) / "1.jpg").rename(folder / cast.name(1) / "PHOTO.JPG")
    for litter in (".DS_Store", "Thumbs.db", "._photo.jpg"):
        for place in (folder, folder / cast.name(1)):
            (place / litter).write_bytes(b"\0\5\x16\7")
    done = canthus("enroll", "--matcher", "rgd", "--from", folder, "--expires", "2999-01-01")
    assert done.status == 0 and [record["status"] for record in done.records] == ["added"] * 2
    assert all(record["expires"] for record in canthus("list").records)
    (folder / "Empty").mkdir()
    shutil.copy(cast.photo(3), folder / "loose.jpg")
    again = canthus("enroll", "--matcher", "rgd", "--from", folder, "--consent", "asked again")
    assert all(record["consent"] and record["expires"] for record in canthus("list").records)
    assert again.status == 1 and len(again.records) == 2
    assert "loose.jpg is passed over" in again.errors[0] and "no photo" in again.errors[1]


def test_the_library_takes_lists_and_pictures_in_memory(cast, tmp_path):
    picture = np.asarray(Image.open(cast.photo(1)))
    with Gallery(tmp_path, Options(MatcherName.RGD)) as gallery:
        files = cast.photo(1).parent.glob("*.jpg")
        verdicts = gallery.enroll("Ann", files, [picture], picture / 255, consent="asked")
        assert [verdict.status for verdict in verdicts] == ["refused", "added", "repeat"]
        (face,) = gallery.identify(np.asarray(Image.open(cast.photo(1, yaw=5))))
        assert (face.person.name, face.person.consent) == ("Ann", "asked")
        with pytest.raises(InputError, match="canthus replay"):
            gallery.identify("door.mp4")


def test_enrolling_from_a_camera(canthus, cast):
    done = canthus(
        "enroll", "--matcher", "rgd", "Walker", "--camera", cast.video(1), "--seconds", 4
    )
    assert done.status == 0, done.errors
    (face,) = canthus("identify", "--matcher", "rgd", cast.photo(1)).records
    assert face["person"]["name"] == "Walker"


def test_one_portrait_is_the_same_person_however_it_was_saved(canthus, cast, enrolled, tmp_path):
    portrait, folder = Image.open(cast.photo(2, yaw=5)), tmp_path / "saved"
    folder.mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    portrait.rotate(90).save(folder / "turned.jpg", exif=exif)
    portrait.convert("CMYK").save(folder / "cmyk.jpg")
    portrait.convert("RGBA").save(folder / "alpha.png")
    portrait.convert("L").convert("I").point(lambda v: v * 257).convert("I;16").save(
        folder / "deep.png"
    )
    portrait.save(folder / "phone.heic")
    portrait.save(folder / "web.webp")
    portrait.resize((6930, 6930)).save(folder / "48-megapixels.jpg")
    done = canthus("identify", "--gallery", enrolled, "--matcher", "rgd", folder)
    assert done.status == 0
    assert [face["person"]["name"] for face in done.records] == [cast.name(2)] * 7


def test_identify_goes_on_past_bad_files_and_leaves_strangers_unnamed(
    canthus, cast, enrolled, tmp_path
):
    Image.new("RGB", (200, 200)).save(tmp_path / "dark.png")
    files = [tmp_path / "missing.png", tmp_path / "dark.png", cast.photo(9), cast.photo(3)]
    done = canthus("identify", "--gallery", enrolled, "--matcher", "rgd", *files)
    assert done.status == 1 and len(done.errors) == 2 and "no face" in done.errors[1]
    stranger, known = done.records
    assert list(known) == ["file", "box", "person", "score", "reason", "candidates"]
    assert (stranger["person"], known["person"]["name"]) == (None, cast.name(3))


def test_rename_consent_forget_and_their_log(canthus, tmp_path):
    assert "nobody is enrolled" in canthus("list").errors[0]
    with Gallery() as gallery:
        id = add_person(gallery.store, "Anna").id
        with pytest.raises(NotEnrolledError, match="did you mean Anna"):
            gallery.forget("anna")
    assert canthus("rename", "Anna", "O'Brien").records[0]["name"] == "O'Brien"
    (record,) = canthus("consent", "O'Brien", "by letter", "--expires", "2999-01-01T12:00Z").records
    assert (record["consent"], record["expires"]) == ("by letter", "2999-01-01T12:00:00Z")
    assert canthus("consent", "O'Brien", "--expires", "2001-01-01").status == 1
    assert canthus("consent", "O'Brien", "--no-expiry").records[0]["expires"] is None
    assert canthus("backup", tmp_path / "saved.zip").status == 0
    done = canthus("forget", "Nobody", "O'Brien")
    assert (done.status, done.records, len(done.errors)) == (1, [{"forgotten": id}], 1)
    assert canthus("restore", tmp_path / "saved.zip").records[0]["forgotten"] == 1
    log = canthus("changes")
    assert "Brien" not in log.out
    assert [(one["action"], one["person_id"]) for one in log.records[-2:]] == [
        ("forgotten", id),
        ("restored", None),
    ]


def test_events_are_searched_and_exported(canthus, tmp_path):
    assert "recorded none" in canthus("events").errors[0]
    with Journal(tmp_path / "gallery") as journal:
        person = add_person(journal.store, "=SUM(1)")
        journal.append(
            [visit(person), visit(camera="yard"), visit(person, time="2020-01-01T00:00Z")]
        )

    def numbers(*options):
        return [event["seq"] for event in canthus("events", *options).records]

    assert numbers() == [1, 2, 3]
    assert numbers("--person", "=SUM(1)", "--from", "2021-01-01") == [1]
    assert numbers("--type", "unknown") == numbers("--camera", "yard") == [2]
    assert numbers("--last", 2) == numbers("--since", 1) == [2, 3]
    assert "none of the 3" in canthus("events", "--camera", "attic").errors[0]
    rows = csv.DictReader(io.StringIO(canthus("events", "--csv").out))
    assert [row["name"] for row in rows] == ["'=SUM(1)", "", "'=SUM(1)"]


def test_a_closed_pipe_ends_quietly(tmp_path):
    with Journal(tmp_path) as journal:
        journal.append(visit() for _ in range(1000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "events", "--gallery", tmp_path], **pipes) as process:
        assert json.loads(process.stdout.readline())["seq"] == 1
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_leaves_only_whole_people(cast, tmp_path):
    for number in range(200):
        shutil.copytree(cast.people(1, 2) / cast.name(1), tmp_path / "people" / str(number))
    command = [
        *PROGRAM,
        "enroll",
        "--matcher",
        "rgd",
        "--from",
        tmp_path / "people",
        "--gallery",
        tmp_path,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1] and process.returncode == 130
    with Gallery(tmp_path) as gallery:
        assert {person.views for person in gallery.people()} == {1} and len(gallery.people()) < 200


def test_a_terminal_gets_readable_lines_that_it_cannot_obey(tmp_path):
    with Gallery(tmp_path) as gallery:
        gallery.store.set_consent(add_person(gallery.store, "[red]李明").id, "\x1b[2Jwiped")
    ours, theirs = pty.openpty()
    subprocess.run([*PROGRAM, "list", "--gallery", tmp_path], stdout=theirs, check=True)
    line = os.read(ours, 1000).decode()
    os.close(ours)
    os.close(theirs)
    assert line.startswith("[red]李明  1 view, lacks") and line.strip().endswith(r"\x1b[2Jwiped")


def test_listing_imports_no_heavy_library(tmp_path):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "list", "--gallery", tmp_path]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"av", "numpy", "rich", "PIL", "zmq"}
