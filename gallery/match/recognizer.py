"""Compares evidence with the gallery. Cameras and single pictures both come through here."""

import math
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from canthus.gallery.describe.describer import SMALLEST_PUPILS_PX, Describer, Observation
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match.lookalikes import lookalike_parts, packed
from canthus.gallery.match.ray_scoring import SMALL_GALLERY, RayScorer, fit_on_gallery
from canthus.gallery.match.roster import Roster
from canthus.gallery.match.verdict import CANDIDATES, Candidate, Comparison, Sighting
from canthus.gallery.records import Lookalike, Person
from canthus.gallery.store.store import Store
from canthus.models.arrays import Arrays, Floats, Image
from canthus.models.errors import CanthusError, Reason
from canthus.models.face.frames import Still
from canthus.models.options import EvidenceName, Options
from canthus.models.rgd import error_vector
from canthus.models.scoring.decision import (
    CAUTIOUS_SIZE,
    SMALL_COHORT,
    STRANGER_AT_MOST,
    Calibration,
    Scores,
    Standing,
    against_cohort,
    on_another_day,
    small_gallery_penalty,
    spare_penalty,
)
from canthus.models.scoring.evidence import RAYS, Evidence, Summary
from canthus.models.scoring.look import Look, Traits
from canthus.models.scoring.scorer import likeness

SHORTLIST = 8
_UNTELLING = (Reason.NOT_COMPARABLE, Reason.COVERED, Reason.TILTED)
"""With any of these, a low score does not show that a face is a stranger's."""
REBUILD_BATCH_S = 2.0
"""Rebuilding in the background hands over this often. Each time, everyone in view is looked at."""


def calibration_key(describer: Describer, evidence: EvidenceName) -> str:
    return f"{describer.key}/calibration/{evidence}"


def load_calibration(
    store: Store, describer: Describer, evidence: EvidenceName
) -> Calibration | None:
    """The site's own if there is one. None for a user's embedder that has none yet."""
    arrays = store.setting(calibration_key(describer, evidence))
    if arrays is None and evidence == EvidenceName.RAYS:
        arrays = describer.fitted("calibration_rays")
    if arrays is None and not describer.own_embedder:
        arrays = describer.shipped_calibration()
    return None if arrays is None else Calibration.from_arrays(arrays)


