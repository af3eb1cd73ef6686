"""The Point Cloud Library's PCD: ascii, binary and binary_compressed, from version .5 on."""

import re
import struct
from pathlib import Path

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.io.files import MAX_POINTS, require_whole, within_limit
from apercu.io.formats import Stored
from apercu.io.formats.columns import cloud_of
from apercu.io.formats.text import plain_text, rows_of, uncommented

_Fields = list[tuple[str, np.dtype, int]]  # name, type and count


def read(file: Path) -> Stored:
    data = file.read_bytes()
    end = re.search(rb"(?i)[\r\n][ \t]*DATA[ \t]+(\w+)[ \t]*(\r\n|\n|\r)", data[: 1 << 20])
    if end is None:
        raise InputError("is cut off or not a PCD file (it has no DATA line); copy or export it again")
    lines = uncommented(plain_text(data[: end.start()])).decode(errors="replace").lower().splitlines()
    header = {words[0]: words[1:] for words in map(str.split, lines) if words}
    names = header.get("fields") or header["columns"]
    sizes, kinds, counts = (header.get(key, [usual] * len(names)) for key, usual in _USUAL.items())
    fields = [
        (name, np.dtype(f"<{_KINDS[kind]}{int(size)}"), int(count))
        for name, size, kind, count in zip(names, sizes, kinds, counts, strict=True)
    ]
    if min(count for _, _, count in fields) < 0:
        raise InputError("is damaged (a field's COUNT is below zero); export it again")
    count = (
        int(header["points"][0]) if "points" in header else int(header["width"][0]) * int(header["height"][0])
    )
    within_limit(count, MAX_POINTS, "points")
    if not count:
        raise InputError("has no points; export it again")
    decode = _DECODERS.get(encoding := end[1].decode().lower())
    if decode is None:
        raise InputError(f"has the unknown encoding {encoding!r}; save it as one of: {', '.join(_DECODERS)}")
    viewpoint = np.array(header["viewpoint"][:3], float) if "viewpoint" in header else np.zeros(3)
    # Writers put zeros here whether or not they know where the sensor stood.
    return Stored(cloud_of(decode(data[end.end() :], fields, count), viewpoint if viewpoint.any() else None))


def _ascii(body: bytes, fields: _Fields, count: int) -> dict[str, Array]:
    rows = rows_of(uncommented(plain_text(body)).replace(b",", b" "))
    require_whole(len(rows), count, "points")
    if len(rows) > count:
        raise InputError(f"has {len(rows):,} points, and its header counts {count:,}; mend the header")
    fields = [field for field in fields if field[0] != "_"]  # padding is not written as text
    if rows.lengths.max() > (needed := sum(width for _, _, width in fields)):
        raise InputError(
            f"has lines of {rows.lengths.max()} numbers, and its header counts {needed}; mend it"
        )
    table, columns, first = rows.table(needed, "point"), {}, 0
    for name, _, width in fields:
        if width:
            columns[name] = _packed(table[:, first]) if name in ("rgb", "rgba") else table[:, first]
        first += width
    return columns


def _packed(values: Array) -> Array:
    """A colour's four bytes are printed as an integer or as a float, whatever TYPE says."""
    if (np.isfinite(values) & (values == np.floor(values)) & (np.abs(values) < 2**32)).all():
        return values.astype(np.int64).astype(np.uint32)
    return values.astype(np.float32)


def _record_bytes(fields: _Fields) -> int:
    return sum(dtype.itemsize * width for _, dtype, width in fields)


def _binary(body: bytes, fields: _Fields, count: int) -> dict[str, Array]:
    size, columns, offset = _record_bytes(fields), {}, 0
    require_whole(len(body) // size, count, "points")
    for name, dtype, width in fields:
        if width:
            columns[name] = np.ndarray(count, dtype, body, offset, (size,))
        offset += dtype.itemsize * width
    return columns


def _compressed(body: bytes, fields: _Fields, count: int) -> dict[str, Array]:
    from apercu.io.formats.lzf import expanded

    packed_size, size = struct.unpack_from("<II", body)
    require_whole(len(body) - 8, packed_size, "bytes of points")
    if size != count * _record_bytes(fields):
        fields = [field for field in fields if field[0] != "_"]
    if size != count * _record_bytes(fields):
        raise InputError("is damaged (its data and its header differ in size); export it again")
    data, columns, offset = expanded(np.frombuffer(body, np.uint8, packed_size, 8), size), {}, 0
    for name, dtype, width in fields:  # stored field after field
        if width:
            columns[name] = np.frombuffer(data, dtype, count * width, offset)[::width]
        offset += dtype.itemsize * width * count
    return columns


_USUAL = {"size": "4", "type": "f", "count": "1"}
_KINDS = {"f": "f", "i": "i", "u": "u"}
_DECODERS = {"ascii": _ascii, "binary": _binary, "binary_compressed": _compressed}
