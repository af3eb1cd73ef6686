"""Arithmetic on arrays of points and directions."""

import numpy as np

from apercu.arrays import Array


def unit(vectors: Array) -> Array:
    """Along the last axis. In double precision, a zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)


def squared_gaps(a: Array, b: Array) -> Array:
    """(n, m) between the rows of two arrays. One product gives |a|^2 + |b|^2 - 2ab, with no temporaries."""
    left = np.column_stack([-2 * a, (a * a).sum(axis=1), np.ones(len(a), a.dtype)])
    gaps = left @ np.column_stack([b, np.ones(len(b), b.dtype), (b * b).sum(axis=1)]).T
    return np.abs(gaps, out=gaps)  # rounding may leave a zero just below zero


def similarity(source: Array, target: Array, *, mirror: bool = False) -> tuple[Array, Array]:
    """The turn and scale, then the shift, that best lay (..., n, 3) points on others (Umeyama, 1991)."""
    from_middle, to_middle = source.mean(axis=-2, keepdims=True), target.mean(axis=-2, keepdims=True)
    source, target = source - from_middle, target - to_middle
    left, _, right = np.linalg.svd(np.swapaxes(target, -1, -2) @ source)
    if not mirror:
        left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    scale = np.sqrt(
        (target**2).sum(axis=(-1, -2), keepdims=True) / (source**2).sum(axis=(-1, -2), keepdims=True)
    )
    linear = scale * (left @ right)
    return linear, (to_middle - from_middle @ np.swapaxes(linear, -1, -2))[..., 0, :]


def most_different(places: Array, count: int, given: Array | None = None) -> list[int]:
    """Each in turn is the farthest from those before it, and from those `given`."""
    chosen: list[int] = []
    gaps = np.full(len(places), np.inf)
    for place in () if given is None else given:
        gaps = np.minimum(gaps, np.linalg.norm(places - place, axis=1))
    while len(chosen) < count and gaps.max(initial=0) > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return sorted(chosen)
