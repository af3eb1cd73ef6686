"""Cheap generators for an object that stands clear: from its segment alone, or with its support plane."""

from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context
from apercu.engine.sources import generator, selector, verifier
from apercu.engine.store import Rows
from apercu.geometry.patches import Regions
from apercu.geometry.poses import pose_from, rotation_about
from apercu.geometry.triples import cross, dot, minus
from apercu.geometry.vectors import (
    along,
    between,
    composed,
    f32,
    placed,
    pose_at,
    pose_with_axes,
    store_pose,
    unit,
    vector_at,
)
from apercu.pose.depth.aspects import Aspects, Parts, aspect_of
from apercu.pose.depth.cues import score_of, scratch_for
from apercu.pose.depth.levels import GLANCE, PLANE, ROUGH, ROUGH_SLACK, SEGMENT, WORTHLESS, scored
from apercu.pose.depth.scene import Scene, layout_of, scene_of, seeds_of

_KEPT_EACH = 2  # poses of one segment
_SPINS = {
    count: pose_from(rotation_about((0, 0, 1), np.arange(count) * 2 * np.pi / count), 0) for count in (12, 24)
}


@generator(PLANE)
def support_planes(context: Context) -> dict[str, Array]:
    """The flat patches that are far wider than the object."""
    return {"plane": scene_of(context).planes}


@generator(SEGMENT)
def segments(context: Context) -> dict[str, Array]:
    """Convex segments and flat patches that are neither too small nor too large to be the object."""
    found, (cells, totals, _) = layout_of(context), seeds_of(context)
    weights, area = np.diff(totals, prepend=0), context.target.area
    largest = 1.5 * context.target.aspects.areas.max()

    def fitting(regions: Regions, least: float) -> tuple[Array, ...]:
        interest = np.bincount(regions.at[cells], weights, len(regions.cells))
        these = np.flatnonzero(
            (regions.areas > least) & (regions.areas < largest) & (regions.cells >= 8) & (interest > 0)
        )
        return regions.frames[these], regions.spreads[these], interest[these] / regions.areas[these] ** 0.5

    columns = [
        np.concatenate(both)
        for both in zip(fitting(found.segments, 0.12 * area), fitting(found.patches, 0.2 * area), strict=True)
    ]
    return {
        "frame": columns[0],
        "spread": columns[1],
        "interest": columns[2] / (columns[2].max(initial=0) or 1),
    }


@verifier(SEGMENT)
def misfit(context: Context, rows: Rows) -> Array:
    """How unlike a segment's extent and curvature are to those of every part of the model."""
    return _misfits(context.target.parts.spreads, rows["spread"], f32(context.model.diameter)).min(
        1, initial=1
    )


@selector(SEGMENT, reads=["misfit"], keeps=(2, 4, 8, 16))
def likeliest_segments(context: Context, rows: Rows) -> Array:
    """Prefers segments of the right extent and hue."""
    return np.argsort(rows["misfit"] - 0.02 * np.log(rows["interest"]), kind="stable")


@kernel
def _misfits(parts: Array, spreads: Array, diameter: float) -> Array:
    misfits = np.empty((len(spreads), len(parts)), np.float32)
    for row in range(len(spreads)):
        for part in range(len(parts)):
            gap = minus(vector_at(spreads, row, 0), vector_at(parts, part, 0))
            curvature = f32(0.15) * (spreads[row, 3] - parts[part, 3])
            misfits[row, part] = np.sqrt(dot(gap, gap) / (diameter * diameter) + curvature * curvature)
    return misfits


