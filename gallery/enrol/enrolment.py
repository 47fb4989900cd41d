"""Enrols people: checks that the files show one person, and stores them whole or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np

from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.scans import scan_templates
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.enrol.linking import linked, scores_of_picture, shows_two_people
from canthus.gallery.enrol.sources import Source, label, read_offer
from canthus.gallery.enrol.views import Offer
from canthus.gallery.match.lookalikes import lookalike_parts
from canthus.gallery.match.recognizer import load_calibration
from canthus.gallery.match.roster import Roster
from canthus.gallery.records import NO_TERMS, Enrollee, NotEnrolledError, Person, Scan, Terms, View
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError, Reason
from canthus.models.options import EvidenceName, Options
from canthus.models.scoring.decision import CAUTIOUS_SIZE, Calibration, against_cohort
from canthus.models.scoring.evidence import Summary
from canthus.models.scoring.look import HALF_TURN_DEG
from canthus.models.shape.surface import Surface

MOST_VIEWS = 200
_LOTS_SAMPLED, _FILES_TRIED = 5, 4
"""Enough for a wrong or an unusable file not to decide whether a folder is one person's."""
NO_PICTURE = "cameras need a photo too, since the scan has no picture of the face"
UNCHECKED = "it could not be compared with the other files of {}, so make sure that it is them"
LEFT_OUT = "left out {} more, which may be of someone else; check the views"


@dataclass(frozen=True)
class FileVerdict:
    source: str
    status: Literal["added", "repeat", "refused"]
    message: str
    reason: Reason | None = None
    view_ids: tuple[str, ...] = ()
    group: int | None = None
    """Where the files leave it open whose face it is, those of one face share a number."""


