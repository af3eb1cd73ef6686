"""Mirror planes of a shape that has been cut, which show what the cut took away."""

from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import squared_gaps
from apercu.shape.observed import Observed

TWINS = 4  # keys with like codes that each key is paired with
REFINED = 12
LEAST_OVERLAP = 0.3  # of the mirrored shape, that must fall on the side that was seen
LEAST_AGREEMENT = 0.93  # and of that, the share that must lie on the surface


def _mirrored(points: Array, planes: Array) -> Array:
    """(planes, n, 3) for (planes, 4) normals and offsets."""
    return points - 2 * (planes[:, :3] @ points.T - planes[:, 3:])[..., None] * planes[:, None, :3]


def _agreement(images: Array, cut: Array, tree: Any, reach: float) -> tuple[Array, Array, Array]:
    """The share of each plane's seen images that are on the surface; which those are; their partners."""
    seen = images @ cut[:3] < cut[3]
    gaps, nearest = tree.query(images, distance_upper_bound=reach)
    on_surface, overlap = seen & np.isfinite(gaps), seen.mean(axis=1)
    useful = (overlap > LEAST_OVERLAP) & (overlap < 0.95)
    return useful * on_surface.sum(axis=1) / (seen.sum(axis=1) + 1), on_surface, nearest % tree.n


def mirrored_beyond_cut(shape: Observed, tree: Any) -> Array:
    """(n, 3) images beyond the cut, in the surface's best mirror plane. `tree` holds its points."""
    surface, keys, cut = shape.surface, shape.keys.places, shape.cut
    assert cut is not None
    unlike = squared_gaps(shape.keys.codes, shape.keys.codes) + 9 * (squared_gaps(keys, keys) < 0.09)
    first, second = np.repeat(np.arange(len(keys)), TWINS), np.argsort(unlike, axis=1)[:, :TWINS].ravel()
    normals = keys[first] - keys[second]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    planes = np.c_[normals, (normals * (keys[first] + keys[second])).sum(axis=1) / 2]
    reach, points = 1.2 * surface.spacing + 0.01, surface.points[:256]
    planes = planes[np.argsort(-_agreement(_mirrored(keys[:32], planes), cut, tree, 2 * reach)[0])[:REFINED]]
    for widening in (3, 2, 2, 1.5, 1.5):  # each point and its partner should be twins across the plane
        _, paired, nearest = _agreement(_mirrored(points, planes), cut, tree, widening * reach)
        twins = surface.points[nearest]
        shares = paired[..., None] / (paired.sum(axis=1)[:, None, None] + 1e-9)
        middle = (shares * (points + twins)).sum(axis=1, keepdims=True) / 2
        moments = (shares * (points - middle)).mT @ (twins - middle)
        normals = np.linalg.eigh(moments + moments.mT)[1][..., 0]
        planes = np.c_[normals, (normals * middle[:, 0]).sum(axis=1)]
    agreement = _agreement(_mirrored(points, planes), cut, tree, reach)[0]
    images = _mirrored(surface.points, planes[agreement >= LEAST_AGREEMENT])
    beyond = images @ cut[:3] > cut[3]
    return images[best := beyond.sum(axis=1).argmax(), beyond[best]] if len(images) else np.empty((0, 3))
