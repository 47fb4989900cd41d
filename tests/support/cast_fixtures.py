"""Synthetic people, known by number, as the files that users have. Read them; never change them."""

import shutil
from functools import cache

import pytest


class Cast:
    """People 0 to 15 are unlike each other, and 1, 2, 3 and 9 most. Each file is made once."""

    def __init__(self, folders):
        self._folders = folders
        for method in ("photo", "scan", "video", "people"):
            setattr(self, method, cache(getattr(self, method)))

    @staticmethod
    def name(number):
        return f"Synthetic {number}"

    def photo(self, number, yaw=0, pitch=0, roll=0, pupils_px=70, azimuth=0, gain=1.0):
        """A JPEG portrait, five times `pupils_px` square, lit from `azimuth` degrees."""
        from PIL import Image

        from canthus.app.synthetic.camera import Light, Pose, photograph
        from canthus.app.synthetic.heads import head

        path = self._folders.mktemp("photo") / f"synthetic-{number}.jpg"
        light = Light(azimuth=azimuth, gain=gain)
        picture = photograph(head(number), Pose(yaw, pitch, roll), light, pupils_px)
        Image.fromarray(picture).save(path, quality=92)
        return path

    def scan(self, number, suffix=".obj"):
        from canthus.app.synthetic.heads import head

        return head(number).write(self._folders.mktemp("scan") / f"synthetic-{number}{suffix}")

    def video(self, *numbers, size=(640, 360), seconds=2.0, fps=15):
        """They walk up one after another, with a second of empty hall around each visit.

        The labels are in the .json file beside it, and call people 1 to 3 enrolled.
        """
        from canthus.app.synthetic.film import film, one_by_one
        from canthus.app.synthetic.heads import head

        people = [(self.name(number), head(number), number in (1, 2, 3)) for number in numbers]
        path = self._folders.mktemp("video") / "hall.mp4"
        return film(path, one_by_one(people, size, seconds), size, fps)

    def people(self, *numbers, yaws=(0,)):
        """A folder with a folder of photos for each person."""
        folder = self._folders.mktemp("people")
        for number in numbers:
            (folder / self.name(number)).mkdir()
            for index, yaw in enumerate(yaws, 1):
                shutil.copy(self.photo(number, yaw), folder / self.name(number) / f"{index}.jpg")
        return folder


@pytest.fixture(scope="session")
def cast(tmp_path_factory):
    return Cast(tmp_path_factory)


@pytest.fixture(scope="session")
def _three_enrolled(cast, tmp_path_factory):
    from canthus.gallery import Gallery
    from canthus.models.options import MatcherName, Options

    folder = tmp_path_factory.mktemp("enrolled") / "gallery"
    with Gallery(folder, Options(MatcherName.RGD)) as gallery:
        for number in (1, 2, 3):
            verdicts = gallery.enroll(cast.name(number), cast.photo(number))
            assert [verdict.status for verdict in verdicts] == ["added"]
    return folder


@pytest.fixture
def enrolled(_three_enrolled, tmp_path):
    """This test's own gallery folder, with people 1, 2 and 3 enrolled from a frontal photo each."""
    return shutil.copytree(_three_enrolled, tmp_path / "enrolled")
