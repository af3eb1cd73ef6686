"""LAS and LAZ, through laspy. The unit is that of the file's coordinate system, if it names one."""

import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from apercu.errors import InputError, MissingExtraError
from apercu.geometry.cloud import Cloud
from apercu.io.files import MAX_POINTS, require_whole, within_limit
from apercu.io.formats import Stored
from apercu.io.formats.columns import rgb
from apercu.io.units import METRES_PER

_EPSG_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft"}
_RECORD_HEADER_BYTES = 54
_HORIZONTAL_UNIT_KEY, _VERTICAL_UNIT_KEY = 3076, 4099  # GeoTIFF's


def read(file: Path) -> Stored:
    try:
        import laspy
    except ImportError as error:
        raise MissingExtraError(f"{file}: reading LAS and LAZ", "las") from error
    _check_counts(file)
    with laspy.open(file) as reader:
        header = reader.header
        within_limit(header.point_count, MAX_POINTS, "points")
        if not header.point_count:
            raise InputError("has no points; export it again")
        if not header.are_points_compressed:
            room = max(file.stat().st_size - header.offset_to_point_data, 0) // header.point_format.size
            require_whole(room, header.point_count, "points")
        elif not laspy.LazBackend.detect_available():
            raise MissingExtraError(f"{file}: reading LAZ", "las")
        has_color = "red" in header.point_format.dimension_names
        points, colors = [], []
        for chunk in reader.chunk_iterator(1_000_000):
            points.append(np.c_[chunk.x, chunk.y, chunk.z])
            if has_color:
                colors.append(np.c_[chunk.red, chunk.green, chunk.blue])
    require_whole(sum(map(len, points)), header.point_count, "points")
    painted = rgb(np.concatenate(colors)) if any(chunk.any() for chunk in colors) else None
    return Stored(Cloud(np.concatenate(points), painted), _units([*header.vlrs, *(header.evlrs or [])]))


def _check_counts(file: Path) -> None:
    """laspy trusts the header's counts of records, and would read billions of empty ones."""
    with file.open("rb") as stream:
        head, size = stream.read(247), file.stat().st_size
    if not head.startswith(b"LASF"):
        raise InputError("is not a LAS file (it does not start with 'LASF'); check its name")
    records = struct.unpack_from("<I", head, 100)[0] + (
        struct.unpack_from("<I", head, 243)[0] if head[25] >= 4 else 0
    )
    require_whole(size // _RECORD_HEADER_BYTES, records, "header records")


def _units(records: list[Any]) -> tuple[float, float, float] | None:
    across = up = None
    for record in records:
        keys = {key.id: key.value_offset for key in getattr(record, "geo_keys", [])}
        across = METRES_PER.get(_EPSG_UNITS.get(keys.get(_HORIZONTAL_UNIT_KEY, 0), ""), across)
        up = METRES_PER.get(_EPSG_UNITS.get(keys.get(_VERTICAL_UNIT_KEY, 0), ""), up)
    for record in records:
        flat, *vertical = re.split(r"VERT_?C(?:R)?S\[", getattr(record, "string", ""), maxsplit=1)
        if re.search(r"(PROJC|GEOCC|LOCAL_C|ENGC)R?S\[", flat):
            across, up = _last_unit(flat) or across, _last_unit("".join(vertical)) or up
    return (across, across, up or across) if across else None


def _last_unit(wkt: str) -> float | None:
    """A coordinate system's own unit comes after those of its parts."""
    units = re.findall(r'UNIT\[\s*"([^"]*)"\s*,\s*([-+.\deE]+)', wkt)
    return float(units[-1][1]) if units and "degree" not in units[-1][0].lower() else None
