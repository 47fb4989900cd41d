"""Strangers who were once taken for an enrolled person. Each vetoes that one person's name.

Only their vectors are kept, so they cannot be rebuilt. They are compared on whichever channels
they share with today's, and so outlast a refit or a change of matcher.
"""

import numpy as np

from canthus.gallery.records import Lookalike
from canthus.models.arrays import Arrays, Floats
from canthus.models.scoring.decision import Calibration
from canthus.models.scoring.evidence import Evidence, Summary
from canthus.models.scoring.look import HALF_DETAIL_PX, Look
from canthus.models.scoring.scorer import TemplateTable, template_of


def packed(summary: Summary) -> Arrays:
    """As the store keeps one: its smallness and variety, and each vector as bytes and a scale."""
    arrays: Arrays = {"traits": np.array([summary.traits.smallness, summary.variety], "f4")}
    for name, vector in summary.channels.items():
        arrays[f"{name}_scale"] = scale = np.array(np.abs(vector).max() / 127, "f4")
        arrays[name] = np.rint(vector / scale).astype(np.int8)
    return arrays


def lookalike_parts(lookalike: Lookalike, probe: Summary, calibration: Calibration) -> Floats:
    """What each kind of evidence adds to the probe's score against it. NaN for those it lacks."""
    arrays = lookalike.arrays
    channels = {
        name: arrays[name] * arrays[f"{name}_scale"]
        for name, vector in probe.channels.items()
        if name in arrays and len(arrays[name]) == len(vector)
    }
    if not channels:
        return np.full(len(calibration.kinds), np.nan)
    look = Look(channels, HALF_DETAIL_PX / float(arrays["traits"][0]), 0, 0)
    scores = calibration.score(TemplateTable([template_of(Evidence([look]))]).measure(probe))
    return np.where([kind in channels for kind in calibration.kinds], scores.parts[:, 0], np.nan)
