"""Reads a 3D scan and finds the face in it. Light to import: the readers load on first use."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from canthus.gallery import parameters
from canthus.models.errors import InputError, Reason
from canthus.models.surface import Surface

if TYPE_CHECKING:
    from canthus.models.morphable import FaceModel
    from canthus.models.scan_alignment import ScannedFace

SCAN_SUFFIXES = frozenset({".obj", ".ply", ".glb", ".stl", ".off", ".xyz", ".wrl", ".vrml", ".wrz"})


@cache
def face_model() -> "FaceModel":
    from canthus.models.morphable import FaceModel

    return FaceModel.from_arrays(parameters.load("morphable"))


def scanned_faces(path: Path) -> list["ScannedFace"]:
    """Every face in a scan, in whatever unit and pose it was saved. There is at least one."""
    from canthus.gallery.mesh_files import read_mesh
    from canthus.models.scan_alignment import UNITS_MM, faces_in_any_unit

    mesh, drawn_scale = read_mesh(path)
    units = dict.fromkeys([*UNITS_MM, *(unit / drawn_scale for unit in UNITS_MM)])
    if faces := faces_in_any_unit(face_model(), mesh, list(units)):
        return faces
    fix = "use a scan that shows the nose, an eye and a cheek"
    raise InputError(path, "no face was found in the scan", fix, Reason.NO_FACE)


def read_scan(path: Path) -> Surface:
    """The aligned surface of the one face in a scan."""
    faces = scanned_faces(path)
    if len(faces) > 1:
        cause = f"the scan holds {len(faces)} faces"
        raise InputError(path, cause, "crop it to one person", Reason.SEVERAL_FACES)
    return faces[0].surface
