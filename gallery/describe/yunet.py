"""The `fused` matcher's face finder."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from canthus.gallery.describe import runtime
from canthus.models.arrays import Image
from canthus.models.face.frames import Frame, warp
from canthus.models.face.pose import Face, invert, similarity
from canthus.models.face.regions import Region, merge_faces

STRIDES = (8, 16, 32)
ANY_SIDE = -1
SEARCH_SIDES = (64, 96, 128, 160, 224)
"""A change of size costs more than a small search, so each of these has its own copy of the
network, and a search is padded to the next."""
FOLLOW_SIDE, GLANCE_SIDE, WINDOW_PUPILS = 96, 64, 4.8


class YuNet:
    """Finds faces and their five points."""

    SEARCH_PUPILS_PX = 6.0
    """The smallest face that the network finds reliably."""
    LARGEST_PUPILS_PX = 100.0
    SMALLEST_SOUGHT_PX = 12.0
    MOST_TURN_DEG = 85.0
    SEARCH_PIXELS_PER_S = 250_000
    SEARCH_SCORE, FOLLOW_SCORE, PHOTO_SCORE, SURE_SCORE = 0.55, 0.55, 0.7, 0.8

    def __init__(self, weights: Path) -> None:
        self._weights = weights
        self._network = cache(runtime.loading(weights)(self._load))

    def _load(self, side: int) -> Any:
        openvino = runtime.openvino()
        ops = openvino.opset13
        model = runtime.read(self._weights)
        model.reshape([1, 3, side, side])
        heads = [
            ops.concat(
                [
                    model.output(f"{head}_{stride}").node.input_value(0)
                    for head in ("cls", "obj", "kps")
                ],
                2,
            )
            for stride in STRIDES
        ]
        return runtime.compile_for_pictures(
            openvino.Model([ops.concat(heads, 1)], model.get_parameters()), bgr=True
        )

    def warm_up(self, frame: Frame) -> None:
        for side in (*SEARCH_SIDES, 2 * SEARCH_SIDES[-1]):
            self.search(frame, Region(0, 0, side, side), 1.0)

    def search(self, frame: Frame, region: Region, scale: float) -> list[Face]:
        width, height = (
            32 * math.ceil(side * scale / 32) for side in (region.width, region.height)
        )
        side = next((side for side in SEARCH_SIDES if side >= max(width, height)), ANY_SIDE)
        if side != ANY_SIDE:
            width = height = side
        centre = complex(region.left + region.right, region.top + region.bottom) / 2
        matrix = similarity(scale, complex(width, height) / 2 - scale * centre)
        image = warp(frame, matrix, width, height, colour=True)
        return [
            face.moved(invert(matrix))
            for face in _detect(self._network(side), image, self.SEARCH_SCORE)
        ]

    def confirm(self, frame: Frame, found: Face) -> Face | None:
        return self.follow(frame, found)

    def follow(self, frame: Frame, expected: Face) -> Face | None:
        return self._near(frame, expected, FOLLOW_SIDE)

    def glance(self, frame: Frame, expected: Face) -> Face | None:
        return self._near(frame, expected, GLANCE_SIDE)

    def _near(self, frame: Frame, expected: Face, side: int) -> Face | None:
        matrix = expected.upright(side, side / WINDOW_PUPILS)
        image = warp(frame, matrix, side, side, colour=True)
        faces, middle = _detect(self._network(side), image, self.FOLLOW_SCORE), side * (1 + 1j) / 2
        nearest = min(faces, key=lambda face: abs(face.centre - middle), default=None)
        return nearest and nearest.moved(invert(matrix))


def _detect(request: Any, image: Image, least_score: float) -> list[Face]:
    rows = runtime.infer(request, image)
    squares = rows[:, 0] * rows[:, 1]
    height, width = image.shape[:2]
    faces = []
    for index in np.flatnonzero(squares >= least_score**2).tolist():
        cell = index
        for stride in STRIDES:
            if cell < (cells := (height // stride) * (width // stride)):
                break
            cell -= cells
        row, column = divmod(cell, width // stride)
        faces.append(
            Face(
                (rows[index, 2:].reshape(5, 2) + (column, row)) * stride, math.sqrt(squares[index])
            )
        )
    return merge_faces(faces)
