"""The one way in which numba kernels are compiled."""

from collections.abc import Callable
from typing import cast

import numba

# Sums may be reordered so that loops vectorise, but NaN keeps its meaning: it marks missing depth.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "arcp"}, "error_model": "numpy"}


def compiled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, and keep the machine code wherever there is a writable folder.

    Kernels that call each other must share a file, or the cache goes stale.
    """
    try:
        kernel = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # the install and the home folder are both read-only
        kernel = numba.njit(**_OPTIONS)(function)
    return cast("Callable[P, R]", kernel)
