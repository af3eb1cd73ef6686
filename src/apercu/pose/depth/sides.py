"""Choosing among the equivalent poses of a symmetric shape, where its print or its slight flaws allow."""

from collections.abc import Callable

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.geometry.icp import POINTS
from apercu.geometry.poses import moved
from apercu.pose.depth.color import print_marks

TELLING_PRINT = 0.25  # by which the best side's mark must pass the others' median
TELLING_FIT = 0.97  # the better side's misfit, as a share of the other's


def telling_side(context: Context, pose: Array, polished: Callable[[Array], Array]) -> Array | None:
    """The equivalent of `pose` that the frame clearly favours, which may be `pose` itself; or else None."""
    sides = context.target.sides
    if len(sides) > 1 and {"color", "paint"} <= context.offers:
        marks = print_marks(context, pose[None], POINTS if len(sides) <= 8 else 96)[0]
        best = int(marks.argmax())
        if marks[best] - np.median(np.delete(marks, best)) > TELLING_PRINT:
            return pose @ sides[best] if best else pose
    # Shape says so little that a tracked pose must not turn round on its word.
    if context.target.look["lopsided"] and "previous" not in context.offers:
        other = polished(pose @ sides[1])
        own_misfit, other_misfit = _misfit(context, pose), _misfit(context, other)
        if min(own_misfit, other_misfit) < TELLING_FIT * max(own_misfit, other_misfit):
            return pose if own_misfit < other_misfit else other
    return None


def _misfit(context: Context, pose: Array) -> float:
    """The mean squared distance from the scene, over the surface samples that face the camera and meet it."""
    samples, camera, reach = context.target.look["samples"], context.camera, 0.02 * context.model.diameter
    samples = samples[samples[:, 3:] @ (pose[:3, 3] @ pose[:3, :3]) < -0.35 * np.linalg.norm(pose[:3, 3])]
    points, normals = moved(pose, samples[:, :3]), samples[:, 3:] @ pose[:3, :3].T
    columns, rows = (
        np.rint(camera.project(points)).clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
    )
    seen = camera.lift(columns, rows, context.depth[rows, columns])
    gaps = np.einsum("nd,nd->n", seen - points, normals)[np.abs(seen[:, 2] - points[:, 2]) < 3 * reach]
    return float(np.minimum(gaps**2, reach**2).mean()) if len(gaps) else 0.0
