"""Reading scans: VRML, tables of points, damaged files and the limits."""

import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from canthus.gallery.describe.scans import SCAN_SUFFIXES, read_scan
from canthus.gallery.media import mesh_files, vrml
from canthus.gallery.media.mesh_files import read_mesh
from canthus.models.errors import InputError

VRML_1 = b"""#VRML V1.0 ascii
Separator {  # a comment with a } in it
  Info { string "a # and a { in a string" }
  Transform { scaleFactor 2 2 2 translation 0 0 1 }
  Material { diffuseColor [1 0 0, 0 1 0, 0 0 1, 1 1 1] }
  MaterialBinding { value PER_VERTEX_INDEXED }
  Coordinate3 { point [0 0 0, 1 0 0, 1 1e0 0, 0 1 0] }
  DEF quad IndexedFaceSet { coordIndex [0, 1, 2, 3, -1] }
}"""
VRML_2 = b"""#VRML V2.0 utf8
PROTO Thing [ field SFFloat size 1 ] { Shape { geometry Box {} } }
Transform { scale 2 2 2 translation 0 0 1 children [
  Inline { url "other.wrl" }
  DEF 3dscan Shape {
    appearance Appearance { texture ImageTexture { url ["skin.png"] } }
    geometry IndexedFaceSet {
      coord Coordinate { point [0 0 0, 1 0 0, 1 1 0, 0 1 0] }
      coordIndex [0 1 2 3]
      texCoord TextureCoordinate { point [0 0, 1 0, 1 1, 0 1] }
} } ] }"""
SQUARE = [[0, 0, 1], [2, 0, 1], [2, 2, 1], [0, 2, 1]]


def written(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


@pytest.mark.parametrize("text", [VRML_1, VRML_2], ids=["1.0", "2.0"])
@pytest.mark.parametrize(
    "saved",
    [bytes, gzip.compress, lambda t: b"\xef\xbb\xbf" + t.replace(b"\n", b"\r\n")],
    ids=["plain", "gzip", "windows"],
)
def test_both_versions_of_vrml_give_the_same_square(tmp_path, text, saved):
    mesh, scale = read_mesh(written(tmp_path, "SCAN.WRL", saved(text)))
    assert mesh.vertices.tolist() == SQUARE
    assert mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert scale == pytest.approx(2)


def test_vrml_colours_and_textures_are_read(tmp_path):
    Image.new("RGB", (8, 4), (9, 8, 7)).save(tmp_path / "skin.png")
    assert read_mesh(written(tmp_path, "1.wrl", VRML_1))[0].paint[1].tolist() == [0, 255, 0]
    mesh, _ = read_mesh(written(tmp_path, "2.wrl", VRML_2))
    assert mesh.picture[0, 0].tolist() == [9, 8, 7]
    assert mesh.paint.tolist() == [[-0.5, 3.5], [7.5, 3.5], [7.5, -0.5], [-0.5, -0.5]]


def test_a_texture_outside_the_scans_folder_is_not_read(tmp_path, caplog):
    Image.new("RGB", (8, 4)).save(tmp_path / "skin.png")
    (tmp_path / "scan").mkdir()
    path = written(tmp_path / "scan", "a.wrl", VRML_2.replace(b"skin", b"../skin"))
    assert read_mesh(path)[0].picture is None
    assert "texture was not found" in caplog.text


WORDS = st.sampled_from(
    [
        *(VRML_1 + b" " + VRML_2).split(),
        *b'USE quad -1 1e999 -7 0x1F 0x 99999999999999999999 nan . - " Switch LOD PointSet'.split(),
        *b"whichChild MatrixTransform matrix rotation image PixelTexture \xff\x00".split(),
    ]
)


@settings(max_examples=600)
@given(
    st.sampled_from([VRML_1, VRML_2]),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 3), st.lists(WORDS, max_size=3))),
)
def test_fuzzed_vrml_gives_a_sound_mesh_or_its_own_error(text, edits):
    header, body = text.split(b"\n", 1)
    words = body.split(b" ")
    for place, length, new in edits[:5]:
        words[place % len(words) : place % len(words) + length] = new or [b""]
    try:
        shapes = vrml.read(header + b"\n" + b" ".join(words), 10_000, 100)
    except vrml.VrmlError:
        return
    for shape in shapes:
        count, triangles = len(shape.mesh.vertices), shape.mesh.triangles
        assert shape.mesh.vertices.shape == (count, 3)
        assert np.all((triangles >= 0) & (triangles < count))
        assert 0 < shape.scale < np.inf


def test_vrml_that_is_cut_off_anywhere_is_refused():
    for length in range(len(VRML_1)):
        with pytest.raises(vrml.VrmlError):
            vrml.read(VRML_1[:length], 10_000, 100)


@pytest.mark.parametrize(
    "text",
    [
        b"#VRML V2.0 utf8\n" + b"Group { children [" * 5000,
        b"#VRML V2.0 utf8\nDEF a0 Group {}"
        + b"".join(
            b" DEF a%d Group {children [USE a%d USE a%d]}" % (n + 1, n, n) for n in range(50)
        ),
        gzip.compress(VRML_1 + b" " * 2_000_000),
    ],
    ids=["deep", "doubling", "packed"],
)
def test_a_small_vrml_file_cannot_describe_endless_work(text):
    with pytest.raises(vrml.VrmlError, match="over"):
        vrml.read(text, 1_000_000, 100)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3\n4 5 6.25\n",
        "\ufeff//X,Y,Z\r\n2\r\n1.5,-2,3\r\n4,5,6.25\r\n\r\n",
        "x;y;z\n1,5;-2;3\n4;5;6,25\n",
        "1,5\t-2\t3\r4\t5\t6,25",
        "1.5e0 -2 +3 0.1 0.2 0.97\n4 5 6.25 0 0 1\nnan nan nan 0 0 1\n",
    ],
)
def test_tables_of_points_as_programs_and_spreadsheets_save_them(tmp_path, text):
    mesh, _ = read_mesh(written(tmp_path, "cloud.xyz", text.encode()))
    assert mesh.vertices.tolist() == [[1.5, -2, 3], [4, 5, 6.25]]
    assert mesh.paint is None


@pytest.mark.parametrize("suffix", sorted(SCAN_SUFFIXES))
@pytest.mark.parametrize("content", [None, b"", np.random.default_rng(0).bytes(500)], ids=type)
def test_a_missing_empty_or_corrupt_scan_gets_one_line(tmp_path, suffix, content):
    path = tmp_path / f"bad{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError) as refusal:
        read_scan(path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.ply", b"ply\nformat ascii 1.0\nelement vertex 2000001\nend_header\n"),
        ("a.off", b"OFF\n10 4000001 0\n"),
        ("a.obj", b"\nv 0 0 0" * 2_000_001),
        ("a.xyz", b"0 0 0\n" * 2_000_100),
        ("a.stl", bytes(80) + (4_000_001).to_bytes(4, "little") + bytes(50)),
    ],
    ids=lambda value: value[:5] if isinstance(value, str) else "",
)
def test_a_scan_past_the_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch, name, data):
    for parser in ("_from_trimesh", "_from_table"):
        monkeypatch.delattr(mesh_files, parser)
    with pytest.raises(InputError, match="over 2,000,000 points or 4,000,000 triangles; decimate"):
        read_mesh(written(tmp_path, name, data))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.glb").open("wb") as file:
        file.truncate(mesh_files.MOST_BYTES + 1)
    with pytest.raises(InputError, match="over 256 MB"):
        read_mesh(tmp_path / "huge.glb")
