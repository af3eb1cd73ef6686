"""Edge collapse by quadric error (Garland and Heckbert, 1997), in rounds of edges that share no vertex.

A quadric is the ten numbers (xx, xy, xz, yy, yz, zz, x, y, z, 1) of a sum of squared distances to planes.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel, routine
from apercu.geometry.mesh import edge_numbers
from apercu.geometry.triples import Vector, cross, dot, minus

_ROUND = 0.3  # the share of edges, cheapest first, that one round tries
_MIN_COSINE = 0.3  # between a face's normals before and after a collapse


def collapsed(vertices: Array, faces: Array, max_faces: int) -> tuple[Array, Array]:
    """A welded mesh of about unit size with at most `max_faces`. Unused vertices stay."""
    vertices, count = vertices.copy(), len(vertices)
    quadrics, boldness = None, 0
    while len(faces) > max_faces:
        starts, keys = faces.ravel(), edge_numbers(faces, count)
        edges, uses = np.unique(keys, return_counts=True)
        if quadrics is None:
            quadrics = _quadrics(vertices, faces, np.isin(keys, edges[uses == 1]))
        edges = np.column_stack(np.divmod(edges, count))
        places = _best_places(vertices, quadrics, edges)
        surplus = len(faces) - max_faces
        tried = max(int(min(_ROUND * len(edges), surplus + 0.02 * len(edges))), 1) << min(boldness, 6)
        order = np.argsort(places[:, 3], kind="stable")[:tried]
        around = np.argsort(starts, kind="stable") // 3
        firsts = np.r_[0, np.cumsum(np.bincount(starts, minlength=count))]
        # Only when nothing else is left may a collapse close a hole or fold a face.
        careful = tried < 2 * len(edges) and boldness < 7
        merged = _collapse(
            vertices, quadrics, faces, around, firsts, edges[order], places[order], surplus, careful
        )
        faces = merged[faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
        boldness = boldness + 1 if len(faces) - max_faces > 0.98 * surplus else 0
    return vertices, faces


def _quadrics(vertices: Array, faces: Array, on_border: Array) -> Array:
    """Of each vertex: its faces' planes by area, and planes square to them that hold a border in place."""
    quadrics = np.zeros((len(vertices), 10))

    def add(normals: Array, weights: Array, corners: Array) -> None:
        x, y, z = (normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300)).T
        w = -np.einsum("dn,nd->n", np.array([x, y, z]), vertices[corners[:, 0]])
        terms = (x, x), (x, y), (x, z), (y, y), (y, z), (z, z), (x, w), (y, w), (z, w), (w, w)
        for term, (p, q) in enumerate(terms):
            for corner in corners.T:
                quadrics[:, term] += np.bincount(corner, weights * p * q, len(vertices))

    first = vertices[faces[:, 0]]
    normals = np.cross(vertices[faces[:, 1]] - first, vertices[faces[:, 2]] - first)
    add(normals, np.linalg.norm(normals, axis=1), faces)
    face, side = np.divmod(np.flatnonzero(on_border), 3)
    border = np.c_[faces[face, side], faces[face, (side + 1) % 3]]
    along = vertices[border[:, 1]] - vertices[border[:, 0]]
    add(np.cross(along, normals[face]), 4 * (along**2).sum(1), border)
    return quadrics


@routine
def _row(rows: Array, index: int) -> Vector:
    return rows[index, 0], rows[index, 1], rows[index, 2]


@kernel
def _best_places(vertices: Array, quadrics: Array, edges: Array) -> Array:
    """(n, 4): where each edge would shrink to, and the error there."""
    places, q = np.empty((len(edges), 4)), np.empty(10)
    for index in range(len(edges)):
        i, j = edges[index, 0], edges[index, 1]
        for term in range(10):
            q[term] = quadrics[i, term] + quadrics[j, term]
        a, b = _row(vertices, i), _row(vertices, j)
        # A weak pull to the middle settles the directions that the planes leave free.
        pull = 1e-5 * (q[0] + q[3] + q[5]) + 1e-60
        u, v, w = (q[0] + pull, q[1], q[2]), (q[1], q[3] + pull, q[4]), (q[2], q[4], q[5] + pull)
        half = pull / 2
        right = half * (a[0] + b[0]) - q[6], half * (a[1] + b[1]) - q[7], half * (a[2] + b[2]) - q[8]
        scale = 1 / dot(u, cross(v, w))
        p = dot(right, cross(v, w)) * scale, dot(right, cross(w, u)) * scale, dot(right, cross(u, v)) * scale
        error = dot(p, (dot(u, p), dot(v, p), dot(w, p))) - pull * dot(p, p) + 2 * dot(p, (q[6], q[7], q[8]))
        places[index, 0], places[index, 1], places[index, 2] = p
        places[index, 3] = error + q[9] + 1e-7 * dot(minus(a, b), minus(a, b)) ** 2  # on a plane, short first
    return places


@kernel
def _collapse(
    vertices: Array,
    quadrics: Array,
    faces: Array,
    around: Array,
    firsts: Array,
    edges: Array,
    places: Array,
    surplus: int,
    careful: bool,
) -> Array:
    """Collapses edges in order until `surplus` faces are gone, and returns what each vertex has become.

    The faces at vertex v are `around[firsts[v] : firsts[v + 1]]`.
    """
    count = len(vertices)
    merged, spent, beside = np.empty(count, np.int64), np.empty(count, np.bool_), np.empty(count, np.int64)
    for vertex in range(count):
        merged[vertex], spent[vertex], beside[vertex] = vertex, False, -1
    for index in range(len(edges)):
        kept, lost, place = edges[index, 0], edges[index, 1], _row(places, index)
        if spent[kept] or spent[lost] or surplus <= 0:
            continue
        folds, shared_faces, shared_neighbours = False, 0, 0
        for end in (kept, lost):
            for slot in range(firsts[end], firsts[end + 1]):
                face = around[slot]
                corner = 0 if faces[face, 0] == end else 1 if faces[face, 1] == end else 2
                i, j = merged[faces[face, (corner + 1) % 3]], merged[faces[face, (corner + 2) % 3]]
                if i == j:
                    continue
                for neighbour in (i, j):
                    shared_neighbours += end == lost and beside[neighbour] == index
                    beside[neighbour] = index if end == kept else -1
                if kept + lost - end == i or kept + lost - end == j:
                    shared_faces += end == kept
                    continue
                a, b, c = _row(vertices, end), _row(vertices, i), _row(vertices, j)
                before, after = cross(minus(b, a), minus(c, a)), cross(minus(b, place), minus(c, place))
                folds |= dot(before, after) < _MIN_COSINE * np.sqrt(dot(before, before) * dot(after, after))
        if careful and (folds or shared_neighbours > shared_faces):
            continue
        vertices[kept, 0], vertices[kept, 1], vertices[kept, 2] = place
        for term in range(10):
            quadrics[kept, term] += quadrics[lost, term]
        merged[lost], spent[kept], spent[lost] = kept, True, True
        surplus -= shared_faces
    return merged
