"""Wavefront OBJ: vertices, faces, `l` records as edges, vertex colours and diffuse textures."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh, texels
from apercu.io.files import companion, reading
from apercu.io.formats import Stored
from apercu.io.formats.columns import rgb
from apercu.io.formats.corners import textured
from apercu.io.formats.polygons import Polygons
from apercu.io.formats.text import plain_text, rows_of, runs, uncommented, whole_numbers
from apercu.io.images import read_texture, texture_file

# Options that may stand between `map_Kd` and its file's name.
_MAP_OPTIONS = re.compile(r"^(-\w+(\s+(on|off|[-+.\d]+)(?=\s))*\s+)*")


class _Records:
    """The lines of a file, by their first word."""

    def __init__(self, text: bytes) -> None:
        text = b"\n" + uncommented(text).replace(b"\\\n", b" ").replace(b"\t", b" ")
        if b"\n " in text:
            text = re.sub(rb"\n +", b"\n", text)
        self.letters = np.frombuffer(text + b" " * 8, np.uint8)
        self.starts = np.flatnonzero(self.letters == ord("\n")) + 1

    def lines(self, keyword: bytes) -> Array:
        lines = np.flatnonzero(self.letters[self.starts] | 0x20 == keyword[0])  # in either case
        for place, letter in enumerate(keyword[1:], 1):
            lines = lines[self.letters[self.starts[lines] + place] | 0x20 == letter]
        return lines[self.letters[self.starts[lines] + len(keyword)] <= ord(" ")]

    def text(self, keyword: bytes) -> bytes:
        """What follows the keyword, a line for each record."""
        lines = self.lines(keyword)
        steps = np.zeros(len(self.letters), np.int8)
        steps[self.starts[lines] + len(keyword)], steps[self.starts[lines + 1]] = 1, -1
        return self.letters[np.cumsum(steps, dtype=np.int8).view(bool)].tobytes()

    def indices(self, keyword: bytes, text: bytes, target: bytes) -> Polygons:
        """Indices from 0 into the `target` records. The file counts from 1, or backwards from its place."""
        rows, lines = rows_of(text), self.lines(keyword)
        if len(rows) < len(lines):
            raise InputError(
                f"is cut off or damaged (an '{keyword.decode()}' line is empty); export it again"
            )
        indices = whole_numbers(rows.values, "indices") - 1
        if (backwards := indices < -1).any():
            so_far = np.repeat(np.searchsorted(self.lines(target), lines), rows.lengths)
            indices[backwards] += so_far[backwards] + 1
        return Polygons(indices, rows.lengths)

    def vertex_indices(self, keyword: bytes) -> Polygons:
        return self.indices(keyword, re.sub(rb"/\S*", b"", self.text(keyword)), b"v")


def read(file: Path) -> Stored:
    records = _Records(plain_text(file.read_bytes()))
    rows = rows_of(records.text(b"v"))
    if not len(rows):
        raise InputError("is not an OBJ model (it has no 'v' lines); check its name")
    if len(rows) < len(records.lines(b"v")):
        raise InputError("is cut off or damaged (a 'v' line is empty); copy or export it again")
    vertices = rows.table(3, "vertex")
    colors = rgb(rows.table(6, "vertex")[:, 3:]) if rows.lengths.min() >= 6 else None
    polygons, lines = records.vertex_indices(b"f"), records.vertex_indices(b"l")
    if not len(polygons.sides) and not len(lines.sides):
        normals = rows_of(records.text(b"vn")).table(3, "normal")
        return Stored(Cloud(vertices, colors, normals if len(normals) == len(vertices) else None))
    if len(polygons.sides) and polygons.sides[-1] < 3:
        raise InputError("is cut off (its last face is not whole); copy or export it again")
    triangles = polygons.triangles(vertices)
    tails = runs(np.cumsum(lines.sides) - lines.sides, lines.sides - 1)
    mesh = Mesh(vertices, polygons.corners[triangles], lines.corners[np.c_[tails, tails + 1]], colors)
    return Stored(_with_textures(mesh, file, records, polygons, triangles))


def _texture_files(file: Path, records: _Records) -> dict[str, Path]:
    """The diffuse texture of each material that has one. A missing file leaves the mesh plain."""
    textures, material = {}, ""
    for name in dict.fromkeys(records.text(b"mtllib").decode(errors="replace").splitlines()):
        library = companion(file, name)
        if library is None or not library.stat().st_size:
            continue
        with reading(library, "a material library", 64 << 20):
            text = library.read_text("utf-8-sig", "replace")
        for keyword, value in re.findall(r"(?im)^[ \t]*(newmtl|map_Kd)[ \t]+(.*)", text):
            if keyword.lower() == "newmtl":
                material = value.strip()
            elif image := texture_file(library, _MAP_OPTIONS.sub("", value)):
                textures[material] = image
    return textures


def _with_textures(mesh: Mesh, file: Path, records: _Records, polygons: Polygons, triangles: Array) -> Mesh:
    """One texture is kept as it is. Several become the colours of the vertices."""
    if not len(records.lines(b"vt")) or not len(triangles) or not (files := _texture_files(file, records)):
        return mesh

    images = list(dict.fromkeys(files.values()))
    used = [name.strip() for name in records.text(b"usemtl").decode(errors="replace").split("\n")[:-1]]
    choices = np.array([-1 if used else 0] + [images.index(files[n]) if n in files else -1 for n in used])
    of_polygon = choices[np.searchsorted(records.lines(b"usemtl"), records.lines(b"f"))]
    image_of = np.repeat(of_polygon, polygons.sides)[triangles[:, 0]]
    corners = re.findall(rb"(\n)|[^\s/]+(?:/([^\s/]*)\S*)?", records.text(b"f"))
    indices = records.indices(b"f", b" ".join([end or index or b"0" for end, index in corners]), b"vt")
    places = rows_of(records.text(b"vt")).table(2, "texture coordinate")
    uv = np.r_[places, [[0, 0]]][indices.corners[triangles]]  # a corner with no place has index -1
    if image_of.min() == image_of.max() >= 0:
        return textured(mesh, uv, read_texture(images[image_of[0]]))
    if image_of.max() < 0:
        return mesh
    colors = np.full((len(mesh.vertices), 3), 128, np.uint8)
    for number in np.unique(image_of[image_of >= 0]):
        own = image_of == number
        colors[mesh.faces[own]] = texels(read_texture(images[number]), uv[own])
    return replace(mesh, colors=colors)
