"""Takes a person's word on whose visit it was: the gallery learns, and the journal is corrected."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, Self

from pydantic import BaseModel, ConfigDict, model_validator

from canthus.gallery import Gallery
from canthus.gallery.records import (
    Enrollee,
    NameTakenError,
    NotEnrolledError,
    Person,
    checked_consent,
    checked_expiry,
)
from canthus.models.errors import CanthusError
from canthus.stream.events import Event, EventPerson
from canthus.stream.journal import corrections
from canthus.stream.journal.corrections import Correction
from canthus.stream.journal.journal import Journal
from canthus.stream.notices import Notice, Notices
from canthus.stream.pictures.album import Album

_NOT_HELD = "this visit's face is no longer held; correct their next visit"
_NO_GOOD_LOOK = "no look of this visit is good enough to enrol from; wait for a closer one"


class NoVisitError(CanthusError):
    """The journal holds no such visit, or no correction of it."""


class ContradictedError(CanthusError):
    """Strong evidence is against a claim that has not been confirmed."""

    def __init__(self, warnings: list[str]) -> None:
        super().__init__(
            f"{'; '.join(warnings)}; look at both faces, and confirm it if you are sure"
        )
        self.warnings = warnings


class Claim(BaseModel):
    """Give `id` for someone enrolled, `name` for someone new, or a null `id` for a stranger."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str | None = None
    name: str | None = None
    consent: str | None = None
    expires: datetime | None = None
    confirm: bool = False
    """Go ahead whatever the evidence."""

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.name is None and "id" not in self.model_fields_set:
            raise ValueError("give the id of someone enrolled, a new name, or a null id")
        if self.name is not None and self.id is not None:
            raise ValueError("give an id or a name, not both")
        if self.name is None and (self.consent or self.expires):
            raise ValueError("consent and expires go only with a new name")
        return self


@dataclass(frozen=True)
class Check:
    warnings: list[str]
    other_id: str | None
    """Whose face to show beside the visit's: the one claimed, else the one that it is denied."""


@dataclass(frozen=True)
class Taught:
    track: str
    person: EventPerson | None
    was: EventPerson | None
    views: int
    """How many were added."""


class Correctable(Protocol):
    """The classifier, or the service that passes orders to it."""

    def correct(self, track: str) -> str:
        """Store a look-alike of a visit that got a wrong name, and return its id."""

    def unname(self, track: str) -> None:
        """If the visit is under way, it loses its name."""


