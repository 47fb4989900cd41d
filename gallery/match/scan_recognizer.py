"""Compares scans and depth frames with the gallery."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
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
from canthus.gallery.match.verdict import CANDIDATES, Candidate, Comparison, Sighting
from canthus.gallery.media.depth_frames import read_depth_picture
from canthus.gallery.records import Person
from canthus.gallery.store.store import Store
from canthus.models.arrays import Arrays
from canthus.models.errors import InputError
from canthus.models.options import EvidenceName, Options
from canthus.models.scan_matching import (
    ScanTable,
    ScanTemplate,
    deviations,
    false_alarm,
    support,
    threshold,
)
from canthus.models.scoring.decision import STRANGER_AT_MOST, Standing
from canthus.models.scoring.evidence import APPEARANCE, Doubt, Evidence, Look
from canthus.models.shape.shape_evidence import LEAST_CELLS

APPEARANCE_WEIGHT, APPEARANCE_USUAL = 0.3, 1.5
"""The camera matcher's support. Strangers who are alike in shape are taken to look alike too."""
SAME_FACE_SCORE = 1.5
"""A look whose shape scores less against the visit so far is of someone else."""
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
        self._table = ScanTable(rows, shape_model(), distance_tails())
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
        evidence = self._evidence(probe)
        tries = sum(max(person.scans, 1) for person in self.people.values()) * (1 + math.log(looks))
        needed = threshold(self.options.false_alarm, tries)
        scores = {id: sum(parts.values()) for id, parts in evidence.items()}
        order = sorted(scores, key=lambda id: -scores[id])[:CANDIDATES]
        candidates = []
        for id in order:
            parts = {"score": scores[id], "threshold": needed} | evidence[id]
            candidates.append(Candidate.of(self.people[id], false_alarm(scores[id], tries), parts))
        best, runner_up = [*(scores[id] for id in order), -math.inf, -math.inf][:2]
        # A face can be called a stranger's only if everyone could have been recognised in it.
        comparable = probe.weakness is None
        comparable &= bool(probe.look) or all(person.scans for person in self.people.values())
        ceiling = threshold(STRANGER_AT_MOST, tries) if comparable else -math.inf
        mean, spread = parameters.load("scan_support")["own"].tolist()
        if self.options.evidence == EvidenceName.RAYS:
            mean, spread = _RAYS_OWN
        standing = Standing(best, runner_up, needed, ceiling, mean, spread)
        return Comparison(standing, candidates, looks, probe.weakness)

    def _evidence(self, probe: SurfaceLook) -> dict[str, dict[str, float]]:
        """What each kind of evidence adds to the score, for the nearest people by id."""
        evidence: dict[str, dict[str, float]] = {}
        if self._owners and probe.template.shows_enough:
            rays_only = self.options.evidence == EvidenceName.RAYS
            rows = (self._table.ray_evidence if rays_only else self._table.evidence)(probe.template)
            for row in sorted(rows, key=lambda row: sum(rows[row].values())):  # the best one stays
                evidence[self._owners[row]] = rows[row]
        for id, score in self._appearance(probe.look).items():
            if id in evidence:
                evidence[id][APPEARANCE] = support(APPEARANCE_WEIGHT, score, APPEARANCE_USUAL)
            elif id in self.people and not self.people[id].scans:
                evidence[id] = {APPEARANCE: score}
        return evidence

    def _appearance(self, look: Look | None) -> dict[str, float]:
        """The camera matcher's nearest people, with its scores on this one's scale."""
        if look is None or self._photos is None:
            return {}
        recognizer = self._photos()
        recognizer.checked(look.arrays())
        comparison = recognizer.compare(Evidence([look]), {})
        scores = {}
        for candidate in comparison.candidates:
            chance = recognizer.calibration.false_alarm(candidate.evidence["score"], 1, 1)
            scores[candidate.person.id] = float(deviations(math.log(max(chance, 1e-30))))
        return scores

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
    so_far = ScanTable([before.template], shape_model(), {})
    return so_far.shape_scores(now.template, 1)[1][0] < SAME_FACE_SCORE
