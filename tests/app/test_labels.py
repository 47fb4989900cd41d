"""Labels with the spaces and the number formats of spreadsheets."""

import pytest

from canthus.app.evaluation.labels import label_key, read_labels
from canthus.models.errors import InputError

pytestmark = pytest.mark.quick


def labelled(tmp_path, rows):
    (tmp_path / "door.csv").write_text(f"person;start;end\n{rows}", "utf-8")
    return read_labels(tmp_path / "door.csv")


@pytest.mark.parametrize("name", ["Mary\xa0Ann", "Mary  Ann\xa0", "\u200bMary\u202fAnn"])
def test_a_name_that_looks_the_same_is_the_same(tmp_path, name):
    (label,) = labelled(tmp_path, f"{name};1;2")
    assert label.person == label_key(name) == "Mary Ann"


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        ("1,200;1,300.5", (1200, 1300.5)),
        ("1.200;1.300,5", (1200, 1300.5)),
        ("1,200;3,5", (1.2, 3.5)),
        ("0,250;1,200", (0.25, 1.2)),
        ("1.200;3", (1.2, 3)),
        ("1\xa0200;1'300.5", (1200, 1300.5)),
        ("0:01,200;0:03", (1.2, 3)),
    ],
)
def test_the_other_times_tell_thousands_from_thousandths(tmp_path, times, seconds):
    (label,) = labelled(tmp_path, f"Ann;{times}")
    assert (label.start_s, label.end_s) == seconds


def test_a_time_that_could_be_either_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: '1,200' could be 1200 or 1\.2 s"):
        labelled(tmp_path, "Ann;1,200;1,210")


def test_a_row_of_totals_is_no_visit(tmp_path):
    assert [one.person for one in labelled(tmp_path, "A;1;2\nB;3;4\nTotal;4;6")] == ["A", "B"]
