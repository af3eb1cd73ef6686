"""Ear clipping (Meisters, 1975): a plane polygon as triangles."""

from heapq import heappop, heappush

import numpy as np

from apercu.arrays import Array


def ears(corners: Array) -> Array:
    """(n - 2, 3) indices into the (n, 2) corners of an anticlockwise outline, which may touch itself.

    One that crosses itself runs out of ears, and gets some clockwise triangles.
    """
    outline, count = corners[:, 0] + 1j * corners[:, 1], len(corners)
    before, after = [count - 1, *range(count - 1)], [*range(1, count), 0]
    triangles: list[tuple[int, int, int]] = []
    remaining, untried = set(range(count)), list(range(count))
    while len(remaining) > 2:
        is_forced = not untried
        tip = min(remaining) if is_forced else heappop(untried)
        left, right = before[tip], after[tip]
        if tip in remaining and (is_forced or _is_ear(outline[left], outline[tip], outline[right], outline)):
            triangles.append((left, tip, right))
            after[left], before[right] = right, left
            remaining.remove(tip)
            heappush(untried, left)  # no other corners can have become ears
            heappush(untried, right)
    return np.array(triangles)


def _is_ear(a: complex, b: complex, c: complex, outline: Array) -> bool:
    if ((c - b) * (b - a).conjugate()).imag < 0:
        return False
    for start, end in ((c, a), (a, b), (b, c)):
        outline = outline[((outline - start) * (end - start).conjugate()).imag >= 0]
    return bool(((outline == a) | (outline == b) | (outline == c)).all())
