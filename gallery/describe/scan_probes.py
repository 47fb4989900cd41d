"""Turns scans and depth frames into what is compared with the gallery."""

from dataclasses import dataclass

import numpy as np

from canthus.gallery.describe.describer import SMALLEST_PUPILS_PX, Describer
from canthus.gallery.describe.scans import describe_surface, face_model
from canthus.models.arrays import Arrays, Image
from canthus.models.errors import Reason
from canthus.models.face.frames import Still
from canthus.models.face.pose import POINTS_MM, Face
from canthus.models.scan_matching import ScanTemplate
from canthus.models.scoring.look import Look
from canthus.models.shape.depth_camera import DepthFrame
from canthus.models.shape.scan_alignment import faces_in_depth
from canthus.models.shape.surface import Surface, to_grid
from canthus.models.shape.turned_views import BACKDROP

FINE_PUPILS_PX, MOST_GRAIN_MM = 30.0, 2.0
"""Past either, a depth picture is too poor to say that a face is nobody enrolled."""


@dataclass(frozen=True)
class SurfaceLook:
    template: ScanTemplate
    look: Look | None = None
    """What the camera matcher makes of its colours."""
    is_coarse: bool = False

    def arrays(self) -> Arrays:
        """As flat vectors, for the bus."""
        colour = {f"colour/{k}": v for k, v in self.look.arrays().items()} if self.look else {}
        return self.template.arrays() | colour | {"is_coarse": np.array([self.is_coarse], "f4")}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> SurfaceLook:
        """Raises ValueError for what no depth frame gives."""
        shape = dict(arrays)
        (is_coarse,) = shape.pop("is_coarse", np.empty(0)).tolist()
        colour = {k.removeprefix("colour/"): shape.pop(k) for k in arrays if "colour/" in k}
        look = Look.from_arrays(colour) if colour else None
        return cls(ScanTemplate.from_arrays(shape), look, bool(is_coarse))

    @property
    def weakness(self) -> Reason | None:
        """Why an enrolled person might not be recognised in it, if there is a reason."""
        if self.is_coarse:
            return Reason.TOO_SMALL
        if not self.template.shows_enough:
            return Reason.TURNED_AWAY
        return Reason.BLURRED if self.template.grain_mm > MOST_GRAIN_MM else None


@dataclass(frozen=True)
class FoundSurface:
    surface: Surface
    face: Face | None = None
    """Where it is in a depth frame."""
    picture: Image | None = None
    """That frame's colours."""

    def probe(self, describer: Describer | None) -> SurfaceLook:
        look = self._look(describer) if describer else None
        is_coarse = self.face is not None and self.face.pupils_px < FINE_PUPILS_PX
        return SurfaceLook(describe_surface(self.surface), look, is_coarse)

    def _look(self, describer: Describer) -> Look | None:
        picture, texture = self.picture, self.surface.texture
        if picture is None:
            if texture is None:
                return None
            bare = np.isnan(self.surface.depth_mm)[..., None]
            picture = np.where(bare, np.uint8(BACKDROP), texture)
        frame = Still.from_rgb(picture)
        face = describer.finder.follow(frame, self.face or Face(to_grid(POINTS_MM)))
        if not face or face.score < describer.finder.PHOTO_SCORE:  # paint, or false colour
            return None
        if face.pupils_px < SMALLEST_PUPILS_PX or face.turn_deg > describer.finder.MOST_TURN_DEG:
            return None
        return describer.look(describer.observe(frame, face))


def surfaces_in(frame: DepthFrame) -> list[FoundSurface]:
    """Every face in a depth frame, largest first."""
    found = [
        (Face(frame.intrinsics.project(one.to_face.inverse()(POINTS_MM))), one.surface)
        for one in faces_in_depth(face_model(), frame)
    ]
    found.sort(key=lambda pair: -pair[0].pupils_px)
    return [FoundSurface(surface, face, frame.colour) for face, surface in found]
