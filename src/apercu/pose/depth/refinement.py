"""Generators that improve poses, and the selector that keeps the best different ones."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.engine.context import Context
from apercu.engine.sources import Selector, generator, selector
from apercu.engine.store import Rows
from apercu.geometry.icp import POINTS, clear, pull_outline, pull_surface, solved
from apercu.geometry.triples import dot, minus
from apercu.geometry.vectors import Pose, composed, f32, placed, pose_at, store_pose, unturned, vector_at
from apercu.pose.depth.aspects import Aspects, aspect_of
from apercu.pose.depth.color import print_marks
from apercu.pose.depth.contest import cells_of
from apercu.pose.depth.cues import score_of, scratch_for, tolerance_at
from apercu.pose.depth.levels import FINE_SLACK, FITTED, NUDGED, NUDGED_SLACK, POSE, ROUGH, WORTHLESS, scored
from apercu.pose.depth.scene import Scene, layout_of, scene_of

_RIVAL_POSES = 3  # that `turn over` adds to each pose


def nudged(context: Context, poses: Array) -> tuple[Array, Array]:
    scene = scene_of(context)
    return _improved(context.target.aspects, scene, poses, 64, 4, 0.12, NUDGED_SLACK, 0, scratch_for(scene))


def settled(context: Context, poses: Array) -> tuple[Array, Array]:
    scene = scene_of(context)
    return _improved(
        context.target.aspects, scene, poses, POINTS, 7, 0.09, FINE_SLACK, 48, scratch_for(scene)
    )


@kernel
def _improved(
    aspects: Aspects,
    scene: Scene,
    starts: Array,
    count: int,
    steps: int,
    widest: float,
    slack: float,
    rim: int,
    scratch: Array,
) -> tuple[Array, Array]:
    """ICP on `count` surface points and `rim` outline points, with a reach shrinking from `widest`."""
    poses, scores = np.empty((len(starts), 4, 4)), np.empty(len(starts), np.float32)
    work, diameter = scene.work[0], aspects.diameter
    for n in range(len(starts)):
        pose, reach = pose_at(starts, n), f32(widest) * diameter
        shrink = f32((2 * tolerance_at(aspects, scene, pose, slack) / reach) ** (1 / (steps - 1)))
        for _ in range(steps):
            aspect = aspect_of(aspects, pose)
            clear(work)
            pull_surface(aspects.surfaces[aspect], count, pose, scene.image, reach, f32(0.5), work)
            pull_outline(
                aspects.rims[aspect], rim, pose, scene.image, reach, f32(0.08) * diameter, f32(0.5), work
            )
            pose, reach = solved(pose, 0.003 * count, diameter, work), reach * shrink
        store_pose(poses, n, pose)
        score = score_of(aspects, scene, pose, count, slack, f32(WORTHLESS), scratch)
        scores[n] = score if pose[3][2] > 0.3 * diameter and score > WORTHLESS else WORTHLESS
    return poses, scores


@generator(NUDGED, inputs=[ROUGH])
def nudge(context: Context, rows: Rows) -> dict[str, Array]:
    """A few steps of ICP on few points, which is enough to rank rough poses well."""
    return scored(*nudged(context, rows["pose"]), np.arange(len(rows)))


@generator(NUDGED, needs=["previous"])
def previous_poses(context: Context) -> dict[str, Array]:
    """The given poses, each also nudged from a little to every side."""
    return scored(*_caught_up(context))


@generator(POSE, needs=["previous"])
def follow(context: Context) -> dict[str, Array]:
    """The poses of the frame before and their alternatives, settled where they now are."""
    return scored(*settled(context, _caught_up(context)[0]))


def _caught_up(context: Context) -> tuple[Array, Array]:
    shifts = np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)] * 0.15 * context.model.diameter
    starts = context.previous[:, None].repeat(len(shifts), 1)
    starts[..., :3, 3] += shifts
    poses, scores = nudged(context, starts.reshape(-1, 4, 4))
    scores = scores.reshape(len(starts), -1)
    best = (scores + 0.05 * (np.arange(len(shifts)) == 0)).argmax(1) + len(shifts) * np.arange(len(starts))
    return within_mask(context, poses[best], scores.ravel()[best])


def within_mask(context: Context, poses: Array, scores: Array) -> tuple[Array, Array]:
    """Those that share a tenth of their cells with the caller's mask, or a tenth of its cells with them."""
    if context.mask is None:
        return poses, scores
    free, explained = layout_of(context).free, [cells_of(context, pose) for pose in poses]
    kept = np.array([free[cells].sum() > 0.1 * min(len(cells), free.sum()) for cells in explained], bool)
    return poses[kept], scores[kept]


@generator(FITTED, inputs=[NUDGED])
def settle(context: Context, rows: Rows) -> dict[str, Array]:
    """ICP on all points, with the outline drawn to depth edges."""
    return scored(*settled(context, rows["pose"]), np.arange(len(rows)))


