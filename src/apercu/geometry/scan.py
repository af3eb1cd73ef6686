"""A scan as a model: one connected, smoothed surface through its points.

The surface is where the distance to a locally fitted plane changes sign (Hoppe and others, 1992), drawn as a
surface net (Gibson, 1998). Signs are compared only between neighbours, so the points need no normals.
"""

from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.mesh import Mesh
from apercu.geometry.scatter import local_planes, measured, robust_ball, sampled, spacings
from apercu.geometry.winding import flipped, is_one_sided, sheets, wound_outwards

__all__ = ["is_one_sided", "mesh_from_scan", "wound_outwards"]

MIN_POINTS = 50
_FINEST_CELL = 1 / 110  # of the scan's diameter
_NEIGHBOURS = 16
_CHUNK = 500_000
_STRIDES = np.array(
    [1 << 20, 1 << 10, 1]
)  # a grid node's number from its place, which is within 512 of the middle


def mesh_from_scan(cloud: Cloud) -> Mesh:
    """The scanned surface, in the cloud's frame, wound outwards and open wherever the scan is.

    Detail finer than about 1% of the diameter, or than the noise, is smoothed away. The outside of a
    one-sided scan faces its `viewpoint`; without one, it is the side that bulges.
    """
    chosen, count = sampled(cloud.points, 8192)
    if count < MIN_POINTS:
        raise InputError(f"a scan needs at least {MIN_POINTS} measured points to be a model, not {count}")
    centre, radius = robust_ball(cloud.points[chosen])
    if not radius > 0:
        raise InputError("the scan's points all lie in one place; check the file's columns")
    spacing = np.median(spacings(cloud.points[chosen] - centre, count))
    cell = max(2 * radius * _FINEST_CELL, 0.6 * spacing)
    for attempt in range(6):  # coarser, until the noise is thin beside a neighbourhood
        cell *= 1.3 if attempt else 1
        points, sources = _cell_means(cloud.points, centre, cell, 3 * radius)
        _, normals, variances = local_planes(points, _NEIGHBOURS)
        if np.median(variances[:, 0] / (variances[:, 1] + 1e-12)) < 0.12:
            break
    on_surface = variances.sum(1) <= 9 * np.median(variances.sum(1))
    surface = _Surface(points[on_surface], normals[on_surface])
    vertices, faces = _surface_net(surface)
    if len(faces) == 0:
        raise InputError(
            "the scan's points do not lie on a surface; give a denser or cleaner scan, or a mesh"
        )

    nearest = sources[on_surface][surface.tree.query(vertices)[1]]
    mesh = Mesh(
        vertices * cell + centre, faces, colors=None if cloud.colors is None else cloud.colors[nearest]
    )
    if cloud.normals is not None:  # they decide only where visibility cannot
        mesh = flipped(
            mesh, np.einsum("nd,nd->n", mesh.area_vectors, cloud.normals[nearest[faces[:, 0]]]) < 0
        )
    mesh = wound_outwards(_without_crumbs(mesh))
    if not is_one_sided(mesh):
        return mesh
    towards = mesh.area_vectors.sum(0) if cloud.viewpoint is None else cloud.viewpoint - centre
    sheet, _ = sheets(mesh)
    return flipped(mesh, (np.bincount(sheet, mesh.area_vectors @ towards) < 0)[sheet])


def _numbered(places: Array) -> Array:
    return (np.floor(places).astype(np.int64) + 512) @ _STRIDES


def _placed(numbers: Array) -> Array:
    return (numbers[:, None] // _STRIDES % 1024 - 512).astype(float)


def _cell_means(points: Array, centre: Array, cell: float, reach: float) -> tuple[Array, Array]:
    """The mean of the points in each cell, in cells from `centre`, and the index of one of them.

    A cell with far fewer points than is usual holds only the tail of the noise, or a stray, and is left out.
    """

    def pooled(numbers: Array, sums: Array, sources: Array) -> tuple[Array, Array, Array]:
        numbers, first, group = np.unique(numbers, return_index=True, return_inverse=True)
        return numbers, np.stack([np.bincount(group, column) for column in sums.T], 1), sources[first]

    parts = []
    for start in range(0, len(points), _CHUNK):
        chunk = points[start : start + _CHUNK]
        kept = np.flatnonzero(measured(chunk) & (np.abs(chunk - centre) < reach).all(1))
        local = (chunk[kept] - centre) / cell
        parts.append(pooled(_numbered(local), np.c_[local, np.ones(len(local))], kept + start))
    _, sums, sources = pooled(*map(np.concatenate, zip(*parts, strict=True)))
    full = sums[:, 3] >= 0.15 * np.median(sums[:, 3])
    return sums[full, :3] / sums[full, 3:], sources[full]


class _Surface:
    """Moving least squares over points with unsigned normals."""

    def __init__(self, points: Array, normals: Array) -> None:
        from scipy.spatial import cKDTree

        self.points, self.normals, self.tree = points, normals, cKDTree(points)

    def near(self, places: Array) -> tuple[Array, Array, Array]:
        """For each place: the surface's normal, the height along that, and whether the scan reaches under it."""
        gaps, around = self.tree.query(places, np.arange(min(_NEIGHBOURS, len(self.points))) + 1)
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


def _surface_net(surface: _Surface) -> tuple[Array, Array]:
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


def _without_crumbs(mesh: Mesh) -> Mesh:
    sheet, _ = sheets(mesh)
    sizes = np.bincount(sheet)
    used, faces = np.unique(mesh.faces[sizes[sheet] >= 0.002 * sizes.max()], return_inverse=True)
    colors = None if mesh.colors is None else mesh.colors[used]
    return replace(mesh, vertices=mesh.vertices[used], faces=faces.reshape(-1, 3), colors=colors)
