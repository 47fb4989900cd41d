"""People for the first paper's 2D-3D experiment: a shape, reference photos and probe photos."""

import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.describe.scans import SCAN_SUFFIXES, read_scan
from canthus.gallery.media.folders import belongings
from canthus.gallery.media.photos import PHOTO_SUFFIXES, read_photo
from canthus.gallery.records import View, new_id
from canthus.models.arrays import Floats
from canthus.models.errors import InputError, Reason
from canthus.models.face.frames import Still
from canthus.models.face.frontal import from_frontal, to_frontal
from canthus.models.face.pose import PUPILS_MM, Face
from canthus.models.shape.photometric import heights, light_direction
from canthus.models.shape.surface import GRID, Surface

PROBES = 10
PROBE_LIGHT_DEG = 25.0
YALE_POINTS = np.array([[37, 46], [131, 46], [84, 102], [48, 149], [120, 149]]) / (168, 192)
"""Eyes, nose and mouth as shares of a Cropped Yale picture. Its publishers aligned them all, and
cut them too tight for a face detector."""
_LIGHT = re.compile(r"A([-+]\d{3})E([-+]\d{2})")


@dataclass(frozen=True)
class Sitter:
    surface: Surface
    view: View
    references: list[Observation]
    """The reference image of Eq. 2, then any other photos that are not probes."""
    probes: list[Observation]


def read_sitter(folder: Path, files: list[Path], describer: Describer) -> Sitter:
    """From a scan and frontal photos, or from photos whose names give their light."""
    textures = belongings(files)
    photos = [f for f in files if f.suffix.lower() in PHOTO_SUFFIXES and f not in textures]
    scans = [file for file in files if file.suffix.lower() in SCAN_SUFFIXES]
    lights = {
        photo: light_direction(float(found[1]), float(found[2]))
        for photo in photos
        if (found := _LIGHT.search(photo.name))
    }
    if scans and len(photos) >= 3:
        (view, reference), *probes = (_found(photo, describer) for photo in photos[: PROBES + 1])
        return Sitter(read_scan(scans[0]), view, [reference], [seen for _, seen in probes])
    limit = np.cos(np.radians(PROBE_LIGHT_DEG + 0.1))
    mild = sorted((p for p in lights if lights[p][2] > limit), key=lambda p: -lights[p][2])
    if len(mild) <= PROBES or len(lights) < PROBES + 6:
        fix = "give a scan and at least three photos, or the Cropped Yale pictures"
        raise InputError(folder, "there is too little of this person", fix)
    chosen = [mild[i] for i in np.linspace(1, len(mild) - 1, PROBES).round().astype(int)]
    views, references = zip(*(_cropped(p, describer) for p in mild if p not in chosen), strict=True)
    others = {photo: light for photo, light in lights.items() if photo not in chosen}
    surface = _surface(folder, others, references[0])
    return Sitter(surface, views[0], list(references), [_cropped(p, describer)[1] for p in chosen])


def _found(photo: Path, describer: Describer) -> tuple[View, Observation]:
    frame = Still.from_rgb(read_photo(photo))
    if not (faces := describer.faces(frame, main_only=True)):
        raise InputError(photo, "no face was found", "take it out", Reason.NO_FACE)
    return _observed(frame, faces[0], describer)


def _cropped(photo: Path, describer: Describer) -> tuple[View, Observation]:
    frame = Still.from_rgb(read_photo(photo))
    return _observed(frame, Face(YALE_POINTS * frame.grey.shape[::-1]), describer)


def _observed(frame: Still, face: Face, describer: Describer) -> tuple[View, Observation]:
    return View(new_id(), new_id(), frame.image, face.points_px), describer.observe(frame, face)


def _surface(folder: Path, lights: dict[Path, Floats], reference: Observation) -> Surface:
    """By photometric stereo, and put in the face frame by way of the reference's frontal view."""
    pictures = [read_photo(photo)[..., 1] for photo in lights]
    if len({picture.shape for picture in pictures}) > 1:
        raise InputError(folder, "its pictures differ in size", "give the cropped ones only")
    relief = heights(np.array(pictures, float), np.array(list(lights.values())))
    relief_mm = (relief * PUPILS_MM / reference.face.pupils_px).astype(np.float32)

    def depth_mm(points_mm: Floats) -> Floats:
        at = [reference.frontal.to_frame(to_frontal(row)) for row in points_mm]
        x, y = np.moveaxis(np.array(at, np.float32), 2, 0)
        return np.asarray(cv2.remap(relief_mm, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))

    steps = np.arange(-GRID / 2, GRID / 2)
    cells = np.dstack(np.meshgrid(steps, -steps))
    near = cells[GRID // 2 - 12 : GRID // 2 + 13, GRID // 2 - 8 : GRID // 2 + 9]
    tip, top_mm = near.reshape(-1, 2)[depth_mm(near).argmax()], depth_mm(near).max()
    corners = from_frontal(reference.endocanthions_px)
    endocanthions = np.column_stack([corners - tip, depth_mm(corners[None])[0] - top_mm])
    return Surface(depth_mm(cells + tip) - top_mm, endocanthions)
