"""Names for the kinds of array that pass between stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Image = NDArray[Any]
"""Rows first. (height, width) when grey, (height, width, 3) when RGB; values from 0 to 255."""
type Arrays = dict[str, NDArray[Any]]
"""Named arrays, as an .npz file holds them."""
