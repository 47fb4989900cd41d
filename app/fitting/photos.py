"""The public photographs that parameters are fitted on, with five points labelled by YuNet."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from canthus.gallery.describe.yunet import YuNet
from canthus.models.arrays import Floats
from canthus.models.face.frames import Still, warp
from canthus.models.face.pose import MIRRORED, Face, invert, similarity, transform
from canthus.models.face.regions import Region

SIDE, PUPILS_PX = 384, 72.0
LONDON_PUPILS, LONDON_ENDOCANTHIONS = [0, 1], [22, 23]
LABELLING_VIEWS = 8


@dataclass(frozen=True)
class Photo:
    collection: str
    number: int
    """The person's folder number, which decides their fold."""
    name: str
    frame: Still
    face: Face
    enrols: bool
    """Whether it stands for a photo that a user would enrol. No probe is made from it."""
    published_px: Floats | None
    """(4, 2) pupils and endocanthions, where the publishers give them."""
    sitting: int
    """0 or 1: the two halves of a person's photos that are least alike."""
    above_deg: float
    component: int
    """The same for London's people of one gender and group, as its publishers give them, or -1."""

    @property
    def person(self) -> str:
        return f"{self.collection}/{self.number}"


def _files(data: Path) -> Iterator[tuple[str, Path, bool]]:
    for path in sorted(data.glob("london/*/*.jpg")):
        yield "london", path, path.stem.endswith("_03")
    for path in sorted(data.glob("pointing04/*/*.jpg")):
        series, tilt, pan = _pointing(path.stem)
        # Fifteen people have half the photos; a chequerboard of poses is enough of them.
        if tilt == 0 or (tilt + pan) // 15 % 2 == series % 2:
            yield "pointing04", path, series == 1 and tilt == 0 and abs(pan) <= 30
    for path in sorted(data.glob("orl/*/*.pgm")):
        yield "orl", path, path.stem in ("1", "2")


def read_photos(data: Path, detector: YuNet) -> Iterator[Photo]:
    published = json.loads((data / "london/landmarks.json").read_text())
    rng, components = np.random.default_rng(0), _components(data)
    for collection, path, enrols in _files(data):
        frame = Still.from_rgb(np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)))
        height, width = frame.grey.shape
        faces = detector.search(frame, Region(0, 0, width, height), min(0.6, 160 / height))
        face = _steady(frame, faces[0], detector, rng) if faces else None
        if face is None:
            continue
        scale = min(1.0, PUPILS_PX / face.pupils_px)
        side = round(SIDE * scale * face.pupils_px / PUPILS_PX)
        matrix = similarity(scale, complex(side, side) / 2 - scale * complex(*face.centre_px))
        points = None
        if collection == "london" and enrols:
            marked = np.array(published[f"{path.parent.name}/{path.name}"])[
                LONDON_PUPILS + LONDON_ENDOCANTHIONS
            ]
            points = transform(marked, matrix)
        crop = Still.from_rgb(warp(frame, matrix, side, side, colour=True))
        number = int(re.sub(r"\D", "", path.parent.name))
        component = components[number] if collection == "london" else -1
        face, facts = face.moved(matrix), (*_sitting(collection, path.stem), component)
        yield Photo(collection, number, path.stem, crop, face, enrols, points, *facts)


def _components(data: Path) -> dict[int, int]:
    with (data / "london/people.csv").open(newline="") as file:
        groups = {int(row["person"]): (row["gender"], row["group"]) for row in csv.DictReader(file)}
    return {number: sorted(set(groups.values())).index(group) for number, group in groups.items()}


def _pointing(name: str) -> list[int]:
    """The series, tilt and pan."""
    return [int(part) for part in re.findall(r"(?<=person\d\d)\d|[+-]\d+", name)]


def _sitting(collection: str, name: str) -> tuple[int, float]:
    """And the degrees from above. London's smile in one half, and Pointing'04's came twice."""
    if collection == "pointing04":
        series, tilt, _ = _pointing(name)
        return series - 1, -tilt
    return int(name.rpartition("_")[2]) > 5, 0


def _steady(frame: Still, face: Face, detector: YuNet, rng: np.random.Generator) -> Face | None:
    """The median of YuNet's points over shifted, rescaled and mirrored views."""
    mirror = Still.from_rgb(cv2.flip(frame.image, 1))
    flip = np.array([[-1, 0, frame.grey.shape[1] - 1], [0, 1, 0.0]])
    found = []
    for view in range(LABELLING_VIEWS):
        shift = rng.normal(0, 0.1 * face.pupils_px, 2)
        points = face.centre_px + shift + (face.points_px - face.centre_px) * rng.uniform(0.7, 0.95)
        if view % 2 == 0:
            if again := detector.follow(frame, Face(points)):
                found.append(again.points_px)
        elif again := detector.follow(mirror, Face(transform(points, flip)[MIRRORED])):
            found.append(transform(again.points_px, invert(flip))[MIRRORED])
    return Face(np.median(found, axis=0)) if len(found) > LABELLING_VIEWS // 2 else None
