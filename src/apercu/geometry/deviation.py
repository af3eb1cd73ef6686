"""Exact distances from points to a mesh."""

from weakref import WeakKeyDictionary

import numpy as np

from apercu.arrays import Array, checked
from apercu.compiled import kernel, routine
from apercu.errors import InputError
from apercu.geometry.mesh import Mesh
from apercu.geometry.triples import Vector, cross, dot, minus

_LEAF = 4  # faces at least, and under twice as many
_TIE = 1e-10  # distances closer than this, in diameters, are to the same edge or corner
_TREES: WeakKeyDictionary[Mesh, tuple[Array, Array, Array]] = WeakKeyDictionary()


def signed_distances(mesh: Mesh, points: Array) -> Array:
    """(n,) distances from (n, 3) points to the nearest face: positive outside, and NaN for a NaN point.

    The outside is the side that the faces are wound to (see `wound_outwards`). At an edge or corner it is
    that of the angle-weighted normal (Baerentzen and Aanaes, 2005).
    """
    if mesh not in _TREES:
        _TREES[mesh] = _box_tree(mesh)
    local = (checked(points, "points", (None, 3)) - mesh.centre) / mesh.diameter
    # Neighbouring queries walk the same branches, which are then in the processor's cache.
    cells = (np.nan_to_num(local).clip(-1, 1) * 31 + 32).astype(np.int64)
    order = np.argsort(cells @ (1 << 12, 1 << 6, 1))
    distances = np.empty(len(local))
    distances[order] = _search(*_TREES[mesh], local[order]) * mesh.diameter
    return distances


def _box_tree(mesh: Mesh) -> tuple[Array, Array, Array]:
    """A complete binary tree: (leaves, k, 3, 3) triangles, which of them count, and (2 * leaves, 2, 3) boxes.

    Node n has children 2n and 2n + 1. Some faces come twice, to fill the leaves, and count once.
    """
    from scipy.spatial import cKDTree

    faces = mesh.faces[mesh.area_vectors.any(1)]
    if len(faces) == 0:
        raise InputError("distances need a mesh with faces, and this one has none with any area")
    vertices = (mesh.vertices - mesh.centre) / mesh.diameter
    leaves = 1 << max((len(faces) // _LEAF).bit_length() - 1, 0)
    size = -(-len(faces) // leaves)
    slots = np.arange(leaves * size) % len(faces)
    middles = (vertices[faces[:, 0]] + vertices[faces[:, 1]] + vertices[faces[:, 2]])[slots]
    middles += np.random.default_rng(0).random(middles.shape) * 1e-9  # ties would unbalance the halves
    order = cKDTree(middles, leafsize=size).indices
    triangles = vertices[faces[slots[order]]].reshape(leaves, size, 3, 3)
    corners = triangles.reshape(leaves, -1, 3).swapaxes(0, 1)
    boxes = np.zeros((2 * leaves, 2, 3))
    boxes[leaves:, 0], boxes[leaves:, 1] = corners.min(0), corners.max(0)
    while leaves := leaves // 2:
        left, right = boxes[2 * leaves : 4 * leaves : 2], boxes[2 * leaves + 1 : 4 * leaves : 2]
        boxes[leaves : 2 * leaves, 0] = np.minimum(left[:, 0], right[:, 0])
        boxes[leaves : 2 * leaves, 1] = np.maximum(left[:, 1], right[:, 1])
    return triangles, (order < len(faces)).reshape(-1, size), boxes


@routine
def _seen_from(point: Vector, corners: Array) -> tuple[Vector, Vector, Vector]:
    return (
        minus((corners[0, 0], corners[0, 1], corners[0, 2]), point),
        minus((corners[1, 0], corners[1, 1], corners[1, 2]), point),
        minus((corners[2, 0], corners[2, 1], corners[2, 2]), point),
    )


@routine
def _box_gap(boxes: Array, node: int, point: Vector) -> float:
    """Squared."""
    x = max(boxes[node, 0, 0] - point[0], point[0] - boxes[node, 1, 0], 0.0)
    y = max(boxes[node, 0, 1] - point[1], point[1] - boxes[node, 1, 1], 0.0)
    z = max(boxes[node, 0, 2] - point[2], point[2] - boxes[node, 1, 2], 0.0)
    return x * x + y * y + z * z


@routine
def _to_triangle(a: Vector, b: Vector, c: Vector, within: float) -> tuple[float, float]:
    """The distance from the origin, and the origin's height over the face times the face's angle there.

    The distance is infinite if even the face's plane is not `within` reach.
    """
    normal = cross(minus(b, a), minus(c, a))
    height = -dot(normal, a) / np.sqrt(dot(normal, normal))
    if not abs(height) <= within:
        return np.inf, 0.0
    square, angle, inside = np.inf, np.pi, True
    for _ in range(3):
        if dot(cross(a, b), normal) < 0:  # beyond the side a, b
            inside, side = False, minus(b, a)
            share = min(max(-dot(a, side) / dot(side, side), 0.0), 1.0)
            foot = a[0] + share * side[0], a[1] + share * side[1], a[2] + share * side[2]
            if dot(foot, foot) < square:
                square, angle = dot(foot, foot), np.pi
                if (share == 0 or share == 1) and square <= within * within:
                    u, v = (side, minus(c, a)) if share == 0 else (minus(a, b), minus(c, b))
                    angle = np.arctan2(np.sqrt(dot(normal, normal)), dot(u, v))
        a, b, c = b, c, a
    return (abs(height), np.pi * height) if inside else (np.sqrt(square), angle * height)


@kernel
def face_distances(triangles: Array, point: Vector) -> Array:
    """From one point to each of (m, 3, 3) triangles, all of which have some area."""
    distances = np.empty(len(triangles))
    for n in range(len(triangles)):
        a, b, c = _seen_from(point, triangles[n])
        distances[n] = _to_triangle(a, b, c, np.inf)[0]
    return distances


@kernel
def _search(triangles: Array, counted: Array, boxes: Array, points: Array) -> Array:
    distances = np.full(len(points), np.nan)
    nodes, gaps = np.empty(64, np.int64), np.empty(64)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        if not dot(point, point) < np.inf:
            continue
        least, side, waiting = np.inf, 0.0, 1
        nodes[0], gaps[0] = 1, 0
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            if gaps[waiting] > (least + _TIE) ** 2:
                continue
            if node < len(triangles):
                left, right = _box_gap(boxes, 2 * node, point), _box_gap(boxes, 2 * node + 1, point)
                nodes[waiting], gaps[waiting] = 2 * node + (left <= right), max(left, right)
                nodes[waiting + 1], gaps[waiting + 1] = 2 * node + (left > right), min(left, right)
                waiting += 2
                continue
            leaf = node - len(triangles)
            for slot in range(triangles.shape[1]):
                if not counted[leaf, slot]:
                    continue
                a, b, c = _seen_from(point, triangles[leaf, slot])
                distance, vote = _to_triangle(a, b, c, least + _TIE)
                if distance <= least + _TIE:
                    side = vote + (side if distance >= least - _TIE else 0.0)
                    least = min(least, distance)
        distances[index] = least if side >= 0 else -least
    return distances
