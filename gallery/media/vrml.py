"""Reads the face sets and point sets of VRML 1.0 and 2.0, with their colours and textures.

Nothing that a file refers to is fetched: Inline nodes, scripts and prototypes are passed over.
"""

import re
import zlib
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from canthus.models.arrays import Floats, Image, Ints
from canthus.models.shape.meshes import Mesh

MOST_DEPTH = 64
MOST_TOKENS = 500_000
"""A run of numbers is one token, so real scans have a few hundred."""
MOST_NODES = 20_000
"""Counting every USE, with which a small file could describe an endless scene."""

_COMMENT_OR_STRING = re.compile(rb'#[^\r\n]*+|("(?:[^"\\]++|\\.)*+"?)', re.DOTALL)
_TOKEN = re.compile(
    rb"(?P<numbers>[-+.\d](?:[-+.\d\s,]++|(?<=[\d.])[eE]|(?<=0)[xX][\da-fA-F]++)*+)"
    rb'|"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|[^\s,\[\]{}"]++',
    re.DOTALL,
)
_GROUPS = {"Separator", "Group", "Transform", "TransformSeparator", "Anchor", "WWWAnchor"}
_GROUPS |= {"Billboard", "Collision", "Shape"}


class VrmlError(ValueError):
    """The file breaks the format."""


class TooLargeError(VrmlError):
    """The file is past a limit."""


@dataclass(frozen=True)
class Shape:
    """One piece of geometry, moved to where the scene puts it."""

    mesh: Mesh
    scale: float
    """How much the transforms above it enlarged it."""
    uv: Floats | None = None
    picture_name: str = ""
    picture: Image | None = None
    """A texture that is written in the file itself."""


type Value = Floats | str | _Node


@dataclass
class _Node:
    kind: str
    fields: dict[str, list[Value]] = field(default_factory=dict)
    children: list[_Node] = field(default_factory=list)
    """Every node directly inside, whether in a field or not."""

    def numbers(self, name: str, *default: float) -> Floats:
        runs = [value for value in self.fields.get(name, []) if isinstance(value, np.ndarray)]
        return runs[0] if runs else np.array(default, float)

    def word(self, name: str) -> str:
        return next((value for value in self.fields.get(name, []) if isinstance(value, str)), "")

    def node(self, name: str) -> _Node:
        found = (value for value in self.fields.get(name, []) if isinstance(value, _Node))
        return next(found, _Node(""))


