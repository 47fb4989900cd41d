"""Runs ONNX networks with OpenVINO, on one thread and without its telemetry."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from canthus.gallery.describe import network_cache
from canthus.models.arrays import Floats, Image
from canthus.models.errors import CanthusError

REINSTALL = "install Canthus again, in a fresh environment"
_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
    "CPU_RUNTIME_CACHE_CAPACITY": 0,  # or it keeps code for every size of search, without end
}


@cache
def openvino() -> Any:
    # Importing the model converter, which the package does by itself, sends a usage report.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    importlib.import_module("openvino.opset13")
    return importlib.import_module("openvino")


@cache
def _core() -> Any:
    return openvino().Core()


class Network:
    """Takes a picture as (height, width, 3) RGB bytes. Not for sharing between threads."""

    def __init__(
        self,
        weights: Path,
        prepare: Callable[[Any], Any],
        variant: str,
        *,
        bgr: bool = False,
        signed: bool = False,
        may_round: bool = False,
        fix: str = REINSTALL,
    ) -> None:
        """`prepare` turns the model that was read into the one to run, and `variant` names that.

        With `may_round` it works in 16 bits on processors where that is quicker.
        """
        try:
            is_rounded = may_round and "BF16" in _about_cpu("OPTIMIZATION_CAPABILITIES")
            settings = _SETTINGS | {"INFERENCE_PRECISION_HINT": "bf16" if is_rounded else "f32"}
            name, key = f"{weights.stem}-{variant}", _key(weights, prepare, bgr, signed, settings)
            # The compiled model reads its weights from the blob, which so has to stay.
            self._blob = network_cache.load(name, key)
            if self._blob is None:
                model = _for_pictures(prepare(_core().read_model(weights)), bgr, signed)
                compiled = _core().compile_model(model, "CPU", settings)
                network_cache.store(name, key, compiled.export_model().getbuffer())
            else:
                blob = openvino().Tensor(self._blob, shared_memory=True)
                compiled = _core().import_model(blob, "CPU", settings)
        except (
            RuntimeError,
            ValueError,
            OSError,
        ):  # no fault of the picture at hand, so no InputError
            release = openvino().__version__.partition("-")[0]
            raise CanthusError(f"{weights}: OpenVINO {release} cannot load it; {fix}") from None
        self._request = compiled.create_infer_request()
        self._pixels: Image = np.empty((0, 0, 3), np.uint8)

    def __call__(self, picture: Image) -> Floats:
        if picture.shape != self._pixels.shape:
            self._pixels = np.empty(picture.shape, np.uint8)
            tensor = openvino().Tensor(self._pixels[None], shared_memory=True)
            self._request.set_input_tensor(tensor)
        self._pixels[...] = picture
        self._request.infer(share_outputs=True)
        return np.array(self._request.get_output_tensor().data[0])


def constants(value: Any) -> list[Floats]:
    """The arrays from which a layer's weights are computed."""
    node = value.get_node()
    if node.get_type_name() == "Constant":
        return [node.get_data()]
    operands = 2 if node.get_type_name() in ("Multiply", "Subtract") else 1
    return [found for source in node.input_values()[:operands] for found in constants(source)]


def _about_cpu(what: str) -> Any:
    return _core().get_property("CPU", what)


def _key(weights: Path, prepare: Callable[[Any], Any], *settings: object) -> bytes:
    """Of all that a compiled network depends on: its weights, this code, and the processor."""
    processor = [_about_cpu(what) for what in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    digest = hashlib.sha256(repr((openvino().__version__, processor, settings)).encode())
    for path in (weights, Path(__file__), Path(inspect.getfile(prepare))):
        digest.update(path.read_bytes())
    return digest.digest()


def _for_pictures(model: Any, bgr: bool, signed: bool) -> Any:
    ov = openvino()
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input(0).tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input(0).model().set_layout(ov.Layout("NCHW"))
    pixels = steps.input(0).preprocess().convert_element_type(ov.Type.f32)
    if bgr:
        pixels.reverse_channels()
    if signed:
        pixels.mean(127.5).scale(127.5)
    return steps.build()
