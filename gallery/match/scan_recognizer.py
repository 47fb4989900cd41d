"""Compares scans and depth frames with the gallery."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from canthus.gallery import parameters
from canthus.gallery.describe.scan_probes import FoundSurface, SurfaceLook, surfaces_in
from canthus.gallery.describe.scans import (
    SCAN_SUFFIXES,
    distance_tails,
    no_face_in_depth,
    scan_templates,
    scanned_faces,
    shape_model,
    template_key,
)
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.same_shape import is_same_shape
from canthus.gallery.match.verdict import CANDIDATES, Candidate, Comparison, Sighting, verdict
from canthus.gallery.media.depth_frames import read_depth_picture
from canthus.gallery.records import Person
from canthus.gallery.store.store import Store
from canthus.models.arrays import Arrays
from canthus.models.errors import InputError, Reason
from canthus.models.options import EvidenceName, Options
from canthus.models.scan_matching import (
    COMMON,
    FEWEST_TRIES,
    ScanTable,
    ScanTemplate,
    deviations,
    false_alarm,
    pair_traits,
    support,
    threshold,
)
from canthus.models.scoring.decision import STRANGER_AT_MOST, Outcome, Standing
from canthus.models.scoring.evidence import APPEARANCE, Doubt, Evidence
from canthus.models.scoring.look import Look
from canthus.models.shape.shape_evidence import LEAST_CELLS

APPEARANCE_WEIGHT, APPEARANCE_USUAL = 0.3, 1.5
"""The camera matcher's support. Strangers who are alike in shape are taken to look alike too."""
_RAYS_OWN = (3.5, 1.0)  # the mean and spread of one's own scan's score by Eq. 5 alone

_log = logging.getLogger(__name__)


