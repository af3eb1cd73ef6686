"""How well a pose agrees with a depth view. Cues are grouped by the projection that they share.

Most are shares of the points that the pose would show. The surface's points may:

- `fit` the scene in place and in normal, or even fit it as `snug` as the noise allows;
- be `spilt` on a flat patch, or `stray` on a segment, that runs on where the model does not;
- lie in `free` space, or on the background (`flat`), or where depth is `missing`;
- be just behind the scene (`sunk`) or well behind it (`hidden`).

`bent` and `cornered` say how far the fitting points turn in a second and a third direction, since a
plane fits many things. `vague` is the tolerance in diameters. The outline may lie on a depth `edge`, or
`leak` onto a surface that runs on. The whole may be `buried` in a wide plane, or `rests` on it.
"""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import inline, kernel, routine
from apercu.geometry.icp import Record, oriented, sight
from apercu.geometry.patches import cell_of
from apercu.geometry.triples import dot, minus
from apercu.geometry.vectors import Pose, f32, pose_at, unturned, vector_at
from apercu.pose.depth.aspects import Aspects, aspect_of
from apercu.pose.depth.scene import Scene

SURFACE = (
    "fit",
    "snug",
    "spilt",
    "stray",
    "free",
    "flat",
    "missing",
    "sunk",
    "hidden",
    "bent",
    "cornered",
    "vague",
)
OUTLINE = ("edge", "leak")
SUPPORT = ("buried", "rests")
CUES = len(SURFACE) + len(OUTLINE) + len(SUPPORT)
# They rank poses inside a generator, before any verdict is learned.
_RANKING = np.array([1.5, 0, -2.8, 0, -1.4, -0.7, 0, -0.9, 0.3, 0, 0, -3, 0.9, -0.1, -0.3, 0.25], np.float32)
ZERO, ONE = f32(0), f32(1)


@inline
def tolerance_at(aspects: Aspects, scene: Scene, pose: Pose, slack: float) -> float:
    """Metres: `slack` diameters for the model's and the pose's own errors, joined with the sensor's noise."""
    noise = scene.image.noise * pose[3][2] * pose[3][2]
    return min(
        np.sqrt((slack * aspects.diameter) * (slack * aspects.diameter) + noise * noise),
        f32(0.06) * aspects.diameter,
    )


@routine
def match(aspects: Aspects, scene: Scene, pose: Pose, count: int, tolerance: float, work: Record) -> None:
    """Sights the surface, and leaves each point's fit in `work.fit` and its gap in metres in `work.spare`."""
    sight(aspects.surfaces[aspect_of(aspects, pose)], count, pose, ZERO, scene.image, work)
    for n in range(count):
        (point, normal), seen = oriented(work, n), work.seen[n]
        work.spare[n] = gap = (abs(seen) - point[2]) * max(-dot(normal, point) / point[2], f32(0.4))
        alike = max(dot(normal, (work.mx[n], work.my[n], work.mz[n])) - f32(0.7), ZERO) / f32(0.3)
        near = max(ONE - gap * gap / (f32(4) * tolerance * tolerance), ZERO)
        work.fit[n] = alike * near if seen > 0 else ZERO


@routine
def _uncovered(
    scene: Scene, at: Array, cells: Array, count: int, each: float, tally: Array, work: Record
) -> float:
    """The sum of fit, weighed by how much of each point's region is left over. `tally` is zero before and after."""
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


@routine
def surface_cues(
    aspects: Aspects,
    scene: Scene,
    pose: Pose,
    count: int,
    tolerance: float,
    thorough: bool,
    tally: Array,
    cues: Array,
) -> None:
    work, diameter, z = scene.work[0], aspects.diameter, pose[3][2]
    match(aspects, scene, pose, count, tolerance, work)
    fit = snug = free = flat = missing = sunk = hidden = ZERO
    tight = f32(1.5) * scene.image.noise * z * z + f32(0.008) * diameter
    for n in range(count):
        seen, gap = work.seen[n], work.spare[n]
        before, behind = (seen != 0) & (gap > f32(2) * tolerance), (seen != 0) & (gap < f32(-2) * tolerance)
        far = work.z[n] - abs(seen) > f32(0.2) * diameter
        fit += work.fit[n]
        snug += work.fit[n] * max(ONE - gap * gap / (tight * tight), ZERO)
        free += ONE if before else ZERO
        flat += ONE if (seen < 0) & ~before & ~behind else ZERO
        missing += ONE if seen == 0 else ZERO
        sunk += ONE if behind & ~far else ZERO
        hidden += ONE if behind & far else ZERO
    if not scene.sees_free_space:  # what was not scanned says nothing
        free, missing = f32(0.3) * free, missing + f32(0.7) * free
    each = (
        aspects.areas[aspect_of(aspects, pose)]
        * scene.image.intrinsics[0]
        * scene.image.intrinsics[1]
        / (f32(4 * count) * z * z)
    )
    spilt = _uncovered(scene, scene.patch_at, scene.patch_cells, count, each, tally, work)
    stray = (
        _uncovered(scene, scene.segment_at, scene.segment_cells, count, each, tally, work)
        if thorough
        else ZERO
    )
    for k, total in enumerate((fit, snug, spilt, stray, free, flat, missing, sunk, hidden)):
        cues[k] = total / f32(count)
    cues[9], cues[10] = _turning(work, count) if thorough else (ZERO, ZERO)
    cues[11] = tolerance / diameter


