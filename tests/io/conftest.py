import struct

import numpy as np
import pytest

VERTICES = np.array([[0, 0, 0], [2, 0, 0], [2, 1.5, 0], [0, 1.5, 0], [1, 0.75, 3.25]])
POLYGONS = [(0, 1, 4), (0, 3, 2, 1), (1, 2, 4), (2, 3, 4), (3, 0, 4)]
TRIANGLES = [(0, 1, 4), (0, 3, 2), (0, 2, 1), (1, 2, 4), (2, 3, 4), (3, 0, 4)]


def _lines(rows, prefix="", separator=" "):
    return "".join(prefix + separator.join(f"{value:g}" for value in row) + "\n" for row in rows)


def _ply(encoding, faces):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex 5\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    if encoding == "ascii":
        return header + (_lines(VERTICES) + _lines((len(face), *face) for face in faces)).encode()
    order = "<" if "little" in encoding else ">"
    packed = (struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
    return header + VERTICES.astype(f"{order}f4").tobytes() + b"".join(packed)


def _pcd(encoding, body):
    header = "VERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 5\nHEIGHT 1\nPOINTS 5\n"
    return f"{header}DATA {encoding}\n".encode() + body


def _lzf():
    """The three fields end to end. The third starts with 16 zeros: one as it is, and a repeat of 15."""
    raw = VERTICES.T.astype("<f4").tobytes()
    packed = b"\x1f" + raw[:32] + b"\x08" + raw[32:41] + b"\xe0\x06\x00" + b"\x03" + raw[56:]
    return struct.pack("<II", len(packed), len(raw)) + packed


@pytest.fixture(scope="session")
def pyramid():
    """One shape's vertices and triangles, and its bytes in each format, written without apercu."""
    corners = VERTICES[np.array(TRIANGLES)]
    facets = (f"facet normal 0 0 0\nouter loop\n{_lines(c, 'vertex ')}endloop\nendfacet\n" for c in corners)
    files = {
        "text.ply": _ply("ascii", POLYGONS),
        "even.ply": _ply("binary_little_endian", TRIANGLES),
        "mixed.ply": _ply("binary_big_endian", POLYGONS),
        "a.obj": (_lines(VERTICES, "v ") + _lines((np.add(face, 1) for face in POLYGONS), "f ")).encode(),
        "a.off": (
            "OFF\n5 5 0\n" + _lines(VERTICES) + _lines((len(face), *face) for face in POLYGONS)
        ).encode(),
        "text.stl": f"solid a\n{''.join(facets)}endsolid a\n".encode(),
        "binary.stl": b"solid".ljust(80)
        + b"\6\0\0\0"
        + b"".join(struct.pack("<12x9f2x", *c.flat) for c in corners),
        "text.pcd": _pcd("ascii", _lines(VERTICES).encode()),
        "binary.pcd": _pcd("binary", VERTICES.astype("<f4").tobytes()),
        "packed.pcd": _pcd("binary_compressed", _lzf()),
        "a.pts": b"5\n" + _lines(VERTICES).encode(),
        "a.csv": b"x,y,z\n" + _lines(VERTICES, separator=",").encode(),
    }
    return VERTICES, np.array(TRIANGLES), files


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
