"""Pairs of oriented model points, filed by their length and three angles (Winkelbach and others, 2006)."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.icp import POINTS, oriented
from apercu.geometry.triples import Vector, cross, dot, minus
from apercu.geometry.vectors import (
    Pose,
    along,
    f32,
    i32,
    pose_at,
    pose_with_axes,
    squared_up,
    times,
    u64,
    unit,
    unturned,
)
from apercu.pose.depth.aspects import Aspects, aspect_towards

PROBES, INNER_PROBES = 16, 12  # of a pair; the rest lie just outside the outline
UNITS = 100  # in a diameter, for probes and frames, which are stored as bytes
_LENGTHS, _TILTS, _TWISTS = 20, 13, 18
KEYS = _LENGTHS * _TILTS * _TILTS * _TWISTS
_DRAWN, _MOST_A_KEY, _MOST = 240_000, 600, 160_000


class PairTable(NamedTuple):
    """The pairs of key k are rows `starts[k]` to `starts[k + 1]`."""

    starts: Array
    frames: Array  # (rows, 3, 4) int8 model-from-pair
    probes: Array  # (3, rows * PROBES) int8 points that should show with the pair, in its own frame


@inline
def drawn(state: int) -> tuple[int, float]:
    """The next state of a random sequence, and a number from 0 up to 1."""
    state = u64(state) * u64(6364136223846793005) + u64(1442695040888963407)
    return state, f32(i32(state >> u64(41))) * f32(2.0**-23)


@inline
def _tilt_bin(cosine: float) -> int:
    # Near enough to the angle, and centred on the flat case, the commonest, so that noise does not split it.
    return int((cosine * (f32(0.6) + f32(0.33) * cosine * cosine) + f32(1)) * f32(_TILTS // 2) + f32(0.5))


@inline
def described(p: Vector, n: Vector, q: Vector, m: Vector, diameter: float) -> tuple[int, Pose]:
    """A pair's key, or -1 if it fixes no frame; and its frame, with x along it and y up from it."""
    offset, up = minus(q, p), along(n, 1, m)
    length, x = np.sqrt(dot(offset, offset)) / diameter, unit(offset)
    y, a, b = unit(along(up, -dot(up, x), x)), dot(n, x), dot(m, x)
    frame = pose_with_axes(x, y, along(p, 0.5, offset))
    if not (0.12 < length < 1 and dot(up, y) > 0.4 and max(abs(a), abs(b)) < 0.97):
        return -1, frame
    sine, cosine = dot(cross(n, m), x), dot(n, m) - a * b
    quarter = sine / (abs(sine) + abs(cosine) + f32(1e-9))  # stands in for the twist, in quarter turns
    twist = quarter if cosine >= 0 else f32(2) - quarter
    key = (int(length * _LENGTHS) * _TILTS + _tilt_bin(a)) * _TILTS + _tilt_bin(b)
    return key * _TWISTS + int((twist + f32(4)) * f32(_TWISTS / 4) + f32(0.5)) % _TWISTS, frame


@inline
def store_frame(frames: Array, row: int, frame: Pose, diameter: float) -> None:
    for axis in range(3):
        for k in range(3):
            frames[row, axis, k] = np.rint(UNITS * frame[axis][k])
        frames[row, axis, 3] = np.rint(f32(UNITS) / diameter * frame[3][axis])


@inline
def model_from_pair(frames: Array, row: int, diameter: float) -> Pose:
    x, y, z, origin = pose_at(frames, row)
    return squared_up((x, y, z, times(diameter / f32(UNITS), origin)))


@kernel
def _tabulated(aspects: Aspects, thinning: int) -> tuple[Array, Array, Array]:
    """Draws the same pairs twice: first to count each key's, then to file them."""
    counts, starts = np.zeros(KEYS, np.int32), np.zeros(KEYS + 1, np.int32)
    frames, probes = np.empty((0, 3, 4), np.int8), np.empty((3, 0), np.int8)
    scale = f32(UNITS) / aspects.diameter
    for filing in (False, True):
        state, made, kept = u64(1), 0, 0
        for _ in range(4 * _DRAWN // thinning):
            state, aspect = drawn(state)
            state, first = drawn(state)
            state, second = drawn(state)
            block = aspects.surfaces[int(aspect * len(aspects.surfaces))]
            (p, n), (q, m) = oriented(block, int(first * POINTS)), oriented(block, int(second * POINTS))
            key, frame = described(p, n, q, m, aspects.diameter)
            made += key >= 0
            if made > _DRAWN // thinning or kept == _MOST // thinning:
                break
            if key < 0 or counts[key] == _MOST_A_KEY // thinning:
                continue
            row, kept = starts[key] + counts[key], kept + 1
            counts[key] += 1
            if not filing:
                continue
            store_frame(frames, row, frame, aspects.diameter)
            facing = aspect_towards(aspects, along(n, 1, m))
            for k in range(PROBES):
                source = aspects.surfaces[facing] if k < INNER_PROBES else aspects.rims[facing]
                point, outwards = oriented(source, (kept * 7 + k) % POINTS)
                point = along(point, 0.12 * aspects.diameter * (k >= INNER_PROBES), outwards)
                for axis, value in enumerate(unturned(frame, minus(point, frame[3]))):
                    probes[axis, row * PROBES + k] = np.rint(min(max(scale * value, -127), 127))
        if not filing:
            for key in range(KEYS):
                starts[key + 1], counts[key] = starts[key] + counts[key], 0
            frames, probes = np.empty((kept, 3, 4), np.int8), np.empty((3, kept * PROBES), np.int8)
    return starts, frames, probes


def pair_table(aspects: Aspects, thinning: int = 1) -> PairTable:
    return PairTable(*_tabulated(aspects, thinning))
