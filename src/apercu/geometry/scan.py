"""A scan as a model."""

from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.cloud import Cloud
from apercu.geometry.deviation import signed_distances
from apercu.geometry.mesh import Mesh, edge_numbers
from apercu.geometry.points import unit
from apercu.geometry.scatter import local_planes, robust_ball, sampled, spacings
from apercu.geometry.solids import joined
from apercu.geometry.surface_net import NEIGHBOURS, Surface, cell_means, surface_net
from apercu.geometry.winding import flipped, is_one_sided, sheets, wound_outwards

MIN_POINTS = 50
_CELL = 1 / 110  # of the scan's diameter, unless noise or sparseness needs more
_RAGGED = 0.04  # the share of a surface's edges on its border, past which another grid is tried


def mesh_from_scan(cloud: Cloud) -> Mesh:
    """The scanned surface, in the cloud's frame, wound outwards and open wherever the scan is.

    Detail finer than about 1% of the diameter, or than the noise, is smoothed away. The outside of a
    one-sided scan faces its `viewpoint`; without one, it is the side that bulges.
    """
    chosen, count = sampled(cloud.points, 8192)
    if count < MIN_POINTS:
        raise InputError(f"a scan needs at least {MIN_POINTS} measured points to be a model, not {count}")
    sample = cloud.points[chosen]
    centre, radius = robust_ball(sample)
    if not radius > 0:
        raise InputError("the scan's points all lie in one place; check the file's columns")
    finest = 0.6 * np.median(spacings(sample - centre, count))

    # A wall about two cells thick comes out in tatters. A finer grid parts its sides; a coarser merges them.
    cell, tries = max(2 * radius * _CELL, finest), []
    for scale in (1, 0.6, 1.6, 2.5):
        if scale * cell >= finest and (mesh := _surface(cloud, centre, radius, scale * cell)):
            tries.append((_border_share(mesh), mesh))
            if tries[-1][0] < _RAGGED:
                break
    if not tries:
        raise InputError(
            "the scan's points do not lie on a surface; give a denser or cleaner scan, or a mesh"
        )
    mesh = wound_outwards(min(tries, key=lambda attempt: attempt[0])[1])
    if not is_one_sided(mesh):
        return mesh
    if thickness := _wall_thickness(mesh, sample):
        return _thickened(mesh, thickness)
    towards = mesh.area_vectors.sum(0) if cloud.viewpoint is None else cloud.viewpoint - centre
    sheet, _ = sheets(mesh)
    return flipped(mesh, (np.bincount(sheet, mesh.area_vectors @ towards) < 0)[sheet])


def _surface(cloud: Cloud, centre: Array, radius: float, cell: float) -> Mesh | None:
    for attempt in range(6):  # coarser, until the noise is thin beside a neighbourhood
        cell *= 1.3 if attempt else 1
        points, sources = cell_means(cloud.points, centre, cell, 3 * radius)
        _, normals, variances = local_planes(points, NEIGHBOURS)
        if np.median(variances[:, 0] / (variances[:, 1] + 1e-12)) < 0.12:
            break
    on_surface = variances.sum(1) <= 9 * np.median(variances.sum(1))
    surface = Surface(points[on_surface], normals[on_surface])
    vertices, faces = surface_net(surface)
    if len(faces) == 0:
        return None
    nearest = sources[on_surface][surface.tree.query(vertices)[1]]
    mesh = Mesh(
        vertices * cell + centre, faces, colors=None if cloud.colors is None else cloud.colors[nearest]
    )
    if cloud.normals is not None:  # they decide only where visibility cannot
        given = cloud.normals[nearest[faces[:, 0]]]
        mesh = flipped(mesh, np.einsum("nd,nd->n", mesh.area_vectors, given) < 0)
    return _without_crumbs(mesh)


def _border_share(mesh: Mesh) -> float:
    edges = edge_numbers(mesh.faces, len(mesh.vertices))
    return float(np.mean(np.unique(edges, return_counts=True)[1] != 2))


def _wall_thickness(mesh: Mesh, points: Array) -> float:
    """The distance between two layers of points that lie on either side of the mesh, or 0 if there is one."""
    heights = signed_distances(mesh, points)
    half = float(np.median(np.abs(heights)))
    # Noise is densest on the surface. Between the sides of a wall there is next to nothing.
    between, above, below = (np.mean(np.abs(heights - level) < half / 3) for level in (0, half, -half))
    return 2 * half if between < 0.7 * min(above, below) and half > 5e-4 * mesh.diameter else 0.0


def _thickened(mesh: Mesh, thickness: float) -> Mesh:
    normals = np.zeros_like(mesh.vertices)
    np.add.at(normals, mesh.faces, mesh.area_vectors[:, None])
    offsets = unit(normals) * (thickness / 2)
    back = replace(mesh, vertices=mesh.vertices - offsets, faces=mesh.faces[:, ::-1])
    return joined([replace(mesh, vertices=mesh.vertices + offsets), back])


def _without_crumbs(mesh: Mesh) -> Mesh:
    sheet, _ = sheets(mesh)
    sizes = np.bincount(sheet)
    used, faces = np.unique(mesh.faces[sizes[sheet] >= 0.002 * sizes.max()], return_inverse=True)
    colors = None if mesh.colors is None else mesh.colors[used]
    return replace(mesh, vertices=mesh.vertices[used], faces=faces.reshape(-1, 3), colors=colors)
