"""Which side of each face is the outside, judged by what can be seen of it from all round."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from apercu.arrays import Array
from apercu.geometry.camera import Camera
from apercu.geometry.mesh import Mesh, edge_numbers
from apercu.geometry.points import unit
from apercu.geometry.poses import basis_around, pose_from, sphere_directions
from apercu.geometry.render import render
from apercu.geometry.simplify import welded

_STANDOFF = 20.0  # diameters
_CAMERA = Camera(fx=120 * _STANDOFF, fy=120 * _STANDOFF, cx=79.5, cy=79.5, width=160, height=160)
_WAYS = np.r_[sphere_directions(32)[:16], -sphere_directions(32)[:16]]  # in pairs, so that a flat sheet ties
_JUDGED: WeakKeyDictionary[Mesh, tuple[Array, bool]] = WeakKeyDictionary()


def wound_outwards(mesh: Mesh) -> Mesh:
    """The mesh with its faces anticlockwise from outside; the same object if they already are.

    Each connected sheet is wound one way, with its more exposed side out. One whose sides are equally
    exposed, or hidden, keeps the winding of most of its area.
    """
    flips, _ = _judged(mesh)
    return flipped(mesh, flips) if flips.any() else mesh


def is_one_sided(mesh: Mesh) -> bool:
    """Whether a quarter of what shows from all round is the inside, as in a scan from one place."""
    return _judged(mesh)[1]


def _judged(mesh: Mesh) -> tuple[Array, bool]:
    """The faces to flip, and whether it is one-sided. Most meshes are asked both, so the answer is kept."""
    if mesh not in _JUDGED:
        front, back = _exposure(mesh)
        flips = _outward_flips(mesh, front, back)
        _JUDGED[mesh] = flips, bool(np.where(flips, front, back).sum() > 0.25 * (front + back).sum())
    return _JUDGED[mesh]


def flipped(mesh: Mesh, which: Array) -> Mesh:
    return replace(mesh, faces=np.where(which[:, None], mesh.faces[:, ::-1], mesh.faces))


def sheets(mesh: Mesh) -> tuple[Array, Array]:
    """The number of the connected sheet that each face is in, and the flips that wind each sheet one way."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

    count = len(mesh.faces)
    a, b, clash = _neighbours(mesh)
    if not clash.any():
        graph = coo_matrix((np.ones(len(a), np.int8), (a, b)), (count, count))
        return connected_components(graph, directed=False)[1], np.zeros(count, bool)

    # Winding spreads along the flattest joins, so that one bad face does not turn all that lies beyond it.
    normals = unit(mesh.area_vectors)
    bends = 2 - np.where(clash, -1, 1) * np.einsum("nd,nd->n", normals[a], normals[b])
    tree = minimum_spanning_tree(coo_matrix((bends, (a, b)), (count, count))).tocoo()
    low, high = np.minimum(tree.row, tree.col).astype(np.int64), np.maximum(tree.row, tree.col)
    crossed = clash[np.searchsorted(a * count + b, low * count + high)]
    # Each face has two nodes, for its two sides. A sheet's sides are then two components.
    joins = np.r_[low, low + count], np.r_[high + count * crossed, high + count * ~crossed]
    graph = coo_matrix((np.ones(2 * len(low), np.int8), joins), (2 * count, 2 * count))
    fronts, backs = connected_components(graph, directed=False)[1].reshape(2, count)
    return np.minimum(fronts, backs), fronts > backs


def _neighbours(mesh: Mesh) -> tuple[Array, Array, Array]:
    """Sorted pairs of faces that are the only two on an edge, and whether their windings clash."""
    vertices, faces, original = welded(mesh.vertices, mesh.faces)
    starts, edges = faces.ravel(), edge_numbers(faces, len(vertices))
    order = np.argsort(edges)
    same = np.r_[False, np.diff(edges[order]) == 0, False]
    pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    first, second = np.sort([order[pairs], order[pairs + 1]], axis=0)
    a, b = original[first // 3], original[second // 3]
    _, once = np.unique(a * len(mesh.faces) + b, return_index=True)
    return a[once], b[once], (starts[first] == starts[second])[once]


def _exposure(mesh: Mesh) -> tuple[Array, Array]:
    """The number of pixels that show each face's front, and its back, in views from all round."""
    sides = []
    for way, rotation in zip(_WAYS, basis_around(-_WAYS), strict=True):
        eye = mesh.centre + _STANDOFF * mesh.diameter * way
        shown = render(_CAMERA, [mesh], [pose_from(rotation, -rotation @ eye)]).face
        faces = shown[shown >= 0]
        away = np.einsum("nd,nd->n", mesh.area_vectors[faces], mesh.vertices[mesh.faces[faces, 0]] - eye) > 0
        sides.append(2 * faces + away)
    counts = np.bincount(np.concatenate(sides), minlength=2 * len(mesh.faces))
    return counts[::2], counts[1::2]


def _outward_flips(mesh: Mesh, front: Array, back: Array) -> Array:
    if len(mesh.faces) == 0:
        return np.zeros(0, bool)
    sheet, flips = sheets(mesh)
    signs = np.where(flips, -1, 1)
    lead, total = np.bincount(sheet, signs * (front - back)), np.bincount(sheet, front + back)
    majority = np.bincount(sheet, signs * np.linalg.norm(mesh.area_vectors, axis=1))
    return flips ^ (np.where(np.abs(lead) > 0.03 * total, lead, majority) < 0)[sheet]
