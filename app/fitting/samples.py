"""Degraded copies of the photographs, which stand for looks through a camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from canthus.app.fitting.photos import Photo
from canthus.gallery.media.video import Recording
from canthus.models.arrays import Image
from canthus.models.face.degrade import degrade
from canthus.models.face.frames import Still
from canthus.models.face.pose import Face

COPIES = {"london": 6, "pointing04": 1, "orl": 3}
ALSO_SHARP = {"london", "orl"}
"""Their sharp photographs are fitted on too. Pointing'04 has too many of too few people."""
PUPILS_RANGE_PX = (12, 64)
CLUTTER_SHARE, HOOD_SHARE = 0.5, 0.4


@dataclass(frozen=True)
class Sample:
    photo: Photo
    frame: Still
    face: Face
    clean: bool
    """The photograph itself, as it would be enrolled."""

    @property
    def is_sharp(self) -> bool:
        return self.frame is self.photo.frame

    @property
    def is_typical(self) -> bool:
        """Whether it counts where every person should weigh about the same."""
        return self.clean or not self.is_sharp or self.photo.collection in ALSO_SHARP


def make_samples(photos: list[Photo], scenery: list[Still]) -> Iterator[Sample]:
    rng = np.random.default_rng(1)
    for photo in photos:
        if photo.enrols:
            yield Sample(photo, photo.frame, photo.face, clean=True)
        else:
            yield Sample(photo, photo.frame, photo.face, clean=False)
        for _ in range(COPIES[photo.collection]):
            frame = photo.frame
            if photo.collection == "london" and rng.random() < CLUTTER_SHARE:
                frame = _with_backdrop(frame, scenery[rng.integers(len(scenery))])
            if photo.collection != "orl" and rng.random() < HOOD_SHARE:
                frame = _hooded(frame, photo.face, scenery[rng.integers(len(scenery))], rng)
            pupils_px = min(photo.face.pupils_px, np.exp(rng.uniform(*np.log(PUPILS_RANGE_PX))))
            yield Sample(photo, *degrade(frame, photo.face, pupils_px, rng), clean=False)


def read_scenery(data: Path) -> list[Still]:
    """Frames with no face in them: bottles and cars."""
    scenery = []
    for path in sorted(data.glob("video/no_faces/*.mp4")):
        with Recording(path) as recording:
            for number, frame in enumerate(recording.frames()):
                if number % 15 == 0:
                    scenery.append(Still.from_rgb(frame.rgb(0, 0, *frame.grey.shape[::-1])))
    return scenery


def _with_backdrop(frame: Still, scenery: Still) -> Still:
    """Replace the studio's plain wall, lest the fit count on it."""
    height, width = frame.grey.shape
    wall = np.zeros((height + 2, width + 2), np.uint8)
    flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 255 << 8
    for corner in ((0, 0), (width - 1, 0)):
        if frame.grey[corner[::-1]] > 170:
            cv2.floodFill(frame.image, wall, corner, (0,), (14,) * 3, (14,) * 3, flags)
    share = cv2.blur(cv2.dilate(wall[1:-1, 1:-1], np.ones((3, 3))), (3, 3)).astype("f4") / 255
    return _covered(frame, scenery, share)


def _hooded(frame: Still, face: Face, scenery: Still, rng: np.random.Generator) -> Still:
    """Hide the ears and hair, as a hood or scarf does. A profile then seems less turned."""
    centre = face.centre_px + face.pupils_px * rng.normal(0, 0.15, 2)
    size = face.pupils_px * rng.uniform((2.6, 3.6), (3.8, 4.8))
    share = np.ones(frame.grey.shape, np.float32)
    cv2.ellipse(share, (centre.tolist(), size.tolist(), 0), (0,), -1)
    return _covered(frame, scenery, cv2.blur(share, (int(rng.integers(3, 20)),) * 2))


def _covered(frame: Still, scenery: Still, share: Image) -> Still:
    backdrop = cv2.resize(scenery.image, frame.grey.shape[::-1])
    return Still.from_rgb(cv2.blendLinear(backdrop, frame.image, share, 1 - share))
