"""The errors that Canthus raises on purpose, and the reasons for passing over a face."""

from enum import StrEnum


class Reason(StrEnum):
    """Why a face was not enrolled, or a visit stayed undecided."""

    NO_FACE = "no_face"
    SEVERAL_FACES = "several_faces"
    SOMEONE_ELSE = "someone_else"
    TOO_SMALL = "too_small"
    TURNED_AWAY = "turned_away"
    BLURRED = "blurred"
    COVERED = "covered"
    TILTED = "tilted"
    AMBIGUOUS = "ambiguous"
    WEAK_EVIDENCE = "weak_evidence"
    NOT_COMPARABLE = "not_comparable"
    FLAT = "flat"
    NO_SIGN_OF_LIFE = "no_sign_of_life"


class CanthusError(Exception):
    """A failure that the user can act on. Its text is one line: the cause, then the fix."""


class InputError(CanthusError):
    """A file or other input that cannot be used."""

    def __init__(self, source: object, cause: str, fix: str, reason: Reason | None = None) -> None:
        super().__init__(f"{source}: {cause}; {fix}")
        self.source, self.cause, self.fix, self.reason = str(source), cause, fix, reason
