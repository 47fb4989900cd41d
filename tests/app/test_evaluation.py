"""`canthus eval` on folders and videos, its arithmetic, and the picture of `identify --explain`."""

import json
import math
import shutil

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from canthus.app import cli
from canthus.app.evaluation import report
from canthus.app.evaluation.labels import Label, read_labels, visit_of
from canthus.app.evaluation.statistics import cmc, det, share, threshold_at, wilson
from canthus.app.evaluation.trials import Results, Trial, figures
from canthus.app.evaluation.video import KEPT_LOOKS, looks_in
from canthus.app.explain import explain, verdict
from canthus.gallery import Gallery
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.weights import EMBEDDER
from canthus.gallery.media.photos import read_photo
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import MatcherName, Options
from canthus.stream.capture.annotation import NAMED

RGD = Options(MatcherName.RGD)


def canthus(*arguments):
    return CliRunner().invoke(cli.build(), list(map(str, arguments)), catch_exceptions=False)


def rows_of(result, false_alarm=0.003):
    rows = map(json.loads, result.stdout.splitlines())
    return {row["faces"]: row for row in rows if row["false_alarm"] == false_alarm}


def counts(row, *measures):
    return [(row[measure]["count"], row[measure]["trials"]) for measure in measures]


def test_wilsons_interval_has_its_textbook_values():
    assert wilson(0, 100) == pytest.approx((0, 0.037), abs=1e-3)
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_an_interval_widens_when_the_errors_are_one_persons():
    hits = [True] * 20 + [False] * 180
    spread, bunched = share(hits, list(range(20)) * 10), share(hits, np.repeat(range(10), 20))
    assert spread.value == bunched.value == 0.1
    assert spread.high < 0.16 < 0.25 < bunched.high


def test_the_curves_count_unseen_faces_against_us():
    assert cmc([1, 1, 3, None], 3).tolist() == [0.5, 0.5, 0.75]
    alarms, misses = det([5, 2.5, -math.inf, 0.5], [3, 1])
    assert (alarms.tolist(), misses.tolist()) == ([0, 0.5], [0.75, 0.5])
    assert threshold_at(range(200), 0.01) == 197
    assert threshold_at(range(200), 0.003) is None