@generator(ROUGH, inputs=[SEGMENT], variants={"light": {"tries": 12}, "heavy": {"tries": 60}})
def segment_alignment(context: Context, rows: Rows, *, tries: int) -> dict[str, Array]:
    """Lays the principal axes of the likest parts of the model on those of a segment."""
    scene, target = scene_of(context), context.target
    misfits = _misfits(target.parts.spreads, rows["spread"], f32(context.model.diameter))
    likest = np.ascontiguousarray(np.argsort(misfits, axis=1, kind="stable")[:, :tries])
    poses, scores = _aligned(
        target.aspects,
        target.parts,
        scene,
        rows["frame"],
        rows["spread"],
        likest,
        _SPINS[12],
        scratch_for(scene),
    )
    return scored(poses, scores, np.arange(len(scores)) // _KEPT_EACH)


@kernel
def _aligned(
    aspects: Aspects,
    parts: Parts,
    scene: Scene,
    frames: Array,
    spreads: Array,
    likest: Array,
    spins: Array,
    scratch: Array,
) -> tuple[Array, Array]:
    poses, scores = (
        np.zeros((_KEPT_EACH * len(frames), 4, 4)),
        np.full(_KEPT_EACH * len(frames), WORTHLESS, np.float32),
    )
    for row in range(len(frames)):
        round_ = spreads[row, 1] > 0.85 * spreads[row, 0]  # so that its long axis means little
        for rank in range(likest.shape[1]):
            for spin in range(rank % 3 if round_ else 0, 12, 3 if round_ else 6):
                frame = composed(pose_at(frames, row), pose_at(spins, spin))
                pose, slot = (
                    between(frame, pose_at(parts.frames, likest[row, rank])),
                    _KEPT_EACH * row + rank % _KEPT_EACH,
                )
                score = score_of(aspects, scene, pose, np.int64(GLANCE), ROUGH_SLACK, scores[slot], scratch)
                if score > scores[slot]:
                    scores[slot] = score
                    store_pose(poses, slot, pose)
    return poses, scores


@generator(ROUGH, inputs=[PLANE, SEGMENT], variants={"light": {"spins": 12}, "heavy": {"spins": 24}})
def resting_poses(context: Context, planes: Rows, rows: Rows, *, spins: int) -> dict[str, Any]:
    """Stands the model on a plane under a segment, in each of its stable poses, and spins it."""
    scene, target = scene_of(context), context.target
    rests = np.ascontiguousarray(target.look["rests"][: spins // 3], float)
    poses, scores, under = _rested(
        target.aspects, scene, planes["plane"], rows["frame"], rests, _SPINS[spins], scratch_for(scene)
    )
    made = scored(poses, scores, np.arange(len(scores)))
    return made | {"parents": (under[made["parents"]], made["parents"] // _KEPT_EACH)}


@kernel
def _rested(
    aspects: Aspects, scene: Scene, planes: Array, frames: Array, rests: Array, spins: Array, scratch: Array
) -> tuple[Array, Array, Array]:
    count = _KEPT_EACH * len(frames)
    poses, scores, under = (
        np.zeros((count, 4, 4)),
        np.full(count, WORTHLESS, np.float32),
        np.zeros(count, np.int64),
    )
    for row in range(len(frames)):
        middle = pose_at(frames, row)[3]
        for plane in range(len(planes)):
            up = vector_at(planes, plane, 3)
            height = dot(minus(middle, vector_at(planes, plane, 0)), up)
            x = unit(cross(up, middle))
            support = pose_with_axes(x, cross(up, x), along(middle, -height, up))
            for rest in range(len(rests) if 0 < height < aspects.diameter else 0):
                for spin in range(len(spins)):
                    pose = composed(support, composed(pose_at(spins, spin), pose_at(rests, rest)))
                    # Slide it until the middle of what it would show is the middle of the segment.
                    gap = minus(
                        middle, placed(pose, vector_at(aspects.centroids, aspect_of(aspects, pose), 0))
                    )
                    if abs(dot(gap, up)) > 0.15 * aspects.diameter:
                        continue
                    pose = pose[0], pose[1], pose[2], along(along(pose[3], 1, gap), -dot(gap, up), up)
                    slot = _KEPT_EACH * row + spin % _KEPT_EACH
                    score = score_of(
                        aspects, scene, pose, np.int64(GLANCE), ROUGH_SLACK, scores[slot], scratch
                    )
                    if score > scores[slot]:
                        scores[slot], under[slot] = score, plane
                        store_pose(poses, slot, pose)
    return poses, scores, under
