"""How well a pose agrees with a depth view. Cues are grouped by the projection that they share.

Most are shares of the points that the pose would show. The surface's points may:

- `fit` the scene in place and in normal, be `spilt` on a flat patch that runs on where the model does not;
- lie in `free` space, or on the background (`flat`);
- be just behind the scene (`sunk`) or well behind it (`hidden`).

The outline may lie on a depth `edge`, or `leak` onto a surface that runs on. The whole may be `buried` in a
wide plane, or it `rests` there, perhaps `balanced` as it would have to be. `vague` is the tolerance,
in diameters.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel
from apercu.geometry.icp import POINTS, Record, oriented, sight
from apercu.geometry.patches import cell_of
from apercu.geometry.triples import dot, minus
from apercu.geometry.vectors import Pose, f32, pose_at, unturned, vector_at
from apercu.pose.depth.aspects import Aspects, aspect_of
from apercu.pose.depth.levels import FINE_SLACK
from apercu.pose.depth.scene import Scene

SURFACE = ("fit", "spilt", "free", "flat", "sunk", "hidden", "vague")
OUTLINE = ("edge", "leak")
SUPPORT = ("buried", "rests", "balanced")
CUES = len(SURFACE) + len(OUTLINE) + len(SUPPORT)
# They rank poses inside a generator, before any verdict is learned.
_RANKING = np.array([1.5, -2.4, -1.7, -0.7, -0.8, 0.3, -3, 0.9, -0.3, -0.4, 0.15, 0.15], np.float32)
ZERO, ONE = f32(0), f32(1)


@inline
def tolerance_at(aspects: Aspects, scene: Scene, pose: Pose, slack: float) -> float:
    """Metres: `slack` diameters for the model's and the pose's own errors, joined with the sensor's noise."""
    noise = scene.image.noise * pose[3][2] * pose[3][2]
    return min(
        np.sqrt((slack * aspects.diameter) * (slack * aspects.diameter) + noise * noise),
        f32(0.06) * aspects.diameter,
    )


@inline
def match(aspects: Aspects, scene: Scene, pose: Pose, count: int, tolerance: float, work: Record) -> None:
    """Sights the surface, and leaves each point's fit in `work.fit` and its gap in metres in `work.spare`."""
    sight(aspects.surfaces[aspect_of(aspects, pose)], count, pose, ZERO, scene.image, work)
    for n in range(count):
        (point, normal), seen = oriented(work, n), work.seen[n]
        work.spare[n] = gap = (abs(seen) - point[2]) * max(-dot(normal, point) / point[2], f32(0.4))
        alike = max(dot(normal, (work.mx[n], work.my[n], work.mz[n])) - f32(0.7), ZERO) / f32(0.3)
        near = max(ONE - gap * gap / (f32(4) * tolerance * tolerance), ZERO)
        work.fit[n] = alike * near if seen > 0 else ZERO


@inline
def uncovered(
    scene: Scene, at: Array, cells: Array, count: int, each: float, tally: Array, work: Record
) -> float:
    """The sum of fit, weighed by how much of each point's region is left over. `tally` is left zero."""
    left = ZERO
    for n in range(count):
        work.region[n] = at[np.uint64(cell_of(scene.image, work.column[n], work.row[n]))]
        tally[np.uint32(work.region[n])] += each if work.fit[n] > 0 else ZERO
    tally[0] = ONE
    for n in range(count):
        region = np.uint32(work.region[n])
        left += work.fit[n] * max(ONE - tally[region] / (cells[region] + f32(1e-3)), ZERO)
    for n in range(count):
        tally[np.uint32(work.region[n])] = 0
    return left


@inline
def cells_a_point(aspects: Aspects, scene: Scene, pose: Pose, count: int) -> float:
    focal, z = scene.image.intrinsics[0], pose[3][2]
    return aspects.areas[aspect_of(aspects, pose)] * focal * focal / (f32(4 * count) * z * z)


