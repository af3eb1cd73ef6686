"""The top-down loop: project a pose, predict its lines, seek them among the segments, and refine."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine
from apercu.geometry.camera import Camera, Intrinsics
from apercu.geometry.mesh import Mesh
from apercu.geometry.poses import moved
from apercu.geometry.render import render
from apercu.geometry.triples import Vector, dot, minus
from apercu.pose.photo.adjust import pixel, placed, step, tie, turned
from apercu.pose.photo.picture import scaled_camera, unit, zoomed
from apercu.pose.photo.segments import Segments
from apercu.pose.photo.wireframe import Kind, WireFrame

MAX_SAMPLES = 6000
BINS = 33  # offsets, a tolerance apart, at which an edge's support is taken; the middle one is its own place
NOTHING_HIDDEN = np.full((1, 1), np.inf, np.float32)
_STRAIGHT, _OUTLINE = int(Kind.STRAIGHT), int(Kind.OUTLINE)
_GRAZING = 0.03  # the cosine under which a face is seen edge-on
_DEPTH_SIDE = 200
_POOL_TURNS, _POOL_PX = 8, 30


@dataclass(frozen=True, eq=False)
class Support:
    """For each edge that shows."""

    lengths: Array  # in pixels
    tangents: Array  # (n, 2)
    borrowed: Array  # the share of it that lies on segments which other edges have used up
    found: Array  # (n, BINS) the share of it that would lie on a segment, if it were moved across


def farthest_seen(surface: Mesh, camera: Camera, pose: Array) -> Array:
    """A small image of the depths past which a point is hidden."""
    small = scaled_camera(camera, _DEPTH_SIDE / max(camera.width, camera.height))
    depth = render(small, [surface], [pose]).depth
    depth[depth == 0] = np.inf
    return cv2.dilate(depth, np.ones((3, 3), np.uint8)) + np.float32(0.01 * surface.diameter)


def predicted(
    wire: WireFrame, camera: Camera, pose: Array, spacing_px: float, limits: Array = NOTHING_HIDDEN
) -> Array:
    """Rows of (X, Y, Z, edge, pixels that it stands for) along the edges that show."""
    size = camera.width, camera.height
    lines = wire.ends, wire.normals, wire.kinds
    return _predict(*lines, np.ascontiguousarray(pose), camera.intrinsics, size, limits, float(spacing_px))


def unbroken(samples: Array, pixels: Array) -> Iterator[tuple[int, Array]]:
    """The edge and the (2, 2) ends of each run of `predicted` samples, given their pixels."""
    steps = np.linalg.norm(np.diff(pixels, axis=0), axis=1)
    breaks = (np.diff(samples[:, 3]) != 0) | (steps > 1.5 * samples[1:, 4])
    for run in np.split(np.arange(len(samples)), np.flatnonzero(breaks) + 1):
        if len(run):
            start, end = pixels[run[[0, -1]]]
            half = (end - start) / (2 * len(run) - 2) if len(run) > 1 else np.full(2, 0.5)
            yield int(samples[run[0], 3]), np.array([start - half, end + half])


def fitted(
    wire: WireFrame,
    segments: Segments,
    camera: Camera,
    pose: Array,
    zoom: float,
    reaches_px: tuple[float, ...],
    *,
    spacing_px: float = 8.0,
    limits: Array = NOTHING_HIDDEN,
) -> tuple[Array, float, Array]:
    """The pose and zoom after a step at each reach, and the ties of the last step."""
    samples, pose = predicted(wire, zoomed(camera, zoom), pose, spacing_px, limits), np.array(pose, order="C")
    seen, reaches = (segments.lines, segments.owners), np.array(reaches_px, float)
    zoom, ties = _fit(
        samples,
        wire.ends,
        wire.kinds,
        *seen,
        pose,
        zoom,
        camera.intrinsics,
        reaches,
        camera.focal_is_estimate,
    )
    return pose, zoom, ties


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
def _clipped(low: float, high: float, start: float, end: float) -> tuple[float, float]:
    """Narrows a range along an edge to where a linear function, given at both ends, is positive."""
    if start < 0 and end < 0:
        return 1.0, 0.0
    if start < 0:
        return max(low, start / (start - end)), high
    return low, min(high, start / (start - end)) if end < 0 else high


@inline
def _shows(normals: Array, edge: int, kind: int, pose: Array, point: Vector) -> bool:
    first = -dot(turned(pose, normals[edge, 0, 0], normals[edge, 0, 1], normals[edge, 0, 2]), point)
    second = -dot(turned(pose, normals[edge, 1, 0], normals[edge, 1, 1], normals[edge, 1, 2]), point)
    if kind == _OUTLINE:
        return first * second < 0
    return first == 0 or max(first, second) > _GRAZING * np.sqrt(dot(point, point))


@kernel
def _predict(
    ends: Array,
    normals: Array,
    kinds: Array,
    pose: Array,
    lens: Intrinsics,
    size: tuple[int, int],
    limits: Array,
    spacing: float,
) -> Array:
    samples, count = np.empty((MAX_SAMPLES, 5)), 0
    for edge in range(len(ends)):
        a = placed(pose, ends[edge, 0, 0], ends[edge, 0, 1], ends[edge, 0, 2])
        b = placed(pose, ends[edge, 1, 0], ends[edge, 1, 1], ends[edge, 1, 2])
        if not _shows(normals, edge, kinds[edge], pose, a):
            continue
        low, high = 0.0, 1.0
        for axis in range(2):
            before, after = lens[2 + axis] - 4, size[axis] - 5 - lens[2 + axis]
            start, end = lens[axis] * a[axis], lens[axis] * b[axis]
            low, high = _clipped(low, high, before * a[2] + start, before * b[2] + end)
            low, high = _clipped(low, high, after * a[2] - start, after * b[2] - end)
        run = minus(b, a)
        near, far = a[2] + low * run[2], a[2] + high * run[2]
        if not (low < high and min(near, far) > 0):
            continue
        u, v = pixel(lens, (a[0] + low * run[0], a[1] + low * run[1], near))
        x, y = pixel(lens, (a[0] + high * run[0], a[1] + high * run[1], far))
        length = np.hypot(x - u, y - v)
        pieces = int(length / spacing + 0.9) if length < 1e5 else 0
        for piece in range(min(pieces, MAX_SAMPLES - count)):
            share = (piece + 0.5) / pieces
            along = low + (high - low) * share * near / (share * near + (1 - share) * far)
            row = int((v + share * (y - v)) * limits.shape[0] / size[1])
            column = int((u + share * (x - u)) * limits.shape[1] / size[0])
            row, column = min(max(row, 0), limits.shape[0] - 1), min(max(column, 0), limits.shape[1] - 1)
            if a[2] + along * run[2] < limits[row, column]:
                for axis in range(3):
                    samples[count, axis] = (1 - along) * ends[edge, 0, axis] + along * ends[edge, 1, axis]
                samples[count, 3], samples[count, 4] = edge, length / pieces
                count += 1
    return samples[:count]


@routine
def _crossings(
    sample: Array,
    ends: Array,
    kinds: Array,
    lines: Array,
    owners: Array,
    pose: Array,
    lens: Intrinsics,
    reach: float,
    slant: float,
    found: Array,
) -> tuple[int, float, float, float, float]:
    """Lists (segment, offset) for parallel segments within reach. Gives their count, pixel and tangent."""
    edge, point = int(sample[3]), placed(pose, sample[0], sample[1], sample[2])
    x, y, z = (
        ends[edge, 1, 0] - ends[edge, 0, 0],
        ends[edge, 1, 1] - ends[edge, 0, 1],
        ends[edge, 1, 2] - ends[edge, 0, 2],
    )
    x, y, z = turned(pose, x, y, z)
    u, v = pixel(lens, point)
    tx, ty = lens[0] * (x * point[2] - z * point[0]), lens[1] * (y * point[2] - z * point[1])
    length, side, count = np.sqrt(tx * tx + ty * ty), owners.shape[1], 0
    if not (point[2] > 0 and length > 0 and 0 <= u < side - 1 and 0 <= v < side - 1):
        return 0, 0.0, 0.0, 1.0, 0.0
    tx, ty = tx / length, ty / length
    axis, along, across, pace = (0, u, v, abs(tx)) if abs(tx) > abs(ty) else (1, v, u, abs(ty))
    slant, row = slant if kinds[edge] == _STRAIGHT else 0.35, int(along + 0.5)
    for place in range(max(int(across - reach / pace), 0), min(int(across + reach / pace + 2), side)):
        n = owners[axis, row, place]
        if (
            n >= 0
            and count < len(found)
            and abs(lines[n, 2] * ty - lines[n, 3] * tx) < slant + 1 / lines[n, 4]
        ):
            gap = (lines[n, 1] - v) * lines[n, 2] - (lines[n, 0] - u) * lines[n, 3]
            found[count, 0], found[count, 1] = n, gap / (tx * lines[n, 2] + ty * lines[n, 3])
            count += 1
    return count, u, v, tx, ty


@kernel
def _fit(
    samples: Array,
    ends: Array,
    kinds: Array,
    lines: Array,
    owners: Array,
    pose: Array,
    zoom: float,
    intrinsics: Intrinsics,
    reaches: Array,
    free: bool,
) -> tuple[float, Array]:
    ties, found, sums, count = np.empty((len(samples), 7)), np.empty((32, 2)), np.empty((8, 8)), 0
    for reach in reaches:
        lens, count = (intrinsics[0] * zoom, intrinsics[1] * zoom, intrinsics[2], intrinsics[3]), 0
        for n in range(len(samples)):
            seen, u, v, tx, ty = _crossings(
                samples[n], ends, kinds, lines, owners, pose, lens, reach, 0.05 + 0.007 * reach, found
            )
            nearest, weight = reach, 0.0
            for k in range(seen):
                if abs(found[k, 1]) < abs(nearest):
                    nearest, weight = found[k, 1], min(lines[int(found[k, 0]), 4] / 20, 1.0)
            if weight:
                tie(ties, count, samples[n], -ty, tx, tx * v - ty * u + nearest, weight * samples[n, 4] / 8)
                count += 1
        if count < 8:
            break
        zoom = step(pose, zoom, intrinsics, ties[:count], reach, free, sums)
    return zoom, ties[:count]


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
        seen, _, _, tx, ty = _crossings(
            samples[n], ends, kinds, lines, owners, pose, lens, reach, 0.05, found
        )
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
            segment, middle, own = (
                int(found[k, 0]),
                found[k, 1] / tolerance + BINS // 2,
                lines[int(found[k, 0]), 5],
            )
            if kinds[edge] == _STRAIGHT:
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
