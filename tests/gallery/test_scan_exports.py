"""OBJ and its relatives as exporters and editors write them, and the textures that they name."""

import numpy as np
import pytest
from PIL import Image

from canthus.gallery.media.folders import belongings
from canthus.gallery.media.mesh_files import read_mesh

pytestmark = pytest.mark.quick

OBJ = """mtllib head.mtl
usemtl Material #1
v 0 0 0
v 1 0 0
v 0 1 0
vt 0 0
vt 1 0
vt 0 1
f 1/1 2/2 3/3
"""
PLY = """ply
format ascii 1.0
comment Zoë
comment TextureFile maps\\SKIN.png
element vertex 3
property float x
property float y
property float z
property float s
property float t
element face 1
property list uchar int vertex_indices
end_header
0 0 0 0 0
1 0 0 1 0
0 1 0 0 1
3 0 1 2
"""
OFF = "OFF\n# Zoë\n3 1 0\n0\t0\t0\n1 0 0\n0 1 0\n3 0 1 2\n"
STL = """solid Zoë
facet normal 0 0 1
outer loop
vertex 0 0 0
vertex 1 0 0
vertex 0 1 0
endloop
endfacet
endsolid
"""
TRIANGLE = [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]
SKIN = [9, 8, 7]


def exported(folder, obj=OBJ, reference="skin.png", texture="skin.png", encoding="utf-8"):
    (folder / texture).parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 4), tuple(SKIN)).save(folder / texture)
    (folder / "head.mtl").write_bytes(f"newmtl Material #1\nmap_Kd {reference}\n".encode(encoding))
    (folder / "head.obj").write_bytes(obj.encode(encoding))
    return folder / "head.obj"


def assert_whole(path):
    mesh, _ = read_mesh(path)
    assert mesh.vertices[mesh.triangles].tolist() == TRIANGLE
    assert mesh.picture[0, 0].tolist() == SKIN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "obj",
    [
        OBJ.replace(" ", "\t"),
        OBJ.replace(" ", "  ").replace("\n", " \r\n  "),
        OBJ.replace("\n", "\r"),
        "# Zoë, with no mtllib or usemtl, in C:\\scans\\\n" + OBJ,
        OBJ.replace("0\n", "0 # mm\n").replace("3/3", "3/3 # the only face"),
        OBJ.replace("head.mtl", '".\\HEAD.MTL"'),
        OBJ.replace("head.mtl", "head.mtl head.mtl"),
    ],
    ids=["tabs", "spaces", "cr", "comment", "trailing comments", "quoted", "two libraries"],
)
def test_an_obj_is_the_same_however_it_was_saved(tmp_path, obj, encoding):
    assert_whole(exported(tmp_path, obj, encoding=encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("reference", "texture"),
    [
        ("maps\\skin.png", "maps/skin.png"),
        (".\\Maps\\\\Skin.PNG", "maps/skin.png"),
        ("maps/skin.png", "skin.png"),
        ("C:\\Users\\me\\scan\\maps\\skin.png", "maps/skin.png"),
        ('"my skin #2.png"', "my skin #2.png"),
        ("-s 1 1 1 -o 0 0 0 -bm 1.0 -clamp on -mm 0 1 skin.png", "skin.png"),
        ("-s 1 1 1 2.png", "2.png"),
        ("ZOË.png", "zoe\u0308.png"),
    ],
)
def test_a_texture_is_found_and_is_no_photo(tmp_path, reference, texture, encoding):
    scan = exported(tmp_path, reference=reference, texture=texture, encoding=encoding)
    assert_whole(scan)
    assert belongings([scan, tmp_path / texture, tmp_path / "portrait.png"]) == {tmp_path / texture}


def test_a_textures_scale_and_offset_are_applied(tmp_path):
    mesh, _ = read_mesh(exported(tmp_path, reference="-o 0.5 0 0 -s 0.5 1 1 skin.png"))
    assert np.allclose(mesh.paint, [[3.5, 3.5], [7.5, 3.5], [3.5, -0.5]])


@pytest.mark.parametrize("reference", ["../skin.png", "..\\SKIN.png", "link.png", "{outside}"])
def test_no_spelling_reaches_outside_the_scans_folder(tmp_path, caplog, reference):
    (folder := tmp_path / "scan").mkdir()
    (folder / "link.png").symlink_to(tmp_path / "skin.png")
    reference = reference.format(outside=tmp_path / "skin.png")
    assert read_mesh(exported(folder, OBJ, reference, "../skin.png"))[0].picture is None
    assert "texture was not found" in caplog.text


@pytest.mark.parametrize(
    ("name", "text"), [("a.ply", PLY), ("a.off", OFF), ("a.stl", STL)], ids=["ply", "off", "stl"]
)
def test_other_formats_bear_a_windows_letter(tmp_path, name, text):
    exported(tmp_path, texture="maps/skin.png")
    (tmp_path / name).write_bytes(text.encode("cp1252"))
    mesh, _ = read_mesh(tmp_path / name)
    assert mesh.vertices[mesh.triangles].tolist() == TRIANGLE
    assert (mesh.picture is not None) == (name == "a.ply")