class ScanRecognizer:
    """Not for sharing between threads."""

    def __init__(
        self, store: Store, options: Options, photos: Callable[[], Recognizer] | None = None
    ) -> None:
        """With `photos`, a probe's colours also go to the camera matcher. That is what finds the
        people who were enrolled from photos alone."""
        self.store, self.options = store, options
        self._photos = photos if options.evidence == EvidenceName.ALL else None
        self.people: dict[str, Person] = {}
        self._revision = -1
        self._held: dict[tuple[str, int], list[ScanTemplate]] = {}
        self._owners: list[str] = []
        self._table = ScanTable([], shape_model(), distance_tails())

    def refresh(self) -> None:
        """Take in any change to the gallery. Templates that are missing are built and stored."""
        if (revision := self.store.revision()) == self._revision:
            return
        self.people = {person.id: person for person in self.store.people()}
        self._held = {
            (id, person.revision): self._held.get((id, person.revision)) or self._load(person)
            for id, person in self.people.items()
            if person.scans
        }
        self._owners = [id for (id, _), templates in self._held.items() for _ in templates]
        rows = [template for templates in self._held.values() for template in templates]
        self._table = ScanTable(rows, shape_model(), distance_tails(), self._owners)
        self._revision = revision

    def identify_file(
        self, path: Path, colour: Path | None = None, intrinsics: str | None = None
    ) -> list[Sighting]:
        """Every face in a scan or a depth picture. There is at least one."""
        if path.suffix.lower() not in SCAN_SUFFIXES:
            if not (found := surfaces_in(read_depth_picture(path, colour, intrinsics))):
                raise no_face_in_depth(path)
        elif colour:
            raise InputError(path, "a scan brings its own colours", "leave out --colour")
        else:
            found = [FoundSurface(face.surface) for face in scanned_faces(path)]
        sightings = [self.sight(one) for one in found]
        if self.people and not self._owners and not any(one.candidates for one in sightings):
            _log.warning("%s: it shows no face in colour, and nobody is enrolled from a scan", path)
        return sightings

    def sight(self, found: FoundSurface) -> Sighting:
        self.refresh()
        pictured = found.surface.texture is not None and any(p.views for p in self.people.values())
        probe = found.probe(self._photos().describer if self._photos and pictured else None)
        return Sighting.of(found.face, self.compare(probe))

    def compare(self, probe: SurfaceLook, looks: int = 1) -> Comparison:
        """`looks` is how many were added up to make the probe. Each was another try."""
        by_colour = self._by_colour(probe.look)
        evidence, nearest = self._shape_evidence(probe.template)
        for id, score in self._colour_scores(by_colour).items():
            if id in evidence:
                evidence[id][APPEARANCE] = support(APPEARANCE_WEIGHT, score, APPEARANCE_USUAL)
            elif id in self.people and not self.people[id].scans:
                evidence[id] = {APPEARANCE: score}
        enrolled = sum(max(person.scans, 1) for person in self.people.values())
        tries = max(enrolled, FEWEST_TRIES) * (1 + math.log(looks))
        needed = threshold(self.options.false_alarm, tries)
        scores = {id: sum(parts.values()) for id, parts in evidence.items()}
        order = sorted(scores, key=lambda id: -scores[id])[:CANDIDATES]
        candidates = []
        for id in order:
            parts = {"score": scores[id], "threshold": needed} | evidence[id]
            candidates.append(Candidate.of(self.people[id], false_alarm(scores[id], tries), parts))
        best, runner_up = [*(scores[id] for id in order), -math.inf, -math.inf][:2]
        weakness = probe.weakness or self._not_ruled_out(probe.template, by_colour)
        ceiling = (
            -math.inf if weakness else threshold(STRANGER_AT_MOST, enrolled * (1 + math.log(looks)))
        )
        mean, spread = self._own_score(probe.template, nearest)
        mean += min((parts.get(COMMON, 0) for parts in evidence.values()), default=0)
        standing = Standing(best, runner_up, needed, ceiling, mean, spread)
        return Comparison(standing, candidates, looks, weakness)

    def _shape_evidence(
        self, probe: ScanTemplate
    ) -> tuple[dict[str, dict[str, float]], ScanTemplate | None]:
        """What each kind adds to the score, for the nearest people by id, and the nearest scan."""
        if not (self._owners and probe.shows_enough):
            return {}, None
        rays_only = self.options.evidence == EvidenceName.RAYS
        rows = (self._table.ray_evidence if rays_only else self._table.evidence)(probe)
        order = sorted(rows, key=lambda row: sum(rows[row].values()))  # a person's best one stays
        return {self._owners[row]: rows[row] for row in order}, self._table[order[-1]]

    def _by_colour(self, look: Look | None) -> Comparison | None:
        if look is None or self._photos is None:
            return None
        recognizer = self._photos()
        recognizer.checked(look.arrays())
        return recognizer.compare(Evidence([look]), {})

    def _colour_scores(self, by_colour: Comparison | None) -> dict[str, float]:
        """The camera matcher's nearest people, with its scores on this one's scale."""
        if by_colour is None or self._photos is None:
            return {}
        scores = {}
        for candidate in by_colour.candidates:
            chance = self._photos().calibration.false_alarm(candidate.evidence["score"], 1, 1)
            scores[candidate.person.id] = float(deviations(math.log(max(chance, 1e-30))))
        return scores

    def _not_ruled_out(self, probe: ScanTemplate, by_colour: Comparison | None) -> Reason | None:
        """Why the face may be that of someone whom shape cannot tell, if there is such a person.

        Only the camera matcher can rule those people out, and only if they have a picture.
        """
        compared = set(compress(self._owners, self._table.overlaps(probe)))
        others = [person for id, person in self.people.items() if id not in compared]
        if not others:
            return None
        if by_colour is None or not all(person.views for person in others):
            return Reason.NOT_COMPARABLE
        told = verdict(by_colour, final=True)
        return None if told.outcome == Outcome.STRANGER else told.reason or Reason.WEAK_EVIDENCE

    def _own_score(self, probe: ScanTemplate, nearest: ScanTemplate | None) -> tuple[float, float]:
        """The mean and spread of the probe's score, were it of the nearest scan's person."""
        if nearest is None:  # shape has nobody to rule out
            return math.inf, 0.0
        if self.options.evidence == EvidenceName.RAYS:
            return _RAYS_OWN
        fitted = parameters.load("scan_support")
        traits = pair_traits(shape_model(), probe, nearest)
        return float(traits @ fitted["own_mean"]), float(fitted["own_spread"])

    def _load(self, person: Person) -> list[ScanTemplate]:
        key = template_key()
        if (arrays := self.store.template(person.id, key)) is None:
            arrays = scan_templates(self.store.scans(person.id)).get(key, {})
            self.store.put_template(person, key, arrays)
        scans: dict[str, Arrays] = defaultdict(dict)
        for label, array in arrays.items():
            number, name = label.split("/")
            scans[number][name] = array
        return [ScanTemplate.from_arrays(scan) for scan in scans.values()]


class DepthTally:
    """A visit's surfaces: the newest, with each cell's mean depth, in which noise cancels."""

    matcher = "3d"

    def __init__(self, recognizer: ScanRecognizer) -> None:
        self.looks, self._recognizer = 0, recognizer
        self._mean: SurfaceLook | None = None
        self._counts = np.zeros(1, np.float32)

    def shortlist(self, look: Arrays) -> list[str]:
        return []

    def add(self, look: Arrays, errors: Arrays, doubt: Doubt) -> bool:
        probe = SurfaceLook.from_arrays(look)
        if self._mean and _is_someone_else(probe, self._mean):
            return False
        new = probe.template
        self._counts, self.looks = self._counts + new.seen, self.looks + 1
        if self._mean:
            before = self._mean.template.cells_mm
            known = before + new.seen * (new.cells_mm - before) / np.maximum(self._counts, 1)
            cells, seen, grain = shape_model().complete(np.where(self._counts > 0, known, np.nan))
            probe = replace(probe, template=replace(new, cells_mm=cells, seen=seen, grain_mm=grain))
        self._mean = probe
        return True

    def compare(self, pupils_px: float) -> Comparison:
        assert self._mean
        self._recognizer.refresh()
        return self._recognizer.compare(self._mean, self.looks)


def _is_someone_else(now: SurfaceLook, before: SurfaceLook) -> bool:
    shared_cells = np.sum(before.template.seen & now.template.seen)
    if now.weakness or before.weakness or shared_cells < 2 * LEAST_CELLS:
        return False
    return is_same_shape(now.template, before.template) is False
