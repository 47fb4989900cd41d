"""Passwords, which settings name but do not hold."""

import os
from pathlib import Path

from canthus.models.errors import InputError


def read_secret(owner: str, variable: str | None, file: Path | None) -> str | None:
    """From an environment variable or a file, if either is named."""
    if variable:
        if variable not in os.environ:  # not quoted: it may be the password, put there by mistake
            cause = "the environment variable named for its password is not set"
            raise InputError(owner, cause, "set it, or correct its name in the settings")
        return os.environ[variable]
    if file:
        try:
            return file.read_text("utf-8-sig").strip("\r\n")
        except OSError, ValueError:
            if os.path.lexists(file):
                fix = f"keep the password of {owner} in it, as UTF-8"
                raise InputError(file, "cannot be read", fix) from None
            cause = "the file named for its password is not there"  # not quoted, likewise
            raise InputError(owner, cause, "name a file that holds the password") from None
    return None