def read(data: bytes, most_bytes: int, most_points: int) -> list[Shape]:
    """The shapes of a file, plain or gzipped; at least one. Raises VrmlError and nothing else."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = zlib.decompressobj(wbits=31).decompress(data, most_bytes + 1)
        except zlib.error:
            raise VrmlError("its compression is broken") from None
        if len(data) > most_bytes:
            raise TooLargeError(f"the file unpacks to over {most_bytes >> 20} MB")
    header = re.match(rb"(?:\xef\xbb\xbf)?\s*#VRML V([12])\.", data)
    if header is None:
        raise VrmlError("it does not begin with #VRML V1.0 or V2.0")
    text = _COMMENT_OR_STRING.sub(lambda found: found[1] or b" ", data[data.index(b"#") :])
    scene = _Scene(header[1] == b"1", most_points)
    try:
        with np.errstate(all="ignore"):
            scene.visit(_Parser(text).body("Group", 0), _State(np.eye(4)), 0)
    except VrmlError:
        raise
    except ValueError, IndexError, OverflowError:
        raise VrmlError("a field has the wrong number of values, or a wrong one") from None
    if not scene.shapes:
        raise VrmlError("it holds no IndexedFaceSet or PointSet")
    return scene.shapes


class _Parser:
    """Both versions share one grammar: nodes hold named values and further nodes."""

    def __init__(self, text: bytes) -> None:
        self.tokens: list[Floats | str] = []
        self.named: dict[str, _Node] = {}
        for found in _TOKEN.finditer(text):
            if len(self.tokens) > MOST_TOKENS:
                raise TooLargeError(f"the file has over {MOST_TOKENS:,} words")
            token = found[0]
            if not found["numbers"]:
                self.tokens.append(token.decode(errors="replace"))
            elif b"x" in token.lower():
                self.tokens.append(np.array([float(int(word, 0)) for word in _words(token)]))
            else:
                self.tokens.append(np.fromstring(token.replace(b",", b" "), sep=" "))
        self.tokens.reverse()

    def body(self, kind: str, depth: int) -> _Node:
        if depth > MOST_DEPTH:
            raise VrmlError(f"its nodes nest over {MOST_DEPTH} deep")
        node, name, brackets = _Node(kind), "", 0
        awaited = False
        while self.tokens:
            token = self.tokens.pop()
            value: Value = token
            if isinstance(token, str):
                if token == "}" and depth:
                    return node
                if token in ("[", "]"):
                    brackets, awaited = brackets + (1 if token == "[" else -1), False
                    continue
                if token == "PROTO":
                    self._skip_prototype(depth)
                    continue
                if (child := self._node(token, depth)) is not None:
                    node.children.append(value := child)
                elif token.startswith('"'):
                    value = token.strip('"')
                elif not brackets and not (awaited and (token.isupper() or name == "filename")):
                    name, awaited = token, True
                    continue
            node.fields.setdefault(name, []).append(value)
            awaited = False
        if depth:
            raise VrmlError("it is cut off")
        return node

    def _node(self, token: str, depth: int) -> _Node | None:
        if token == "USE":
            return self.named.get(self._word(), _Node(""))
        label = None
        if token == "DEF":
            label, token = self._word(), self._word()
        if not (self.tokens and isinstance(self.tokens[-1], str) and self.tokens[-1] == "{"):
            return None
        self.tokens.pop()
        node = self.body(token, depth + 1)
        if label is not None:  # only now, so that a node cannot hold itself
            self.named[label] = node
        return node

    def _word(self) -> str:
        if not self.tokens:
            raise VrmlError("it is cut off")
        token = self.tokens.pop()
        return token if isinstance(token, str) else str(token[:1]) + self._word_after_digits()

    def _word_after_digits(self) -> str:
        """Exporters write names such as 3dscan, which the standard forbids."""
        rest = self.tokens[-2:]
        is_kind = len(rest) < 2 or not isinstance(rest[0], str) or rest[0] == "{"
        return "" if is_kind else str(self.tokens.pop())

    def _skip_prototype(self, depth: int) -> None:
        brackets = 0
        while (word := self._word()) != "{" or brackets:
            brackets += (word == "[") - (word == "]")
        self.body("", depth + 1)


def _words(run: bytes) -> list[bytes]:
    return run.replace(b",", b" ").split()


@dataclass
class _State:
    """What earlier nodes have set. In VRML 1 it passes from a node to its later siblings."""

    matrix: Floats
    latest: dict[str, _Node] = field(default_factory=dict)

    def get(self, kind: str) -> _Node:
        return self.latest.get(kind, _Node(""))


class _Scene:
    def __init__(self, first_version: bool, most_points: int) -> None:
        self.first_version, self.most_points = first_version, most_points
        self.shapes: list[Shape] = []
        self.nodes = self.points = self.corners = 0

    def visit(self, node: _Node, state: _State, depth: int) -> None:
        self.nodes += 1
        if self.nodes > MOST_NODES or depth > MOST_DEPTH:
            raise TooLargeError(f"the scene has over {MOST_NODES:,} nodes or {MOST_DEPTH} levels")
        if node.kind in ("IndexedFaceSet", "PointSet"):
            self._add(node, state)
            return
        if not self.first_version or node.kind in ("Separator", "WWWAnchor", "LOD"):
            state = _State(state.matrix, dict(state.latest))
        outer = state.matrix
        state.matrix = outer @ _matrix(node)
        state.latest[node.kind] = node
        if node.kind == "Shape":
            state.latest["Texture2"] = node.node("appearance").node("texture")
        for child in _shown_children(node):
            self.visit(child, state, depth + 1)
        if node.kind == "TransformSeparator":
            state.matrix = outer

    def _add(self, node: _Node, state: _State) -> None:
        if self.first_version:
            points, uv = state.get("Coordinate3"), state.get("TextureCoordinate2")
            per_vertex = state.get("MaterialBinding").word("value").startswith("PER_VERTEX")
            colours = state.get("Material").numbers("diffuseColor")
            uv_field, colour_field = "textureCoordIndex", "materialIndex"
        else:
            points, uv = node.node("coord"), node.node("texCoord")
            per_vertex = node.word("colorPerVertex") != "FALSE"
            colours = node.node("color").numbers("color")
            uv_field, colour_field = "texCoordIndex", "colorIndex"
        vertices = points.numbers("point").reshape(-1, 3)
        index = node.numbers("coordIndex").astype(np.int64)
        self.points, self.corners = self.points + len(vertices), self.corners + len(index)
        if self.points > self.most_points or self.corners > 8 * self.most_points:
            raise TooLargeError(f"the scan has over {self.most_points:,} points, or too many faces")
        if len(vertices) == 0:
            return
        vertices = vertices @ state.matrix[:3, :3].T + state.matrix[:3, 3]
        corners = _fans(index)
        if np.any(index >= len(vertices)):
            raise VrmlError("a face names a point that does not exist")
        scale = float(np.cbrt(abs(np.linalg.det(state.matrix[:3, :3]))))
        shape = Shape(Mesh(vertices, index[corners]), scale if 0 < scale < np.inf else 1.0)
        texture = state.get("Texture2")
        if texture.kind and len(corners) and len(uv.numbers("point")):
            mesh, places = _attach(shape.mesh, corners, node, uv_field, uv.numbers("point"), 2)
            name = texture.word("filename") or texture.word("url")
            shape = Shape(mesh, shape.scale, places, name, _inline_picture(texture))
        elif per_vertex and len(colours) > 3:
            mesh, rgb = _attach(shape.mesh, corners, node, colour_field, colours, 3)
            shape = replace(shape, mesh=replace(mesh, paint=255 * rgb))
        self.shapes.append(shape)


def _shown_children(node: _Node) -> list[_Node]:
    if node.kind == "LOD":  # the finest level comes first
        return node.children[:1]
    if node.kind == "Switch":
        choice = int(node.numbers("whichChild", *node.numbers("whichChoice", -1))[0])
        return node.children if choice == -3 else node.children[choice : choice + 1]
    return node.children if node.kind in _GROUPS else []


def _matrix(node: _Node) -> Floats:
    """The 4 x 4 matrix of any of the transform nodes; the identity for other nodes."""
    if node.kind == "MatrixTransform":
        return node.numbers("matrix", *np.eye(4).flat).reshape(4, 4).T
    matrix = np.eye(4)
    if node.kind in ("Transform", "Translation", "Rotation", "Scale"):
        stretch = node.numbers("scaleFactor", *node.numbers("scale", 1, 1, 1)).reshape(3)
        axes = _turn(node.numbers("scaleOrientation", 0, 0, 1, 0))
        centre = node.numbers("center", 0, 0, 0)
        matrix[:3, :3] = _turn(node.numbers("rotation", 0, 0, 1, 0)) @ (axes * stretch) @ axes.T
        matrix[:3, 3] = node.numbers("translation", 0, 0, 0) + centre - matrix[:3, :3] @ centre
    return matrix


def _turn(axis_and_angle: Floats) -> Floats:
    axis, angle = axis_and_angle[:3], axis_and_angle[3]
    return np.asarray(Rotation.from_rotvec(axis / (np.linalg.norm(axis) or 1) * angle).as_matrix())


def _fans(index: Ints) -> Ints:
    """(triangles, 3) positions in a list of polygons, each of which ends with -1."""
    position = np.arange(len(index))
    first = np.maximum.accumulate(np.where(index < 0, position + 1, 0))
    last = position[position >= first + 2]
    return np.column_stack([first[last], last - 1, last])


def _attach(
    mesh: Mesh, corners: Ints, node: _Node, name: str, numbers: Floats, width: int
) -> tuple[Mesh, Floats]:
    """Give each vertex its value, splitting the vertices that have one for each face."""
    values, index = numbers.reshape(-1, width), node.numbers(name).astype(np.int64)
    if len(index) <= 1 or mesh.is_cloud:
        return mesh, values[np.arange(len(mesh.vertices))]
    pairs, triangles = np.unique(mesh.triangles * len(values) + index[corners], return_inverse=True)
    if np.any((index[corners] < 0) | (index[corners] >= len(values))):
        raise VrmlError(f"{name} names a value that does not exist")
    split = Mesh(mesh.vertices[pairs // len(values)], triangles.reshape(-1, 3))
    return split, values[pairs % len(values)]


def _inline_picture(texture: _Node) -> Image | None:
    """An image field: width, height, channels, then packed pixels from the bottom row up."""
    numbers = texture.numbers("image").astype(np.int64)
    if len(numbers) <= 3:
        return None
    width, height, channels = numbers[:3]
    shifts = {1: [0, 0, 0], 2: [8, 8, 8], 3: [16, 8, 0]}.get(int(channels), [24, 16, 8])
    return (numbers[3:].reshape(height, width, 1)[::-1] >> shifts & 255).astype(np.uint8)
