"""People's names, read from files as they are really saved."""

import unicodedata
from pathlib import Path

import pytest

from canthus.gallery.enrol.file_names import name_key, names_in

pytestmark = pytest.mark.quick

SAVED_AS = {
    "Ann Lee": [
        *("Ann Lee.jpg", "Ann Lee 2.jpg", "Ann Lee (2).JPG", "Ann Lee(3).png", "Ann Lee-2.jpg"),
        *("Ann_Lee_0001.jpg", "Ann Lee2.jpg", "Ann Lee - Copy.jpg", "Ann Lee - Copy (2).jpg"),
        *("Ann Lee copy 2.heic", "Copy of Ann Lee.jpg", "Ann Lee (another copy).jpg"),
        *("Ann Lee.jpg.jpg", "Ann%20Lee.jpg", "Ann Lee 2024-05-01.jpg", "20240501_Ann_Lee.jpg"),
        *("07 - Ann Lee.jpg", "Ann Lee left profile.jpg", "Ann Lee  2 (1).jpg", "Ann Lee #2.jpg"),
        *("Photo of Ann Lee.jpg", "Ann Lee_IMG_2041.jpg", "Ann Lee.2.jpg", "Ann Lee 2.mp4"),
        *(
            "Ann Lee-300x300.jpg",
            "Ann Lee v2.jpg",
            "Ann Lee\uff082\uff09.jpg",
            "IMG_2041 Ann Lee.jpg",
            "Ann Lee 20240501_081500.jpg",
        ),
    ],
    "Anne-Marie O'Neil Jr.": ["Anne-Marie O'Neil Jr..jpg", "Anne-Marie O'Neil Jr. 2.jpg"],
    "Zoë Young": [unicodedata.normalize("NFD", "Zoë Young 2.jpg")],
    "李安": ["李安.jpg", "李安2.jpg", "李安 (2).jpg"],
    "Lee, Ann": ["Lee, Ann 2.jpg"],
    "Ann New": ["Ann New.jpg"],
    "Ann Lee (Sales)": ["Ann Lee (Sales).jpg", "Ann Lee (Sales) 2.jpg"],
    "Ada": ["Ada.jpg", "Ada 20240501.jpg"],
    "E1042": ["E1042.jpg", "E1042_2.jpg"],
    None: [
        *("IMG_2041.HEIC", "DSC00012.JPG", "PXL_20240501_081500123.MP.jpg", "1.jpg", "front.jpg"),
        *("WhatsApp Image 2024-05-01 at 08.15.00.jpeg", "IMG-20240501-WA0003.jpg", "P1020345.JPG"),
        *("Screenshot 2024-05-01 at 8.15.00 AM.png", "2024-05-01 08.15.00.jpg", "photo (3).jpg"),
        *("3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f.jpg", "team photo.jpg", "left_profile.jpg"),
        *("IMG_E2041.JPG", "WIN_20240501_08_15_00_Pro.jpg", "signal-2024-05-01-081500.jpg"),
    ],
}


@pytest.mark.parametrize(
    ("file", "name"), [(file, name) for name, files in SAVED_AS.items() for file in files]
)
def test_a_files_name_gives_the_persons(file, name):
    names = names_in(Path(file))
    assert (names and names[0]) == name


def test_spellings_of_one_name_share_a_key():
    assert len(set(map(name_key, ["Ann Lee", "ann_lee", "Ann.Lee", "ANN-LEE", "AnnLee"]))) == 1
    assert name_key("Ann Lee") != name_key("Ann Leed")
