"""Who is enrolled: reading scans and photos, enrolment, the store and erasure."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from canthus.gallery.facade import Gallery

__all__ = ["Gallery"]


def __getattr__(name: str) -> object:
    """Import on first use, so that `canthus --help` does not wait for NumPy."""
    if name != "Gallery":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from canthus.gallery.facade import Gallery

    return Gallery
