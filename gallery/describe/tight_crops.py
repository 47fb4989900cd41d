"""Finds a face that fills its picture, as in a crop that another program made.

A finder knows a face partly by its outline, which such a crop has cut off. Haar's cascades, with a
plain border to make room for their window, need it least, so they serve both matchers here.
"""

import numpy as np

from canthus.gallery.describe.haar import HaarFinder
from canthus.models.face.frames import Frame, Still, warp
from canthus.models.face.pose import Face, invert, similarity
from canthus.models.face.regions import Region

SIDE_PX, BORDER_PX = 106, 42
"""The picture's longer side as it is read, and the black border around it."""
SEARCH_SCALE = 0.5
LEAST_PUPILS_SHARE = 0.3
"""Of the longer side. A smaller face has room around it, and the usual search would find it."""


def face_that_fills(frame: Frame, finder: HaarFinder) -> Face | None:
    scale = SIDE_PX / max(frame.grey.shape)
    height, width = (max(1, round(side * scale)) for side in frame.grey.shape)
    matrix = similarity(scale, 0)
    small = warp(frame, matrix, width, height, colour=True)
    padded = Still.from_rgb(np.pad(small, [(BORDER_PX, BORDER_PX)] * 2 + [(0, 0)]))
    matrix[:, 2] += BORDER_PX
    for found in finder.search(padded, Region(0, 0, *padded.grey.shape[::-1]), SEARCH_SCALE):
        face = finder.confirm(padded, found)
        is_large = face and face.pupils_px >= LEAST_PUPILS_SHARE * SIDE_PX
        if face and is_large and face.score >= finder.SURE_SCORE:
            return face.moved(invert(matrix))
    return None
