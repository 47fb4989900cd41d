"""A camera's address that was given in the wrong place, and must not be repeated in the error."""

import os
import re

from canthus.models.errors import InputError

# `Path` turns "://" into ":/". A scheme has two letters or more, unlike a Windows drive.
_SCHEME = r"[a-z][a-z0-9+.-]+:/"
_ADDRESS = re.compile(rf"{_SCHEME}|[^/\\:]+:[^/\\]*@|.*\?\w+=", re.IGNORECASE)
_HARMLESS = re.compile(rf"{_SCHEME}/?[\w.:\[\]*-]*/?|ipc:.*", re.IGNORECASE)
"""A host and a port alone, or a local socket."""
_LABELS = re.compile(r"^([^=:/]+=)+")
"""The "--option=" or the camera's "NAME=" before an address."""


def refuse_address(file: object) -> None:
    """Raise InputError if what was given as a file's name is an address."""
    if isinstance(file, str | os.PathLike) and (address := _address(os.fsdecode(file))):
        fix = "give a file or a folder; cameras are for `canthus run` and `enroll --camera`"
        raise InputError(masked(address), "this is a camera's address", fix)


def secret_part(argument: str) -> str | None:
    """The address in an argument, if it could hold a password. Some makers put it in the path."""
    address = _address(argument)
    return None if address is None or _HARMLESS.fullmatch(address) else address


def masked(address: str) -> str:
    scheme = re.match(_SCHEME, address, re.IGNORECASE)
    return f"{scheme[0]}/..." if scheme else "..."


def _address(text: str) -> str | None:
    if os.path.lexists(text):
        return None
    return next(filter(_ADDRESS.match, (_LABELS.sub("", text), text)), None)
