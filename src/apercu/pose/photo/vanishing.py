"""Orientation from vanishing points: three perpendicular directions along which many segments run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.geometry.camera import Camera
from apercu.geometry.points import unit
from apercu.geometry.poses import basis_around, rotation_about
from apercu.pose.photo.adjust import FOCAL_DOUBT
from apercu.pose.photo.picture import rays

MAX_SEGMENTS, MAX_PAIRED = 500, 60  # the longest vote, and the very longest propose
SEEDS, PARTNERS = 4, 2
AIM = 0.03  # radians by which a segment may miss its vanishing point
SAME_DEG = 2.5


@dataclass(frozen=True, eq=False)
class Pencil:
    """Segments as planes through the camera's centre."""

    planes: Array
    middles: Array
    lengths: Array

    @classmethod
    def of(cls, camera: Camera, ends: Array, zoom: float = 1.0) -> "Pencil":
        tips, lengths = rays(camera.intrinsics, ends, zoom), np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        return cls(unit(np.cross(tips[:, 0], tips[:, 1])), unit(tips.sum(1)), lengths)

    def misses(self, directions: Array) -> Array:
        """(directions, segments) sines of the angle by which each segment misses each vanishing point."""
        return np.abs(directions @ self.planes.T) / np.sqrt(1.0001 - (directions @ self.middles.T) ** 2)

    def votes(self, directions: Array) -> Array:
        return self.lengths * np.maximum(1 - (self.misses(directions) / AIM) ** 2, 0)

    def strongest(self, directions: Array, count: int, weights: Array) -> Iterator[Array]:
        """Each in turn takes its segments out of the vote."""
        for _ in range(count):
            best = directions[
                _tally(directions, self.planes.T.copy(), self.middles.T.copy(), weights).argmax()
            ]
            weights = weights * (self.misses(best[None])[0] > AIM)
            yield best


@kernel
def _tally(directions: Array, planes: Array, middles: Array, weights: Array) -> Array:
    totals = np.empty(len(directions))
    for k in range(len(directions)):
        x, y, z, total = directions[k, 0], directions[k, 1], directions[k, 2], 0.0
        for n in range(len(weights)):
            off = x * planes[0, n] + y * planes[1, n] + z * planes[2, n]
            towards = x * middles[0, n] + y * middles[1, n] + z * middles[2, n]
            total += weights[n] * max(1 - off * off / (AIM * AIM * (1.0001 - towards * towards)), 0.0)
        totals[k] = total
    return totals


def aligned(camera: Camera, ends: Array, axes: Array) -> tuple[Array, float, float]:
    """Turns the rows of `axes` onto their segments. Gives them, the zoom, and the second best's votes."""
    zoom, pencil = 1.0, Pencil.of(camera, ends)
    for _ in range(8 if camera.focal_is_estimate else 4):
        votes = pencil.votes(axes)
        axis = votes.argmax(0)
        own, weights = axes[axis], votes.max(0) * np.sqrt(pencil.lengths)
        slopes = np.c_[
            np.cross(own, pencil.planes), -own[:, 2] * pencil.planes[:, 2] * camera.focal_is_estimate
        ]
        prior = weights.sum() * (0.001 / FOCAL_DOUBT) ** 2 + 1e-9
        normal = (slopes.T * weights) @ slopes + np.diag([1e-3, 1e-3, 1e-3, prior])
        pull = -(slopes.T * weights) @ (own * pencil.planes).sum(1) - [0, 0, 0, prior * np.log(zoom)]
        change = np.linalg.solve(normal, pull)
        axes = axes @ rotation_about(change[:3] + 1e-12, np.linalg.norm(change[:3])).T
        if camera.focal_is_estimate:
            zoom = float(np.clip(zoom * np.exp(change[3]), 0.75, 1.33))
            pencil = Pencil.of(camera, ends, zoom)
    return axes, zoom, float(np.sort(np.bincount(axis, votes.max(0), 3))[1])


def orientations(camera: Camera, ends: Array) -> list[tuple[Array, float, float]]:
    """What `aligned` gives for each distinct orientation, strongest first. `ends` come longest first."""
    ends = ends[:MAX_SEGMENTS]
    if len(ends) < 4:
        return []
    pencil, (a, b) = Pencil.of(camera, ends), np.triu_indices(min(len(ends), MAX_PAIRED), 1)
    meetings = np.cross(pencil.planes[a], pencil.planes[b])
    meetings = unit(np.r_[meetings[np.linalg.norm(meetings, axis=1) > 1e-3], np.eye(3)])
    turns, found = np.radians(np.arange(0, 180, 0.5))[:, None], []
    for seed in pencil.strongest(meetings, SEEDS, pencil.lengths):
        first, second, _ = basis_around(seed)
        others = pencil.lengths * (pencil.misses(seed[None])[0] > AIM)
        for partner in pencil.strongest(np.cos(turns) * first + np.sin(turns) * second, PARTNERS, others):
            found.append(aligned(camera, ends, np.array([seed, partner, np.cross(seed, partner)])))
    kept: list[tuple[Array, float, float]] = []
    for axes, zoom, votes in sorted(found, key=lambda entry: -entry[2]):
        likeness = (np.abs(axes @ other.T).max(1).min() for other, _, _ in kept)
        if votes > 0 and max(likeness, default=0) < np.cos(np.radians(SAME_DEG)):
            kept.append((axes, zoom, votes))
    return kept
