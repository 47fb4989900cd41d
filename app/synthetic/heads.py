"""A seeded generator of textured heads. `canthus.app.fitting.heads` fits its model."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np

from canthus.app.synthetic.mesh import Mesh, to_texels
from canthus.gallery import parameters
from canthus.models.arrays import Floats, Image, Ints

TEXTURE_SHAPE = (448, 512)
FACE_TEXELS = (slice(32, 320), slice(112, 400))
"""The rows and columns of the texture that the fitted colouring covers."""
BOTTOM_MM, TOP_MM = -230.0, 115.0
AXIS_Z_MM = -80.0
"""The texture is wrapped around a vertical axis this far behind the eyes."""

# A truncated model varies less than the people it was fitted on, so its draws are widened.
SHAPE_SPREAD, DETAIL_SPREAD = 1.15, 1.3
SIZE_MODES, TONE_MODES = 2, 2
"""The first modes, which set a head's size and its skin tone, and are not widened."""

UNLIKE = (91, 161, 180, 76, 101, 219, 125, 209, 253, 133, 134, 178, 179, 52, 162, 118)
UNLIKE_AMONG = 256
"""Seeds 0 to 15 stand for draws below 256 that both matchers find unlike: 1, 2, 3 and 9 most so.

Other heads have more in common than real people do, so they are no test of a false-alarm rate.
"""

FEATURES = np.array(
    [  # centre, reach and shift in mm, then stretch; each as x, y, z, on the viewer's right
        [(22, 20, 12), (16, 10, 30), (2.0, 1.8, 0), (0, 0.2, 0)],  # inner brow
        [(46, 22, 0), (18, 11, 30), (1.5, 2.0, 0), (0, 0.2, 0)],  # outer brow
        [(31, 0, 0), (22, 12, 30), (0.8, 0, 0), (0.08, 0.14, 0)],  # eye
        [(45, 0, -5), (12, 12, 30), (0, 1.2, 0), (0, 0, 0)],  # outer corner of the eye
        [(0, -38, 25), (26, 18, 30), (0, 1.5, 0), (0.14, 0, 0)],  # nose
        [(0, -68, 20), (36, 14, 30), (0, 1.5, 0), (0.12, 0.2, 0)],  # lips
        [(25, -68, 10), (14, 14, 30), (0, 1.2, 0), (0, 0, 0)],  # corner of the mouth
        [(85, -10, -80), (22, 45, 35), (0, 5.0, 0), (0, 0.18, 0)],  # ear
        [(50, -32, -5), (20, 20, 30), (0, 2.0, 3.0), (0, 0, 0)],  # cheekbone
        [(0, -105, 12), (30, 20, 40), (0, 2.5, 0), (0.14, 0, 0)],  # chin
        [(62, -70, -45), (24, 30, 50), (2.5, 3.0, 0), (0, 0, 0)],  # angle of the jaw
        [(60, -125, -85), (35, 35, 50), (4.0, 0, 0), (0, 0, 0)],  # neck
    ],
    np.float32,
)
RIPPLES, RIPPLE_MM, RIPPLE_PUSH_MM = 24, 22.0, 0.22
BANDS_MM = [-58, -46, -20, -12, 7, 13]
"""The heights between which mouth, nose, eyes and brows blend into each other."""
HAIR_COLOURS = [(26, 23, 22), (46, 35, 29), (74, 52, 38), (98, 62, 40), (140, 112, 78)]


@dataclass(frozen=True)
class _Model:
    vertices_mm: Floats
    triangles: Ints
    uv: Floats
    landmarks_mm: Floats
    controls_mm: Floats
    shape_modes: Floats
    colour_mean: Floats
    colour_modes: Floats


@dataclass(frozen=True)
class _Traits:
    """What sets one face apart, in standard deviations."""

    shape: Floats
    features: Floats
    """(features, shift and stretch, 3)"""
    colour: Floats
    """(mouth, nose, eyes and brows, modes). Drawn apart, they give more faces than modes do."""

    ripples: Floats
    """(ripples, wave vector, phase and push, 3): small dents that make the two sides differ."""

    @classmethod
    def draw(cls, seed: int) -> _Traits:
        model, rng = _model(), _generator(seed, 0)
        sizes = model.shape_modes.shape[1], (len(FEATURES), 2, 3), (4, len(model.colour_modes))
        shape, features, colour = (
            np.clip(rng.standard_normal(size, np.float32), -2, 2) for size in sizes
        )
        shape[:SIZE_MODES] *= 0.7
        shape[SIZE_MODES:] *= SHAPE_SPREAD
        colour[:, :TONE_MODES] = colour[0, :TONE_MODES]
        colour[:, TONE_MODES:] *= DETAIL_SPREAD
        return cls(shape, features, colour, rng.standard_normal((RIPPLES, 3, 3), np.float32))


