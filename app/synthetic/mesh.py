"""A textured mesh, and the scan files that can be written from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from canthus.models.arrays import Floats, Image, Ints


@dataclass(frozen=True, eq=False)
class Mesh:
    """A head looking along +Z, with +Y up and its origin between the eyes."""

    vertices_mm: Floats
    triangles: Ints
    """(triangles, 3), anticlockwise from outside."""
    uv: Floats
    """(vertices, 2) from 0 to 1, with (0, 0) at the texture's bottom left, as in an OBJ file."""
    texture: Image

    @cached_property
    def normals(self) -> Floats:
        """At each vertex, a mean of the triangles around it in which long ones count little."""
        corners = self.vertices_mm[self.triangles]
        ahead, behind = (np.roll(corners, step, axis=1) - corners for step in (-1, 1))
        lengths = (ahead**2).sum(axis=2, keepdims=True) * (behind**2).sum(axis=2, keepdims=True)
        sums = np.zeros(self.vertices_mm.shape)
        np.add.at(sums, self.triangles, np.cross(ahead, behind) / (lengths + 1e-9))
        return np.asarray(sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12))

    def write(self, path: Path) -> Path:
        """Save as a scanner would: OBJ or GLB with a texture, PLY with colours, or bare STL."""
        import PIL.Image
        import trimesh

        visuals: Any = trimesh.visual  # it has no types
        material = visuals.material.SimpleMaterial(
            PIL.Image.fromarray(self.texture), diffuse=(255, 255, 255, 255), name=path.stem
        )
        visual = visuals.TextureVisuals(self.uv, material)
        if path.suffix == ".ply":
            visual = visual.to_color()
        scale = 0.001 if path.suffix == ".glb" else 1.0  # glTF is in metres
        scan = trimesh.Trimesh(
            self.vertices_mm * scale, self.triangles, visual=visual, process=False
        )
        scan.export(path, **({"mtl_name": f"{path.stem}.mtl"} if path.suffix == ".obj" else {}))
        return path


def to_texels(uv: Floats, shape: tuple[int, ...]) -> Floats:
    """Texture coordinates as the column and row of a picture of this shape."""
    rows, columns = shape[:2]
    return np.asarray(uv * (columns, -rows) + (-0.5, rows - 0.5))
