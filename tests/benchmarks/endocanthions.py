"""How far the endocanthions are from London's published points, on people never fitted on.

In percent of the distance between the pupils, from the whole photograph and with no help.
"""

import json
from collections import defaultdict

import held_out
import numpy as np
from gallery_rig import report

from canthus.app.fitting.photos import LONDON_ENDOCANTHIONS, LONDON_PUPILS
from canthus.gallery.media.photos import read_photo
from canthus.models.endocanthions import find_endocanthions
from canthus.models.face.frames import Still

arguments = held_out.arguments(__doc__)
london = arguments.shared / "data/london"
published = json.loads((london / "landmarks.json").read_text())
for name in ("fused", "rgd"):
    errors = defaultdict(list)
    for fold, parity in held_out.FITTED_ON.items():
        describer = held_out.describer_of(arguments.fits, fold, name)
        for file, points in published.items():
            if int(file[:3]) % 2 == parity:
                continue
            frame, points = Still.from_rgb(read_photo(london / file)), np.array(points)
            seen = describer.observe(frame, describer.faces(frame, main_only=True)[0])
            pupils_px = np.linalg.norm(np.diff(points[LONDON_PUPILS], axis=0))
            for stage, corners in {
                "Harris and Hough": find_endocanthions(seen.frontal.grey, describer.eyes, []),
                "refined": seen.endocanthions_px,
            }.items():
                gaps = seen.frontal.to_frame(corners) - points[LONDON_ENDOCANTHIONS]
                errors[stage] += list(100 * np.linalg.norm(gaps, axis=1) / pupils_px)
    for stage, found in errors.items():
        median, high = np.percentile(found, [50, 95]).round(2)
        report(f"{name}, {stage}", corners=len(found), median=median, p95=high)
