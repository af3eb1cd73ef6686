"""Invented classes: random compounds of cylinders, from which the shipped surface features are learned.

A class's number seeds its plan. A member departs from the plan in proportions, joints and optional parts.
"""

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import unit
from apercu.shape import sweep as sw
from apercu.shape.builder import PROFILES, Builder, X, Y, Z


def _creature(b: Builder) -> None:
    width = b.size(0.15, 0.8)
    box = np.array([1, width, width * b.size(0.45, 1.4)])
    profile, turn = b.profile(1, 4, 4, wavy=0.15), b.place(-0.5, 0.5)
    b.add([b.rod(-X, X, 2, (box[2], box[1]), 1, profile, Z, turn)])
    for _ in b.chapters(0, 1, 2, 2, 3, 4):
        along, paired = b.pick([-0.75, 0.75, b.place(-0.7, 0.7)]), b.chance(0.7)
        start = np.array([along, 0.5 * paired, b.place(-0.4, 0.4)]) * box - Z * turn * (along + 1) ** 2 / 4
        way = np.array(
            [along * b.pick([0, 0.5, 3]), b.pick([0.1, 0.3, 1.5]) * paired, b.pick([-1, -1, 0.05, 0.5])]
        )
        sides = [np.ones(3), np.array([1, -1, 1])][: 1 + paired]
        b.limbs([start * side for side in sides], [way * side for side in sides], b.size(0.5, 2.6))
    if b.chance(0.5):
        radius, way = b.size(0.15, 0.5), X + Z * b.place(-0.3, 1.2) + 0.15 * b.rng.normal(size=3)
        head = b.rod(
            0.85 * X - 0.8 * turn * Z, way, radius * b.size(2, 3.5), (radius, radius), 1, b.profile(1, 4)
        )
        b.add([head])
    for _ in b.chapters(0, 0, 1, 2, 3):
        b.fitting(0.85 * box, np.zeros(3))


def _machine(b: Builder) -> None:
    box, boxy = np.array([1, b.size(0.06, 0.7), 0]), b.chance(0.5)
    box[2] = box[1] * b.size(0.3, 2)
    profile = b.profile(0, 0, 2, 5, wavy=b.pick([0, 0.15])) if boxy else b.profile(1, 4, 4, 5, wavy=0.12)
    b.add([b.rod(-X, X, 2, (box[1], box[2]), b.pick([0, 0.3]) if boxy else 1, profile, Y)])
    for _ in b.chapters(1, 2, 3, 4, 5, 6):
        b.fitting(box, np.zeros(3))


def _frame(b: Builder) -> None:
    """Slabs, posts and panels at right angles, as furniture and buildings have."""
    width, height, thick = b.size(0.25, 1), b.size(0.4, 2.6), b.size(0.02, 0.3)
    roundness = b.pick([0, 0, 0.2, 1])
    levels = b.count(2, 6) if b.chance(0.25) else 1
    b.add([b.rod(Z * height * -k / levels, Z, thick, (1, width), roundness) for k in range(levels)])
    for _ in b.chapters(1, 2, 2, 3, 4):
        way = Z * b.pick([-1, -1, 1])
        kind = b.pick(["posts", "posts", "stem", "back", "sides", "row", "roof", "rails"])
        length, radius = height * (1 if way[2] < 0 else b.size(0.3, 1.3)), b.size(0.025, 0.14)
        corner, optional = np.array([1, width, 0]) * b.place(0.7, 0.97), b.chance(0.25)
        posts = ((radius, radius), float(b.rng.random() < 0.5), b.profile(0, 0, 2))
        if kind == "posts":
            b.add([b.rod(corner, way + corner * b.pick([0, 0, 0.2]), length, *posts)], "xy")
        elif kind == "stem":
            b.add([b.rod(0 * Z, way, length, (1.5 * radius,) * 2, 1, b.profile(0, wavy=0.25))])
            b.add(
                [b.rod(way * length, way, thick, (b.size(0.3, 0.8),) * 2, 1, b.profile(0, 2))], "", optional
            )
        elif kind == "back":
            b.add(
                [b.rod(corner * Y, way + Y * b.place(0, 0.2), length, (1, radius), roundness)],
                "y" * b.chance(0.3),
            )
        elif kind == "sides":
            b.add([b.rod(corner * X, way, length, (radius, width), roundness)], "x", optional)
        elif kind == "row":
            spots = np.linspace(-1, 1, b.count(3, 9) + 1)
            b.add([b.rod(corner * [x, 1, 0], way, length, *posts) for x in spots], "y" * b.chance(0.5))
        elif kind == "roof":
            b.add(
                [b.rod(Z * thick, Z, height * b.size(0.2, 1), (1, width), roundness, b.profile(0, 2, 3, 5))]
            )
        else:
            b.add([b.rod(corner + way * length * b.place(0.3, 1), -X, 2 * corner[0], *posts)], "y", optional)


