"""Crops the views that are kept out of the photos, videos and scans that are offered."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.scans import SCAN_SUFFIXES, read_scan
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.media.depth_frames import is_depth_picture
from canthus.gallery.media.photos import read_photo
from canthus.gallery.media.video import VIDEO_SUFFIXES, Recording
from canthus.gallery.records import Scan, Upload, View, new_id
from canthus.models.errors import InputError, Reason
from canthus.models.face.frames import Frame, Still, warp
from canthus.models.face.pose import POINTS_MM, Face
from canthus.models.scoring.evidence import quality
from canthus.models.shape.surface import Surface, to_grid
from canthus.models.shape.turned_views import BACKDROP

Source = Path | Upload | Iterable[Frame]

VIEW_SIDE, VIEW_PUPILS_PX = 256, 64.0
SMALLEST_PUPILS_PX, LEAST_DETAIL_PX, MOST_TURN_DEG = 18.0, 15.0, 55.0
LEAST_DETAIL_SHARE = 0.3
"""Of a view's own size. The measure of detail never falls far below 15 px, whatever the blur."""
BYSTANDER_SIZE = 0.55
"""Another face up to this share of the main one's size is in the background, and is ignored."""
VIDEO_FRAMES, VIDEO_SECONDS, VIDEO_VIEWS = 30, 60.0, 6
SHORTEST_STEP_S = 0.15


@dataclass(frozen=True)
class Offer:
    """What one source would add to a person."""

    digest: str
    views: list[tuple[View, Observation]] = field(default_factory=list)
    scan: Scan | None = None


def label(source: Source) -> str:
    return str(source) if isinstance(source, Path | Upload) else "camera"


def read_offer(source: Source, maker: TemplateMaker) -> Offer:
    """Raises InputError, with a reason where the trouble is the face."""
    name = label(source)
    if isinstance(source, Path) and (
        source.suffix.lower() in SCAN_SUFFIXES or is_depth_picture(source)
    ):
        return _from_scan(read_scan(source), maker)
    if isinstance(source, Path) and source.suffix.lower() in VIDEO_SUFFIXES:
        with Recording(source) as recording:
            step_s = min(recording.duration_s or 0, VIDEO_SECONDS) / VIDEO_FRAMES
            return _from_frames(name, _spaced(recording.frames(end_s=VIDEO_SECONDS), step_s), maker)
    if not isinstance(source, Path | Upload):
        return _from_frames(name, _spaced(source, 0), maker)
    frame = Still.from_rgb(read_photo(source))
    digest = _digest(frame.image)
    view = _crop(frame, _main_face(name, frame, maker.describer), digest)
    return Offer(digest, [(view, _checked(name, maker.observe(view)))])


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _main_face(name: str, frame: Frame, describer: Describer) -> Face:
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


def _checked(name: str, seen: Observation) -> Observation:
    if seen.face.turn_deg > MOST_TURN_DEG:
        raise InputError(
            name,
            "the face is turned away",
            "use a picture that shows both eyes",
            Reason.TURNED_AWAY,
        )
    if seen.detail_px < max(LEAST_DETAIL_PX, LEAST_DETAIL_SHARE * seen.face.pupils_px):
        raise InputError(name, "the face is blurred", "use a sharper picture", Reason.BLURRED)
    return seen


def _crop(frame: Frame, face: Face, digest: str) -> View:
    """A small face is not enlarged, so that its view still tells how small it was."""
    matrix = face.upright(VIEW_SIDE, min(VIEW_PUPILS_PX, face.pupils_px))
    image = warp(frame, matrix, VIEW_SIDE, VIEW_SIDE, colour=True)
    # What lies further out is no part of this person, and may be someone else.
    margin = max(0, round((VIEW_SIDE - VIEW_SIDE / VIEW_PUPILS_PX * face.pupils_px) / 2))
    inner = image[margin : VIEW_SIDE - margin, margin : VIEW_SIDE - margin]
    image = cv2.copyMakeBorder(inner, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return View(new_id(), digest, image, face.moved(matrix).points_px)


def _from_scan(surface: Surface, maker: TemplateMaker) -> Offer:
    scan = Scan(new_id(), _digest(surface.depth_mm), surface)
    if surface.texture is None:
        return Offer(scan.digest, scan=scan)
    image = np.where(np.isnan(surface.depth_mm)[..., None], np.uint8(BACKDROP), surface.texture)
    face = maker.describer.finder.follow(Still.from_rgb(image), Face(to_grid(POINTS_MM)))
    if face is None or face.score < maker.describer.finder.PHOTO_SCORE:  # paint, or false colour
        return Offer(scan.digest, scan=scan)
    view = View(new_id(), scan.digest, image, face.points_px, "texture")
    return Offer(scan.digest, [(view, maker.observe(view))], scan)


def _spaced(frames: Iterable[Frame], step_s: float) -> Iterator[Frame]:
    """Those of the first VIDEO_SECONDS that are at least a step apart."""
    first_s, next_s = None, -np.inf
    for frame in frames:
        first_s = frame.time_s if first_s is None else first_s
        if frame.time_s > first_s + VIDEO_SECONDS:
            return
        if frame.time_s >= next_s:
            next_s = frame.time_s + max(step_s, SHORTEST_STEP_S)
            yield frame


def _from_frames(name: str, frames: Iterable[Frame], maker: TemplateMaker) -> Offer:
    """The best few frames, from as many angles as there are."""
    found: list[tuple[float, int, View]] = []
    refusals: list[InputError] = []
    content = hashlib.sha256()
    for frame in frames:
        content.update(np.ascontiguousarray(frame.grey[::8]).data)
        try:
            face = _main_face(name, frame, maker.describer)
        except InputError as error:
            refusals.append(error)
            continue
        worth = face.score * quality(face.pupils_px, face.turn_deg)
        found.append((worth, round(face.yaw_deg / 15), _crop(frame, face, "")))
    crowded = [error for error in refusals if error.reason == Reason.SEVERAL_FACES]
    if len(crowded) > len(found) / 4:
        raise crowded[0]
    found.sort(key=lambda entry: -entry[0])
    angles = [angle for _, angle, _ in found]
    views = []
    for index in sorted(range(len(found)), key=lambda index: angles[:index].count(angles[index])):
        view = replace(found[index][2], digest=content.hexdigest())
        try:
            views.append((view, _checked(name, maker.observe(view))))
        except InputError as error:
            refusals.append(error)
        if len(views) == VIDEO_VIEWS:
            break
    if not views:
        nothing = InputError(name, "no frame arrived", "check the source")
        raise max(refusals, key=lambda error: error.reason != Reason.NO_FACE, default=nothing)
    return Offer(content.hexdigest(), views)
