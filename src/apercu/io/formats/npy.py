"""NumPy's `.npy`: (n, 3) points or (h, w, 3) organised points, with more columns or named fields."""

from pathlib import Path

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.io.files import MAX_POINTS, within_limit
from apercu.io.formats import Stored
from apercu.io.formats.columns import cloud_of, cloud_of_unnamed

MAX_COLUMNS = 16  # a wider table is an image


def mapped(file: Path) -> Array:
    """The file's array, not yet read. Nothing is unpickled."""
    return np.lib.format.open_memmap(file, "r")


def cloud_of_array(array: Array) -> Cloud:
    if array.dtype.names:
        within_limit(array.size, MAX_POINTS, "points")
        return cloud_of({name.lower(): array[name].ravel() for name in array.dtype.names})
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= MAX_COLUMNS or array.dtype.kind not in "fiu":
        raise InputError(f"points must be numbers of shape (n, 3), not {array.dtype} of shape {array.shape}")
    within_limit(array.size // array.shape[-1], MAX_POINTS, "points")
    return cloud_of_unnamed(np.array(array).reshape(-1, array.shape[-1]))


def read(file: Path) -> Stored:
    return Stored(cloud_of_array(mapped(file)))
