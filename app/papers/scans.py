"""The first paper's Table 1 and Figure 5: 3D probes against one frontal scan of each person."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from canthus.app.evaluation.statistics import cmc
from canthus.app.figures import save_figure
from canthus.app.papers.scores import Advance, FileVerdict, FusedMatcher, Rank, percent, rank
from canthus.app.synthetic.facekit import FaceKit
from canthus.app.synthetic.rescans import rescan
from canthus.app.synthetic.sensors import any_motion
from canthus.gallery.describe.scans import SCAN_SUFFIXES, describe_surface, face_model, read_scan
from canthus.gallery.media.folders import usable_files
from canthus.models.arrays import Floats
from canthus.models.baselines import icp_distances
from canthus.models.errors import InputError
from canthus.models.rgd import POINTS, RAYS, STEP_MM, geodesics_3d
from canthus.models.scan_matching import ray_distances
from canthus.models.shape.depth_maps import fill_holes
from canthus.models.shape.scan_alignment import faces_in_mm
from canthus.models.shape.surface import Surface

FRONTAL, TURNED, EXPRESSION = KINDS = "neutral frontal", "neutral turned", "expression"
SWEEP = [(rays, points) for rays in (18, 36, RAYS) for points in (10, 20, 30, 40, POINTS)]
LONGEST_RANK = 10
WOBBLE_DEG = 5.0
_SESSION = [  # GavabDB's seven: the kind, the expression and the pitch
    (FRONTAL, "rest", 0),
    (FRONTAL, "rest", 0),
    (TURNED, "rest", 35),
    (TURNED, "rest", -35),
    *((EXPRESSION, expression, 0) for expression in ("smile", "laugh", "random")),
]
# File names, in GavabDB's Spanish and in English. The paper leaves the profiles out.
_PROFILE = re.compile("derecha|izquierda|profile")
_KIND_NAMES = {
    EXPRESSION: re.compile("risa|gesto|smil|laugh|gesture|expression"),
    TURNED: re.compile("arriba|abajo|turned|(?<![a-z])(up|down|left|right)(?![a-z])"),
}

type Session = list[tuple[str, Surface | None]]
"""One person's scans by kind, the one to enrol first. None where no face was found."""


def synthetic_session(kit: FaceKit, number: int) -> Session:
    """Each scan is one view by a scanner on another day, after a random rigid motion."""
    head, rng = kit.head(number), np.random.default_rng([number, 4])
    session: Session = []
    for kind, expression, pitch_deg in _SESSION:
        scan = rescan(kit, head, expression, rng.normal((0, pitch_deg, 0), WOBBLE_DEG), rng)
        faces = faces_in_mm(face_model(), scan.with_vertices(any_motion(rng)(scan.vertices)))
        session.append((kind, faces[0].surface if faces else None))
    return session


def session_files(folder: Path) -> list[list[tuple[str, Path]]]:
    """By person: their subfolder, or else what comes before the file name's last underscore."""
    people: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for path in usable_files(folder, SCAN_SUFFIXES, nested=True):
        parts, name = path.relative_to(folder).parts, path.stem.casefold()
        person, _, what = name.rpartition("_") if len(parts) == 1 else (parts[0], "", name)
        if not _PROFILE.search(what):
            kind = next((k for k, words in _KIND_NAMES.items() if words.search(what)), FRONTAL)
            people[person].append((kind, path))
    sessions = [sorted(files, key=lambda one: one[0] != FRONTAL) for files in people.values()]
    if len(sessions) < 2 or max(map(len, sessions)) < 2:
        fix = "give a folder of scans for each person, or names like cara1_frontal1.wrl"
        raise InputError(folder, "it needs two people, and a second scan of someone", fix)
    return sessions


def read_session(files: list[tuple[str, Path]], refuse: Callable[[InputError], None]) -> Session:
    session: Session = []
    for kind, path in files:
        try:
            session.append((kind, read_scan(path)))
        except InputError as error:
            refuse(error)
            session.append((kind, None))
    return session


@dataclass(frozen=True)
class Row:
    method: str
    percent: dict[str, float | None]
    """Rank-1 by kind of probe, unless the method's name says otherwise."""
    cmc: dict[str, list[float]] | None = None