@routine
def _turning(work: Record, count: int) -> tuple[float, float]:
    """Roots of the second and third invariants of the fitting normals' scatter; 1 for a full hemisphere."""
    xx = xy = xz = yy = yz = zz = ZERO
    for n in range(count):
        fit, x, y, z = work.fit[n] / f32(count), work.nx[n], work.ny[n], work.nz[n]
        xx, xy, xz, yy, yz, zz = (
            xx + fit * x * x,
            xy + fit * x * y,
            xz + fit * x * z,
            yy + fit * y * y,
            yz + fit * y * z,
            zz + fit * z * z,
        )
    second = xx * yy - xy * xy + xx * zz - xz * xz + yy * zz - yz * yz
    third = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    return np.sqrt(max(f32(3) * second, ZERO)), f32(3) * max(third, ZERO) ** f32(1 / 3)


@inline
def outline_reach(aspects: Aspects, scene: Scene, pose: Pose, tolerance: float) -> float:
    return max(
        f32(2) * tolerance, f32(0.05) * aspects.diameter, f32(1.5) * pose[3][2] / scene.image.intrinsics[0]
    )


@routine
def outline_cues(
    aspects: Aspects, scene: Scene, pose: Pose, count: int, tolerance: float, cues: Array
) -> None:
    """Compares the scene just inside the outline with the scene just outside it."""
    work, rim, reach = (
        scene.work[0],
        aspects.rims[aspect_of(aspects, pose)],
        outline_reach(aspects, scene, pose, tolerance),
    )
    sight(rim, count, pose, f32(-0.6) * reach, scene.image, work)
    for n in range(count):
        work.fit[n], work.spare[n] = work.seen[n], work.z[n]
        work.terms[0, n], work.terms[1, n], work.terms[2, n] = work.mx[n], work.my[n], work.mz[n]
    sight(rim, count, pose, reach, scene.image, work)
    edge = leak = ZERO
    for n in range(count):
        (point, outwards), inner, outer = oriented(work, n), work.fit[n], work.seen[n]
        facing = work.terms[0, n], work.terms[1, n], work.terms[2, n]
        shown = (inner > 0) & (f32(-0.2) * aspects.diameter < inner - point[2]) & (inner - point[2] < reach)
        falls = (outer < 0) | (outer - max(inner, point[2] - reach) > f32(2) * reach)
        # The step outwards, along the inner normal: near zero on a surface that runs on.
        rise = f32(1.6) * reach * dot(facing, outwards) + (outer - inner) * dot(facing, point) / point[2]
        level = (abs(rise) < f32(0.7) * reach) & (
            dot(facing, (work.mx[n], work.my[n], work.mz[n])) > f32(0.75)
        )
        edge += (ONE if falls else f32(0.5) if outer == 0 else ZERO) if shown else ZERO
        leak += ONE if shown & (outer > 0) & ~falls & level else ZERO
    cues[len(SURFACE)], cues[len(SURFACE) + 1] = edge / f32(count), leak / f32(count)


@routine
def support_cues(aspects: Aspects, scene: Scene, pose: Pose, tolerance: float, cues: Array) -> None:
    buried, rests, hull, reach = ZERO, ZERO, aspects.hull, outline_reach(aspects, scene, pose, tolerance)
    for plane in range(len(scene.planes)):
        offset, up = minus(pose[3], vector_at(scene.planes, plane, 0)), vector_at(scene.planes, plane, 3)
        if (
            dot(offset, offset) < (f32(0.6) * scene.planes[plane, 6]) ** 2
            and abs(dot(offset, up)) < aspects.diameter
        ):
            local, lowest = unturned(pose, up), ZERO
            for n in range(hull.shape[1]):
                lowest = min(lowest, dot(local, (hull[0, n], hull[1, n], hull[2, n])))
            height = (dot(offset, up) + lowest) / reach
            buried, rests = (
                max(buried, min(f32(-0.5) * (height + ONE), ONE)),
                max(rests, ONE - height * height),
            )
    cues[CUES - 2], cues[CUES - 1] = buried, rests


@routine
def score_of(
    aspects: Aspects, scene: Scene, pose: Pose, count: int, slack: float, bar: float, scratch: Array
) -> float:
    """The ranking score, or a lower one as soon as it cannot reach `bar`. `scratch` is from `scratch_for`."""
    cues, tally, tolerance = scratch[:CUES], scratch[CUES:], tolerance_at(aspects, scene, pose, slack)
    surface_cues(aspects, scene, pose, count, tolerance, False, tally, cues)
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
def cues_of(
    aspects: Aspects, scene: Scene, poses: Array, group: int, count: int, slack: float, scratch: Array
) -> Array:
    """(poses, CUES), with only those of the surface (group 0), outline (1) or support (2) filled in."""
    cues = np.zeros((len(poses), CUES), np.float32)
    for n in range(len(poses)):
        pose = pose_at(poses, n)
        tolerance = tolerance_at(aspects, scene, pose, f32(slack))
        if group == 0:
            surface_cues(aspects, scene, pose, count, tolerance, count > 32, scratch[CUES:], cues[n])
        elif group == 1:
            outline_cues(aspects, scene, pose, count // 2, tolerance, cues[n])
        else:
            support_cues(aspects, scene, pose, tolerance, cues[n])
    return cues