def _turned(b: Builder) -> None:
    """A stack of pieces about one axis, which may be hollow and have handles, arms or a crown."""
    top, flat, roundness = 0.0, b.pick([1, 1, 1, 1, 0.6, 0.15]), b.pick([1, 1, 1, 0])
    pieces, stack = int(b.pick([1, 1, 2, 2, 3, 4])), []
    for piece in range(pieces):
        radius, height = b.size(0.05 if pieces > 1 else 0.3, 1), b.size(0.15 if pieces > 1 else 0.8, 2.4)
        profile = b.profile(0, 0, 1, 2, 3, 4, 5, wavy=b.pick([0, 0.1, 0.3]))[:: int(b.pick([1, -1]))]
        stack.append(b.rod(Z * top, Z, height, (radius, radius * flat), roundness, profile))
        if piece == pieces - 1 and b.chance(0.35):
            stack[-1][sw.WALL], stack[-1][sw.OPEN + 1] = radius * b.size(0.02, 0.15), 1
        b.add(stack[-1:], "", piece > 1 and b.chance(0.3))
        top += 0.95 * height
    host = stack[int(b.pick(range(pieces)))]
    radius, middle = host[sw.HALF_WIDTH] * host[sw.SCALE + 3], host[2] + host[sw.END] / 2
    if b.chance(0.35):
        span, thick = host[sw.END] * b.size(0.15, 0.4), b.size(0.03, 0.1)
        handle = b.rod(
            0.9 * radius * X + (middle + span) * Z, X, 3.3 * span, (thick, 1.4 * thick), 1, wide=Z, turn=3.3
        )
        b.add([handle], "x" * b.chance(0.4), b.chance(0.3))
    if b.chance(0.45):
        count, rise, level = b.count(2, 10), b.place(-1.2, 2), b.pick([0.0, middle, top, top])
        angles = np.arange(count) * b.pick([2 * np.pi, 2 * np.pi, 1.5]) / count
        ways = [np.array([np.cos(angle), np.sin(angle), rise]) for angle in angles]
        b.limbs([way * [0.4 * radius, 0.4 * radius, 0] + level * Z for way in ways], ways, b.size(0.6, 3))
    if b.chance(0.25):
        b.fitting(np.array([radius, radius * flat, host[sw.END] / 2]), middle * Z)


