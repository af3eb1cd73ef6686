"""Measures of the surface around each key point that no rotation or mirror changes."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel, routine
from apercu.geometry.vectors import f32
from apercu.shape.principal_axes import diagonalise_sums

RINGS = (0.15, 0.3, 0.55, 0.95, 1.6)  # in root-mean-square radii of the shape
SAMPLES = (2048, 2048, 1024, 512, 256, 256)  # wide rings are full enough to be thinned
ANGLE_BINS = 5
BALL_MEASURES = 8


@routine
def _ball(offsets: Array, radius: float, count: int, mean: Array, spread: Array, axes: Array) -> float:
    """The principal axes of those of the first `count` offsets that lie within `radius`; how many do."""
    n = x = y = z = xx = xy = xz = yy = yz = zz = f32(0)
    for j in range(count):
        inside = f32(offsets[3, j] <= radius)
        a, b, c = inside * offsets[0, j], inside * offsets[1, j], inside * offsets[2, j]
        n, x, y, z = n + inside, x + a, y + b, z + c
        xx, xy, xz, yy, yz, zz = xx + a * a, xy + a * b, xz + a * c, yy + b * b, yz + b * c, zz + c * c
    f64 = np.float64
    sums, products = (f64(x), f64(y), f64(z)), (f64(xx), f64(xy), f64(xz), f64(yy), f64(yz), f64(zz))
    diagonalise_sums(n + 1e-6, sums, products, mean, spread, axes)
    return float(n)


@kernel
def local_measures(
    points: Array, normals: Array, chosen: Array, spacing: float
) -> tuple[Array, Array, Array]:
    """For each key: three angle histograms a ring, the shape of each ball, and its two touching spheres.

    The spheres are the largest that touch the key from inside and outside, and hold no point.
    """
    n, rings = points.shape[1], len(RINGS)
    angles = np.zeros((len(chosen), (rings + 1) * 3 * ANGLE_BINS), f32)
    balls, spheres = np.empty((len(chosen), rings, BALL_MEASURES), f32), np.empty((len(chosen), 2), f32)
    offsets, codes, picked = np.empty((4, n), f32), np.empty(n, np.int32), np.empty(n + 1, np.int32)
    mean, spread, axes, slack = np.empty(3), np.empty((3, 3)), np.empty((3, 3)), f32(spacing**2)
    for k, key in enumerate(chosen):
        px, py, pz = points[0, key], points[1, key], points[2, key]
        nx, ny, nz = normals[0, key], normals[1, key], normals[2, key]
        for j in range(n):
            x, y, z = points[0, j] - px, points[1, j] - py, points[2, j] - pz
            offsets[0, j], offsets[1, j], offsets[2, j] = x, y, z
            offsets[3, j] = np.sqrt(x * x + y * y + z * z) + f32(1e-6)
        inner = outer = np.int32(512)
        for j in range(n):
            x, y, z, r = offsets[0, j], offsets[1, j], offsets[2, j], offsets[3, j]
            a, b, c, height = normals[0, j], normals[1, j], normals[2, j], x * nx + y * ny + z * nz
            curvature = np.int32(f32(2048) * height / (r * r + slack))  # in whole numbers, which vectorise
            inner, outer = max(inner, np.int32(-curvature)), max(outer, curvature)
            ring, wanted = np.int32(0), np.int32(SAMPLES[0])
            for edge in range(rings):
                ring = np.int32(ring + (r > f32(RINGS[edge])))
                wanted = np.int32(SAMPLES[edge + 1]) if r > f32(RINGS[edge]) else wanted
            first = np.int32(f32(2.5) + f32(2.49) * height / r)
            second = np.int32(f32(7.5) + f32(2.49) * (x * a + y * b + z * c) / r)
            third = np.int32(f32(12.5) + f32(2.49) * (nx * a + ny * b + nz * c))
            code = np.int32(ring * (3 * ANGLE_BINS * 0x10101) + first + (second << 8) + (third << 16))
            codes[j] = code if j < wanted else np.int32(0)
        spheres[k, 0], spheres[k, 1] = 1024 / inner, 1024 / outer
        count = 0
        for j in range(n):
            picked[np.uint64(count)] = codes[j]
            count += codes[j] != 0
        for j in range(count):
            angles[k, picked[j] & 255] += f32(1)
            angles[k, (picked[j] >> 8) & 255] += f32(1)
            angles[k, (picked[j] >> 16) & 255] += f32(1)
        for start in range(0, angles.shape[1], ANGLE_BINS):
            total = f32(2)
            for column in range(start, start + ANGLE_BINS):
                total += angles[k, column]
            for column in range(start, start + ANGLE_BINS):
                angles[k, column] = np.sqrt(angles[k, column] / total) / f32(2)
        for ball in range(rings):
            used = min(n, 2 * SAMPLES[ball])
            inside = _ball(offsets, f32(RINGS[ball]), used, mean, spread, axes)
            for a in range(3):
                offset = mean[0] * axes[a, 0] + mean[1] * axes[a, 1] + mean[2] * axes[a, 2]
                balls[k, ball, a] = 2 * np.sqrt(max(spread[a, a], 0.0)) / RINGS[ball]
                balls[k, ball, 3 + a] = 2 * abs(offset) / RINGS[ball]
            balls[k, ball, 6] = 0.3 * np.log((inside + 1) / used)
            balls[k, ball, 7] = (mean[0] * nx + mean[1] * ny + mean[2] * nz) / RINGS[ball]
    return angles, balls, spheres


@kernel
def pair_histograms(
    keys: Array, normals: Array, weight: Array, straight: Array, path: Array, unit: float
) -> tuple[Array, Array, Array]:
    """Over pairs of keys: distance by three unsigned angles, path by detour, and each key's path lengths."""
    n = len(weight)
    oriented, detour, reach = np.zeros(10 * 27, f32), np.zeros(12 * 5, f32), np.zeros((n, 10), f32)
    cells, per_unit = np.empty((3, n), np.uint32), f32(1 / unit)
    for a in range(n):
        nx, ny, nz = normals[0, a], normals[1, a], normals[2, a]
        px, py, pz = keys[0, a], keys[1, a], keys[2, a]
        for b in range(n):
            x, y, z, r = keys[0, b] - px, keys[1, b] - py, keys[2, b] - pz, straight[a, b] + f32(1e-6)
            ours = np.int32(f32(2.99) * abs(x * nx + y * ny + z * nz) / r)
            theirs = np.int32(f32(2.99) * abs(x * normals[0, b] + y * normals[1, b] + z * normals[2, b]) / r)
            cosine = nx * normals[0, b] + ny * normals[1, b] + nz * normals[2, b]
            angles = 9 * min(ours, theirs) + 3 * max(ours, theirs) + np.int32(f32(2.99) * cosine * cosine)
            cells[0, b] = 27 * np.int32(min(r * f32(3.3), f32(9))) + angles
            direct = np.int32(min(max((r / (path[a, b] + f32(1e-6)) - f32(0.4)) * f32(9), f32(0)), f32(4)))
            cells[1, b] = 5 * np.int32(min(path[a, b] * per_unit * f32(5), f32(11))) + direct
            cells[2, b] = np.int32(min(path[a, b] * per_unit * f32(4), f32(9)))
        for b in range(n):
            reach[a, cells[2, b]] += weight[b]
        for b in range(a):
            oriented[cells[0, b]] += f32(2) * weight[a] * weight[b]
            detour[cells[1, b]] += f32(2) * weight[a] * weight[b]
    return oriented, detour, reach
