"""The cylinder that is fitted to points: a rounded box swept along a bent axis, as one row of numbers.

In its own frame a point is (t, u, v): along the axis, then across it. The axis is an arc that curves
towards -u, and evenly spaced knots shift and scale the section along it. With a wall, the sweep is the
middle of a shell, and an open end has no cap.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine

KNOTS = 7
ORIGIN, ALONG, WIDE, THIN = 0, 3, 6, 9  # three numbers each
HALF_WIDTH, HALF_HEIGHT, CORNER = 12, 13, 14  # the section, and the radius of its corners
START, END, CURVATURE = 15, 16, 17
WALL, OPEN = 18, 19  # OPEN has a flag for each end
RESIDUAL, AREA = 21, 22
SHIFT_U, SHIFT_V, SCALE, LENGTH = 23, 23 + KNOTS, 23 + 2 * KNOTS, 23 + 3 * KNOTS
RING = 24  # points around the section


@inline
def component(sweep: Array, direction: int, x: float, y: float, z: float) -> float:
    return sweep[direction] * x + sweep[direction + 1] * y + sweep[direction + 2] * z


@routine
def straighten(sweep: Array, points: Array, normals: Array, rows: Array, local: Array) -> None:
    """Fills `local` with (t, u, v) and the normal of some (3, n) points, as if the axis were straight."""
    for i, row in enumerate(rows):
        x, y, z = points[0, row] - sweep[0], points[1, row] - sweep[1], points[2, row] - sweep[2]
        t, u = component(sweep, ALONG, x, y, z), component(sweep, WIDE, x, y, z)
        local[i, 2] = component(sweep, THIN, x, y, z)
        x, y, z = np.float64(normals[0, row]), np.float64(normals[1, row]), np.float64(normals[2, row])
        nt, nu = component(sweep, ALONG, x, y, z), component(sweep, WIDE, x, y, z)
        if sweep[CURVATURE] > 0:
            radius = 1 / sweep[CURVATURE]
            out = np.sqrt(t * t + (u + radius) ** 2) + 1e-12
            nt, nu = (nt * (u + radius) - nu * t) / out, (nt * t + nu * (u + radius)) / out
            t, u = radius * np.arctan2(t, u + radius), out - radius
        local[i, 0], local[i, 1], local[i, 3], local[i, 4] = t, u, nt, nu
        local[i, 5] = component(sweep, THIN, x, y, z)


@inline
def knot_at(sweep: Array, t: float) -> tuple[int, float]:
    """The knot before `t`, and the share of the way to the next."""
    at = min(max((t - sweep[START]) * (KNOTS - 1) / (sweep[END] - sweep[START]), 0.0), KNOTS - 1.000001)
    return int(at), at - int(at)


@inline
def offset_from(sweep: Array, t: float, u: float, v: float) -> tuple[float, float, float, float, float]:
    """Signed distance from the sweep, its normal there, and how far a unit of scale would move it."""
    k, share = knot_at(sweep, t)
    du, dv = sweep[SHIFT_U + k + 1] - sweep[SHIFT_U + k], sweep[SHIFT_V + k + 1] - sweep[SHIFT_V + k]
    ds, corner = sweep[SCALE + k + 1] - sweep[SCALE + k], sweep[CORNER]
    u, v = u - sweep[SHIFT_U + k] - share * du, v - sweep[SHIFT_V + k] - share * dv
    scale, a, b = sweep[SCALE + k] + share * ds, sweep[HALF_WIDTH] - corner, sweep[HALF_HEIGHT] - corner
    x, y = abs(u) - scale * a, abs(v) - scale * b
    inside, wider = min(max(x, y), 0.0), x > y
    x, y = max(x, 0.0) + 1e-12 * wider, max(y, 0.0) + 1e-12 * (not wider)
    outside = np.sqrt(x * x + y * y)
    x, y = x / outside, y / outside
    support, side = x * a + y * b + corner, outside + inside - scale * corner
    x, y = np.copysign(x, u), np.copysign(y, v)
    slope = min(max(-(x * du + y * dv + support * ds) * (KNOTS - 1) / (sweep[END] - sweep[START]), -3.0), 3.0)
    lean, beyond = 1 / np.sqrt(1 + slope * slope), max(sweep[START] - t, t - sweep[END])
    if beyond > side * lean and not sweep[OPEN + (k >= KNOTS // 2)]:
        return (np.sqrt(beyond * beyond + side * side) if side > 0 else beyond), 1.0, 0.0, 0.0, 0.0
    distance = np.sqrt(beyond * beyond + (side * lean) ** 2) if beyond > 0 else side * lean
    return distance, slope * lean, x * lean, y * lean, support * lean


@kernel
def distances(sweeps: Array, points: Array, normals: Array) -> tuple[Array, Array]:
    """(sweeps, n) signed distances of (3, n) points from the solids, and squared cosines between normals."""
    n = points.shape[1]
    gaps, agreement = np.empty((len(sweeps), n)), np.empty((len(sweeps), n))
    local, rows = np.empty((n, 6)), np.arange(n)
    for s in range(len(sweeps)):
        sweep = sweeps[s]
        straighten(sweep, points, normals, rows, local)
        for i in range(n):
            gap, nt, nu, nv, _ = offset_from(sweep, local[i, 0], local[i, 1], local[i, 2])
            gaps[s, i] = abs(gap) - sweep[WALL] / 2 if sweep[WALL] > 0 else gap
            agreement[s, i] = (nt * local[i, 3] + nu * local[i, 4] + nv * local[i, 5]) ** 2
    return gaps, agreement


def outlines(sweeps: Array) -> Array:
    """(sweeps, RING, 2) sections at unit scale, anticlockwise."""
    quarter = RING // 4
    angles = (np.arange(4)[:, None] + (np.arange(quarter) + 0.25) / (quarter - 0.5)).ravel() * np.pi / 2
    ways, corner = np.c_[np.cos(angles), np.sin(angles)], sweeps[:, None, CORNER, None]
    return (sweeps[:, None, HALF_WIDTH:CORNER] - corner) * np.sign(ways) + corner * ways


def spines(sweeps: Array, stations: int) -> tuple[Array, Array, Array]:
    """At even steps along each sweep: the axis point, the section's (2, 3) frame, and its scale."""
    steps = np.linspace(0, 1, stations)
    blend = np.maximum(1 - np.abs(steps * (KNOTS - 1) - np.arange(KNOTS)[:, None]), 0)
    u, v, scale = np.moveaxis(sweeps[:, SHIFT_U:].reshape(-1, 3, KNOTS) @ blend, 1, 0)[..., None]
    origin, along, wide, thin = np.moveaxis(sweeps[:, :HALF_WIDTH].reshape(-1, 4, 1, 3), 1, 0)
    t = (sweeps[:, START, None] * (1 - steps) + sweeps[:, END, None] * steps)[..., None]
    curvature = np.maximum(sweeps[:, CURVATURE, None, None], 1e-7)
    sin, cos = np.sin(t * curvature), np.cos(t * curvature)
    outward = cos * wide + sin * along
    axis = origin + (sin * along + (cos - 1) * wide) / curvature + u * outward + v * thin
    return axis, np.stack([outward, np.broadcast_to(thin, outward.shape)], axis=2), scale[..., 0]
