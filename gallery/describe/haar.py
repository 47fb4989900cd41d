"""Finds faces and eyes with OpenCV's Haar cascades, which need no download."""

import math
from pathlib import Path

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.errors import CanthusError
from canthus.models.face.frames import Frame, warp
from canthus.models.face.landmarks import Landmarker
from canthus.models.face.pose import Face, average_face, invert, similarity
from canthus.models.face.regions import Region, merge_faces, same_place

# Where a face lies in each cascade's window, in window widths: its centre from the window's, its
# pupil distance, and its yaw. Medians over the photographs that the landmarks are fitted on.
FRONTAL = (0.0, 0.08, 0.37, 0.0)
PROFILE = (-0.18, 0.085, 0.33, -40.0)
MOST_WINDOWS = 200


def _cascade(name: str) -> cv2.CascadeClassifier:
    if hasattr(cv2, "CascadeClassifier"):
        folder = Path(cv2.data.haarcascades)  # type: ignore[attr-defined]
        cascade = cv2.CascadeClassifier(str(folder / f"haarcascade_{name}.xml"))
        if not cascade.empty():
            return cascade
    raise CanthusError(
        f"OpenCV {cv2.__version__} has no Haar cascades; uninstall every opencv package, "
        "then install opencv-contrib-python-headless"
    )


class HaarEyes:
    def __init__(self) -> None:
        self._cascade = _cascade("eye")

    def __call__(self, picture: Image) -> Floats | None:
        """The centre of the eye in a picture at 1 mm to the pixel."""
        half = cv2.resize(picture, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
        boxes: Floats = np.array(self._cascade.detectMultiScale(half, 1.2, 1, maxSize=(26, 26)))
        return (boxes[0, :2] + boxes[0, 2:] / 2) / 0.6 if len(boxes) else None


class HaarFinder:
    """The cascades propose windows; the landmarker fits a face to each and judges the fit."""

    SEARCH_PUPILS_PX = 7.5
    LARGEST_PUPILS_PX = math.inf
    SMALLEST_SOUGHT_PX = 17.0
    MOST_TURN_DEG = 62.0
    SEARCH_PIXELS_PER_S = 60_000
    SEARCH_SCORE, FOLLOW_SCORE, PHOTO_SCORE, SURE_SCORE = 0.6, 0.3, 0.6, 0.9

    def __init__(self, landmarker: Landmarker) -> None:
        self._landmarker = landmarker
        self._frontal, self._profile = _cascade("frontalface_alt2"), _cascade("profileface")

    def warm_up(self, frame: Frame) -> None:
        self.search(frame, Region(0, 0, 64, 64), 1.0)

    def search(self, frame: Frame, region: Region, scale: float) -> list[Face]:
        width, height = math.ceil(region.width * scale), math.ceil(region.height * scale)
        matrix = similarity(scale, -scale * complex(region.left, region.top))
        grey = warp(frame, matrix, width, height)
        faces: list[Face] = []
        for cascade, layout, side in (
            (self._frontal, FRONTAL, 1),
            (self._profile, PROFILE, 1),
            (self._profile, PROFILE, -1),
        ):
            across, down, pupils, yaw = layout
            windows = cascade.detectMultiScale(grey if side > 0 else cv2.flip(grey, 1), 1.2, 1)
            for x, y, size, _ in sorted(map(tuple, windows))[:MOST_WINDOWS]:
                centre = np.array([x + size * (0.5 + across), y + size * (0.5 + down)])
                centre[0] = centre[0] if side > 0 else width - 1 - centre[0]
                rough = average_face(centre, pupils * size, side * yaw).moved(invert(matrix))
                if not any(same_place(rough, face) for face in faces):
                    faces += self._fit(frame, rough, self.SEARCH_SCORE)
        return merge_faces(faces)

    def confirm(self, frame: Frame, found: Face) -> Face | None:
        return found

    def follow(self, frame: Frame, expected: Face) -> Face | None:
        return next(iter(self._fit(frame, expected, self.FOLLOW_SCORE)), None)

    def glance(self, frame: Frame, expected: Face) -> Face | None:
        return self.follow(frame, expected)

    def _fit(self, frame: Frame, rough: Face, least_score: float) -> list[Face]:
        face = self._landmarker.judge(frame, self._landmarker.refine(frame, rough))
        return [face] if face.score >= least_score else []
