"""Fits how side views are cropped for a network."""

from collections.abc import Sequence

import numpy as np

from canthus.app.fitting.samples import Sample
from canthus.gallery.describe.embedder import Embedder
from canthus.models.arrays import Floats
from canthus.models.face import framing
from canthus.models.face.pose import Face
from canthus.models.scoring.whitening import unit

STEPS = np.array([0.1, 7.0, 0.12, 0.12])
"""How far each of the framing's numbers is tried, either way."""
PROBES, LEAST_YAW_DEG, LEAST_PUPILS_PX = 150, 40, 20


def fit_framing(found: Sequence[tuple[Sample, Face]], embed: Embedder) -> Floats:
    """One number at a time, to the top of the parabola through three tries."""
    fronts = {s.photo.person: (s, face) for s, face in found if s.clean and face.turn_deg < 20}
    templates = unit(
        np.array([embed(framing.crop(s.frame, face, embed.crop)) for s, face in fronts.values()])
    )
    templates = unit(templates - templates.mean(axis=0))
    sides = [
        (sample, face)
        for sample, face in found
        if abs(face.yaw_deg) > LEAST_YAW_DEG
        and face.pupils_px > LEAST_PUPILS_PX
        and sample.photo.person in fronts
    ]
    sides = sides[:: max(1, len(sides) // PROBES)]
    own = templates[[list(fronts).index(sample.photo.person) for sample, _ in sides]]

    def likeness(tried: Floats) -> float:
        probes = unit(
            np.array([embed(framing.crop(s.frame, face, embed.crop, tried)) for s, face in sides])
        )
        return float((unit(probes - probes.mean(axis=0)) * own).sum(axis=1).mean())

    best = framing.USUAL
    for step in np.diag(STEPS)[[1, 0, 2, 3, 1]]:
        below, here, above = (likeness(best + times * step) for times in (-1, 0, 1))
        top = (above - below) / (2 * max(2 * here - above - below, 1e-9))
        best = best + np.clip(top, -1, 1) * step
    return best
