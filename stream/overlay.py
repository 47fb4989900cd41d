"""What a watcher shows of each face, for whoever draws it."""

from dataclasses import dataclass, replace

import numpy as np

from canthus.gallery.describe.describer import Observation
from canthus.models.arrays import Floats
from canthus.models.face import patches
from canthus.models.face.frontal import to_frontal
from canthus.models.face.pose import Face
from canthus.models.rgd import ray_points_mm
from canthus.stream.messages import Advice
from canthus.stream.sensors.sensor import Measurement
from canthus.stream.tracks import Track

SCENERY = "scenery"
MAGNIFICATION = 4.0
"""What gives a head away is a pixel or less, so it is drawn this much longer."""
_DRAWN_RAYS_MM = ray_points_mm(24, 10, 5.0)


@dataclass(frozen=True)
class Overlay:
    track: str
    box: tuple[int, int, int, int]
    endocanthions_px: Floats | None
    rays_px: Floats | None
    """(rays, points, 2), a few of them."""
    label: str | None
    standing: str
    """As in `Advice`, or `SCENERY`."""
    live: bool | None = None
    life: float | None = None
    """The evidence of life as a share of what it takes, once the face has been examined."""
    leftovers_px: Floats | None = None
    """(patches, 2, 2) strokes: the movement that the face's own smooth warp does not explain."""

    @classmethod
    def of_scenery(cls, face: Face) -> Overlay:
        return cls("", face.box, None, None, SCENERY, SCENERY)

    @classmethod
    def of(
        cls, track: Track, face: Face, advice: Advice, look: Measurement | None, live: bool | None
    ) -> Overlay:
        """Of a track whose face is now at `face`."""
        corners, rays = _marks(look.seen, face) if look else (None, None)
        label = "unknown" if advice.standing == "unknown" else advice.name
        plain = cls(advice.visit or track.id, face.box, corners, rays, label, advice.standing, live)
        if (moves := track.liveness.moves) is None:
            return plain
        ends = patches.PLACES - moves.leftover_px * MAGNIFICATION / patches.PUPILS_PX
        strokes = np.stack([patches.to_frame(face, at) for at in (patches.PLACES, ends)], axis=1)
        return replace(plain, life=track.liveness.strength, leftovers_px=strokes)


def _marks(seen: Observation | None, face: Face) -> tuple[Floats | None, Floats]:
    """The endocanthions and rays of a look, moved to where its face is now."""
    if seen is None:
        return None, face.project(np.pad(_DRAWN_RAYS_MM, ((0, 0), (0, 0), (0, 1))))
    marks = np.vstack([seen.endocanthions_px, to_frontal(_DRAWN_RAYS_MM).reshape(-1, 2)])
    offsets = seen.frontal.to_frame(marks) - seen.face.centre_px
    marks = face.centre_px + offsets * face.pupils_px / seen.face.pupils_px
    return marks[:2], marks[2:].reshape(_DRAWN_RAYS_MM.shape)