class Enroller:
    """Keep one for many people: it holds the gallery's templates, to spot look-alikes."""

    def __init__(self, store: Store, describer: Describer) -> None:
        self._store, self._describer = store, describer
        self._roster, self._maker = Roster(store, describer), TemplateMaker(describer)
        self._calibration = load_calibration(
            store, describer, EvidenceName.ALL
        ) or Calibration.from_arrays(describer.fitted("calibration_rgd"))

    def enrol(
        self, name: str | Enrollee, sources: Iterable[Source], terms: Terms = NO_TERMS
    ) -> list[FileVerdict]:
        """A verdict for each source, in order. Those that are not refused go in together."""
        who = Enrollee(name) if isinstance(name, str) else name
        store, person, name = self._store, self._store.find(who), who.name
        views, scans = (store.views(person.id), store.scans(person.id)) if person else ([], [])
        verdicts, offers = self._read(name, sources, views, scans)
        new = {index: offer for index, offer in offers.items() if verdicts[index].status == "added"}
        if not new:
            return verdicts

        seen = [self._maker.observe(view) for view in views]
        kept = self._of_one_person(seen, new)
        if who.is_new and (groups := self._rival_groups(new, kept)):
            return _choice(name, verdicts, groups)
        # Scans whose pictures were accepted come first, so that they win a tie.
        pictured_first = sorted(kept.items(), key=lambda pair: not pair[1].views)
        by_shape = _by_shape(
            [scan.surface for scan in scans],
            {index: offer.scan.surface for index, offer in pictured_first if offer.scan},
        )
        kept = {index: offer for index, offer in kept.items() if by_shape.get(index) is not False}
        unchecked = _unchecked(kept, by_shape, bool(views), len(scans))
        seen += [observation for offer in kept.values() for _, observation in offer.views]
        notes = self._add(who, person, [*kept.values()], seen, scans, terms) if kept else []
        for index, offer in new.items():
            if index in kept:
                told = [*notes, UNCHECKED.format(name)] if index in unchecked else notes
                if left_out := len(offer.views) - len(kept[index].views):
                    told = [*told, LEFT_OUT.format(left_out)]
                verdicts[index] = _added(verdicts[index], kept[index], told)
                continue
            message, reason = _refusal(name, by_shape.get(index) is False, bool(seen))
            for same in (at for at, other in offers.items() if other.digest == offer.digest):
                verdicts[same] = FileVerdict(verdicts[same].source, "refused", message, reason)
        return verdicts

    def are_different_people(self, lots: Sequence[Sequence[Source]]) -> bool:
        """Whether no one person is in most of these lots, by one usable file from a few of them."""
        offers = dict(enumerate(islice(filter(None, map(self._sample, lots)), _LOTS_SAMPLED)))
        pictured = {index: offer for index, offer in offers.items() if offer.views}
        if len(pictured) > 1:
            return 2 * len(self._of_one_person([], pictured)) <= len(pictured)
        surfaces = {index: offer.scan.surface for index, offer in offers.items() if offer.scan}
        same = list(_by_shape([], surfaces).values())
        return False in same and 2 * same.count(False) >= len(same)

    def _sample(self, lot: Sequence[Source]) -> Offer | None:
        """A profile is unlike even its owner's other pictures, so it will not do."""
        for source in lot[:_FILES_TRIED]:
            with suppress(InputError):
                offer = read_offer(source, self._maker)
                if offer.scan or any(one.face.turn_deg <= HALF_TURN_DEG for _, one in offer.views):
                    return offer
        return None

    def _read(
        self, name: str, sources: Iterable[Source], views: list[View], scans: list[Scan]
    ) -> tuple[list[FileVerdict], dict[int, Offer]]:
        """A first verdict for each source, and what each usable one offers, by its place."""
        known = {scan.digest: () for scan in scans} | {
            view.digest: tuple(other.id for other in views if other.digest == view.digest)
            for view in views
        }
        verdicts, offers = list[FileVerdict](), dict[int, Offer]()
        for index, source in enumerate(sources):
            verdict = partial(FileVerdict, label(source))
            try:
                offer = read_offer(source, self._maker)
                self._check_one_face(label(source), offer)
                offers[index] = offer
            except InputError as error:
                verdicts.append(verdict("refused", f"{error.cause}; {error.fix}", error.reason))
                continue
            # A scan that is known with no view may have come with its texture this time.
            if offer.digest in known and (known[offer.digest] or not offer.views):
                verdicts.append(verdict("repeat", "already enrolled", None, known[offer.digest]))
            elif sum(map(len, known.values())) >= MOST_VIEWS:
                message = f"{name} has {MOST_VIEWS} views already; more would add nothing"
                verdicts.append(verdict("refused", message))
            else:
                known[offer.digest] = tuple(view.id for view, _ in offer.views)
                verdicts.append(verdict("added", ""))
        return verdicts, offers

    def _add(
        self,
        who: Enrollee,
        person: Person | None,
        offers: list[Offer],
        seen: list[Observation],
        scans: list[Scan],
        terms: Terms,
    ) -> list[str]:
        """Store the offers. `seen` is of all the person's views. Returns notes for the user."""
        summary = self._maker.evidence(seen).summary() if seen else None
        notes = self._twin_notes(summary, person) if summary else [NO_PICTURE]
        new_views = [view for offer in offers for view, _ in offer.views]
        latest = {offer.scan.digest: offer.scan for offer in offers if offer.scan}
        new_scans, scans = [*latest.values()], [one for one in scans if one.digest not in latest]
        templates = self._maker.templates(seen, scans + new_scans) | scan_templates(
            scans + new_scans
        )
        person = self._store.add(who, new_views, new_scans, templates, person, terms)
        if summary:
            self._retire_lookalikes(summary, person)
        return notes

    def _of_one_person(
        self, stored: Sequence[Observation], offers: dict[int, Offer]
    ) -> dict[int, Offer]:
        """The offers without anyone else's views."""
        look = self._describer.look
        offered = {view.id: look(seen) for offer in offers.values() for view, seen in offer.views}
        accepted = linked(self._calibration, [*map(look, stored)], offered)
        accepted |= {view.id for one in offers.values() if one.is_vouched for view, _ in one.views}
        kept = {
            index: replace(offer, views=[pair for pair in offer.views if pair[0].id in accepted])
            for index, offer in offers.items()
        }
        return {
            index: offer
            for index, offer in kept.items()
            if 2 * len(offer.views) >= len(offers[index].views)
        }

    def _check_one_face(self, name: str, offer: Offer) -> None:
        if len(offer.views) < 2 or offer.is_vouched:
            return
        look, sure = self._describer.look, self._describer.finder.SURE_SCORE
        looks = {view.id: look(seen) for view, seen in offer.views if seen.face.score >= sure}
        if shows_two_people(self._calibration, looks, offer.in_time):
            cause = "it shows two people, one after the other"
            fix = "cut it to one person, with nothing in front of their face"
            raise InputError(name, cause, fix, Reason.SEVERAL_FACES)

    def _rival_groups(self, offers: dict[int, Offer], kept: dict[int, Offer]) -> list[set[int]]:
        """The offers by face, if another face has as many as the one that would be kept."""
        groups, rest = list[set[int]](), {at: one for at, one in offers.items() if one.views}
        while group := kept.keys() & rest.keys():
            groups.append(group)
            rest = {at: one for at, one in rest.items() if at not in group}
            kept = self._of_one_person([], rest)
        return groups if any(len(group) >= len(groups[0]) for group in groups[1:]) else []

    def _retire_lookalikes(self, summary: Summary, person: Person) -> None:
        """Erase the stored strangers who have turned out to be this person."""
        least = self._calibration.threshold(Options.false_alarm, 1, CAUTIOUS_SIZE)
        for one in self._store.lookalikes():
            score = np.nansum(lookalike_parts(one, summary, self._calibration))
            if one.person_id != person.id and score >= least:
                with suppress(NotEnrolledError):  # another process was first
                    self._store.erase_lookalike(one.id)

    def _twin_notes(self, summary: Summary, person: Person | None) -> list[str]:
        roster, calibration = self._roster, self._calibration
        roster.load()
        if roster.unbuilt:
            self._maker.rebuild(self._store, roster.unbuilt)
            roster.load()
        if roster.table is None:
            return []
        scores = scores_of_picture(calibration, roster.table, summary)
        others = [row for row, other in enumerate(roster.people) if other != person]
        if not others:
            return []
        scores = against_cohort(scores[others])
        if scores.max() < calibration.threshold(
            Options.false_alarm, 1, max(len(others), CAUTIOUS_SIZE)
        ):
            return []
        twin = roster.people[others[scores.argmax()]].name
        return [
            f"looks very like {twin}, so either may go unnamed; if they are one person, merge them"
        ]


