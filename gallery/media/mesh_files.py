"""Reads mesh and point-cloud files, within stated limits."""

import io
import logging
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh

from canthus.gallery.media import vrml
from canthus.gallery.media.mesh_text import AssetResolver, tidied
from canthus.gallery.media.scan_assets import as_text, find_asset, split_options
from canthus.models.arrays import Floats, Image
from canthus.models.errors import InputError
from canthus.models.shape.meshes import Mesh

MOST_BYTES = 256 * 2**20
MOST_POINTS = 2_000_000
MOST_TRIANGLES = 2 * MOST_POINTS
_ATLAS_SIDE = 4096
_SMALLER = "decimate it, or crop it to the head"

log = logging.getLogger(__name__)
logging.getLogger("trimesh").propagate = False  # it logs tracebacks for files that it survives


def read_mesh(path: Path) -> tuple[Mesh, float]:
    """All the parts of a file as one mesh, and the scale at which the file draws its numbers."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(path, f"the file is over {MOST_BYTES >> 20} MB", _SMALLER)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(path, str(error.strerror).lower(), "check the path") from None
    if not data.strip():
        raise InputError(path, "the file is empty", "export the scan again")
    kind, scale = path.suffix.lower()[1:], 1.0
    data = tidied(kind, data)
    _check_size(path, *_declared_size(kind, data))
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind in ("wrl", "vrml", "wrz"):
                scene = vrml.read(data, MOST_BYTES, MOST_POINTS)
                parts, scale = [_from_vrml(path, shape) for shape in scene], scene[0].scale
            elif kind == "xyz":
                parts = [_from_table(data)]
            else:
                parts = _from_trimesh(path, kind, data)
            mesh = _joined([_checked(part) for part in parts])
    except InputError:
        raise
    except vrml.TooLargeError as error:
        raise InputError(path, str(error), _SMALLER) from None
    except Exception as error:  # trimesh raises whatever its parsers run into
        detail = f" ({error})" if isinstance(error, vrml.VrmlError) else ""
        cause = f"the file is damaged or is not {kind.upper()}{detail}"
        raise InputError(path, cause, "export the scan again") from None
    _check_size(path, len(mesh.vertices), len(mesh.triangles))
    return mesh, scale


def _check_size(path: Path, points: int, triangles: int) -> None:
    if points > MOST_POINTS or triangles > MOST_TRIANGLES:
        cause = f"the scan has over {MOST_POINTS:,} points or {MOST_TRIANGLES:,} triangles"
        raise InputError(path, cause, _SMALLER)


def _declared_size(kind: str, data: bytes) -> tuple[int, int]:
    """Points and faces, as far as they can be told without parsing."""
    if kind == "obj":
        return data.count(b"\nv ") + data.startswith(b"v "), data.count(b"\nf ")
    if kind == "xyz":
        return data.count(b"\n") - 10, 0
    if kind == "stl" and not data.lstrip().startswith(b"solid") and len(data) % 50 == 34:
        return 0, int.from_bytes(data[80:84], "little")
    patterns = {
        "ply": rb"element vertex (\d{1,18})(?:.*?element face (\d{1,18}))?",
        "off": rb"OFF\s+(?:#[^\n]*\s+)?(\d{1,18})\s+(\d{1,18})",
    }
    found = re.search(patterns[kind], data[:4096], re.DOTALL) if kind in patterns else None
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _from_table(data: bytes) -> Mesh:
    """Rows of x, y, z and perhaps more, after any lines of heading."""
    text = as_text(data)
    first = re.search(r"^[ \t]*(?:[-+]?[\d.,][-+\d.,eE]*[ \t;,]+){2}[-+]?[\d.].*", text, re.M)
    if first is None:
        raise ValueError("no row of numbers")
    commas_part = "." in first[0] or not re.search(r"\d[ \t;]+[-+\d]", first[0])
    rows = text[first.start() :].replace(";", " ").replace(",", " " if commas_part else ".")
    table = np.loadtxt(io.StringIO(rows, newline=None), ndmin=2, comments=("#", "//"))
    # Colours are the first three columns of bytes; normals are not, nor an intensity before them.
    rest = table[:, 3:]
    is_byte = np.all((rest >= 0) & (rest <= 255) & (rest == np.rint(rest)), axis=0)
    colours = rest[:, is_byte][:, :3] if is_byte.sum() >= 3 else None
    return Mesh.from_points(table[:, :3], colours)


def _from_trimesh(path: Path, kind: str, data: bytes) -> list[Mesh]:
    stream, resolver = io.BytesIO(data), AssetResolver(path)
    scene = trimesh.load_scene(stream, file_type=kind, resolver=resolver, process=False)
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    parts: list[tuple[Any, Any]] = [(matrix, scene.geometry[name]) for matrix, name in placed]
    if kind == "stl":  # every triangle has corners of its own
        for _, part in parts:
            part.merge_vertices()
    _check_size(
        path,
        sum(len(part.vertices) for _, part in parts),
        sum(len(getattr(part, "faces", ())) for _, part in parts),
    )
    meshes = []
    for matrix, part in parts:
        mesh = Mesh.from_points(trimesh.transform_points(part.vertices, matrix))
        if isinstance(part, trimesh.Trimesh):
            mesh = replace(mesh, triangles=np.asarray(part.faces).reshape(-1, 3))
        meshes.append(_with_visual(mesh, part.visual))
    wants_texture = resolver.missing or (kind == "obj" and b"mtllib" in data)
    has_places = kind != "obj" or b"\nvt " in data
    if wants_texture and has_places and all(mesh.picture is None for mesh in meshes):
        _note_missing_texture(path)
    return meshes


def _with_visual(mesh: Mesh, visual: Any) -> Mesh:
    if visual.kind == "texture" and visual.uv is not None:
        material = visual.material
        picture = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        if picture is not None and min(picture.size) > 2:  # trimesh stands in a 2 x 2 one
            options, _ = split_options(picture.info.get("file_path", ""))
            scale, offset = [*options.get("s", []), 1, 1][:2], [*options.get("o", []), 0, 0][:2]
            uv = visual.uv[:, :2] * scale + offset
            return _with_picture(mesh, uv, np.asarray(picture.convert("RGB")))
    elif visual.kind in ("vertex", "face") and len(visual.vertex_colors) == len(mesh.vertices):
        return replace(mesh, paint=np.asarray(visual.vertex_colors[:, :3], np.float32))
    return mesh


def _from_vrml(path: Path, shape: vrml.Shape) -> Mesh:
    from canthus.gallery.media.photos import read_photo

    if shape.uv is None:
        return shape.mesh
    picture = shape.picture
    if picture is None and (beside := find_asset(path.parent, shape.picture_name)):
        with suppress(InputError):
            picture = read_photo(beside)
    if picture is None:
        _note_missing_texture(path)
        return shape.mesh
    return _with_picture(shape.mesh, shape.uv, picture)


def _note_missing_texture(path: Path) -> None:
    log.warning("%s: its texture was not found in its folder, so only its shape is used", path)


def _with_picture(mesh: Mesh, uv: Floats, picture: Image) -> Mesh:
    if (shrink := _ATLAS_SIDE / max(picture.shape)) < 1:
        picture = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    height, width = picture.shape[:2]
    paint = np.column_stack([uv[:, 0] * width, (1 - uv[:, 1]) * height]) - 0.5
    return replace(mesh, paint=paint, picture=picture)


def _checked(mesh: Mesh) -> Mesh:
    """The mesh without the points that a scanner marked as missing."""
    count = len(mesh.vertices)
    if mesh.vertices.shape != (count, 3) or (mesh.paint is not None and len(mesh.paint) != count):
        raise ValueError("the lists differ in length")
    if np.any((mesh.triangles < 0) | (mesh.triangles >= count)):
        raise ValueError("a face names a point that does not exist")
    return mesh.with_only(np.all(np.abs(mesh.vertices) < 1e12, axis=1))


def _joined(parts: list[Mesh]) -> Mesh:
    parts = [part for part in parts if not part.is_cloud] or parts
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
    mesh = Mesh(
        np.vstack([part.vertices for part in parts]),
        np.vstack([part.triangles + start for part, start in zip(parts, starts, strict=True)]),
    )
    if any(part.picture is not None for part in parts):
        return _with_atlas(mesh, parts)
    if all(part.paint is None for part in parts):
        return mesh
    paints = [np.full(p.vertices.shape, 128.0) if p.paint is None else p.paint for p in parts]
    return replace(mesh, paint=np.vstack(paints))


def _with_atlas(mesh: Mesh, parts: list[Mesh]) -> Mesh:
    """Give each part a tile of one picture. Those with no picture of their own are grey."""
    across = int(np.ceil(np.sqrt(sum(part.picture is not None for part in parts) + 1)))
    side = max(_ATLAS_SIDE // across, 2)
    atlas = np.full((across * side, across * side, 3), 128, np.uint8)
    paints, tile = [], 0
    for part in parts:
        if part.picture is None or part.paint is None:
            paints.append(np.full((len(part.vertices), 2), side / 2))
            continue
        tile += 1
        top, left = tile // across * side, tile % across * side
        resized = cv2.resize(part.picture, (side, side), interpolation=cv2.INTER_AREA)
        atlas[top : top + side, left : left + side] = resized
        within = (part.paint + 0.5) * side / part.picture.shape[1::-1] - 0.5
        paints.append(np.add(within.clip(0, side - 1), [left, top]))
    return replace(mesh, paint=np.vstack(paints), picture=atlas)
