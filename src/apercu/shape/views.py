"""The ways in which a scan falls short of its object, imitated: cut, seen from one side, noisy, sparse."""

import numpy as np

from apercu.arrays import Array
from apercu.geometry.poses import basis_around


def random_direction(rng: np.random.Generator) -> Array:
    direction = rng.normal(size=3)
    return direction / np.linalg.norm(direction)


def cut(points: Array, share: float, rng: np.random.Generator) -> Array:
    """The rows that are left when a random plane takes `share` of the points away."""
    return np.sort(np.argsort(points @ random_direction(rng))[round(share * len(points)) :])


def one_side(points: Array, towards_sensor: Array, spacing: float, rng: np.random.Generator) -> Array:
    """The rows that a distant depth sensor would see, thinned where it meets the surface at a slant.

    `spacing` is the side of a square of surface that holds one point.
    """
    seen = points @ basis_around(towards_sensor).T / (0.7 * spacing)
    pixels = np.minimum(seen[:, :2] - seen[:, :2].min(axis=0) + rng.random(2), 1000).astype(int) + 2
    depth = np.full(pixels.max(axis=0) + 3, -np.inf)
    np.maximum.at(depth, tuple(pixels.T), seen[:, 2])
    down, right = np.mgrid[-2:3, -2:3].reshape(2, -1, 1)
    ahead = depth[pixels[:, 0] + down, pixels[:, 1] + right] - seen[:, 2] > 2.0 * np.hypot(down, right) + 0.7
    # A slope has nearer points on one side only; a hidden point has them on most sides.
    sides = [(ahead & side).any(axis=0) for side in (down < 0, down > 0, right < 0, right > 0)]
    return np.flatnonzero((np.sum(sides, axis=0) < 3) & (seen[:, 2] >= depth[tuple(pixels.T)] - 0.7))


def stretched(points: Array, amount: float, rng: np.random.Generator) -> Array:
    """Centred points scaled along their principal axes, by factors whose logarithms spread by `amount`."""
    axes = np.linalg.eigh(points.T @ points)[1]
    return points @ (axes * np.exp(rng.normal(0, amount, 3))) @ axes.T