@inline
def surface_cues(
    aspects: Aspects, scene: Scene, pose: Pose, count: int, tolerance: float, tally: Array, cues: Array
) -> None:
    work, diameter = scene.work[0], aspects.diameter
    match(aspects, scene, pose, count, tolerance, work)
    fit = free = flat = sunk = hidden = ZERO
    for n in range(count):
        seen, gap = work.seen[n], work.spare[n]
        before, behind = (seen != 0) & (gap > f32(2) * tolerance), (seen != 0) & (gap < f32(-2) * tolerance)
        far = work.z[n] - abs(seen) > f32(0.2) * diameter
        fit += work.fit[n]
        free += scene.free_space if before else ZERO
        flat += ONE if (seen < 0) & ~before & ~behind else ZERO
        sunk += ONE if behind & ~far else ZERO
        hidden += ONE if behind & far else ZERO
    spilt = uncovered(
        scene,
        scene.patch_at,
        scene.patch_cells,
        count,
        cells_a_point(aspects, scene, pose, count),
        tally,
        work,
    )
    for k, total in enumerate((fit, spilt, free, flat, sunk, hidden)):
        cues[k] = total / f32(count)
    cues[6] = tolerance / diameter


@inline
def outline_reach(aspects: Aspects, scene: Scene, pose: Pose, tolerance: float) -> float:
    return max(
        f32(2) * tolerance, f32(0.05) * aspects.diameter, f32(1.5) * pose[3][2] / scene.image.intrinsics[0]
    )


@inline
def look_inside(aspects: Aspects, scene: Scene, pose: Pose, count: int, reach: float, work: Record) -> None:
    """Notes the scene just inside the outline: its normal, and its depth if that is the model's."""
    sight(aspects.rims[aspect_of(aspects, pose)], count, pose, f32(-0.6) * reach, scene.image, work)
    for n in range(count):
        gap = work.seen[n] - work.z[n]
        work.spare[n] = work.seen[n] if (f32(-0.2) * aspects.diameter < gap) & (gap < reach) else ZERO
        work.terms[0, n], work.terms[1, n], work.terms[2, n] = work.mx[n], work.my[n], work.mz[n]


@inline
def beyond(work: Record, n: int, reach: float, step: float, tolerance: float) -> tuple[bool, bool]:
    """Whether the scene `step` outside the outline falls away from that inside it, or runs on level."""
    (point, outwards), inner, outer = oriented(work, n), work.spare[n], abs(work.seen[n])
    facing, outside = (
        (work.terms[0, n], work.terms[1, n], work.terms[2, n]),
        (work.mx[n], work.my[n], work.mz[n]),
    )
    # How far the inside stands proud of the plane outside, which shows even a thin plate on another.
    height = (inner - outer) * dot(outside, point) / point[2] - (step + f32(0.6) * reach) * dot(
        outside, outwards
    )
    slack = tolerance + f32(0.05) * step
    level = (abs(height) < slack) & (dot(facing, outside) > f32(0.8)) & (work.seen[n] > 0)
    falls = (work.seen[n] < 0) | (height > slack) | (outer - max(inner, point[2] - reach) > f32(2) * reach)
    return (inner > 0) & falls & (outer > inner - reach), (inner > 0) & level


@inline
def outline_cues(
    aspects: Aspects, scene: Scene, pose: Pose, count: int, tolerance: float, cues: Array
) -> None:
    work, reach = scene.work[0], outline_reach(aspects, scene, pose, tolerance)
    look_inside(aspects, scene, pose, count, reach, work)
    sight(aspects.rims[aspect_of(aspects, pose)], count, pose, reach, scene.image, work)
    edge = leak = ZERO
    for n in range(count):
        falls, level = beyond(work, n, reach, reach, tolerance)
        edge += ONE if falls & ~level else f32(0.5) if (work.spare[n] > 0) & (work.seen[n] == 0) else ZERO
        leak += ONE if level else ZERO
    cues[len(SURFACE)], cues[len(SURFACE) + 1] = edge / f32(count), leak / f32(count)


