"""The general generator: each pair of scene points that matches a model pair is one pose, tested alone."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.engine.context import Context
from apercu.engine.sources import generator
from apercu.geometry.normals import DepthMap, surface_at
from apercu.geometry.patches import cell_of, cells_across
from apercu.geometry.triples import dot
from apercu.geometry.vectors import (
    Pose,
    along,
    between,
    f32,
    i32,
    store_pose,
    times,
    u64,
)
from apercu.pose.depth.aspects import Aspects
from apercu.pose.depth.cues import score_of, scratch_for
from apercu.pose.depth.levels import GLANCE, ROUGH, ROUGH_SLACK, WORTHLESS, scored
from apercu.pose.depth.pair_table import (
    INNER_PROBES,
    PROBES,
    UNITS,
    PairTable,
    described,
    drawn,
    model_from_pair,
)
from apercu.pose.depth.scene import Scene, scene_of, seeds_of

MATCHES = 12  # model pairs tried for each scene pair
_LEAST_MARK = 3  # early tests must be lenient, or half-hidden objects fail them
_WINDOW = 0.65  # diameters across the square that partners are drawn from
_ROOM = np.dtype(
    [
        (name, kind, MATCHES * PROBES)
        for name, kind in (("pixel", "u4"), ("z", "f4"), ("seen", "f4"), ("mark", "i4"))
    ]
)


@generator(
    ROUGH,
    variants={
        "light": {"density": 7, "seeds": 100, "partners": 8, "batches": 3},
        "heavy": {"density": 20, "seeds": 380, "partners": 9},
    },
    batches=9,
    general="heavy",
)
def point_pairs(
    context: Context, *, density: float, seeds: int, partners: int, batch: int
) -> dict[str, Array] | None:
    """Draws pairs of oriented points, looks them up among the model's, and keeps each seed's best pose.

    There are `density` seeds on each object's worth of surface, and at most `seeds`.
    """
    scene, target, (cells, totals, objects) = scene_of(context), context.target, seeds_of(context)
    if not len(cells):
        return None
    count = min(seeds, int(density * (objects + 2)))
    starts = spread_seeds(cells, totals, batch * count + seeds**0.5, count)
    room = np.empty(1, _ROOM)
    return scored(
        *_proposed(
            target.aspects,
            target.few_pairs if "one of many" in context.offers else target.pairs,
            scene,
            starts,
            partners,
            batch * 1000 + seeds,
            scratch_for(scene),
            room,
        )
    )


def spread_seeds(cells: Array, totals: Array, skipped: float, count: int) -> Array:
    """Cells drawn by their running `totals` of weight: evenly, and between the `skipped` earlier ones."""
    shares = (np.arange(count) + skipped) * 0.6180339887498949 % 1
    return cells[np.searchsorted(totals, np.sort(shares) * totals[-1]).clip(max=len(cells) - 1)]


@inline
def _best_match(
    image: DepthMap, probes: Array, first: int, count: int, frame: Pose, diameter: float, room: Array
) -> tuple[int, int]:
    """The model pair whose probes best meet the scene, and its mark. Probes need no pose of their own."""
    fx, fy, cx, cy = image.intrinsics
    (x, y, z), scale, own = frame[3], diameter / f32(UNITS), room[0]
    cx, cy = cx + f32(0.5), cy + f32(0.5)
    across, down = (
        times(scale, along(times(fx, frame[0]), cx, frame[2])),
        times(scale, along(times(fy, frame[1]), cy, frame[2])),
    )
    away, origin = times(scale, frame[2]), (fx * x + cx * z, fy * y + cy * z)
    right, bottom, width = f32(image.width - 1), f32(image.height - 1), i32(image.width)
    for n in range(count * PROBES):
        k = u64(first * PROBES + n)
        probe = f32(probes[0, k]), f32(probes[1, k]), f32(probes[2, k])
        own.z[n] = far = max(dot(away, probe) + z, f32(1e-9))
        near = f32(1) / far
        column = min(max((dot(across, probe) + origin[0]) * near, f32(0)), right)
        row = min(max((dot(down, probe) + origin[1]) * near, f32(0)), bottom)
        own.pixel[n] = i32(row) * width + i32(column)
    for n in range(count * PROBES):  # alone in its loop, so that the others vectorise
        own.seen[n] = image.depth[own.pixel[n]]
    tolerance = f32(0.06) * diameter
    for n in range(count * PROBES):
        on, free = abs(own.seen[n] - own.z[n]) < tolerance, abs(own.seen[n]) - own.z[n] > tolerance
        own.mark[n] = i32(on) - i32(free) if n & (PROBES - 1) < INNER_PROBES else -i32(on)
    best, best_mark = 0, i32(-PROBES)
    for row in range(count):
        mark = i32(0)
        for k in range(PROBES):
            mark = i32(mark + own.mark[u64(row * PROBES + k)])
        best, best_mark = (row, mark) if mark > best_mark else (best, best_mark)
    return first + best, best_mark


@kernel
def _proposed(
    aspects: Aspects,
    pairs: PairTable,
    scene: Scene,
    seeds: Array,
    partners: int,
    salt: int,
    scratch: Array,
    room: Array,
) -> tuple[Array, Array]:
    image, diameter, state = scene.image, aspects.diameter, u64(salt)
    poses, scores = np.zeros((len(seeds), 4, 4)), np.full(len(seeds), WORTHLESS, np.float32)
    for seed in range(len(seeds)):
        row, column = divmod(seeds[seed], cells_across(image))
        point, normal = surface_at(image, 2 * column, 2 * row)
        side, tried, bar = _WINDOW * diameter * image.intrinsics[0] / point[2], 0, _LEAST_MARK
        for _ in range(8 * partners):
            state, across = drawn(state)
            state, down = drawn(state)
            state, luck = drawn(state)
            u = min(max(int(2 * column + side * (across - 0.5)), 0), image.width - 1)
            v = min(max(int(2 * row + side * (down - 0.5)), 0), image.height - 1)
            z = image.depth[v * image.width + u]
            if z <= 0 or abs(z - point[2]) > 0.45 * diameter:
                continue
            if luck > 0.35 and scene.segment_at[cell_of(image, u, v)] != scene.segment_at[seeds[seed]]:
                continue
            other, other_normal = surface_at(image, u, v)
            key, frame = described(point, normal, other, other_normal, diameter)
            filed = pairs.starts[key + 1] - pairs.starts[key] if key >= 0 else 0
            if filed == 0:
                continue
            state, luck = drawn(state)
            count = min(filed, MATCHES)
            first = pairs.starts[key] + int(luck * (filed - count + 1))
            match, mark = _best_match(image, pairs.probes, first, count, frame, diameter, room)
            if mark >= bar:
                bar, pose = mark, between(frame, model_from_pair(pairs.frames, match, diameter))
                score = score_of(aspects, scene, pose, np.int64(GLANCE), ROUGH_SLACK, scores[seed], scratch)
                if score > scores[seed]:
                    scores[seed] = score
                    store_pose(poses, seed, pose)
            tried += 1
            if tried == partners:
                break
    return poses, scores
