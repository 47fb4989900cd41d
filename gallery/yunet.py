"""The `fused` matcher's face finder."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from canthus.gallery import runtime
from canthus.models.arrays import Image
from canthus.models.frames import Frame, warp
from canthus.models.pose import Face, invert, similarity
from canthus.models.regions import Region, merge_faces

STRIDES = (8, 16, 32)


class YuNet:
    """Finds faces and their five points."""

    SEARCH_PUPILS_PX = 6.0
    """The smallest face that the network finds reliably."""
    LARGEST_PUPILS_PX = 100.0
    SMALLEST_SOUGHT_PX = 12.0
    MOST_TURN_DEG = 85.0
    SEARCH_PIXELS_PER_S = 250_000
    SEARCH_SCORE, FOLLOW_SCORE, PHOTO_SCORE, SURE_SCORE = 0.55, 0.55, 0.7, 0.8
    FOLLOW_SIDE, FOLLOW_PUPILS_PX = 96, 20.0

    def __init__(self, weights: Path) -> None:
        self._weights = weights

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

    @cached_property
    def _any_size(self) -> Any:
        return self._load(-1)

    @cached_property
    def _one_size(self) -> Any:
        """A change of size costs as much as a small search, so following has its own copy."""
        return self._load(self.FOLLOW_SIDE)

    def search(self, frame: Frame, region: Region, scale: float) -> list[Face]:
        width, height = (
            32 * math.ceil(side * scale / 32) for side in (region.width, region.height)
        )
        centre = complex(region.left + region.right, region.top + region.bottom) / 2
        matrix = similarity(scale, complex(width, height) / 2 - scale * centre)
        image = warp(frame, matrix, width, height, colour=True)
        return [
            face.moved(invert(matrix)) for face in _detect(self._any_size, image, self.SEARCH_SCORE)
        ]

    def confirm(self, frame: Frame, found: Face) -> Face | None:
        return self.follow(frame, found)

    def follow(self, frame: Frame, expected: Face) -> Face | None:
        matrix = expected.upright(self.FOLLOW_SIDE, self.FOLLOW_PUPILS_PX)
        image = warp(frame, matrix, self.FOLLOW_SIDE, self.FOLLOW_SIDE, colour=True)
        faces = _detect(self._one_size, image, self.FOLLOW_SCORE)
        middle = self.FOLLOW_SIDE / 2
        nearest = min(faces, key=lambda face: math.hypot(*(face.centre_px - middle)), default=None)
        return nearest and nearest.moved(invert(matrix))


def _detect(request: Any, image: Image, least_score: float) -> list[Face]:
    rows = runtime.infer(request, image)
    scores = np.sqrt(np.clip(rows[:, 0], 0, 1) * np.clip(rows[:, 1], 0, 1))
    height, width = image.shape[:2]
    faces = []
    for index in np.flatnonzero(scores >= least_score).tolist():
        cell = index
        for stride in STRIDES:
            if cell < (cells := (height // stride) * (width // stride)):
                break
            cell -= cells
        row, column = divmod(cell, width // stride)
        faces.append(
            Face((rows[index, 2:].reshape(5, 2) + (column, row)) * stride, float(scores[index]))
        )
    return merge_faces(faces)