def _by_shape(stored: Sequence[Surface], offered: dict[int, Surface]) -> dict[int, bool | None]:
    """As `same_shape.of_one_person`, whose libraries photos should not wait for."""
    if not offered:
        return {}
    from canthus.gallery.match.same_shape import of_one_person

    return of_one_person(stored, offered)


def _unchecked(
    kept: dict[int, Offer], by_shape: dict[int, bool | None], had_pictures: bool, had_scans: int
) -> set[int]:
    """The offers that nothing ties to the rest: a shape cannot be compared with a picture."""
    pictured = {index for index, offer in kept.items() if offer.views}
    bare = kept.keys() - pictured
    unchecked = {i for i in bare if by_shape[i] is None and had_scans + len(by_shape) > 1}
    if not pictured & by_shape.keys() and not had_scans and (had_pictures or pictured):
        unchecked |= bare
    if had_scans and not had_pictures and not any(by_shape.get(i) for i in pictured):
        unchecked |= pictured
    return unchecked


def _choice(name: str, verdicts: list[FileVerdict], groups: list[set[int]]) -> list[FileVerdict]:
    """Nothing is enrolled, since a wrong first face would shut the right one out."""
    message = f"the files show {len(groups)} different faces; choose the one that is {name}"
    numbers = {index: number for number, group in enumerate(groups, 1) for index in group}
    return [
        verdict
        if verdict.status == "refused"
        else FileVerdict(verdict.source, "refused", message, Reason.AMBIGUOUS, (), numbers.get(at))
        for at, verdict in enumerate(verdicts)
    ]


def _refusal(name: str, by_shape: bool, is_pictured: bool) -> tuple[str, Reason]:
    if by_shape:
        fix = "if it is them, scan them again with the face at rest"
        return f"the face is not shaped like the other scans of {name}; {fix}", Reason.SOMEONE_ELSE
    if not is_pictured:
        fix = "give a picture that shows both eyes with it"
        return (
            f"the face is turned away, and a profile cannot stand alone; {fix}",
            Reason.TURNED_AWAY,
        )
    fix = "if it is them, add it with one that is like both"
    return f"the face is not like the other pictures of {name}; {fix}", Reason.SOMEONE_ELSE


def _added(verdict: FileVerdict, offer: Offer, notes: list[str]) -> FileVerdict:
    count = len(offer.views)
    added = "the scan" if offer.scan else "1 view" if count == 1 else f"{count} views"
    message = "; ".join([f"added {added}", *notes])
    return replace(verdict, message=message, view_ids=tuple(view.id for view, _ in offer.views))