@inline
def support_cues(aspects: Aspects, scene: Scene, pose: Pose, tolerance: float, cues: Array) -> None:
    hull, reach = aspects.hull, outline_reach(aspects, scene, pose, tolerance)
    buried = rests = balanced = ZERO
    for plane in range(len(scene.planes)):
        offset, up = minus(pose[3], vector_at(scene.planes, plane, 0)), vector_at(scene.planes, plane, 3)
        if (
            dot(offset, offset) > (f32(0.6) * scene.planes[plane, 6]) ** 2
            or abs(dot(offset, up)) > aspects.diameter
        ):
            continue
        local, lowest, steadiest = unturned(pose, up), ZERO, ZERO
        for n in range(hull.shape[1]):
            lowest = max(lowest, -dot(local, (hull[0, n], hull[1, n], hull[2, n])))
        height = (dot(offset, up) - lowest) / reach
        buried, rests = max(buried, min(f32(-0.5) * (height + ONE), ONE)), max(rests, ONE - height * height)
        for n in range(aspects.ups.shape[1] if abs(height) < 2 else 0):
            steadiest = max(steadiest, dot(local, (aspects.ups[0, n], aspects.ups[1, n], aspects.ups[2, n])))
        balanced = max(
            balanced, (ONE - f32(0.25) * height * height) * max(ONE - (ONE - steadiest) / f32(0.025), ZERO)
        )
    cues[CUES - 3], cues[CUES - 2], cues[CUES - 1] = buried, rests, balanced


@inline
def score_of(
    aspects: Aspects, scene: Scene, pose: Pose, count: int, slack: float, bar: float, scratch: Array
) -> float:
    """The ranking score, or a lower one as soon as it cannot reach `bar`. `scratch` is from `scratch_for`."""
    cues, tally, tolerance = scratch[:CUES], scratch[CUES:], tolerance_at(aspects, scene, pose, slack)
    surface_cues(aspects, scene, pose, count, tolerance, tally, cues)
    score = ZERO
    for k in range(len(SURFACE)):
        score += _RANKING[k] * cues[k]
    if score + f32(0.7) < bar:
        return score
    outline_cues(aspects, scene, pose, count // 2, tolerance, cues)
    support_cues(aspects, scene, pose, tolerance, cues)
    for k in range(len(SURFACE), CUES):
        score += _RANKING[k] * cues[k]
    return score


def scratch_for(scene: Scene) -> Array:
    return np.zeros(CUES + max(len(scene.patch_cells), len(scene.segment_cells)), np.float32)


@kernel
def scores_of(
    aspects: Aspects, scene: Scene, poses: Array, count: int, slack: float, scratch: Array
) -> Array:
    scores = np.empty(len(poses), np.float32)
    for n in range(len(poses)):
        scores[n] = score_of(aspects, scene, pose_at(poses, n), count, slack, ZERO, scratch)
    return scores


@kernel
def cues_of(aspects: Aspects, scene: Scene, poses: Array, group: int, scratch: Array) -> Array:
    """(poses, CUES), with only those of the surface (group 0), outline (1) or support (2) filled in."""
    cues, count = np.zeros((len(poses), CUES), np.float32), np.int64(POINTS)
    for n in range(len(poses)):
        pose = pose_at(poses, n)
        tolerance = tolerance_at(aspects, scene, pose, FINE_SLACK)
        if group == 0:
            surface_cues(aspects, scene, pose, count, tolerance, scratch[CUES:], cues[n])
        elif group == 1:
            outline_cues(aspects, scene, pose, count // 2, tolerance, cues[n])
        else:
            support_cues(aspects, scene, pose, tolerance, cues[n])
    return cues