def test_each_kind_of_error_is_counted_in_its_own_group(monkeypatch, capsys):
    trials = [
        Trial("a", "Ann", True, 50, 5, 1, 3.0, {0.01: {"Ann"}}, {0.01: 0.4}),
        Trial("b", "Ann", True, 20, 30, 1, 0.1, {0.01: {"Ann", "Bo"}}, {0.01: 9.0}),
        Trial("c", "Bo", True, 19, 60, 2),
        Trial("d", "Bo", True),
        Trial("e", "Cy", False, 50, 5, None, 1.0, {0.01: {"Bo"}}),
        *(Trial("f", f"{n}", False, 50, 5, None, 0.5 - n) for n in range(99)),
    ]
    results = Results(trials, 2, [0.01])
    rows = {row.faces: row for row in figures(results)}
    whole = rows["all"]
    assert [s.count for s in (whole.rank_1, whole.missed, whole.misnamed)] == [2, 3, 1]
    assert (whole.strangers_named.value, whole.median_seconds_to_name) == (0.01, 0.4)
    assert whole.missed_at_measured_rate.count == 3
    assert {faces: row.missed.count for faces, row in rows.items() if faces != "all"} == {
        "under 20 px": 1,
        "20 to 30 px": 1,
        "45 px or more": 0,
        "no face found": 1,
        "turned under 20°": 0,
        "turned 20 to 45°": 1,
        "turned 45° or more": 1,
    }
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    report.show(results, "rgd")
    shown = capsys.readouterr()
    assert all(text in shown.out for text in ("75.0%", "3/4", "0.40 s", "no face found"))
    assert "e: Cy, as a stranger, was named Bo" in shown.err


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("person,start,end\nZoë,1.5,4\nBo,65,3601\n", "utf-8"),
        (
            "Visits\r\n\r\nEnd;Person;Start;Note\r\n4;Zoë;1,5;\r\n;;;\r\n1:00:01;Bo;1:05;x",
            "utf-8-sig",
        ),
        ('person\tstart\tend\n"Bo"\t 01:05 \t3601.0\nZoe\u0308\t0:01.5\t4\n', "utf-16"),
    ],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, text, encoding):
    (tmp_path / "door.csv").write_bytes(text.encode(encoding))
    assert read_labels(tmp_path / "door.csv") == [Label("Zoë", 1.5, 4), Label("Bo", 65, 3601)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "all three columns"),
        ("a.csv", b"person,start,end\nA,1:00,1:75", "60 seconds or more"),
        ("a.csv", b"person,start,end\n", "no visit"),
        ("a.csv", b"person,start,end\nAnn,soon,4", "line 2: 'soon' is not a time"),
        ("a.csv", b"person,start,end\nAnn,1", "line 2: '' is not a time"),
        ("a.csv", b"person,start,end\nAnn,1,5,4", "line 2 has more cells"),
        ("a.csv", b"person,start,end\n,1,4", "line 2: '' is not a name"),
        ("a.csv", b"person,start,end\nAnn,4,1", "line 2: the visit does not end"),
        ("a.csv", b"person,start,end\nAnn,1,4\nBo,3,5", "lines 2 and 3 overlap"),
        ("a.csv", b"person,start,end\nZo\xeb,1,4", "not UTF-8"),
        ("a.json", b'{"visits": [{"person": "Ann", "boxes": [[1, 2]]}]}', "visits.0.boxes.0"),
        ("a.json", b"[", "invalid json"),
    ],
)
def test_bad_labels_are_refused_with_the_place(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_labels(tmp_path / name)


def test_a_face_belongs_to_the_visit_that_is_there_then():
    left, right = (Label("", 2, 3, [(2, x, 0, 40, 50), (3, x, 100, 40, 50)]) for x in (0, 100))
    assert visit_of([left, right], 2.9, (90, 95, 40, 50)) == 1
    assert visit_of([left, right], 2.0, (90, 95, 40, 50)) is None
    assert visit_of([left, right], 5.0, (90, 95, 40, 50)) is None
    assert visit_of([Label("", 0, 4), Label("", 4, 8)], 4.2, (0, 0, 9, 9)) == 1


def test_a_folder_gives_trials_of_both_kinds_and_plots(cast, tmp_path):
    people = shutil.copytree(cast.people(1, 2, 3, yaws=(0, 15)), tmp_path / "people")
    PIL.Image.new("RGB", (200, 200), "grey").save(people / "Synthetic 1/3.jpg")
    (people / "Synthetic 2/4.jpg").write_bytes(b"not a photo")
    shutil.copy(cast.photo(1, -15), people / "Synthetic 3/5.jpg")
    result = canthus("eval", people, "--plots", tmp_path / "plots", "--gallery", tmp_path / "g")
    assert result.exit_code == 1
    assert f"error: {people}/Synthetic 2/4.jpg" in result.stderr
    assert "5.jpg: Synthetic 3 was named Synthetic 1" in result.stderr
    rows = rows_of(result)
    measures = "rank_1", "missed", "misnamed", "strangers_named"
    assert counts(rows["all"], *measures) == [(3, 5), (2, 5), (1, 5), (1, 5)]
    assert counts(rows["no face found"], "missed") == [(1, 1)]
    assert counts(rows["45 px or more"], "missed") == [(1, 4)]
    assert rows_of(result, 0.01).keys() == rows.keys()
    for name in ("cmc.png", "det.png"):
        assert read_photo(tmp_path / "plots" / name).std() > 5
    with Gallery(tmp_path / "g") as gallery:
        assert gallery.people() == []


def test_a_video_is_scored_against_its_boxes(cast, enrolled):
    result = canthus("eval", cast.video(1, 9), "--gallery", enrolled)
    whole = rows_of(result)["all"]
    assert counts(whole, "rank_1", "missed", "strangers_named") == [(1, 1), (0, 1), (0, 1)]
    assert 0 <= whole["median_seconds_to_name"] < 2


def test_a_video_is_scored_against_times_alone(cast, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("person,start,end\nvisitor,1,3\nSynthetic 2,4,6\nSynthetic 1,6.7,7\n")
    arguments = "eval", cast.video(1, 9), "--labels", labels, "--people", cast.people(1, 2)
    whole = rows_of(canthus(*arguments))["all"]
    assert counts(whole, "missed", "strangers_named") == [(2, 2), (1, 1)]
    labels.write_text("person,start,end\nvisitor,1:00,3:00\n")
    with pytest.raises(InputError, match="7 s long, but a visit is labelled at 60 s"):
        canthus(*arguments)


def test_a_video_gives_each_persons_looks_to_calibrate_on(cast):
    video, describer = cast.video(1, 9), Describer.load(RGD)
    people = looks_in(describer, video, read_labels(video.with_suffix(".json")), lambda _: None)
    assert list(people) == ["Synthetic 1", "Synthetic 9"]
    for (visit,), on_the_left in zip(people.values(), (True, False), strict=True):
        assert 3 <= len(visit) <= KEPT_LOOKS
        assert {bool(seen.face.centre_px[0] < 320) for seen in visit} == {on_the_left}


def test_too_little_data_is_refused(cast, tmp_path):
    with pytest.raises(CanthusError, match="calibrating takes 20"):
        canthus("eval", cast.people(1, 2, 3, yaws=(0, 15)), "--recalibrate")
    with pytest.raises(CanthusError, match="0 photos are left to try"):
        canthus("eval", cast.people(1, 2))
    with pytest.raises(CanthusError, match="nobody is enrolled"):
        canthus("eval", cast.video(1, 9))
    with pytest.raises(InputError, match="no labels beside it"):
        canthus("eval", shutil.copy(cast.video(1, 9), tmp_path))


def test_an_own_embedder_names_nobody_until_it_is_calibrated(
    shared, weights, tmp_path, monkeypatch
):
    monkeypatch.setenv("CANTHUS_EMBEDDER", str(weights / EMBEDDER.file))
    everyone = sorted(path for path in (shared / "data/orl").iterdir() if path.is_dir())
    for person in everyone[:22]:
        (tmp_path / "people" / person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[:2]:
            shutil.copy(photo, tmp_path / "people" / person.name)
    (first, again), (stranger, _) = (sorted(p.iterdir())[:2] for p in everyone[-2:])

    def named(photo):
        with Gallery() as gallery:
            return [face.person and face.person.name for face in gallery.identify(photo)]

    assert canthus("enroll", "Ann", first).exit_code == 0
    with pytest.raises(CanthusError, match="until it is calibrated"):
        named(again)
    result = canthus("eval", tmp_path / "people", "--recalibrate")
    assert "on the same people" in result.stderr
    assert rows_of(result)["all"]["rank_1"]["share"] > 0.9
    assert (named(again), named(stranger)) == (["Ann"], [None])
    assert "no longer" in canthus("eval", "reset").stderr
    with pytest.raises(CanthusError, match="until it is calibrated"):
        named(again)


def test_a_file_that_is_no_embedder_is_refused(cast, weights, tmp_path, monkeypatch):
    (tmp_path / "mine.onnx").write_bytes(b"\0" * 100)
    monkeypatch.setenv("CANTHUS_EMBEDDER", str(tmp_path / "mine.onnx"))
    with pytest.raises(CanthusError, match=r"mine\.onnx: .*give a face embedder"):
        canthus("eval", cast.people(1, 2, yaws=(0, 15)), "--recalibrate")


def test_the_explanation_draws_each_face_and_says_why(cast, enrolled, tmp_path):
    image = np.hstack([read_photo(cast.photo(number, 15)) for number in (1, 9)])
    with Gallery(enrolled, RGD) as gallery:
        gallery.rename("Synthetic 1", r"李明 $\nosuch$")
        recognizer = gallery.recognizer()
        sightings = recognizer.identify(image)
        explain(recognizer, image, sightings, tmp_path / "why.png")
        with pytest.raises(InputError, match="not a picture's name"):
            explain(recognizer, image, sightings, tmp_path / "why.txt")
    by_place = sorted(sightings, key=lambda sighting: sighting.box)
    (named, why), (_, why_not) = map(verdict, by_place)
    assert (named, "passes" in why, "short of" in why_not) == (r"Named 李明 $\nosuch$", True, True)
    halves = np.split(read_photo(tmp_path / "why.png"), 2)
    green = [(half == NAMED).all(axis=2).sum() > 1000 for half in halves]
    assert green == [sighting.person is not None for sighting in sightings]


def test_the_explanation_works_with_nobody_enrolled(cast, tmp_path):
    result = canthus("identify", cast.photo(1), "--explain", tmp_path / "why.png")
    assert json.loads(result.stdout)["person"] is None
    assert read_photo(tmp_path / "why.png").std() > 5
