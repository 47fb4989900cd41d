"""Reads a person's name from a file's, less what cameras, file managers and people add to it."""

import re
import unicodedata
from collections.abc import Container
from pathlib import Path
from urllib.parse import unquote

from canthus.gallery.enrol.intake import SUFFIXES


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ABOUT_A_PICTURE = _words(
    """above avatar badge capture colour color copia copie copy crop cropped depth dsc dscf dscn
    edit edited face faces final foto fotos frame front frontal glasses headshot headshots id image
    images img kopia kopie left mesh misc mov neutral orig original originals passport photo
    photograph photos pic pics picture pictures portrait portraits profile pxl resized rgb right
    scaled scan scans screenshot selfie selfies side sides smile smiling snapshot texture thumb
    thumbnail thumbnails unnamed untitled vid video videos view views webcam whatsapp"""
)
"""Words that say which picture it is, and never whose."""
_NO_NAME_ALONE = _words("group logo more new old other screen shot")
"""Some are surnames too, as in Ann New, so they are never taken off a name."""
_FILLERS = _words("a am at my no of pm the with")
"""These say nothing either way."""
_GROUPS = _words(
    """class clients colleagues contractors crew customers employees everyone faces family friends
    guests interns known kids members neighbors neighbours others parents people personnel persons
    pupils residents staff students teachers team teams temps tenants users vips visitors volunteers
    workers"""
)
_GAP = r"(?:[\s,+\u2013\u2014-]|\.(?!\s))"
_WORD = "|".join(sorted(_ABOUT_A_PICTURE))
_ADDED_BEFORE = re.compile(rf"^(?:\d+|{_WORD})(?:{_GAP}+of)?{_GAP}+", re.IGNORECASE)
"""As in "01 Ann" and "Copy of Ann"."""
_ADDED_AFTER = re.compile(
    rf"""\s*[(\[\uff08](?:[\d\s]+|(?:another\ |\d+\w\w\ )?(?:{_WORD})[\d\s]*)[)\]\uff09]$  # "(2)"
    | {_GAP}+(?:{_WORD})\s*\d*$  # "Ann - Copy", "Ann left"
    | {_GAP}+(?:\d+x\d+|v\d+)$  # a size, or a version
    | \ at\ \d+[.:]\d\d[\d.:]*(?:\ [ap]m)?$  # a time of day
    | {_GAP}+(?:19|20)\d\d(?:{_GAP}*\d\d){{0,5}}$  # a date""",
    re.IGNORECASE | re.VERBOSE,
)
_COUNTED = re.compile(rf"(.*?[^\W\d]\D*?)(?:{_GAP}|[#~])*(\d+)(?:{_GAP}*\d)*")
_CAMERA_MADE = re.compile(
    r"(?:dji|dsc|gopr|img|mvimg|pxl|signal|vid|win)"
    r"(?:[\s.~()-]*[a-z]{0,5}\d)+\)?(?:\.[a-z]+| pro)?",
    re.IGNORECASE,
)
"""As in IMG-20240501-WA0003 and PXL_20240501_081500123.MP."""
_MACHINE_MADE = re.compile(r"(?=.*\d)[0-9a-f-]{12,}|[^\W\d]{0,4}[\s-]?\d{6,}.*", re.IGNORECASE)
"""A hash, or a camera's few letters with a long count or a date."""


def names_in(file: Path) -> tuple[str, str] | None:
    """The name without and with its first number: "Ann 2 (1).jpg" gives "Ann" and "Ann 2".

    None if the file's name has no person's in it.
    """
    while file.suffix.lower() in SUFFIXES:  # "Ann.jpg.jpg", where suffixes are hidden
        file = Path(file.stem)
    text = " ".join(unicodedata.normalize("NFC", unquote(file.name)).replace("_", " ").split())
    if _CAMERA_MADE.fullmatch(text):
        return None
    for added in (_ADDED_AFTER, _ADDED_BEFORE):
        while (shorter := added.sub("", text, count=1)) not in (text, ""):
            text = shorter
    name = numbered = text
    if counted := _COUNTED.fullmatch(text):
        name, numbered = counted[1], text[: counted.end(2)]
    if _MACHINE_MADE.fullmatch(text) or not _letters(name) or names_nobody(name):
        return None
    return (numbered if name.isascii() and len(name) == 1 else name), numbered


def without_remark(name: str, known_keys: Container[str]) -> str:
    """Gives "Ann Lee" for "Ann Lee at work", if she is known. "Ann Lee Jr" is left as it is."""
    start, *rest = re.split(rf"{_GAP}+(?=[^\s-])", name)
    while rest and start.istitle() and rest[-1] == rest[-1].lower():
        rest.pop()
        if name_key(shorter := " ".join([start, *rest])) in known_keys:
            return shorter
    return name


def name_key(name: str) -> str:
    """The same for "Ann Lee", "ann_lee", "Ann.Lee" and "AnnLee"."""
    return re.sub(rf"{_GAP}|[._]", "", unicodedata.normalize("NFKC", name).casefold())


def names_nobody(name: str) -> bool:
    """Whether it is a date, or has words and all of them are about pictures."""
    if words := _letters(name):
        return set() < words - _FILLERS <= _ABOUT_A_PICTURE | _NO_NAME_ALONE | _GROUPS
    return bool(re.fullmatch(r"(19|20)\d\d([\W_]*\d\d){0,5}", name))


def _letters(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", name.casefold()))
