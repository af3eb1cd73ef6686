"""Pose from lines and points, by robust Gauss-Newton steps (after Lowe, 1991, and Kumar, 1989).

A tie is a row (X, Y, Z, nx, ny, c, weight): the model's point should project onto the line nx u + ny v = c.
A point that is matched to a point gives two. `zoom` multiplies the camera's focal length.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.triples import Vector

FOCAL_DOUBT = 0.05  # the standard deviation of an estimated focal length, as a share of it
_STRIDE = 0.3  # radians, and shares of the distance, that one step takes lightly


@inline
def turned(pose: Array, x: float, y: float, z: float) -> Vector:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inline
def placed(pose: Array, x: float, y: float, z: float) -> Vector:
    x, y, z = turned(pose, x, y, z)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@inline
def pixel(lens: Intrinsics, point: Vector) -> tuple[float, float]:
    return lens[0] * point[0] / point[2] + lens[2], lens[1] * point[1] / point[2] + lens[3]


@inline
def tie(ties: Array, row: int, point: Array, nx: float, ny: float, c: float, weight: float) -> None:
    ties[row, 0], ties[row, 1], ties[row, 2] = point[0], point[1], point[2]
    ties[row, 3], ties[row, 4], ties[row, 5], ties[row, 6] = nx, ny, c, weight


@routine
def _gather(pose: Array, lens: Intrinsics, ties: Array, reach: float, sums: Array) -> None:
    """Fills the lower triangle of J'WJ, with the residual as an eighth column of J. Weights are Tukey's."""
    for i in range(8):
        for j in range(8):
            sums[i, j] = 0
    for n in range(len(ties)):
        x, y, z = turned(pose, ties[n, 0], ties[n, 1], ties[n, 2])
        depth = z + pose[2, 3]
        gx, gy = ties[n, 3] * lens[0] / depth, ties[n, 4] * lens[1] / depth
        offset = gx * (x + pose[0, 3]) + gy * (y + pose[1, 3])
        residual = ties[n, 5] - offset - ties[n, 3] * lens[2] - ties[n, 4] * lens[3]
        if not (depth > 0 and abs(residual) < reach):
            continue
        gz, weight = -offset / depth, ties[n, 6] * (1 - (residual / reach) ** 2) ** 2
        row = (
            y * gz - z * gy,
            z * gx - x * gz,
            x * gy - y * gx,
            gx,
            gy,
            gz,
            offset + gz * pose[2, 3],
            residual,
        )
        for i in range(8):
            for j in range(i + 1):
                sums[i, j] += weight * row[i] * row[j]


@routine
def step(
    pose: Array, zoom: float, lens: Intrinsics, ties: Array, reach: float, free: bool, sums: Array
) -> float:
    """Moves `pose` in place, and returns the zoom, which changes only if `free`. `sums` is (8, 8) scratch.

    The unknowns are a turn about the model's centre, a shift, and a zoom that draws back to keep the size.
    """
    _gather(pose, (lens[0] * zoom, lens[1] * zoom, lens[2], lens[3]), ties, reach, sums)
    squared_distance = pose[0, 3] ** 2 + pose[1, 3] ** 2 + pose[2, 3] ** 2
    for i in range(6):
        sums[i, i] += (reach / _STRIDE) ** 2 / (1.0 if i < 3 else squared_distance)
    prior = (reach / FOCAL_DOUBT) ** 2
    sums[6, 6] += prior
    sums[7, 6] -= prior * np.log(zoom)
    size = 7 if free else 6
    for j in range(size):  # Cholesky's factor, which carries the right-hand side along in row 7
        for i in range(j, 8):
            for k in range(j):
                sums[i, j] -= sums[i, k] * sums[j, k]
            sums[i, j] = np.sqrt(max(sums[j, j], 1e-12)) if i == j else sums[i, j] / sums[j, j]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            sums[7, i] -= sums[k, i] * sums[7, k]
        sums[7, i] /= sums[i, i]
    a, b, c = sums[7, 0] / 2, sums[7, 1] / 2, sums[7, 2] / 2
    for column in range(3):  # Cayley's rotation
        x, y, z = pose[0, column], pose[1, column], pose[2, column]
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        gain = 2 / (1 + a * a + b * b + c * c)
        pose[0, column] += gain * (u + b * w - c * v)
        pose[1, column] += gain * (v + c * u - a * w)
        pose[2, column] += gain * (w + a * v - b * u)
    growth = np.exp(min(max(sums[7, 6], -0.1), 0.1)) if free else 1.0
    pose[0, 3] += sums[7, 3]
    pose[1, 3] += sums[7, 4]
    pose[2, 3] = pose[2, 3] * growth + sums[7, 5]
    return zoom * growth


@kernel
def _steps(
    pose: Array, zoom: float, lens: Intrinsics, ties: Array, reaches: Array, free: bool
) -> tuple[float, Array]:
    sums = np.empty((8, 8))
    for reach in reaches:
        zoom = step(pose, zoom, lens, ties, reach, free, sums)
    _gather(pose, (lens[0] * zoom, lens[1] * zoom, lens[2], lens[3]), ties, reaches[-1], sums)
    return zoom, sums


def adjusted(
    camera: Camera, pose: Array, zoom: float, ties: Array, reaches_px: tuple[float, ...]
) -> tuple[Array, float, Array]:
    """A step for each reach, past which ties are ignored. Also gives the 7x7 information, for unit noise."""
    pose, reaches = np.array(pose, order="C"), np.array(reaches_px, float)
    zoom, sums = _steps(pose, zoom, camera.intrinsics, ties, reaches, camera.focal_is_estimate)
    lower = sums[:7, :7]
    return pose, zoom, lower + np.tril(lower, -1).T


def point_ties(points: Array, pixels: Array, weights: Array | float = 1.0) -> Array:
    ties = np.empty((len(points), 2, 7))
    ties[..., :3], ties[..., 3:5], ties[..., 5] = points[:, None], np.eye(2), pixels
    ties[..., 6] = np.reshape(weights, (-1, 1))
    return ties.reshape(-1, 7)


def residuals(camera: Camera, pose: Array, ties: Array) -> Array:
    pixels = camera.project(ties[:, :3] @ pose[:3, :3].T + pose[:3, 3])
    return ties[:, 5] - (ties[:, 3:5] * pixels).sum(1)
