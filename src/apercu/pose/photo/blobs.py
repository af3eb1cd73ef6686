"""Blobs and their descriptors, after Lowe (2004) and Arandjelovic and Zisserman (2012).

Unlike OpenCV's SIFT, this does not double the photo first, and samples each blob on one fixed grid.
"""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine

FINEST_SIGMA, STEPS = 1.2, 3  # pixels, and scales in an octave
FAINTEST = 0.6  # greys of difference between two blurs
ELONGATION = 10.0  # the greatest ratio of a blob's curvatures
_GRID, _TURNS = 16, 36


def find_blobs(grey: Array, count: int, mask: Array | None = None) -> tuple[Array, Array]:
    """For the `count` strongest, rows of (x, y, sigma, angle) and 128 bytes. One may have two angles."""
    octaves = _octaves(grey)
    found = [_extrema(np.diff(blurs, axis=0)) for blurs in octaves]
    if mask is not None:
        places = [np.rint(rows[:, :2] * 2**n).astype(int).T for n, rows in enumerate(found)]
        found = [rows[mask[y, x] > 0] for rows, (x, y) in zip(found, places, strict=True)]
    strengths = np.sort(np.concatenate([[], *(rows[:, 3] for rows in found)]))
    least = strengths[-count] if len(strengths) > count else 0.0
    tables, descriptors = [np.empty((0, 4))], [np.empty((0, 128), np.uint8)]
    for octave, (blurs, rows) in enumerate(zip(octaves, found, strict=True)):
        table, described = _describe(blurs, rows[rows[:, 3] >= least])
        tables.append(table * (2**octave, 2**octave, 2**octave, 1))
        descriptors.append(described)
    return np.concatenate(tables), np.concatenate(descriptors)


def _octaves(grey: Array) -> list[Array]:
    sigmas = FINEST_SIGMA * 2 ** (np.arange(STEPS + 3) / STEPS)
    image, octaves = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), np.sqrt(FINEST_SIGMA**2 - 0.25)), []
    while min(image.shape) >= 16:
        blurs = np.empty((len(sigmas), *image.shape), np.float32)
        blurs[0] = image
        for step, sigma in enumerate(np.sqrt(np.diff(sigmas**2))):
            side = 2 * round(3 * sigma) + 1
            cv2.GaussianBlur(blurs[step], (side, side), sigma, dst=blurs[step + 1])
        octaves.append(blurs)
        image = blurs[STEPS, ::2, ::2]
    return octaves


