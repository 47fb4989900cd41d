"""A network that turns a face into a vector: SFace, Intel's 0095, or a user's own."""

import hashlib
import platform
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from canthus.gallery.describe import runtime
from canthus.gallery.describe.weights import Weights
from canthus.models.arrays import Floats, Image, Ints
from canthus.models.errors import InputError
from canthus.models.face.framing import ARCFACE, INTEL_0095, Crop
from canthus.models.scoring.evidence import NETWORK, SECOND_NETWORK

SFACE_ACTIVATIONS = (-64 / 15, 191 / 15)
"""What SFace's layers take in, in 255 steps with one at zero. Batch normalisation holds every
layer to about this range, whatever the picture."""
_OWN_FIX = "give a face embedder in ONNX, with one input of 1x3x112x112"
_KERNELS = {"Convolution": (1, 1), "GroupConvolution": (1, 3, 3), "MatMul": ()}


class Embedder:
    """A face embedder that takes RGB, or with `bgr` the reverse, from 0 to 255.

    With `signed` it takes them from -1 to 1, as most ArcFace exports do. With the range of its
    `activations` it runs in bytes where that is quicker, and with `may_round` in 16 bits.
    """

    def __init__(
        self,
        weights: Path,
        crop: Crop = ARCFACE,
        *,
        bgr: bool = False,
        signed: bool = False,
        may_round: bool = False,
        activations: tuple[float, float] | None = None,
    ) -> None:
        self.crop, self._weights, self._activations = crop, weights, activations
        self._bgr, self._signed, self._may_round = bgr, signed, may_round

    def fingerprint(self) -> bytes:
        try:
            with self._weights.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest() + bytes([self._signed])
        except OSError as error:
            raise InputError(self._weights, str(error.strerror).lower(), "check the path") from None

    def __call__(self, picture: Image) -> Floats:
        return self._network(picture).ravel()

    def load(self) -> None:
        """Now, and not for the first face."""
        self(np.zeros((self.crop.side, self.crop.side, 3), np.uint8))

    @cached_property
    def _network(self) -> runtime.Network:
        is_published = self._activations or self._may_round
        return runtime.Network(
            self._weights,
            self._prepared,
            "bytes" if self._activations else "plain",
            bgr=self._bgr,
            signed=self._signed,
            may_round=self._may_round,
            fix=runtime.REINSTALL if is_published else _OWN_FIX,
        )

    def _prepared(self, model: Any) -> Any:
        # SFace's file lists the weights that its quantised ones replaced as unused inputs.
        used = [p for p in model.get_parameters() if p.output(0).get_target_inputs()]
        model = runtime.openvino().Model(model.get_results()[:1], used)
        model.reshape([1, 3, self.crop.side, self.crop.side])
        if self._activations and platform.machine() in ("x86_64", "AMD64"):
            _to_bytes(model, *self._activations)
        return model


def _to_bytes(model: Any, low: float, high: float) -> None:
    """Have SFace's layers work in 8 bits, but for the first two, which lose too much by it."""
    ops = runtime.openvino().opset13

    def rounded(values: Any, low: Any, high: Any, levels: int) -> Any:
        limits = [ops.constant(np.array(limit, np.float32)) for limit in (low, high)]
        return ops.fake_quantize(values, *limits, *limits, levels)

    layers = [op for op in model.get_ordered_ops() if op.get_type_name() in _KERNELS]
    for layer, kernel in zip(layers[:2], ((3, 3), _KERNELS["GroupConvolution"]), strict=True):
        rows = np.array([*_rows(layer.input_value(1))])
        weights = ops.constant(rows.reshape(len(rows), -1, *kernel))
        layer.input(1).replace_source_output(weights.output(0))
    for layer in layers[2:]:
        kind = layer.get_type_name()
        # Without VNNI, a convolution's sums overflow unless its weights keep to 7 bits.
        levels, steps = _in_rows(layer.input_value(1), 63 if kind == "Convolution" else 127)
        levels = levels.reshape(len(levels), -1, *_KERNELS[kind])
        steps = steps.reshape(-1, *[1] * (levels.ndim - 1))
        if kind == "GroupConvolution":
            weights = rounded(ops.constant(levels * steps), -127 * steps, 127 * steps, 255)
        else:
            weights = ops.multiply(ops.convert(ops.constant(levels), "f32"), ops.constant(steps))
        layer.input(1).replace_source_output(weights.output(0))
        if kind != "MatMul":
            pixels = rounded(layer.input_value(0), low, high, 256)
            layer.input(0).replace_source_output(pixels.output(0))


def _in_rows(weights: Any, most: int) -> tuple[Ints, Floats]:
    """The weights as bytes up to `most`, and the size of a step for each output."""
    levels, steps = [], []
    for row in _rows(weights):
        steps.append(np.abs(row).max() / most + np.float32(1e-12))
        levels.append(np.rint(row / steps[-1]).astype(np.int8))
    return np.array(levels), np.array(steps)


def _rows(weights: Any) -> Iterator[Floats]:
    """The file has bytes, with a zero and a scale for each block of them. They are widened an
    output at a time, since OpenVINO doing it all at once keeps over 100 MB."""
    for levels, zeros, scales in zip(*runtime.constants(weights), strict=True):
        blocks = levels.reshape(zeros.size, -1).astype(np.float32)
        yield ((blocks - zeros.reshape(-1, 1)) * scales.reshape(-1, 1)).ravel()


def published_embedders(weights: Weights) -> dict[str, Embedder]:
    """By the name of each one's channel."""
    embedders = {NETWORK: Embedder(weights.embedder, activations=SFACE_ACTIVATIONS)}
    if weights.second_embedder:
        embedders[SECOND_NETWORK] = Embedder(
            weights.second_embedder, INTEL_0095, bgr=True, may_round=True
        )
    return embedders
