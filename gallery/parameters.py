"""Reads the fitted parameters that ship with Canthus. `canthus.app.fitting` writes them."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from canthus.models.arrays import Arrays
from canthus.models.surface import Surface

SHIPPED = Path(__file__).with_name("fitted")


def folder() -> Path:
    """CANTHUS_PARAMETERS names another fit, such as one that left half the people out."""
    return Path(os.environ.get("CANTHUS_PARAMETERS", SHIPPED))


def read(path: Path) -> Arrays:
    """An .npz file's arrays, with those stored at half precision widened."""
    with np.load(path) as file:
        return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in file.items()}


@cache
def load(name: str) -> Arrays:
    return read(folder() / f"{name}.npz")


def mean_surface() -> Surface:
    shape = load("shape")
    return Surface(shape["depth_mm"], shape["endocanthions_mm"])