@inline
def _is_peak(changes: Array, step: int, row: int, column: int) -> bool:
    value = changes[step, row, column]
    for n in range(27):
        if changes[step + n // 9 - 1, row + n // 3 % 3 - 1, column + n % 3 - 1] * value > value * value:
            return False
    return True


@kernel
def _extrema(changes: Array) -> Array:
    """Rows of (x, y, step, strength), from the differences of neighbouring blurs."""
    _, height, width = changes.shape
    found, likely, count = np.empty((height * width // 16, 4)), np.zeros(width, np.bool_), 0
    for step in range(1, STEPS + 1):
        for row in range(4, height - 4):
            above, level, below = changes[step, row - 1], changes[step, row], changes[step, row + 1]
            for x in range(width - 2):  # without branches, so that it vectorises
                value, a, b, c, d = level[x + 1], level[x], level[x + 2], above[x + 1], below[x + 1]
                top = (value > FAINTEST) & (value > a) & (value >= b) & (value > c) & (value >= d)
                likely[x + 1] = top | (
                    (value < -FAINTEST) & (value < a) & (value <= b) & (value < c) & (value <= d)
                )
            for x in range(4, width - 4):
                if not (likely[x] and count < len(found) and _is_peak(changes, step, row, x)):
                    continue
                value, finer, coarser = level[x], changes[step - 1, row, x], changes[step + 1, row, x]
                xx, yy = level[x + 1] + level[x - 1] - 2 * value, below[x] + above[x] - 2 * value
                xy = (below[x + 1] + above[x - 1] - below[x - 1] - above[x + 1]) / 4
                size, dx, dy = xx * yy - xy * xy, (level[x + 1] - level[x - 1]) / 2, (below[x] - above[x]) / 2
                if size * (ELONGATION + 1) ** 2 > ELONGATION * (xx + yy) ** 2:
                    found[count, 0] = x + min(max((xy * dy - yy * dx) / size, -1.0), 1.0)
                    found[count, 1] = row + min(max((xy * dx - xx * dy) / size, -1.0), 1.0)
                    found[count, 2] = step + (coarser - finer) / (2 * (2.0001 * value - finer - coarser))
                    found[count, 3] = abs(value)
                    count += 1
    return found[:count]


@routine
def _sample(image: Array, x: float, y: float, dx: float, dy: float, patch: Array) -> None:
    """On a square grid about (x, y), whose rows run along (dx, dy)."""
    right, bottom, middle = image.shape[1] - 1.001, image.shape[0] - 1.001, (len(patch) - 1) / 2
    for i in range(len(patch)):
        for j in range(len(patch)):
            u = min(max(x + (j - middle) * dx - (i - middle) * dy, 0.0), right)
            v = min(max(y + (j - middle) * dy + (i - middle) * dx, 0.0), bottom)
            row, column = np.uint64(v), np.uint64(u)
            below, beside, u, v = row + np.uint64(1), column + np.uint64(1), u - column, v - row
            upper = image[row, column] * (1 - u) + image[row, beside] * u
            patch[i, j] = upper * (1 - v) + (image[below, column] * (1 - u) + image[below, beside] * u) * v


@inline
def _gradient(patch: Array, i: int, j: int) -> tuple[float, float]:
    """Its size, and its direction in turns from 0 to 1, at an inner point."""
    x, y = patch[i + 1, j + 2] - patch[i + 1, j], patch[i + 2, j + 1] - patch[i, j + 1]
    slope = (abs(y) - abs(x)) / (abs(x) + abs(y) + 1e-9)
    turn = 0.125 + slope * (0.15625 - 0.03125 * slope * slope)  # the arctangent, within a degree
    turn = turn if x >= 0 else 0.5 - turn
    return np.sqrt(x * x + y * y), turn if y >= 0 else 1 - turn


@routine
def _directions(patch: Array, weights: Array, votes: Array) -> tuple[float, float]:
    """The angle of the strongest gradients, and a second that is nearly as strong or NaN."""
    for turn in range(_TURNS):
        votes[turn] = 0
    for i in range(len(weights)):
        for j in range(len(weights)):
            size, angle = _gradient(patch, i, j)
            for spread in range(4):
                turn = int(angle * _TURNS) + spread - 1
                votes[(turn + _TURNS) % _TURNS] += (
                    size * weights[i] * weights[j] * (2 - abs(turn - angle * _TURNS))
                )
    best = second = 0.0
    first = other = np.nan
    for turn in range(_TURNS):
        before, peak, after = votes[turn - 1], votes[turn], votes[(turn + 1) % _TURNS]
        if peak > before and peak >= after and peak > second:
            second, other = (
                peak,
                (turn + (after - before) / (2 * (2 * peak - before - after))) * 2 * np.pi / _TURNS,
            )
            if second > best:
                best, second, first, other = second, best, other, first
    return first, other if second > 0.8 * best else np.nan


@routine
def _histograms(patch: Array, weights: Array, cells: Array, out: Array) -> None:
    """Gradients in 4x4 cells of 8 directions. `cells` is (6, 6, 8) scratch, with a border."""
    for n in range(6 * 6 * 8):
        cells[n // 48, n // 8 % 6, n % 8] = 0
    for i in range(_GRID):
        for j in range(_GRID):
            size, angle = _gradient(patch, i, j)
            row, column, turn = (i + 2) // 4, (j + 2) // 4, int(angle * 8)
            down, across, on = (i + 2.5) / 4 - row, (j + 2.5) / 4 - column, angle * 8 - turn
            for n in range(4):
                share = (
                    size
                    * weights[i]
                    * weights[j]
                    * (down if n // 2 else 1 - down)
                    * (across if n % 2 else 1 - across)
                )
                cells[row + n // 2, column + n % 2, turn & 7] += share * (1 - on)
                cells[row + n // 2, column + n % 2, (turn + 1) & 7] += share * on
    squares = total = 1e-9
    for n in range(128):
        squares += cells[1 + n // 32, 1 + n // 8 % 4, n % 8] ** 2
    most = 0.2 * np.sqrt(squares)
    for n in range(128):
        total += min(cells[1 + n // 32, 1 + n // 8 % 4, n % 8], most)
    for n in range(128):
        out[n] = int(min(512 * np.sqrt(min(cells[1 + n // 32, 1 + n // 8 % 4, n % 8], most) / total), 255.0))


_NEAR_WEIGHTS = np.exp(-((np.arange(11) - 5.0) ** 2) / 10)
_GRID_WEIGHTS = np.exp(-((np.arange(_GRID) - 7.5) ** 2) / 128)


@kernel
def _describe(blurs: Array, blobs: Array) -> tuple[Array, Array]:
    table, descriptors, count = np.empty((2 * len(blobs), 4)), np.empty((2 * len(blobs), 128), np.uint8), 0
    near, patch = np.empty((13, 13)), np.empty((_GRID + 2, _GRID + 2))
    votes, cells = np.empty(_TURNS), np.empty((6, 6, 8))
    for n in range(len(blobs)):
        x, y, step = blobs[n, 0], blobs[n, 1], blobs[n, 2]
        image, sigma = blurs[int(step + 0.5)], FINEST_SIGMA * 2 ** (step / STEPS)
        _sample(image, x, y, 0.75 * sigma, 0.0, near)
        for angle in _directions(near, _NEAR_WEIGHTS, votes):
            if not np.isnan(angle):
                _sample(image, x, y, 0.85 * sigma * np.cos(angle), 0.85 * sigma * np.sin(angle), patch)
                _histograms(patch, _GRID_WEIGHTS, cells, descriptors[count])
                table[count, 0], table[count, 1], table[count, 2], table[count, 3] = x, y, sigma, angle
                count += 1
    return table[:count], descriptors[:count]
