"""Edge pixels traced into smooth chains, and the chains cut into straight segments."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel

MIN_POINTS = 6
MAX_SEGMENTS = 30_000  # so that a segment's number fits in 16 bits
STRAIGHT_PX = 1.0  # how far a chain may stray from the segment that stands for it
SMOOTH = 0.85  # least cosine between the gradients of neighbours in a chain
_GAIN = 48  # of the 5x5 Sobel filter, for a step of one grey


@dataclass(frozen=True, eq=False)
class Segments:
    """In the order of their chains. Going from start to end, the brighter side is on the left."""

    ends: Array  # (n, 2, 2) pixels
    contrast: Array  # the step in grey
    chain: Array
    spans: Array  # (n, 2) the first and last of its `points`
    points: Array  # (m, 2) along the chains, to a fraction of a pixel
    side: int  # the photo's longer side

    @cached_property
    def lengths(self) -> Array:
        return np.linalg.norm(self.ends[:, 1] - self.ends[:, 0], axis=1)

    @cached_property
    def lines(self) -> Array:
        """(n, 6) start, unit direction, length, and how clear it is beside the others, up to 1."""
        usual = np.median(self.contrast) if len(self.contrast) else 1.0
        ways = (self.ends[:, 1] - self.ends[:, 0]) / self.lengths[:, None]
        return np.c_[self.ends[:, 0], ways, self.lengths, np.minimum(self.contrast / (3 * usual), 1) ** 0.35]

    @cached_property
    def owners(self) -> Array:
        """Retrieval by place: the number of the segment at each pixel, or -1.

        Level segments are at [0, column, row] and upright ones at [1, row, column], so that a search across
        either reads memory in order. Slanted ones are in both.
        """
        owners = np.full((2, self.side, self.side), -1, np.int16)
        _mark(self.lines, np.argsort(self.lengths, kind="stable"), owners)
        return owners


def find_segments(grey: Array) -> Segments:
    across, down = (cv2.Sobel(grey, cv2.CV_16S, x, 1 - x, ksize=5) for x in (1, 0))
    typical = np.median(np.hypot(across[::7, ::7], down[::7, ::7]))
    faintest = max(2.0 * _GAIN, 0.7 * float(typical))
    ridges = cv2.Canny(across, down, faintest, 2 * faintest, L2gradient=True)
    ridges[:4] = ridges[-4:] = ridges[:, :4] = ridges[:, -4:] = 0
    points, starts = _chains(ridges, across, down, cv2.countNonZero(ridges))
    table = _straight_pieces(points, starts)[:MAX_SEGMENTS]
    numbers = table[:, 5:].astype(int)
    ends, contrast = table[:, :4].reshape(-1, 2, 2), table[:, 4] / _GAIN
    return Segments(ends, contrast, numbers[:, 0], numbers[:, 1:], points[:, :2], max(grey.shape))


@inline
def _strength(across: Array, down: Array, row: int, column: int) -> float:
    return np.sqrt(np.float64(across[row, column]) ** 2 + np.float64(down[row, column]) ** 2)


@inline
def _next_pixel(
    ridges: Array, across: Array, down: Array, row: int, column: int, way: int
) -> tuple[int, int]:
    """The free edge pixel that carries a chain on, over a gap if need be; or (-1, -1)."""
    strength = _strength(across, down, row, column)
    x, y = across[row, column] / strength, down[row, column] / strength
    best, found = 0.2, (-1, -1)
    for trial in range(11):
        dx, dy = trial % 3 - 1, trial // 3 - 1
        if trial >= 9:
            if found[0] >= 0:
                break
            dx, dy, best = int(np.rint(-y * way * (trial - 7))), int(np.rint(x * way * (trial - 7))), 0.0
        i, j = row + dy, column + dx
        if ridges[i, j]:
            ahead = way * (x * dy - y * dx) * (0.42 if dx and dy else 1.0)  # side by side comes first
            if ahead > best and x * across[i, j] + y * down[i, j] > SMOOTH * _strength(across, down, i, j):
                best, found = ahead, (i, j)
    if abs(found[0] - row) == 1 == abs(found[1] - column):  # the rest of a staircase must not become a chain
        ridges[row, found[1]] = ridges[found[0], column] = 0
    return found


@kernel
def _chains(ridges: Array, across: Array, down: Array, total: int) -> tuple[Array, Array]:
    """Rows of (x, y, strength), and where each chain starts among them. Clears `ridges`."""
    points, starts = np.empty((total, 3)), np.zeros(total // MIN_POINTS + 2, np.int64)
    trail = np.empty((2 * total + 1, 2), np.int64)
    count = chains = 0
    for seed_row in range(ridges.shape[0]):
        for seed_column in range(ridges.shape[1]):
            if not ridges[seed_row, seed_column]:
                continue
            first = last = total
            for way in range(-1, 2, 2):
                row, column, place = seed_row, seed_column, total
                while row >= 0:
                    ridges[row, column], trail[place, 0], trail[place, 1] = 0, row, column
                    first, last, place = min(first, place), max(last, place), place + way
                    row, column = _next_pixel(ridges, across, down, row, column, way)
            if last - first + 1 < MIN_POINTS:
                continue
            for place in range(first, last + 1):
                row, column = trail[place, 0], trail[place, 1]
                dx = int(abs(across[row, column]) > abs(down[row, column]))
                peak = _strength(across, down, row, column)
                before = _strength(across, down, row - 1 + dx, column - dx)
                after = _strength(across, down, row + 1 - dx, column + dx)
                shift = min(max(0.5 * (after - before) / max(2 * peak - before - after, 1e-6), -0.7), 0.7)
                points[count, 0], points[count, 1] = column + dx * shift, row + (1 - dx) * shift
                points[count, 2] = peak
                count += 1
            chains += 1
            starts[chains] = count
    return points[:count], starts[: chains + 1]


@inline
def _fit_line(points: Array, first: int, last: int, out: Array) -> None:
    """Least squares. Writes both ends and the mean strength."""
    x = y = xx = xy = yy = strength = 0.0
    for n in range(first, last + 1):
        u, v = points[n, 0], points[n, 1]
        x, y, xx, xy, yy, strength = x + u, y + v, xx + u * u, xy + u * v, yy + v * v, strength + points[n, 2]
    size = last - first + 1
    x, y, out[4] = x / size, y / size, strength / size
    angle = 0.5 * np.arctan2(2 * (xy - size * x * y), xx - size * x * x - yy + size * y * y)
    dx, dy = np.cos(angle), np.sin(angle)
    for end in range(2):
        n = last if end else first
        along = (points[n, 0] - x) * dx + (points[n, 1] - y) * dy
        out[2 * end], out[2 * end + 1] = x + along * dx, y + along * dy


@kernel
def _straight_pieces(points: Array, starts: Array) -> Array:
    """Cuts each chain where it strays farthest from its chord (Ramer, 1972).

    Rows are (start, end, strength, chain, first point, last point).
    """
    table, pending = np.empty((len(points) // (MIN_POINTS - 1) + 1, 8)), np.empty(len(points) + 1, np.int64)
    count = 0
    for chain in range(len(starts) - 1):
        first, pending[0], depth = starts[chain], starts[chain + 1] - 1, 1
        while depth:
            last = pending[depth - 1]
            dx, dy = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
            chord = np.sqrt(dx * dx + dy * dy)
            farthest, cut = STRAIGHT_PX * chord, (first + last) // 2 if chord < 0.5 * (last - first) else -1
            for n in range(first + 1, last):
                stray = abs((points[n, 0] - points[first, 0]) * dy - (points[n, 1] - points[first, 1]) * dx)
                if stray > farthest:
                    farthest, cut = stray, n
            if cut > first:
                pending[depth], depth = cut, depth + 1
                continue
            if last - first + 1 >= MIN_POINTS:
                _fit_line(points, first, last, table[count])
                table[count, 5], table[count, 6], table[count, 7] = chain, first, last
                count += 1
            first, depth = last, depth - 1
    return table[:count]


@kernel
def _mark(lines: Array, order: Array, owners: Array) -> None:
    side = owners.shape[1]
    for number in order:
        for axis in range(2):
            start, pace = lines[number, axis], lines[number, 2 + axis]
            if abs(pace) < 0.5:
                continue
            end, slope = start + pace * lines[number, 4], lines[number, 3 - axis] / pace
            for along in range(max(int(min(start, end) - 0.5), 0), min(int(max(start, end) + 2.5), side)):
                across = int(lines[number, 1 - axis] + (along - start) * slope + 0.5)
                if 0 <= across < side:
                    owners[axis, along, across] = number
