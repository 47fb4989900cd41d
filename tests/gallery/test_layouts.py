"""Folders of people as they are really kept, with real matching where the names leave doubt."""

import shutil

import pytest

from canthus.gallery import Gallery
from canthus.models.errors import InputError
from canthus.models.options import MatcherName, Options

# Each file with its synthetic person, then who is found, each with their number of files.
LAYOUTS = {
    "flat": (
        {"Ann Lee.jpg": 1, "Ann Lee 2.jpg": 1, "ann_lee (3).JPG": 1, "bob.jpg": 2},
        {"Ann Lee": 3, "bob": 1},
    ),
    "remarks": (
        {"Ann Lee.jpg": 1, "Ann Lee at work.jpg": 1, "Ann Lee - 副本.jpg": 1, "Ann Lee Jr.jpg": 2},
        {"Ann Lee": 3, "Ann Lee Jr": 1},
    ),
    "numbers count pictures": ({"Ann 1.jpg": 1, "Ann 2.jpg": 1}, {"Ann": 2}),
    "numbers count people": (
        {"Pupil 1.jpg": 1, "Pupil 1 (2).jpg": 1, "Pupil 2.jpg": 2},
        {"Pupil 1": 2, "Pupil 2": 1},
    ),
    "groups by name": (
        {"staff/Ann/1.jpg": 1, "staff/1042/1.jpg": 2, "contractors/Cy/1.jpg": 3},
        {"Ann": 1, "1042": 1, "Cy": 1},
    ),
    "groups by face": (
        {"Vertrieb/Ann/1.jpg": 1, "Vertrieb/Bob/1.jpg": 2, "Recht/Cy/1.jpg": 3},
        {"Ann": 1, "Bob": 1, "Cy": 1},
    ),
    "flat groups in groups": (
        {"Leeds/Sales/Ann Lee.jpg": 1, "Leeds/Sales/Bob Ray.jpg": 2, "Leeds/Legal/Cy Oh.jpg": 3},
        {"Ann Lee": 1, "Bob Ray": 1, "Cy Oh": 1},
    ),
    "people with subfolders": (
        {"Ann/New York/1.jpg": 1, "Ann/Wedding/1.jpg": 1, "Bob/Holiday/1.jpg": 2},
        {"Ann": 2, "Bob": 1},
    ),
    "people whose names are like other things": (
        {"2001/1.jpg": 1, "id_7/1.jpg": 2, "A/1.jpg": 3, "My/1.jpg": 9},
        {"2001": 1, "id_7": 1, "A": 1, "My": 1},
    ),
    "a wrong file among someone's own": (
        {"Ann/1.jpg": 1, "Ann/2.jpg": 1, "Ann/Wedding.jpg": 1, "Ann/Party.jpg": 2},
        {"Ann": 4},
    ),
    "people beside groups and files": (
        {"Ann/2023/1.jpg": 1, "ann 2.jpg": 1, "family/Bob/front.jpg": 2, "Cy Oh.jpg": 3},
        {"Ann": 2, "Bob": 1, "Cy Oh": 1},
    ),
}


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    with Gallery(tmp_path_factory.mktemp("nobody"), Options(MatcherName.RGD)) as gallery:
        yield gallery


@pytest.fixture
def laid_out(cast, tmp_path):
    def lay_out(files):
        for index, (name, number) in enumerate(files.items()):
            (path := tmp_path / "people" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(cast.photo(number, 15) if index % 2 else cast.photo(number), path)
        return tmp_path / "people"

    return lay_out


def counts(layout):
    return {
        name: sum(len([*path.rglob("*.jpg")]) if path.is_dir() else 1 for path in paths)
        for name, paths in layout.people.items()
    }


@pytest.mark.parametrize("kind", LAYOUTS)
def test_everyone_is_found_under_their_own_name(gallery, laid_out, kind):
    files, expected = LAYOUTS[kind]
    layout = gallery.layout_of(laid_out(files))
    assert (counts(layout), layout.strays, layout.refused) == (expected, [], [])


def test_no_name_is_guessed(gallery, laid_out):
    files = {"staff/IMG_2041.jpg": 1, "staff/Di.jpg": 9, "Ann/beach.jpg": 1, "Ann/party.jpg": 2}
    layout = gallery.layout_of(laid_out(files | {"Bob/1.jpg": 2, "Legal/Cy/1.jpg": 3}))
    assert counts(layout) == {"Bob": 1, "Di": 1}
    causes = " ".join(error.cause for error in layout.refused)
    assert len(layout.refused) == 3
    assert all(part in causes for part in ("nobody's", "different people", "not clear"))


def test_groups_of_one_are_not_taken_for_people(gallery, laid_out):
    layout = gallery.layout_of(laid_out({"Sales/Ann Lee/1.jpg": 1, "Legal/Cy Oh.jpg": 3}))
    assert not layout.people and len(layout.refused) == 2


def test_an_empty_folder_and_a_loop_are_refused(gallery, tmp_path):
    with pytest.raises(InputError, match="no photo"):
        gallery.layout_of(tmp_path)
    (tmp_path / "staff").symlink_to(tmp_path)
    assert "too deep" in str(gallery.layout_of(tmp_path).refused[0])


def test_the_command_enrols_them_and_keeps_to_enrolled_spellings(canthus, cast, laid_out):
    canthus("enroll", "--matcher", "rgd", "Ann Lee", cast.photo(1, -15))
    folder = laid_out({"ann_lee.jpg": 1, "IMG_1.jpg": 3, "staff/Bob Ray 2.jpg": 2})
    shutil.copytree(cast.scan(3).parent, folder / "staff", dirs_exist_ok=True)
    (folder / "staff" / cast.scan(3).name).rename(folder / "staff/Cy.obj")
    done = canthus("enroll", "--matcher", "rgd", "--from", folder)
    assert done.status == 1 and "IMG_1.jpg: its name is nobody's" in done.errors[0]
    people = {one["name"]: one for one in canthus("list").records}
    assert people.keys() == {"Ann Lee", "Bob Ray", "Cy"}
    assert (people["Ann Lee"]["views"], people["Cy"]["scans"]) == (2, 1)
