"""Hands trimesh the text of OBJ, MTL, OFF, PLY and STL files in the one form that it reads."""

import re
from pathlib import Path

import trimesh

from canthus.gallery.media.scan_assets import as_text, find_asset, split_options

_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50


def tidied(kind: str, data: bytes) -> bytes:
    """The file with its text as UTF-8, and its binary parts untouched."""
    if kind in ("obj", "off"):
        return _plain_lines(as_text(data)).encode()
    if kind == "ply" and (end := data.find(b"end_header")) > 0:
        return as_text(data[:end]).encode() + data[end:]
    if kind == "stl" and not _is_binary_stl(data) and "solid" in as_text(data[:64]).lower():
        return as_text(data).encode()
    return data


def _is_binary_stl(data: bytes) -> bool:
    triangles = int.from_bytes(data[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    return len(data) == _STL_HEADER_BYTES + triangles * _STL_TRIANGLE_BYTES


def _plain_lines(text: str) -> str:
    """With plain spaces and line ends, and no indent or comment. A name may hold a #."""
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\t", " ").replace("\xa0", " ")
    text = re.sub(r"\n +", "\n", text)
    text = re.sub(r"\n#.*", "", text)
    text = re.sub(r"\nusemtl .*", lambda line: "\n" + " ".join(line[0].split()), text)
    if "#" in text:
        text = re.sub(r"(\n[-+.\dvf][^#\n]*)#.*", r"\1", text)
    return text.lstrip()


class AssetResolver(trimesh.resolvers.FilePathResolver):
    """Gives trimesh the materials and textures that a scan names, from the scan's folder only."""

    def __init__(self, scan: Path) -> None:
        super().__init__(str(scan))
        self._folder, self._materials_at = scan.parent, Path()
        self.missing = False
        """Whether a file was asked for and not found."""

    def get(self, name: str) -> bytes:
        if ".mtl" in name.lower() and not find_asset(self._folder, name):
            libraries = re.findall(r"""\S.*?\.mtl["']?(?=\s|$)""", name, re.I)
            if len(libraries) > 1:
                return b"\n".join(map(self.get, libraries))
        path = find_asset(self._folder, split_options(name)[1], self._materials_at)
        if path is None:
            self.missing = True
            raise FileNotFoundError(name)
        if path.suffix.lower() != ".mtl":
            return path.read_bytes()
        self._materials_at = path.parent.relative_to(self._folder)
        return _plain_lines(as_text(path.read_bytes())).encode()
