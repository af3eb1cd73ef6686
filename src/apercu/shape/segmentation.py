"""Cutting a surface into the few sweeps that describe it most briefly.

Cells of the medial axis are merged bottom-up. That is greedy, so it is done from several sets of cells,
and the best subset of all the sweeps found is selected and refitted.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.shape.compound import MAX_PARTS
from apercu.shape.neighbours import farthest_points
from apercu.shape.surface import Surface
from apercu.shape.sweep import AREA, RESIDUAL, distances
from apercu.shape.sweep_fit import NORMAL_WEIGHT, fit_sweep

CELLS = 36
POINTS_A_CELL = 24
PRICE = 0.0125  # of one more part, in nats for each point of the shape
LEAST_PRICE = 14.0  # in nats; a sweep has enough freedom to flatter a handful of points
LEAST_POINTS = 6


@kernel
def _nats(points: Array, normals: Array, cell: Array, a: int, b: int, total: int, sample: int) -> float:
    """The description length of two cells as one sweep, from a sample of their `total` points."""
    rows, count = np.empty(min(sample, total) + 1, np.int64), 0
    for i in range(len(cell)):
        rows[count] = i
        count += cell[i] == a or cell[i] == b
        if count == len(rows) - 1:
            break
    return total * (fit_sweep(points, normals, rows[:count], np.int64(2))[1] - np.log(total))


@kernel
def _merged(
    points: Array, normals: Array, neighbours: Array, cell: Array, price: float, sample: int
) -> Array:
    """Joins touching cells, cheapest first, and cuts that tree where the description is shortest."""
    n, part = 0, np.empty(len(cell), np.int64)
    for i in range(len(cell)):
        n, part[i] = max(n, cell[i] + 1), cell[i]
    size, touch = np.zeros(n, np.int64), np.zeros((n, n), np.int64)
    for i in range(len(cell)):
        size[cell[i]] += 1
        for j in range(1, neighbours.shape[1]):
            touch[cell[i], cell[neighbours[i, j]]] = touch[cell[neighbours[i, j]], cell[i]] = 1
    whole, best, change = np.empty(n), np.empty(n), np.empty((n, n))
    for a in range(n):
        whole[a] = _nats(points, normals, cell, a, a, size[a], sample)
        best[a] = whole[a] + price
        for b in range(a):
            if touch[a, b]:
                change[a, b] = (
                    _nats(points, normals, cell, a, b, size[a] + size[b], sample) - whole[a] - whole[b]
                )
    for _ in range(n):
        a, b, least = 0, 0, 12 * price
        for p in range(n):
            for q in range(p):
                if touch[p, q] and change[p, q] < least:
                    a, b, least = p, q, change[p, q]
        if a == b:
            break
        whole[a], size[a], apart = whole[a] + whole[b] + least, size[a] + size[b], best[a] + best[b]
        best[a] = min(whole[a] + price, apart)
        for i in range(len(cell)):
            if cell[i] == a or cell[i] == b:
                cell[i], part[i] = a, a if best[a] < apart else part[i]
        for q in range(n):
            touch[a, q] = touch[q, a] = (touch[a, q] or touch[b, q]) and q != a and q != b
            touch[b, q] = touch[q, b] = 0
            if touch[a, q]:
                joined = _nats(points, normals, cell, a, q, size[a] + size[q], sample)
                change[a, q] = change[q, a] = joined - whole[a] - whole[q]
    return part


class _Segmenter:
    def __init__(self, columns: Array, normals: Array, neighbours: Array, price: float) -> None:
        self.columns, self.normals, self.neighbours, self.price = columns, normals, neighbours, price

    def merged(self, cell: Array, sample: int) -> Array:
        return _merged(self.columns, self.normals, self.neighbours, _renumbered(cell), self.price, sample)

    def fitted(self, part: Array, sample: int = 256, steps: int = 6) -> tuple[Array, Array, Array]:
        """A sweep for each part, its number of points, and the nats that each point would cost in it."""
        groups = [np.flatnonzero(part == number) for number in np.unique(part)]
        groups = [rows for rows in groups if len(rows) >= LEAST_POINTS] or [np.arange(len(part))]
        sweeps = np.array([fit_sweep(self.columns, self.normals, rows[:sample], steps)[0] for rows in groups])
        counts = np.array([len(rows) for rows in groups])
        gaps, agreement = distances(sweeps, self.columns, self.normals)
        misfit = np.minimum(0.5 * (gaps / sweeps[:, RESIDUAL, None]) ** 2, 4 + 8 * np.abs(gaps))
        density = np.log(sweeps[:, RESIDUAL] * sweeps[:, AREA] / counts)
        return sweeps, counts, density[:, None] + misfit - NORMAL_WEIGHT * agreement

    def assigned(self, nats: Array) -> Array:
        return nats[:, self.neighbours[:, :4].T].sum(axis=1).argmin(axis=0)

    def bottom_up(self, cell: Array) -> Array:
        part = self.assigned(self.fitted(self.merged(cell, 48), 128)[2])
        return self.merged(part, 128)

    def selected(self, trials: list[Array]) -> Array:
        """The best subset of the trials' sweeps: from the best trial, add one and drop what it replaces."""
        _, counts, nats = zip(*(self.fitted(part) for part in trials), strict=True)
        ends = np.cumsum([len(group) for group in counts])
        table = np.vstack(nats).astype(np.float32)
        opening = np.concatenate(counts) + self.price  # a sweep pays for the points that it expects

        def length(subset: list[int]) -> float:
            return float(table[subset].min(axis=0).sum() + opening[subset].sum())

        def pruned(subset: list[int], spared: int) -> list[int]:
            while len(subset) > 1:
                rows = table[subset]
                owner, least = rows.argmin(axis=0), rows.min(axis=0)
                rows[owner, np.arange(len(owner))] = np.inf
                saving = opening[subset] - np.bincount(owner, rows.min(axis=0) - least, len(subset))
                saving[np.equal(subset, spared)] = 0
                if saving.max() <= 0:
                    break
                subset = subset[: saving.argmax()] + subset[saving.argmax() + 1 :]
            return subset

        best = min((pruned(list(rows), -1) for rows in np.split(np.arange(ends[-1]), ends[:-1])), key=length)
        for new in range(ends[-1]):
            if new not in best:
                best = min(best, pruned([*best, new], new), key=length)
        return self.assigned(table[best])