@lru_cache(maxsize=32)
def head(seed: int) -> Mesh:
    """The same head for the same seed."""
    model, traits, rng = _model(), _Traits.draw(seed), _generator(seed, 1)
    long_hair = rng.random() < 0.45
    hair = _hair(rng, long_hair)
    columns, rows = to_texels(model.uv, TEXTURE_SHAPE).astype(int).T
    cover = cv2.GaussianBlur(hair, (0, 0), 6)[rows, columns, None] ** 2

    vertices = model.vertices_mm.copy()
    ears = np.maximum(np.abs(vertices[:, 0]) - 77, 0) * (np.abs(vertices[:, 1] + 8) < 45)
    vertices[:, 0] -= np.sign(vertices[:, 0]) * ears * (0.95 if long_hair else rng.uniform(0, 0.6))
    outward = (vertices - (0, 10, AXIS_Z_MM)) * np.where(vertices[:, 1:2] < 10, (1, 0, 1), 1)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
    thickness_mm = rng.uniform(10, 20) if long_hair else rng.uniform(3, 16)
    vertices = _shaped(traits, vertices) + thickness_mm * cover * outward
    return Mesh(vertices, model.triangles, model.uv, _texture(_skin(traits), hair, rng))


def landmarks_mm(seed: int) -> Floats:
    """That head's 68 landmarks in Multi-PIE order: the nose tip is 30, the endocanthions 39, 42."""
    return _shaped(_Traits.draw(seed), _model().landmarks_mm)


def unwrap(points_mm: Floats) -> Floats:
    """Texture coordinates: a cylinder that gives more of its width to the face than to the back."""
    around = np.arctan2(points_mm[:, 0], points_mm[:, 2] - AXIS_Z_MM)
    height = (points_mm[:, 1] - BOTTOM_MM) / (TOP_MM - BOTTOM_MM)
    return np.column_stack([0.5 + 0.5 * np.sin(around / 2), height])


def spread(points_mm: Floats, controls_mm: Floats) -> Floats:
    """The basis that carries a move of a few control points smoothly over the whole head."""
    squared = (points_mm**2).sum(axis=1)[:, None] - 2 * points_mm @ controls_mm.T
    squared += (controls_mm**2).sum(axis=1)
    return np.asarray(np.exp(-np.sqrt(squared + 16) / 60))


@cache
def _model() -> _Model:
    fitted = parameters.read(parameters.SHIPPED / "heads.npz")
    vertices = fitted["vertices_um"] / 1000
    steps = fitted["colour_steps"]
    sheet = np.asarray(cv2.imdecode(fitted["colour_jpeg"], cv2.IMREAD_COLOR_RGB), np.float32)
    sheet = sheet.reshape(len(steps) + 1, -1, *sheet.shape[1:])
    return _Model(
        vertices,
        fitted["triangles"].astype(np.int64),
        unwrap(vertices),
        fitted["landmarks_mm"],
        fitted["controls_mm"],
        fitted["shape_modes"],
        np.log(sheet[0]),
        (sheet[1:] - 128) * steps,
    )


def _generator(seed: int, part: int) -> np.random.Generator:
    draw = UNLIKE[seed] if seed < len(UNLIKE) else UNLIKE_AMONG + seed
    return np.random.default_rng([draw, part])


def _shaped(traits: _Traits, points: Floats) -> Floats:
    """Where points of the mean head are on this one."""
    model = _model()
    eyes = model.landmarks_mm[36:48]
    points = np.vstack([points, eyes]).astype(np.float32)
    moved = points + spread(points, model.controls_mm) @ (traits.shape @ model.shape_modes)
    # The shape model knows nothing of brows and lips, which are colour: push them about as well.
    side = np.where(points[:, :1] < 0, (-1, 1, 1), 1)
    for (centre, reach, shift, stretch), amounts in zip(FEATURES, traits.features, strict=True):
        offset = points * side - centre
        push = shift * amounts[0] + offset * stretch * amounts[1]
        push[:, 0] *= np.tanh(np.abs(points[:, 0]) / 10)
        moved += side * push * np.exp(-np.minimum((offset / reach) ** 2 @ np.ones((3, 1)), 30))
    waves, phases, pushes = traits.ripples.transpose(1, 0, 2)
    moved += np.sin(points @ waves.T / RIPPLE_MM + 9 * phases[:, 0]) @ pushes * RIPPLE_PUSH_MM
    return np.asarray(moved[: -len(eyes)] - moved[-len(eyes) :].mean(axis=0))


