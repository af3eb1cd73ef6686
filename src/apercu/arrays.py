"""The array type, and the check that every caller's array passes through."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from apercu.errors import InputError

Array = NDArray[Any]


def checked(value: Any, name: str, shape: tuple[int | None, ...], dtype: DTypeLike = np.float64) -> Array:
    """`value` as a contiguous array, or an error that gives the expected shape. None is any length."""
    wanted = "(" + ", ".join("n" if size is None else str(size) for size in shape) + ")"
    try:
        array = np.ascontiguousarray(value, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers of shape {wanted}: {error}") from error
    if array.ndim != len(shape) or any(a not in (None, b) for a, b in zip(shape, array.shape, strict=True)):
        raise InputError(f"{name} must have shape {wanted}, not {array.shape}")
    return array


def checked_colors(value: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    """RGB as `uint8`. Floats must lie in 0..1, as Open3D and scikit-image hold them. Alpha is dropped."""
    colors = np.asarray(value)
    if colors.ndim == len(shape) + 1 and colors.shape[-1] == 4:
        colors = colors[..., :3]
    if colors.dtype != np.uint8:
        top = 1 if colors.dtype.kind == "f" else 255
        if colors.dtype.kind not in "fiu" or (colors.size and not 0 <= colors.min() <= colors.max() <= top):
            raise InputError(f"{name} must be RGB, as integers in 0..255 or floats in 0..1")
        colors = np.rint(colors * (255 / top))
    return checked(colors, name, (*shape, 3), np.uint8)
