"""Enrolment and identification through the library and the command line, small and large.

PEOPLE is a folder with a folder of five photos or more for each person. Default: synthetic people.
"""

import argparse
import tempfile
from itertools import count
from pathlib import Path

from gallery_rig import command, portrait, report, timed
from PIL import Image

from canthus.gallery import Gallery
from canthus.gallery.media.folders import people_in
from canthus.gallery.media.photos import PHOTO_SUFFIXES
from canthus.models.options import MatcherName, Options

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("people", type=Path, nargs="?", metavar="PEOPLE")
parser.add_argument("--matcher", type=MatcherName, default=MatcherName.AUTO)
arguments = parser.parse_args()
fresh_names = (f"Person {number}" for number in count())


def synthetic(folder):
    for number in range(1, 6):
        (folder / str(number)).mkdir(parents=True)
        for yaw in (0, 8, -8, 16, -16) if number == 1 else (0,):
            portrait(number, yaw).save(folder / str(number) / f"{yaw}.jpg")
    return folder


def enlarged(photo, megapixels):
    path, picture = folder / f"{megapixels}-{photo.name}.jpg", Image.open(photo).convert("RGB")
    scale = (megapixels * 1e6 / picture.width / picture.height) ** 0.5
    picture.resize([round(side * scale) for side in picture.size]).save(path, quality=90)
    return path


def crowd(photos):
    sheet = Image.new("RGB", (1920, 1080), "grey")
    for place in range(20):
        picture = Image.open(photos[place % len(photos)])
        picture.thumbnail((384, 270))
        sheet.paste(picture, (place % 5 * 384, place // 5 * 270))
    sheet.save(folder / "crowd.jpg", quality=90)
    return folder / "crowd.jpg"


def enrol(what, photos):
    report(
        f"enrol {what}",
        matcher=matcher,
        library=timed(lambda: gallery.enroll(next(fresh_names), photos), 3),
        command=timed(lambda: command("enroll", next(fresh_names), *photos, *options)(), 3),
    )


def identify(what, photo):
    found = []
    report(
        f"identify {what}",
        matcher=matcher,
        library=timed(lambda: found.append(len(gallery.identify(photo))), 3),
        command=timed(command("identify", photo, *options), 3),
        faces=found[0],
    )


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    people = list(people_in(arguments.people or synthetic(folder / "in"), PHOTO_SUFFIXES).values())
    five, one_each = people[0][:5], [photos[0] for photos in people[:20]]
    options = ["--gallery", folder / "gallery", "--matcher", arguments.matcher]
    with Gallery(folder / "gallery", Options(arguments.matcher)) as gallery:
        for photo in one_each:
            gallery.enroll(next(fresh_names), photo)
        gallery.identify(five[0])
        matcher = gallery.recognizer().describer.name
        identify("one face", five[1])
        identify("one face in 48 megapixels", enlarged(five[1], 48))
        identify("twenty faces in 1080p", crowd(one_each))
        enrol("one photo", five[:1])
        enrol("five photos", five)
        enrol("five photos of 12 megapixels", [enlarged(photo, 12) for photo in five])
