"""The principal axes of a few points, for kernels that cannot allocate or call LAPACK."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, routine
from apercu.geometry.triples import Vector


@inline
def _turn(a: Array, p: int, q: int, cos: float, sin: float) -> None:
    for k in range(3):
        a[p, k], a[q, k] = cos * a[p, k] - sin * a[q, k], sin * a[p, k] + cos * a[q, k]


@routine
def diagonalise(matrix: Array, vectors: Array) -> None:
    """Jacobi's method on a symmetric 3x3, in place: the diagonal falls, and `vectors` gets its rows."""
    for p in range(3):
        for q in range(3):
            vectors[p, q] = p == q
    small = 1e-4 * (abs(matrix[0, 0]) + abs(matrix[1, 1]) + abs(matrix[2, 2])) + 1e-30
    for _ in range(12):
        p, q, r = 0, 1, 2
        if abs(matrix[0, 2]) > abs(matrix[p, q]):
            p, q, r = 0, 2, 1
        if abs(matrix[1, 2]) > abs(matrix[p, q]):
            p, q, r = 1, 2, 0
        off, half = matrix[p, q], (matrix[q, q] - matrix[p, p]) / 2
        if abs(off) < small:
            break
        tan = off / (half + np.copysign(np.sqrt(half * half + off * off), half))
        cos = 1 / np.sqrt(1 + tan * tan)
        rp, rq = cos * (matrix[r, p] - tan * matrix[r, q]), cos * (tan * matrix[r, p] + matrix[r, q])
        matrix[p, p] -= tan * off
        matrix[q, q] += tan * off
        matrix[p, q] = matrix[q, p] = 0.0
        matrix[r, p] = matrix[p, r] = rp
        matrix[r, q] = matrix[q, r] = rq
        _turn(vectors, p, q, cos, tan * cos)
    for step in range(3):
        p = step % 2
        if matrix[p, p] < matrix[p + 1, p + 1]:
            matrix[p, p], matrix[p + 1, p + 1] = matrix[p + 1, p + 1], matrix[p, p]
            _turn(vectors, p, p + 1, 0.0, 1.0)


@routine
def principal_axes(columns: Array, rows: Array, mean: Array, spread: Array, axes: Array) -> None:
    """Fills in the mean, the variances (on the diagonal of `spread`) and the axes of some of the points."""
    x = y = z = xx = xy = xz = yy = yz = zz = 0.0
    for i in rows:
        a, b, c = np.float64(columns[0, i]), np.float64(columns[1, i]), np.float64(columns[2, i])
        x, y, z = x + a, y + b, z + c
        xx, xy, xz, yy, yz, zz = xx + a * a, xy + a * b, xz + a * c, yy + b * b, yz + b * c, zz + c * c
    diagonalise_sums(float(len(rows)), (x, y, z), (xx, xy, xz, yy, yz, zz), mean, spread, axes)


@routine
def diagonalise_sums(
    count: float, sums: Vector, products: tuple[float, ...], mean: Array, spread: Array, axes: Array
) -> None:
    """`principal_axes`, from the sums of some points' coordinates and of their products."""
    x, y, z = sums[0] / count, sums[1] / count, sums[2] / count
    xx, xy, xz, yy, yz, zz = products
    mean[0], mean[1], mean[2] = x, y, z
    spread[0, 0], spread[1, 1], spread[2, 2] = xx / count - x * x, yy / count - y * y, zz / count - z * z
    spread[0, 1] = spread[1, 0] = xy / count - x * y
    spread[0, 2] = spread[2, 0] = xz / count - x * z
    spread[1, 2] = spread[2, 1] = yz / count - y * z
    diagonalise(spread, axes)
