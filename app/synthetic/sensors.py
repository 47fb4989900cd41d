"""A simulated depth camera, for fitting and for the papers' experiments."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from canthus.models.arrays import Floats
from canthus.models.shape.depth_camera import DepthFrame, Intrinsics, photograph
from canthus.models.shape.meshes import Mesh, Similarity

DISTANCE_MM = 600.0
SIDE_PX = 256
LENS = Intrinsics(600.0, 600.0, (SIDE_PX - 1) / 2, (SIDE_PX - 1) / 2)
"""A pixel is 1 mm wide at the nose."""
NOISE_MM = 0.5
COLOUR_NOISE = 3.0
GRAZING_DEG = 78.0
"""A surface that is seen more obliquely returns no reading."""


def before_camera(
    nose: Floats, yaw_deg: float, pitch_deg: float, roll_deg: float = 0
) -> Similarity:
    """Put a head that looks along +Z in front of the camera. A positive pitch looks up."""
    turn = Rotation.from_euler("zxy", [roll_deg, -pitch_deg, yaw_deg], degrees=True).as_matrix()
    return Similarity(turn, np.array([0, 0, -DISTANCE_MM]) - turn @ nose)


def sense(mesh: Mesh, rng: np.random.Generator, noise_mm: float = NOISE_MM) -> DepthFrame:
    """A noisy picture in whole millimetres, of the parts of a placed mesh that face the camera."""
    frame = photograph(mesh, LENS, SIDE_PX, SIDE_PX)
    depth = np.where(frame.depth_mm > 0, frame.depth_mm, np.nan)
    slope = np.hypot(*np.gradient(depth)) * LENS.fx / depth
    returned = slope < np.tan(np.radians(GRAZING_DEG))
    noisy = np.rint(depth + noise_mm * rng.standard_normal(depth.shape, "f4"))
    frame = replace(frame, depth_mm=np.where(returned, noisy, 0))
    if frame.colour is None:
        return frame
    grain = COLOUR_NOISE * rng.standard_normal(frame.colour.shape, "f4")
    return replace(frame, colour=(frame.colour + grain).round().clip(0, 255).astype(np.uint8))


def any_motion(rng: np.random.Generator, scale: float = 1.0) -> Similarity:
    """A random rotation, a shift of about half a metre, and a change of unit."""
    return Similarity(Rotation.random(None, rng).as_matrix(), rng.normal(0, 300, 3) * scale, scale)
