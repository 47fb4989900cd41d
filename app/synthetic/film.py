"""Films heads walking through a hall, and writes down who was where."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from canthus.app.synthetic.camera import Light, Pose, Shot, paint
from canthus.app.synthetic.mesh import Mesh
from canthus.models.arrays import Image
from canthus.models.face.pose import PUPILS_MM
from canthus.stream.capture.encoding import Encoder

SIZE = (640, 360)
FPS = 15
PAUSE_S = 1.0
"""The empty hall before, between and after the visits of `one_by_one`."""
GRAIN = 2.0
"""The sensor's noise, in grey levels."""


@dataclass(frozen=True)
class Walk:
    """Someone who moves steadily from one shot to another, under the first one's light."""

    name: str
    mesh: Mesh
    start_s: float
    seconds: float
    first: Shot
    last: Shot
    enrolled: bool = True

    def shot(self, time_s: float) -> Shot | None:
        done = (time_s - self.start_s) / self.seconds
        if not 0 <= done < 1:
            return None
        ends = [
            (*shot.eyes_px, 1 / shot.pupils_px, shot.pose.yaw, shot.pose.pitch, shot.pose.roll)
            for shot in (self.first, self.last)
        ]
        x, y, distance, *pose = np.dot((1 - done, done), ends).tolist()
        bob = 0.04 / distance * math.sin(11 * time_s) * (self.first != self.last)
        return replace(self.first, eyes_px=(x, y + bob), pupils_px=1 / distance, pose=Pose(*pose))


def one_by_one(
    people: Sequence[tuple[str, Mesh, bool]], size: tuple[int, int] = SIZE, seconds: float = 2.0
) -> list[Walk]:
    """Each (name, mesh, enrolled) walks up to the camera in turn, on alternate sides."""
    width, height = size
    visits = []
    for index, (name, mesh, enrolled) in enumerate(people):
        side = 1 if index % 2 else -1
        light = Light(azimuth=-20 * side, elevation=20, ambient=0.65)
        first = Shot(
            ((0.5 + 0.14 * side) * width, 0.33 * height), 0.09 * height, Pose(10 * side, -3)
        )
        last = Shot(((0.5 + 0.2 * side) * width, 0.42 * height), 0.15 * height, Pose(-8 * side, 2))
        start_s = PAUSE_S + index * (seconds + PAUSE_S)
        visits.append(
            Walk(name, mesh, start_s, seconds, replace(first, light=light), last, enrolled)
        )
    return visits


def frames(
    visits: Sequence[Walk], size: tuple[int, int] = SIZE, fps: int = FPS
) -> Iterator[tuple[float, Image]]:
    """Each frame's time and picture, until the hall has been empty for `PAUSE_S`."""
    width, height = size
    hall, rng = _hall(width, height), np.random.default_rng(0)
    grain = rng.normal(0, GRAIN, (height + 32, width + 32, 1)).round().astype(np.int8).repeat(3, 2)
    for time_s in _times(visits, fps):
        picture = hall.copy()
        present = [(shot, visit.mesh) for visit in visits if (shot := visit.shot(time_s))]
        for shot, mesh in sorted(present, key=lambda seen: seen[0].pupils_px):
            _paint_body(picture, mesh, shot)
            paint(picture, mesh, shot)
        y, x = rng.integers(32, size=2)
        yield time_s, cv2.add(picture, grain[y : y + height, x : x + width], dtype=cv2.CV_8U)


def film(path: Path, visits: Sequence[Walk], size: tuple[int, int] = SIZE, fps: int = FPS) -> Path:
    """Write the video, and beside it the .json file of labels that `canthus eval` reads."""
    with Encoder(path, Fraction(1, fps)) as encoder:
        for time_s, picture in frames(visits, size, fps):
            encoder.write(picture, time_s)
    times = _times(visits, fps)
    labels = [
        {
            "person": visit.name,
            "enrolled": visit.enrolled,
            "boxes": [[round(t, 3), *shot.box] for t in times if (shot := visit.shot(t))],
        }
        for visit in visits
    ]
    truth = {"fps": fps, "frames": len(times), "visits": labels}
    path.with_suffix(".json").write_text(json.dumps(truth), encoding="utf-8")
    return path


def _times(visits: Sequence[Walk], fps: int) -> list[float]:
    end_s = max((visit.start_s + visit.seconds for visit in visits), default=0) + PAUSE_S
    return [number / fps for number in range(round(end_s * fps))]


def _hall(width: int, height: int) -> Image:
    """Walls, a floor and a glass door, a little out of focus."""
    shapes = [
        ((176, 170, 160), [(0, 0), (0.24, 0.06), (0.24, 0.8), (0, 1)]),
        ((190, 184, 173), [(1, 0), (0.76, 0.06), (0.76, 0.8), (1, 1)]),
        ((224, 222, 216), [(0, 0), (1, 0), (0.76, 0.06), (0.24, 0.06)]),
        ((134, 112, 90), [(0, 1), (1, 1), (0.76, 0.8), (0.24, 0.8)]),
        ((84, 92, 100), [(0.4, 0.17), (0.6, 0.17), (0.6, 0.8), (0.4, 0.8)]),
        ((196, 214, 226), [(0.415, 0.2), (0.494, 0.2), (0.494, 0.76), (0.415, 0.76)]),
        ((196, 214, 226), [(0.506, 0.2), (0.585, 0.2), (0.585, 0.76), (0.506, 0.76)]),
        ((96, 128, 122), [(0.85, 0.24), (0.95, 0.21), (0.95, 0.5), (0.85, 0.48)]),
    ]
    picture = np.full((height, width, 3), (206, 200, 189), np.uint8)
    for colour, corners in shapes:
        outline = np.multiply(corners, (width, height)).astype(np.int32)
        cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_AA)
    daylight = np.linspace(1.04, 0.84, height)[:, None, None]
    return (cv2.GaussianBlur(picture, (0, 0), height / 300) * daylight).astype(np.uint8)


def _paint_body(picture: Image, mesh: Mesh, shot: Shot) -> None:
    """A flat torso behind the mesh, which carries on from its widest point and its last colour."""
    colour = mesh.texture[-1].mean(axis=0) * shot.light.shade(np.array([0.0, 0.0, 1.0]))
    shoulder = mesh.vertices_mm[mesh.vertices_mm[:, 0].argmax()]
    chest = shot.project(shoulder[None] * (0, 1, 1))[0, :2]
    half = np.array(
        [(55, -38), (135, -18), (178, 0), (200, 25), (212, 70), (225, 300), (225, 2000)]
    )
    outline = chest + np.vstack([half, half[::-1] * (-1, 1)]) * shot.pupils_px / PUPILS_MM
    cv2.fillPoly(picture, [(outline * 16).astype(np.int32)], colour.tolist(), cv2.LINE_AA, shift=4)
