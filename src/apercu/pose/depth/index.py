"""One table of the point pairs of many objects, so that a pair of scene points is looked up once for all.

Round each pair lies a fixed cloud of probes, scaled to its length. A model's pair is filed with a bit for
each probe that is near its surface. A scene's pair has bits for the probes that meet the depth, and for those
in free space. Matching the two is then a count of common bits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.icp import POINTS, oriented
from apercu.geometry.normals import DepthMap, pixel_of, surface_at
from apercu.geometry.patches import cell_of, cells_across
from apercu.geometry.triples import Vector, dot, minus
from apercu.geometry.vectors import Pose, between, f32, i32, placed, store_pose, times, u64
from apercu.pose.depth.aspects import Aspects
from apercu.pose.depth.pair_table import KEYS, described, drawn, model_from_pair, store_frame
from apercu.pose.depth.scene import Scene
from apercu.pose.depth.target import Target
from apercu.workers import each

PARTNERS, MATCHES, KEPT = 8, 1024, 3  # pairs from a seed; rows tried for a pair; and its best rows
WORDS = 8
BITS = 64 * WORDS
SHORTEST, LONGEST = 0.2, 0.65  # of a pair, in its object's diameters
_NEAR = 0.16  # pair lengths from a probe to a surface that it meets
_MET = 4  # probes in free space that one on the depth makes up for, since outlines are rough
_PAIRS, _MOST_A_KEY = 20_000, 160  # of one object
_VOXELS, _VOXEL, _REACH = 56, 0.028, 4  # the grid of distances: its side, a voxel in diameters, and its range


def _probes() -> Array:
    """(3, BITS) in pair lengths, evenly spread in a flattened ball that lies mostly under the pair."""
    cube = 2 * (np.arange(4 * BITS)[:, None] * np.array([0.8191725134, 0.6710436067, 0.5497004779]) % 1) - 1
    ball = cube[np.linalg.norm(cube, axis=1) < 1][:BITS]
    ball *= np.linalg.norm(ball, axis=1, keepdims=True) ** 0.3
    return (ball * (1.9, 0.9, 1.7) - (0, 0.25, 0)).T.astype(np.float32, order="C")


_PROBES = _probes()


class Index(NamedTuple):
    """The pairs of key k are rows `starts[k]` to `starts[k + 1]`, with the objects' well mixed."""

    longest: float  # float32 metres, of a pair
    diameters: Array  # float32, of each object
    starts: Array
    owners: Array  # the object of each row
    frames: Array  # as in a `PairTable`
    bits: Array  # (rows, WORDS) uint64


