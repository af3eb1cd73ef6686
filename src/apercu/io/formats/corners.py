"""From the corners of faces, as files list them, to vertices that faces share."""

from dataclasses import replace

import numpy as np

from apercu.arrays import Array
from apercu.geometry.mesh import Mesh


def textured(mesh: Mesh, corner_uv: Array, texture: Array) -> Mesh:
    """Gives a mesh (m, 3, 2) texture coordinates. A vertex on a seam gets copies, after the file's own."""
    corners, uv = mesh.faces.ravel().copy(), np.nan_to_num(corner_uv.reshape(-1, 2), posinf=0, neginf=0)
    vertex_uv = np.zeros((len(mesh.vertices), 2))
    vertex_uv[corners] = uv
    seam = np.flatnonzero((vertex_uv[corners] != uv).any(axis=1))
    copies, copy_of = merged(np.c_[corners[seam], uv[seam]])
    corners[seam] = len(vertex_uv) + copy_of
    order = np.r_[np.arange(len(vertex_uv)), copies[:, 0].astype(int)]
    return replace(
        mesh,
        vertices=mesh.vertices[order],
        faces=corners.reshape(-1, 3),
        colors=None if mesh.colors is None else mesh.colors[order],
        uv=np.r_[vertex_uv, copies[:, 1:]],
        texture=texture,
    )


def merged(points: Array) -> tuple[Array, Array]:
    """The distinct rows of (n, 3) `points` in order of first use, and the place of each row among them."""
    if not len(points):
        return points, np.empty(0, int)
    bits = [(column + 0).view(f"u{points.itemsize}") for column in points.T]  # adding zero turns -0 into 0
    key = np.zeros(len(points), np.uint64)
    # Sorting by a hash is ten times as fast as sorting rows, and a clash only misses a merge.
    for column in bits:
        key ^= column ^ (column >> 32)
        key *= np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> 29
    order, is_new = np.argsort(key), np.arange(len(points)) == 0
    for ranked in (column[order] for column in bits):
        is_new[1:] |= ranked[1:] != ranked[:-1]
    starts = np.flatnonzero(is_new)
    firsts, number_of_run = np.unique(np.minimum.reduceat(order, starts), return_inverse=True)
    places = np.empty_like(order)
    places[order] = number_of_run.repeat(np.diff(starts, append=len(order)))
    return points[firsts], places
