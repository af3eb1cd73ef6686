"""Stanford PLY, as text or binary."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.io.files import MAX_POINTS, require_whole, within_limit
from apercu.io.formats import Stored
from apercu.io.formats.columns import cloud_of
from apercu.io.formats.corners import textured
from apercu.io.formats.polygons import Polygons
from apercu.io.formats.text import Rows, plain_text, rows_of, runs, uncommented, whole_numbers
from apercu.io.images import read_texture, texture_file

_TYPES = {
    "bool": "uint8",
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}
_BYTE_ORDERS: dict[str, Literal["<", ">"]] = {
    "ascii": "<",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}


@dataclass
class _Property:
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None  # for a list


@dataclass
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)
    scalars: dict[str, Array] = field(default_factory=dict)
    lists: dict[str, Rows] = field(default_factory=dict)


def read(file: Path) -> Stored:
    data = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if data[:64].lstrip()[:3].lower() != b"ply":
        raise InputError("is not a PLY file (it does not start with 'ply'); check its name")
    end = re.search(rb"(?i)[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)", data[: 1 << 20])
    if end is None:
        raise InputError("is cut off (its header has no end); copy or export it again")
    header = data[: end.start()].decode(errors="replace")
    encoding, elements = _header(header)
    if encoding == "ascii":
        _fill_from_text(elements, rows_of(uncommented(plain_text(data[end.end() :]))))
    else:
        offset = end.end()
        for element in elements:
            offset = _fill_from_binary(element, data, offset)
    del data
    named = {element.name: element for element in elements if element.count}
    if "vertex" not in named:
        raise InputError("has no vertices; export it again")
    cloud = cloud_of(named["vertex"].scalars)
    if not named.keys() & {"face", "tristrips", "edge"}:
        return Stored(cloud)
    polygons = _polygons(named)
    triangles = polygons.triangles(cloud.points)
    mesh = Mesh(cloud.points, polygons.corners[triangles], _edges(named), cloud.colors)
    textures = re.findall(r"(?im)^\s*comment\s+TextureFile\s+(.+)", header)
    if len(textures) == 1 and (image := texture_file(file, textures[0])):
        mesh = _with_texture(mesh, named, triangles, image)
    return Stored(mesh)


def _header(header: str) -> tuple[str, list[_Element]]:
    def dtype(name: str) -> np.dtype:
        name = _TYPES.get(name, name)
        if not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", name):
            raise InputError(f"has a property of the unknown type {name!r}; export it again")
        return np.dtype(name).newbyteorder(_BYTE_ORDERS[encoding])

    encoding, elements = "", []
    for line in header.lower().splitlines():
        match line.split():
            case ["format", encoding, *_]:
                if encoding not in _BYTE_ORDERS:
                    raise InputError(f"has the unknown format {encoding[:40]!r}; export it again")
            case ["element", *_] if not encoding:
                raise InputError("has no 'format' line in its header; export it again")
            case ["element", name, count] if count.isdecimal():
                within_limit(int(count), MAX_POINTS, f"{name} records")
                elements.append(_Element(name, int(count)))
            case ["property", "list", length_type, item_type, name]:
                elements[-1].properties.append(_Property(name, dtype(item_type), dtype(length_type)))
            case ["property", item_type, name, *_]:
                elements[-1].properties.append(_Property(name, dtype(item_type), None))
            case ["element" | "property", *_]:
                raise InputError(f"has the broken header line {line[:40]!r}; export it again")
    return encoding, [element for element in elements if element.count and element.properties]


def _fill_from_text(elements: list[_Element], rows: Rows) -> None:
    first = 0
    for element in elements:
        own = rows.between(first, first + element.count)
        first += element.count
        require_whole(len(own), element.count, f"{element.name} records")
        cursor, ends = own.starts.copy(), own.starts + own.lengths
        for item in element.properties:
            require_whole(int((cursor < ends).sum()), element.count, f"{element.name} records in full")
            values = own.values[cursor]
            cursor += 1
            if item.length_dtype is None:
                is_whole = item.dtype.kind != "f"
                element.scalars[item.name] = whole_numbers(values, "integers") if is_whole else values
                continue
            lengths = whole_numbers(values, "list lengths")
            fits = (lengths >= 0) & (cursor + lengths <= ends)
            require_whole(int(fits.sum()), element.count, f"{element.name} records in full")
            element.lists[item.name] = Rows(own.values[runs(cursor, lengths)], lengths)
            cursor += lengths
    if len(rows) > first:
        raise InputError(f"has {len(rows):,} lines of data, and its header counts {first:,}; mend the header")


def _record_size(element: _Element, data: bytes, start: int) -> tuple[int, list[int]]:
    """The bytes in the record at `start`, and the length of each of its lists."""
    size, lengths = 0, []
    for item in element.properties:
        if item.length_dtype is None:
            size += item.dtype.itemsize
            continue
        order: Literal["big", "little"] = "big" if item.length_dtype.str[0] == ">" else "little"
        field_end = start + size + item.length_dtype.itemsize
        lengths.append(int.from_bytes(data[start + size : field_end], order))
        size += item.length_dtype.itemsize + lengths[-1] * item.dtype.itemsize
    return size, lengths


def _fill_from_binary(element: _Element, data: bytes, offset: int) -> int:
    """Returns where the element ends."""
    size, lengths = _record_size(element, data, offset)
    if offset + size * element.count <= len(data) and _fill_from_even(element, data, offset, size, lengths):
        return offset + size * element.count
    if not lengths:
        require_whole((len(data) - offset) // size, element.count, f"{element.name} records")
    starts = []
    for done in range(element.count):
        starts.append(offset)
        offset += _record_size(element, data, offset)[0]
        if offset > len(data):
            require_whole(done, element.count, f"{element.name} records")

    def at(places: Array, dtype: np.dtype) -> Array:
        return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))[places]

    cursor = np.array(starts)
    for item in element.properties:
        if item.length_dtype is None:
            element.scalars[item.name] = at(cursor, item.dtype)
            cursor += item.dtype.itemsize
            continue
        counts = at(cursor, item.length_dtype).astype(np.int64)
        cursor += item.length_dtype.itemsize
        places = np.repeat(cursor, counts) + runs(0 * counts, counts) * item.dtype.itemsize
        element.lists[item.name] = Rows(at(places, item.dtype), counts)
        cursor += counts * item.dtype.itemsize
    return offset


def _fill_from_even(element: _Element, data: bytes, offset: int, size: int, lengths: list[int]) -> bool:
    """The usual case, in which every record is laid out like the first. Returns whether that held."""
    remaining = iter(lengths)
    for item in element.properties:
        head = np.ndarray(element.count, item.length_dtype or item.dtype, data, offset, (size,))
        offset += head.itemsize
        if item.length_dtype is None:
            element.scalars[item.name] = head
            continue
        length = next(remaining)
        if (head != length).any():
            return False
        items = np.ndarray((element.count, length), item.dtype, data, offset, (size, item.dtype.itemsize))
        element.lists[item.name] = Rows(items.ravel(), np.full(element.count, length))
        offset += length * item.dtype.itemsize
    return True


def _indices(element: _Element) -> Rows:
    rows = element.lists.get("vertex_indices") or element.lists.get("vertex_index")
    if rows is None and len(element.lists) == 1:
        (rows,) = element.lists.values()
    if rows is None:
        raise InputError(f"has no list 'vertex_indices' in its {element.name} records; export it again")
    return Rows(whole_numbers(rows.values, "vertex indices"), rows.lengths)


def _polygons(named: dict[str, _Element]) -> Polygons:
    if "face" in named:
        rows = _indices(named["face"])
        return Polygons(rows.values, rows.lengths)
    if "tristrips" not in named:
        return Polygons(np.empty(0, int), np.empty(0, int))
    rows = _indices(named["tristrips"])
    strip = np.insert(rows.values, rows.starts, -1)  # -1 starts a strip
    place = np.arange(len(strip))
    odd = ((place - np.maximum.accumulate(np.where(strip < 0, place, 0))) % 2 == 0)[:-2]
    faces = np.c_[strip[:-2], strip[1:-1], strip[2:]]
    faces[odd] = faces[odd, ::-1]
    faces = faces[(faces >= 0).all(axis=1)]
    return Polygons(faces.ravel(), np.full(len(faces), 3))


def _edges(named: dict[str, _Element]) -> Array:
    ends = named["edge"].scalars if "edge" in named else {}
    return np.c_[ends["vertex1"], ends["vertex2"]] if "vertex1" in ends else np.empty((0, 2), int)


def _with_texture(mesh: Mesh, named: dict[str, _Element], triangles: Array, image: Path) -> Mesh:
    columns = named["vertex"].scalars
    for u, v in (("texture_u", "texture_v"), ("s", "t"), ("u", "v")):
        if u in columns and v in columns:
            return replace(mesh, uv=np.nan_to_num(np.c_[columns[u], columns[v]]), texture=read_texture(image))
    if "face" in named and (uv := named["face"].lists.get("texcoord")):
        has_uv = uv.lengths == 2 * _indices(named["face"]).lengths
        if has_uv.all():
            return textured(mesh, uv.values.reshape(-1, 2)[triangles], read_texture(image))
    return mesh
