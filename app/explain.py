"""Draws why each face in a photo was or was not named."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure

from canthus.app.figures import save_figure
from canthus.gallery.describe.describer import SMALLEST_PUPILS_PX, Observation
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.verdict import Candidate, Sighting
from canthus.models import rgd
from canthus.models.arrays import Floats, Image
from canthus.models.errors import InputError, Reason
from canthus.models.face.frames import Still, warp
from canthus.models.face.pose import Face, transform
from canthus.models.scoring import evidence
from canthus.models.scoring.ray_training import ZOOM
from canthus.stream.capture.annotation import (
    ENDOCANTHION,
    NAMED,
    RAY,
    UNDECIDED,
    UNKNOWN,
    font_for,
    shortened,
)

MOST_FACES, MOST_CANDIDATES = 4, 3
SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
KINDS = {
    evidence.NETWORK: "network",
    evidence.APPEARANCE: "appearance",
    evidence.RAYS: "rays",
    "gallery": "likeness to others",
}
_SIDE, _PUPILS_PX = 640, 200.0
_BAR, _RED = "#9db4cf", "#b3261e"


def explain(
    recognizer: Recognizer, image: Image, sightings: Sequence[Sighting], target: Path
) -> None:
    """`sightings` are what `recognizer.identify` gave for this picture."""
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(target, "not a picture's name", f"end it with {', '.join(SUFFIXES)}")
    frame, describer = Still.from_rgb(image), recognizer.describer
    faces = list(zip(describer.faces(frame), sightings, strict=True))[:MOST_FACES]
    figure = Figure((14, 6.8 * len(faces)), dpi=100, layout="constrained")
    blocks = figure.subfigures(len(faces), squeeze=False)[:, 0]
    for block, (face, sighting) in zip(blocks, faces, strict=True):
        _draw(block, recognizer, frame, describer.observe(frame, face), sighting)
    if len(sightings) > len(faces):
        figure.supxlabel(f"These are the {len(faces)} largest of {len(sightings)} faces.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script with no font here
        save_figure(figure, target)


def verdict(sighting: Sighting) -> tuple[str, str]:
    """What was decided, and why."""
    if not sighting.candidates:
        if sighting.reason == Reason.TOO_SMALL:
            return "Undecided", f"There are under {SMALLEST_PUPILS_PX:.0f} px between the pupils."
        return (
            "Nobody is enrolled",
            "The gallery has no picture to compare this face with.",
        )
    best = sighting.candidates[0]
    score, threshold = best.evidence["score"], best.evidence["threshold"]
    if sighting.person:
        return (
            f"Named {shortened(best.person.name)}",
            f"The score, {score:.1f}, passes the {threshold:.1f} that a name needs, "
            "and nobody else is close.",
        )
    if sighting.reason == Reason.AMBIGUOUS:
        return "Undecided", "The best score would earn a name, but another is too close to it."
    short = f"The best score, {score:.1f}, is short of the {threshold:.1f} that a name needs"
    if sighting.reason is None:
        return "A stranger", f"{short}. An enrolled person would score far more in this view."
    if sighting.reason == Reason.WEAK_EVIDENCE:
        return "Undecided", f"{short}, but too high to rule them out."
    return "Undecided", f"{short}, and the face is {sighting.reason.replace('_', ' ')}."


def _draw(
    block: SubFigure, recognizer: Recognizer, frame: Still, seen: Observation, sighting: Sighting
) -> None:
    candidates = sighting.candidates[:MOST_CANDIDATES]
    models = [recognizer.rays.model(candidate.person.id) for candidate in candidates]
    errors = [rgd.error_vector(seen.rays, model) if model else None for model in models]
    header, body = block.subfigures(2, squeeze=False, height_ratios=(1, 8))[:, 0]
    decision, why = verdict(sighting)
    colour = NAMED if sighting.person else UNDECIDED if sighting.reason else UNKNOWN
    header.text(0.01, 0.52, decision, color=np.divide(colour, 255), **_as_text(decision, 21))
    header.text(0.01, 0.12, why, size=12.5)

    grid = body.add_gridspec(MOST_CANDIDATES, 4, width_ratios=(2.5, 0.9, 1.15, 2.2), wspace=0.03)
    _draw_face(body.add_subplot(grid[:, 0]), frame, seen, models[0] if models else None)
    largest_mm = max([np.quantile(np.abs(e), 0.9) for e in errors if e is not None], default=1.0)
    values = [0.0] + [value for one in candidates for value in one.evidence.values()]
    room = 0.15 * np.ptp(values)
    for row, (candidate, error) in enumerate(zip(candidates, errors, strict=True)):
        portrait, rays, bars = (
            body.add_subplot(grid[row, column], polar=column == 2) for column in (1, 2, 3)
        )
        _draw_person(portrait, recognizer, candidate, row + 1)
        if error is not None:
            _draw_errors(rays, error, float(largest_mm), keyed=row == 0)
        _draw_evidence(bars, candidate)
        bars.set_xlim(min(values) - room, max(values) + room)
        if row == 0:
            bars.set_title("What each kind of evidence adds", size=11)
        if row == len(candidates) - 1:
            bars.set_xlabel("standard deviations above a stranger's score")


def _as_text(text: str, size: float) -> dict[str, Any]:
    """A name is no formula, and may be in any script."""
    return {"font": Path(str(font_for(text, 12).path)), "size": size, "parse_math": False}


def _draw_face(axes: Axes, frame: Still, seen: Observation, model: rgd.RayModel | None) -> None:
    face = seen.face
    matrix = face.upright(_SIDE, _PUPILS_PX)

    def placed(frontal_px: Floats) -> Floats:
        in_frame = seen.frontal.to_frame(frontal_px.reshape(-1, 2))
        return transform(in_frame, matrix).reshape(frontal_px.shape)

    axes.imshow(warp(frame, matrix, _SIDE, _SIDE, colour=True))
    if model:
        rays = placed((rgd.ray_pixels(seen.rays, model.endocanthions_mm) + 0.5) / ZOOM - 0.5)
        lines = LineCollection(list(rays), color=np.divide(RAY, 255), linewidth=0.6, alpha=0.6)
        axes.add_collection(lines)
    x, y = placed(seen.endocanthions_px).T
    axes.scatter(x, y, s=30, color=np.divide(ENDOCANTHION, 255))
    axes.set(xticks=[], yticks=[], xlim=(0, _SIDE), ylim=(_SIDE, 0), anchor="N")
    axes.set_title("Face at {},{}: rays and inner eye corners".format(*face.box), size=11)
    axes.set_xlabel(
        f"{face.pupils_px:.0f} px between the pupils, as sharp as {seen.detail_px:.0f} px, "
        f"turned {face.turn_deg:.0f}°"
    )


def _draw_person(axes: Axes, recognizer: Recognizer, candidate: Candidate, rank: int) -> None:
    if views := recognizer.store.views(candidate.person.id):
        view = min(views, key=lambda one: Face(one.points_px).turn_deg)
        axes.imshow(view.image[24:-40, 32:-32])
    title = f"{rank}. {shortened(candidate.person.name, 20)}"
    axes.set_title(title, **_as_text(title, 11))
    axes.set(xticks=[], yticks=[], xlabel="as enrolled")


def _draw_errors(axes: Axes, error_mm: Floats, largest_mm: float, *, keyed: bool) -> None:
    """Each ray lies where it does on the face, with the nose tip in the middle."""
    angles = (np.arange(rgd.RAYS + 1) - 0.5) * 2 * np.pi / rgd.RAYS
    axes.grid(False)
    mesh = axes.pcolormesh(
        angles, np.arange(rgd.POINTS + 1), np.abs(error_mm).T, cmap="OrRd", vmin=0, vmax=largest_mm
    )
    axes.set(xticks=[], yticks=[], xlabel=f"median {np.median(np.abs(error_mm)):.1f} mm")
    if keyed:
        axes.set_title("Error along each ray", size=11)
        key = axes.inset_axes((1.06, 0.1, 0.05, 0.8))
        axes.figure.colorbar(mesh, key, format="%g mm", extend="max").ax.tick_params(labelsize=8)


def _draw_evidence(axes: Axes, candidate: Candidate) -> None:
    found = candidate.evidence
    parts = {label: found[kind] for kind, label in KINDS.items() if kind in found}
    score, threshold = found["score"], found["threshold"]
    total = np.divide(NAMED if score >= threshold else UNDECIDED, 255)
    bars = axes.barh(
        [*parts, "score"], [*parts.values(), score], 0.7, color=[_BAR] * len(parts) + [total]
    )
    axes.bar_label(bars, fmt=lambda value: f"{value:z.1f}", padding=3, size=10)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.vlines(threshold, len(parts) - 0.6, len(parts) + 0.6, color=_RED, linewidth=2)
    axes.text(
        threshold, len(parts) - 0.7, f"needs {threshold:.1f}", color=_RED, ha="center", size=9
    )
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
