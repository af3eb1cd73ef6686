"""Choosing among the equivalent poses of a symmetric shape, where its print or its slight flaws allow."""

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import generator
from apercu.engine.store import Rows
from apercu.geometry.icp import POINTS
from apercu.geometry.poses import moved
from apercu.pose.depth.color import print_marks
from apercu.pose.depth.levels import POLISHED, POSE
from apercu.pose.depth.polish import Polished, polished

TELLING_PRINT = 0.25  # by which the best side's mark must pass the others' median
TELLING_FIT = 0.997  # the better side's misfit, as a share of the other's


@generator(POLISHED, inputs=[POSE])
def polish(context: Context, rows: Rows, log_odds: Array) -> dict[str, Array]:
    """ICP to convergence at full resolution, on the equivalent pose that the frame favours, if any."""
    answers, told_apart = zip(*(_best_side(context, pose) for pose in rows["pose"]), strict=True)
    columns = dict(zip(Polished._fields, map(np.array, zip(*answers, strict=True)), strict=True))
    columns |= {"told_apart": np.array(told_apart), "parents": np.arange(len(rows))}
    poses, fixed = columns["pose"], columns["told_apart"]
    admitted = np.where(fixed, context.admits(poses, as_given=True), context.admits(poses))
    return {name: column[admitted] for name, column in columns.items()}


def _best_side(context: Context, pose: Array) -> tuple[Polished, bool]:
    sides = context.target.sides
    if len(sides) > 1 and {"color", "paint"} <= context.offers:
        marks = print_marks(context, pose[None], POINTS if len(sides) <= 8 else 96)[0]
        best = int(marks.argmax())
        if marks[best] - np.median(np.delete(marks, best)) > TELLING_PRINT:
            return polished(context, pose @ sides[best]), True
    own = polished(context, pose)
    # Shape says so little that it may overrule neither a previous pose nor the priors.
    if not context.target.look["lopsided"] or "previous" in context.offers or context.priors is not None:
        return own, False
    other = polished(context, own.pose @ sides[1])
    misfits = _misfit(context, own.pose), _misfit(context, other.pose)
    return own if misfits[0] <= misfits[1] else other, min(misfits) < TELLING_FIT * max(misfits)


def _misfit(context: Context, pose: Array) -> float:
    """The mean squared distance from the scene, over the surface samples that face the camera and meet it."""
    samples, camera, reach = context.target.look["samples"], context.camera, 0.02 * context.model.diameter
    facing = np.einsum("nd,d->n", samples[:, 3:], pose[:3, 3] @ pose[:3, :3])  # BLAS would start threads
    samples = samples[facing < -0.35 * np.linalg.norm(pose[:3, 3])]
    points, normals = moved(pose, samples[:, :3]), samples[:, 3:] @ pose[:3, :3].T
    columns, rows = (
        np.rint(camera.project(points)).clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
    )
    seen = camera.lift(columns, rows, context.depth[rows, columns])
    gaps = np.einsum("nd,nd->n", seen - points, normals)[np.abs(seen[:, 2] - points[:, 2]) < 3 * reach]
    return float(np.minimum(gaps**2, reach**2).mean()) if len(gaps) else 0.0
