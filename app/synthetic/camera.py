"""Photographs of a textured mesh under a chosen pose and light."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canthus.app.synthetic.mesh import Mesh, to_texels
from canthus.models.arrays import Floats, Image
from canthus.models.face.pose import PUPILS_MM
from canthus.models.shape.raster import rasterise

BACKDROP = (205, 208, 212)
DISTANCE_MM = 2500.0
"""From the camera to the eyes. It sets the perspective, whatever the size in the picture."""


@dataclass(frozen=True)
class Pose:
    """Degrees. Positive turns the face to the viewer's right, upward, and anticlockwise."""

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0

    @property
    def rotation(self) -> Floats:
        turns = np.diag(np.radians([-self.pitch, self.yaw, self.roll]))
        pitch, yaw, roll = (cv2.Rodrigues(turn)[0] for turn in turns)
        return np.asarray(roll @ yaw @ pitch, np.float32)


@dataclass(frozen=True)
class Light:
    """One lamp, placed in degrees to the right of the camera and above it."""

    azimuth: float = 0.0
    elevation: float = 10.0
    ambient: float = 0.7
    """The share of the light that comes from all around. Lower makes harder shading."""
    gain: float = 1.0

    def shade(self, normals: Floats) -> Floats:
        toward_lamp = Pose(self.azimuth, self.elevation).rotation[:, 2]
        lit = np.maximum(normals @ toward_lamp, 0)
        return np.asarray(self.gain * (self.ambient + (1 - self.ambient) * lit))


FRONTAL, SOFT = Pose(), Light()


@dataclass(frozen=True)
class Shot:
    """Where a head is in the picture, and how it is seen."""

    eyes_px: tuple[float, float]
    """The point between the eyes."""
    pupils_px: float
    """The distance between the pupils of an average head at this range, facing the camera."""
    pose: Pose = FRONTAL
    light: Light = SOFT

    def project(self, points_mm: Floats) -> Floats:
        """(points, 3) on the mesh, as column, row and nearness."""
        turned = points_mm @ self.pose.rotation.T
        turned = turned / (1 - turned[:, 2:] / DISTANCE_MM)
        return np.asarray(turned * (1, -1, 1) * self.pupils_px / PUPILS_MM + (*self.eyes_px, 0))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The face's x, y, width and height."""
        (x, y), unit = self.eyes_px, self.pupils_px
        return round(x - 1.2 * unit), round(y - unit), round(2.4 * unit), round(3 * unit)


def paint(picture: Image, mesh: Mesh, shot: Shot) -> None:
    """Draw the mesh over an RGB picture, in place."""
    points = shot.project(mesh.vertices_mm)
    left, top = np.maximum(np.floor(points[:, :2].min(axis=0)).astype(int), 0)
    right, bottom = np.maximum(np.ceil(points[:, :2].max(axis=0)).astype(int) + 1, 0)
    patch = picture[top:bottom, left:right]
    height, width = patch.shape[:2]
    if patch.size == 0:
        return
    # At least a sample to the millimetre, so that a distant face does not alias.
    samples = math.ceil(0.9 * PUPILS_MM / shot.pupils_px)
    points = (points - (left - 0.5, top - 0.5, 0)) * samples - 0.5
    raster = rasterise(points, mesh.triangles, height * samples, width * samples)

    shade = shot.light.shade(mesh.normals @ shot.pose.rotation.T)
    values = np.column_stack([to_texels(mesh.uv, mesh.texture.shape), shade]).astype(np.float32)
    column, row, light = cv2.split(cv2.patchNaNs(raster.interpolate(values, mesh.triangles), 0))
    colour = cv2.remap(mesh.texture, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    layer: Image = np.dstack([colour * light[..., None], (raster.triangle >= 0).astype(np.float32)])
    layer = cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA)
    layer = cv2.GaussianBlur(layer, (3, 3), 0.45)  # the lens
    patch[:] = np.clip(layer[..., :3] + patch * (1 - layer[..., 3:]) + 0.5, 0, 255)


def photograph(
    mesh: Mesh, pose: Pose = FRONTAL, light: Light = SOFT, pupils_px: float = 80
) -> Image:
    """A portrait against a plain wall, five times `pupils_px` square."""
    side = round(5 * pupils_px)
    picture = np.full((side, side, 3), BACKDROP, np.uint8)
    paint(picture, mesh, portrait(pose, light, pupils_px))
    return picture


def portrait(pose: Pose = FRONTAL, light: Light = SOFT, pupils_px: float = 80) -> Shot:
    """The shot that `photograph` takes, to find where a point of the mesh is in it."""
    across = 2.5 + math.sin(math.radians(pose.yaw))  # keeps the skull in the middle
    return Shot((across * pupils_px, 2.3 * pupils_px), pupils_px, pose, light)
