"""The network that turns a face into a vector: SFace, or a user's own of the same family."""

import hashlib
import platform
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from canthus.gallery import runtime
from canthus.models.arrays import Floats, Image
from canthus.models.errors import InputError
from canthus.models.framing import SIDE

SFACE_SIZE = 128
SFACE_ACTIVATIONS = (-64 / 15, 191 / 15)
"""What SFace's layers take in, in 255 steps with one at zero. Batch normalisation holds every
layer to about this range, whatever the picture."""


class Embedder:
    """An ONNX face embedder that takes 112x112 RGB from 0 to 255, as SFace does.

    With `signed` it takes them from -1 to 1, as most ArcFace exports do. With the range of its
    `activations` it runs in bytes where that is quicker.
    """

    def __init__(
        self, weights: Path, *, signed: bool = False, activations: tuple[float, float] | None = None
    ) -> None:
        self._weights, self._signed, self._activations = weights, signed, activations

    def fingerprint(self) -> bytes:
        try:
            with self._weights.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest() + bytes([self._signed])
        except OSError as error:
            raise InputError(self._weights, str(error.strerror).lower(), "check the path") from None

    def __call__(self, picture: Image) -> Floats:
        return runtime.infer(self._request, picture).ravel()

    @cached_property
    def _request(self) -> Any:
        try:
            return runtime.compile_for_pictures(self._model(), signed=self._signed)
        except RuntimeError:
            fix = "give an ONNX model with one input of 1x3x112x112"
            raise InputError(self._weights, "this is not a face embedder", fix) from None

    def _model(self) -> Any:
        model = runtime.read(self._weights)
        # SFace's file lists the weights that its quantised ones replaced as unused inputs.
        used = [p for p in model.get_parameters() if p.output(0).get_target_inputs()]
        model = runtime.openvino().Model(model.get_results()[:1], used)
        model.reshape([1, 3, SIDE, SIDE])
        if self._activations and platform.machine() in ("x86_64", "AMD64"):
            _to_bytes(model, *self._activations)
        return model


def _to_bytes(model: Any, low: float, high: float) -> None:
    """Mark the convolutions after the first two for 8-bit arithmetic."""
    ops, passes = runtime.openvino().opset13, runtime.openvino().passes

    def rounded(values: Any, low: Any, high: Any, levels: int) -> Any:
        limits = [ops.constant(np.array(limit, np.float32)) for limit in (low, high)]
        return ops.fake_quantize(values, *limits, *limits, levels).output(0)

    passes.ConstantFolding().run_on_model(model)
    kinds = ("Convolution", "GroupConvolution")
    for layer in [op for op in model.get_ordered_ops() if op.get_type_name() in kinds][2:]:
        pixels, weights = layer.input_value(0), layer.input_value(1)
        sizes = np.abs(weights.get_node().get_data())
        limit = sizes.max(axis=tuple(range(1, sizes.ndim)), keepdims=True) + 1e-9
        if layer.get_type_name() == "Convolution":
            limit *= 127 / 63  # without VNNI, sums overflow unless the weights keep to 7 bits
        layer.input(0).replace_source_output(rounded(pixels, low, high, 256))
        layer.input(1).replace_source_output(rounded(weights, -limit, limit, 255))
