"""Geomview OFF, with the COFF and NOFF variants and ModelNet's header that lacks a line break."""

import re
from pathlib import Path

from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.io.files import require_whole
from apercu.io.formats import Stored
from apercu.io.formats.columns import rgb
from apercu.io.formats.polygons import Polygons
from apercu.io.formats.text import plain_text, rows_of, runs, uncommented, whole_numbers


def read(file: Path) -> Stored:
    text = uncommented(plain_text(file.read_bytes()))
    header = re.match(rb"(?i)\s*(?:ST)?(C?N?C?)OFF\s*(\d+)\s+(\d+).*", text)
    if header is None:
        raise InputError("is not an OFF file (it does not start with 'OFF' and two counts); check its name")
    extras, vertex_count, face_count = header[1].upper(), int(header[2]), int(header[3])
    rows = rows_of(text[header.end() :])
    require_whole(len(rows), vertex_count + face_count, "vertices and faces")
    own, faces = rows.between(0, vertex_count), rows.between(vertex_count, vertex_count + face_count)
    table = own.table(3 + 3 * len(extras), "vertex")
    colors = rgb(table[:, -3:]) if b"C" in extras else None
    if not face_count:
        return Stored(Cloud(table[:, :3], colors, table[:, 3:6] if b"N" in extras else None))
    sides = whole_numbers(faces.values[faces.starts], "counts of corners")
    require_whole(int(((sides >= 0) & (sides < faces.lengths)).sum()), face_count, "faces in full")
    polygons = Polygons(whole_numbers(faces.values[runs(faces.starts + 1, sides)], "indices"), sides)
    return Stored(Mesh(table[:, :3], polygons.corners[polygons.triangles(table[:, :3])], colors=colors))
