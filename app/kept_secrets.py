"""Secrets that are made on first use and kept in the gallery's folder."""

import json
from pathlib import Path

from canthus.models.errors import InputError


def read_kept_secret(path: Path) -> str:
    """The file's one line, or "" if it is empty or missing."""
    fix = "save the secret alone in it, as one line of UTF-8"
    try:
        data = path.read_bytes()
        secret = data.decode(json.detect_encoding(data)).strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), "let Canthus's user read it") from None
    except UnicodeError:
        raise InputError(path, "the text is not UTF-8", fix) from None
    if not secret.isprintable():
        raise InputError(path, "it has several lines, or characters that cannot be seen", fix)
    return secret


def kept_secret(path: Path, fresh: str) -> str:
    """The secret in the file, where `fresh` is put first if there is none."""
    if secret := read_kept_secret(path):
        return secret
    path.touch(0o600)
    path.write_text(f"{fresh}\n")
    return fresh
