"""The model behind the synthetic people: ICT-FaceKit's shapes, and the London set's colouring.

Only the first few modes of the colouring are kept, from faces made symmetric and warped to one
shape, and no one's coefficients. No person of the set can be had back from it.
"""

import json
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from canthus.app.synthetic.heads import FACE_TEXELS, TEXTURE_SHAPE, spread, unwrap
from canthus.app.synthetic.mesh import to_texels
from canthus.models.arrays import Arrays, Floats, Image, Ints, Mask
from canthus.models.face.pose import PUPILS_MM
from canthus.models.shape.raster import rasterise

SHAPE_MODES, COLOUR_MODES, CONTROLS = 48, 32, 400
FRINGES = 10
"""So many people are left out, those with the most hair over their foreheads."""
SKIN_PARTS, EYEBALL_PARTS = [0, 1, 2], [3, 5]

# The London set's points, and the same ones among the head model's 68.
SAME_POINTS = {
    18: 36,
    22: 39,
    23: 42,
    27: 45,
    19: 37,
    21: 38,
    24: 43,
    26: 44,  # eyes and upper lids
    28: 41,
    30: 40,
    31: 47,
    33: 46,
    55: 33,
    64: 31,
    69: 35,  # lower lids and nose
    87: 48,
    93: 54,
    90: 51,
    106: 57,
    96: 62,
    129: 8,  # mouth and chin
    109: 0,
    112: 16,
    125: 3,
    133: 13,  # the sides of the face
}
OUTLINE = [109, 110, 111, 125, 126, 127, 128, 129, 130, 131, 132, 133, 114, 113, 112]
HAIRLINE = [144, 143, 142, 141, 140, 139, 138, 137, 136, 135, 134]


def fit_heads(data: Path) -> Arrays:
    with np.load(data / "scans/ict-facekit/ict_facekit.npz") as file:
        model = dict(file)
    marked = json.loads((data / "london/landmarks.json").read_text())
    photos, shapes = [data / "london" / name for name in marked], np.array(list(marked.values()))
    landmarks = model["landmarks68"]
    neutral = model["neutral"] - model["neutral"][landmarks[36:48]].mean(axis=0)
    neutral = _reshape(neutral, landmarks, _mean_shape(shapes))
    skin, eyeballs = (
        model["triangles"][np.isin(model["triangle_part"], parts)]
        for parts in (SKIN_PARTS, EYEBALL_PARTS)
    )
    vertices, triangles = _close_holes(neutral, skin)
    visible = eyeballs[(vertices[eyeballs, 2] > -14).all(axis=1)]
    vertices, triangles = _cut_seam(vertices, np.vstack([triangles, visible]))

    used = np.unique(skin)
    points = neutral[used]
    controls = points[_spread_out(points, CONTROLS)]
    moves = model["identity_modes"][:SHAPE_MODES, used].transpose(1, 0, 2).astype(float)
    weights = np.linalg.lstsq(spread(points, controls), moves.reshape(len(used), -1))[0]
    return {
        "vertices_um": np.round(vertices * 20).astype(np.int32) * 50,
        "triangles": triangles.astype(np.uint16),
        "landmarks_mm": neutral[landmarks],
        "controls_mm": controls,
        "shape_modes": weights.reshape(-1, SHAPE_MODES, 3).astype(np.float32),
        **_fit_colouring(photos, shapes, vertices, triangles),
    }


def _close_holes(vertices: Floats, triangles: Ints) -> tuple[Floats, Ints]:
    """Cap the mouth, the eye sockets and the neck, since a scanner leaves none of them open."""
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    _, first, uses = np.unique(np.sort(edges), axis=0, return_index=True, return_counts=True)
    rim = edges[first[uses == 1]]
    graph = coo_array((np.ones(len(rim)), rim.T), shape=(len(vertices),) * 2)
    _, hole = np.unique(connected_components(graph)[1][rim[:, 0]], return_inverse=True)
    centres = [vertices[rim[hole == index, 0]].mean(axis=0) for index in range(hole.max() + 1)]
    caps = np.column_stack([rim[:, ::-1], len(vertices) + hole])
    return np.vstack([vertices, centres]), np.vstack([triangles, caps])


def _cut_seam(vertices: Floats, triangles: Ints) -> tuple[Floats, Ints]:
    """Part the texture down the back of the head, and drop the vertices that nothing uses."""
    middle = np.abs(vertices[:, 0]) < 0.05
    vertices = np.where(middle[:, None], vertices * (0, 1, 1) + (0.05, 0, 0), vertices)
    on_seam = middle & (unwrap(vertices)[:, 0] > 0.9)
    on_left = vertices[triangles, 0].mean(axis=1, keepdims=True) < 0
    corners = triangles + len(vertices) * (on_seam[triangles] & on_left)
    used, renumbered = np.unique(corners, return_inverse=True)
    return np.vstack([vertices, vertices * (-1, 1, 1)])[used], renumbered.reshape(-1, 3)


