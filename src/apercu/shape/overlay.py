"""Laying a shape over an example from the top down: a similarity, then a smooth flow along the surface."""

import itertools

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.geometry.points import similarity, squared_gaps
from apercu.geometry.poses import rotation_about
from apercu.geometry.vectors import f32
from apercu.shape.observed import Keys, Observed
from apercu.shape.surface import Surface

# Principal axes may swap, flip or, where two are nearly equal, lie anywhere; and a cut moves the centre.
_SIGNS = list(itertools.product((1, -1), repeat=3))
_SWAPS = np.array([np.array(rows) * signs for rows in itertools.permutations(np.eye(3)) for signs in _SIGNS])
_TURNS = np.concatenate([_SWAPS, *(_SWAPS @ rotation_about(axis, np.pi / 4) for axis in np.eye(3))])
_SHIFTS = 0.3 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
BLURS = (0.1, 0.07, 0.05, 0.04, 0.03, 0.02, 0.015)  # of the soft matches at each step, in squared radii
FLOW_REACH = 0.15  # in squared radii
CODE_WEIGHT = 0.3  # squared radii for each unit of squared distance between codes
BALANCE = 0.9  # 1 would make both shapes use all of their surface; 0 is nearest neighbours


@kernel
def _nearest(posed: Array, columns: Array, unlike: Array, among: int) -> tuple[Array, Array]:
    """For (poses, n, 3) points: the cheapest of the first `among` columns, and each pose's total cost."""
    partner, total = np.empty(posed.shape[:2], np.int64), np.zeros(len(posed))
    for pose in range(len(posed)):
        for i in range(posed.shape[1]):
            x, y, z, best = posed[pose, i, 0], posed[pose, i, 1], posed[pose, i, 2], np.int32(2**31 - 1)
            for j in range(among):  # the index rides in the low byte, so that the loop vectorises
                a, b, c = columns[0, j] - x, columns[1, j] - y, columns[2, j] - z
                cost = np.int32(min(a * a + b * b + c * c + unlike[i, j], f32(100)) * f32(65536))
                best = min(best, np.int32((cost << 8) | j))
            partner[pose, i] = best & 255
            total[pose] += np.sqrt(max(int(best) >> 8, 0) / 65536)
    return partner, total


def _poses(ours: Array, theirs: Array, unlike: Array, count: int, mirror: bool) -> list[tuple[Array, Array]]:
    """Up to `count` distinct similarities of our keys onto theirs: ever fewer starts, on ever more keys."""
    turns = _TURNS if count > 1 else _SWAPS
    turns = turns if mirror else turns[np.linalg.det(turns) > 0]
    linear, shift = np.repeat(0.92 * turns, len(_SHIFTS), axis=0), np.tile(_SHIFTS, (len(turns), 1))
    columns = np.ascontiguousarray(theirs.T)
    for keep, used, steps in ((16 * count, 20, 0), (3 * count, 40, 3), (3 * count, 96, 3)):
        for step in range(steps + 1):
            posed = (ours[:used] @ linear.mT + shift[:, None]).astype(f32)
            partner, total = _nearest(posed, columns, unlike, min(len(theirs), 256 if used > 40 else 128))
            if step < steps:
                linear, _ = similarity(ours[:used], theirs[partner], mirror=mirror)
                scale = np.linalg.norm(linear[:, :1], axis=2, keepdims=True)
                turn = np.where(scale > 1e-3, linear / np.maximum(scale, 1e-3), np.eye(3))
                linear = turn * scale.clip(0.65, 1.15)
                shift = theirs[partner].mean(axis=1) - linear @ ours[:used].mean(axis=0)
        best = np.argsort(total)[:keep]
        linear, shift = linear[best], shift[best]
    distinct = [
        n for n in range(len(linear)) if not (np.abs(linear[:n] - linear[n]).max(axis=(1, 2)) < 0.3).any()
    ]
    return [(linear[n].astype(f32), shift[n].astype(f32)) for n in distinct[:count]]


class Overlay:
    """A shape's keys moved onto an example's, by unbalanced optimal transport from coarse to fine."""

    def __init__(
        self, shape: Observed, example: Keys, unlike: Array, pose: tuple[Array, Array], steps: slice
    ) -> None:
        self.linear, self.shift = pose
        weight = shape.keys.weight
        moved = self.posed = shape.keys.places @ self.linear.T + self.shift
        expected = example.weight
        if shape.cut is not None:
            beyond = self.brought_back(example.places, flow=False) @ shape.cut[:3] > shape.cut[3]
            expected = expected * np.where(beyond, f32(0.05), f32(1))
        sought = expected / expected.sum()
        for smoother, blur in list(zip(shape.smoothers, BLURS, strict=True))[steps]:
            costs = squared_gaps(moved, example.places) + unlike
            affinity = np.exp(-np.minimum((costs - costs.min(axis=1, keepdims=True)) / f32(blur), f32(25)))
            demand = sought
            for _ in range(4):
                supply = weight / (affinity @ demand)
                demand = sought * (supply @ affinity + f32(0.02)) ** f32(-BALANCE)
            affinity *= demand
            self.matches = affinity / affinity.sum(axis=1, keepdims=True)
            pull = self.matches @ example.places - moved
            moved = moved + smoother @ (pull * weight[:, None]) / (smoother @ weight)[:, None]
        self.flow, costs = moved - self.posed, squared_gaps(moved, example.places) + unlike
        there, back = np.sqrt(costs.min(axis=1)), np.sqrt(costs.min(axis=0))
        bending = weight @ np.linalg.norm(self.flow, axis=1)
        self.misfit = float(weight @ there + sought @ back / 2 + bending / 2) + 1e-3

    def carried(self, surface: Surface) -> Array:
        """All of the shape's points, in the example's frame."""
        return surface.points @ self.linear.T + self.shift + surface.spread(self.flow)

    def brought_back(self, points: Array, *, flow: bool) -> Array:
        """An example's points in the shape's frame. Beyond the shape, they follow the nearest flow."""
        if flow:
            gaps = squared_gaps(points, self.posed + self.flow)
            near = np.exp(-np.minimum((gaps - gaps.min(axis=1, keepdims=True)) / f32(FLOW_REACH), f32(30)))
            points = points - near @ self.flow / near.sum(axis=1, keepdims=True)
        return (points - self.shift) @ np.linalg.inv(self.linear).T


def overlays(
    shape: Observed, example: Keys, *, poses: int, unlike: Array | float = 0.0, mirror: bool = True
) -> list[Overlay]:
    """The best few overlays, best first. `unlike` is any further cost of matching two keys."""
    unlike = (f32(CODE_WEIGHT) * squared_gaps(shape.keys.codes, example.codes) + unlike).astype(f32)
    steps = slice(None) if poses > 1 else slice(1, None, 2)
    starts = _poses(shape.keys.places, example.places, unlike, poses, mirror)
    return sorted(
        (Overlay(shape, example, unlike, pose, steps) for pose in starts), key=lambda overlay: overlay.misfit
    )
