"""The two neural networks of the `fused` matcher, run by OpenVINO on one thread."""

import hashlib
import math
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.errors import InputError
from canthus.models.frames import Frame, warp
from canthus.models.pose import Face, fit_similarity, invert, similarity
from canthus.models.regions import Region, merge_faces

STRIDES = (8, 16, 32)
EMBEDDER_SIDE, SFACE_SIZE = 112, 128
EMBEDDER_POINTS_PX = np.array(
    [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ]
)
"""Where embedders of the ArcFace family expect the five points."""
_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
}


@cache
def _openvino() -> Any:
    # Importing the model converter, which the package does by itself, sends a usage report.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino
    import openvino.opset13

    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


def _compile(model: Any, *, bgr: bool = False, signed: bool = False) -> Any:
    """Make a model take (1, height, width, 3) RGB bytes."""
    openvino = _openvino()
    steps = openvino.preprocess.PrePostProcessor(model)
    steps.input(0).tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input(0).model().set_layout(openvino.Layout("NCHW"))
    pixels = steps.input(0).preprocess().convert_element_type(openvino.Type.f32)
    if bgr:
        pixels.reverse_channels()
    if signed:
        pixels.mean(127.5).scale(127.5)
    return _core().compile_model(steps.build(), "CPU", _SETTINGS).create_infer_request()


def _infer(request: Any, image: Image) -> Floats:
    request.set_input_tensor(
        _openvino().Tensor(np.ascontiguousarray(image[None]), shared_memory=True)
    )
    request.infer()
    return np.array(request.get_output_tensor().data[0])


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
        openvino = _openvino()
        ops = openvino.opset13
        model = _core().read_model(self._weights)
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
        return _compile(openvino.Model([ops.concat(heads, 1)], model.get_parameters()), bgr=True)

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
    rows = _infer(request, image)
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


class Embedder:
    """An ONNX face embedder that takes 112x112 RGB from 0 to 255, as SFace does.

    With `signed` it takes them from -1 to 1, as most ArcFace exports do.
    """

    def __init__(self, weights: Path, *, signed: bool = False) -> None:
        self._weights, self._signed = weights, signed

    def fingerprint(self) -> bytes:
        try:
            with self._weights.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest() + bytes([self._signed])
        except OSError as error:
            raise InputError(self._weights, str(error.strerror).lower(), "check the path") from None

    @cached_property
    def _request(self) -> Any:
        try:
            model = _core().read_model(self._weights)
            # SFace's file lists the weights that its quantised ones replaced as unused inputs.
            used = [p for p in model.get_parameters() if p.output(0).get_target_inputs()]
            model = _openvino().Model(model.get_results()[:1], used)
            model.reshape([1, 3, EMBEDDER_SIDE, EMBEDDER_SIDE])
            return _compile(model, signed=self._signed)
        except RuntimeError:
            fix = "give an ONNX model with one input of 1x3x112x112"
            raise InputError(self._weights, "this is not a face embedder", fix) from None

    def embed(self, frame: Frame, face: Face, *, thorough: bool = False) -> Floats:
        """`thorough` averages with the mirror image, which is worth its cost in a template."""
        matrix = fit_similarity(face.points_px, EMBEDDER_POINTS_PX)
        image = warp(frame, matrix, EMBEDDER_SIDE, EMBEDDER_SIDE, colour=True)
        sides = [image, image[:, ::-1]] if thorough else [image]
        return np.asarray(np.mean([_infer(self._request, side).ravel() for side in sides], axis=0))
