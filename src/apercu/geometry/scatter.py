"""What the neighbours of unorganised points say about their surface."""

import numpy as np

from apercu.arrays import Array


def measured(points: Array) -> Array:
    """Which points are real. Sensors write NaN, infinity or all zeros for the others."""
    x, y, z = points.T
    with np.errstate(invalid="ignore", over="ignore"):
        return np.isfinite(x + y + z) & ((x != 0) | (y != 0) | (z != 0))


def sampled(points: Array, limit: int) -> tuple[Array, int]:
    """Indices of at most `limit` measured points, the same every time, and about how many there are."""
    rng = np.random.default_rng(0)
    if len(points) > 8 * limit:
        chosen = np.sort(rng.integers(len(points), size=limit))
        chosen = chosen[np.diff(chosen, prepend=-1) > 0]
        real = measured(points.take(chosen, 0))
        if real.mean() > 0.5:
            return chosen[real], int(real.mean() * len(points))
    chosen = np.flatnonzero(measured(points))
    return rng.choice(chosen, min(limit, len(chosen)), replace=False), len(chosen)


def robust_ball(points: Array) -> tuple[Array, float]:
    """The centre and radius of the points, less any few that lie far from the rest."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    near = points[distances <= 3 * np.quantile(distances, 0.95)]
    centre = np.quantile(near, [0.002, 0.998], axis=0).mean(0)
    return centre, float(np.quantile(np.linalg.norm(near - centre, axis=1), 0.998))


def spacings(sample: Array, count: int) -> Array:
    """The side of the square of surface that each point has to itself, among `count` in all."""
    from scipy.spatial import cKDTree

    neighbours = min(6, len(sample) - 1)
    if neighbours == 0:
        return np.zeros(1)
    reach = cKDTree(sample).query(sample, [neighbours + 1])[0][:, 0]
    return reach * np.sqrt(np.pi / neighbours * len(sample) / count)


def local_planes(points: Array, neighbours: int) -> tuple[Array, Array, Array]:
    """For each point's neighbourhood: its mean, its unsigned normal, and its variances, least first."""
    from scipy.spatial import cKDTree

    ranks = np.arange(min(neighbours, len(points))) + 1
    around = points[cKDTree(points).query(points, ranks)[1]]
    means = around.mean(1)
    around -= means[:, None]
    variances, axes = np.linalg.eigh(around.swapaxes(1, 2) @ around / len(ranks))
    return means, axes[..., 0], variances