class Recognizer:
    """Not for sharing between threads.

    With `background`, whatever has to be rebuilt is rebuilt in a thread. Meanwhile the others are
    named as ever, and nobody is called a stranger.
    """

    def __init__(
        self, store: Store, describer: Describer, options: Options, background: bool = False
    ) -> None:
        self.store, self.describer, self.options = store, describer, options
        self.roster = Roster(store, describer)
        self.revision = 0
        """Grows whenever a comparison might come out differently."""
        self._thread = ThreadPoolExecutor(1, "rebuild") if background else None
        self._maker = TemplateMaker(describer.copy() if background else describer)
        self._rebuilding: Future[Arrays | None] | None = None
        self.refresh()

    @property
    def people(self) -> dict[str, Person]:
        """Everyone who is enrolled, by id."""
        return self.roster.enrolled

    def refresh(self) -> None:
        """Take in any change to the gallery."""
        if (job := self._rebuilding) and job.done():
            self._rebuilding = None
            self._load(job.result())
        elif self.store.revision() != self.roster.revision:
            self._load(None)
        while not self._rebuilding and (self.roster.unbuilt or self.rays.is_unfitted):
            work = self.roster.unbuilt, self.roster.people, self.roster.revision
            if self._thread:
                self._rebuilding = self._thread.submit(self._rebuild, *work, REBUILD_BATCH_S)
            else:
                self._load(self._rebuild(*work, math.inf))

    def _load(self, fitted_on_gallery: Arrays | None) -> None:
        calibration = load_calibration(self.store, self.describer, self.options.evidence)
        if calibration is None:
            raise CanthusError(
                f"{self.describer.own_embedder}: this embedder may name nobody until it is "
                "calibrated; run `canthus eval FOLDER --recalibrate` on a folder per person"
            )
        self.calibration, self._lookalikes = calibration, self.store.lookalikes()
        self.roster.load()
        self.rays = RayScorer(self.roster, self._maker, self.options, fitted_on_gallery)
        self.revision += 1

    def _rebuild(
        self, unbuilt: list[Person], built: list[Person], revision: int, seconds: float
    ) -> Arrays | None:
        if unbuilt:
            self._maker.rebuild(self.store, unbuilt, seconds)
            return None
        return fit_on_gallery(self.store, self._maker, built, revision, self.options.embedding)

    def warm_up(self) -> None:
        """Load the compiled comparison now, so that the first face does not wait for it."""
        look = Evidence([Look({"any": np.ones(1, np.float32)}, SMALLEST_PUPILS_PX, 0, 0)])
        likeness(self.calibration, look, look)

    def checked(self, arrays: Arrays) -> Look:
        """A look from another process. ValueError unless it is what this matcher makes."""
        look = Look.from_arrays(arrays)
        sizes = {channel.name: channel.size for channel in self.describer.channels}
        if sizes != {name: len(vector) for name, vector in look.channels.items()}:
            raise ValueError("the vectors are not of this matcher")
        return look

    def shortlist(self, look: Look, before: Evidence) -> list[str]:
        """The people whose error vectors are worth computing: all of a small gallery."""
        people, table = self.roster.people, self.roster.table
        most = SMALL_GALLERY if self.options.evidence == EvidenceName.RAYS else SHORTLIST
        if table is None or len(people) <= most:
            return [person.id for person in people]
        so_far = before.summary().channels if len(before) else {}
        both = {name: vector + so_far.get(name, 0) for name, vector in look.channels.items()}
        measures = table.measure(replace(Evidence([look]).summary(), channels=both))
        total = np.sum(list(measures.similarities.values()), axis=0)
        return [people[row].id for row in np.argpartition(-total, most)[:most]]

    def compare(
        self, evidence: Evidence, ray_scores: Mapping[str, float], pupils_px: float = math.inf
    ) -> Comparison:
        roster, calibration, summary = self.roster, self.calibration, evidence.summary()
        looks, people = summary.looks, max(len(roster.people) + len(roster.unbuilt), 1)
        threshold = calibration.threshold(self.options.false_alarm, looks, people)
        ceiling = calibration.threshold(STRANGER_AT_MOST, looks, people)
        weakness = evidence.weakness(pupils_px)
        weakness = Reason.NOT_COMPARABLE if roster.unbuilt else weakness
        if weakness in _UNTELLING:
            ceiling = -math.inf
        if roster.table is None:
            nobody = Standing(-math.inf, -math.inf, threshold, ceiling, math.inf, 0.0)
            return Comparison(nobody, [], looks, weakness)

        measures, rays = roster.table.measure(summary), np.full(len(roster.people), np.nan)
        for id in ray_scores.keys() & roster.rows.keys():
            rays[roster.rows[id]] = ray_scores[id]
        measures.similarities[RAYS] = rays
        found = calibration.score(measures)
        raised = self._raised(measures.enrolled, looks, people, threshold)
        penalty = raised + spare_penalty(found.own_mean - found.allowance, threshold + raised)
        scores = against_cohort(found.totals - found.allowance) - penalty
        leads = self._lookalike_leads(summary, found)
        scores = np.where(leads > 0, np.minimum(scores, 0), scores)  # vetoed: any stranger's score
        counted_on = on_another_day(found.own_mean, summary.traits.turn, summary.grain)
        shortfalls = np.where(leads > 0, np.inf, counted_on - found.totals)
        order = np.argpartition(-scores, min(CANDIDATES, len(scores) - 1))[:CANDIDATES]
        order = order[np.argsort(-scores[order], kind="stable")]
        best, runner_up = [*scores[order].tolist(), -math.inf][:2]
        runner_up = max(runner_up, best + leads[order[0]])
        own = float(np.min(found.own_mean - raised)), float(calibration.own_spread)
        standing = Standing(best, runner_up, threshold, ceiling, *own, float(shortfalls.min()))
        candidates = [
            Candidate.of(
                roster.people[row],
                calibration.false_alarm(float(scores[row]), looks, people),
                {"score": scores[row], "threshold": threshold}
                | {"gallery": scores[row] - found.totals[row]}
                | dict(zip(calibration.kinds, found.parts[:, row], strict=True)),
            )
            for row in order.tolist()
        ]
        return Comparison(standing, candidates, looks, weakness)

    def _raised(self, enrolled: Traits, looks: int, people: int, threshold: float) -> Floats:
        """How much more than the threshold a small gallery asks for each person."""
        size = SMALL_COHORT if (enrolled.from_scan > 0.999).all() else CAUTIOUS_SIZE
        large = self.calibration.threshold(self.options.false_alarm, looks, size)
        return small_gallery_penalty(large - threshold, people, enrolled.from_camera)

    def _lookalike_leads(self, summary: Summary, found: Scores) -> Floats:
        """For each person, how much more the face is like a look-alike of theirs than like them."""
        leads = np.full(len(self.roster.people), -np.inf)
        for one in self._lookalikes:
            if (row := self.roster.rows.get(one.person_id)) is not None:
                lead = lookalike_parts(one, summary, self.calibration) - found.parts[:, row]
                if not np.isnan(lead).all():
                    leads[row] = max(leads[row], np.nansum(lead))
        return leads

    def identify(self, image: Image) -> list[Sighting]:
        """Every face in an RGB picture, largest first."""
        self.refresh()
        frame, describer = Still.from_rgb(image), self.describer
        return [self.sight(describer.observe(frame, face)) for face in describer.faces(frame)]

    def sight(self, seen: Observation) -> Sighting:
        face, look = seen.face, self.describer.look(seen)
        if face.pupils_px < SMALLEST_PUPILS_PX:
            return Sighting(face.box, face.points_px, face.score, None, 0.0, Reason.TOO_SMALL, [])
        models = {id: self.rays.model(id) for id in self.shortlist(look, Evidence())}
        errors = {id: error_vector(seen.rays, model) for id, model in models.items() if model}
        comparison = self.compare(Evidence([look]), self.rays.scores(errors), face.pupils_px)
        return Sighting.of(face, comparison)

    def add_lookalike(self, person_id: str, evidence: Evidence) -> Lookalike:
        """Store a stranger who was taken for someone, so that it does not happen again."""
        stored = self.store.add_lookalike(person_id, self.describer.key, packed(evidence.summary()))
        self.refresh()
        return stored