def _cluster(b: Builder) -> None:
    """Many like pieces at random places: leaves on a stem, blocks on a slab, or bumps on a lump."""
    kind, height, spread = b.pick(["leaves", "leaves", "blocks", "bumps"]), b.size(0.5, 3), b.size(0.5, 1.4)
    piece, stretch, count = b.size(0.06, 0.3), b.size(1, 6), b.count(4, 30)
    if kind == "blocks":
        b.add([b.rod(0 * Z, -Z, b.size(0.02, 0.6), (1, spread), 0)])
        spots = b.rng.uniform(-0.8, 0.8, (count // 2 + 1, 3)) * [1, spread, 0]
        sizes = 1.5 * piece * np.exp(0.4 * b.rng.normal(size=spots.shape))
        b.add([b.rod(spot, Z, stretch * z, (x, y), 0) for spot, (x, y, z) in zip(spots, sizes, strict=True)])
    elif kind == "leaves":
        b.add(
            [
                b.rod(
                    0 * Z, -Z, height, (b.size(0.02, 0.2),) * 2, 1, PROFILES[2, ::-1], X, 0.2 * b.rng.normal()
                )
            ]
        )
        spots = b.rng.normal(size=(count, 3)) * [spread, spread, b.size(0.3, 2)] * b.pick([0.05, 0.3, 0.45])
        ways, flat = b.rng.normal(size=(count, 3)) + Z * b.place(-0.5, 1.5), b.pick([0.05, 0.05, 0.3, 1])
        half, turn = (piece * flat, piece), b.pick([0, 1])
        b.add(
            [
                b.rod(s, w, 2 * piece * stretch, half, 1, PROFILES[4], Z, turn)
                for s, w in zip(spots, ways, strict=True)
            ]
        )
        if b.chance(0.4):
            b.add([b.rod(-height * Z, -Z, b.size(0.1, 1), (b.size(0.3, 0.7),) * 2, 1, b.profile(0, 2))])
    else:
        body = b.rod(-Z, Z, 2, (spread * 0.8, b.size(0.3, 0.9)), 1, b.profile(1, 5, wavy=0.12))
        b.add([body])
        for _ in b.chapters(1, 2, 3, 5):
            way = unit(np.array([b.place(-1, 1), b.place(0, 1) * b.pick([0, 1]), b.place(-1, 1)]))
            start, radius = 0.7 * way * [*body[sw.HALF_WIDTH : sw.CORNER], 1], b.size(0.1, 0.6)
            b.add(
                [b.rod(start, way, b.size(0.35, 1), (radius, radius * b.size(0.4, 1)), 1, b.profile(0, 5))],
                "y" * bool(way[1]),
            )


def _skin(sweeps: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array, float]:
    """Points drawn by area from the sweeps' sides and caps, the sweep of each, and the whole area."""
    axis, frames, scale = sw.spines(sweeps, sw.KNOTS)
    rings = axis[:, :, None] + scale[..., None, None] * (sw.outlines(sweeps)[:, None] @ frames)
    hubs = np.where(
        sweeps[:, sw.OPEN : sw.OPEN + 2, None, None] > 0, rings[:, [0, -1]], axis[:, [0, -1], None]
    )
    rings = np.concatenate([hubs[:, :1], rings, hubs[:, 1:]], axis=1)
    turned = np.roll(rings, 1, axis=2)
    apex = np.stack([rings[:, :-1], turned[:, 1:]], axis=1)
    first, second = rings[:, None, 1:] - apex, turned[:, None, :-1] - apex
    normals = np.cross(first, second)
    areas = np.sqrt(np.einsum("...d,...d", normals, normals))
    totals = np.cumsum(areas * (1 + (sweeps[:, sw.WALL] > 0))[:, None, None, None])
    faces = rng.permutation(np.searchsorted(totals, np.sort(rng.random(count)) * totals[-1]))
    owner, shares = faces // areas[0].size, rng.random((2, count, 1))
    shares = np.where(shares.sum(axis=0) > 1, 1 - shares, shares)
    lift = (rng.integers(2, size=count) - 0.5) * sweeps[owner, sw.WALL] / areas.ravel()[faces]
    apex, first, second, normals = (array.reshape(-1, 3)[faces] for array in (apex, first, second, normals))
    return apex + shares[0] * first + shares[1] * second + lift[:, None] * normals, owner, totals[-1] / 2


def invent(
    kind: int, rng: np.random.Generator, count: int = 2048, looseness: tuple[float, float] = (0.1, 0.4)
) -> tuple[Array, Array, float]:
    """About `count` centred points of unit radius on a member of class `kind`, their parts and spacing."""
    builder = Builder(kind, rng, looseness)
    (_creature, _machine, _frame, _turned, _cluster, _machine, _creature, _turned)[kind % 8](builder)
    sweeps = np.array(builder.sweeps)
    points, owner, area = _skin(sweeps, count * 5 // 4, rng)
    spacing, parts = np.sqrt(area / len(points)), np.array(builder.parts)[owner]
    if len(sweeps) < 24 and rng.random() < 0.7:  # other models keep their inner faces, as CAD files do
        columns = np.ascontiguousarray(points.T, np.float32)
        gaps = sw.distances(sweeps, columns, columns)[0]
        gaps[owner, np.arange(len(owner))] = 0
        outer = gaps.min(axis=0) > -0.01
        points, parts = points[outer], parts[outer]
    if kind % 8 in (0, 4, 6) or rng.random() < 0.15:  # grown things are never quite straight
        points = points + np.sin(points @ rng.normal(0, 1.6, (3, 5)) + rng.uniform(0, 7, 5)) @ rng.normal(
            0, 0.025, (5, 3)
        )
    points = points - points.mean(axis=0)
    radius = np.sqrt((points * points).sum(axis=1).mean())
    return points / radius, parts, float(spacing / radius)
