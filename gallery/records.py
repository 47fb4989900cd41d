"""What the gallery holds about a person, and what it is given."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Literal
from uuid import uuid4

from canthus.models.errors import CanthusError
from canthus.models.face.sides import Side

if TYPE_CHECKING:  # listing people does not wait for NumPy
    from canthus.models.arrays import Arrays, Floats, Image
    from canthus.models.shape.surface import Surface

MAX_NAME_LENGTH = 200
MAX_CONSENT_LENGTH = 2000


class NotEnrolledError(CanthusError):
    """The gallery holds no such person."""


class NameTakenError(CanthusError):
    """Someone else already has that name."""

    def __init__(self, holder: Person) -> None:
        super().__init__(f"{holder.name} is already enrolled; choose another name")
        self.holder = holder


class CancelledError(CanthusError):
    """Whoever asked for an enrolment no longer wants it, so nothing was stored."""


@dataclass(frozen=True)
class Person:
    id: str
    """Opaque, and safe in paths and topics. It is never given to anyone else."""
    name: str
    revision: int
    """Grows whenever the person's views or scans change."""
    views: int
    scans: int
    enrolled_at: datetime
    consent: str | None = None
    """A note of how and when they agreed."""
    expires: datetime | None = None
    """When they will be forgotten."""
    sides: tuple[Side, ...] = ()
    """Those from which a camera can know them well."""

    @property
    def missing_sides(self) -> tuple[Side, ...]:
        return tuple(side for side in Side if side not in self.sides)


@dataclass(frozen=True)
class Terms:
    """What a person is enrolled on. A part that is None leaves theirs as it is."""

    consent: str | None = None
    expires: datetime | None = None


NO_TERMS = Terms()


@dataclass(frozen=True)
class Enrollee:
    """Whom files are for. By a name alone, that is whoever has it, or else someone new."""

    name: str
    id: str | None = None
    """They are this person under whatever name, and are not enrolled again if forgotten."""
    is_new: bool = False
    """A name in use is refused, and so are files that leave it open whose face it is."""
    is_cancelled: Callable[[], bool] = lambda: False
    """Asked just before anything is stored."""

    @classmethod
    def of(cls, person: Person) -> Enrollee:
        return cls(person.name, person.id)


@dataclass(frozen=True)
class View:
    """A face cropped from a photo, a video frame or a scan's texture."""

    id: str
    digest: str
    """Tells a repeat of the same input."""
    image: Image
    """(256, 256, 3) uint8 RGB."""
    points_px: Floats
    """(5, 2): the eyes, the nose tip and the mouth's corners."""
    kind: Literal["photo", "frame", "texture"] = "photo"
    sides: tuple[Side, ...] = ()
    """Those that it shows. A scan's texture stands for all that the scan can be rendered from."""


@dataclass(frozen=True)
class Scan:
    id: str
    digest: str
    surface: Surface


@dataclass(frozen=True)
class Lookalike:
    """The template of a stranger who was once taken for an enrolled person."""

    id: str
    person_id: str
    key: str
    arrays: Arrays
    added_at: datetime


@dataclass(frozen=True)
class Upload:
    """A file that arrived as bytes. Its name is only for messages and for its suffix."""

    name: str
    data: bytes

    def __str__(self) -> str:
        return self.name


class Action(StrEnum):
    ENROLLED = "enrolled"
    VIEWS_REMOVED = "views_removed"
    MERGED = "merged"
    RENAMED = "renamed"
    CONSENT_SET = "consent_set"
    EXPIRY_SET = "expiry_set"
    FORGOTTEN = "forgotten"
    EXPIRED = "expired"
    LOOKALIKE_ADDED = "lookalike_added"
    LOOKALIKE_ERASED = "lookalike_erased"
    CALIBRATED = "calibrated"
    RESTORED = "restored"
    LOST = "lost"


@dataclass(frozen=True)
class Change:
    """A line of the change log. It holds an id and never a name, so it can outlive the person."""

    seq: int
    time: datetime
    action: Action
    person_id: str | None


def new_id() -> str:
    return uuid4().hex


def name_key(name: str) -> str:
    """The form in which names are compared: composed and decomposed accents are the same."""
    return unicodedata.normalize("NFC", checked_name(name))


def checked_name(name: str) -> str:
    """The name as typed, less any space around it."""
    name = name.strip()
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise CanthusError(f"the name has {len(name)} characters; give 1 to {MAX_NAME_LENGTH}")
    if any(unicodedata.category(letter) in {"Cc", "Cs", "Zl", "Zp"} for letter in name):
        raise CanthusError(f"the name {name!r} is not plain text; leave out control characters")
    return name


def checked_consent(note: str | None) -> str | None:
    note = (note or "").strip()
    if len(note) > MAX_CONSENT_LENGTH or any(unicodedata.category(c) == "Cs" for c in note):
        raise CanthusError(
            f"the consent note cannot be kept; give up to {MAX_CONSENT_LENGTH} characters of text"
        )
    return note or None


def checked_expiry(expires: datetime | None) -> datetime | None:
    """A time with no zone is local. One in the past is refused: a slip would erase someone."""
    if expires is None:
        return None
    if not 1970 < expires.year < 9999 or expires.astimezone() <= datetime.now().astimezone():
        zone = f" {expires:%Z}" if expires.tzinfo else ""
        raise CanthusError(
            f"the expiry {expires:%Y-%m-%d %H:%M}{zone} is past or out of range; "
            "give a date to come, or forget the person now"
        )
    return expires.astimezone()
