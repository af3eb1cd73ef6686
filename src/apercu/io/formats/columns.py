"""A cloud from named columns, under the names that scanners and libraries give them."""

from collections.abc import Mapping

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud

PLACES = (
    "x y z",
    "points_0 points_1 points_2",
    "pos_x pos_y pos_z",
    "position_x position_y position_z",
    "easting northing elevation",
    "easting northing height",
    "east north up",
)
_COLORS = ("red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue", "rf gf bf")
_NORMALS = ("nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz")
USEFUL = frozenset(" ".join(PLACES + _COLORS + _NORMALS).split())


def _triple(columns: Mapping[str, Array], spellings: tuple[str, ...]) -> Array | None:
    for names in map(str.split, spellings):
        if all(name in columns for name in names):
            return np.stack([columns[name] for name in names], axis=1)
    return None


def rgb(values: Array) -> Array | None:
    """8-bit colours from floats in 0..1, or numbers of 8 or 16 bits. None if they are none of these."""
    if values.dtype == np.uint8 or not values.size:
        return values.astype(np.uint8)
    values = np.nan_to_num(values)
    top = values.max()
    if values.min() < 0 or top > 65535:
        return None
    scale = 255 if values.dtype.kind == "f" and top <= 1.001 else 1 if top <= 255 else 255 / 65535
    return np.rint(values * np.float32(scale)).astype(np.uint8)


def _colors(columns: Mapping[str, Array]) -> Array | None:
    if (values := _triple(columns, _COLORS)) is not None:
        return rgb(values)
    packed = columns.get("rgb", columns.get("rgba"))
    if packed is None or packed.itemsize != 4:
        return None
    bits = packed.astype(packed.dtype.newbyteorder("<"))
    return bits.view(np.uint8).reshape(-1, 4)[:, 2::-1]  # PCL packs 0xAARRGGBB


def cloud_of(columns: Mapping[str, Array], viewpoint: Array | None = None) -> Cloud:
    """`columns` has lower-case names."""
    points = _triple(columns, PLACES)
    if points is None:
        raise InputError(f"has no x, y and z among its fields ({' '.join(columns)[:80]!r}); name them so")
    normals = _triple(columns, _NORMALS)
    if normals is not None and not normals.any():
        normals = None
    return Cloud(points, _colors(columns), normals, viewpoint)


def cloud_of_unnamed(table: Array) -> Cloud:
    """The first three columns are x, y and z. Then come normals, if of unit length, or else colours."""
    if table.shape[1] < 3:
        raise InputError(f"has {table.shape[1]} numbers for each point; x, y and z are needed")
    rest = table[:, 3:]
    sample = rest[:: max(1, len(rest) // 1000)].astype(float)
    sample = sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)]
    normals = colors = None
    if len(sample) and rest.shape[1] >= 3:
        for first in sorted({0, rest.shape[1] - 3}):
            triple = sample[:, first : first + 3].clip(-2, 2)
            if np.allclose(np.linalg.norm(triple, axis=1), 1, atol=0.01):
                normals = rest[:, first : first + 3]
                rest, sample = (np.delete(a, range(first, first + 3), axis=1) for a in (rest, sample))
                break
        if rest.shape[1] in (3, 4):  # with a fourth column, which is intensity in front or opacity behind
            opaque = rest.shape[1] == 4 and np.isin(sample[:, 3], (1, 255)).all()
            colors = rgb(rest[:, :3] if opaque else rest[:, -3:])
    return Cloud(table[:, :3], colors, normals)
