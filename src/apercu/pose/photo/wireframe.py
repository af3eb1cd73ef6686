"""The model's lines: a wire frame's own, or the creases and outline of a mesh."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from apercu.arrays import Array
from apercu.geometry.deviation import face_distances
from apercu.geometry.mesh import Mesh, edge_numbers
from apercu.geometry.points import unit
from apercu.geometry.simplify import simplified, welded
from apercu.geometry.winding import flipped, is_one_sided, wound_outwards

MAX_FACES = 2000
MAX_EDGES = 4000  # the longest are kept
CREASE_DEG = 40.0
STUB = 0.06  # diameters under which a crease is taken for a piece of a rough or curved one
ON_FACE = 0.006  # diameters within which an edge is drawn on a face
BEND_DEG = (2.0, 50.0)  # between neighbouring edges of a curve


class Kind(IntEnum):
    STRAIGHT = 0
    CURVED = 1  # a piece of a curve, whose direction and ends mean little
    OUTLINE = 2  # on a smooth surface, so seen only where that turns away


@dataclass(frozen=True, eq=False)
class WireFrame:
    """An edge shows where either of its `normals` faces the camera, or if they are zero."""

    ends: Array  # (n, 2, 3)
    normals: Array  # (n, 2, 3)
    kinds: Array
    curves: Array  # the number of the curve that each edge is part of, in order; or -1

    @property
    def lengths(self) -> Array:
        return np.linalg.norm(self.ends[:, 1] - self.ends[:, 0], axis=1)

    @property
    def directions(self) -> Array:
        return unit(self.ends[:, 1] - self.ends[:, 0])


def hiding_surface(mesh: Mesh, cameras_from_model: Array) -> Mesh:
    """Few faces, wound outwards. An open front keeps its winding, unless the examples see its other side."""
    surface = simplified(Mesh(mesh.vertices, mesh.faces), MAX_FACES)
    if not (len(mesh.edges) and np.abs(surface.area_vectors).sum() > 0):
        return surface
    if not is_one_sided(surface):
        return wound_outwards(surface)
    eyes = -np.einsum("nji,nj->ni", cameras_from_model[:, :3, :3], cameras_from_model[:, :3, 3])
    towards = unit(eyes[:, None] - surface.vertices[surface.faces].mean(1))
    behind = (towards * surface.area_vectors).sum() < 0
    return flipped(surface, np.full(len(surface.faces), behind))


def wire_frame(mesh: Mesh, surface: Mesh) -> WireFrame:
    if not len(mesh.edges):
        return _lent_by(surface)
    ends = mesh.vertices[mesh.edges]
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    ends = ends[np.argsort(-lengths, kind="stable")[: min(MAX_EDGES, np.count_nonzero(lengths))]]
    return _joined(ends, _normals_beside(ends, surface, mesh.diameter), mesh.diameter)


def _normals_beside(ends: Array, surface: Mesh, diameter: float) -> Array:
    """Of the face nearest to each edge, and of the face on it that differs most from that."""
    normals, real = np.zeros((len(ends), 2, 3)), np.linalg.norm(surface.area_vectors, axis=1) > 0
    triangles, facing = surface.vertices[surface.faces[real]] / diameter, unit(surface.area_vectors[real])
    is_front = bool(real.any()) and is_one_sided(surface)
    for number, middle in enumerate(ends.mean(1) / diameter if real.any() else ()):
        gaps = face_distances(triangles, tuple(middle))
        if gaps.min() < ON_FACE or is_front:
            first, near = facing[gaps.argmin()], facing[gaps <= max(ON_FACE, gaps.min())]
            normals[number] = first, near[(near @ first).argmin()]
    return normals


def _lent_by(surface: Mesh) -> WireFrame:
    vertices, faces, original = welded(surface.vertices, surface.faces)
    keys, facing = edge_numbers(faces, len(vertices)), unit(surface.area_vectors[original])
    pairs = np.column_stack(np.divmod(keys, len(vertices)))
    first = np.unique(keys, return_index=True)[1]
    last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    ends, normals = vertices[pairs[first]], np.stack([facing[first // 3], facing[last // 3]], 1)
    flatness = (normals[:, 0] * normals[:, 1]).sum(1)
    sharp = (flatness < np.cos(np.radians(CREASE_DEG))) | (first == last)
    smooth = ~sharp & (flatness < 1 - 1e-6)
    creases = _joined(ends[sharp], normals[sharp], surface.diameter)
    stubs = creases.lengths < STUB * surface.diameter
    return WireFrame(
        np.r_[creases.ends, ends[smooth]],
        np.r_[creases.normals, normals[smooth]],
        np.r_[np.where(stubs, Kind.CURVED, creases.kinds), np.full(smooth.sum(), Kind.OUTLINE)],
        np.r_[creases.curves, np.full(smooth.sum(), -1)],
    )


def _joined(ends: Array, normals: Array, diameter: float) -> WireFrame:
    """Edges that run straight on become one, and runs of gentle bends are marked as curves."""
    rows: list[tuple[Array, Array, int]] = []
    for number, path in enumerate(_smooth_paths(ends, diameter)):
        pieces: list[tuple[Array, Array]] = []
        for edge, start in path:
            line = ends[edge, ::-1] if start else ends[edge]
            straight_on = pieces and _bend_deg(pieces[-1][0], line) < BEND_DEG[0]
            if straight_on and np.allclose(np.sort(pieces[-1][1], 0), np.sort(normals[edge], 0), atol=0.1):
                pieces[-1] = np.array([pieces[-1][0][0], line[1]]), normals[edge]
            else:
                pieces.append((line, normals[edge]))
        lengths = np.array([np.linalg.norm(line[1] - line[0]) for line, _ in pieces])
        short = lengths < 1.8 * np.median(lengths)
        runs = np.cumsum(~short)
        curved = short & (np.bincount(runs, short)[runs] >= 3)
        curves = np.where(curved, number * len(ends) + runs, -1)
        rows += [(*piece, curve) for piece, curve in zip(pieces, curves, strict=True)]
    lines, beside = (np.reshape([row[column] for row in rows], (-1, 2, 3)) for column in (0, 1))
    curves = np.array([row[2] for row in rows], np.int64)
    return WireFrame(lines, beside, np.where(curves < 0, Kind.STRAIGHT, Kind.CURVED), curves)


def _bend_deg(before: Array, after: Array) -> float:
    cosine = unit(before[1] - before[0]) @ unit(after[1] - after[0])
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def _smooth_paths(ends: Array, diameter: float) -> list[list[tuple[int, int]]]:
    """Each edge once, with the end at which its path enters it."""
    meeting: dict[tuple[float, ...], list[tuple[int, int]]] = {}
    for place, point in enumerate(np.round(ends.reshape(-1, 3) / diameter, 5).tolist()):
        meeting.setdefault(tuple(point), []).append(divmod(place, 2))
    outwards = unit(ends[:, ::-1] - ends)
    onward: dict[tuple[int, int], tuple[int, int]] = {}
    for tips in meeting.values():
        pairs = [(outwards[a] @ outwards[b], a, b) for n, a in enumerate(tips[:8]) for b in tips[:n]]
        for cosine, a, b in sorted(pairs):
            if -cosine > np.cos(np.radians(BEND_DEG[1])) and a not in onward and b not in onward:
                onward[a], onward[b] = b, a
    paths, free = [], set(range(len(ends)))
    tips = [(edge, end) for edge in range(len(ends)) for end in range(2)]
    for start in sorted(tips, key=lambda tip: tip in onward):  # open paths first, then loops
        path, tip = [], start
        while tip[0] in free:
            free.remove(tip[0])
            path.append(tip)
            tip = onward.get((tip[0], 1 - tip[1]), tip)
        paths += [path] if path else []
    return paths
