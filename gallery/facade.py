"""`Gallery`: enrolling, identifying and forgetting by name, for programs and for the commands."""

import os
import threading
from dataclasses import replace
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from canthus.gallery.addresses import refuse_address
from canthus.gallery.location import default_folder
from canthus.gallery.records import (
    NO_TERMS,
    Enrollee,
    NotEnrolledError,
    Person,
    Terms,
    checked_consent,
    checked_expiry,
    checked_name,
)
from canthus.gallery.store.merging import merge
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.models.options import Options

# Matching takes seconds to import, and listing or forgetting people needs none of it.
if TYPE_CHECKING:
    from canthus.gallery.describe.describer import Describer
    from canthus.gallery.describe.templates import TemplateMaker
    from canthus.gallery.enrol.enrolment import Enroller, FileVerdict
    from canthus.gallery.enrol.intake import File, Given
    from canthus.gallery.enrol.layout import Layout
    from canthus.gallery.match.recognizer import Recognizer
    from canthus.gallery.match.scan_recognizer import ScanRecognizer
    from canthus.gallery.match.verdict import Sighting


class Gallery:
    """The people in one folder. Changes are safe while a service runs, and reach it at once."""

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        options: Options | None = None,
        *,
        fetch_weights: bool = True,
        create: bool = True,
    ) -> None:
        """Without `create`, a folder that holds no gallery is an error, and is left as it is."""
        self.store = Store(default_folder() if folder is None else Path(folder), create=create)
        self.options, self._fetch_weights = options or Options(), fetch_weights
        self._matching = threading.RLock()
        self._describer: Describer | None = None

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        """So that it can be passed wherever a gallery's folder is wanted."""
        return os.fspath(self.store.folder)

    def people(self) -> list[Person]:
        return self.store.people()

    def person(self, name: str) -> Person:
        """By name or id. Raises NotEnrolledError, with the nearest name if one is near."""
        if person := self.store.person(name) or self.store.person_by_id(name):
            return person
        near = get_close_matches(name, [person.name for person in self.people()], n=1)
        fix = f"did you mean {near[0]}?" if near else "`canthus list` shows who is"
        raise NotEnrolledError(f"{name} is not enrolled in {self.store.folder}; {fix}")

    def rename(self, old: str, new: str) -> Person:
        return self.store.rename(self.person(old).id, new)

    def set_consent(self, name: str, note: str | None) -> Person:
        return self.store.set_consent(self.person(name).id, note)

    def set_expiry(self, name: str, expires: datetime | None) -> Person:
        """They are forgotten at that moment, or when the gallery is next opened after it."""
        return self.store.set_expiry(self.person(name).id, expires)

    def merge(self, name: str, *, into: str) -> Person:
        """`into` gets their views, scans and visits, and they are enrolled no more. No undoing."""
        return merge(self.store, self.person(into).id, self.person(name).id)

    def forget(self, name: str) -> Person:
        """Erase their name, pictures and templates, and redact their events. No undoing.

        It also takes the id of someone who was lost with a damaged gallery.
        """
        is_lost = self.store.is_lost(name)
        person = Person(name, name, 0, 0, 0, datetime.now(UTC)) if is_lost else self.person(name)
        self.store.forget(person.id)
        return person

    def enroll(
        self,
        name: str | Enrollee,
        *sources: Given,
        consent: str | None = None,
        expires: datetime | None = None,
    ) -> list[FileVerdict]:
        """Enrol or add to someone from photos, scans, short videos, or folders or lists of those.

        A file that cannot be used is refused in its verdict, and the others are still enrolled.
        """
        who = Enrollee(name) if isinstance(name, str) else name
        who = replace(who, name=checked_name(who.name))
        terms = Terms(checked_consent(consent), checked_expiry(expires))
        for source in sources:
            for file in source if isinstance(source, list | tuple) else [source]:
                refuse_address(file)
        from canthus.gallery.enrol.intake import Intake

        with self._matching, Intake() as intake:
            prepared = intake.sources(sources)
            verdicts = intake.completed(self._enroller.enrol(who, prepared, terms))
        if terms != NO_TERMS and any(verdict.status == "repeat" for verdict in verdicts):
            self.store.set_terms(self.person(who.id or who.name).id, terms)
        return verdicts

    def layout_of(self, folder: str | os.PathLike[str]) -> Layout:
        """Whose files are whose in a folder of people. Nothing is stored."""
        from canthus.gallery.enrol.layout import read_layout

        refuse_address(folder)
        with self._matching:
            return read_layout(
                Path(folder),
                lambda lots: self._enroller.are_different_people(lots),
                [person.name for person in self.people()],
            )

    def identify(
        self, source: File, colour: Path | None = None, intrinsics: str | None = None
    ) -> list[Sighting]:
        """Every face in a photo, or the face in a scan or a depth picture. Nothing is stored.

        A depth picture needs the camera's `intrinsics`, and may come with its `colour` picture.
        """
        from canthus.gallery.enrol.intake import Intake, has_depth, is_video, one_file
        from canthus.gallery.media.photos import read_photo

        refuse_address(source)
        file = one_file(source)
        if is_video(file):
            raise InputError(file, "this is a video", "use `canthus replay`, or give a photo")
        with self._matching:
            if not (intrinsics or has_depth(file)):
                picture = read_photo(file)
                return self.recognizer().identify(picture)
            with Intake() as intake:
                return self._scan_recognizer.identify_file(intake.path(file), colour, intrinsics)

    def recognizer(self) -> Recognizer:
        """Up to date with the gallery. Use it from one thread at a time."""
        with self._matching:
            self._recognizer.refresh()
            return self._recognizer

    def template_maker(self) -> TemplateMaker:
        """For gathering views to enrol. Use it from one thread at a time."""
        from canthus.gallery.describe.templates import TemplateMaker

        with self._matching:
            return TemplateMaker(self._load_describer(self._fetch_weights))

    @cached_property
    def _enroller(self) -> Enroller:
        from canthus.gallery.enrol.enrolment import Enroller

        return Enroller(self.store, self._load_describer(self._fetch_weights))

    @cached_property
    def _recognizer(self) -> Recognizer:
        from canthus.gallery.match.recognizer import Recognizer

        return Recognizer(self.store, self._load_describer(fetch=False), self.options)

    @cached_property
    def _scan_recognizer(self) -> ScanRecognizer:
        from canthus.gallery.match.scan_recognizer import ScanRecognizer

        return ScanRecognizer(self.store, self.options, self.recognizer)

    def _load_describer(self, fetch: bool) -> Describer:
        """Only enrolment may download weights, and identification then uses them too."""
        from canthus.gallery.describe.describer import Describer

        retry = fetch and self.options.matcher == "auto"
        if self._describer is None or (retry and self._describer.name == "rgd"):
            self._describer = Describer.load(self.options, fetch=fetch)
            vars(self).pop("_recognizer", None)
        return self._describer
