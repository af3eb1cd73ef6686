"""`describe`: a mesh or cloud becomes a few generalized cylinders."""

from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.shape import sweep as sw
from apercu.shape.compound import Compound
from apercu.shape.cylinder import Cylinder
from apercu.shape.given import Given
from apercu.shape.segmentation import segment
from apercu.shape.surface import Surface

TRIALS = 4
THINNEST_WALL = 0.01  # in radii of the shape


def _gaping_ends(surface: Surface, sweeps: Array) -> Array:
    """(sweeps, 2): which bare ends are mouths. The others are joints with another part, and get a cap."""
    hubs = np.ascontiguousarray(sw.spines(sweeps, 2)[0].reshape(-1, 3).T, np.float32)
    gaps = sw.distances(sweeps, hubs, hubs)[0].reshape(len(sweeps), -1, 2)
    gaps[np.diag_indices(len(sweeps))] = np.inf
    radii = sweeps[:, sw.HALF_WIDTH : sw.CORNER].min(axis=1, keepdims=True) * sweeps[:, [sw.SCALE, -1]]
    return (
        (sweeps[:, sw.OPEN : sw.OPEN + 2] > 0)
        & (radii > 3 * surface.spacing)
        & (gaps.min(axis=0) > 0.3 * radii)
    )


def cylinders_of(surface: Surface, sweeps: Array) -> Compound:
    """Fitted sweeps as cylinders in the caller's frame and units."""
    cylinders = []
    for sweep, outline, mouths in zip(
        sweeps, sw.outlines(sweeps), _gaping_ends(surface, sweeps), strict=True
    ):
        stations = 3 * sw.KNOTS - 2 if sweep[sw.CURVATURE] else sw.KNOTS
        (axis,), (frames,), (scaling,) = sw.spines(sweep[None], stations)
        wall = max(sweep[sw.WALL], THINNEST_WALL * mouths.any())
        cylinder = Cylinder(
            axis, outline * scaling.max(), scaling / scaling.max(), frames, wall, tuple(mouths)
        )
        cylinders.append(cylinder.transformed(surface.axes.T * surface.scale, surface.centre))
    return Compound(cylinders)


def describe(shape: Any) -> Compound:
    """A few generalized cylinders for a mesh, a cloud or a file of either, largest first.

    They are in the shape's own frame and units. Holes, noise, outliers and one-sided scans are accepted.
    """
    return described(Given(shape))


def described(given: Given) -> Compound:
    if given.compound is not None:
        return given.compound
    surface = given.surface()
    return cylinders_of(surface, segment(surface, TRIALS)[0])
