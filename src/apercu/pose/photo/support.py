"""How much of each predicted edge lies on the photo's segments: in its place, and moved to either side."""

from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.points import unit
from apercu.geometry.poses import moved
from apercu.pose.photo.adjust import pixel, placed
from apercu.pose.photo.seeking import STRAIGHT, crossings
from apercu.pose.photo.segments import Segments
from apercu.pose.photo.wireframe import Kind, WireFrame

BINS = 33  # offsets, a tolerance apart, at which an edge's support is taken; the middle one is its own place
_POOL_TURNS, _POOL_PX = 8, 30


@dataclass(frozen=True, eq=False)
class Support:
    """For each edge that shows."""

    lengths: Array  # in pixels
    tangents: Array  # (n, 2)
    borrowed: Array  # the share of it that lies on segments which other edges have used up
    found: Array  # (n, BINS) the share of it that would lie on a segment, if it were moved across


def support(
    wire: WireFrame, segments: Segments, camera: Camera, pose: Array, samples: Array, tolerance_px: float
) -> Support:
    seen = segments.lines, segments.owners
    table = _support(samples, wire.ends, wire.kinds, *seen, pose, camera.intrinsics, tolerance_px)
    pieces = wire.kinds[table[:, 0].astype(int)] != Kind.STRAIGHT
    if pieces.any():
        edge = table[pieces, 0].astype(int)
        middles = camera.project(moved(pose, samples[np.searchsorted(samples[:, 3], edge), :3]))
        table = np.r_[table[~pieces], _pooled(table[pieces], middles)]
    shares = table[:, 4:] / table[:, 1:2]
    return Support(table[:, 1], table[:, 2:4], shares[:, 0], shares[:, 1:])


def _pooled(table: Array, pixels: Array) -> Array:
    """Pieces of a curve or an outline that run along one line count as one edge, however finely cut."""
    angles = np.arctan2(table[:, 3], table[:, 2])
    back, turns = np.divmod(np.rint(angles / np.pi * _POOL_TURNS), _POOL_TURNS)
    flipped = back % 2 == 1
    table[flipped, 2:4], table[flipped, 5:] = -table[flipped, 2:4], table[flipped, :4:-1]
    angles, (x, y) = turns * np.pi / _POOL_TURNS, (pixels - pixels.mean(0)).T
    keys = turns + _POOL_TURNS * np.floor((y * np.cos(angles) - x * np.sin(angles)) / _POOL_PX)
    order = np.argsort(keys, kind="stable")
    pooled = np.add.reduceat(table[order], np.flatnonzero(np.diff(keys[order], prepend=np.inf)))
    pooled[:, 2:4] = unit(pooled[:, 2:4])
    return pooled


@inline
def _share_within(lines: Array, n: int, start: float, end: float, tx: float, ty: float) -> float:
    """Of a segment, between two places along the tangent. A line that runs on is some other line."""
    first = lines[n, 0] * tx + lines[n, 1] * ty
    last = first + lines[n, 4] * (lines[n, 2] * tx + lines[n, 3] * ty)
    slack = 3 + 0.1 * (end - start)
    inside = min(max(first, last), end + slack) - max(min(first, last), start - slack)
    return max(inside, 0.0) / abs(last - first)


@kernel
def _support(
    samples: Array,
    ends: Array,
    kinds: Array,
    lines: Array,
    owners: Array,
    pose: Array,
    lens: Intrinsics,
    tolerance: float,
) -> Array:
    """Rows of (edge, length, tangent, the length on segments already used, the length found in each bin)."""
    table, found, best = np.zeros((min(len(samples), len(ends)), 5 + BINS)), np.empty((32, 2)), np.empty(BINS)
    used, row, start, end = np.zeros(len(lines), np.float32), -1, 0.0, 0.0
    for n in range(len(samples)):
        edge, length, reach = int(samples[n, 3]), samples[n, 4], tolerance * (BINS // 2 + 1)
        seen, _, _, tx, ty = crossings(samples[n], ends, kinds, lines, owners, pose, lens, reach, 0.05, found)
        if n == 0 or edge != samples[n - 1, 3]:
            row += 1
            table[row, 0], table[row, 2], table[row, 3] = edge, tx, ty
            a = placed(pose, ends[edge, 0, 0], ends[edge, 0, 1], ends[edge, 0, 2])
            b = placed(pose, ends[edge, 1, 0], ends[edge, 1, 1], ends[edge, 1, 2])
            (u, v), (x, y) = pixel(lens, a), pixel(lens, b)
            start, end = u * tx + v * ty if a[2] > 0 else -1e5, x * tx + y * ty if b[2] > 0 else 1e5
        for place in range(BINS):
            best[place] = 0
        nearest, gap = -1, 2.5 * tolerance
        for k in range(seen):
            segment, middle = int(found[k, 0]), found[k, 1] / tolerance + BINS // 2
            own = lines[segment, 5]
            if kinds[edge] == STRAIGHT:
                own *= _share_within(lines, segment, start, end, tx, ty)
                own *= min(lines[segment, 4] / min(0.4 * (end - start), 30.0), 1.0)
            for place in range(max(int(middle) - 1, 0), min(int(middle) + 3, BINS)):
                best[place] = max(best[place], own * (1 - ((place - middle) / 1.7) ** 2))
            if abs(found[k, 1]) < gap:
                nearest, gap = segment, abs(found[k, 1])
        if nearest >= 0:
            table[row, 4] += length * (used[nearest] > lines[nearest, 4])
            used[nearest] += length
        table[row, 1] += length
        for place in range(BINS):
            table[row, 5 + place] += length * best[place]
    return table[: row + 1]
