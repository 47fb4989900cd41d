"""What someone is enrolled from, as a person would list, look at and remove it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from canthus.gallery.records import NotEnrolledError, Person, View
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.models.face.sides import Side

if TYPE_CHECKING:
    from canthus.models.arrays import Image

CARD_PUPILS = 3.4
"""The side of a card. A view has four of the real picture, and may be padded beyond them."""


@dataclass(frozen=True)
class Holding:
    """A view, or a scan together with the view of its texture."""

    id: str
    kind: Literal["photo", "frame", "texture", "scan"]
    view: View | None

    @property
    def sides(self) -> tuple[Side, ...]:
        return self.view.sides if self.view else ()


def holdings(store: Store, person: Person) -> list[Holding]:
    """Views first, oldest first."""
    views, scans = store.views(person.id), store.scans(person.id)
    textures = {view.digest: view for view in views if view.kind == "texture"}
    scanned = {scan.digest for scan in scans}
    return [
        *(Holding(view.id, view.kind, view) for view in views if view.digest not in scanned),
        *(Holding(scan.id, "scan", textures.get(scan.digest)) for scan in scans),
    ]


def holding(store: Store, person: Person, id: str) -> Holding:
    for one in holdings(store, person):
        if one.id == id:
            return one
    raise NotEnrolledError(f"{person.name} has no view or scan with the id {id!r}; list them again")


def remove_holding(store: Store, person: Person, id: str) -> None:
    """For good: no backup brings it back."""
    found = holding(store, person, id)
    if len(holdings(store, person)) == 1:
        raise CanthusError(f"that is all that {person.name} has; add another first, or forget them")
    store.remove_views({found.id, *([found.view.id] if found.view else [])})


def card(view: View) -> Image:
    """The face at one size, without the streaks that pad a small or a cut-off one."""
    import cv2
    import numpy as np

    from canthus.models.face.pose import Face

    if view.kind == "texture":
        return view.image
    face, side = Face(view.points_px), len(view.image)
    size = min(side, round(CARD_PUPILS * face.pupils_px))
    left, top = np.clip(face.centre_px - size / 2, 0, side - size).round().astype(int)
    part = view.image[top : top + size, left : left + size]
    return cv2.resize(part, (side, side), interpolation=cv2.INTER_CUBIC)