def _renumbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


def segment(surface: Surface, trials: int, whole: int = 0) -> tuple[Array, Array]:
    """Sweeps in the surface's frame, largest first, and the sweep of each point.

    For a piece of a shape, parts are priced as on a shape of `whole` points.
    """
    count = len(surface.points)
    cutter = _Segmenter(
        surface.columns,
        surface.normal_columns,
        surface.neighbours,
        max(PRICE * max(count, whole), LEAST_PRICE),
    )
    found = []
    for trial in range(trials):
        cells = max(1, int(min(CELLS, count / POINTS_A_CELL) * (1, 0.6, 1.25, 0.35)[trial % 4]))
        found.append(cutter.bottom_up(farthest_points(surface.medial, cells, trial)[1][surface.owner]))
    part = found[0]
    if trials > 1:
        part = cutter.selected([*found, np.zeros(count, int)])
        for _ in range(2):
            part = cutter.merged(cutter.assigned(cutter.fitted(part)[2]), 256)
        part = cutter.assigned(cutter.fitted(part, 512, 12)[2])
    sweeps, counts, nats = cutter.fitted(part, 1024, 16) if trials > 1 else cutter.fitted(part)
    order = np.argsort(-counts, kind="stable")[:MAX_PARTS]
    return sweeps[order], cutter.assigned(nats[order])
