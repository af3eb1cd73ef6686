"""Verifiers that read colour."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context
from apercu.geometry.icp import POINTS, sight
from apercu.geometry.patches import cell_of
from apercu.geometry.triples import Vector, minus
from apercu.geometry.vectors import f32, pose_at, vector_at
from apercu.pose.depth.aspects import Aspects, aspect_of
from apercu.pose.depth.cues import match, outline_reach, tolerance_at
from apercu.pose.depth.levels import FINE_SLACK
from apercu.pose.depth.paint import hue_bin
from apercu.pose.depth.scene import Scene, scene_of, stride_of, tones

PAINT = ("palette", "hue", "print")


def paint_cues(context: Context, poses: Array, count: int = POINTS) -> Array:
    paint = context.target.paint
    seen = tones(context, stride_of(context))[0]
    return _paint_cues(
        context.target.aspects, scene_of(context), poses, paint.tones, paint.likeness, seen, count
    )


def print_marks(context: Context, poses: Array, count: int) -> Array:
    """(poses, sides): how well the print fits each of a symmetric shape's equivalent poses."""
    sides = (poses[:, None] @ context.target.sides).reshape(-1, 4, 4)
    return (paint_cues(context, sides, count) @ (0, 1, 1)).reshape(len(poses), -1)


@kernel
def _paint_cues(
    aspects: Aspects, scene: Scene, poses: Array, own: Array, palette: Array, seen: Array, count: int
) -> Array:
    cues, work = np.zeros((len(poses), len(PAINT))), scene.work[0]
    for n in range(len(poses)):
        pose = pose_at(poses, n)
        match(aspects, scene, pose, count, tolerance_at(aspects, scene, pose, FINE_SLACK), work)
        samples = aspects.samples[aspect_of(aspects, pose)]
        weight = known = 1e-6
        sums = np.zeros((5, 3))
        for k in range(count):
            fit = min(2 * work.fit[k], 1.0)
            if fit == 0:
                continue
            tone, model = (
                vector_at(seen, cell_of(scene.image, work.column[k], work.row[k]), 0),
                vector_at(own, samples[k], 0),
            )
            weight += fit
            cues[n, 0] += fit * palette[hue_bin(tone[0], tone[1])]
            if not np.isnan(model[0]):
                known += fit
                cues[n, 1] += fit * (
                    max(1 - (abs(tone[0] - model[0]) + abs(tone[1] - model[1])) / 0.2, 0.0) - 0.5
                )
                for c in range(3):
                    a, b = tone[c], model[c]
                    sums[0, c] += fit * a
                    sums[1, c] += fit * b
                    sums[2, c] += fit * a * a
                    sums[3, c] += fit * b * b
                    sums[4, c] += fit * a * b
        cues[n, 0] /= weight + 0.02 * count
        cues[n, 1] /= weight + 0.02 * count
        both = spread_a = spread_b = 0.0
        for c in range(3):
            scale, a, b = 0.15 if c == 2 else 1.0, sums[0, c] / known, sums[1, c] / known
            spread_a += scale * (sums[2, c] / known - a * a)
            spread_b += scale * (sums[3, c] / known - b * b)
            both += scale * (sums[4, c] / known - a * b)
        correlation = both / np.sqrt((spread_a + 1e-3) * (spread_b + 1e-3)) * known / (known + 0.08 * count)
        # Shading alone correlates a little, with whichever pose happens to suit the light.
        cues[n, 2] = np.sign(correlation) * max(abs(correlation) - 0.15, 0.0) / 0.85
    return cues


def contrast_cues(context: Context, poses: Array) -> Array:
    return _contrast(context.target.aspects, scene_of(context), poses, tones(context, stride_of(context))[0])


@kernel
def _contrast(aspects: Aspects, scene: Scene, poses: Array, seen: Array) -> Array:
    """The share of the outline that is in view and has the same colour on both sides."""
    same, work, count = np.zeros(len(poses)), scene.work[0], np.int64(POINTS // 2)
    for n in range(len(poses)):
        pose = pose_at(poses, n)
        rim = aspects.rims[aspect_of(aspects, pose)]
        reach = outline_reach(aspects, scene, pose, tolerance_at(aspects, scene, pose, FINE_SLACK))
        sight(rim, count, pose, f32(-0.8) * reach, scene.image, work)
        for k in range(count):
            shown = abs(work.seen[k] - work.z[k]) < 0.2 * aspects.diameter
            work.region[k] = cell_of(scene.image, work.column[k], work.row[k]) if shown else -1
        sight(rim, count, pose, reach, scene.image, work)
        shown_count = 8.0
        for k in range(count):
            if work.region[k] >= 0:
                inner = vector_at(seen, work.region[k], 0)
                outer = vector_at(seen, cell_of(scene.image, work.column[k], work.row[k]), 0)
                gap: Vector = minus(inner, outer)
                change = (abs(gap[0]) + abs(gap[1])) / 0.08 + abs(gap[2]) / (inner[2] + outer[2]) / 0.25
                same[n] += max(1 - change, 0.0)
                shown_count += 1
        same[n] /= shown_count
    return same
