"""Crops the views that are kept out of the pictures and scans that are offered."""

import hashlib
import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np

from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.records import Scan, View, new_id
from canthus.models.arrays import Image
from canthus.models.errors import InputError, Reason
from canthus.models.face.frames import Frame, Still, warp
from canthus.models.face.pose import POINTS_MM, Face
from canthus.models.face.sides import Side, sides_of
from canthus.models.options import MatcherName
from canthus.models.shape.surface import Surface, to_grid
from canthus.models.shape.turned_views import BACKDROP, rendered_views

VIEW_SIDE, VIEW_PUPILS_PX = 256, 64.0
SMALLEST_PUPILS_PX, LEAST_DETAIL_PX = 18.0, 15.0
LEAST_DETAIL_SHARE = 0.3
"""Of a view's own size. The measure of detail never falls far below 15 px, whatever the blur."""
LEAST_CRISPNESS = 0.25
"""Of `crispness`, about halfway between the least of real photos and video frames, 0.33, and the
most of portraits blurred by a twelfth of the distance between the pupils, 0.19."""
BYSTANDER_SIZE = 0.55
"""Another face up to this share of the main one's size is in the background, and is ignored."""


@dataclass(frozen=True)
class Offer:
    """What one source would add to a person."""

    digest: str
    views: list[tuple[View, Observation]] = field(default_factory=list)
    scan: Scan | None = None
    is_vouched: bool = False
    """A person has looked and said whose it is, so it need not be like their other views."""
    in_time: list[str] = field(default_factory=list)
    """The ids of a video's views, in the order of their frames."""


def offer_from_photo(name: str, image: Image, maker: TemplateMaker) -> Offer:
    frame, digest = Still.from_rgb(image), _digest(image)
    view = cropped_view(frame, main_face(name, frame, maker.describer), digest, "photo")
    return Offer(digest, [offered_view(name, view, maker)])


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def main_face(name: str, frame: Frame, describer: Describer) -> Face:
    faces = describer.faces(frame, main_only=True)
    if not faces:
        raise InputError(
            name,
            "no face was found",
            "use a clear picture of the face from the front",
            Reason.NO_FACE,
        )
    if (count := sum(face.pupils_px > BYSTANDER_SIZE * faces[0].pupils_px for face in faces)) > 1:
        raise InputError(
            name, f"there are {count} faces", "crop it to one person", Reason.SEVERAL_FACES
        )
    if faces[0].pupils_px < SMALLEST_PUPILS_PX:
        cause = f"the face is too small, with {faces[0].pupils_px:.0f} px between the pupils"
        raise InputError(
            name, cause, f"use one with {SMALLEST_PUPILS_PX:.0f} or more", Reason.TOO_SMALL
        )
    return faces[0]


def offered_view(
    name: str, view: View, maker: TemplateMaker, skip: Collection[str] = ()
) -> tuple[View, Observation]:
    """The view with its sides, and what is measured on it. Raises InputError if it is unfit."""
    seen, describer = maker.observe(view, skip), maker.describer
    if seen.face.turn_deg > describer.finder.MOST_TURN_DEG:
        fix = "use a picture that shows more of it"
        if describer.name == MatcherName.RGD:
            fix += ", or run `canthus models fetch`: the fused matcher takes profiles"
        raise InputError(name, "the face is turned away", fix, Reason.TURNED_AWAY)
    least_px = max(LEAST_DETAIL_PX, LEAST_DETAIL_SHARE * seen.face.pupils_px)
    if seen.detail_px < least_px or crispness(view) < LEAST_CRISPNESS:
        raise InputError(name, "the face is blurred", "use a sharper picture", Reason.BLURRED)
    sides = sides_of(seen.face.yaw_deg, describer.condition(seen).above_deg)
    return replace(view, sides=sides), seen


def crispness(view: View) -> float:
    """The contrast of features the size of an eyelid, over that of ones the size of an eye.

    The describer's measure of detail reads finer ones, and so takes the noise and the JPEG blocks
    of a very blurred picture for detail.
    """
    grey = cv2.cvtColor(view.image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    pupils_px = Face(view.points_px).pupils_px
    reach = round(0.8 * pupils_px)
    face = slice(VIEW_SIDE // 2 - reach, VIEW_SIDE // 2 + reach)
    blurred = [cv2.GaussianBlur(grey, (0, 0), pupils_px / n)[face, face] for n in (48, 24, 12, 6)]
    return float(np.std(blurred[0] - blurred[1]) / (np.std(blurred[2] - blurred[3]) + 1e-6))


def cropped_view(frame: Frame, face: Face, digest: str, kind: Literal["photo", "frame"]) -> View:
    """A small face is not enlarged, so that its view still tells how small it was."""
    matrix = face.upright(VIEW_SIDE, min(VIEW_PUPILS_PX, face.pupils_px))
    image = warp(frame, matrix, VIEW_SIDE, VIEW_SIDE, colour=True)
    # What lies further out is no part of this person, and may be someone else.
    margin = max(0, round((VIEW_SIDE - VIEW_SIDE / VIEW_PUPILS_PX * face.pupils_px) / 2))
    inner = image[margin : VIEW_SIDE - margin, margin : VIEW_SIDE - margin]
    image = cv2.copyMakeBorder(inner, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return View(new_id(), digest, image, face.moved(matrix).points_px, kind)


def offer_from_scan(surface: Surface, maker: TemplateMaker) -> Offer:
    scan = Scan(new_id(), _digest(surface.depth_mm), surface)
    if surface.texture is None:
        return Offer(scan.digest, scan=scan)
    image = np.where(np.isnan(surface.depth_mm)[..., None], np.uint8(BACKDROP), surface.texture)
    face = maker.describer.finder.follow(Still.from_rgb(image), Face(to_grid(POINTS_MM)))
    if face is None or face.score < maker.describer.finder.PHOTO_SCORE:  # paint, or false colour
        return Offer(scan.digest, scan=scan)
    poses = (exact for _, exact in rendered_views(surface))
    sides = {
        side
        for pose in poses
        for side in sides_of(pose.yaw_deg, math.degrees(math.asin(pose.view[1])))
    }
    view = View(
        new_id(), scan.digest, image, face.points_px, "texture", tuple(sides | {Side.FRONT})
    )
    return Offer(scan.digest, [(view, maker.observe(view))], scan)
