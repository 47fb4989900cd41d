"""The materials and textures that a scan names, found however its exporter wrote them down."""

import json
import os
import re
import unicodedata
from pathlib import Path

UNREADABLE = "\ufffd"
_MOST_STEPS = 8
"""No exporter nests its textures this deep, and each step may mean listing a folder."""
_OPTION = re.compile(
    r"\s*-(?:(?P<name>[ost]|mm)(?P<numbers>(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?){1,3})"
    r"|(?:blend[uv]|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+\S+)(?=\s)",
    re.I,
)


def as_text(data: bytes) -> str:
    """Letters of an old code page become UNREADABLE. They only occur in comments and names."""
    return data.decode(json.detect_encoding(data), "replace")


def folded(text: str) -> str:
    """As Windows and macOS compare the names of files."""
    return unicodedata.normalize("NFC", text).casefold()


def name_pattern(file_name: str) -> str:
    """A regular expression for the ways in which `folded` text may spell a file's name."""
    return "".join(
        re.escape(folded(letter)) if letter.isascii() else f"(?:{folded(letter)}|{UNREADABLE})"
        for letter in unicodedata.normalize("NFC", file_name)
    )


def split_options(reference: str) -> tuple[dict[str, list[float]], str]:
    """What follows `map_Kd`: the options that take numbers, by name, and the file's name."""
    options = {}
    while found := _OPTION.match(reference):
        if found["name"]:
            options[found["name"].lower()] = [float(word) for word in found["numbers"].split()]
        reference = reference[found.end() :]
    return options, reference.strip()


def find_asset(folder: Path, reference: str, within: Path = Path()) -> Path | None:
    """The file that a scan in `folder` means. Nothing outside that folder is ever given.

    `within` is the subfolder of the file that names it. A path that leads nowhere is from another
    machine, or was flattened by an upload, so its last part is looked for too.
    """
    steps = [step for step in re.split(r"[/\\]", reference.strip().strip("\"'")) if step]
    steps = steps[-_MOST_STEPS:]
    for start in dict.fromkeys([folder / within, folder]):
        for skipped in range(len(steps)):
            path = _walk(start, steps[skipped:])
            if path and path.is_file() and path.resolve().is_relative_to(folder.resolve()):
                return path
    return None


def _walk(path: Path, steps: list[str]) -> Path | None:
    try:
        for step in steps:
            if not os.path.lexists(path / step):
                names = sorted(entry.name for entry in path.iterdir())
                step = next(n for n in names if re.fullmatch(name_pattern(n), folded(step)))
            path /= step
    except StopIteration, OSError, ValueError:
        return None
    return path
