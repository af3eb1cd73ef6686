"""A connected surface through scattered points. Lengths are in cells of a grid.

The surface is where the distance to a locally fitted plane changes sign (Hoppe and others, 1992), drawn as a
surface net (Gibson, 1998). Signs are compared only between neighbours, so the points need no normals.
"""

import numpy as np

from apercu.arrays import Array
from apercu.geometry.scatter import measured

NEIGHBOURS = 16
_CHUNK = 500_000
_STRIDES = np.array([1 << 20, 1 << 10, 1])  # number the grid's nodes, which lie within 512 of its middle


def _numbered(places: Array) -> Array:
    return (np.floor(places).astype(np.int64) + 512) @ _STRIDES


def _placed(numbers: Array) -> Array:
    return (numbers[:, None] // _STRIDES % 1024 - 512).astype(float)


def cell_means(points: Array, centre: Array, cell: float, reach: float) -> tuple[Array, Array]:
    """The mean of the points in each cell, in cells from `centre`, and the index of one of them.

    A cell with far fewer points than is usual holds only the tail of the noise, or a stray, and is left out.
    """

    def pooled(numbers: Array, sums: Array, sources: Array) -> tuple[Array, Array, Array]:
        numbers, first, group = np.unique(numbers, return_index=True, return_inverse=True)
        return numbers, np.stack([np.bincount(group, column) for column in sums.T], 1), sources[first]

    parts = []
    for start in range(0, len(points), _CHUNK):
        chunk = points[start : start + _CHUNK]
        kept = np.flatnonzero(measured(chunk) & (np.abs(chunk - centre) < min(reach, 500 * cell)).all(1))
        local = (chunk[kept] - centre) / cell
        parts.append(pooled(_numbered(local), np.c_[local, np.ones(len(local))], kept + start))
    _, sums, sources = pooled(*map(np.concatenate, zip(*parts, strict=True)))
    full = sums[:, 3] >= 0.15 * np.median(sums[:, 3])
    return sums[full, :3] / sums[full, 3:], sources[full]


class Surface:
    """Moving least squares over points with unsigned normals."""

    def __init__(self, points: Array, normals: Array) -> None:
        from scipy.spatial import cKDTree

        self.points, self.normals, self.tree = points, normals, cKDTree(points)

    def near(self, places: Array) -> tuple[Array, Array, Array]:
        """For each place: the normal, the height along it, and whether the scan reaches under it."""
        gaps, around = self.tree.query(places, np.arange(min(NEIGHBOURS, len(self.points))) + 1)
        squares = gaps**2 - gaps[:, :1] ** 2
        width = squares[:, -1:] + 1e-12
        weights = np.exp(-4 * squares / width)
        normals, offsets = self.normals[around], places[:, None] - self.points[around]
        signed = weights * np.sign(np.einsum("nkd,nd->nk", normals, normals[:, 0]))
        normal = np.einsum("nk,nkd->nd", signed, normals)
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        height = np.einsum("nk,nk->n", weights, np.einsum("nkd,nd->nk", offsets, normal)) / weights.sum(1)
        # Past the scan's border, all the neighbours lie to one side.
        aside = np.linalg.norm(np.cross(offsets.mean(1), normal), axis=1)
        beside = np.linalg.norm(np.cross(offsets[:, 0], normal), axis=1)
        return normal, height, (aside < 0.5 * gaps[:, -1]) & (beside < 3) | (beside < 0.4)


def surface_net(surface: Surface) -> tuple[Array, Array]:
    """A vertex in each grid cell that the surface cuts, and a quad across each edge that it cuts."""
    nodes = np.unique(_numbered(surface.points + 0.5))
    for stride in np.tile(_STRIDES, 2):
        nodes = np.unique(np.r_[nodes - stride, nodes, nodes + stride])
    nodes = nodes[np.isfinite(surface.tree.query(_placed(nodes), distance_upper_bound=3)[0])]
    normals, heights, scanned = surface.near(_placed(nodes))

    quads = []
    for axis in range(3):
        along, left, right = np.roll(_STRIDES, -axis)
        ends = np.searchsorted(nodes, nodes + along).clip(max=len(nodes) - 1)
        alike = np.sign(np.einsum("nd,nd->n", normals, normals[ends]))
        far = alike * heights[ends]
        cut = (nodes[ends] == nodes + along) & ((heights > 1e-6) != (far > 1e-6)) & (scanned | scanned[ends])
        # Midway between two surfaces the sign changes too, but with a jump, or against the normal.
        rise = (far - heights) * np.sign(normals[:, axis] + alike * normals[ends, axis])
        cut &= (rise > -0.3) & (rise < 1.6)
        quads.append(nodes[cut, None] - np.array([0, left, left + right, right]))
    cells, corners = np.unique(np.concatenate(quads), return_inverse=True)
    vertices = _placed(cells) + 0.5
    for _ in range(2):
        normals, heights, _ = surface.near(vertices)
        vertices -= heights[:, None] * normals
    return vertices, corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
