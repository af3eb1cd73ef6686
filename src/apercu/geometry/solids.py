"""Closed meshes made from a few numbers, wound outwards: clutter for training scenes, and the demo's part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from apercu.arrays import Array, checked
from apercu.errors import InputError
from apercu.geometry.ears import ears
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import pose_from, random_rotation, rotation_about
from apercu.geometry.simplify import welded


def box(size: Sequence[float] | Array) -> Mesh:
    """A box with sides (x, y, z), centred on the origin."""
    x, y, z = size
    return extrusion(np.array([[-x, -y], [x, -y], [x, y], [-x, y]]) / 2, z)


def cylinder(radius: float, height: float, segments: int = 48) -> Mesh:
    """A cylinder along z, centred on the origin."""
    return revolution(
        [(0, -height / 2), (radius, -height / 2), (radius, height / 2), (0, height / 2)], segments
    )


def sphere(radius: float, segments: int = 32) -> Mesh:
    latitude = np.linspace(0, np.pi, segments // 2 + 1)
    return revolution(radius * np.c_[np.sin(latitude), -np.cos(latitude)], segments)


def revolution(profile: Any, segments: int = 48) -> Mesh:
    """The outline (n, 2) of (radius, z), turned about z. Its last point joins its first."""
    outline = _anticlockwise(profile)
    turn = np.arange(segments) * (2 * np.pi / segments)
    radius, z = outline[:, :1], outline[:, 1:]
    vertices = np.stack(np.broadcast_arrays(radius * np.cos(turn), radius * np.sin(turn), z), -1)
    rings = np.arange(len(outline) * segments).reshape(-1, segments)
    vertices, faces, _ = welded(vertices.reshape(-1, 3), _band(rings, np.roll(rings, -1, axis=0)))
    return Mesh(vertices, faces)


def extrusion(outline: Any, height: float, holes: Sequence[Any] = ()) -> Mesh:
    """A simple polygon (n, 2), less any polygons inside it, from z = -height / 2 to height / 2."""
    loops = [_anticlockwise(outline), *(_anticlockwise(hole)[::-1] for hole in holes)]
    points = np.concatenate(loops)
    count = len(points)
    rings = np.split(np.arange(count), np.cumsum([len(loop) for loop in loops[:-1]], dtype=int))
    loop = np.array(_bridged(points, rings))
    cap = loop[ears(points[loop])]
    if _turn(*points[cap.T]).min() < -1e-12 * np.ptp(points) ** 2:
        raise InputError("an outline may not cross itself")
    vertices = np.c_[np.tile(points, (2, 1)), np.repeat([-height / 2, height / 2], count)]
    walls = [_band(ring, ring + count) for ring in rings]
    return Mesh(vertices, np.concatenate([cap[:, ::-1], cap + count, *walls]))


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """All the faces in one mesh; overlaps stay. Vertex colours are kept if every mesh has them."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    colors = [mesh.colors for mesh in meshes if mesh.colors is not None]
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
        colors=np.concatenate(colors) if len(colors) == len(meshes) else None,
    )


def circle(radius: float, centre: Any = (0, 0), segments: int = 24, degrees: Any = None) -> Array:
    """(segments, 2) outline of a circle, or of its arc between two `degrees`."""
    start, end = degrees or (0, 360)
    turn = np.radians(np.linspace(start, end, segments, endpoint=degrees is not None))
    return radius * np.c_[np.cos(turn), np.sin(turn)] + centre


def bracket() -> Mesh:
    """An asymmetric bearing bracket about 12 cm across: a drilled foot, a bored lug, a rib and a boss."""

    def at(mesh: Mesh, x: float, y: float, z: float, axis: Any = (1, 0, 0), degrees: float = 0) -> Mesh:
        return mesh.moved(pose_from(rotation_about(axis, np.radians(degrees)), (x, y, z)))

    def tube(bore: float, radius: float, length: float) -> Mesh:
        end = length / 2
        rim = [(radius, 1 - end), (radius, end - 1), (radius - 1, end), (bore + 1, end), (bore, end - 1)]
        return revolution([(bore, -end), (radius - 1, -end), *rim], 32)

    corners = [(16, (38, -14), (-90, 0)), (6, (48, 24), (0, 90)), (8, (-42, 22), (90, 180))]
    outline = [*(circle(r, centre, 8, arc) for r, centre, arc in corners), np.array([(-50, -10), (-30, -30)])]
    slot = np.r_[circle(5, (-17, -14), 9, (-90, 90)), circle(5, (-29, -14), 9, (90, 270))]
    foot = extrusion(np.concatenate(outline), 10, [slot, circle(6, (38, -14)), circle(4.5, (41, 19))])
    cheek = np.r_[[(-40, 0), (26, 0)], circle(20, (-14, 36), 14, (35, 170))]
    lug = extrusion(cheek, 10, [circle(12, (-14, 36))])
    rib = extrusion([(-22, 0), (20, 0), (20, 22), (14, 22)], 7)
    parts = [
        at(foot, 0, 0, 5),
        at(lug, 0, 25, 10, degrees=90),
        at(tube(11, 18, 24), -14, 21, 46, degrees=90),
        at(at(rib, 0, 0, 0, degrees=90), 4, 0, 10, (0, 0, 1), 90),
        at(tube(6, 12, 12), 38, -14, 16),
    ]
    return _centred(joined(parts)).scaled(0.001)


