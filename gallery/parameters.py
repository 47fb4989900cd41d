"""Reads the fitted parameters that ship with Canthus. `canthus.app.fitting` writes them."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from canthus.models.arrays import Arrays
from canthus.models.shape.surface import Surface

type Fitted = Callable[[str], Arrays]
"""Gives parameters by name: `load`, or those of a fit that is under way."""
SHIPPED = Path(__file__).with_name("fitted")
WITHOUT_FOLDS = {"shape", "heads", "morphable", "scan_evidence", "scan_support"}
"""Behind no figure on real people, so every fit shares them."""


def _path(name: str) -> Path:
    """CANTHUS_PARAMETERS names another fit, such as one that left half the people out."""
    folder = SHIPPED if name in WITHOUT_FOLDS else os.environ.get("CANTHUS_PARAMETERS", SHIPPED)
    return Path(folder) / f"{name}.npz"


def read(path: Path) -> Arrays:
    """An .npz file's arrays, with those stored at half precision widened."""
    with np.load(path) as file:
        return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in file.items()}


@cache
def load(name: str) -> Arrays:
    return read(_path(name))


@cache
def fingerprint(*names: str) -> bytes:
    """Changes when any of these is fitted again."""
    return hashlib.sha256(b"".join(_path(name).read_bytes() for name in names)).digest()


def mean_surface() -> Surface:
    shape = load("shape")
    return Surface(shape["depth_mm"], shape["endocanthions_mm"])
