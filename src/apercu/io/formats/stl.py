"""STL, as text or binary. Corners at the same place become one vertex."""

import re
from pathlib import Path

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.io.files import MAX_TRIANGLES, require_whole, within_limit
from apercu.io.formats import Stored
from apercu.io.formats.corners import merged
from apercu.io.formats.text import plain_text, rows_of

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(file: Path) -> Stored:
    data = file.read_bytes()
    # A binary file may start with "solid" too, but its count of facets holds a byte that no text has.
    is_binary = len(data) >= _HEADER_BYTES and data[_HEADER_BYTES - 1] < ord("\t")
    corners = _binary_corners(data) if is_binary else _text_corners(plain_text(data).lower())
    if not len(corners):
        raise InputError("has no triangles; export it again")
    within_limit(len(corners) // 3, MAX_TRIANGLES, "triangles")
    vertices, indices = merged(corners)
    return Stored(Mesh(vertices, indices.reshape(-1, 3)))


def _binary_corners(data: bytes) -> Array:
    count = int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    room, spare = divmod(len(data) - _HEADER_BYTES, _FACET.itemsize)
    require_whole(room, count, "triangles")
    if count == 0 and not spare:  # a writer that streams cannot go back to fill in the count
        count = room
    if room > count and data[_HEADER_BYTES + count * _FACET.itemsize :].strip(b"\0 \r\n"):
        raise InputError(
            f"is damaged or not STL (it counts {count:,} triangles, in room for {room:,}); check it"
        )
    return np.frombuffer(data, _FACET, count, _HEADER_BYTES)["corners"].reshape(-1, 3)


def _text_corners(text: bytes) -> Array:
    if not re.search(rb"(?m)^[ \t]*solid", text[:4096]):
        raise InputError("is not an STL file (it is neither binary nor starts with 'solid'); check its name")
    if not re.search(rb"end ?solid", text[max(text.rfind(b"vertex "), text.rfind(b"endloop"), 0) :]):
        raise InputError("is cut off (it has no 'endsolid'); copy or export it again")
    text = re.sub(rb"solid.*", b"", text)  # a solid's name may hold any word
    corners = rows_of(b"\n".join(re.findall(rb"vertex\s+(\S+\s+\S+\s+\S+)", text))).table(3, "vertex")
    if len(corners) != 3 * text.count(b"outer"):
        raise InputError("is damaged (a facet does not have three vertices); export it again")
    return corners