class Teacher:
    """Any thread may use it, with a `Gallery` on the service's folder to do the matching."""

    def __init__(
        self, journal: Journal, album: Album, notices: Notices, classifier: Correctable
    ) -> None:
        self._journal, self._store, self._album = journal, journal.store, album
        self._notices, self._classifier = notices, classifier
        self._lock = threading.RLock()

    def check(self, gallery: Gallery, track: str, claim: Claim) -> Check:
        """What speaks against the claim. Nothing changes."""
        from canthus.stream.pictures import lessons  # only teaching pays to load the matcher

        now, claimed = self._last(track).person, self._claimed(claim)
        earlier = corrections.find(self._journal.database, track)
        # A likeness to whomever this very visit was taught as proves nothing.
        taught_id = earlier.person_id if earlier else None
        warnings = lessons.objections(gallery, self._album.snapshots(track), claimed, taught_id)
        return Check(warnings, claimed.id if claimed else now.id if now else None)

    def teach(self, gallery: Gallery, track: str, claim: Claim) -> Taught:
        """It takes the place of any earlier correction of the visit."""
        with self._lock:
            was, claimed = self._last(track).person, self._claimed(claim)
            if not claim.confirm and (warnings := self.check(gallery, track, claim).warnings):
                raise ContradictedError(warnings)
            earlier = corrections.find(self._journal.database, track)
            if earlier and claim.name is None and earlier.person_id == claim.id:
                return Taught(track, was, was, 0)
            first_seq = self._journal.last_seq() + 1
            if claimed or claim.name:
                correction = self._learn(gallery, track, claim, claimed)
            else:
                correction = Correction(track, None, lookalike_id=self._deny(gallery, track))
            try:
                self._replace(track, correction, first_seq)
            except CanthusError:  # nothing may stay learnt that cannot be undone
                self._unlearn(correction)
                self._unenrol(correction)
                raise
            if earlier:
                self._unlearn(earlier)
                self._unenrol(earlier)
            return Taught(track, self._tell(track, was), was, len(correction.view_ids))

    def undo(self, track: str) -> None:
        with self._lock:
            last = self._last(track)
            if (correction := corrections.find(self._journal.database, track)) is None:
                raise NoVisitError("this visit has not been corrected, so there is nothing to undo")
            self._unlearn(correction)
            self._replace(track, None)
            self._unenrol(correction)  # last, or the visit's events would be redacted with them
            self._tell(track, last.person, undone=last)

    def _last(self, track: str) -> Event:
        if not (events := self._journal.visit(track)):
            raise NoVisitError(
                f"no event has the track {track!r}; an undecided visit gets one as it ends"
            )
        return events[-1]

    def _claimed(self, claim: Claim) -> Person | None:
        if claim.name is not None:
            checked_consent(claim.consent), checked_expiry(claim.expires)
            if taken := self._store.person(claim.name):
                raise NameTakenError(taken)
        return None if claim.id is None else self._store.enrolled(claim.id)

    def _learn(
        self, gallery: Gallery, track: str, claim: Claim, claimed: Person | None
    ) -> Correction:
        from canthus.stream.pictures import lessons

        if not (snapshots := self._album.snapshots(track)):
            raise CanthusError(_NOT_HELD)
        offer, view_ids = lessons.offer_of(gallery, snapshots), tuple[str, ...]()
        who = Enrollee.of(claimed) if claimed else Enrollee(claim.name or "", is_new=True)
        if offer.views:
            (verdict,) = gallery.enroll(who, offer, consent=claim.consent, expires=claim.expires)
            view_ids = verdict.view_ids if verdict.status == "added" else ()
        if not (claimed or view_ids):
            raise CanthusError(_NO_GOOD_LOOK)
        person = claimed or gallery.person(who.name)
        return Correction(track, person.id, view_ids, enrolled=not claimed)

    def _deny(self, gallery: Gallery, track: str) -> str | None:
        """Store a look-alike, if the visit got a name. Returns its id."""
        from canthus.stream.pictures import lessons

        if (named_id := corrections.named_id(self._journal.database, track)) is None:
            return None
        if self._last(track).media_time is not None:
            return self._classifier.correct(track)
        if not (snapshots := self._album.snapshots(track)):  # the classifier sees no posted picture
            raise CanthusError(_NOT_HELD)
        return lessons.add_lookalike(gallery, snapshots, named_id)

    def _replace(self, track: str, correction: Correction | None, first_seq: int = 0) -> None:
        with self._journal.database.transaction() as connection:
            # Asked under the journal's lock, so that no erasure can slip in between.
            person_id = correction and correction.person_id
            if person_id and not self._store.names([person_id]):
                raise NotEnrolledError("they have just been forgotten; list the people again")
            said_id = corrections.named_id(self._journal.database, track)
            corrections.put(connection, track, correction, first_seq)
        self._album.assign(track, correction.person_id if correction else said_id)

    def _unlearn(self, correction: Correction) -> None:
        store = self._store
        if correction.lookalike_id:
            with suppress(NotEnrolledError):  # it has been erased since
                store.erase_lookalike(correction.lookalike_id)
        store.remove_views(correction.view_ids)
        if not corrections.named_id(self._journal.database, correction.track):
            self._classifier.unname(correction.track)

    def _unenrol(self, correction: Correction) -> None:
        person = self._store.person_by_id(correction.person_id or "")
        if person and correction.enrolled and not (person.views or person.scans):
            self._store.forget(person.id)

    def _tell(
        self, track: str, was: EventPerson | None, undone: Event | None = None
    ) -> EventPerson | None:
        """Returns whose visit it is now."""
        events = self._journal.visit(track)
        person, last = (events[-1].person, events[-1]) if events else (None, undone)
        if last:
            news = {"track": track, "camera": last.camera, "person": person, "was": was}
            kind = {"kind": "uncorrected" if undone else "corrected", "time": datetime.now(UTC)}
            self._notices.tell(Notice.model_validate(news | kind))
        return person
