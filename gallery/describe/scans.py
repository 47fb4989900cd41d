"""Reads a 3D scan and finds the face in it. Light to import: the readers load on first use."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from canthus.gallery import parameters
from canthus.gallery.records import Scan
from canthus.models.arrays import Arrays
from canthus.models.errors import InputError, Reason
from canthus.models.shape.surface import Surface

if TYPE_CHECKING:
    from canthus.models.scan_matching import DistanceTail, ScanTemplate
    from canthus.models.shape.morphable import FaceModel
    from canthus.models.shape.scan_alignment import ScannedFace
    from canthus.models.shape.shape_evidence import ShapeModel

SCAN_SUFFIXES = frozenset({".obj", ".ply", ".glb", ".stl", ".off", ".xyz", ".wrl", ".vrml", ".wrz"})
TEMPLATE_VERSION = 2
"""Raise it when a change to the code makes stored scan templates stale. They are then rebuilt."""


@cache
def face_model() -> FaceModel:
    from canthus.models.shape.morphable import FaceModel

    return FaceModel.from_arrays(parameters.load("morphable"))


@cache
def shape_model() -> ShapeModel:
    from canthus.models.shape.shape_evidence import ShapeModel

    return ShapeModel(**parameters.load("scan_evidence"))


def distance_tails() -> dict[str, DistanceTail]:
    from canthus.models.scan_matching import SUPPORT_WEIGHTS, DistanceTail

    fitted = parameters.load("scan_support")
    return {kind: DistanceTail(*fitted[kind].tolist()) for kind in SUPPORT_WEIGHTS}


def describe_surface(surface: Surface) -> ScanTemplate:
    from canthus.models.scan_matching import describe

    return describe(surface, shape_model(), parameters.mean_surface())


@cache
def template_key() -> str:
    """Names everything that a scan's template depends on."""
    fitted = shape_model().identity_mm.tobytes() + parameters.mean_surface().depth_mm.tobytes()
    return f"scan-{TEMPLATE_VERSION}-{hashlib.sha256(fitted).hexdigest()[:16]}"


def scan_templates(scans: Sequence[Scan]) -> dict[str, Arrays]:
    """One person's, by key, as the store keeps them: each array under its scan's number."""
    described = [describe_surface(scan.surface).arrays() for scan in scans]
    arrays = {f"{n}/{name}": a for n, one in enumerate(described) for name, a in one.items()}
    return {template_key(): arrays} if scans else {}


def scanned_faces(path: Path) -> list[ScannedFace]:
    """Every face in a scan, in whatever unit and pose it was saved. There is at least one."""
    from canthus.gallery.media.mesh_files import read_mesh
    from canthus.models.shape.scan_alignment import UNITS_MM, faces_in_any_unit

    mesh, drawn_scale = read_mesh(path)
    units = dict.fromkeys([*UNITS_MM, *(unit / drawn_scale for unit in UNITS_MM)])
    if faces := faces_in_any_unit(face_model(), mesh, list(units)):
        return faces
    fix = "use a scan that shows the nose, an eye and a cheek"
    raise InputError(path, "no face was found in the scan", fix, Reason.NO_FACE)


def no_face_in_depth(path: Path) -> InputError:
    fix = "come within a metre or so, and check the intrinsics and the depth scale"
    return InputError(path, "no face was found in the depth picture", fix, Reason.NO_FACE)


def read_scan(path: Path) -> Surface:
    """The aligned surface of the one face in a scan or a depth picture, with its whole head."""
    from canthus.gallery.media.depth_frames import read_depth_picture
    from canthus.models.shape.scan_alignment import faces_in_depth

    if path.suffix.lower() in SCAN_SUFFIXES:
        faces = scanned_faces(path)
    elif not (faces := faces_in_depth(face_model(), read_depth_picture(path))):
        raise no_face_in_depth(path)
    if len(faces) > 1:
        cause = f"the scan holds {len(faces)} faces"
        raise InputError(path, cause, "crop it to one person", Reason.SEVERAL_FACES)
    return faces[0].with_head()