def random_solid(rng: np.random.Generator, diameter: float) -> Mesh:
    """A box, can, bottle, bowl, prism, blob or compound of few faces, centred on the origin."""
    makers = (_carton, _carton, _can, _bottle, _bowl, _prism, _blob, _blob, _compound, _compound)
    mesh = _centred(makers[rng.integers(len(makers))](rng))
    return mesh.scaled(diameter / mesh.diameter)


def _carton(rng: np.random.Generator) -> Mesh:
    return box(rng.uniform((0.5, 0.3, 0.1), 1))


def _can(rng: np.random.Generator) -> Mesh:
    return cylinder(rng.uniform(0.1, 0.5), rng.uniform(0.25, 1), 24)


def _bottle(rng: np.random.Generator) -> Mesh:
    body, shoulder, neck = rng.uniform(0.12, 0.3), rng.uniform(0.45, 0.7), rng.uniform(0.25, 0.7)
    side = [(body * rng.uniform(0.8, 1), 0), (body, 0.2), (body * rng.uniform(0.8, 1.1), shoulder)]
    top = [(body * (0.7 + 0.3 * neck), shoulder + 0.1), (body * neck, shoulder + 0.2), (body * neck, 1)]
    mesh = revolution([(0, 0), *side, *top, (0, 1)], 20)
    return replace(mesh, vertices=mesh.vertices * (1, min(1, rng.uniform(0.5, 1.5)), 1))


def _bowl(rng: np.random.Generator) -> Mesh:
    """From a dish to a cup."""
    foot, depth, rise = rng.uniform(0.4, 0.95), rng.uniform(0.4, 2.2), np.linspace(0, 1, 4)
    outside = np.c_[foot + (1 - foot) * np.sin(rise * np.pi / 2), rise * depth]
    inside = (outside * (0.92, 1 - 0.08 / depth) + (0, 0.08))[::-1]
    return revolution([(0, 0), *outside, *inside, (0, 0.08)], 20)


def _prism(rng: np.random.Generator) -> Mesh:
    corners = int(rng.integers(3, 9))
    return extrusion(circle(1, segments=corners) * rng.uniform(0.35, 1, (corners, 1)), rng.uniform(0.1, 1.5))


def _blob(rng: np.random.Generator) -> Mesh:
    ball = sphere(1, 20)
    waves = np.sin(ball.vertices @ rng.normal(0, 1.8, (3, 6)) + rng.uniform(0, 2 * np.pi, 6))
    swell = np.exp(waves.sum(1, keepdims=True) * rng.uniform(0.02, 0.18))
    return replace(ball, vertices=ball.vertices * swell * rng.uniform(0.4, 1, 3))


def _compound(rng: np.random.Generator) -> Mesh:
    parts = [_carton(rng) if rng.random() < 0.5 else _blob(rng).scaled(0.5)]
    for _ in range(rng.integers(1, 4)):
        part = (_carton, _can, _prism)[rng.integers(3)](rng).scaled(rng.uniform(0.3, 0.8))
        square = rotation_about(np.eye(3)[rng.integers(3)], np.pi / 2)
        anchor = parts[0].vertices[rng.integers(len(parts[0].vertices))] * 0.7
        parts.append(part.moved(pose_from(square if rng.random() < 0.6 else random_rotation(rng), anchor)))
    return joined(parts)


def _centred(mesh: Mesh) -> Mesh:
    return replace(mesh, vertices=mesh.vertices - mesh.centre)


def _turn(a: Array, b: Array, c: Array) -> Array:
    """Twice the area of the plane triangle a, b, c; positive if it is anticlockwise."""
    u, v = b - a, c - a
    return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]


def _anticlockwise(outline: Any) -> Array:
    points = checked(outline, "an outline", (None, 2))
    area = _turn(points[:1], points, np.roll(points, -1, axis=0)).sum()
    if not abs(area) > 0:
        raise InputError("an outline must enclose some area")
    return points if area > 0 else points[::-1]


def _band(lower: Array, upper: Array) -> Array:
    """Faces between rings of vertex numbers, which run along the last axis."""
    next_lower, next_upper = np.roll(lower, -1, axis=-1), np.roll(upper, -1, axis=-1)
    return np.stack([lower, next_lower, next_upper, lower, next_upper, upper], -1).reshape(-1, 3)


def _bridged(points: Array, rings: list[Array]) -> list[int]:
    """One loop that takes in each hole, along the shortest cut to it that crosses no side."""
    loop = rings[0].tolist()
    sides = [(a, b) for ring in rings for a, b in zip(ring, np.roll(ring, -1), strict=True)]
    for hole in sorted(rings[1:], key=lambda ring: -points[ring, 0].max()):
        start, (c, d) = points[hole, 0].argmax(), points[np.array(sides).T]
        a = points[hole[start]]
        for place in np.argsort(np.linalg.norm(points[loop] - a, axis=1)):
            b = points[loop[place]]
            crossed = (_turn(a, b, c) * _turn(a, b, d) < 0) & (_turn(c, d, a) * _turn(c, d, b) < 0)
            if b[0] > a[0] and loop.count(loop[place]) == 1 and not crossed.any():
                break
        else:
            raise InputError("an extrusion's holes must lie inside its outline, and apart")
        sides.append((hole[start], loop[place]))
        loop[place:place] = [loop[place], *np.roll(hole, -start).tolist(), hole[start]]
    return loop
