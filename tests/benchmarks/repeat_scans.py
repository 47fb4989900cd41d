"""python tests/benchmarks/repeat_scans.py FOLDER

Real repeat scans through `Gallery.enroll` and the scan matcher. FOLDER holds, at any depth, files
named PERSON_WHAT: scans in any format, or x y z text as .txt, such as GavabDB's cara1_frontal1.
Each person is enrolled from their first frontal scan and probed with the others. Then each of their
scans is the enrolled one in turn. For strangers, each person is left out and probed.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from canthus.gallery import Gallery
from canthus.gallery.describe.scan_probes import FoundSurface
from canthus.gallery.describe.scans import SCAN_SUFFIXES, read_scan
from canthus.gallery.match.same_shape import of_one_person
from canthus.gallery.match.scan_recognizer import ScanRecognizer
from canthus.models.errors import InputError
from canthus.models.options import MatcherName, Options


def scan_files(folder, scratch):
    """By name, frontal ones first. Text is copied as .xyz, less a last line that is cut off."""
    files = {}
    for path in sorted(folder.rglob("*_*"), key=lambda p: ("frontal" not in p.name, p.name)):
        if path.suffix == ".txt":
            files[path.stem] = scratch / f"{path.stem}.xyz"
            files[path.stem].write_text(path.read_text().rpartition("\n")[0])
        elif path.suffix.lower() in SCAN_SUFFIXES:
            files[path.stem] = path
    return files


def told(recognizer, surface, person):
    sighting = recognizer.sight(FoundSurface(surface))
    if sighting.person:
        return "named" if sighting.person.name == person else "misnamed"
    return "undecided" if sighting.reason else "called a stranger"


def main(folder, scratch):
    people = defaultdict(dict)
    for name, path in scan_files(folder, scratch).items():
        try:
            people[name.partition("_")[0]][path] = read_scan(path)
        except InputError as error:
            print(f"{name}: {error.cause}")
    counts = defaultdict(Counter)
    with Gallery(scratch / "gallery", Options(MatcherName.RGD)) as gallery:
        recognizer = ScanRecognizer(gallery.store, Options())
        for person, scans in people.items():
            gallery.enroll(person, next(iter(scans)))
        for person, scans in people.items():
            first = next(iter(scans))
            gallery.forget(person)
            counts["strangers"].update(told(recognizer, one, person) for one in scans.values())
            for enrolled in reversed(scans):
                gallery.enroll(person, enrolled)
                others = [surface for path, surface in scans.items() if path != enrolled]
                answers = [told(recognizer, surface, person) for surface in others]
                counts["any scan enrolled"].update(answers)
                if enrolled == first:
                    counts["first frontal scan enrolled"].update(answers)
                else:
                    gallery.forget(person)
    for person, scans in people.items():
        stored, *own = scans.values()
        foreign = [one for name in people if name != person for one in people[name].values()]
        for whose, surfaces in (("own", own), ("someone else's", foreign)):
            answers = (of_one_person([stored], {0: surface})[0] for surface in surfaces)
            counts[f"adding {whose} scan"].update(
                "refused" if a is False else "taken" for a in answers
            )
    print(f"{len(people)} people, {sum(map(len, people.values()))} scans")
    for trial, count in counts.items():
        print(
            f"{trial}: {count.total()} probes;",
            ", ".join(f"{n} {a}" for a, n in count.most_common()),
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
