"""Lighter meshes of the same shape."""

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh

_FINEST_CELL = 2.0**-20  # of the longest side, so that three cell numbers fit one integer
_COLOR_SAMPLES = 8  # averaged into each vertex's colour


def welded(vertices: Array, faces: Array, cell: float = _FINEST_CELL) -> tuple[Array, Array, Array]:
    """Merges vertices that share a cell, sized as a share of the longest side.

    Returns the vertices, the faces that keep three corners, and the former index of each of those.
    """
    low = vertices.min(0)
    side = cell * (np.ptp(vertices, axis=0).max() or 1.0)
    keys = np.zeros(len(vertices), np.int64)
    for axis in range(3):
        keys = keys << 21 | np.rint((vertices[:, axis] - low[axis]) / side).astype(np.int64)
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    faces = merged[faces]
    kept = np.flatnonzero((faces != np.roll(faces, 1, axis=1)).all(1))
    return vertices[first], faces[kept], kept


def simplified(mesh: Mesh, max_faces: int) -> Mesh:
    """The mesh itself if it is small enough, or else one of at most `max_faces`, with vertex colours."""
    if len(mesh.faces) <= max_faces:
        return mesh
    from apercu.geometry.collapse import collapsed

    if max_faces < 4:
        raise InputError(f"a mesh cannot be simplified to {max_faces} faces; ask for 4 or more")
    size = float(np.ptp(mesh.vertices, axis=0).max()) or 1.0
    vertices, faces, _ = welded(mesh.vertices, mesh.faces)
    for cell in (1e-4, 1e-3, 4e-3):  # for loose triangles whose corners do not quite meet
        if np.count_nonzero(np.bincount(faces.ravel())) <= max(0.75 * len(faces), max_faces):
            break
        for stretch in (1, 1.37, 1.71):  # corners that one grid parts, another joins
            vertices, faces, _ = welded(vertices, faces, cell * stretch)
    vertices, faces = collapsed((vertices - mesh.centre) / size, faces, max_faces)
    if len(faces) == 0:
        raise InputError(f"no surface is left of {mesh} at {max_faces} faces; check that its faces have area")
    used, faces = np.unique(faces, return_inverse=True)
    vertices = vertices[used] * size + mesh.centre
    return Mesh(vertices, faces.reshape(-1, 3), colors=_colors_near(mesh, vertices))


def _colors_near(mesh: Mesh, points: Array) -> Array | None:
    if mesh.colors is None and mesh.texture is None:
        return None
    from scipy.spatial import cKDTree

    samples, _ = mesh.sample(2 * _COLOR_SAMPLES * len(points), np.random.default_rng(0))
    assert samples.colors is not None
    _, nearest = cKDTree(samples.points).query(points, _COLOR_SAMPLES)
    return np.rint(samples.colors[nearest].mean(1)).astype(np.uint8)
