"""Runs ONNX networks with OpenVINO, on one thread and without its telemetry."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from canthus.models.arrays import Floats, Image
from canthus.models.errors import CanthusError

_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,
    "INFERENCE_PRECISION_HINT": "f32",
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


@contextmanager
def loading(weights: Path, fix: str | None = None) -> Iterator[None]:
    """A network that does not load is no fault of the picture at hand, so this is no InputError."""
    try:
        yield
    except (RuntimeError, ValueError):
        fix = fix or "install Canthus again, in a fresh environment"
        release = openvino().__version__.partition("-")[0]
        raise CanthusError(f"{weights}: OpenVINO {release} cannot load it; {fix}") from None


def read(weights: Path) -> Any:
    return _core().read_model(weights)


def compile_for_pictures(model: Any, *, bgr: bool = False, signed: bool = False) -> Any:
    """Make a model take (1, height, width, 3) RGB bytes."""
    ov = openvino()
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input(0).tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input(0).model().set_layout(ov.Layout("NCHW"))
    pixels = steps.input(0).preprocess().convert_element_type(ov.Type.f32)
    if bgr:
        pixels.reverse_channels()
    if signed:
        pixels.mean(127.5).scale(127.5)
    return _core().compile_model(steps.build(), "CPU", _SETTINGS).create_infer_request()


def infer(request: Any, image: Image) -> Floats:
    pixels = np.ascontiguousarray(image[None])  # the request reads it, and does not keep it alive
    request.set_input_tensor(openvino().Tensor(pixels, shared_memory=True))
    request.infer()
    return np.array(request.get_output_tensor().data[0])
