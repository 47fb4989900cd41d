"""Rectangles of a frame, and what a face finder does with them."""

from typing import NamedTuple, Protocol

from canthus.models.face.frames import Frame
from canthus.models.face.pose import Face


class Region(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height


class Finder(Protocol):
    """Finds faces: by searching a region, or far more cheaply where one is expected."""

    SEARCH_PUPILS_PX: float
    """`search` finds faces with this many pixels between the pupils, after scaling."""
    LARGEST_PUPILS_PX: float
    """And up to this many."""
    SMALLEST_SOUGHT_PX: float
    """Video is not searched for smaller faces, on which its matcher could say little."""
    MOST_TURN_DEG: float
    """Further from frontal than this, its points are too unsure to recognise a face by."""
    SEARCH_PIXELS_PER_S: int
    """How much searching, in scaled pixels, a second of video may cost in the long run."""
    PHOTO_SCORE: float
    """Below this score a find in a single picture is dropped."""
    SURE_SCORE: float
    """A track that never reaches this score may be something other than a face."""

    def warm_up(self, frame: Frame) -> None:
        """Load now whatever a search of any size would wait for."""

    def search(self, frame: Frame, region: Region, scale: float) -> list[Face]: ...

    def confirm(self, frame: Frame, found: Face) -> Face | None:
        """A find of `search` with exact points, or None if it was no face after all."""

    def follow(self, frame: Frame, expected: Face) -> Face | None:
        """The face at about this place, if there is one."""

    def glance(self, frame: Frame, expected: Face) -> Face | None:
        """The same at half the cost, with rougher points: enough to keep a track."""


def same_place(a: Face, b: Face) -> bool:
    """Whether two finds are one face. Two real faces are never this close."""
    return abs(a.centre - b.centre) < 0.8 * max(a.pupils_px, b.pupils_px)


def merge_faces(faces: list[Face]) -> list[Face]:
    """One face for each cluster of finds, best first. Averaging steadies the points."""
    clusters: list[list[Face]] = []
    for face in sorted(faces, key=lambda face: -face.score):
        home = next((cluster for cluster in clusters if same_place(cluster[0], face)), None)
        if home is None:
            clusters.append([face])
        elif face.score > home[0].score - 0.1:
            home.append(face)
    return [
        Face(sum((f.points_px for f in rest), best.points_px) / (1 + len(rest)), best.score)
        if rest
        else best
        for best, *rest in clusters
    ]
