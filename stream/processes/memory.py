"""Keeps glibc from holding on to what a worker has freed. Other C libraries are left alone."""

import ctypes

FRUGAL_MALLOC = {
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(4 << 20),
}
"""For a child's environment. Otherwise each camera's thread keeps the largest frames it freed."""


def give_back() -> None:
    """Of the free pages between what is in use, such as those of packets that were held."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