class ScanTrial:
    """A probe counts as a miss if no face was found in it, or in its person's gallery scan."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self._models: list[Surface] = []
        self._probes: list[tuple[str, int, Surface]] = []
        self._lost: list[str] = []
        for (_, model), *probes in sessions:
            for kind, surface in probes:
                if model and surface:
                    self._probes.append((kind, len(self._models), surface))
                else:
                    self._lost.append(kind)
            self._models += [model] if model else []

    @property
    def is_empty(self) -> bool:
        return not self._probes

    def table(self, advance: Advance) -> Iterator[Row]:
        probes = [surface for _, _, surface in self._probes]
        yield self._row("3D-RGD", self._ray_ranks(RAYS, POINTS))
        yield self._row("ICP", self._ranks(icp_distances(self._models, probes)))
        advance(0.7)
        enrolled = [describe_surface(model) for model in self._models]
        templates, fused = [describe_surface(probe) for probe in probes], FusedMatcher(enrolled)
        rays = np.array([template.geodesics_mm for template in enrolled])
        distances = np.array([ray_distances(rays, one.geodesics_mm) for one in templates])
        yield self._row("3D-RGD, smoothed and at the mean size", self._ranks(distances))
        pairs = zip(templates, self._probes, strict=True)
        verdicts = [fused.verdict(template, own) for template, (_, own, _) in pairs]
        verdicts += [FileVerdict()] * len(self._lost)
        yield self._row("fused", [verdict.rank for verdict in verdicts][: len(probes)])
        yield Row("fused, named", self._by_kind([v.named for v in verdicts]))
        yield Row("fused, strangers named", self._by_kind([v.named_if_stranger for v in verdicts]))
        advance(0.3)

    def sweep(self) -> Iterator[Row]:
        """However many the points are, they span the same 50 mm."""
        for rays, points in SWEEP:
            yield self._row(f"3D-RGD, K={rays} N={points}", self._ray_ranks(rays, points))

    def _ray_ranks(self, rays: int, points: int) -> list[Rank]:
        def measure(surface: Surface) -> Floats:
            return geodesics_3d(surface, rays, points, POINTS * STEP_MM / points)

        models, probes = self._closed
        measured = np.array([measure(model) for model in models])
        return self._ranks(np.array([ray_distances(measured, measure(p)) for p in probes]))

    @cached_property
    def _closed(self) -> tuple[list[Surface], list[Surface]]:
        """The paper's scans had their holes filled by the scanner's software."""

        def closed(one: Surface) -> Surface:
            return replace(one, depth_mm=fill_holes(one.depth_mm, np.isnan(one.depth_mm)))

        return [closed(m) for m in self._models], [closed(p) for _, _, p in self._probes]

    def _ranks(self, distances: Floats) -> list[Rank]:
        return [rank(row, own) for row, (_, own, _) in zip(distances, self._probes, strict=True)]

    def _kinds(self) -> list[str]:
        return [kind for kind, _, _ in self._probes] + self._lost

    def _by_kind(self, hits: Sequence[bool]) -> dict[str, float | None]:
        pairs = list(zip(self._kinds(), hits, strict=True))
        return {kind: percent([hit for of, hit in pairs if of == kind]) for kind in KINDS}

    def _row(self, method: str, ranks: list[Rank]) -> Row:
        ranks = ranks + [None] * len(self._lost)
        pairs = list(zip(self._kinds(), ranks, strict=True))
        curves = {
            kind: (100 * cmc(own, LONGEST_RANK)).round(1).tolist()
            for kind in KINDS
            if (own := [place for of, place in pairs if of == kind])
        }
        return Row(method, self._by_kind([place == 1 for place in ranks]), curves)


def draw_sweep(rows: Sequence[Row], path: Path) -> None:
    """The paper's Figure 5: a panel for each kind of probe and K, and a curve for each N."""
    from matplotlib.figure import Figure

    figure = Figure((9, 7), dpi=90, layout="constrained")
    panels = figure.subplots(len(KINDS), 3, sharex=True, sharey="row")
    counts = sorted({rays for rays, _ in SWEEP})
    for (rays, points), row in zip(SWEEP, rows, strict=True):
        for kind, curve in (row.cmc or {}).items():
            panel = panels[KINDS.index(kind), counts.index(rays)]
            panel.plot(range(1, len(curve) + 1), curve, label=f"N = {points}")
            panel.set_title(f"{kind}, K = {rays}", fontsize=10)
            panel.legend(fontsize=7, loc="lower right")
    figure.supxlabel("rank")
    figure.supylabel("probes within that rank (%)")
    save_figure(figure, path, "png")
