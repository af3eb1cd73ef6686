"""Finer cues, for the few poses that come to a verdict. Shares are of the points that the pose would show.

- `clean`: the share that is within the tolerance, of those that are not hidden or missing; `snug`: as close
  as the noise allows; `drift`: the residual, as a share of the tolerance.
- `stray`: fitting on a convex segment that runs on where the model does not.
- `inner free` and `inner missing`: in free space or without depth, clear of any edge, where blur is no
  excuse. The first is a root, because a little already tells.
- `bent`, `cornered`: how far the fitting normals turn in a second and a third direction, since a plane
  fits many things.
- `outlined`: the share of the outline that is in view; `overrun`: how far the surface runs on level beyond
  its worst side, which counts for less where the fit is loose.
- `scant`: how far the fitting share falls short of a fifth; `noisy`: how far the noise passes 6% of the
  outline's width. Both are zero for any pose that can be trusted.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.icp import POINTS, Record, sight
from apercu.geometry.vectors import Pose, f32, pose_at
from apercu.pose.depth.aspects import Aspects, aspect_of
from apercu.pose.depth.cues import (
    CUES,
    ONE,
    ZERO,
    beyond,
    cells_a_point,
    look_inside,
    match,
    outline_reach,
    tolerance_at,
    uncovered,
)
from apercu.pose.depth.levels import FINE_SLACK
from apercu.pose.depth.scene import Scene

DETAIL = (
    "clean",
    "snug",
    "drift",
    "stray",
    "inner free",
    "inner missing",
    "bent",
    "cornered",
    "outlined",
    "overrun",
    "scant",
    "noisy",
)
_SIDES = 8
_FURTHER = f32(2.3)  # times the outline's usual reach, which is past any blur


@kernel
def details_of(aspects: Aspects, scene: Scene, poses: Array, scratch: Array) -> Array:
    cues, sides = np.zeros((len(poses), len(DETAIL)), np.float32), np.empty((3, _SIDES), np.float32)
    for n in range(len(poses)):
        pose = pose_at(poses, n)
        tolerance = tolerance_at(aspects, scene, pose, FINE_SLACK)
        _surface(aspects, scene, pose, tolerance, scratch[CUES:], cues[n])
        cues[n, 8], overrun = _outline(aspects, scene, pose, tolerance, sides)
        cues[n, 9] = overrun * max(2 - 2 * cues[n, 2], 0)
    return cues


@inline
def _surface(aspects: Aspects, scene: Scene, pose: Pose, tolerance: float, tally: Array, cues: Array) -> None:
    work, count, diameter, z = scene.work[0], np.int64(POINTS), aspects.diameter, pose[3][2]
    match(aspects, scene, pose, count, tolerance, work)
    inner, tight = (
        aspects.inner[aspect_of(aspects, pose)],
        f32(1.5) * scene.image.noise * z * z + f32(0.008) * diameter,
    )
    near = snug = free = missing = squares = ZERO
    shown = f32(0.05 * POINTS)
    for n in range(count):
        seen, gap, before = work.seen[n], work.spare[n], abs(work.seen[n]) - work.z[n]
        if seen == 0:
            missing += f32(inner[n])
        elif gap > f32(2) * tolerance:
            free, shown = free + f32(inner[n]) * scene.free_space, shown + scene.free_space
        elif seen > 0 and gap > f32(-2) * tolerance:
            near, shown, squares = near + ONE, shown + ONE, squares + gap * gap
            snug += max(ONE - gap * gap / (tight * tight), ZERO)
        elif before > f32(-0.2) * diameter:
            shown += ONE
    stray = uncovered(
        scene,
        scene.segment_at,
        scene.segment_cells,
        count,
        cells_a_point(aspects, scene, pose, count),
        tally,
        work,
    )
    cues[0], cues[1] = near / shown, snug / POINTS
    cues[2], cues[3] = np.sqrt((squares + tolerance * tolerance) / (near + ONE)) / tolerance, stray / POINTS
    cues[4], cues[5] = np.sqrt(free / shown), missing / POINTS
    cues[6], cues[7] = _turning(work)
    fit, width = ZERO, np.sqrt(aspects.areas[aspect_of(aspects, pose)])
    for n in range(count):
        fit += work.fit[n] / POINTS
    cues[10], cues[11] = max(1 - 5 * fit, 0), min(max(scene.image.noise * z * z / (0.06 * width) - 1, 0), 2)


@inline
def _turning(work: Record) -> tuple[float, float]:
    """Roots of the second and third invariants of the fitting normals' scatter; 1 for a full hemisphere."""
    xx = xy = xz = yy = yz = zz = ZERO
    for n in range(POINTS):
        fit, x, y, z = work.fit[n] / f32(POINTS), work.nx[n], work.ny[n], work.nz[n]
        xx, xy, xz = xx + fit * x * x, xy + fit * x * y, xz + fit * x * z
        yy, yz, zz = yy + fit * y * y, yz + fit * y * z, zz + fit * z * z
    second = xx * yy - xy * xy + xx * zz - xz * xz + yy * zz - yz * yz
    third = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    return np.sqrt(np.sqrt(max(f32(3) * second, ZERO))), f32(3) * max(third, ZERO) ** f32(1 / 3)


@inline
def _outline(
    aspects: Aspects, scene: Scene, pose: Pose, tolerance: float, sides: Array
) -> tuple[float, float]:
    work, count, reach = (
        scene.work[0],
        np.int64(POINTS * 3 // 4),
        outline_reach(aspects, scene, pose, tolerance),
    )
    rim = aspects.rims[aspect_of(aspects, pose)]
    look_inside(aspects, scene, pose, count, reach, work)
    sight(rim, count, pose, reach, scene.image, work)
    for n in range(count):
        work.fit[n] = beyond(work, n, reach, reach, tolerance)[1]
    sight(rim, count, pose, _FURTHER * reach, scene.image, work)
    outlined = overrun = ZERO
    for side in range(_SIDES):
        sides[0, side] = sides[1, side] = sides[2, side] = 0
    for n in range(count):
        side = int((np.arctan2(work.ny[n], work.nx[n]) / np.pi + 1) * (_SIDES / 2)) % _SIDES
        sides[0, side] += 1
        sides[1, side] += work.fit[n] * beyond(work, n, reach, _FURTHER * reach, tolerance)[1]
        sides[2, side] += work.fit[n]
        outlined += ONE if work.spare[n] > 0 else ZERO
    for side in range(_SIDES):
        other = (side + 1) % _SIDES
        points = sides[0, side] + sides[0, other] + f32(0.05 * count)
        far, near = (sides[1, side] + sides[1, other]) / points, (sides[2, side] + sides[2, other]) / points
        overrun = max(overrun, far + near * near)  # a little of the near kind is only blur
    return outlined / f32(count), overrun
