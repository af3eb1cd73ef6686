"""The last step of every answer: ICP to convergence at full resolution, and how well that fixes the pose."""

from typing import NamedTuple

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context
from apercu.geometry.icp import BLOCK, POINTS, WORK, clear, pull_outline, pull_surface, put, solved
from apercu.geometry.normals import DepthMap, depth_map
from apercu.geometry.poses import moved
from apercu.geometry.triples import dot, minus
from apercu.geometry.vectors import f32, pose_at, store_pose, vector_at
from apercu.pose.depth.aspects import DENSE, Aspects, aspect_of
from apercu.pose.depth.scene import noise

_MOST_STEPS = 25
_OUTLINE_WEIGHT = 0.08  # sensors blur edges, so the outline only fixes what the surface leaves loose
_PIXELS_ACROSS = 400  # of the object; more add nothing to the points that are used
_SAME_ERROR = 8  # neighbouring points that share their error, since a sensor's noise is smooth


class Polished(NamedTuple):
    pose: Array
    covariance: Array
    rms_error: float
    visible_fraction: float


def polished(context: Context, pose: Array) -> Polished:
    camera, target, diameter = context.camera, context.target, context.model.diameter
    corners = moved(pose, target.aspects.hull.T)
    corners[:, 2] = np.maximum(corners[:, 2], 0.05 * diameter)
    pixels, across = camera.project(corners), diameter * camera.fx / max(pose[2, 3], 0.5 * diameter)
    last = camera.width - 1, camera.height - 1
    left, top = (pixels.min(0) - 0.1 * across - 4).clip(0, last).astype(int)
    right, bottom = (pixels.max(0) + 0.1 * across + 4).clip(0, last).astype(int) + 1
    (level, _), stride = noise(context), 1 + int(across / _PIXELS_ACROSS)
    step = min(max(round(level * pose[2, 3] * camera.fx / stride), 1), 4)
    crop = context.depth[top:bottom, left:right]
    image = depth_map(crop, camera.intrinsics, level, stride=stride, step=step, corner=(left, top))
    poses, blocks = pose[None].copy(), np.empty(DENSE // POINTS, BLOCK)
    system, count, visible = _polish(
        target.aspects, target.look["samples"], image, poses, blocks, np.empty(1, WORK)
    )
    variance = system[6, 6] / max(count, 1)
    information = (system + np.triu(system, 1).T)[:6, :6]
    # A direction that the surface fixes a thousand times worse than the best is fixed only by its noise.
    scale = np.array([2 / diameter] * 3 + [1.0] * 3)
    values, vectors = np.linalg.eigh(information * scale * scale[:, None])
    loose = values <= 1e-3 * values[-1]
    variances = np.where(
        loose,
        diameter**2 / 4,
        _SAME_ERROR * max(variance, (1e-5 * diameter) ** 2) / np.where(loose, 1, values),
    )
    before, _, after = np.linalg.svd(poses[0, :3, :3])  # single precision leaves it not quite a rotation
    poses[0, :3, :3] = before @ after
    return Polished(
        poses[0],
        (vectors * variances) @ vectors.T * scale * scale[:, None],
        float(np.sqrt(variance)),
        visible,
    )


@kernel
def _polish(
    aspects: Aspects, samples: Array, image: DepthMap, poses: Array, blocks: Array, works: Array
) -> tuple[Array, float, float]:
    """Improves `poses[0]`. Returns the surface's equations, their total weight, and the share not hidden."""
    pose, work, diameter = pose_at(poses, 0), works[0], aspects.diameter
    aspect, count = aspect_of(aspects, pose), np.int64(POINTS)
    for n in range(DENSE):
        sample = aspects.samples[aspect, n]
        put(blocks[n // POINTS], n % POINTS, vector_at(samples, sample, 0), vector_at(samples, sample, 3))
    sigma, pitch = image.noise * pose[3][2] * pose[3][2], pose[3][2] / image.intrinsics[0]
    widest = reach = f32(0.04) * diameter + f32(2) * sigma
    system, weight, hidden = np.zeros((7, 7)), 0.0, 0
    for step in range(_MOST_STEPS):
        clear(work)
        hidden = 0
        for block in range(len(blocks)):
            pull_surface(blocks[block], count, pose, image, reach, f32(0), work)
            for n in range(POINTS):
                outside = (
                    min(
                        work.column[n],
                        work.row[n],
                        image.width - 1 - work.column[n],
                        image.height - 1 - work.row[n],
                    )
                    == 0
                )
                hidden += outside | (0 < work.seen[n] < work.z[n] - f32(1.5) * widest)
        for a in range(7):
            for b in range(7):
                system[a, b] = work.system[a, b]
        weight = system[3, 3] + system[4, 4] + system[5, 5]
        edge_reach = max(f32(0.5) * reach, f32(2.5) * pitch)
        pull_outline(
            aspects.rims[aspect],
            count // 2,
            pose,
            image,
            edge_reach,
            f32(1.5) * widest,
            f32(_OUTLINE_WEIGHT),
            work,
        )
        before, pose = pose, solved(pose, 2e-4 * DENSE, diameter, work)
        shift, x, y = minus(pose[3], before[3]), minus(pose[0], before[0]), minus(pose[1], before[1])
        if step > 2 and dot(shift, shift) / (diameter * diameter) + f32(0.1) * (dot(x, x) + dot(y, y)) < f32(
            2e-4**2
        ):
            break
        # The reach follows the residual, which holds the model's own error as well as the noise.
        reach = min(
            widest,
            max(f32(4.5 * np.sqrt(system[6, 6] / (weight + 1e-9))), f32(0.7) * reach, f32(0.004) * diameter),
        )
    store_pose(poses, 0, pose)
    return system, weight, 1 - hidden / DENSE
