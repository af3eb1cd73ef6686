"""Neighbours, normals, key points and paths on a small cloud. Clouds here are (3, n) float32 columns."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel, routine
from apercu.geometry.vectors import f32
from apercu.shape.principal_axes import principal_axes

JUMP_COST = 8.0  # of a step through the air, against one along the surface


@kernel
def nearest_neighbours(columns: Array, order: Array, count: int) -> tuple[Array, Array]:
    """Each point's `count` nearest, itself first, and their distances. `order` sorts the points by x.

    Three times as fast as a k-d tree at this size: a guessed radius bounds a run of x, which vectorises.
    """
    n = len(order)
    xs, ys, zs = np.empty(n, f32), np.empty(n, f32), np.empty(n, f32)
    for i in range(n):
        xs[i], ys[i], zs[i] = columns[0, order[i]], columns[1, order[i]], columns[2, order[i]]
    found, gaps = np.empty((n, count), np.int64), np.empty((n, count), f32)
    squares, near, ranked = np.empty(n, f32), np.empty(n + 1, np.int64), np.empty(n, np.int32)
    bits, guess, low, high = squares.view(np.int32), f32(0.02), 0, 0
    for i in range(n):
        bound, inside = f32(guess), 0
        while inside < count:
            reach = np.sqrt(bound)
            while low > 0 and xs[low - 1] >= xs[i] - reach:
                low -= 1
            while xs[low] < xs[i] - reach:
                low += 1
            while high < n and xs[high] <= xs[i] + reach:
                high += 1
            while xs[high - 1] > xs[i] + reach:
                high -= 1
            _squares_from(xs[low:high], ys[low:high], zs[low:high], xs[i], ys[i], zs[i], squares)
            inside = 0
            for j in range(high - low):
                near[np.uint64(inside)] = j
                inside += squares[j] <= bound
            bound = f32(bound * 2.5)
        for j in range(inside):  # floats order as their bits do; the low bits break ties
            ranked[j] = (bits[near[j]] & ~4095) | j
        for j in range(inside):
            rank, key = np.int32(0), ranked[j]
            for other in range(inside):
                rank = np.int32(rank + (ranked[other] < key))
            if rank < count:
                found[order[i], rank], gaps[order[i], rank] = order[low + near[j]], np.sqrt(squares[near[j]])
        guess = f32(0.8 * guess + 0.35 * min(gaps[order[i], count - 1] ** 2, 4 * guess) + 1e-12)
    return found, gaps


@routine
def _squares_from(xs: Array, ys: Array, zs: Array, x: float, y: float, z: float, squares: Array) -> None:
    for j in range(len(xs)):
        a, b, c = xs[j] - x, ys[j] - y, zs[j] - z
        squares[j] = a * a + b * b + c * c


@kernel
def unsigned_normals(columns: Array, neighbours: Array) -> tuple[Array, Array]:
    """(3, n) normals, and the spread of each neighbourhood along its normal."""
    n = len(neighbours)
    normals, rough = np.empty((3, n), f32), np.empty(n, f32)
    mean, spread, axes = np.empty(3), np.empty((3, 3)), np.empty((3, 3))
    for i in range(n):
        principal_axes(columns, neighbours[i], mean, spread, axes)
        normals[0, i], normals[1, i], normals[2, i] = axes[2, 0], axes[2, 1], axes[2, 2]
        rough[i] = np.sqrt(max(spread[2, 2], 0.0))
    return normals, rough


@kernel
def turn_outward(columns: Array, normals: Array, views: Array, reach: float, cell: float) -> Array:
    """Turns each normal to the side that depth maps from `views` see more of; gives (2, n) exposures."""
    n, size = columns.shape[1], int(2 * reach / cell) + 4
    exposure, top, bottom = np.zeros((2, n), f32), np.empty(size * size, f32), np.empty(size * size, f32)
    at, depth, high, low = np.empty(n, np.uint32), np.empty(n, f32), np.empty(n, f32), np.empty(n, f32)
    x, y, z, shift, per_cell = columns[0], columns[1], columns[2], f32(reach + 1.5 * cell), f32(1 / cell)
    for v in range(len(views)):
        a, b, c = views[v, 0, 0], views[v, 0, 1], views[v, 0, 2]
        d, e, f = views[v, 1, 0], views[v, 1, 1], views[v, 1, 2]
        g, h, k = views[v, 2, 0], views[v, 2, 1], views[v, 2, 2]
        for i in range(size * size):
            top[i], bottom[i] = -1e9, 1e9
        for i in range(n):
            row = np.int32((a * x[i] + b * y[i] + c * z[i] + shift) * per_cell)
            at[i] = row * size + np.int32((d * x[i] + e * y[i] + f * z[i] + shift) * per_cell)
            depth[i] = (g * x[i] + h * y[i] + k * z[i]) * per_cell / f32(2)
        for i in range(n):
            top[at[i]], bottom[at[i]] = max(top[at[i]], depth[i]), min(bottom[at[i]], depth[i])
        for i in range(n):
            p, q, r = at[i], np.uint32(at[i] - 1), np.uint32(at[i] + 1)
            s, t = np.uint32(at[i] - size), np.uint32(at[i] + size)
            high[i] = max(top[p], top[q], top[r], top[s], top[t]) - depth[i]
            low[i] = min(bottom[p], bottom[q], bottom[r], bottom[s], bottom[t]) - depth[i]
        for i in range(n):
            facing = (g * normals[0, i] + h * normals[1, i] + k * normals[2, i]) * f32(2 / len(views))
            above, below = (
                abs(facing) / (f32(1) + high[i] * high[i]),
                abs(facing) / (f32(1) + low[i] * low[i]),
            )
            exposure[0, i] += above if facing > 0 else below
            exposure[1, i] += below if facing > 0 else above
    for i in range(n):
        if exposure[1, i] > exposure[0, i]:
            exposure[0, i], exposure[1, i] = exposure[1, i], exposure[0, i]
            normals[0, i], normals[1, i], normals[2, i] = -normals[0, i], -normals[1, i], -normals[2, i]
    return exposure


@kernel
def farthest_points(columns: Array, count: int, first: int) -> tuple[Array, Array]:
    """`count` points, each the farthest from those before it, and which of them is nearest to each point."""
    x, y, z, n = columns[0], columns[1], columns[2], columns.shape[1]
    gap, owner, chosen = np.full(n, 1e9, f32), np.zeros(n, np.int32), np.empty(count, np.int64)
    bits = gap.view(np.int32)
    for k in range(count):
        chosen[k], a, b, c = first, x[first], y[first], z[first]
        for i in range(n):
            square = (x[i] - a) * (x[i] - a) + (y[i] - b) * (y[i] - b) + (z[i] - c) * (z[i] - c)
            owner[i] = np.int32(k) if square < gap[i] else owner[i]
            gap[i] = min(square, gap[i])
        best = np.int32(0)
        for i in range(n):  # the index rides in the low bits, so that the loop vectorises
            best = max(best, np.int32((bits[i] & ~4095) | i))
        first = int(best) & 4095
    return chosen, owner


@kernel
def key_distances(keys: Array, owner: Array, neighbours: Array) -> tuple[Array, Array]:
    """Straight distances between key points, and shortest paths through cells that touch (Floyd)."""
    n = keys.shape[1]
    straight, path, via = np.empty((n, n), f32), np.empty((n, n), f32), np.empty(n, f32)
    for a in range(n):
        _squares_from(keys[0], keys[1], keys[2], keys[0, a], keys[1, a], keys[2, a], via)
        for b in range(n):
            straight[a, b] = np.sqrt(via[b])
            path[a, b] = f32(JUMP_COST) * straight[a, b]
    for i in range(len(owner)):
        for j in range(1, min(7, neighbours.shape[1])):
            a, b = owner[i], owner[neighbours[i, j]]
            path[a, b] = path[b, a] = straight[a, b]
    for k in range(n):
        for b in range(n):
            via[b] = path[k, b]
        for a in range(n):
            first = via[a]
            for b in range(n):
                # `min` would become a masked store, which takes five times as long on AMD's Zen 3.
                path[a, b] = np.fmin(path[a, b], first + via[b])
    return straight, path
