"""The `fused` matcher's face finder."""

import math
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from canthus.gallery.describe import runtime
from canthus.models.arrays import Floats, Image
from canthus.models.face.frames import Frame, warp
from canthus.models.face.pose import Face, invert, similarity
from canthus.models.face.regions import Region, merge_faces

STRIDES, HEADS = (8, 16, 32), ("cls", "obj", "kps")
HEAD_CHANNELS = 16
"""The heads have twelve together, and the rest fill up a vector register."""
ANY_SIDE = -1
SEARCH_SIDES = (64, 96, 128, 192, 320)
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
        self._network = cache(self._load)

    def _load(self, side: int) -> runtime.Network:
        def prepared(model: Any) -> Any:
            ops = runtime.openvino().opset13
            model.reshape([1, 3, side, side])
            rows = ops.concat([_joined_heads(model, stride) for stride in STRIDES], 1)
            scores, points, _ = ops.variadic_split(rows, 2, [2, 10, -1]).outputs()
            rows = ops.concat([ops.sigmoid(scores), points], 2)
            return runtime.openvino().Model([rows], model.get_parameters())

        # The sides by which a face is followed place its points, and so keep every bit.
        may_round = side not in (FOLLOW_SIDE, GLANCE_SIDE)
        return runtime.Network(self._weights, prepared, str(side), bgr=True, may_round=may_round)

    def warm_up(self, frame: Frame) -> None:
        for side in SEARCH_SIDES:
            self.search(frame, Region(0, 0, side, side), 1.0)
        self._network(ANY_SIDE)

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


def _joined_heads(model: Any, stride: int) -> Any:
    """One stride's three heads as one, which gives a row for each cell.

    Each is a 1x1 convolution and a 3x3 one of each channel, both with biases. With a single
    channel those are so slow that they took a quarter of the whole network's time.
    """
    ops, heads = runtime.openvino().opset13, []
    for head in HEADS:
        node, constants = model.output(f"{head}_{stride}").node, list[Floats]()
        while node.get_type_name() != "Relu":
            if node.get_type_name() in ("Add", "Convolution", "GroupConvolution"):
                constants.append(runtime.constants(node.input_value(1))[0])
            node = node.input_value(0).get_node()
        heads.append([each.reshape(constants[0].size, -1) for each in constants])
    last_bias, spatial, first_bias, pointwise = (
        np.pad(rows, ((0, HEAD_CHANNELS - len(rows)), (0, 0)))
        for rows in map(np.vstack, zip(*heads, strict=True))
    )
    plain = {"strides": [1, 1], "dilations": [1, 1]}
    node = ops.convolution(
        node, pointwise[..., None, None], pads_begin=[0, 0], pads_end=[0, 0], **plain
    )
    node = ops.add(node, first_bias[None, ..., None])
    node = ops.group_convolution(
        node, spatial.reshape(-1, 1, 1, 3, 3), pads_begin=[1, 1], pads_end=[1, 1], **plain
    )
    node = ops.add(node, last_bias[None, ..., None])
    return ops.reshape(ops.transpose(node, [0, 2, 3, 1]), [1, -1, HEAD_CHANNELS], False)


def _detect(network: runtime.Network, image: Image, least_score: float) -> list[Face]:
    rows = network(image)
    squares = rows[:, 0] * rows[:, 1]
    found = np.flatnonzero(squares >= least_score**2)
    if not len(found):
        return []
    corners, strides = _cells(*image.shape[:2])
    points = rows[found, 2:].reshape(-1, 5, 2) * strides[found] + corners[found]
    return _merged(points, np.sqrt(squares[found]))


def _merged(points: Floats, scores: Floats) -> list[Face]:
    """Some ten cells find each face. Those that are nearly as sure as the best are averaged."""
    order = np.argsort(-scores).tolist()
    middles, sure, faces = (points.sum(axis=1) @ (0.2, 0.2j)).tolist(), scores.tolist(), []
    while order:
        best, reach = order[0], 0.8 * Face(points[order[0]]).pupils_px
        near = [n for n in order if abs(middles[n] - middles[best]) <= reach]
        alike = [n for n in near if sure[n] > sure[best] - 0.1]
        faces.append(Face(points[alike].sum(axis=0) / len(alike), sure[best]))
        order = [n for n in order if n not in near]
    return merge_faces(faces) if len(faces) > 1 else faces


@lru_cache(maxsize=32)
def _cells(height: int, width: int) -> tuple[Floats, Floats]:
    """For each of the network's rows, its cell's (1, 2) corner and (1, 1) side in pixels."""
    grids = [np.mgrid[:height:stride, :width:stride][::-1].reshape(2, -1).T for stride in STRIDES]
    sides = np.repeat(np.array(STRIDES, float), [len(grid) for grid in grids])
    return np.vstack(grids)[:, None].astype(float), sides[:, None, None]
