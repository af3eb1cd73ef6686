"""A depth image as kernels read it, with its noise and its normals."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Intrinsics
from apercu.geometry.vectors import Vector, f32, i32, lifted, u64, unit, vector_at

_TAPS = np.array([(ring * a, ring * b) for ring in (1, 2) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b])


class DepthMap(NamedTuple):
    """Pixels in one flat run. The border holds no depth, so whatever falls outside may be clamped to it."""

    depth: Array  # float32: 0 where missing, and negated where marked as background
    normals: Array  # (pixels, 3) float32, facing the camera
    width: int
    height: int
    intrinsics: Intrinsics  # float32
    noise: float  # float32 standard deviation of depth at 1 m; it grows with the square of depth


@inline
def pixel_of(image: DepthMap, point: Vector) -> tuple[int, int]:
    """The nearest (column, row)."""
    fx, fy, cx, cy = image.intrinsics
    scale = f32(1) / max(point[2], f32(1e-9))
    column = min(max(fx * point[0] * scale + cx + f32(0.5), f32(0)), f32(image.width - 1))
    row = min(max(fy * point[1] * scale + cy + f32(0.5), f32(0)), f32(image.height - 1))
    return i32(column), i32(row)


@inline
def surface_at(image: DepthMap, column: int, row: int) -> tuple[Vector, Vector]:
    """A pixel's point and normal."""
    pixel = u64(row * image.width + column)
    return lifted(image.intrinsics, column, row, abs(image.depth[pixel])), vector_at(image.normals, pixel, 0)


def depth_noise(depth: Array) -> tuple[float, float]:
    """The noise at 1 m, and the median depth.

    Inverse depth is linear on a plane, so its second difference is noise, even slow noise. Where little is
    flat that is curvature instead, which the third difference leaves out and so bounds.
    """
    measured = np.count_nonzero(depth[::8, ::8]) * 64
    samples = _differences(depth, max(round(np.sqrt(measured) / 55), 2))
    if not samples.shape[1]:
        return 0.0, float(depth.max())
    middle = samples.shape[1] // 2
    second, third, typical = np.partition(samples, middle)[:, middle].tolist()
    return min(second / np.sqrt(6), 1.5 * third / np.sqrt(20)) / 0.6745, typical


@kernel
def _differences(depth: Array, spacing: int) -> Array:
    found, count = np.empty((3, depth.size // spacing**2 + depth.shape[0] + depth.shape[1]), np.float32), 0
    for row in range(0, depth.shape[0] - 3 * spacing, spacing):
        for column in range(0, depth.shape[1], spacing):
            a, b = depth[row, column], depth[row + spacing, column]
            c, d = depth[row + 2 * spacing, column], depth[row + 3 * spacing, column]
            if min(a, b, c, d) > 0:
                found[0, count], found[1, count] = (
                    abs(1 / a - 2 / b + 1 / c),
                    abs(1 / a - 3 / b + 3 / c - 1 / d),
                )
                found[2, count] = b
                count += 1
    return found[:, :count]


def depth_map(
    depth: Array,
    intrinsics: Intrinsics,
    noise: float,
    *,
    stride: int = 1,
    step: int = 1,
    corner: tuple[int, int] = (0, 0),
) -> DepthMap:
    """Every `stride`-th pixel of `depth`, which is the part of a camera's image from `corner` (column, row).

    Normals are fitted to taps `step` pixels apart.
    """
    fx, fy, cx, cy = intrinsics
    scaled = (
        f32(fx / stride),
        f32(fy / stride),
        f32((cx - corner[0]) / stride),
        f32((cy - corner[1]) / stride),
    )
    own = depth[::stride, ::stride].astype(np.float32, order="C")
    normals = _normals(own, scaled, step, f32(noise))
    own[0] = own[-1] = own[:, 0] = own[:, -1] = 0
    return DepthMap(own.ravel(), normals, own.shape[1], own.shape[0], scaled, f32(noise))


@kernel
def _normals(depth: Array, intrinsics: Intrinsics, step: int, noise: float) -> Array:
    """The least-squares depth gradient, without the taps that lie across a jump."""
    (height, width), (fx, fy, cx, cy), margin = depth.shape, intrinsics, 2 * step
    normals, padded = (
        np.empty((height * width, 3), np.float32),
        np.zeros((height + 2 * margin, width + 2 * margin), np.float32),
    )
    for row in range(height):
        source, target = depth[row], padded[row + margin, margin:]
        for column in range(width):
            target[column] = source[column]
    sums = np.empty((5, width), np.float32)
    aa, ab, bb, az, bz = sums[0], sums[1], sums[2], sums[3], sums[4]
    for row in range(height):
        centre, out = depth[row], normals[row * width : (row + 1) * width].reshape(-1)
        for column in range(width):
            aa[column], ab[column], bb[column], az[column], bz[column] = 1e-3, 0, 1e-3, 0, 0
        for n in range(len(_TAPS)):
            across, down = step * _TAPS[n, 0], step * _TAPS[n, 1]
            tap, slope = (
                padded[row + margin + down, margin + across :],
                f32((1 + 3 * np.hypot(across, down)) / fx),
            )
            for column in range(width):
                z = centre[column]
                rise = tap[column] - z
                smooth = abs(rise) < z * min(slope + f32(2) * noise * z, f32(0.5))
                a, b = f32(across) if smooth else f32(0), f32(down) if smooth else f32(0)
                aa[column] += a * a
                ab[column] += a * b
                bb[column] += b * b
                az[column] += a * rise
                bz[column] += b * rise
        for column in range(width):
            # The gradient times the determinant, which the normal's length absorbs.
            across_gain = bb[column] * az[column] - ab[column] * bz[column]
            down_gain = aa[column] * bz[column] - ab[column] * az[column]
            back = centre[column] * (aa[column] * bb[column] - ab[column] * ab[column])
            back += across_gain * (f32(i32(column)) - cx) + down_gain * (f32(row) - cy)
            out[3 * column], out[3 * column + 1], out[3 * column + 2] = unit(
                (across_gain * fx, down_gain * fy, -back)
            )
    return normals