def index_of(targets: Sequence[Target]) -> Index:
    diameters = np.array([target.model.diameter for target in targets], np.float32)
    longest = f32(LONGEST * diameters.max())
    room = len(targets) * _PAIRS
    keys, frames = np.empty(room, np.uint16), np.empty((room, 3, 4), np.int8)
    bits = np.empty((room, WORDS), np.uint64)

    def filed(owner: int) -> Array:
        own, target = slice(owner * _PAIRS, None), targets[owner]
        count = _file(target.coarse.aspects, _distances(target), longest, keys[own], frames[own], bits[own])
        return own.start + np.arange(count)

    rows = np.random.default_rng(0).permutation(np.concatenate(list(each(filed, range(len(targets))))))
    rows = rows[np.argsort(keys[rows], kind="stable")]
    starts = np.r_[0, np.cumsum(np.bincount(keys[rows], minlength=KEYS))]
    return Index(longest, diameters, starts, (rows // _PAIRS).astype(np.int32), frames[rows], bits[rows])


def _distances(target: Target) -> Array:
    """A grid of squared distances to the surface, in voxels, which is exact up to `_REACH`."""
    voxels = target.look["samples"][:, :3] / (_VOXEL * target.model.diameter) + _VOXELS / 2
    grid = np.full((_VOXELS,) * 3, 99, np.uint8)
    grid[tuple(voxels.astype(int).clip(0, _VOXELS - 1).T)] = 0
    for _ in range(3):
        before, grid = grid, grid.copy()
        for step in range(1, _REACH + 1):
            np.minimum(grid[step:], before[:-step] + step**2, out=grid[step:])
            np.minimum(grid[:-step], before[step:] + step**2, out=grid[:-step])
        grid = grid.transpose(1, 2, 0).copy()
    return grid.ravel()


@inline
def _scaled(frame: Pose, scale: float) -> Pose:
    return times(scale, frame[0]), times(scale, frame[1]), times(scale, frame[2]), frame[3]


@inline
def _probe(frame: Pose, n: int) -> Vector:
    return placed(frame, (_PROBES[0, n], _PROBES[1, n], _PROBES[2, n]))


@inline
def _voxel(place: float, scale: float) -> int:
    return i32(min(max(place * scale + f32(_VOXELS / 2), f32(0)), f32(_VOXELS - 1)))


@inline
def _pack(flags: Array, words: Array) -> None:
    for word in range(WORDS):
        bits = u64(0)
        for n in range(64):
            bits |= u64(flags[u64(64 * word + n)]) << u64(n)
        words[word] = bits


@kernel
def _file(aspects: Aspects, distances: Array, longest: float, keys: Array, frames: Array, bits: Array) -> int:
    """Fills in one object's pairs, and counts them."""
    counts = np.zeros(KEYS, np.int32)
    voxels, near = np.empty(BITS, np.uint32), np.empty(BITS, np.uint8)
    state, kept, scale = u64(1), 0, f32(1 / _VOXEL) / aspects.diameter
    for _ in range(6 * _PAIRS):
        state, aspect = drawn(state)
        state, first = drawn(state)
        state, second = drawn(state)
        block = aspects.surfaces[int(aspect * len(aspects.surfaces))]
        (p, n), (q, m) = oriented(block, int(first * POINTS)), oriented(block, int(second * POINTS))
        length = np.sqrt(dot(minus(p, q), minus(p, q)))
        if kept == _PAIRS or not SHORTEST < length / aspects.diameter < LONGEST:
            continue
        key, frame = described(p, n, q, m, longest)
        if key < 0 or counts[key] == _MOST_A_KEY:
            continue
        spread, limit = _scaled(frame, length), (f32(_NEAR) * length * scale) ** 2
        for k in range(BITS):
            x, y, z = _probe(spread, k)
            voxels[k] = (_voxel(x, scale) * _VOXELS + _voxel(y, scale)) * _VOXELS + _voxel(z, scale)
        for k in range(BITS):
            near[k] = distances[voxels[k]] <= limit
        _pack(near, bits[kept])
        store_frame(frames, kept, frame, aspects.diameter)
        keys[kept], counts[key], kept = key, counts[key] + 1, kept + 1
    return kept


@inline
def _ones(bits: int) -> int:
    """The compiler knows this for the processor's own count of bits."""
    bits = bits - (bits >> u64(1) & u64(0x5555555555555555))
    bits = (bits & u64(0x3333333333333333)) + (bits >> u64(2) & u64(0x3333333333333333))
    return i32(((bits + (bits >> u64(4))) & u64(0x0F0F0F0F0F0F0F0F)) * u64(0x0101010101010101) >> u64(56))


_ROOM = np.dtype(
    [(name, kind, BITS) for name, kind in (("pixel", "u4"), ("z", "f4"), ("on", "u1"), ("free", "u1"))]
    + [("met", "u8", WORDS), ("open", "u8", WORDS), ("marks", "i4", MATCHES)]
)


@inline
def _sense(image: DepthMap, frame: Pose, length: float, room: Array) -> None:
    """Sets the bits `met` and `open` for a pair of scene points."""
    own, spread, (x, y, z) = room[0], _scaled(frame, length), frame[3]
    facing = abs(dot((frame[0][1], frame[1][1], frame[2][1]), (x, y, z))) / z
    near = f32(_NEAR) * length / max(facing, f32(0.5))
    for n in range(BITS):
        point = _probe(spread, n)
        column, row = pixel_of(image, point)
        own.pixel[n], own.z[n] = row * i32(image.width) + column, point[2]
    for n in range(BITS):
        seen = image.depth[own.pixel[n]]
        own.on[n], own.free[n] = abs(seen - own.z[n]) < near, abs(seen) - own.z[n] > near
    _pack(own.on, own.met)
    _pack(own.free, own.open)


@inline
def _partner(
    scene: Scene, seed: int, point: Vector, reach: float, way: float, luck: float
) -> tuple[int, int]:
    """The pixel `reach` metres from a seed; or -1 if it is background, and mostly if in another segment."""
    image, (row, column) = scene.image, divmod(seed, cells_across(scene.image))
    pixels, angle = reach * image.intrinsics[0] / point[2], way * f32(2 * np.pi)
    u = min(max(int(2 * column + pixels * np.cos(angle)), 0), image.width - 1)
    v = min(max(int(2 * row + pixels * np.sin(angle)), 0), image.height - 1)
    near = luck < 0.25 or scene.segment_at[cell_of(image, u, v)] == scene.segment_at[seed]
    return (u, v) if near and image.depth[v * image.width + u] > 0 else (-1, -1)


@inline
def _mark(bits: Array, first: int, count: int, room: Array) -> None:
    own = room[0]
    for n in range(count):
        mark = i32(0)
        for word in range(WORDS):
            near = bits[u64((first + n) * WORDS + word)]
            mark += _MET * _ones(near & own.met[word]) - _ones(near & own.open[word])
        own.marks[n] = mark


def proposals(index: Index, scene: Scene, seeds: Array, salt: int) -> tuple[Array, Array, Array]:
    """The poses of the best matches, their objects, and the positions of their seeds."""
    return _proposed(index, scene, seeds, salt, np.empty(1, _ROOM))


@kernel
def _proposed(index: Index, scene: Scene, seeds: Array, salt: int, room: Array) -> tuple[Array, Array, Array]:
    image, state, count, size = scene.image, u64(salt), 0, len(seeds) * PARTNERS * KEPT
    poses, owners, sources = np.empty((size, 4, 4)), np.empty(size, np.int32), np.empty(size, np.int32)
    shortest, bits, marks = f32(SHORTEST) * index.diameters.min(), index.bits.reshape(-1), room[0].marks
    for seed in range(len(seeds)):
        row, column = divmod(seeds[seed], cells_across(image))
        (point, normal), tried = surface_at(image, 2 * column, 2 * row), 0
        for _ in range(8 * PARTNERS):
            state, far = drawn(state)
            state, way = drawn(state)
            state, luck = drawn(state)
            reach = shortest + (f32(0.7) * index.longest - shortest) * far
            u, v = _partner(scene, seeds[seed], point, reach, way, luck)
            if u < 0:
                continue
            other, other_normal = surface_at(image, u, v)
            key, frame = described(point, normal, other, other_normal, index.longest)
            filed = index.starts[key + 1] - index.starts[key] if key >= 0 else 0
            if filed == 0:
                continue
            state, luck = drawn(state)
            matches, tried = min(filed, MATCHES), tried + 1
            first = index.starts[key] + int(luck * (filed - matches + 1))
            _sense(image, frame, np.sqrt(dot(minus(point, other), minus(point, other))), room)
            _mark(bits, first, matches, room)
            for _ in range(min(KEPT, matches)):
                best = marks[:matches].argmax()
                owners[count], sources[count], marks[best] = index.owners[first + best], seed, -BITS
                pair = model_from_pair(index.frames, first + best, index.diameters[owners[count]])
                store_pose(poses, count, between(frame, pair))
                count += 1
            if tried == PARTNERS:
                break
    return poses[:count], owners[:count], sources[:count]
