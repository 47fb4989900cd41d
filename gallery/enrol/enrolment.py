"""Enrols people: checks that the files show one person, and stores them whole or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.scans import scan_templates
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.enrol.views import Offer, Source, label, read_offer
from canthus.gallery.match.lookalikes import lookalike_parts
from canthus.gallery.match.recognizer import load_calibration
from canthus.gallery.match.roster import Roster
from canthus.gallery.records import NO_TERMS, NotEnrolledError, Person, Terms
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError, Reason
from canthus.models.options import EvidenceName, Options
from canthus.models.scoring.decision import Calibration, against_cohort
from canthus.models.scoring.evidence import Evidence, Look, Summary
from canthus.models.scoring.scorer import TemplateTable, likeness, template_of

SAME_PERSON_SCORE = 2.3
"""A picture that scores less against a person's others is refused. One stranger's in a hundred
scores more."""
MOST_VIEWS = 200
CAUTIOUS_SIZE = 50
"""Two faces are taken for one person only if a gallery of this many would name them so."""


@dataclass(frozen=True)
class FileVerdict:
    source: str
    status: Literal["added", "repeat", "refused"]
    message: str
    reason: Reason | None = None
    view_ids: tuple[str, ...] = ()


class Enroller:
    """Keep one for many people: it holds the gallery's templates, to spot look-alikes."""

    def __init__(self, store: Store, describer: Describer) -> None:
        self._store, self._describer = store, describer
        self._roster, self._maker = Roster(store, describer), TemplateMaker(describer)
        self._calibration = load_calibration(
            store, describer, EvidenceName.ALL
        ) or Calibration.from_arrays(describer.fitted("calibration_rgd"))

    def enrol(
        self, name: str, sources: Iterable[Source], terms: Terms = NO_TERMS
    ) -> list[FileVerdict]:
        """A verdict for each source, in order. Those that are not refused go in together."""
        store, maker = self._store, self._maker
        person = store.person(name)
        views, scans = (store.views(person.id), store.scans(person.id)) if person else ([], [])
        known = {scan.digest: () for scan in scans} | {
            view.digest: tuple(other.id for other in views if other.digest == view.digest)
            for view in views
        }
        verdicts: list[FileVerdict] = []
        offers: dict[int, Offer] = {}
        echoes: dict[int, int] = {}  # for a file given twice: where it was first
        for source in sources:
            try:
                offer = read_offer(source, maker)
            except InputError as error:
                verdicts.append(
                    FileVerdict(
                        label(source), "refused", f"{error.cause}; {error.fix}", error.reason
                    )
                )
                continue
            if twin := [index for index, other in offers.items() if other.digest == offer.digest]:
                echoes[len(verdicts)] = twin[0]
            if offer.digest in known:
                verdicts.append(
                    FileVerdict(
                        label(source), "repeat", "already enrolled", None, known[offer.digest]
                    )
                )
            elif sum(map(len, known.values())) >= MOST_VIEWS:
                message = f"{name} has {MOST_VIEWS} views already; more would add nothing"
                verdicts.append(FileVerdict(label(source), "refused", message))
            else:
                known[offer.digest] = tuple(view.id for view, _ in offer.views)
                offers[len(verdicts)] = offer
                verdicts.append(FileVerdict(label(source), "added", ""))
        if not offers:
            return verdicts

        seen = [maker.observe(view) for view in views]
        kept = self._of_one_person(seen, offers)
        seen += [observation for offer in kept.values() for _, observation in offer.views]
        new_scans = [offer.scan for offer in kept.values() if offer.scan]
        notes = (
            [] if seen else ["cameras need a photo too, since the scan has no picture of the face"]
        )
        if kept:
            summary = Evidence(map(self._describer.look, seen)).summary() if seen else None
            notes += self._twin_notes(summary, person) if summary else []
            new_views = [view for offer in kept.values() for view, _ in offer.views]
            templates = maker.templates(seen, scans + new_scans) | scan_templates(scans + new_scans)
            person = store.add(name, new_views, new_scans, templates, person, terms)
            if summary:
                self._retire_lookalikes(summary, person)
        for index in offers:
            verdicts[index] = _concluded(verdicts[index], kept.get(index), notes, name)
        for index, first in echoes.items():
            if first not in kept:
                verdicts[index] = replace(verdicts[first], source=verdicts[index].source)
        return verdicts

    def _of_one_person(
        self, stored: Sequence[Observation], offers: dict[int, Offer]
    ) -> dict[int, Offer]:
        """The offers without anyone else's views.

        The group grows from the stored views, or from the view most like the others, by always
        taking in the likest. So a side view joins through a half-turned one.
        """
        waiting = {
            view.id: self._describer.look(seen)
            for offer in offers.values()
            for view, seen in offer.views
        }
        group, accepted = [self._describer.look(seen) for seen in stored], set()

        def score(look: Look, others: Iterable[Look]) -> float:
            return likeness(self._calibration, Evidence([look]), Evidence(others))[0]

        if waiting and not group:
            sample = list(waiting.values())[:20]
            allies = {
                id: sum(score(look, [other]) >= SAME_PERSON_SCORE for other in sample)
                for id, look in waiting.items()
            }
            accepted.add(first := max(allies, key=allies.__getitem__))
            group.append(waiting.pop(first))
        while waiting:
            table = TemplateTable([template_of(Evidence(group))])
            scores = {
                id: self._calibration.score(table.measure(Evidence([look]).summary())).totals[0]
                for id, look in waiting.items()
            }
            if scores[best := max(scores, key=scores.__getitem__)] < SAME_PERSON_SCORE:
                break
            accepted.add(best)
            group.append(waiting.pop(best))
        kept = {
            index: replace(offer, views=[pair for pair in offer.views if pair[0].id in accepted])
            for index, offer in offers.items()
        }
        return {
            index: offer
            for index, offer in kept.items()
            if 2 * len(offer.views) >= len(offers[index].views)
        }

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
        scores = calibration.score(roster.table.measure(summary)).totals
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
            f"looks very like {twin}, so either may go unnamed; if they are one person, forget one"
        ]


def _concluded(
    verdict: FileVerdict, offer: Offer | None, notes: list[str], name: str
) -> FileVerdict:
    if offer is None:
        message = (
            f"the face is not like the other pictures of {name}; "
            "if it is them, add it with one that is like both"
        )
        return FileVerdict(verdict.source, "refused", message, Reason.SOMEONE_ELSE)
    count = len(offer.views)
    added = "the scan" if offer.scan else "1 view" if count == 1 else f"{count} views"
    message = "; ".join([f"added {added}", *notes])
    return replace(verdict, message=message, view_ids=tuple(view.id for view, _ in offer.views))
