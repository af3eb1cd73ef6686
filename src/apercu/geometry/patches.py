"""Nearly flat patches and convex segments of a depth map, on cells of two pixels by two."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.normals import DepthMap, surface_at
from apercu.geometry.triples import Vector, cross, dot, minus
from apercu.geometry.vectors import along, f32, pose_with_axes, store_pose, times, unit, vector_at


class Regions(NamedTuple):
    """Region 0 is the cells that belong to none."""

    at: Array  # int32 region of each cell, in one flat run
    cells: Array  # float32 count of each region
    areas: Array  # float32 square metres, as seen from the camera
    frames: Array  # (n, 4, 4) camera-from-region: at its centroid, with z its normal and x its long axis
    spreads: Array  # (n, 4) float32: standard deviations along x, y and z, and the mean normal's length


@inline
def cells_across(image: DepthMap) -> int:
    return (image.width + 1) >> 1


@inline
def cell_of(image: DepthMap, column: int, row: int) -> int:
    return (row >> 1) * cells_across(image) + (column >> 1)


@kernel
def cell_surfaces(image: DepthMap) -> Array:
    """(cells, 6) float32 points and normals. The border is empty, so every other cell has four neighbours."""
    across, down = cells_across(image), (image.height + 1) >> 1
    surfaces = np.zeros((across * down, 6), np.float32)
    for row in range(1, down - 1):
        for column in range(1, across - 1):
            point, normal = surface_at(image, 2 * column, 2 * row)
            for axis in range(3):
                surfaces[row * across + column, axis] = point[axis]
                surfaces[row * across + column, 3 + axis] = normal[axis]
    return surfaces


@kernel
def _grown_patches(image: DepthMap, surfaces: Array) -> tuple[Array, int]:
    across, size = cells_across(image), len(surfaces)
    at, queue, count = np.zeros(size, np.int32), np.empty(size, np.uint32), 1
    zero, pitch = (f32(0), f32(0), f32(0)), f32(2) / image.intrinsics[0]
    for attempt in range(2 * size):
        # Scattered starts fall inside wide patches first, where the normal is sound.
        start = attempt * 7919 % size if attempt < size // 16 else attempt - size // 16
        if start >= size or at[start] or surfaces[start, 2] == 0:
            continue
        queue[0], at[start], done, queued = start, count, 0, 1
        origin, total, facing = vector_at(surfaces, start, 0), zero, zero
        while done < queued:
            cell = queue[done]
            done += 1
            point = vector_at(surfaces, cell, 0)
            total, facing = (
                along(total, 1, minus(point, origin)),
                along(facing, 1, vector_at(surfaces, cell, 3)),
            )
            normal, middle = unit(facing), along(origin, f32(1) / f32(done), total)
            noise = image.noise * point[2] * point[2]
            for step in (-1, 1, -across, across):
                other = np.uint64(cell + step)
                if (
                    at[other]
                    or surfaces[other, 2] == 0
                    or dot(vector_at(surfaces, other, 3), normal) < f32(0.85)
                ):
                    continue
                near = vector_at(surfaces, other, 0)
                offset = minus(near, middle)
                flat = abs(dot(offset, normal)) < f32(2) * noise + f32(0.02) * np.sqrt(dot(offset, offset))
                if (
                    flat
                    and abs(dot(minus(near, point), normal)) < f32(2.5) * noise + f32(0.2) * pitch * point[2]
                ):
                    queue[queued], at[other] = other, count
                    queued += 1
        count += 1
    return at, count


@inline
def _joined(image: DepthMap, surfaces: Array, cell: int, step: int) -> bool:
    """Whether the surface runs on from a cell to the next, with no jump and no hollow crease."""
    a, b = vector_at(surfaces, cell, 0), vector_at(surfaces, cell + step, 0)
    gap, pitch = minus(b, a), f32(2) * a[2] / image.intrinsics[0]
    n, m = vector_at(surfaces, cell, 3), vector_at(surfaces, cell + step, 3)
    slack = f32(2) * image.noise * a[2] * a[2]
    if abs(gap[2]) > f32(4) * pitch + slack or abs(dot(gap, along(n, 1, m))) > f32(1.2) * pitch + slack:
        return False
    return dot(minus(n, m), unit(gap)) < f32(0.2)


@kernel
def _grown_segments(image: DepthMap, surfaces: Array, usable: Array) -> tuple[Array, int]:
    """Cells at a crease join a segment but do not extend it, so that one weak spot merges nothing."""
    across, size = cells_across(image), len(surfaces)
    links = np.zeros(size, np.uint8)  # bits: joined to the right, left, below, above; then at a crease
    for cell in range(across, size - across):
        for way in range(2):
            step = across if way else 1
            if usable[cell] and usable[cell + step]:
                joined = _joined(image, surfaces, cell, step)
                links[cell] |= 1 << 2 * way if joined else 16
                links[cell + step] |= 2 << 2 * way if joined else 16
    at, queue, count = np.zeros(size, np.int32), np.empty(size, np.uint32), 1
    for start in range(size):
        if at[start] or not 0 < links[start] < 16:
            continue
        queue[0], at[start], done, queued = start, count, 0, 1
        while done < queued:
            cell = queue[done]
            done += 1
            for way, step in enumerate((1, -1, across, -across)):
                if links[cell] >> way & 1 and not at[cell + step]:
                    at[cell + step] = count
                    if links[cell + step] < 16:
                        queue[queued] = cell + step
                        queued += 1
        count += 1
    return at, count


@inline
def _spread(moments: Array, a: Vector, b: Vector) -> float:
    """The covariance of two directions, from the six entries of a covariance matrix."""
    xx, xy, xz, yy, yz, zz = moments[0], moments[1], moments[2], moments[3], moments[4], moments[5]
    rows = (
        xx * b[0] + xy * b[1] + xz * b[2],
        xy * b[0] + yy * b[1] + yz * b[2],
        xz * b[0] + yz * b[1] + zz * b[2],
    )
    return a[0] * rows[0] + a[1] * rows[1] + a[2] * rows[2]


@kernel
def _described(image: DepthMap, surfaces: Array, at: Array, count: int) -> tuple[Array, Array, Array, Array]:
    sums = np.zeros((count, 13))  # products of coordinates; points; normals; cells
    cell = 0
    while cell < len(at):  # a run of one region's cells is summed in registers
        region, first = at[cell], cell
        xx = xy = xz = yy = yz = zz = sx = sy = sz = nx = ny = nz = 0.0
        while cell < len(at) and at[cell] == region:
            point, normal = vector_at(surfaces, np.uint64(cell), 0), vector_at(surfaces, np.uint64(cell), 3)
            a, b, c, cell = 1.0 * point[0], 1.0 * point[1], 1.0 * point[2], cell + 1
            xx, xy, xz, yy, yz, zz = xx + a * a, xy + a * b, xz + a * c, yy + b * b, yz + b * c, zz + c * c
            sx, sy, sz, nx, ny, nz = sx + a, sy + b, sz + c, nx + normal[0], ny + normal[1], nz + normal[2]
        run = xx, xy, xz, yy, yz, zz, sx, sy, sz, nx, ny, nz, 1.0 * (cell - first)
        for k in range(13):
            sums[region, k] += run[k]
    cells, areas = np.zeros(count, np.float32), np.zeros(count, np.float32)
    frames, spreads = np.zeros((count, 4, 4), np.float32), np.zeros((count, 4), np.float32)
    for region in range(1, count):
        own = sums[region]
        cells[region], areas[region] = own[12], own[5] * 4 / (image.intrinsics[0] * image.intrinsics[1])
        if cells[region] < 4:
            continue
        for k in range(12):
            own[k] /= own[12]
        for k, (i, j) in enumerate(((6, 6), (6, 7), (6, 8), (7, 7), (7, 8), (8, 8))):
            own[k] -= own[i] * own[j]
        facing = vector_at(sums, region, 9)
        z = unit(facing)
        x = unit(cross(z, (f32(0), f32(1), f32(0)) if abs(z[1]) < 0.9 else (f32(1), f32(0), f32(0))))
        y = cross(z, x)
        xx, xy, yy = _spread(own, x, x), _spread(own, x, y), _spread(own, y, y)
        if dot(facing, facing) > 0.9 and xx * yy - xy * xy > 100 * _spread(own, z, z) ** 2:
            # A mean of normals is too rough for a wide plane, so tilt it to the points' own slope.
            xz, yz, size = _spread(own, x, z), _spread(own, y, z), xx * yy - xy * xy + 1e-60
            z = unit(along(along(z, (xy * yz - yy * xz) / size, x), (xy * xz - xx * yz) / size, y))
        angle = 0.5 * np.arctan2(2 * xy, xx - yy)
        x = along(times(np.cos(angle), x), np.sin(angle), y)
        x = unit(along(x, -dot(x, z), z))
        y = cross(z, x)
        store_pose(frames, region, pose_with_axes(x, y, vector_at(sums, region, 6)))
        for k, axis in enumerate((x, y, z)):
            spreads[region, k] = np.sqrt(max(_spread(own, axis, axis), 0.0))
        spreads[region, 3] = np.sqrt(dot(facing, facing))
    return cells, areas, frames, spreads


def flat_patches(image: DepthMap, surfaces: Array) -> Regions:
    at, count = _grown_patches(image, surfaces)
    return Regions(at, *_described(image, surfaces, at, count))


def convex_segments(image: DepthMap, surfaces: Array, usable: Array) -> Regions:
    """Among the `usable` cells, which must have depth."""
    at, count = _grown_segments(image, surfaces, usable)
    return Regions(at, *_described(image, surfaces, at, count))


def one_region(image: DepthMap, surfaces: Array) -> Regions:
    """Everything that has depth."""
    at = (surfaces[:, 2] > 0).astype(np.int32)
    return Regions(at, *_described(image, surfaces, at, 2))