@generator(POSE, inputs=[FITTED])
def turn_over(context: Context, rows: Rows) -> dict[str, Array]:
    """Each pose, and the best of those that it is easily mistaken for, so that the verdict sees both."""
    target, poses, scores, parents = context.target, rows["pose"], rows["score"], np.arange(len(rows))
    starts = _turned(target.aspects, poses, target.turns, target.swivels)
    turned, marks = nudged(context, starts)
    each, diameter = len(starts) // len(rows), context.model.diameter
    best = _unlike(poses, scores, turned, marks, target.equivalents, diameter)
    rivals, marks = settled(context, turned[best])
    poses, scores = np.concatenate((poses, rivals)), np.concatenate((scores, marks))
    parents = np.concatenate((parents, best // max(each, 1)))
    if {"color", "paint"} <= context.offers and context.model.symmetry:
        poses = poses @ context.target.sides[print_marks(context, poses, 64).argmax(1)]
    return scored(poses, scores, parents)


@generator(POSE, inputs=[POSE])
def twins(context: Context, rows: Rows) -> dict[str, Array]:
    """The poses that differ from an answer only in a small feature."""
    turns = context.target.twins
    poses = (rows["pose"][:, None] @ turns).reshape(-1, 4, 4)
    parents = np.arange(len(rows)).repeat(len(turns))
    kept = context.admits(poses)
    return {"pose": poses[kept], "score": rows["score"][parents[kept]], "parents": parents[kept]}


@kernel
def _turned(aspects: Aspects, poses: Array, turns: Array, swivels: Array) -> Array:
    """Each pose after each turn, and after each swivel about the middle of what it shows."""
    each = len(turns) + len(swivels)
    turned = np.empty((len(poses) * each, 4, 4))
    for n in range(len(turned)):
        pose, k = pose_at(poses, n // each), n % each
        move = pose_at(turns, k) if k < len(turns) else pose_at(swivels, k - len(turns))
        if k >= len(turns):
            pivot = vector_at(aspects.centroids, aspect_of(aspects, pose), 0)
            move = move[0], move[1], move[2], minus(pivot, placed(move, pivot))
        store_pose(turned, n, composed(pose, move))
    return turned


@kernel
def _unlike(
    poses: Array, scores: Array, turned: Array, marks: Array, equivalents: Array, diameter: float
) -> Array:
    """For each pose, its best few turned ones that score nearly as well and did not just slide back."""
    each, count = len(turned) // len(poses), 0
    chosen = np.empty(len(poses) * _RIVAL_POSES, np.int64)
    for parent in range(len(poses)):
        first = count
        for _ in range(_RIVAL_POSES):
            best, bar = -1, scores[parent] - 0.6
            for n in range(parent * each, (parent + 1) * each):
                fresh = marks[n] > bar
                for other in range(first - 1, count if fresh else 0):
                    known = pose_at(poses, parent) if other < first else pose_at(turned, chosen[other])
                    fresh = fresh and not _alike(pose_at(turned, n), known, equivalents, diameter)
                best, bar = (n, 1.0 * marks[n]) if fresh else (best, bar)
            if best >= 0:
                chosen[count], count = best, count + 1
    return chosen[:count]


def distinct_selector(level: str, keeps: tuple[int, ...], most: int) -> Selector:
    """It passes up to `most` times the largest of its `keeps`, for a crowd's sake."""

    @selector(level, name=f"distinct {level}s", keeps=keeps)
    def distinct(context: Context, rows: Rows) -> Array:
        """The best poses that the priors allow, passing over any that is close to a better one."""
        poses = rows["pose"]  # generators give them best first
        return distinct_poses(context, poses, most * max(keeps) + 2 * len(context.previous))

    return distinct


def distinct_poses(context: Context, poses: Array, most: int) -> Array:
    return _distinct(poses, context.admits(poses), context.target.equivalents, context.model.diameter, most)


@inline
def _alike(a: Pose, b: Pose, equivalents: Array, diameter: float) -> bool:
    """Whether two poses are within 6% of the diameter and 14 degrees, modulo symmetry."""
    gap, alike = minus(a[3], b[3]), False
    x = unturned(b, (a[0][0], a[1][0], a[2][0]))
    y, z = unturned(b, (a[0][1], a[1][1], a[2][1])), unturned(b, (a[0][2], a[1][2], a[2][2]))
    for n in range(len(equivalents) if dot(gap, gap) < (0.06 * diameter) ** 2 else 0):
        own = equivalents[n]
        trace = dot(x, (own[0], own[3], own[6])) + dot(y, (own[1], own[4], own[7]))
        alike = alike or trace + dot(z, (own[2], own[5], own[8])) > 2.94
    return alike


@kernel
def _distinct(poses: Array, admitted: Array, equivalents: Array, diameter: float, most: int) -> Array:
    kept, count = np.empty(len(poses), np.int64), 0
    for n in range(len(poses)):
        fresh = admitted[n] and count < most
        for earlier in range(count):
            fresh = fresh and not _alike(
                pose_at(poses, n), pose_at(poses, kept[earlier]), equivalents, diameter
            )
        if fresh:
            kept[count], count = n, count + 1
    return kept[:count]
