"""A cloud in a standard pose, with normals, key points and their features. Everything else starts here."""

from functools import cache, cached_property

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.poses import basis_around, sphere_directions
from apercu.geometry.vectors import f32
from apercu.shape.features import local_measures, pair_histograms
from apercu.shape.neighbours import (
    farthest_points,
    key_distances,
    nearest_neighbours,
    turn_outward,
    unsigned_normals,
)

MIN_POINTS = 16
MAX_POINTS = 2048  # a larger cloud is thinned
KEYS = 256
NEIGHBOURS = 12
STRAY_GAP = 5.0  # a point whose neighbours are this many times farther than usual is an outlier
VIEWS = basis_around(sphere_directions(48)[:24]).astype(f32)  # each is looked along both ways


@cache
def _shuffle() -> Array:
    return np.random.default_rng(0).permutation(MAX_POINTS)


def _standard_order(columns: Array) -> Array:
    """At most MAX_POINTS distinct points, in an order that looks random and ignores pose and file order."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    radii = (centred * centred).sum(axis=0)
    rows = np.argsort(radii)
    if len(rows) > 32 * MAX_POINTS:  # enough to choose from, even if most are one repeated point
        rows = rows[:: len(rows) // (16 * MAX_POINTS)]
    if (np.diff(radii[rows]) == 0).any():
        rows = rows[np.sort(np.unique(columns.T[rows], axis=0, return_index=True)[1])]
    if len(rows) > MAX_POINTS:
        return rows[np.random.default_rng(0).choice(len(rows), MAX_POINTS, replace=False)]
    return rows[_shuffle()[_shuffle() < len(rows)]]


def _standard_pose(columns: Array) -> tuple[Array, Array, float, Array]:
    """The points on their principal axes at unit radius; then their centre, radius and those axes as rows."""
    centre = columns.mean(axis=1)
    centred = columns - centre[:, None]
    variances, vectors = np.linalg.eigh(centred @ centred.T / columns.shape[1])
    scale, axes = float(np.sqrt(variances.sum())), vectors.T[::-1].copy()
    if scale < 1e-100:
        raise InputError("the shape is smaller than 1e-100; give it in a smaller unit")
    posed = axes @ centred / scale
    signs = np.where((posed * posed * posed).sum(axis=1) < 0, -1.0, 1.0)
    signs[2] = np.sign(np.linalg.det(axes)) * signs[0] * signs[1]
    return np.ascontiguousarray(posed * signs[:, None], f32), centre, scale, axes * signs[:, None]


class Surface:
    """Finite (n, 3) points without their outliers, centred, turned to principal axes and of unit radius.

    `rows` says which of the given points were kept. Arrays named `columns` are (3, n).
    """

    def __init__(self, given: Array) -> None:
        raw = np.ascontiguousarray(given.T, np.float64)
        if len(given) and np.abs(raw).max() > 1e100:
            raise InputError("the shape has coordinates beyond 1e100; remove them, or mark them as NaN")
        self.rows = _standard_order(raw) if len(given) else np.empty(0, int)
        trimmed_from = np.inf
        while True:  # far outliers hide nearer ones, so trim again as long as the shape shrinks much
            if len(self.rows) < MIN_POINTS:
                raise InputError(
                    f"a shape needs at least {MIN_POINTS} distinct points, not {len(self.rows)}; "
                    "give a denser one"
                )
            self.columns, self.centre, self.scale, self.axes = _standard_pose(raw.take(self.rows, axis=1))
            self.neighbours, gaps = nearest_neighbours(self.columns, np.argsort(self.columns[0]), NEIGHBOURS)
            usual = np.sort(gaps[:, [4, -1]], axis=0)[len(gaps) // 2]
            kept = gaps[:, 4] <= max(STRAY_GAP * usual[0], min(0.2, 50 * usual[0]))
            if self.scale > trimmed_from / 2 or kept.all() or kept.sum() < MIN_POINTS:
                break
            self.rows, trimmed_from = self.rows[kept], self.scale
        self.points = self.columns.T
        self.spacing = max(0.53 * float(usual[1]), 1e-3)
        self.normal_columns, self._rough = unsigned_normals(self.columns, self.neighbours)
        radii = np.sqrt((self.columns * self.columns).sum(axis=0))
        reach = float(radii.max())
        cell = max(1.1 * self.spacing, reach / 48)
        self._exposure = turn_outward(self.columns, self.normal_columns, VIEWS, reach, cell)
        self.chosen, self.owner = farthest_points(self.columns, min(KEYS, len(radii)), int(radii.argmax()))
        self._measure_keys(radii[self.chosen])

    def _measure_keys(self, radii: Array) -> None:
        keys, normals = self.columns.take(self.chosen, 1), self.normal_columns.take(self.chosen, 1)
        counts = np.maximum(np.bincount(self.owner, minlength=len(radii)), 1)
        self.keys, self.weight = keys.T, (counts / counts.sum()).astype(f32)
        straight, self.path = key_distances(keys, self.owner, self.neighbours)
        remote = self.path @ self.weight
        usual_path = float(self.weight @ remote)
        angles, balls, spheres = local_measures(self.columns, self.normal_columns, self.chosen, self.spacing)
        oriented, detour, reach = pair_histograms(keys, normals, self.weight, straight, self.path, usual_path)
        self.medial = keys - np.minimum(spheres[:, 0], f32(0.3)) * normals
        pooled = (*self._exposure, self._rough / self.spacing)
        farthest = self.path.max(axis=1)
        place = [
            *(np.bincount(self.owner, values, len(radii)) / counts for values in pooled),
            remote / usual_path,
            (remote - remote.min()) / (np.ptp(remote) + 1e-9),
            farthest / farthest.max(),
            radii / 2,
            (keys * normals).sum(axis=0) / 2,
            *(np.abs(keys) / 2),
            *(np.abs(normals) / 3),
        ]
        blocks = [
            angles,
            balls.reshape(len(radii), -1),
            0.3 * np.log(spheres),
            np.sqrt(reach),
            np.array(place).T,
        ]
        self.features = np.concatenate(blocks, axis=1, dtype=f32)
        self.histograms = np.sqrt(
            np.concatenate([oriented, detour, (self.columns * self.columns).mean(axis=1)])
        )

    def standard(self, points: Array) -> Array:
        """The caller's points in this surface's frame."""
        return (points - self.centre) @ self.axes.T / self.scale

    @cached_property
    def _stencil(self) -> tuple[Array, Array]:
        from scipy.spatial import cKDTree

        gaps, keys = cKDTree(self.keys).query(self.points, 3)
        weights = (gaps + 0.3 * self.spacing) ** -3
        return keys, weights / weights.sum(axis=1, keepdims=True)

    def spread(self, values: Array) -> Array:
        """(keys, d) values interpolated to all the points."""
        keys, weights = self._stencil
        return np.einsum("nk,nkd->nd", weights, values[keys])