def _texel_places() -> tuple[Floats, Floats]:
    """Each row's height in mm, and each column's angle from the front in degrees."""
    rows, columns = TEXTURE_SHAPE
    around = np.degrees(2 * np.arcsin(np.abs(np.linspace(-1, 1, columns))))
    return np.linspace(TOP_MM, BOTTOM_MM, rows)[:, None], around


def _skin(traits: _Traits) -> Floats:
    """The logarithm of the bare head's colour."""
    model, (rows, columns) = _model(), FACE_TEXELS
    height_mm = _texel_places()[0][rows]
    bands = [np.interp(height_mm, BANDS_MM, band) for band in np.eye(4)[:, [0, 1, 1, 2, 2, 3]]]
    mixes = (np.hstack(bands) @ traits.colour).astype(np.float32)
    tone, detail = (
        np.einsum("rm,mrcv->rcv", mixes[:, modes], model.colour_modes[modes])
        for modes in (slice(TONE_MODES), slice(TONE_MODES, None))
    )
    # Broad patches and shifts of hue, drawn independently, would look like bruises.
    detail -= 0.7 * cv2.GaussianBlur(detail, (0, 0), 14)
    detail += 0.4 * (detail.mean(axis=2, keepdims=True) - detail)
    half = model.colour_mean + tone + detail
    margins = (rows.start, TEXTURE_SHAPE[0] - rows.stop), (columns.start,) * 2, (0, 0)
    return np.pad(np.hstack([half, half[:, ::-1]]), margins, "edge")


def _hair(rng: np.random.Generator, long: bool) -> Floats:
    """How much of each texel is hair."""
    height_mm, around = _texel_places()
    brow = rng.uniform(68, 94)
    temple = brow + rng.uniform(-12, 4)
    if long:
        end = -rng.uniform(70, 120)
        angles = np.array([0, 22, 44, 58, 68, 180]) * rng.uniform(0.88, 1.2)
        edge_mm = np.interp(around, angles, [brow, temple, 38, -5, end, end])
    else:
        angles = np.array([0, 32, 50, 64, 74, 82, 104, 116, 180])
        edge_mm = np.interp(around, angles, [brow, temple, 46, 24, -6, 24, 24, -45, -70])
    return _ramp(height_mm - edge_mm + 1.2 * _noise(rng, 20, 2) + 3 * _noise(rng, 90, 60), 7)


def _texture(skin: Floats, hair: Floats, rng: np.random.Generator) -> Image:
    height_mm, around = _texel_places()
    blotches = 0.015 * _noise(rng, 12, 12) + 0.012 * _noise(rng, 3, 3)
    moles = 0.5 * np.maximum(_noise(rng, 4, 4) - 3, 0)
    colour = np.exp(skin + (blotches - moles)[..., None])
    fairest = np.interp(np.median(colour), [70, 120], [1, len(HAIR_COLOURS)])
    strands = np.exp(0.14 * _noise(rng, 40, 2) + 0.1 * _noise(rng, 50, 14))[..., None]
    colour += hair[..., None] * (strands * HAIR_COLOURS[int(rng.uniform(0, fairest))] - colour)
    shirt = _ramp(np.interp(around, [0, 30, 90, 180], [-174, -170, -145, -130]) - height_mm, 2)
    colour += shirt[..., None] * (rng.uniform(45, 120) + rng.uniform(-25, 25, 3) - colour)
    return np.clip(colour, 0, 255).astype(np.uint8)


def _noise(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    """A texture-sized random field of about unit spread, with blobs of this size."""
    height, width = TEXTURE_SHAPE
    coarse = rng.standard_normal((height // rows, width // columns), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), "f4")


def _ramp(distance: Floats, width: float) -> Floats:
    return np.clip(distance / width + 0.5, 0, 1).astype(np.float32)
