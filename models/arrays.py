"""Names for the kinds of array that pass between stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Image: TypeAlias = NDArray[Any]
"""Rows first. (height, width) when grey, (height, width, 3) when RGB; values from 0 to 255."""
Arrays: TypeAlias = dict[str, NDArray[Any]]
"""Named arrays, as an .npz file holds them."""
