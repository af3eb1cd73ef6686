"""The sweep that best explains some points, and the nats that it takes to describe them with it.

A point costs log(area x residual): first where on the surface it lies, then how far off.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel, routine
from apercu.shape.principal_axes import diagonalise, principal_axes
from apercu.shape.sweep import (
    ALONG,
    AREA,
    CORNER,
    CURVATURE,
    END,
    HALF_HEIGHT,
    HALF_WIDTH,
    KNOTS,
    LENGTH,
    OPEN,
    ORIGIN,
    RESIDUAL,
    SCALE,
    SHIFT_U,
    SHIFT_V,
    START,
    THIN,
    WALL,
    WIDE,
    knot_at,
    offset_from,
    straighten,
)

LEAST_RESIDUAL = 0.03  # in radii of the shape; a closer fit earns nothing more
NORMAL_WEIGHT = 0.5
LEAST_HALF_SIDE = 2e-3
# Which axis is the sweep's own, its wide one and its thin one, in each trial of `fit_sweep`.
_FRAMES = (
    *((0, 1, 2), (0, 1, 2), (0, 2, 1)),  # along the longest principal axis: straight, then bent either way
    *((0, 1, 2), (1, 0, 2), (2, 0, 1)),  # for a broad part, along each one after squaring up
    *((2, 0, 1), (0, 1, 2), (1, 0, 2)),  # for a thick part, along each axis of its normals
)


@routine
def _guess_tube(sweep: Array, local: Array, work: Array) -> None:
    """Starts from a parabola through the points, and a section with their spread about it."""
    count, middle, half = len(local), (sweep[START] + sweep[END]) / 2, (sweep[END] - sweep[START]) / 2
    square = bend = bend_u = bend_v = mean_u = mean_v = 0.0
    for i in range(count):
        square += ((local[i, 0] - middle) / half) ** 2 / count
        mean_u, mean_v = mean_u + local[i, 1] / count, mean_v + local[i, 2] / count
    for i in range(count):
        term = ((local[i, 0] - middle) / half) ** 2 - square
        bend, bend_u, bend_v = bend + term * term, bend_u + term * local[i, 1], bend_v + term * local[i, 2]
    bend_u, bend_v, uu, vv = bend_u / (bend + 0.3), bend_v / (bend + 0.3), 1e-6, 1e-6
    for k in range(KNOTS):
        work[0, k] = work[1, k] = 0.0
    for i in range(count):
        t = (local[i, 0] - middle) / half
        u = local[i, 1] - mean_u - bend_u * (t * t - square)
        v = local[i, 2] - mean_v - bend_v * (t * t - square)
        uu, vv, k = uu + u * u / count, vv + v * v / count, int((t + 1) * (KNOTS - 1) / 2 + 0.5)
        work[0, k] += u * u + v * v
        work[1, k] += 1
    flat = (uu - vv) / (uu + vv)
    sweep[HALF_WIDTH] = np.sqrt(uu) * (1.41 + 0.3 * flat)
    sweep[HALF_HEIGHT] = np.sqrt(vv) * (1.41 - 0.3 * flat)
    sweep[CORNER] = 0.8 * min(sweep[HALF_WIDTH], sweep[HALF_HEIGHT])
    for k in range(KNOTS):
        term = (2 * k / (KNOTS - 1) - 1) ** 2 - square
        sweep[SHIFT_U + k], sweep[SHIFT_V + k] = mean_u + bend_u * term, mean_v + bend_v * term
        sweep[SCALE + k] = np.sqrt((work[0, k] / (uu + vv) + 1) / (work[1, k] + 1))


@routine
def _extent(local: Array, first: int, second: int, cos: float, sin: float) -> tuple[float, float]:
    """The middle and half the width of the points, along a direction in the plane of two columns."""
    low, high = 1e9, -1e9
    for i in range(len(local)):
        along = cos * local[i, first] + sin * local[i, second]
        low, high = min(low, along), max(high, along)
    return (low + high) / 2, (high - low) / 2 + LEAST_HALF_SIDE


@routine
def _guess_slab(sweep: Array, local: Array) -> None:
    """Starts from the rounded box around the points, for a sweep that is mostly its two caps."""
    (u, a), (v, b) = _extent(local, 1, 2, 1.0, 0.0), _extent(local, 1, 2, 0.0, 1.0)
    diagonal = (_extent(local, 1, 2, 1.0, 1.0)[1] + _extent(local, 1, 2, 1.0, -1.0)[1]) / 2
    sweep[HALF_WIDTH], sweep[HALF_HEIGHT] = a, b
    sweep[CORNER] = min(max((a + b - diagonal) / (2 - np.sqrt(2)), 0.0), a, b)
    for k in range(KNOTS):
        sweep[SHIFT_U + k], sweep[SHIFT_V + k], sweep[SCALE + k] = u, v, 1.0


@routine
def _areas(sweep: Array, margin: float) -> tuple[float, float, float]:
    """Of the side, the first cap and the last."""
    a, b, corner, side = sweep[HALF_WIDTH], sweep[HALF_HEIGHT], sweep[CORNER], 0.0
    for k in range(KNOTS - 1):
        run = ((sweep[END] - sweep[START]) / (KNOTS - 1)) ** 2 + a * b * (
            sweep[SCALE + k + 1] - sweep[SCALE + k]
        ) ** 2
        run += (sweep[SHIFT_U + k + 1] - sweep[SHIFT_U + k]) ** 2 * b / (a + b)
        run += (sweep[SHIFT_V + k + 1] - sweep[SHIFT_V + k]) ** 2 * a / (a + b)
        side += np.sqrt(run) * (
            (2 * a + 2 * b - 0.86 * corner) * (sweep[SCALE + k] + sweep[SCALE + k + 1]) + 2 * margin
        )
    cap = 4 * a * b - 0.86 * corner * corner
    return side, cap * sweep[SCALE] ** 2, cap * sweep[SCALE + KNOTS - 1] ** 2


@routine
def _step(sweep: Array, local: Array, work: Array) -> None:
    """One damped Gauss-Newton step with a diagonal Hessian. It also opens an end whose cap is bare."""
    for column in range(LENGTH):
        work[0, column] = work[1, column] = 0.0
    for i in range(len(local)):
        gap, _, x, y, support = offset_from(sweep, local[i, 0], local[i, 1], local[i, 2])
        (k, share), gap = knot_at(sweep, local[i, 0]), gap - np.copysign(sweep[WALL] / 2, gap)
        if support == 0:
            end = int(k >= KNOTS // 2)
            work[0, START + end] += local[i, 0] - sweep[START + end]
            work[1, START + end] += 1
            work[0, OPEN + end] += abs(local[i, 3]) > 0.7
            continue
        scale = sweep[SCALE + k] + share * (sweep[SCALE + k + 1] - sweep[SCALE + k])
        for c, slope in enumerate((abs(x), abs(y), np.sqrt(x * x + y * y) - abs(x) - abs(y))):
            work[0, HALF_WIDTH + c] += scale * slope * gap
            work[1, HALF_WIDTH + c] += (scale * slope) ** 2
        for c, slope in enumerate((x, y, support)):
            at = SHIFT_U + c * KNOTS + k
            work[0, at] += (1 - share) * slope * gap
            work[1, at] += (1 - share) * slope * slope
            work[0, at + 1] += share * slope * gap
            work[1, at + 1] += share * slope * slope
    for column in range(SHIFT_U, LENGTH):
        damping = sweep[HALF_WIDTH] * sweep[HALF_HEIGHT] if column >= SCALE else 1.0
        sweep[column] += 0.7 * work[0, column] / (work[1, column] + damping)
        sweep[column] = max(sweep[column], 0.05) if column >= SCALE else sweep[column]
    for column in range(HALF_WIDTH, END + 1):
        sweep[column] += 0.45 * work[0, column] / (work[1, column] + (0.5 if column < START else 3.0))
    sweep[HALF_WIDTH] = max(sweep[HALF_WIDTH], LEAST_HALF_SIDE)
    sweep[HALF_HEIGHT] = max(sweep[HALF_HEIGHT], LEAST_HALF_SIDE)
    sweep[CORNER] = min(max(sweep[CORNER], 0.0), sweep[HALF_WIDTH], sweep[HALF_HEIGHT])
    side, first, last = _areas(sweep, 0.0)
    for end, cap in enumerate((first, last)):
        expected = len(local) * cap / (side + first + last)
        if expected > 4 and work[0, OPEN + end] < 0.15 * expected:
            sweep[OPEN + end] = 1.0


@routine
def _cost(sweep: Array, local: Array) -> float:
    """Nats a point. Sets the area and residual, and a wall if the points lie on two sides of one."""
    size = square = disagreement = 0.0
    for i in range(len(local)):
        gap, nt, nu, nv, _ = offset_from(sweep, local[i, 0], local[i, 1], local[i, 2])
        size, square = size + abs(gap) / len(local), square + gap * gap / len(local)
        disagreement += 1 - (nt * local[i, 3] + nu * local[i, 4] + nv * local[i, 5]) ** 2
    solid = np.sqrt(square + LEAST_RESIDUAL**2)
    walled = np.sqrt(max(square - size * size, 0.0) + LEAST_RESIDUAL**2)
    side, first, last = _areas(sweep, solid)
    area = side + first * (1 - sweep[OPEN]) + last * (1 - sweep[OPEN + 1])
    hollow = size > LEAST_RESIDUAL and size * size > 0.84 * square  # noise would give 0.64
    sweep[WALL], sweep[RESIDUAL], sweep[AREA] = (2 * size, walled, 2 * area) if hollow else (0.0, solid, area)
    return np.log(sweep[AREA] * sweep[RESIDUAL]) + NORMAL_WEIGHT * disagreement / len(local)


@routine
def _square_up(sweep: Array, local: Array, first: int, second: int) -> None:
    """Turns two of the frame's directions to the smallest rectangle around the points.

    Principal axes are arbitrary in a square, and a table top fitted at an angle shatters.
    """
    best, least, step = 0.0, 1e9, np.pi / 12
    for trial in range(12):
        if trial >= 6 and trial % 2 == 0:
            step /= 2
        angle = (trial - 2) * step if trial < 6 else best + step * (1 - 2 * (trial % 2))
        cos, sin = np.cos(angle), np.sin(angle)
        area = _extent(local, first, second, cos, sin)[1] * _extent(local, first, second, -sin, cos)[1]
        if area < least:
            best, least = angle, area
    cos, sin = np.cos(best), np.sin(best)
    for c in range(3):
        p, q = ALONG + 3 * first + c, ALONG + 3 * second + c
        sweep[p], sweep[q] = cos * sweep[p] + sin * sweep[q], cos * sweep[q] - sin * sweep[p]


@routine
def _bend(sweep: Array, local: Array) -> bool:
    """Lays the axis on the circle through the points' (t, u), if they lie along a clear arc (Kasa's fit)."""
    tt = tu = uu = tr = ur = 0.0
    for i in range(len(local)):
        t, u = local[i, 0], local[i, 1]
        tt, tu, uu = tt + t * t, tu + t * u, uu + u * u
        tr, ur = tr + t * (t * t + u * u) / 2, ur + u * (t * t + u * u) / 2
    det = tt * uu - tu * tu + 1e-18
    t, u = (tr * uu - ur * tu) / det, (ur * tt - tr * tu) / det
    away, spread = np.sqrt(t * t + u * u) + 1e-12, 0.0
    radius = np.sqrt(away * away + (tt + uu) / len(local))
    for i in range(len(local)):
        spread += (np.sqrt((local[i, 0] - t) ** 2 + (local[i, 1] - u) ** 2) - radius) ** 2
    if spread > 0.25 * uu or not 0.15 * radius < away < 0.93 * radius:
        return False  # a blob, a whole ring or nearly straight
    for c in range(3):
        along, wide = sweep[ALONG + c], sweep[WIDE + c]
        sweep[ALONG + c], sweep[WIDE + c] = (t * wide - u * along) / away, -(t * along + u * wide) / away
        sweep[ORIGIN + c] += (radius - away) * sweep[WIDE + c]
    sweep[CURVATURE] = 1 / radius
    return True


@routine
def _normal_axes(normals: Array, rows: Array, spread: Array, axes: Array) -> None:
    """Axes whose last is one that most normals lie along or across: a box's edge, or a can's axis."""
    best, most = (1.0, 0.0, 0.0), -1.0
    for trial in range(min(24, len(rows) - 1)):
        a, b = rows[trial], rows[trial + 1]
        x, y, z = np.float64(normals[0, a]), np.float64(normals[1, a]), np.float64(normals[2, a])
        if trial % 2:
            p, q, r = normals[0, b], normals[1, b], normals[2, b]
            x, y, z = y * r - z * q, z * p - x * r, x * q - y * p
        length, score = np.sqrt(x * x + y * y + z * z) + 1e-9, 0.0
        x, y, z = x / length, y / length, z / length
        for row in rows[:96]:
            score += (2 * (x * normals[0, row] + y * normals[1, row] + z * normals[2, row]) ** 2 - 1) ** 8
        if score > most and length > 0.3:
            best, most = (x, y, z), score
    for p in range(3):
        spread[p, 0] = spread[p, 1] = spread[p, 2] = 0.0
    for row in rows:
        cosine = best[0] * normals[0, row] + best[1] * normals[1, row] + best[2] * normals[2, row]
        vote = (1 - 2 * cosine * cosine) ** 5  # against the normals across it, and for those along it
        for p in range(3):
            for q in range(3):
                spread[p, q] += vote * normals[p, row] * normals[q, row]
    diagonalise(spread, axes)


@kernel
def fit_sweep(points: Array, normals: Array, rows: Array, steps: int) -> tuple[Array, float]:
    """The best sweep for some of the (3, n) points, over the frames worth trying, and its nats a point."""
    sweep, best, least = np.empty(LENGTH), np.empty(LENGTH), np.inf
    local, work = np.empty((len(rows), 6)), np.empty((2, LENGTH))
    mean, spread, axes = np.empty(3), np.empty((3, 3)), np.empty((3, 3))
    principal_axes(points, rows, mean, spread, axes)
    broad, thick = spread[1, 1] > 0.3 * spread[0, 0], spread[2, 2] > 0.2 * spread[0, 0]
    for trial in range(9 if thick else 6 if broad else 3):
        if trial == 6:
            _normal_axes(normals, rows, spread, axes)
        order = _FRAMES[trial]
        for column in range(LENGTH):
            sweep[column] = 0.0
        for c in range(3):
            sweep[ORIGIN + c], sweep[ALONG + c] = mean[c], axes[order[0], c]
            sweep[WIDE + c], sweep[THIN + c] = axes[order[1], c], axes[order[2], c]
        straighten(sweep, points, normals, rows, local)
        if trial in (1, 2) and not _bend(sweep, local):
            continue
        if trial >= 3:
            _square_up(sweep, local, int(trial >= 5), 1 + int(trial >= 5))
        if trial > 0:
            straighten(sweep, points, normals, rows, local)
        middle, half = _extent(local, 0, 1, 1.0, 0.0)
        sweep[START], sweep[END] = middle - half, middle + half
        if trial >= 7 or (trial == 5 and not thick):
            _guess_slab(sweep, local)
        else:
            _guess_tube(sweep, local, work)
        for step in range(steps):
            if step == 3:
                _cost(sweep, local)
            _step(sweep, local, work)
        cost = _cost(sweep, local)
        if cost < least:
            sweep, best, least = best, sweep, cost
    return best, least