def _spread_out(points: Floats, count: int) -> list[int]:
    """Farthest-point sampling, several times denser on the face than on the back of the head."""
    density = 1 / (40 + np.linalg.norm(points - (0, -30, 20), axis=1))
    chosen, gap = [], np.full(len(points), 1e3)
    for _ in range(count):
        chosen.append(int(np.argmax(gap * density)))
        gap = np.minimum(gap, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen


def _mean_shape(shapes: Floats) -> Floats:
    """The photographs' mean points, in mm from between the pupils."""
    pupils = shapes[:, :2]
    between = np.linalg.norm(pupils[:, 1] - pupils[:, 0], axis=1)[:, None, None]
    centred = (shapes - pupils.mean(axis=1, keepdims=True)) / between
    return np.asarray(centred.mean(axis=0) * (PUPILS_MM, -PUPILS_MM))


def _reshape(vertices: Floats, landmarks: Ints, on_head: Floats) -> Floats:
    """Bring the head's features to where the photographs have them, so that the two agree."""
    ours = vertices[landmarks[list(SAME_POINTS.values())]]
    moves = on_head[list(SAME_POINTS)] - ours[:, :2]
    ours, moves = np.vstack([ours, ours * (-1, 1, 1)]), np.vstack([moves, moves * (-1, 1)])
    moves[np.abs(ours[:, 0]) > 55, 1] = 0  # the two sets mark the outline at different heights
    warp = RBFInterpolator(ours, moves, kernel="linear", smoothing=1)
    share = np.interp(np.abs(vertices[:, 1:2] + 40), [80, 140], [1, 0])  # none at crown and chest
    return np.asarray(vertices + share * np.pad(warp(vertices), ((0, 0), (0, 1))))


def _fit_colouring(photos: list[Path], shapes: Floats, vertices: Floats, triangles: Ints) -> Arrays:
    """The mean and the principal components of log colour, on one half of the face."""
    on_head = _mean_shape(shapes)
    texels = to_texels(unwrap(vertices), TEXTURE_SHAPE)
    outward = np.hypot(vertices[:, 0], vertices[:, 2] + 80)
    raster = rasterise(np.column_stack([texels, outward]), triangles, *TEXTURE_SHAPE)
    head = np.nan_to_num(raster.interpolate(vertices, triangles)[FACE_TEXELS])
    seen = head[..., :2].reshape(-1, 2)
    outline = on_head[OUTLINE + HAIRLINE].astype(np.float32)
    margin = np.array([cv2.pointPolygonTest(outline, point, True) for point in seen.tolist()])
    inside = (margin.reshape(head.shape[:2]) > np.interp(head[..., 1], [-90, 40], [3, 11])) & (
        head[..., 2] > -55
    )

    to_photos = RBFInterpolator(on_head, np.hstack(list(shapes)), smoothing=20)
    places = to_photos(seen).astype(np.float32).reshape(*inside.shape, -1, 2)
    faces = np.array(
        [_half_face(photo, places[:, :, index], inside) for index, photo in enumerate(photos)]
    )
    faces = faces[np.argsort(_fringe(faces, head[:, : faces.shape[2]]))[:-FRINGES]]
    mean = faces.mean(axis=0)
    weight = cv2.GaussianBlur(inside[:, : mean.shape[1]].astype(np.float32), (0, 0), 4)[..., None]
    rest = (faces - mean).reshape(len(faces), -1)
    weighted = ((faces - mean) * weight).reshape(len(faces), -1)
    mixes = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1][:, :COLOUR_MODES]
    mixes *= np.sign((mixes**3).sum(axis=0))  # the same sign on every machine
    modes = (mixes.T @ rest).reshape(-1, *mean.shape) / np.sqrt(len(faces) - 1)
    steps = np.abs(modes).max(axis=(1, 2, 3), keepdims=True) / 127
    sheet = np.vstack([np.exp(mean), *(modes / steps + 128)]).round().astype(np.uint8)
    return {
        "colour_jpeg": cv2.imencode(".jpg", sheet[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1],
        "colour_steps": steps.astype(np.float32),
    }


def _fringe(faces: Floats, places_mm: Floats) -> Floats:
    """How much darker each forehead is than the cheek below it."""
    across, height = np.abs(places_mm[..., 0]), places_mm[..., 1]
    forehead = (np.abs(height - 48) < 12) & (across < 45)
    cheek = (np.abs(height + 30) < 10) & (np.abs(across - 38) < 10)
    return np.asarray(faces[:, cheek].mean(axis=(1, 2)) - faces[:, forehead].mean(axis=(1, 2)))


def _half_face(photo: Path, places: Floats, inside: Mask) -> Image:
    """Log colour in the texture's layout, with the skin carried on past the face's outline."""
    picture = np.asarray(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB))
    face = np.log(
        cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_CUBIC) + np.float32(4)
    )
    known = np.repeat(inside[..., None], 3, axis=2).astype(np.float32)
    # Cheeks and neck stay in shade: a bright rim on every head would make them all look alike.
    shade = np.interp(np.linspace(0, 1, len(face)), [0.15, 0.3], [0.08, 0.3])[:, None, None]
    skin = np.median(face[inside], axis=0) - shade
    carried = (cv2.GaussianBlur(face * known, (0, 0), 4) + 0.02 * skin) / (
        cv2.GaussianBlur(known, (0, 0), 4) + 0.02
    )
    share = np.clip(2 * cv2.GaussianBlur(known, (0, 0), 3) - 1, 0, 1)
    face = share * face + (1 - share) * carried
    return np.asarray((face + face[:, ::-1])[:, : face.shape[1] // 2] / 2)
